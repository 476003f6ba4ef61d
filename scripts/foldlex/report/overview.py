"""The first screen: what went in, what was left out, and what was found."""

from collections import defaultdict
from pathlib import PurePath
from typing import Any

import numpy as np

from foldlex.report.atlas import Atlas
from foldlex.report.novelty import NEW, PARTLY_NEW
from foldlex.report.privacy import without_folders
from foldlex.report.run import Run

MOST_LISTED, MOST_NAMED = 200, 3
_INPUTS = (
    *("structures", "ids", "reference", "labels", "metadata"),
    *("sequences", "positives", "negatives", "annotated"),
)
_PLURALS = {"family": "families", "superfamily": "superfamilies", "fold": "folds"}


def inputs(run: Run) -> dict[str, str]:
    """Each kind of input, and the names of its files."""
    used = {"labels": run.labels, "metadata": run.metadata}
    given = {key: used.get(key, run.setting(key)) for key in _INPUTS}
    names = {
        key: _file_names(paths if isinstance(paths, list) else [paths])
        for key, paths in given.items()
        if paths and isinstance(paths, str | list | PurePath)
    }
    query = run.setting("uniprot_query")
    return names | ({"UniProt query": query} if query else {})


def _file_names(paths: list[str | PurePath]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" * (len(paths) > MOST_NAMED)
    return ", ".join(PurePath(path).name for path in paths[:MOST_NAMED]) + more


def skipped(run: Run) -> dict[str, dict[str, Any]]:
    """For each cause, the commonest first, its count and its first rows."""
    causes = defaultdict(list)
    roots = set(map(PurePath, run.setting("structures", [])))
    for row in run.read("skipped").to_pylist() if run.has("skipped") else ():
        causes[row["cause"]].append(row)
    return {
        cause: {"count": len(rows), "rows": [_skip_cells(row, roots) for row in rows[:MOST_LISTED]]}
        for cause, rows in sorted(causes.items(), key=lambda item: -len(item[1]))
    }


def _skip_cells(row: dict[str, Any], roots: set[PurePath]) -> list[str]:
    """Its id, its file from the input's name down, and the detail."""
    file = PurePath(row["file"] or "")
    root = next((parent for parent in file.parents if parent in roots), file)
    return without_folders([row["id"], "/".join(file.parts[len(root.parts) - 1 :]), row["detail"]])


def level_counts(atlas: Atlas) -> list[dict[str, Any]]:
    return [
        {
            "name": name if name in _PLURALS else f"{name} cluster",
            "plural": _PLURALS.get(name, f"{name} clusters"),
            "count": len(atlas.columns[name].values),
            "several": int(np.count_nonzero(atlas.columns[name].counts > 1)),
        }
        for name in atlas.levels
    ]


def novelty(atlas: Atlas) -> dict[str, Any] | None:
    """The count of each state, and the wholly new structures by their broadest cluster."""
    column = atlas.columns.get("novelty")
    if column is None:
        return None
    states = dict(zip(column.values, column.counts.tolist(), strict=True))
    new = np.flatnonzero([cell == NEW for cell in column.cells()])
    levels = list(atlas.levels.values())
    _, first, sizes = np.unique(levels[-1].codes[new] if levels else new, True, False, True)
    groups = [
        {"row": int(new[first[k]]), "id": atlas.ids.names[new[first[k]]], "size": int(sizes[k])}
        for k in np.argsort(-sizes, kind="stable")
    ]
    new_count, partly = states.pop(NEW, 0), states.pop(PARTLY_NEW, 0)
    return {"new": new_count, "partly": partly, "others": states, "groups": groups}
