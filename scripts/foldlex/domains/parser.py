"""Divide Cα traces into domains, without a reference.

A network gives the probability that two blocks of a chain share a domain. Average linkage groups
the blocks, the boundaries are then placed residue by residue, and what is not folded is left out.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.logistic import sigmoid
from foldlex.core.parallel import progress, thread_map
from foldlex.core.ragged import concat_ranges, counts_of, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows
from foldlex.domains.features import (
    BLOCK_SIZE,
    Blocks,
    Contacts,
    block_starts,
    describe,
    find_contacts,
    run_offsets,
    secondary_structure,
)
from foldlex.domains.model import (
    CONFIDENCE_FEATURES,
    ParserSource,
    Weights,
    load_parser,
    pair_logits,
)
from foldlex.domains.table import Domains
from foldlex.structures.collection import MOSTLY_MASKED, Structures
from foldlex.structures.traces import Traces

NO_DOMAIN = -1
MIN_DOMAIN_LENGTH = 20  # Residues.
MERGE_PROBABILITY = 0.4  # Two groups of blocks are one domain from this mean probability.
WINDOW_BLOCKS = 160  # Longer chains are parsed a window at a time.
BOUNDARY_COST, COST_AT_BREAK = 1.5, 0.5  # In residues that are put in the wrong domain.

TERTIARY_SEPARATION = 5  # Contacts between closer residues hold only a helix or turn together.
MIN_SUPPORT = 0.5  # The tertiary contacts of a residue that is packed against its domain.
MIN_TAIL, MIN_LOOP = 12, 30  # Unpacked residues in a row that are left out.
MIN_CORE_SUPPORT = 0.5  # The mean of such contacts within a group of blocks that can be a domain.
MIN_PACKED_SHARE = 0.3  # Of a domain's residues.
MIN_ATTACHMENT = 2.0  # The contacts that hold a minor segment to the rest of its domain.

# A chain with no compact part is still one domain if it is ordered, and short or mostly helical.
MAX_PEPTIDE_LENGTH, MIN_HELICAL_SHARE = 50, 0.5
UNCUT_CONFIDENCE = 0.9  # CATH has all eight such training chains as one domain.

# Chains of like length are parsed together, which spares NumPy's overhead and frees the GIL.
_BATCH_RESIDUE_PAIRS = 1_000_000
_PADDING = 4  # A chain is padded to a multiple of this many blocks, whatever its batch.


class Parse(NamedTuple):
    """The compact domains of some traces. A chain with nothing folded has none."""

    labels: Int32s  # (residues,) each one's domain, counted from 0 along its chain, or NO_DOMAIN
    offsets: Offsets  # (chains + 1,) chain c has the domains offsets[c]:offsets[c + 1]
    confidence: Float32s  # (domains,) the probability that CATH would give much the same domain


def parse(
    structures: Structures, model: ParserSource = None, threads: int | None = None
) -> Domains:
    """The domains of every chain, in the order of the chains and of the domains' first residues.

    They are those of `parse_traces`, and any ordered chain that has no compact part, whole.
    """
    return parse_with_confidence(structures, model, threads)[0]


def parse_with_confidence(
    structures: Structures, model: ParserSource = None, threads: int | None = None
) -> tuple[Domains, Float32s]:
    """`parse`, and each domain's `Parse.confidence`."""
    traces = structures.traces()
    parsed = parse_traces(traces, model, threads)
    uncut = (np.diff(parsed.offsets) == 0) & _are_ordered(traces, structures.lengths)
    labels = np.where(np.repeat(uncut, traces.lengths), 0, parsed.labels)
    confidence = np.insert(parsed.confidence, parsed.offsets[:-1][uncut], UNCUT_CONFIDENCE)
    return as_domains(structures, traces, labels), confidence


def as_domains(structures: Structures, traces: Traces, labels: Int32s) -> Domains:
    """The domains that `labels` gives the `traces` of `structures`, with short masked loops."""
    chain = np.repeat(np.arange(len(traces)), traces.lengths)
    residues = structures.offsets[chain] + traces.positions
    steps = np.diff(residues)
    goes_on = (np.diff(chain) == 0) & (np.diff(labels) == 0) & (steps <= MIN_LOOP)
    counts = np.ones(len(residues), np.int64)  # Each residue, and the masked ones that follow it.
    counts[:-1][goes_on] = steps[goes_on]
    numbers = np.zeros(structures.offsets[-1], np.int32)
    numbers[concat_ranges(residues, counts)] = np.repeat(labels + 1, counts)
    return Domains.from_labels(structures, numbers)


