"""The forward-backward algorithm, against a list of every path."""

from functools import cache
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foldlex.msa.paths import Band, Gaps, weigh_paths

GAPS = Gaps(extend=-0.3, switch=-1.0, jump=-2.0, flush=1.5)
EXTEND, SWITCH, JUMP, FLUSH = np.exp(GAPS)


@st.composite
def bands(draw):
    rows = draw(st.integers(1, 5))
    first, widths = (draw(st.lists(st.integers(0, 2), min_size=rows, max_size=rows)) for _ in "ab")
    first = np.cumsum(first) - first[0]
    return Band(first, np.maximum.accumulate(first + widths + 2))


def every_path(cells, start=(-1, -1)):
    for cell in cells:
        if cell[0] > start[0] and cell[1] > start[1]:
            yield [cell]
            yield from ([cell, *rest] for rest in every_path(cells, cell))


@given(bands(), st.integers(0, 1000))
def test_probabilities_are_shares_of_all_paths(band, seed):
    cells = list(zip(*(each.tolist() for each in band.cells()), strict=True))
    odds = np.exp(np.random.default_rng(seed).normal(0, 1.5, (len(cells), 2))).astype(np.float32)

    @cache
    def gap(i, j, end, last_step=None):
        """Over all orders in which the residues between cell (i, j) and `end` can be skipped."""
        if (i, j) not in cells or (i + 1, j + 1) not in cells:
            return 0
        if (i + 1, j + 1) == end:
            return last_step is not None
        costs = {None: (1, 1), "down": (EXTEND, SWITCH), "across": (SWITCH, EXTEND)}[last_step]
        return costs[0] * gap(i + 1, j, end, "down") + costs[1] * gap(i, j + 1, end, "across")

    total, aligned = 0, np.zeros(len(cells))
    for path in every_path(cells):
        numbers = [cells.index(cell) for cell in path]
        weight = odds[numbers, 0].astype(float).prod()
        weight *= FLUSH if 0 in path[0] else 1
        weight *= FLUSH if path[-1][0] == cells[-1][0] or path[-1][1] == cells[-1][1] else 1
        for a, b in pairwise(numbers):
            (i, j), end = cells[a], cells[b]
            beside = float(odds[a, 1]) * float(odds[b, 1])
            weight *= (end == (i + 1, j + 1)) + beside * (gap(i, j, end) + JUMP)
        total += weight
        aligned[numbers] += weight

    found = weigh_paths(odds, band, GAPS)
    np.testing.assert_allclose(found.log_total, np.log(total), atol=1e-9)
    np.testing.assert_allclose(found.aligned, aligned / total, atol=1e-9)

    # The expected number of gaps is the slope of the log of the total.
    steeper = odds * np.float32([1, 1 + 2**-10])
    slope = (weigh_paths(steeper, band, GAPS).log_total - found.log_total) * 2**10
    np.testing.assert_allclose(found.gaps.sum(), slope, rtol=0.01, atol=1e-4)


def test_long_chains_stay_in_range():
    band = Band(np.maximum(np.arange(3000) - 3, 0), np.minimum(np.arange(3000) + 4, 3000))
    rows, columns = band.cells()
    odds = np.stack([np.where(rows == columns, 500, 0.1), np.full(len(rows), 0.1)], axis=1)
    found = weigh_paths(odds.astype(np.float32), band, GAPS)
    np.testing.assert_allclose(found.aligned, rows == columns, atol=0.01)
