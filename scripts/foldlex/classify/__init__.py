"""Transfer labels from a reference, and say what is new."""
