"""What the workflow's rules need to know of the report. It imports no numerical library."""

import hashlib
from collections.abc import Collection

from foldlex.digests import PACKAGE
from foldlex.pipeline.record import settings_text
from foldlex.pipeline.settings import Config

FORMATS = ("png", "svg")
ACCURACY = "accuracy"  # A figure in each alphabet's folder.

# Each figure, and the table without which it is not drawn.
FIGURES = {
    "layout": "layout.parquet",
    "map": "map.parquet",
    "patterns": "map.parquet",
    "families": "clusters.parquet",
    "topology.summary": "topology.summary.parquet",
}


def figure_names(tables: Collection[str]) -> list[str]:
    """The figures, without suffix, of a results folder that has the files of these names.

    >>> figure_names(["map.parquet", "alphabet/evaluation.parquet"])
    ['map', 'patterns', 'alphabet/accuracy']
    """
    folders = (name.removesuffix("/evaluation.parquet") for name in tables)
    alphabets = [f"{folder}/{ACCURACY}" for folder in folders if folder not in tables]
    return [name for name, table in FIGURES.items() if table in tables] + alphabets


def page_files() -> list[str]:
    """The templates, styles and scripts, within the package."""
    paths = (PACKAGE / "report").rglob("*")
    return [str(p.relative_to(PACKAGE)) for p in paths if p.suffix in (".html", ".css", ".js")]


def settings_digest(config: Config) -> str:
    """The page shows the settings, so it is written again when any of them changes."""
    text = settings_text(config).encode(errors="backslashreplace")
    return hashlib.blake2b(text, digest_size=8).hexdigest()
