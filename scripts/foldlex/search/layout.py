"""A neighbour-preserving layout of the search profiles, in two and in three dimensions."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.encoder.model import ModelSource
from foldlex.index.folder import Searchable
from foldlex.io.columns import number_column, text_column
from foldlex.io.tables import TableKind, write_table
from foldlex.methods.embedding import embed
from foldlex.report.index_view import IndexView

if TYPE_CHECKING:
    import pandas as pd

FLAT, SOLID = ("x", "y"), ("x3", "y3", "z3")
LAYOUT = TableKind(
    "layout", pa.schema([("id", pa.string()), *((axis, pa.float32()) for axis in FLAT + SOLID)])
)


def lay_out_structures(
    structures: Searchable, *, seed: int = 0, model: ModelSource = None, threads: int | None = None
) -> "pd.DataFrame":
    """`id`, its place `x`, `y` in the plane, and its place `x3`, `y3`, `z3` in space.

    Structures with like search profiles lie together; long distances mean little.
    """
    return layout_table(IndexView.of(structures, model, threads), seed, threads).to_pandas()


def layout_table(encodings: IndexView, seed: int, threads: int | None) -> pa.Table:
    flat, solid = embed(encodings.profiles(np.arange(len(encodings.ids))), seed, threads)
    columns = [text_column(encodings.ids), *map(number_column, (*flat.T, *solid.T))]
    return pa.Table.from_arrays(columns, schema=LAYOUT.schema)


def write_layout(encodings: IndexView, path: Path, seed: int, threads: int | None) -> None:
    table = layout_table(encodings, seed, threads)
    write_table(table, path, LAYOUT, {**encodings.provenance, "seed": seed})
