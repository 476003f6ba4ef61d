"""How well the members of a multiple alignment agree: in each column, and pair by pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, maximum, padded, splat, store, total, where_greater
from foldlex.accel.simd import square_root as root
from foldlex.align.measures import LDDT_RADIUS, LDDT_TOLERANCES
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import thread_map
from foldlex.core.types import Float32s, Floats, Rows
from foldlex.msa.evidence import WholeChain

MIN_SHARED = 10  # A pair's lDDT or identity is known if it rests on so many columns.


class Agreement(NamedTuple):
    """Measures of a multiple alignment. Each is NaN where it has nothing to rest on."""

    amino_acids: Rows  # (columns, 20) how many members have each
    column_lddt: Floats  # (columns,)
    shared: Rows  # (members, members) the columns in which both have a confident residue
    lddt: Floats  # (members, members) over those columns, with each as the reference in turn
    identity: Floats  # (members, members) over those of them that have two known amino acids

    def reordered(self, order: Sequence[int]) -> "Agreement":
        """With the members in this order."""
        pairs = np.ix_(order, order)
        return self._replace(
            shared=self.shared[pairs], lddt=self.lddt[pairs], identity=self.identity[pairs]
        )


def measure_agreement(
    chains: Sequence[WholeChain], columns: Sequence[Rows], threads: int | None
) -> Agreement:
    """`columns` has, for each chain, the column of each residue."""
    count, width = len(chains), 1 + max(each[-1] for each in columns)
    amino_acids = np.zeros((width, UNKNOWN + 1), np.int64)
    filled = np.zeros(width, np.int64)
    for chain, each in zip(chains, columns, strict=True):
        amino_acids[each, chain.amino_acids] += 1
        filled[each] += chain.confident

    # Only columns with two confident residues count from here on.
    common = np.flatnonzero(filled > 1)
    ca = np.full((len(common), 3, padded(count)), np.nan, np.float32)
    letters = np.full((len(common), count), UNKNOWN, np.uint8)
    for member, (chain, each) in enumerate(zip(chains, columns, strict=True)):
        kept = chain.confident & (filled[each] > 1)
        rows = np.searchsorted(common, each[kept])
        ca[rows, :, member], letters[rows, member] = chain.ca[kept], chain.amino_acids[kept]
    present = ~np.isnan(ca[:, 0, :count])

    def compare(member: int) -> tuple[Rows, Float32s, Float32s]:
        rows = np.flatnonzero(present[:, member])
        by_row = np.zeros((len(rows), 2), np.float32)
        by_member = np.zeros((2, ca.shape[2]), np.float32)
        _count_distances(ca, rows, member, by_row, by_member)
        return rows, by_row, by_member[:, :count]

    by_column, by_pair = np.zeros((width, 2)), np.zeros((2, count, count))
    shared, known, identical = np.zeros((3, count, count), np.int64)
    for member, (rows, by_row, by_member) in enumerate(thread_map(compare, range(count), threads)):
        by_column[common[rows]] += by_row
        by_pair[:, member] = by_member
        theirs = letters[rows[letters[rows, member] != UNKNOWN]]
        shared[member] = present[rows].sum(axis=0, dtype=np.int16)
        known[member] = (theirs != UNKNOWN).sum(axis=0, dtype=np.int16)
        identical[member] = (theirs == theirs[:, [member]]).sum(axis=0, dtype=np.int16)

    np.fill_diagonal(shared, [chain.confident.sum() for chain in chains])
    near, kept = by_pair + by_pair.swapaxes(1, 2)
    with np.errstate(invalid="ignore"):
        return Agreement(
            amino_acids[:, :UNKNOWN],
            by_column[:, 1] / by_column[:, 0],
            shared,
            np.where(shared >= MIN_SHARED, kept / near, np.nan),
            np.where(known >= MIN_SHARED, identical / known, np.nan),
        )


@compiled()
def _count_distances(
    ca: Float32s, rows: Rows, member: int, by_row: Float32s, by_member: Float32s
) -> None:
    """Count the short distances of `member` that others have too, and how many of them they keep.

    `ca` (columns, 3, members) is NaN where a member has no residue; this one's are in `rows`.
    """
    width, zero, one = ca.shape[2], splat(0), splat(1)
    share = splat(1 / len(LDDT_TOLERANCES))
    for i in range(len(rows)):
        for j in range(i):
            square = np.float32(0)
            for k in range(3):
                square += (ca[rows[i], k, member] - ca[rows[j], k, member]) ** 2
            if square >= LDDT_RADIUS**2:
                continue
            distance, all_near, all_kept = splat(np.sqrt(square)), zero, zero
            for others in range(0, width, LANES):
                theirs = kept = zero
                for k in range(3):
                    gap = load(ca, (3 * rows[i] + k) * width + others)
                    gap = gap - load(ca, (3 * rows[j] + k) * width + others)
                    theirs = fma(gap, gap, theirs)
                change = root(theirs) - distance
                change = maximum(change, zero - change)
                near = where_greater(splat(np.inf), change, one, zero)  # NaN compares as false.
                for tolerance in LDDT_TOLERANCES:
                    kept = kept + where_greater(splat(tolerance), change, share, zero)
                store(by_member, others, load(by_member, others) + near)
                store(by_member, width + others, load(by_member, width + others) + kept)
                all_near, all_kept = all_near + near, all_kept + kept
            for row in (i, j):  # Less the member's agreement with itself.
                by_row[row, 0] += total(all_near) - 1
                by_row[row, 1] += total(all_kept) - 1
