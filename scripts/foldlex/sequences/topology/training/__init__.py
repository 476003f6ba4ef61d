"""Fit and measure topology models."""
