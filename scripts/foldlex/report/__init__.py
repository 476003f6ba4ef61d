"""The report: a page to explore a run in, its figures, and the layout behind its map."""
