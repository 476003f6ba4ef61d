"""Divide Cα traces into domains, without a reference.

A network gives the probability that two blocks of a chain share a domain. Average linkage groups
the blocks, the boundaries are then placed residue by residue, and what is not folded is left out.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.parallel import progress, thread_map
from foldlex.core.ragged import offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows
from foldlex.domains.features import Contacts, block_offsets, describe, find_contacts
from foldlex.domains.model import (
    CONFIDENCE_FEATURES,
    ParserModel,
    ParserSource,
    Weights,
    load_parser,
    pair_logits,
    sigmoid,
)
from foldlex.domains.table import Domains
from foldlex.structures.collection import Structures
from foldlex.structures.traces import Traces

NO_DOMAIN = -1
MIN_DOMAIN_LENGTH = 20  # Residues.
MERGE_PROBABILITY = 0.6  # Two groups of blocks are one domain from this mean probability.
WINDOW_BLOCKS = 160  # Longer chains are parsed a window at a time.
BOUNDARY_COST, COST_AT_BREAK = 1.5, 0.5  # In residues that are put in the wrong domain.

TERTIARY_SEPARATION = 5  # Contacts between closer residues hold only a helix or turn together.
MIN_SUPPORT = 0.5  # The tertiary contacts of a residue that is packed against its domain.
MIN_TAIL, MIN_LOOP = 12, 30  # Unpacked residues in a row that are left out.
MIN_PACKED_SHARE = 0.3  # Of a domain's residues.
_BATCH_RESIDUES = 8192


class Parse(NamedTuple):
    """The domains of some traces. A chain with nothing folded has none."""

    labels: Int32s  # (residues,) each one's domain, counted from 0 along its chain, or NO_DOMAIN
    offsets: Offsets  # (chains + 1,) chain c has the domains offsets[c]:offsets[c + 1]
    confidence: Float32s  # (domains,) the probability that CATH would give much the same domain


def parse(
    structures: Structures, model: ParserSource = None, threads: int | None = None
) -> Domains:
    """The domains of every chain, in the order of the chains and of the domains' first residues."""
    return parse_with_confidence(structures, model, threads)[0]


def parse_with_confidence(
    structures: Structures, model: ParserSource = None, threads: int | None = None
) -> tuple[Domains, Float32s]:
    """`parse`, and each domain's `Parse.confidence`."""
    traces = structures.traces()
    parsed = parse_traces(traces, model, threads)
    numbers = np.zeros(structures.offsets[-1], np.int32)
    numbers[np.repeat(structures.offsets[:-1], traces.lengths) + traces.positions] = (
        parsed.labels + 1
    )
    return Domains.from_labels(structures, numbers), parsed.confidence


def parse_traces(traces: Traces, model: ParserSource = None, threads: int | None = None) -> Parse:
    """The domains of every chain. They depend neither on the other chains nor on `threads`."""
    parser = load_parser(model)

    def parse_batch(chains: Rows) -> list[tuple[Int32s, Float32s]]:
        return [
            parse_chain(traces.ca[start:stop], traces.starts_segment[start:stop], parser)
            for start, stop in pairwise(traces.offsets[chains[0] : chains[-1] + 2])
        ]

    batches = rows_in_groups(traces.lengths, _BATCH_RESIDUES)
    parsed = progress(thread_map(parse_batch, batches, threads), "Finding domains", len(batches))
    chains = [chain for batch in parsed for chain in batch]
    return Parse(
        np.concatenate([np.empty(0, np.int32), *(labels for labels, _ in chains)]),
        offsets_of([len(confidence) for _, confidence in chains]),
        np.concatenate([np.empty(0, np.float32), *(confidence for _, confidence in chains)]),
    )


def parse_chain(ca: Float32s, starts_segment: Mask, model: ParserModel) -> tuple[Int32s, Float32s]:
    """One chain's `Parse.labels` and `Parse.confidence`, from (L, 3) Cα positions in Å."""
    labels, evidence = domains_and_evidence(ca, starts_segment, model.weights)
    return labels, sigmoid(evidence @ model.calibration).astype(np.float32)


