"""Array kernels and general methods. They know nothing of files or proteins."""
