"""K-medoids by Euclidean distance: PAM and CLARA (Kaufman and Rousseeuw, 1990)."""

import importlib
import sys
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import thread_map
from foldlex.methods.nearest import NearestMedoid

_MOST_PASSES = 1000  # FasterPAM stops by itself long before this.
_VALUES_IN_CACHE = 200_000


def _import_kmedoids() -> ModuleType:
    """The package without its optional scikit-learn class, which takes a second to import."""
    if {"kmedoids", "sklearn.base"} & sys.modules.keys():
        return importlib.import_module("kmedoids")
    sys.modules["sklearn.base"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("kmedoids.kmedoids")
    finally:
        del sys.modules["sklearn.base"]
    return sys.modules.pop("kmedoids")  # Whoever imports it next gets the whole package.


_kmedoids = _import_kmedoids()


@dataclass(frozen=True)
class Medoids:
    """Points that stand for their clusters. Quality is the mean distance to the nearest."""

    rows: NDArray[np.int64]  # (K,) ascending rows of the points
    quality: float  # Over all the points; lower is better.
    sample_qualities: tuple[float, ...]  # The same for the medoids of each sample.
    sample_size: int


def pam(points: NDArray[np.float32], count: int, *, seed: int = 0) -> Medoids:
    """`count` medoids of (n, d) points that no single swap improves. Takes 4·n² bytes."""
    return clara(points, count, samples=1, sample_size=len(points), seed=seed, threads=1)


def clara(
    points: NDArray[np.float32],
    count: int,
    *,
    samples: int = 5,
    sample_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Medoids:
    """Run PAM on each of several samples, and keep the medoids that fit all the points best.

    `sample_size` defaults to 40 + 10K (the textbook's is 40 + 2K). A sample of n points takes
    4·n² bytes.
    """
    points = np.ascontiguousarray(points, np.float32)
    size = min(len(points), sample_size or 40 + 10 * count)
    if not 1 <= count <= size:
        raise ValueError(f"{count} medoids cannot be chosen from {size} points")

    def try_sample(rng: np.random.Generator) -> NDArray[np.int64]:
        sample = rng.choice(len(points), size, replace=False)
        return np.sort(sample[_swap_until_stable(points[sample], count)])

    tries = list(thread_map(try_sample, np.random.default_rng(seed).spawn(samples), threads))
    qualities = _qualities(points, tries, threads)
    best = qualities.argmin()
    return Medoids(tries[best], float(qualities[best]), tuple(qualities.tolist()), int(size))


def _qualities(
    points: NDArray[np.float32], tries: list[NDArray[np.int64]], threads: int | None
) -> NDArray[np.float64]:
    """Each set of medoids is scored on a block of points while that block is in cache."""
    finders = [NearestMedoid(points[rows]) for rows in tries]

    def sums(block: NDArray[np.float32]) -> list[float]:
        return [finder.of_rows(block)[1].sum(dtype=np.float64) for finder in finders]

    blocks = np.array_split(points, -(-points.size // _VALUES_IN_CACHE))
    return np.sum(list(thread_map(sums, blocks, threads)), axis=0) / len(points)


def _swap_until_stable(shuffled: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """FasterPAM (Schubert and Rousseeuw, 2021), starting from the first `count` points."""
    start = np.arange(count, dtype=np.uintp)
    # The transpose of a symmetric matrix is itself, in the order that FasterPAM reads it.
    found = _kmedoids.fasterpam(_all_distances(shuffled).T, start, _MOST_PASSES, n_cpu=1)
    return found.medoids.astype(np.int64)


def _all_distances(points: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = points - points.mean(axis=0)
    halves = 0.5 * np.square(centred).sum(axis=1)
    distances = centred @ centred.T
    for first in range(0, len(points), 64):  # In place, while the rows are in cache.
        rows = distances[first : first + 64]
        np.subtract(halves[first : first + 64, None] + halves, rows, out=rows)
        np.sqrt(2 * np.maximum(rows, 0, out=rows), out=rows)
    np.fill_diagonal(distances, 0)
    return distances
