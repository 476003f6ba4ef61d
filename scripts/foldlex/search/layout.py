"""A neighbour-preserving layout of the search profiles, in two and in three dimensions."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.accel.byte_products import Bytes
from foldlex.core.parallel import in_runs
from foldlex.core.types import PathLike
from foldlex.encoder.model import ModelSource
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_index
from foldlex.io.columns import number_column, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, write_table
from foldlex.methods.embedding import embed
from foldlex.methods.neighbours import direction_bytes
from foldlex.structures.listing import files_behind

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MAX_WHOLE = 250_000  # Past this many structures, their profiles are shortened to fit in memory.
_BATCH_CHAINS = 2048

FLAT, SOLID = ("x", "y"), ("x3", "y3", "z3")
LAYOUT = TableKind(
    "layout", pa.schema([("id", pa.string()), *((axis, pa.float32()) for axis in FLAT + SOLID)])
)


def lay_out_structures(
    structures: Searchable,
    *,
    seed: int = 0,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame | None":
    """Each `id` with its position in the plane (`x`, `y`) and in space (`x3`, `y3`, `z3`).

    Structures with like search profiles lie together; long distances mean little. With `output`
    the table is written there, and nothing is returned.
    """
    check_outputs([output], inputs=files_behind(structures, model))
    index = as_index(structures, model, threads)
    flat, solid = embed(_profiles(index), seed, threads)
    columns = [text_column(index.structures.ids), *map(number_column, (*flat.T, *solid.T))]
    table = pa.Table.from_arrays(columns, schema=LAYOUT.schema)
    if not output:
        return table.to_pandas()
    provenance = {"model": index.model.id, "structures": index.digest, "seed": seed}
    write_table(table, Path(output), LAYOUT, provenance)
    log.info("Laid out %s structures, into %s", f"{len(index):,}", output)
    return None


def _profiles(index: Index) -> Bytes:
    """The members' profiles. Adding up their quarters shortens them, and keeps the neighbours."""
    parts = 4 if len(index) > MAX_WHOLE else 1
    profiles = np.empty((len(index), index.encodings.profile_size // parts), np.int8)
    for members in in_runs(np.arange(len(index)), _BATCH_CHAINS):
        whole = index.encodings.whole_profiles(index.encoding_of[members])
        profiles[members] = direction_bytes(whole.reshape(len(members), parts, -1).sum(axis=1))
    return profiles
