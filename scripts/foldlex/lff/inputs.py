"""The structures that can be profiled."""

import logging

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of
from foldlex.structures.collection import Structures
from foldlex.structures.schema import skipped_table
from foldlex.structures.skips import Cause, Skip
from foldlex.structures.windows.corners import fits_window

log = logging.getLogger(__name__)


def with_windows(structures: Structures, size: int, *, quiet: bool = False) -> Structures:
    """Move the chains without `size` bonded residues in a row to `skipped`.

    Unless `quiet`, logs them, and raises `InputError` if none is left.
    """
    structures = structures.require_length(size, quiet=quiet)
    if not len(structures):
        return structures
    traces = structures.traces()
    usable = counts_of(fits_window(traces.starts_segment, size), traces.offsets) > 0
    if usable.all():
        return structures
    if not quiet and not usable.any():
        raise no_windows(size)
    detail = f"no unbroken stretch of {size} residues"
    files = structures.table["file"].to_pylist()
    skips = [
        Skip(structures.ids[row], files[row], Cause.TOO_SHORT.value, detail)
        for row in np.flatnonzero(~usable)
    ]
    if not quiet:
        log.warning("Skipped %s with %s", f"{len(skips):,}", detail)
    skipped = pa.concat_tables([structures.skipped, skipped_table(skips)])
    return Structures(structures.take(usable).table, skipped)


def no_windows(size: int) -> InputError:
    return InputError(
        f"no usable protein chain: there is no unbroken stretch of {size} confident residues in any"
    )
