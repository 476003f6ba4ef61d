"""Choose the proteins, and the windows in them, that medoids are learnt from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.io.columns import number_column
from foldlex.io.tables import open_parquet
from foldlex.lff.inputs import no_windows, with_windows
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.structures.batches import checked_structures
from foldlex.structures.collection import Structures
from foldlex.structures.sources import Source, as_structures
from foldlex.structures.windows.corners import draw_corners, fits_window


def choose_proteins(structures: Structures, settings: CodebookSettings) -> Structures:
    """The proteins with the lowest seeded hashes of their ids, in that order.

    The order of the input does not matter, and a few more inputs change few choices.
    """
    structures = with_windows(structures, settings.window)
    return structures.take(_by_hash(structures.ids, settings.seed)[: settings.proteins])


def choose_from_table(path: Path, settings: CodebookSettings) -> Structures:
    """`choose_proteins` from a table of structures, of which it reads little but the ids."""
    with open_parquet(path) as file:
        groups = range(file.num_row_groups)
        ids = [file.read_row_group(group, ["id"])["id"] for group in groups]
        order = _by_hash((id_ for some in ids for id_ in some.to_pylist()), settings.seed)
        starts = offsets_of(list(map(len, ids)))
        tried = settings.proteins
        while len(order):
            tried *= 2  # Some will have no window.
            rows = np.sort(order[:tried])
            owns = np.split(rows, np.searchsorted(rows, starts[1:-1]))
            table = pa.concat_tables(
                file.read_row_group(group).take(number_column(own - starts[group]))
                for group, own in enumerate(owns)
                if len(own)
            )
            found = with_windows(checked_structures(table, path), settings.window, quiet=True)
            if len(found) >= (settings.proteins if tried < len(order) else 1):
                return choose_proteins(found, settings)
            if tried >= len(order):
                break
    raise no_windows(settings.window)


def _by_hash(ids: Iterable[str], seed: int) -> NDArray[np.int64]:
    digests = (hashlib.blake2b(f"{seed} {id_}".encode(), digest_size=8).digest() for id_ in ids)
    return np.argsort(np.fromiter(map(int.from_bytes, digests), np.uint64), kind="stable")


def draw_centres(
    offsets: NDArray[np.int64], starts_segment: NDArray[np.bool_], settings: CodebookSettings
) -> NDArray[np.int64]:
    """(n, 2) corners in chains laid end to end, shared among the chains by length.

    By number of windows, a few long chains would fill the sample with far-apart pairs.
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
    """Grid windows drawn at random from some of the structures."""
    from foldlex.structures.windows.cutting import cut_windows

    structures = choose_proteins(as_structures(source), settings)
    traces = structures.traces()
    centres = draw_centres(traces.offsets, traces.starts_segment, settings)
    ids = np.repeat(np.array(structures.ids, object), traces.lengths)
    windows = cut_windows(traces, centres, settings.shape)
    return WindowSet(settings.shape, windows, ids[centres[:, 0]], traces.positions[centres] + 1)
