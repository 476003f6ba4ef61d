"""Ward's agglomerative clustering of points in Euclidean space."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foldlex.core.types import Float64s, Rows


class Merges(NamedTuple):
    """The n − 1 merges of n points, cheapest first.

    Clusters are numbered as in SciPy: the points are 0 to n − 1, and merge i makes n + i.
    """

    children: Rows  # (n − 1, 2), the lower number first
    costs: Float64s  # ΔE; SciPy's height is sqrt(2 ΔE)

    def clusters_within(self, threshold: float) -> int:
        """How many clusters are left when merging stops before the first ΔE above `threshold`."""
        return 1 + int(np.count_nonzero(self.costs > threshold))

    def labels(self, clusters: int) -> Rows:
        """Each point's cluster when `clusters` are left, numbered in order of first point."""
        points = len(self.costs) + 1
        if not 1 <= clusters <= points:
            raise ValueError(f"{points} points cannot make {clusters} clusters")
        root = list(range(2 * points - clusters))
        for step, (a, b) in reversed(list(enumerate(self.children[: points - clusters].tolist()))):
            root[a] = root[b] = root[points + step]
        numbers: dict[int, int] = {}
        return np.array([numbers.setdefault(top, len(numbers)) for top in root[:points]], np.intp)


def ward(points: ArrayLike, sizes: ArrayLike | None = None) -> Merges:
    """Keep merging the pair with the lowest ΔE = |A||B| / (|A| + |B|) · ‖mean A − mean B‖².

    `points` is (n, d); `sizes` (n,) makes each stand for that many. Nearest-neighbour chains
    take O(n²) time, and the table of costs takes 8n² bytes.

    >>> merges = ward([[0.0], [10.0], [2.0]])
    >>> merges.children.tolist(), merges.costs.round(6).tolist(), merges.labels(2).tolist()
    ([[0, 2], [1, 3]], [2.0, 54.0], [0, 1, 0])
    """
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or not len(points) or not np.isfinite(points).all():
        raise ValueError("Ward's method needs an (n, d) array of finite numbers")
    size = np.ones(len(points)) if sizes is None else np.array(sizes, np.float64)
    if size.shape != (len(points),) or not (size > 0).all():
        raise ValueError("Ward's method needs one positive size for each point")
    return _in_order(_chain_merges(_pair_costs(points, size), size))


def _pair_costs(points: Float64s, size: Float64s) -> Float64s:
    """The (n, n) ΔE of merging each pair, with infinity on the diagonal."""
    centred = points - points.mean(axis=0)
    cost = centred @ centred.T
    squares = cost.diagonal().copy()
    for start in range(0, len(points), 256):  # By blocks, to need no second n × n array.
        rows = slice(start, start + 256)
        distance = np.maximum(squares[rows, None] + squares - 2 * cost[rows], 0)
        cost[rows] = distance / (1 / size[rows, None] + 1 / size)
    np.fill_diagonal(cost, np.inf)
    return cost


def _chain_merges(cost: Float64s, size: Float64s) -> list[tuple[float, int, int]]:
    """(ΔE, row kept, row dropped) for each merge, in the order found."""
    merges: list[tuple[float, int, int]] = []
    formed = [0.0] * len(cost)
    chain: list[int] = []
    while len(merges) < len(cost) - 1:
        chain = chain or [0]  # The lower row is kept, so row 0 is always alive.
        last = chain[-1]
        nearest = int(cost[last].argmin())
        if len(chain) == 1 or cost[last, nearest] < cost[last, chain[-2]]:
            chain.append(nearest)
            continue
        a, b = sorted((chain.pop(), chain.pop()))
        rise = cost.item(a, b)
        with_a, with_b = size + size[a], size + size[b]
        size[a] += size[b]
        # Lance and Williams' update; the infinite diagonal carries over to both rows.
        cost[a] = cost[:, a] = (with_a * cost[a] + with_b * cost[b] - size * rise) / (
            size + size[a]
        )
        cost[:, b] = np.inf
        formed[a] = max(rise, formed[a], formed[b])  # Rounding must not put a parent first.
        merges.append((formed[a], a, b))
    return merges


def _in_order(merges: list[tuple[float, int, int]]) -> Merges:
    """Sort the merges by ΔE, and turn their rows into the numbers of clusters."""
    merges.sort(key=lambda merge: merge[0])
    cluster = list(range(len(merges) + 1))
    children = []
    for number, (_, a, b) in enumerate(merges, len(cluster)):
        children.append(sorted((cluster[a], cluster[b])))
        cluster[a] = number
    costs = np.array([merge[0] for merge in merges], np.float64)
    return Merges(np.array(children, np.intp).reshape(-1, 2), costs)