def _are_ordered(traces: Traces, lengths: Rows) -> Mask:
    """Which chains, of these whole `lengths`, have a shape even if no part of them is compact.

    A strand of a coiled coil, a membrane helix or a bound peptide is packed against other chains.
    """
    helical = counts_of(secondary_structure(traces.ca, traces.starts_segment)[0], traces.offsets)
    is_peptide = (lengths <= MAX_PEPTIDE_LENGTH) & (traces.lengths > MOSTLY_MASKED * lengths)
    is_helical = helical >= MIN_HELICAL_SHARE * lengths
    return (traces.lengths >= MIN_DOMAIN_LENGTH) & (is_peptide | is_helical)


def parse_traces(traces: Traces, model: ParserSource = None, threads: int | None = None) -> Parse:
    """The domains of every chain. They depend neither on the other chains nor on `threads`."""
    parser = load_parser(model)
    labels, offsets, evidence = domains_and_evidence(traces, parser.weights, threads)
    confidence = sigmoid((evidence * parser.calibration).sum(axis=1))
    return Parse(labels, offsets, confidence.astype(np.float32))


def domains_and_evidence(
    traces: Traces, weights: Weights, threads: int | None
) -> tuple[Int32s, Offsets, Float64s]:
    """A `Parse` with (domains, CONFIDENCE_FEATURES) figures in place of the confidences."""
    lengths = traces.lengths
    by_length = np.argsort(lengths, kind="stable")
    by_length = by_length[lengths[by_length] >= MIN_DOMAIN_LENGTH]
    groups = rows_in_groups(lengths[by_length] ** 2, _BATCH_RESIDUE_PAIRS)
    batches = [by_length[group] for group in groups]
    parsed = thread_map(lambda chains: _parse_batch(traces.take(chains), weights), batches, threads)

    labels = np.full(len(traces.ca), NO_DOMAIN, np.int32)
    owners, evidence = [np.empty(0, np.int64)], [np.empty((0, CONFIDENCE_FEATURES))]
    parsed_in_view = progress(parsed, "Finding domains", len(batches))
    for chains, (numbers, counts, figures) in zip(batches, parsed_in_view, strict=True):
        labels[concat_ranges(traces.offsets[chains], lengths[chains])] = numbers
        owners.append(np.repeat(chains, counts))
        evidence.append(figures)
    owner = np.concatenate(owners)
    offsets = offsets_of(np.bincount(owner, minlength=len(traces)))
    return labels, offsets, np.concatenate(evidence)[np.argsort(owner, kind="stable")]


