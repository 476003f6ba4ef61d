"""Families, superfamilies and folds; representative sets; clusters of any similarities.

Every method clusters *items*, numbered from 0, and gives one `levels.Level` or several.
`tables.tabulate` then names the items and turns the levels into a `Clustering`. For structures
an item is a distinct chain (`chains`), and the evidence is the search's matches (`links`).
"""
