"""Fit and measure topology models. Fitting needs JAX: ``pip install foldlex[train]``."""
