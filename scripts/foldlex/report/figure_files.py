"""Which figures a run gets. It imports no numerical library, so that the rules can ask."""

from collections.abc import Collection

FORMATS = ("png", "svg")

# Each figure, and the table without which it is not drawn.
_FIGURES = {
    "layout": "layout.parquet",
    "map": "map.parquet",
    "patterns": "map.parquet",
    "families": "clusters.parquet",
    "topology.summary": "topology.summary.parquet",
}


def figure_formats(tables: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The formats of each figure, by name, for a results folder that has these files.

    An alphabet's dendrogram is drawn only as PNG, since ``foldlex alphabet`` writes the SVG.

    >>> figure_formats(["alphabet/evaluation.parquet"])
    {'alphabet/accuracy': ('png', 'svg'), 'alphabet/dendrogram': ('png',)}
    """
    figures: dict[str, tuple[str, ...]] = {
        name: FORMATS for name, table in _FIGURES.items() if table in tables
    }
    for folder, _, name in (table.rpartition("/") for table in tables):
        if folder and name == "evaluation.parquet":
            figures |= {f"{folder}/accuracy": FORMATS, f"{folder}/dendrogram": ("png",)}
    return figures
