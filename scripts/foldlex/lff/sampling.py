"""Choose the chains that have windows, the proteins to learn from, and the windows in those."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Mask, Offsets, Rows
from foldlex.io.columns import number_column
from foldlex.io.tables import open_parquet
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.structures.batches import checked_structures
from foldlex.structures.collection import Structures
from foldlex.structures.schema import skipped_table
from foldlex.structures.skips import Cause, Skip
from foldlex.structures.sources import Source, as_structures
from foldlex.structures.windows.corners import draw_corners, fits_window

log = logging.getLogger(__name__)


def with_windows(structures: Structures, size: int, *, quiet: bool = False) -> Structures:
    """The chains that have `size` bonded residues in a row; the others move to `skipped`.

    Unless `quiet`, logs those, and raises `InputError` if no chain is left.
    """
    structures = structures.require_length(size, quiet=quiet)
    if not len(structures):
        return structures
    traces = structures.traces()
    usable = counts_of(fits_window(traces.starts_segment, size), traces.offsets) > 0
    if usable.all():
        return structures
    if not quiet and not usable.any():
        raise InputError(
            f"no usable protein chain: there is no unbroken stretch of {size} confident residues "
            "in any"
        )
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


def choose_proteins(source: Structures | Path, settings: CodebookSettings) -> Structures:
    """The `settings.proteins` chains with the lowest seeded hashes of their ids, in that order.

    So the order of the input does not matter, and a few more inputs change few choices. A path is
    a table from ``foldlex read``, of which little but the ids is read. It may give no chain: the
    workflow's steps then write empty tables, so that the search and the summary are still made.
    """
    if isinstance(source, Path):
        structures = _read_lowest(source, settings)
    else:
        structures = with_windows(source, settings.window)
    return structures.take(_hash_order(structures.ids, settings.seed)[: settings.proteins])


def _read_lowest(path: Path, settings: CodebookSettings) -> Structures:
    """The chains of a table with the lowest hashes, until enough of them have a window."""
    with open_parquet(path) as file:
        groups = [file.read_row_group(k, ["id"])["id"] for k in range(file.num_row_groups)]
        order = _hash_order((id_ for ids in groups for id_ in ids.to_pylist()), settings.seed)
        starts = offsets_of(list(map(len, groups)))
        tried, found = 0, None
        while tried < len(order) and len(found or ()) < settings.proteins:
            tried = 2 * max(tried, settings.proteins)
            rows = np.sort(order[:tried])
            table = pa.concat_tables(
                file.read_row_group(k).take(number_column(group_rows - starts[k]))
                for k, group_rows in enumerate(np.split(rows, np.searchsorted(rows, starts[1:-1])))
                if len(group_rows)
            )
            found = with_windows(checked_structures(table, path), settings.window, quiet=True)
    if found is None:
        raise InputError(f"{path} holds no protein chain")
    return found


def _hash_order(ids: Iterable[str], seed: int) -> Rows:
    digests = (hashlib.blake2b(f"{seed} {id_}".encode(), digest_size=8).digest() for id_ in ids)
    return np.argsort(np.fromiter(map(int.from_bytes, digests), np.uint64), kind="stable")


def draw_windows(offsets: Offsets, starts_segment: Mask, settings: CodebookSettings) -> Rows:
    """The (n, 2) corners of random windows, as rows of chains that are laid end to end.

    The windows are shared among the chains by length. If every window were equally likely, a few
    long chains would fill the sample with pairs of residues that lie far apart.
    """
    fits = fits_window(starts_segment, settings.window)
    lengths = counts_of(fits, offsets)
    if not lengths.any():
        raise InputError(f"no chain has {settings.window} residues in a row")
    shares = np.diff(np.cumsum(lengths) * settings.windows // lengths.sum(), prepend=0)
    rng = np.random.default_rng(settings.seed)
    return np.concatenate(
        [
            start + draw_corners(fits[start:stop], share, rng)
            for start, stop, share in zip(offsets[:-1], offsets[1:], shares, strict=True)
        ]
    )


def sample_windows(source: Source, settings: CodebookSettings = DEFAULTS) -> WindowSet:
    """Grid windows, drawn at random from the proteins that `choose_proteins` gives."""
    from foldlex.structures.windows.distances import cut_windows

    structures = choose_proteins(as_structures(source), settings)
    traces = structures.traces()
    corners = draw_windows(traces.offsets, traces.starts_segment, settings)
    ids = np.repeat(np.array(structures.ids, object), traces.lengths)
    windows = cut_windows(traces, corners, settings.shape)
    return WindowSet(settings.shape, windows, ids[corners[:, 0]], traces.positions[corners] + 1)
