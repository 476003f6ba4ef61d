"""The structures that can be profiled."""

import logging

import numpy as np
import pyarrow as pa

from foldlex.errors import InputError
from foldlex.files.columns import counts_of
from foldlex.structures.collection import Structures
from foldlex.structures.schema import skipped_table
from foldlex.structures.skips import Cause, Skip
from foldlex.windows.corners import fits_window

log = logging.getLogger(__name__)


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