def domains_and_evidence(
    ca: Float32s, starts_segment: Mask, weights: Weights
) -> tuple[Int32s, Float64s]:
    """One chain's labels, and the (domains, CONFIDENCE_FEATURES) figures behind its confidences.

    The domains that end early in a window are settled and taken out of the chain. The others are
    parsed again with the residues that follow, so the halves of a split domain can still meet.
    """
    labels = np.full(len(ca), NO_DOMAIN, np.int32)
    evidence = np.empty((0, CONFIDENCE_FEATURES))
    pending = np.arange(len(ca))
    while len(pending) >= MIN_DOMAIN_LENGTH:
        starts = starts_segment[pending] | (np.diff(pending, prepend=-2) > 1)
        offsets = block_offsets(starts)[: WINDOW_BLOCKS + 1]
        window = pending[: offsets[-1]]
        found, found_evidence = _parse_window(ca[window], starts[: len(window)], offsets, weights)
        is_last = len(window) == len(pending)
        settled = np.ones(len(window), bool) if is_last else _settled(found)
        in_domain = settled & (found != NO_DOMAIN)
        labels[window[in_domain]] = found[in_domain] + len(evidence)
        evidence = np.concatenate([evidence, found_evidence])
        pending = np.concatenate([window[~settled], pending[len(window) :]])

    in_domain = labels != NO_DOMAIN
    used, first, numbers = np.unique(labels[in_domain], return_index=True, return_inverse=True)
    order = np.argsort(first)
    labels[in_domain] = np.argsort(order)[numbers]
    return labels, evidence[used[order]]


def _settled(labels: Rows) -> Mask:
    """The residues of a window that need no second look: always at least a quarter of them."""
    quarter = len(labels) // 4
    is_early = np.arange(len(labels)) < len(labels) - quarter
    settled = np.where(labels == NO_DOMAIN, is_early, ~np.isin(labels, labels[~is_early]))
    if settled.sum() < quarter:
        settled |= (labels != NO_DOMAIN) & np.isin(labels, labels[:quarter])
    return settled


def _parse_window(
    ca: Float32s, starts_segment: Mask, offsets: Offsets, weights: Weights
) -> tuple[Rows, Float64s]:
    contacts = find_contacts(ca, starts_segment)
    features = describe(ca, starts_segment, contacts, offsets)
    same = sigmoid(pair_logits(weights, features)[-1])
    members = _group_blocks(same, np.diff(offsets))
    affinities = same @ members / members.sum(axis=0) + 1e-6
    affinities /= affinities.sum(axis=1, keepdims=True)
    labels = _best_path(_residue_affinities(affinities, offsets, contacts), starts_segment)
    labels[_unfolded(labels, starts_segment, contacts)] = NO_DOMAIN
    return labels, _evidence(labels, members.shape[1], same, offsets)


def _group_blocks(same: Float32s, sizes: Rows) -> Float64s:
    """(B, domains): the residues that each block gives each domain. Slivers are in none."""
    groups = _average_linkage(same, sizes, MERGE_PROBABILITY)
    lengths = np.bincount(groups, sizes)
    large = np.flatnonzero(lengths >= min(MIN_DOMAIN_LENGTH, lengths.max()))
    return (groups[:, None] == large) * sizes[:, None].astype(np.float64)


@compiled()
def _average_linkage(similarities: Float32s, sizes: Rows, threshold: float) -> Rows:
    """Each block's group, after merging the most alike groups down to `threshold`."""
    means, weights = similarities.copy(), sizes.copy()
    groups, active = np.arange(len(sizes)), list(range(len(sizes)))
    while len(active) > 1:
        best, kept, merged = np.float32(-1), 0, 0
        for rank, a in enumerate(active):
            for other in range(rank):
                if means[a, active[other]] > best:
                    best, kept, merged = means[a, active[other]], active[other], a
        if best < threshold:
            break
        active.remove(merged)
        share = weights[merged] / (weights[kept] + weights[merged])
        for a in active:
            mean = means[kept, a] + share * (means[merged, a] - means[kept, a])
            means[kept, a] = means[a, kept] = mean
        weights[kept] += weights[merged]
        for block in range(len(groups)):
            if groups[block] == merged:
                groups[block] = kept
    return groups


