"""Place structures in the three-dimensional space of their codebook's patterns."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.columns import number_column, numbers_of, text_column
from foldlex.io.tables import TableKind, read_table, write_table
from foldlex.lff.codebook import AXES
from foldlex.lff.profiles import Profiles, ProfileSource, as_profiles

if TYPE_CHECKING:
    import pandas as pd

MAP = TableKind(
    "map",
    pa.schema([("id", pa.string()), *((a, pa.float32()) for a in AXES), ("length", pa.int32())]),
)


def map_structures(profiles: ProfileSource) -> "pd.DataFrame":
    """`id`, `axis1` to `axis3` and `length`. Structures are profiled first.

    A structure lies at the sum of its patterns' places (`Codebook.axes`), weighted by its
    profile, so later structures join the map without moving any other.
    """
    return _map_table(as_profiles(profiles)).to_pandas()


def write_map(batches: Iterable[Profiles], path: Path) -> int:
    """Write the places of these profiles, which are few bytes each, and return their number."""
    tables, provenance = [], None
    for batch in batches:
        tables.append(_map_table(batch))
        provenance = batch.provenance
    if not tables:
        raise InputError("there are no profiles to place")
    write_table(pa.concat_tables(tables), path, MAP, provenance)
    return sum(map(len, tables))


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
    # Unlike BLAS, einsum gives a row the same bits in any company.
    places = [np.einsum("pk,k->p", profiles.values, axis) for axis in profiles.codebook.axes.T]
    columns = [
        text_column(profiles.ids),
        *(number_column(place.astype(np.float32)) for place in places),
        number_column(profiles.counts.lengths),
    ]
    return pa.Table.from_arrays(columns, schema=MAP.schema)
