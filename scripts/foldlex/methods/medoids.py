"""K-medoids by Euclidean distance: PAM and CLARA (Kaufman and Rousseeuw, 1990)."""

from dataclasses import dataclass

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.parallel import thread_map
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.methods.nearest import NearestMedoid

_MAX_PASSES = 1000  # FasterPAM stops by itself long before this.
_VALUES_IN_CACHE = 200_000


@dataclass(frozen=True)
class Medoids:
    """The points chosen to stand for their clusters, and how well they do."""

    rows: Rows  # (K,) ascending rows of the points
    quality: float  # The mean distance of all the points to their nearest medoid.
    sample_qualities: tuple[float, ...]  # The same for the medoids of each sample.
    sample_size: int


def pam(points: Float32s, count: int, *, seed: int = 0) -> Medoids:
    """`count` medoids of (n, d) points that no single swap improves. Takes 4·n² bytes."""
    return clara(points, count, samples=1, sample_size=len(points), seed=seed, threads=1)


def clara(
    points: Float32s,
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

    def try_sample(rng: np.random.Generator) -> Rows:
        sample = rng.choice(len(points), size, replace=False)
        return np.sort(sample[_swap_until_stable(points[sample], count)])

    tries = list(thread_map(try_sample, np.random.default_rng(seed).spawn(samples), threads))
    qualities = _qualities(points, tries, threads)
    best = qualities.argmin()
    return Medoids(tries[best], float(qualities[best]), tuple(qualities.tolist()), int(size))


def _qualities(points: Float32s, tries: list[Rows], threads: int | None) -> Float64s:
    """Each try's mean distance. All are scored on a block of points while it is in cache."""
    finders = [NearestMedoid(points[rows]) for rows in tries]

    def sums(block: Float32s) -> list[float]:
        return [finder.of_rows(block)[1].sum(dtype=np.float64) for finder in finders]

    blocks = np.array_split(points, -(-points.size // _VALUES_IN_CACHE))
    return np.sum(list(thread_map(sums, blocks, threads)), axis=0) / len(points)


def _swap_until_stable(shuffled: Float32s, count: int) -> Rows:
    """The rows of `count` medoids, starting from the first points."""
    distances = _all_distances(shuffled)
    if count == 1:
        return distances.sum(axis=1, dtype=np.float64).argmin(keepdims=True)
    medoids = np.arange(count)
    ranks = np.empty((2, len(shuffled)), np.int64), np.empty((2, len(shuffled)), np.float32)
    _faster_pam(distances, medoids, *ranks, np.empty((2, count)))
    return medoids


@compiled()
def _faster_pam(
    distances: Float32s, medoids: Rows, nearest: Rows, gaps: Float32s, work: Float64s
) -> None:
    """Swap `medoids` for other points while that lowers the sum of distances.

    This is FasterPAM (Schubert and Rousseeuw, 2021). Knowing each point's nearest two medoids
    (`nearest`, at distances `gaps`), one pass over the points prices a candidate against every
    medoid, and the first gain is taken. The ``kmedoids`` package gives the same medoids, but
    takes a second to import wherever scikit-learn is installed.
    """
    size, removal_costs, costs = len(distances), work[0], work[1]
    nearest[:] = 0
    _update_nearest(distances, medoids, 0, nearest, gaps, removal_costs)
    last_swap = -1
    for step in range(_MAX_PASSES * size):
        candidate = step % size
        if candidate == last_swap or (last_swap < 0 and step == size):
            return  # A whole pass has found no gain.
        if candidate == medoids[nearest[0, candidate]]:
            continue
        for m in range(len(medoids)):
            costs[m] = removal_costs[m]
        shared_cost = 0.0  # Of the points that move to the candidate whichever medoid leaves.
        for point in range(size):
            if distances[candidate, point] < gaps[1, point]:
                distance = np.float64(distances[candidate, point])
                first, second = np.float64(gaps[0, point]), np.float64(gaps[1, point])
                shared_cost += min(distance - first, 0.0)
                costs[nearest[0, point]] += max(distance, first) - second
        leaving = 0
        for m in range(len(medoids)):
            if costs[m] < costs[leaving]:
                leaving = m
        if costs[leaving] + shared_cost < 0:
            medoids[leaving], last_swap = candidate, candidate
            _update_nearest(distances, medoids, leaving, nearest, gaps, removal_costs)


@compiled()
def _update_nearest(
    distances: Float32s,
    medoids: Rows,
    changed: int,
    nearest: Rows,
    gaps: Float32s,
    removal_costs: Float64s,
) -> None:
    """Find the nearest two medoids of each point that the `changed` medoid had or now has.

    A medoid's removal cost is what its points would lose by moving to their second nearest.
    """
    removal_costs[:] = 0
    for point in range(len(distances)):
        had_it = nearest[0, point] == changed or nearest[1, point] == changed
        if had_it:
            gaps[0, point] = gaps[1, point] = np.inf
        for m in range(len(medoids)) if had_it else range(changed, changed + 1):
            distance = distances[medoids[m], point]
            if distance < gaps[0, point]:
                nearest[1, point], gaps[1, point] = nearest[0, point], gaps[0, point]
                nearest[0, point], gaps[0, point] = m, distance
            elif distance < gaps[1, point]:
                nearest[1, point], gaps[1, point] = m, distance
        removal_costs[nearest[0, point]] += np.float64(gaps[1, point]) - np.float64(gaps[0, point])


def _all_distances(points: Float32s) -> Float32s:
    centred = points - points.mean(axis=0)
    halves = 0.5 * np.square(centred).sum(axis=1)
    distances = centred @ centred.T
    for first in range(0, len(points), 64):  # In place, while the rows are in cache.
        rows = distances[first : first + 64]
        np.subtract(halves[first : first + 64, None] + halves, rows, out=rows)
        np.sqrt(2 * np.maximum(rows, 0, out=rows), out=rows)
    np.fill_diagonal(distances, 0)
    return distances