@compiled()
def _residue_affinities(affinities: Float64s, offsets: Offsets, contacts: Contacts) -> Float64s:
    """(L, domains): half from the nearest blocks' affinities, half from the residue's contacts."""
    length, count = offsets[-1], affinities.shape[1]
    own = np.empty((length, count))
    for block in range(len(affinities)):
        size = offsets[block + 1] - offsets[block]
        for i in range(offsets[block], offsets[block + 1]):
            off_centre = (i - offsets[block] + 0.5) / size - 0.5
            beside = min(max(block + (1 if off_centre > 0 else -1), 0), len(affinities) - 1)
            for domain in range(count):
                step = affinities[beside, domain] - affinities[block, domain]
                own[i, domain] = affinities[block, domain] + abs(off_centre) * step
    votes, voters = own.copy(), np.ones((length, 1))
    for k, strength in enumerate(contacts.strength):
        i, j = contacts.first[k], contacts.second[k]
        voters[i, 0] += strength
        voters[j, 0] += strength
        for domain in range(count):
            votes[i, domain] += strength * own[j, domain]
            votes[j, domain] += strength * own[i, domain]
    return (own + votes / voters) / 2


@compiled()
def _best_path(affinities: Float64s, starts_segment: Mask) -> Rows:
    """The labels with the highest sum of affinities, less a cost for each boundary (Viterbi)."""
    length, count = affinities.shape
    totals, previous = np.zeros(count), np.empty((length, count), np.int64)
    for i in range(length):
        best = totals.argmax()
        switched = totals[best] - (COST_AT_BREAK if starts_segment[i] else BOUNDARY_COST)
        for domain in range(count):
            previous[i, domain] = best if switched > totals[domain] else domain
            totals[domain] = max(totals[domain], switched) + affinities[i, domain]
    labels = np.full(length, totals.argmax())
    for i in range(length - 1, 0, -1):
        labels[i - 1] = previous[i, labels[i]]
    return labels


def _unfolded(labels: Rows, starts_segment: Mask, contacts: Contacts) -> Mask:
    """Which residues are linkers, tails or lone helices, or are in too small a domain."""
    first, second = contacts.first, contacts.second
    segments = np.cumsum(starts_segment)
    is_tertiary = (second - first >= TERTIARY_SEPARATION) | (segments[first] != segments[second])
    strength = contacts.strength * (is_tertiary & (labels[first] == labels[second]))
    support = np.bincount(first, strength, len(labels)) + np.bincount(second, strength, len(labels))
    is_packed = support >= MIN_SUPPORT
    unfolded = _loose_stretches(labels, starts_segment, is_packed, MIN_TAIL, MIN_LOOP)
    lengths, packed = np.bincount(labels, ~unfolded), np.bincount(labels, is_packed & ~unfolded)
    is_domain = (lengths >= MIN_DOMAIN_LENGTH) & (packed >= MIN_PACKED_SHARE * lengths)
    return unfolded | ~is_domain[labels]


@compiled()
def _loose_stretches(
    labels: Rows, starts_segment: Mask, is_packed: Mask, min_tail: int, min_loop: int
) -> Mask:
    """The long runs of unpacked residues, and the fragments that are not packed anywhere."""
    length = len(labels)
    loose = np.zeros(length, np.bool_)
    start = 0
    while start < length:
        stop = start + 1
        if not is_packed[start]:
            while stop < length and not is_packed[stop] and labels[stop] == labels[start]:
                stop += 1
            held_before = start > 0 and labels[start - 1] == labels[start]
            held_after = stop < length and labels[stop] == labels[start]
            if stop - start >= (min_loop if held_before and held_after else min_tail):
                loose[start:stop] = True
        start = stop
    start = 0
    for stop in range(1, length + 1):
        if stop == length or starts_segment[stop] or labels[stop] != labels[start]:
            if not is_packed[start:stop].any():
                loose[start:stop] = True
            start = stop
    return loose


def _evidence(labels: Rows, count: int, same: Float32s, offsets: Offsets) -> Float64s:
    """For each domain: 1, its expected overlap as log-odds, and the logs of its size and pieces."""
    inside = labels[:, None] == np.arange(count)
    members = np.add.reduceat(inside, offsets[:-1], dtype=np.float64)
    sizes = np.maximum(members.sum(axis=0), 1)
    # The residues of each block that share a true domain with a random residue of the found one.
    shared = same @ members / sizes
    others = np.diff(offsets)[:, None] - members
    overlap = (shared * members).sum(axis=0) / (sizes + (shared * others).sum(axis=0))
    pieces = np.maximum(inside[0] + (inside[1:] & ~inside[:-1]).sum(axis=0), 1)
    log_odds = np.log((overlap + 0.005) / (1.005 - overlap))
    return np.column_stack([np.ones(count), log_odds, np.log(sizes / 100), np.log(pieces)])
