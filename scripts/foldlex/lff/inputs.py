"""The structures that can be profiled, from whatever the caller has."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.errors import InputError
from foldlex.structures.collection import Structures
from foldlex.structures.columns import counts_of
from foldlex.structures.reading import read_structures
from foldlex.structures.schema import skipped_table
from foldlex.structures.skips import Cause, Skip
from foldlex.windows.corners import fits_window

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Structures | pd.DataFrame | Mapping[str, Any] | PathLike | Iterable[PathLike]"


def as_structures(source: Source, threads: int | None = None) -> Structures:
    """From paths, a frame with `id`, `sequence` and `ca`, or a dict of (L, 3) arrays by id."""
    if isinstance(source, Structures):
        return source
    if isinstance(source, Mapping):
        import pandas as pd

        rows = [(id_, "X" * (np.size(ca) // 3), ca) for id_, ca in source.items()]
        return Structures.from_frame(pd.DataFrame(rows, columns=["id", "sequence", "ca"]))
    if hasattr(source, "columns"):
        return Structures.from_frame(source)
    return read_structures(source, threads=threads)


def with_windows(structures: Structures, size: int) -> Structures:
    """Move the chains without `size` bonded residues in a row to `skipped`."""
    structures = structures.require_length(size)
    traces = structures.traces()
    usable = counts_of(fits_window(traces.starts_segment, size), traces.offsets) > 0
    if usable.all():
        return structures
    detail = f"no unbroken stretch of {size} residues"
    if not usable.any():
        raise InputError(f"no usable protein chain: there is {detail} in any")
    files = structures.table["file"].to_pylist()
    skips = [
        Skip(structures.ids[row], files[row], Cause.TOO_SHORT.value, detail)
        for row in np.flatnonzero(~usable)
    ]
    log.warning("Skipped %s with %s", f"{len(skips):,}", detail)
    skipped = pa.concat_tables([structures.skipped, skipped_table(skips)])
    return Structures(structures.take(usable).table, skipped)
