"""Progressive multiple alignment, of maximum expected accuracy.

Groups of chains are joined along a guide tree. For each join, some pairs of chains from the two
groups give the probabilities of their residues belonging together, and the columns are paired so
as to collect the most probability. A gap costs nothing at that stage, so neither does a fragment
or an extra domain. The idea is that of ProbCons (Do and colleagues, 2005).
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.types import Float64s, Mask, Rows
from foldlex.msa.evidence import gather_evidence
from foldlex.msa.guide import Join, plan_joins
from foldlex.msa.members import Members
from foldlex.msa.probabilities import LikelyPairs, likely_pairs, shipped_weights

MIN_SUPPORT = 0.1  # Two columns stay apart unless their residues' mean probability is higher.
MAX_CELLS = 100_000_000  # Members times columns.
_BATCH_PAIRS = 32


def align_members(members: Members, threads: int | None) -> list[Rows]:
    """For each of two or more members, the column of each of its residues."""
    joins, model = plan_joins(members, threads), members.index.model
    encoded, chains, weights = members.encoded, members.chains, shipped_weights()

    def weigh(pairs: Rows) -> list[LikelyPairs]:
        gathered = gather_evidence(encoded, chains, pairs, model)
        return [likely_pairs(evidence, model.substitution, weights) for evidence in gathered]

    batches = in_runs(np.concatenate([join.pairs for join in joins]), _BATCH_PAIRS)
    columns = [np.arange(len(each.ca)) for each in chains]
    with closing(thread_map(weigh, batches, threads)) as weighed:  # type: ignore[type-var]
        likely = chain.from_iterable(weighed)
        for join in progress(joins, "Aligning", len(joins)):
            width = _join(columns, join, islice(likely, len(join.pairs)))
            if width * len(members) > MAX_CELLS:
                raise InputError(
                    f"these {len(members):,} chains need over {width:,} columns, so they are hardly"
                    " one family; cluster them first, or cut them with --domains auto"
                )
    return columns


def _join(columns: list[Rows], join: Join, likely: Iterator[LikelyPairs]) -> int:
    """Renumber the `columns` of both groups, so that they are one alignment. Returns its width."""
    groups = join.smaller, join.larger
    widths = [1 + max(columns[member][-1] for member in group) for group in groups]
    support = _support([(columns[a], columns[b]) for a, b in join.pairs], likely, widths)
    first, second = _best_matching(*support)
    for group, renumbered in zip(groups, _interleave(first, second, *widths), strict=True):
        for member in group:
            columns[member] = renumbered[columns[member]]
    return sum(widths) - len(first)


def _support(
    pairs: Sequence[tuple[Rows, Rows]], likely: Iterator[LikelyPairs], widths: Sequence[int]
) -> tuple[Rows, Rows, Float64s]:
    """The pairs of columns that are worth joining, and by how much probability.

    They come by ascending first column and, within it, by descending second column.
    """
    keys, votes, last = [], [], widths[1] - 1
    filled = [np.zeros((width, len(pairs)), bool) for width in widths]
    for pair, ((in_a, in_b), cells) in enumerate(zip(pairs, likely, strict=True)):
        keys.append(in_a[cells.first] * widths[1] + last - in_b[cells.second])
        votes.append(cells.probability)
        filled[0][in_a, pair] = filled[1][in_b, pair] = True
    distinct, inverse = np.unique(np.concatenate(keys), return_inverse=True)
    first, second = distinct // widths[1], last - distinct % widths[1]
    bits = [np.packbits(each, axis=1) for each in filled]
    voters = np.bitwise_count(bits[0][first] & bits[1][second]).sum(axis=1)
    gains = np.bincount(inverse, np.concatenate(votes)) - MIN_SUPPORT * voters
    return first[gains > 0], second[gains > 0], gains[gains > 0]


def _best_matching(first: Rows, second: Rows, gains: Float64s) -> tuple[Rows, Rows]:
    """Those of `_support`'s pairs of columns that ascend on both sides, and gain the most."""
    chosen, tree = np.zeros(len(gains), bool), np.full(second.max(initial=0) + 2, -1)
    _heaviest_chain(second, gains.copy(), tree, np.empty_like(second), chosen)
    return first[chosen], second[chosen]


@compiled()
def _heaviest_chain(values: Rows, sums: Float64s, best: Rows, previous: Rows, chosen: Mask) -> None:
    """Flag the items whose `values` strictly ascend, and whose weights add up to the most.

    `sums` holds the weights, and becomes the total of the best chain that ends in each item. `best`
    is a Fenwick tree over the values, of the items in which the best chains so far end.
    """
    end = -1
    for item in range(len(values)):
        before, node = -1, values[item]
        while node > 0:
            if best[node] >= 0 and (before < 0 or sums[best[node]] > sums[before]):
                before = best[node]
            node -= node & -node
        previous[item] = before
        if before >= 0:
            sums[item] += sums[before]
        node = values[item] + 1
        while node < len(best):
            if best[node] < 0 or sums[item] > sums[best[node]]:
                best[node] = item
            node += node & -node
        if end < 0 or sums[item] > sums[end]:
            end = item
    while end >= 0:
        chosen[end], end = True, previous[end]


def _interleave(
    first: Rows, second: Rows, first_width: int, second_width: int
) -> tuple[Rows, Rows]:
    """The new numbers of both sides' columns, when columns `first` and `second` become one.

    Between two joined columns, the first side's other columns come before the second's.
    """
    joined = np.arange(len(first) + 1)
    x, y = np.arange(first_width), np.arange(second_width)
    lone_second = np.append(0, second + 1) - joined  # How many come before each stretch.
    lone_first = np.append(first, first_width) - joined  # How many come before its end.
    new_x = x + lone_second[np.searchsorted(first, x)]
    new_y = y + lone_first[np.searchsorted(second, y)]
    new_x[first] = new_y[second]
    return new_x, new_y
