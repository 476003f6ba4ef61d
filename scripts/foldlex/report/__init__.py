"""The report: a page in which to explore a run, and its figures.

It is given a run's tables by name (`run`), joins them by id (`atlas`), and lays them out
(`contents`, `details`, `families`, `sequences`) for the page (`page`) or as files (`figures`).
"""
