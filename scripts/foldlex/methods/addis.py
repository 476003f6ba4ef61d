"""ADDI-S: clusters that recover a similarity matrix, found one by one (Mirkin, 2005)."""

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float64s, Rows
from foldlex.methods.graph import Graph, best_of_each

MAX_EXACT_ITEMS = 500  # Items; up to here every start is tried, and every flip is the best one.
CAREFUL_FLIPS = 32  # In a larger set, later flips are made as soon as they are seen to gain.


@dataclass(frozen=True)
class Recovery:
    """The clusters that ADDI-S found, in that order, and how much of the matrix they explain."""

    clusters: list[Rows]
    intensities: Float64s  # (clusters, layers) λ, after the shift
    scatter: float  # The sum of squares of the shifted similarities.

    @property
    def contributions(self) -> Float64s:
        """(clusters,) Σ (λ |S|)² over the layers. What they leave of `scatter` is unexplained."""
        sizes = np.array([len(members) for members in self.clusters])
        return np.square(self.intensities).sum(axis=1) * sizes**2


def addi_s(
    similarities: Graph | ArrayLike, shift: ArrayLike = 0.0, overlap: bool = False
) -> Recovery:
    """Cluster a graph, an (n, n) matrix or, for the three-way model, (n, n, layers) matrices.

    `shift`, one number or one for each layer, comes off every similarity, and the diagonal is
    ignored. Each cluster is removed or, with `overlap`, subtracted; it must hold an item that no
    earlier one does. A layer adds to the criterion only where its intensity is positive.

    >>> found = addi_s([[0, 2, 0], [2, 0, 0], [0, 0, 0]], shift=1)
    >>> found.clusters[0].tolist(), found.intensities.tolist(), found.scatter
    ([0, 1], [[0.5]], 6.0)
    """
    graph = similarities if isinstance(similarities, Graph) else Graph.from_matrix(similarities)
    residual = _Residual(graph, _shifts(graph, shift), overlap)
    items, serial = len(graph), count()
    strongest = best_of_each(graph.items, graph.values.sum(axis=1), items)
    partner = np.arange(items)
    partner[strongest >= 0] = graph.neighbours[strongest[strongest >= 0]]
    # Each start climbs to a candidate cluster, and the best candidate is taken first. A candidate
    # holds: minus its value, its number, the clusters taken before it, its members, their totals.
    queue: list[tuple[float, int, int, Rows, Float64s]] = []
    waiting: dict[int, list[int]] = {}  # The starts to try again once a candidate is settled.
    # For each item, the latest candidate and the latest cluster that it was in.
    candidate_of, cluster_of = np.full(items, -1), np.full(items, -1)
    clusters: list[Rows] = []
    intensities = []

    def try_starts(starts: list[int]) -> None:
        for start in starts:
            if cluster_of[start] >= 0:
                continue
            # A start in or beside a candidate would mostly climb to it again.
            near = candidate_of[start if candidate_of[start] in waiting else partner[start]]
            if items > MAX_EXACT_ITEMS and near in waiting:
                waiting[near].append(start)
                continue
            members, totals, value = residual.climb(start)
            if value > 0 and (cluster_of[members] < 0).any():
                candidate_of[members] = number = next(serial)
                waiting[number] = [start]
                heapq.heappush(queue, (-value, number, len(clusters), members, totals))

    degrees = np.bincount(graph.items, graph.values.sum(axis=1), items)
    try_starts(np.argsort(-degrees, kind="stable").tolist())
    while queue:
        _, number, known, members, totals = heapq.heappop(queue)
        if cluster_of[members].max() < known:  # No cluster has taken from it since its climb.
            cluster_of[members] = len(clusters)
            clusters.append(members)
            intensities.append(totals / len(members) ** 2)
            residual.take(members, intensities[-1])
        try_starts(waiting.pop(number))

    scatter = sum(
        np.square(layer - by, dtype=np.float64).sum() + (items * (items - 1) - len(layer)) * by**2
        for layer, by in zip(graph.values.T, residual.shifts, strict=True)
    )
    return Recovery(clusters, np.reshape(intensities, (-1, len(residual.shifts))), float(scatter))


