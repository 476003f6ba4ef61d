"""The map: each structure's coordinates on the first three SVD axes of its codebook."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.core.wording import counted
from foldlex.io.columns import number_column, numbers_of, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, read_table, write_table
from foldlex.lff.codebook import AXES, CodebookSource
from foldlex.lff.profiles import (
    Profiles,
    ProfileSource,
    as_profiles,
    profile_batches,
    profile_table_path,
)
from foldlex.structures.listing import files_behind

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MAP = TableKind(
    "map",
    pa.schema([("id", pa.string()), *((a, pa.float32()) for a in AXES), ("length", pa.int32())]),
)


def map_structures(
    profiles: ProfileSource,
    *,
    codebook: CodebookSource = None,
    threads: int | None = None,
    output: PathLike | None = None,
) -> "pd.DataFrame | None":
    """Place structures on the map: a row each, with `id`, `axis1` to `axis3` and `length`.

    A table of profiles needs the `codebook` that made it. Structures are profiled first, with
    `codebook` if given. With `output`, the map is written there instead of being returned.

    A structure lies at the sum of its patterns' coordinates (`Codebook.axes`), weighted by its
    profile, so later structures join the map without moving any other.
    """
    check_outputs([output], inputs=files_behind(profiles, codebook))
    batches: Iterable[Profiles]
    if table := profile_table_path(profiles):
        batches = profile_batches(table, codebook)
    else:
        batches = [as_profiles(profiles, codebook, threads, beside=output)]
    parts, provenance = [], None
    for batch in batches:
        parts.append(_map_table(batch))
        provenance = batch.provenance
    placed = pa.concat_tables(parts)
    if output is None:
        return placed.to_pandas()
    write_table(placed, Path(output), MAP, provenance)
    log.info("Placed %s, into %s", counted(len(placed), "structure"), output)
    return None


def read_map(path: Path, codebook: str | None = None) -> tuple[dict[str, Any], str]:
    """A map's columns, and the digest of its codebook, which must be `codebook` if given."""
    table, provenance = read_table(path, MAP)
    if codebook not in (None, provenance["codebook"]):
        raise InputError(f"{path} was made with another codebook")
    numbers = {name: numbers_of(table[name]) for name in (*AXES, "length")}
    return {"id": table["id"].to_pylist(), **numbers}, provenance["codebook"]


def _map_table(profiles: Profiles) -> pa.Table:
    if profiles.codebook is None:
        raise InputError("the axes are in the codebook: name the one that made these profiles")
    # Unlike BLAS, einsum gives a row the same bits whatever rows are beside it.
    coordinates = [np.einsum("pk,k->p", profiles.values, axis) for axis in profiles.codebook.axes.T]
    columns = [
        text_column(profiles.ids),
        *(number_column(axis.astype(np.float32)) for axis in coordinates),
        number_column(profiles.counts.lengths),
    ]
    return pa.Table.from_arrays(columns, schema=MAP.schema)
