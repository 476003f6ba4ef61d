"""K-Means cells of an index's spans, which say where to look for a span's relatives.

This is an inverted file. A span's *home* is the cell with the likest centre, and it *probes* the
cells whose centres are like it. Nothing here depends on the order of the chains or on the threads.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import ByteColumns, int8_norms
from foldlex.accel.nibbles import products
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.ragged import offsets_of, ranks
from foldlex.core.types import Offsets, Rows
from foldlex.index.store import Encodings
from foldlex.methods.neighbours import cell_centres, direction_bytes

CELLS_PER_ROOT = 3  # There are this many cells, times the square root of the number of spans.
SAMPLE_PER_CELL = 16
MIN_PROBES = 12
MIN_PROBE_COSINE = 0.12  # Further cells are probed down to this cosine with their centres.
_BATCH_CHAINS = 1024


class Cells(NamedTuple):
    """The cells of some encodings' spans, which are in the order of the encodings."""

    size: int  # The number of cells.
    probes: NDArray[np.int32]  # The cells that each span probes, likest first.
    offsets: Offsets  # (spans + 1,) into `probes`

    @property
    def home(self) -> NDArray[np.int32]:
        """(spans,) the cell that each lies in, which is the first that it probes."""
        return self.probes[self.offsets[:-1]]


def find_cells(
    encodings: Encodings, chains: Rows, max_probes: int | None, threads: int | None
) -> Cells:
    """The cells of the spans of `chains`. Like cells have near numbers."""
    centres = _centres(encodings, chains, threads)
    columns, norms = ByteColumns(centres), int8_norms(centres)

    def probe(batch: Rows) -> tuple[NDArray[np.int32], Rows]:
        some = encodings.take(batch)
        cosines = products(columns, some.packed_profiles, np.arange(len(some.segments)))
        cosines /= np.outer(some.profile_norms, norms)
        least = min(MIN_PROBES, len(centres))
        floors = np.partition(cosines, -least, axis=1)[:, -least, None].clip(max=MIN_PROBE_COSINE)
        span, cell = np.nonzero(cosines >= floors)
        order = np.lexsort((-cosines[span, cell], span))
        is_kept = ranks(span) < (max_probes or len(centres))
        return cell[order[is_kept]].astype(np.int32), np.bincount(span[is_kept])

    batches = in_runs(chains, _BATCH_CHAINS)
    found = progress(thread_map(probe, batches, threads), "Finding cells", len(batches))
    probes, counts = map(np.concatenate, zip(*found, strict=True))
    return Cells(len(centres), probes, offsets_of(counts))


def _centres(encodings: Encodings, chains: Rows, threads: int | None) -> NDArray[np.int8]:
    """(cells, size) the cells' centres, with like ones adjacent.

    They are learnt from the chains with the lowest keys, which are digests, and so a random sample.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage  # Slow to import.

    span_counts = encodings.span_counts
    count = math.ceil(CELLS_PER_ROOT * math.sqrt(span_counts[chains].sum()))
    by_key = chains[np.argsort(encodings.keys[chains])]
    enough = np.searchsorted(np.cumsum(span_counts[by_key]), SAMPLE_PER_CELL * count) + 1
    sample = encodings.take(by_key[:enough])
    points = sample.profiles(np.random.default_rng(0).permutation(len(sample.segments)))
    centres = direction_bytes(cell_centres(points, count, "cosine", threads))
    if len(centres) < 2:
        return centres
    norms = int8_norms(centres)
    cosines = ByteColumns(centres).products(centres, np.arange(len(centres))) / np.outer(
        norms, norms
    )
    distances = (1 - cosines[np.triu_indices(len(centres), 1)]).clip(min=0)
    return centres[leaves_list(linkage(distances, "average"))]
