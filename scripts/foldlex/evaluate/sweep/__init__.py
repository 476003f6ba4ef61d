"""Measure the LFF method over its settings, and any search on the proteins that are hard for it."""