def spectral_bound(graph: Graph, shift: ArrayLike = 0.0) -> float:
    """The most that a cluster of positive intensity can explain: Σ (largest eigenvalue)²."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator, eigsh

    items, bound = len(graph), 0.0
    start = np.random.default_rng(0).random(items)
    for layer, by in zip(graph.values.T, _shifts(graph, shift), strict=True):
        if (layer == by).all() and (by == 0 or len(layer) == items * (items - 1)):
            continue  # ARPACK fails on a matrix of zeros.
        links = csr_array((layer.astype(float), graph.neighbours, graph.starts), (items, items))
        shifted = LinearOperator(
            links.shape, lambda x, a=links, by=by: a @ x - by * (x.sum() - x), dtype=float
        )
        bound += eigsh(shifted, 1, which="LA", v0=start, tol=1e-3 if items > 1000 else 0)[0][0] ** 2
    return float(bound)


def _shifts(graph: Graph, shift: ArrayLike) -> Float64s:
    """Rounded as the similarities are, so that one equal to the shift is not above it."""
    return np.broadcast_to(np.asarray(shift, np.float32), graph.values.shape[1]).astype(float)


class _Residual:
    """The shifted similarities, less the clusters taken so far; never held as a matrix."""

    def __init__(self, graph: Graph, shifts: Float64s, overlap: bool) -> None:
        self.graph, self.shifts, self.overlap = graph, shifts, overlap
        items = len(graph)
        self.state = np.zeros(items, np.int8)
        self.diagonal, self.sums = np.zeros((2, items, len(shifts)))
        self.seen = np.empty(items, np.int64)
        # A row for each member of each subtracted cluster: the item, the item's previous row,
        # and the cluster's first row and stop.
        self.latest, self.used = np.full(items, -1), 0
        self.rows, self.lambdas = np.empty((0, 4), np.int64), np.empty((0, len(shifts)))

    def climb(self, start: int) -> tuple[Rows, Float64s, float]:
        """The cluster that grows from `start`: its members, their (layers,) totals, its value."""
        graph, totals = self.graph, np.zeros(len(self.shifts))
        careful = CAREFUL_FLIPS if len(graph) > MAX_EXACT_ITEMS else np.iinfo(np.int64).max
        size, value = _climb(
            start,
            careful,
            (graph.starts, graph.neighbours, graph.values, self.shifts),
            (self.latest, self.rows, self.lambdas, self.diagonal),
            (self.state, self.sums, self.seen, totals),
        )
        return np.sort(self.seen[:size]), totals, value

    def take(self, members: Rows, intensity: Float64s) -> None:
        """Remove a cluster's members or, with `overlap`, subtract its intensity."""
        if not self.overlap:
            self.state[members] = _REMOVED
            return
        first, stop = self.used, self.used + len(members)
        if stop > len(self.rows):
            self.rows = np.resize(self.rows, (2 * stop, 4))
            self.lambdas = np.resize(self.lambdas, (2 * stop, len(intensity)))
        self.rows[first:stop, :2] = np.c_[members, self.latest[members]]
        self.rows[first:stop, 2:], self.lambdas[first:stop] = (first, stop), intensity
        self.latest[members], self.used = np.arange(first, stop), stop
        self.diagonal[members] -= intensity


_UNSEEN, _OUTSIDE, _INSIDE, _REMOVED = range(4)


@compiled()
def _climb(start: int, careful: int, links: tuple, taken: tuple, work: tuple) -> tuple[int, float]:
    """Add or remove one item at a time while Σ (total / size)² grows; return size and value.

    A total is the sum of a layer's residual similarities within the cluster, and `sums` are each
    item's to the members. Only items linked to a member are looked at. They are listed in `seen`,
    at whose front the members are left.
    """
    starts, neighbours, values, shifts = links
    latest, rows, lambdas, diagonal = taken
    state, sums, seen, totals = work
    seen[0], state[start], known = start, _OUTSIDE, 1
    if shifts.min() < 0:  # Then absent pairs attract too.
        for k in range(len(state)):
            if state[k] == _UNSEEN:
                seen[known], state[k] = k, _OUTSIDE
                known += 1

    def total_after(j: int, v: int, size: int) -> float:
        if state[j] == _INSIDE:
            return totals[v] - 2 * (sums[j, v] - shifts[v] * (size - 1)) + diagonal[j, v]
        return totals[v] + 2 * (sums[j, v] - shifts[v] * size) + diagonal[j, v]

    best, size, value, flips, position = start, 0, 0.0, 0, 0
    while best >= 0:
        for v in range(len(shifts)):
            totals[v] = total_after(best, v, size)
        sign = -1 if state[best] == _INSIDE else 1
        state[best] += sign
        size, flips = size + sign, flips + 1
        first, stop, row, subtracting = starts[best], starts[best + 1], latest[best], False
        while True:  # The item's links, then each subtracted cluster that it is in.
            for at in range(first, stop):
                k = rows[at, 0] if subtracting else neighbours[at]
                if state[k] == _UNSEEN:
                    seen[known], state[k] = k, _OUTSIDE
                    known += 1
                for v in range(len(shifts)):
                    sums[k, v] += sign * (-lambdas[at, v] if subtracting else values[at, v])
            if row < 0:
                break
            first, stop, row, subtracting = rows[row, 2], rows[row, 3], rows[row, 1], True

        best, needed = -1, value * (1 + 1e-9)
        for _ in range(known):
            position = position + 1 if position + 1 < known else 0
            j = seen[position]
            after = size - 1 if state[j] == _INSIDE else size + 1
            reached = 0.0
            for v in range(len(shifts)):
                reached += max(total_after(j, v, size), 0) ** 2
            if after > 1 and reached > needed * after**2:
                best, value, needed = j, reached / after**2, reached / after**2
                if flips > careful:
                    break

    size = 0  # Gather the members, and clear the scratch arrays for the next climb.
    for position in range(known):
        j = seen[position]
        if state[j] == _INSIDE:
            seen[size] = j
            size += 1
        state[j] = _UNSEEN
        for v in range(len(shifts)):
            sums[j, v] = 0
    return size, value
