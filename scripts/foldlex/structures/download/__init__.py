"""Ids in, checked structure files out."""