def _parse_batch(traces: Traces, weights: Weights) -> tuple[Rows, Rows, Float64s]:
    """`Parse.labels`, each chain's number of domains, and their evidence.

    The domains that end early in a window are settled and taken out of the chain. The others are
    parsed again with the residues that follow, so the halves of a split domain can still meet.
    """
    chain_of = np.repeat(np.arange(len(traces)), traces.lengths)
    labels = np.full(len(chain_of), NO_DOMAIN)  # Counted through all the chains, for now.
    evidence = np.empty((0, CONFIDENCE_FEATURES))
    is_pending = np.ones(len(chain_of), bool)
    while len(pending := np.flatnonzero(is_pending)):
        starts_chain = np.diff(chain_of[pending], prepend=-1) > 0
        starts_segment = traces.starts_segment[pending] | (np.diff(pending, prepend=-2) > 1)
        blocks = Blocks(
            traces.ca[pending], starts_chain, starts_segment, block_starts(starts_segment)
        )
        chain, block = blocks.positions()
        counts = block[run_offsets(starts_chain)[1:] - 1] + 1
        padded = -(-np.minimum(counts, WINDOW_BLOCKS) // _PADDING) * _PADDING
        in_window = block < WINDOW_BLOCKS
        for size in np.unique(padded).tolist():
            chosen = in_window & (padded[chain] == size)
            found, figures = _parse_windows(blocks.take(chosen), size, weights)
            labels[pending[chosen]] = np.where(found == NO_DOMAIN, NO_DOMAIN, found + len(evidence))
            evidence = np.concatenate([evidence, figures])
        is_pending[pending[in_window]] = False
        for unfinished in np.flatnonzero(counts > WINDOW_BLOCKS):
            window = pending[in_window & (chain == unfinished)]
            is_pending[window] = ~_settled(labels[window])

    members = np.flatnonzero(labels != NO_DOMAIN)
    used, first, inverse = np.unique(labels[members], return_index=True, return_inverse=True)
    counts, order = np.bincount(chain_of[members[first]], minlength=len(traces)), np.argsort(first)
    labels[members] = np.argsort(order)[inverse] - offsets_of(counts)[chain_of[members]]
    return labels, counts, evidence[used[order]]


def _settled(labels: Rows) -> Mask:
    """The residues of a window that need no second look: always at least a quarter of them."""
    quarter = len(labels) // 4
    is_early = np.arange(len(labels)) < len(labels) - quarter
    settled = np.where(labels == NO_DOMAIN, is_early, ~np.isin(labels, labels[~is_early]))
    if settled.sum() < quarter:
        settled |= (labels != NO_DOMAIN) & np.isin(labels, labels[:quarter])
    return settled


def _parse_windows(blocks: Blocks, size: int, weights: Weights) -> tuple[Rows, Float64s]:
    """Labels counted through all these chains, which have up to `size` blocks, and the evidence."""
    contacts = find_contacts(blocks)
    features = describe(blocks, contacts, size)
    same = sigmoid(pair_logits(weights, features)[-1])
    lengths = np.rint(features.sizes * BLOCK_SIZE).astype(np.int64)
    groups = np.tile(np.arange(size), (len(lengths), 1))
    _average_linkage(same.copy(), lengths.copy(), MERGE_PROBABILITY, groups)

    chain, block = blocks.positions()
    offsets = run_offsets(blocks.starts_chain)
    labels = chain * size  # A domain's label is that of a block, until the end.
    for row in np.flatnonzero(((groups > 0) & (lengths > 0)).any(axis=1)):
        span = slice(*offsets[row : row + 2])
        listed = slice(*np.searchsorted(contacts.first, offsets[row : row + 2]))
        first, second = contacts.first[listed] - span.start, contacts.second[listed] - span.start
        within = Contacts(first, second, contacts.strength[listed])
        cores = _cores(groups[row], lengths[row], features.contacts[row])
        affinities = _residue_affinities(same[row] @ cores, lengths[row], within)
        path = np.empty(len(affinities), np.int64)
        _best_path(affinities, blocks.starts_segment[span], path)
        labels[span] += path
    folded = ~_unfolded(labels, blocks.starts_segment, contacts)

    used, labels[folded] = np.unique(labels[folded], return_inverse=True)
    labels[~folded] = NO_DOMAIN
    members = np.bincount(labels[folded] * size + block[folded], minlength=len(used) * size)
    starts_piece = folded & (np.diff(labels, prepend=NO_DOMAIN) != 0)
    owners, pieces = used // size, np.bincount(labels[starts_piece])
    return labels, _evidence(members.reshape(-1, size), same[owners], lengths[owners], pieces)


@compiled(allocates=False)
def _average_linkage(means: Float32s, lengths: Rows, threshold: float, groups: Rows) -> None:
    """Merge the (N, B) `groups`, each named by its first block, down to `threshold`.

    Overwrites the (N, B, B) probabilities in `means` and the (N, B) `lengths`.
    """
    for chain in range(len(means)):
        mean, length, group = means[chain], lengths[chain], groups[chain]
        while True:
            best, kept, merged = -1.0, 0, 0
            for a in range(len(group)):
                for b in range(a if length[a] else 0):
                    if mean[a, b] > best and length[b]:
                        best, kept, merged = mean[a, b], b, a
            if best < threshold:
                break
            share = length[merged] / (length[kept] + length[merged])
            length[kept], length[merged] = length[kept] + length[merged], 0
            for block in range(len(group)):
                step = mean[merged, block] - mean[kept, block]
                mean[kept, block] = mean[block, kept] = mean[kept, block] + share * step
                if group[block] == merged:
                    group[block] = kept


def _cores(groups: Rows, lengths: Rows, touching: Float32s) -> Float64s:
    """(B, domains) for one chain: each block's share of each group that can stand as a domain.

    A sliver or a single helix cannot, so its residues go to the domains that they lean on.
    """
    totals = np.bincount(groups, lengths)
    tertiary = 2 * np.triu(touching * (groups[:, None] == groups), 2).sum(axis=1)
    is_core = (totals >= MIN_DOMAIN_LENGTH) & (
        np.bincount(groups, tertiary) >= MIN_CORE_SUPPORT * totals
    )
    cores = np.flatnonzero(is_core) if is_core.any() else np.array([np.argmax(totals)])
    return (groups[:, None] == cores) * lengths[:, None] / totals[cores]


def _residue_affinities(affinities: Float64s, lengths: Rows, contacts: Contacts) -> Float64s:
    """(L, domains) for one chain: half from the nearest blocks' affinities, half from contacts."""
    present = lengths > 0
    by_block = affinities[present] + 1e-6
    by_block /= by_block.sum(axis=1, keepdims=True)
    centres = np.cumsum(lengths[present]) - (lengths[present] + 1) / 2
    residues = np.arange(lengths.sum())

    def from_contacts(values: Float64s) -> Float64s:
        i, j, strength = contacts
        forwards = np.bincount(i, strength * values[j], len(values))
        return values + forwards + np.bincount(j, strength * values[i], len(values))

    voters = from_contacts(np.ones(len(residues)))
    nearest = [np.interp(residues, centres, column) for column in by_block.T]
    return np.column_stack([(column + from_contacts(column) / voters) / 2 for column in nearest])


@compiled(allocates=False)
def _best_path(affinities: Float64s, starts_segment: Mask, labels: Rows) -> None:
    """Fill `labels` for the highest sum of affinities, less a cost for each boundary (Viterbi).

    Overwrites `affinities` with the best sum that ends in each domain.
    """
    length, count = affinities.shape
    for i in range(length):
        best = 0
        for domain in range(count):
            if i > 0:
                cost = COST_AT_BREAK if starts_segment[i] else BOUNDARY_COST
                switched = affinities[i - 1, labels[i - 1]] - cost
                affinities[i, domain] += max(affinities[i - 1, domain], switched)
            if affinities[i, domain] > affinities[i, best]:
                best = domain
        labels[i] = best
    for i in range(length - 1, 0, -1):
        cost = COST_AT_BREAK if starts_segment[i] else BOUNDARY_COST
        if affinities[i - 1, labels[i]] >= affinities[i - 1, labels[i - 1]] - cost:
            labels[i - 1] = labels[i]


def _unfolded(labels: Rows, starts_segment: Mask, contacts: Contacts) -> Mask:
    """Which residues are linkers, tails or lone helices, or are in too small a domain."""
    first, second, strength = contacts
    segment = np.cumsum(starts_segment)
    is_tertiary = (second - first >= TERTIARY_SEPARATION) | (segment[first] != segment[second])
    strength = strength * (is_tertiary & (labels[first] == labels[second]))
    support = np.bincount(first, strength, len(labels)) + np.bincount(second, strength, len(labels))
    is_packed = support >= MIN_SUPPORT

    # A run of unpacked residues is a tail if it ends a stretch of its domain, and else a loop.
    starts_stretch = np.diff(labels, prepend=-1) != 0
    runs = run_offsets(starts_stretch | (is_packed != np.roll(is_packed, 1)))
    is_end = np.append(starts_stretch, True)[runs]
    is_long = np.diff(runs) >= np.where(is_end[:-1] | is_end[1:], MIN_TAIL, MIN_LOOP)
    unfolded = np.repeat(is_long, np.diff(runs)) & ~is_packed

    fragment = np.cumsum(starts_stretch | starts_segment)
    unfolded |= np.bincount(fragment, is_packed)[fragment] == 0
    unfolded |= _adrift(labels, fragment, contacts._replace(strength=strength))

    lengths, packed = np.bincount(labels, ~unfolded), np.bincount(labels, is_packed)
    is_domain = (lengths >= MIN_DOMAIN_LENGTH) & (packed >= MIN_PACKED_SHARE * lengths)
    return unfolded | ~is_domain[labels]


def _adrift(labels: Rows, fragment: Rows, contacts: Contacts) -> Mask:
    """Which residues are in a minor `fragment` that hardly touches the rest of its domain.

    `contacts` are those within domains. In a model, such a piece lies in a masked tail or linker.
    """
    one, other, count = fragment[contacts.first], fragment[contacts.second], fragment[-1] + 1
    across = contacts.strength * (one != other)
    attachment = np.bincount(one, across, count) + np.bincount(other, across, count)
    is_minor = 2 * np.bincount(fragment)[fragment] < np.bincount(labels)[labels]
    return is_minor & (attachment[fragment] < MIN_ATTACHMENT)


def _evidence(members: Rows, same: Float32s, lengths: Rows, pieces: Rows) -> Float64s:
    """For each domain: 1, its expected overlap as log-odds, and the logs of its size and pieces.

    `members` is (domains, B): each domain's residues in each block of its chain. `same` and
    `lengths` are its chain's.
    """
    sizes = members.sum(axis=1)
    # The chance that a block is in the true domain of a random residue of the found one.
    shared = np.vecdot(same, members[:, None].astype(np.float32)) / sizes[:, None]
    overlap = np.vecdot(shared, members) / (sizes + np.vecdot(shared, lengths - members))
    log_odds = np.log((overlap + 0.005) / (1.005 - overlap))
    return np.column_stack([np.ones(len(sizes)), log_odds, np.log(sizes / 100), np.log(pieces)])
