"""Small alphabets that tell two sets of sequences apart, and readable rules over them."""
