"""Sub-matrices of Cα distance matrices: cutting, labelling and counting them."""
