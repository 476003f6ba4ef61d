"""Whether a hit is over the whole of a chain, or leaves a domain out."""

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float64s
from foldlex.encoder.encoding import EncodedChains

Counts = NDArray[np.integer]

LEAST_COVERAGE = 0.4
SHORTEST_DOMAIN = 35
LOOSE_DOMAIN = 0.06  # The share of its contacts that leave it, at most.
MOST_OF_A_DOMAIN = 0.85
LONG_REST, LONG_REST_COVERAGE = 80, 0.6


def covers(
    covered: Float64s, length: Counts, domain: Float64s, close: NDArray[np.bool_]
) -> np.ndarray:
    """Tightly packed domains have no loose cut, and show only as a long rest in a `close` hit."""
    rest = length - covered
    long_rest = close & (rest > LONG_REST) & (covered < LONG_REST_COVERAGE * length)
    return (covered >= LEAST_COVERAGE * length) & (rest <= MOST_OF_A_DOMAIN * domain) & ~long_rest


def smallest_domains(block: EncodedChains) -> Float64s:
    """For each chain, the fewest residues that a loose cut takes off an end; infinity if none."""
    (start, stop), length = block.ranges.T, block.lengths[block.chain_of_span]
    smaller = np.minimum(stop - start, length - (stop - start))
    loose = (block.leaks * (stop - start) <= LOOSE_DOMAIN * smaller) & (smaller >= SHORTEST_DOMAIN)
    loose &= (start == 0) | (stop == length)
    smallest = np.full(len(block), np.inf)
    np.minimum.at(smallest, block.chain_of_span[loose], smaller[loose])
    return smallest


def covered_in_all(group: Counts, start: Counts, stop: Counts) -> np.ndarray:
    """How much each group of ranges covers.

    >>> covered_in_all(*np.array([[0, 0, 10], [0, 5, 20], [1, 3, 7]]).T).tolist()
    [20.0, 4.0]
    """
    order = np.lexsort((start, group))
    apart = group[order].astype(np.int64) << 32  # So that one running maximum serves every group.
    start, stop = apart + start[order], apart + stop[order]
    earlier = np.r_[start[:1], np.maximum.accumulate(stop)[:-1]]
    return np.bincount(group[order], np.maximum(stop - np.maximum(start, earlier), 0))
