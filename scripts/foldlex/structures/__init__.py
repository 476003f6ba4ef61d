"""Structure files in, protein chains out."""
