"""The topologies that a protein can have, as a semi-Markov conditional random field.

A chain starts inside, outside, or with a signal peptide that leaves it outside. Each helix takes
it to the other side, and loops are at least one residue long. A topology's weight is the product
of the weights of its parts, which the kernels take as:

- `weights` (residues, 8): the columns LOOP, HELIX, ENTER and LEAVE, each plus a side. A helix's
  side is that of the loop before it; ENTER and LEAVE weigh its first and last residue.
- `sites` (SITES,): entry c weighs a signal peptide of c residues, so entry 0 is a start outside.
  A start inside weighs 1.
- `lengths`: the weight of each length of helix, as `length_table` lays it out.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float32s, Float64s, Floats, Rows

INSIDE, OUTSIDE = 0, 1
LOOP, HELIX, ENTER, LEAVE, COLUMNS = 0, 2, 4, 6, 8
SIGNAL = 4  # A residue's state is LOOP or HELIX plus a side, or this.
MIN_HELIX, MAX_HELIX = 11, 32
MIN_SIGNAL, SITES = 7, 70
# Scores within this bound cannot overflow over the longest helix.
SCORE_LIMIT = 6.0


def length_table(by_length: Floats) -> Float64s:
    """The weights of helix lengths, rotated for each state of the kernels' ring of open helices.

    Entry d of `by_length` weighs a helix of d + 1 residues. Entry (i, k) of the result weighs
    the helix that was opened in slot k, when slot i is the newest.
    """
    slots = np.arange(MAX_HELIX)
    return by_length[(slots[:, None] - slots) % MAX_HELIX].astype(np.float64)


_SPANS = np.arange(1, MAX_HELIX + 1)
_BELL = (_SPANS >= MIN_HELIX) / (1 + ((_SPANS - 21.7) / 4.5) ** 2) ** 2
USUAL_LENGTHS = length_table(_BELL / _BELL.sum())  # As helices of known structure have them.
ANY_LENGTH = length_table(np.sign(_BELL))
STRAND_LENGTHS = length_table(np.sign(np.minimum(_SPANS - 5, 15 - _SPANS).clip(0)))  # 6 to 14.
_POSSIBLE_SITES = (np.arange(SITES) == 0) | (np.arange(SITES) >= MIN_SIGNAL)


def penalised_lengths(by_helix: float, by_residue: float = 0) -> Float64s:
    """USUAL_LENGTHS, with so much taken from the log weight of a helix and of each residue."""
    return USUAL_LENGTHS * length_table(np.exp(-by_helix - by_residue * _SPANS))


def exponentiate(scores: Float32s, site_scores: Float32s) -> tuple[Float32s, Float64s]:
    """`weights` and `sites` from their logarithms."""
    sites = np.exp(site_scores.clip(-200, 200), dtype=np.float64) * _POSSIBLE_SITES
    weights = scores.clip(-SCORE_LIMIT, SCORE_LIMIT)
    return np.exp(weights, out=weights), sites


@compiled(inline="always")
def _extend(
    ring: Float64s, side: int, opened: float, factor: float, lengths: Float64s, slot: int
) -> float:
    """Open a helix and lengthen all by a residue; gives the weight of those that could end here.

    A helix keeps the slot of `ring` in which it was opened, so that nothing is shifted.
    """
    closing = 0.0
    for k in range(MAX_HELIX):
        before = ring[side, k]
        ring[side, k] = after = (opened if k == slot else before) * factor
        closing += after * lengths[slot, k]
    return closing


@compiled(error_model="numpy", fastmath={"reassoc"})
def _forward(
    weights: Float32s, sites: Float64s, lengths: Float64s, best: bool
) -> tuple[Float64s, Float64s, Rows, float]:
    """Sum over the topologies of each prefix or, if `best`, keep the heaviest.

    Gives, rescaled at each residue: the weights of ending in a LOOP, of ending a HELIX and of
    having been a SIGNAL up to it; the scales; the length of each best helix; and the share of
    the whole that has no helix.
    """
    size = len(weights)
    table, scales = np.zeros((size, SIGNAL + 1)), np.empty(size)
    spans = np.zeros((size if best else 0, 2), np.int64)
    ring = np.zeros((2, MAX_HELIX))
    inside = plain_inside = signal = 1.0
    outside = plain_outside = 0.0
    for t in range(size):
        if t < SITES:
            table[t, SIGNAL] = signal * sites[t]
        cleaved, slot = table[t, SIGNAL], t % MAX_HELIX
        inward = outward = 0.0
        if t:
            inward, outward = table[t - 1, HELIX + OUTSIDE], table[t - 1, HELIX + INSIDE]
        if best:
            inside, outside = max(inside, inward), max(outside, outward, cleaved)
        else:
            inside, outside = inside + inward, outside + outward + cleaved
        inside *= weights[t, LOOP + INSIDE]
        outside *= weights[t, LOOP + OUTSIDE]
        scale = scales[t] = 1.0 / (inside + outside)
        inside, outside = inside * scale, outside * scale
        table[t, LOOP + INSIDE], table[t, LOOP + OUTSIDE] = inside, outside
        signal = signal * scale if t < SITES else 0.0
        plain_inside *= weights[t, LOOP + INSIDE] * scale
        plain_outside = (plain_outside + cleaved) * weights[t, LOOP + OUTSIDE] * scale
        for side in range(2):
            opened = table[t - 1, LOOP + side] * weights[t, ENTER + side] if t else 0.0
            closing = _extend(ring, side, opened, weights[t, HELIX + side] * scale, lengths, slot)
            # If all these helices together lose to the loop, the best of them need not be found.
            if best and closing * weights[t, LEAVE + side] > table[t, LOOP + 1 - side]:
                closing = 0.0
                for k in range(MAX_HELIX):
                    if ring[side, k] * lengths[slot, k] > closing:
                        closing = ring[side, k] * lengths[slot, k]
                        spans[t, side] = (slot - k) % MAX_HELIX + 1
            table[t, HELIX + side] = closing * weights[t, LEAVE + side]
    return table, scales, spans, plain_inside + plain_outside


@compiled(error_model="numpy", fastmath={"reassoc"})
def posteriors(
    weights: Float32s,
    sites: Float64s,
    lengths: Float64s,
    starts: Rows,
    stops: Rows,
) -> tuple[Float32s, Float64s, Float64s]:
    """How likely each part is, for the proteins in rows ``starts[p]:stops[p]`` of `weights`.

    Gives arrays shaped like `weights` and `sites` (a row a protein), which are also the gradient
    of the log partition function, and each protein's probability of having a helix.
    """
    parts = np.zeros(weights.shape, np.float32)
    cleavage = np.zeros(sites.shape)
    helical = np.empty(len(starts))
    for p in range(len(starts)):
        protein, out = weights[starts[p] : stops[p]], parts[starts[p] : stops[p]]
        table, scales, _, plain = _forward(protein, sites[p], lengths, False)
        helical[p] = max(1.0 - plain, 0.0)
        ring, later = np.zeros((2, MAX_HELIX)), np.ones(2)
        onward, covering = np.zeros(2), np.zeros(2)
        for t in range(len(protein) - 1, -1, -1):
            slot = (len(protein) - 1 - t) % MAX_HELIX
            beyond = onward[OUTSIDE], onward[INSIDE]
            for side in range(2):
                leaving = beyond[side] * table[t, HELIX + side]
                covering[side] += leaving
                out[t, LEAVE + side], out[t, HELIX + side] = leaving, covering[side]
                out[t, LOOP + side] = table[t, LOOP + side] * later[side]
                onward[side] = later[side] * protein[t, LOOP + side] * scales[t]
                closed = beyond[side] * protein[t, LEAVE + side]
                opening = _extend(
                    ring, side, closed, protein[t, HELIX + side] * scales[t], lengths, slot
                )
                opening *= protein[t, ENTER + side]
                entering = opening * table[t - 1, LOOP + side] if t else 0.0
                out[t, ENTER + side] = entering
                covering[side] -= entering
                later[side] = onward[side] + opening
            if t < SITES:
                cleavage[p, t] = table[t, SIGNAL] * onward[OUTSIDE]
    return parts, cleavage, helical


@compiled()
def helix_probabilities(
    weights: Float32s, sites: Float64s, lengths: Float64s, starts: Rows, stops: Rows
) -> Float64s:
    """The last result of `posteriors` alone, in a third of the time."""
    helical = np.empty(len(starts))
    for p in range(len(starts)):
        plain = _forward(weights[starts[p] : stops[p]], sites[p], lengths, False)[3]
        helical[p] = max(1.0 - plain, 0.0)
    return helical


@compiled()
def best_states(weights: Float32s, sites: Float64s, lengths: Float64s) -> NDArray[np.uint8]:
    """Each residue's state in the heaviest topology of one protein."""
    table, _, spans, _ = _forward(weights, sites, lengths, True)
    states = np.full(len(weights), SIGNAL, np.uint8)
    t = len(weights) - 1
    side = OUTSIDE if table[t, LOOP + OUTSIDE] > table[t, LOOP + INSIDE] else INSIDE
    while True:
        states[t] = LOOP + side
        if t == 0:
            return states
        stayed, crossed = table[t - 1, LOOP + side], table[t - 1, HELIX + 1 - side]
        if side == OUTSIDE and table[t, SIGNAL] > max(stayed, crossed):
            return states
        t -= 1
        if crossed > stayed:
            side = 1 - side
            for _ in range(spans[t, side]):
                states[t] = HELIX + side
                t -= 1
