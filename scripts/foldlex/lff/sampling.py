"""Choose the proteins, and the windows in them, that medoids are learnt from."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from foldlex.errors import InputError
from foldlex.files.columns import counts_of
from foldlex.lff.inputs import with_windows
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.structures.collection import Structures
from foldlex.structures.sources import Source, as_structures
from foldlex.windows.corners import draw_corners, fits_window


def choose_proteins(structures: Structures, settings: CodebookSettings) -> Structures:
    """The proteins with the lowest seeded hashes of their ids, in that order.

    The order of the input does not matter, and a few more inputs change few choices.
    """
    structures = with_windows(structures, settings.window)
    hashes = [
        hashlib.blake2b(f"{settings.seed} {id_}".encode(), digest_size=8).digest()
        for id_ in structures.ids
    ]
    return structures.take(sorted(range(len(hashes)), key=hashes.__getitem__)[: settings.proteins])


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
    from foldlex.windows.cutting import cut_windows

    structures = choose_proteins(as_structures(source), settings)
    traces = structures.traces()
    centres = draw_centres(traces.offsets, traces.starts_segment, settings)
    ids = np.repeat(np.array(structures.ids, object), traces.lengths)
    windows = cut_windows(traces, centres, settings.shape)
    return WindowSet(settings.shape, windows, ids[centres[:, 0]], traces.positions[centres] + 1)
