"""Families, superfamilies and folds; representative sets; clusters of any similarities."""
