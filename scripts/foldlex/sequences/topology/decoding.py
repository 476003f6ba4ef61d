"""From the networks' scores to one topology a protein, with its probabilities.

Three questions are answered in turn, each given the answers before it, so that no stretch is
claimed twice: is there a signal peptide, are there helices, and is the rest a β-barrel?
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.amino_acids import encode
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Float64s, Floats, Mask, Rows
from foldlex.sequences.annotated import SIGNAL_TYPES, TAT
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.grammar import (
    COLUMNS,
    ENTER,
    HELIX,
    INSIDE,
    LOOP,
    OUTSIDE,
    SIGNAL,
    SITES,
)
from foldlex.sequences.topology.hydrophobicity import hydrophobic_cores
from foldlex.sequences.topology.model import Networks, TopologyModel
from foldlex.sequences.topology.network import (
    BARREL_COLUMNS,
    EXTRACELLULAR,
    HEAD,
    IN_BARREL,
    IN_STRAND,
    Member,
    Network,
    Packed,
    chain_scores,
    forward,
    pack,
    possible_sites,
    site_scores,
)

States = NDArray[np.uint8]
Grammar = tuple[Float32s, Float64s]  # Its `weights` and `sites`.
NO_HELIX = SIGNAL + 1  # The state of a mature chain that has no helix; it claims no side.

# Below these log odds by the screen, the other networks are not run.
_SIGNAL_SCREEN, _HELIX_SCREEN, _BARREL_SCREEN = -4.0, -4.0, 1.0
_TAT_SCREEN = -6.0  # Lower after twin arginines: a Tat signal is hardly hydrophobic.
_SITE_SCREEN = -6.0  # The same for the best site by the first signal network.
_DOUBTFUL = 0.05  # Above this chance that the signal call is wrong, helices are sought both ways.
_NEGLIGIBLE = 0.005  # A probability that is not worth a further pass of the grammar.
# Training shows far more helices than a proteome has, so each helix is marked down: by this much to
# decide whether a protein has any, and by the model's own penalties to place them.
_CAUTIOUS_LENGTHS = grammar.penalised_lengths(3.5)
_ANCHOR_REACH = 85  # The residue by which an N-terminal anchor has ended.
_FITTED_LENGTHS = (50, 2000)  # The regression on the protein's length is not extrapolated.
# A helix is placed where both of its ends are, within _SLACK residues, more than this likely.
_LIKELY_END, _SLACK = 0.45, 4
# By type of signal peptide. Most of those in training are from eukaryotes, which have no
# lipoproteins; in a bacterium a quarter are lipoproteins.
_TYPE_PRIORS = np.log([1, 4, 1])
_FLANK = 20  # The residues on either side of a lone helix that decide its direction.
_LONE_HELIX_PRIOR, _LONE_HELIX_SLOPE = 0.7, 0.6  # Most such helices have their N-terminus inside.
BARREL_WINDOW = 120  # Residues: about the smallest barrel.
_STRAND_WEIGHT = 0.5  # For each residue. The networks alone give barrels too many strands.
_FORCED = 1e60  # The weight of a site that has been decided on, against 1 for a start inside.


@dataclass(frozen=True)
class Topologies:
    """Predictions for some proteins: protein p has the rows ``starts[p]:stops[p]``."""

    records: Sequence[Record]
    starts: Rows
    stops: Rows
    states: States  # A state of the grammar, or NO_HELIX, for each row.
    in_helix: Float32s  # (rows,) the probability of being in a helix.
    on_side: Float32s  # (rows, 2): that of being inside and outside, if the protein has helices.
    cleavage: Float64s  # (proteins, SITES): that of each site, if there is a signal peptide.
    signal_ends: Rows  # 0 for none.
    signal_types: list[str | None]
    p_signal: Float64s
    p_helix: Float64s
    p_barrel: Float64s  # NaN if the model knows no barrels.
    barrels: dict[int, States]  # By protein: the grammar's states, with strands for helices.


class SignalEvidence(NamedTuple):
    """What `Calibration.signal` and `Calibration.site` weigh."""

    features: Float64s  # (proteins, 6)
    candidates: Rows  # The proteins that passed the screen.
    site_features: Float64s  # (candidates, types, SITES, 2)
    possible: Mask  # (candidates, types, SITES)


class HelixEvidence(NamedTuple):
    """What `Calibration.helix` weighs, and the grammar's weights for placing the helices."""

    features: Float64s  # (proteins, 5), given the signal peptide that was called, or none.
    other_features: Float64s  # The same, given the opposite call.
    candidates: Rows  # The proteins that passed the screen; the rest is about these.
    packed: Packed
    grammars: list[Grammar]  # One for each member, with the sites that the call allows.


def decode(records: Sequence[Record], model: TopologyModel) -> Topologies:
    """The topology of each of `records`, which are held in memory together."""
    packed, networks, calibration = pack_sequences(records), model.networks, model.calibration
    signals = signal_evidence(networks, packed)
    p_signal = _logistic(signals.features, calibration.signal)
    cleavage, types, likeliest_ends = _likeliest_signals(signals, calibration.site)
    has_signal = (p_signal > 0.5) & (likeliest_ends > 0)
    p_signal = _agreeing(p_signal, has_signal)
    ends = np.where(has_signal, likeliest_ends, 0)

    p_other = np.minimum(p_signal, 1 - p_signal)
    other_ends = np.where(p_other > _DOUBTFUL, likeliest_ends - ends, ends)
    helices = helix_evidence(networks, packed, ends, other_ends)
    p_given_call = _logistic(helices.features, calibration.helix)
    p_given_other = _logistic(helices.other_features, calibration.helix)
    p_helix = (1 - p_other) * p_given_call + p_other * p_given_other
    placing = grammar.penalised_lengths(model.helix_penalty, model.residue_penalty)
    # Helices must be likely both in all, and given the signal peptide that was called, or none.
    p_placed = np.minimum(p_helix, p_given_call)
    states, in_helix, on_side = _place_helices(helices, packed, ends, p_placed, placing)
    has_helix = np.logical_or.reduceat(is_helix(states), packed.starts)
    states[concat_ranges(packed.starts, ends)] = SIGNAL

    p_barrel, barrels = _find_barrels(model, packed, ~has_helix, p_signal, ends)
    names = model.signal_types
    return Topologies(
        records=records,
        starts=packed.starts,
        stops=packed.stops,
        states=states,
        in_helix=in_helix,
        on_side=on_side,
        cleavage=cleavage,
        signal_ends=ends,
        signal_types=[names[k] if end else None for k, end in zip(types, ends, strict=True)],
        p_signal=p_signal,
        p_helix=_agreeing(p_helix, has_helix),
        p_barrel=p_barrel,
        barrels=barrels,
    )


def pack_sequences(records: Sequence[Record]) -> Packed:
    """The sequences of `records`, as the networks read them."""
    sequences = [record.sequence for record in records]
    return pack(encode("".join(sequences)), np.array([len(s) for s in sequences], np.int64))


def is_helix(states: States) -> Mask:
    """Which of `states` are those of a helix."""
    return (states >= HELIX) & (states < SIGNAL)


def _logistic(features: Float64s, coefficients: Float32s) -> Float64s:
    return _sigmoid((features * coefficients).sum(axis=-1))


def _sigmoid(log_odds: Floats) -> Float64s:
    """Unlike `core.logistic.sigmoid`, it keeps the digits of very small probabilities."""
    return 1 / (1 + np.exp(-log_odds.clip(-60, 60), dtype=np.float64))


def _log_odds(probabilities: Float64s) -> Float64s:
    bounded = probabilities.clip(1e-7, 1 - 1e-7)
    return np.log(bounded / (1 - bounded))


def _agreeing(probabilities: Float64s, called: Mask) -> Float64s:
    """On the side of 0.5 that the call is, also once rounded to three decimals."""
    return np.where(called, probabilities.clip(min=0.501), probabilities.clip(max=0.499))


def _mean(arrays: Iterable[NDArray]) -> NDArray:
    """The mean of `arrays`, written over the first."""
    total, *others = arrays
    for other in others:
        total += other
    if others:
        total /= 1 + len(others)
    return total


def _grammar(member: Member, packed: Packed) -> Grammar:
    """Members' answers are averaged, not their scores: each is sure of its own helix ends, so the
    mean of their scores would make every helix less likely than any of them finds it.
    """
    sites = site_scores(member.terminus, packed.heads)[:, 0]
    return grammar.exponentiate(chain_scores(member.chain, packed), sites)


def signal_evidence(networks: Networks, packed: Packed) -> SignalEvidence:
    """The evidence for signal peptides, from the first HEAD residues of each protein alone."""

    def by_grammar(members: Sequence[Member], heads: Packed) -> tuple[Float64s, Float64s, Float64s]:
        """The log odds of a signal peptide, the size of those of a helix in its place, and the log
        probability of each site.

        A signal peptide is a borderline helix, so a plain helix tells against one, as none does.
        """
        grammars = [_grammar(member, heads) for member in members]
        spans = _CAUTIOUS_LENGTHS, heads.starts, heads.stops
        cleavages = [grammar.posteriors(*each, *spans)[1] for each in grammars]
        log_odds = _mean(_log_odds(cleavage[:, 1:].sum(axis=1)) for cleavage in cleavages)
        as_helix = _helix_log_odds(grammars, np.zeros_like(heads.starts), heads.starts, heads.stops)
        return log_odds, abs(as_helix), _mean(np.log(c.clip(1e-30)) for c in cleavages)

    heads = packed.subset(np.arange(len(packed.starts)), HEAD)
    screened, plainness, _ = by_grammar([networks.screen], heads)
    # The networks undervalue the core: databases hold signal peptides without one, and training
    # moves it about.
    costs, leads = hydrophobic_cores(heads.heads)
    features = np.column_stack(
        [screened, screened, costs, np.log(leads + 2), plainness, np.ones_like(screened)]
    )
    possible = possible_sites(heads.heads)
    twin_arginines = possible[:, SIGNAL_TYPES.index(TAT)].any(axis=1)
    candidates = np.flatnonzero(screened > np.where(twin_arginines, _TAT_SCREEN, _SIGNAL_SCREEN))
    heads = heads.subset(candidates)
    features[candidates, 0], features[candidates, 4], log_cleavage = by_grammar(
        networks.members, heads
    )
    scores = site_scores(networks.signals[0], heads.heads)
    plausible = scores.max(axis=(1, 2)) > _SITE_SCREEN
    others = [site_scores(network, heads.heads[plausible]) for network in networks.signals[1:]]
    scores[plausible] = np.mean([scores[plausible], *others], axis=0)
    possible = possible[candidates, : scores.shape[1]]
    odds = np.exp(scores.clip(-200, 200), dtype=np.float64) * possible
    features[candidates, 1] = np.log(odds.sum(axis=(1, 2))).clip(-16, 16)
    log_cleavage = np.broadcast_to(log_cleavage[:, None], scores.shape)
    return SignalEvidence(features, candidates, np.stack([log_cleavage, scores], -1), possible)


def site_probabilities(features: Float64s, possible: Mask, coefficients: Floats) -> Float64s:
    """(proteins, types, SITES): how likely each signal peptide is, if there is one.

    Even the clearest site is sometimes wrong, so a much flatter distribution is mixed in.
    """

    def softmax(scores: Float64s) -> Float64s:
        logits = np.where(possible, scores + _TYPE_PRIORS[: possible.shape[1], None], -np.inf)
        odds = np.exp(logits - logits.max(axis=(1, 2), keepdims=True))
        return odds / odds.sum(axis=(1, 2), keepdims=True)

    scores, flat_share = (features * coefficients[:2]).sum(axis=-1), coefficients[2]
    return (1 - flat_share) * softmax(scores) + flat_share * softmax(scores / 4)


def _likeliest_signals(
    evidence: SignalEvidence, coefficients: Float32s
) -> tuple[Float64s, Rows, Rows]:
    """Each site's probability, the likeliest type, and its likeliest site (0 if screened out)."""
    size, candidates = len(evidence.features), evidence.candidates
    cleavage, (types, ends) = np.zeros((size, SITES)), np.zeros((2, size), np.int64)
    joint = site_probabilities(evidence.site_features, evidence.possible, coefficients)
    cleavage[candidates] = joint.sum(axis=1)
    types[candidates] = joint.sum(axis=2).argmax(axis=1)
    ends[candidates] = joint[np.arange(len(joint)), types[candidates]].argmax(axis=1)
    return cleavage, types, ends


def helix_evidence(
    networks: Networks, packed: Packed, ends: Rows, other_ends: Rows
) -> HelixEvidence:
    """The evidence for helices, given signal peptides of `ends` residues, and of `other_ends`."""

    def odds_and_anchoring(ends: Rows, some: Mask) -> Float64s:
        """The first two features of `some` of the candidates.

        The length counts against a helix, but should not against an anchor, which has one place.
        """
        theirs = [(weights, sites[some]) for weights, sites in grammars]
        ends, starts, stops = ends[some], chosen.starts[some], chosen.stops[some]
        whole = _helix_log_odds(theirs, ends, starts, stops)
        early = _helix_log_odds(theirs, ends, starts, np.minimum(stops, starts + _ANCHOR_REACH))
        return np.column_stack([whole, _sigmoid(early - whole + 1.5) * (ends == 0)])

    either_side = np.zeros((len(ends), SITES), np.float32)  # Near enough for screening.
    screen = grammar.exponentiate(chain_scores(networks.screen.chain, packed), either_side)
    screened = _helix_log_odds([screen], ends, packed.starts, packed.stops)
    log_lengths = np.log(packed.lengths.clip(*_FITTED_LENGTHS))
    features = np.column_stack(
        [screened, np.zeros(len(ends)), ends > 0, log_lengths, np.ones(len(ends))]
    )
    candidates = np.flatnonzero((screened > _HELIX_SCREEN) | (ends != other_ends))
    chosen, ends, other_ends = packed.subset(candidates), ends[candidates], other_ends[candidates]
    grammars = [_grammar(member, chosen) for member in networks.members]
    features[candidates, :2] = odds_and_anchoring(ends, np.ones(len(ends), bool))
    other_features, doubtful = features.copy(), ends != other_ends
    other_features[candidates[doubtful], :2] = odds_and_anchoring(other_ends, doubtful)
    other_features[candidates, 2] = other_ends > 0
    given = [(weights, _given(sites, ends)) for weights, sites in grammars]
    return HelixEvidence(features, other_features, candidates, chosen, given)


def _helix_log_odds(grammars: list[Grammar], ends: Rows, starts: Rows, stops: Rows) -> Float64s:
    """That the rows ``starts:stops`` hold a helix, given signal peptides of `ends` residues."""
    spans = _CAUTIOUS_LENGTHS, starts, stops
    return _mean(
        _log_odds(grammar.helix_probabilities(weights, _given(sites, ends), *spans))
        for weights, sites in grammars
    )


def _given(sites: Float64s, ends: Rows) -> Float64s:
    """The grammar's `sites` that allow only a signal peptide of `ends` residues, or none."""
    given = np.zeros((len(ends), SITES))
    given[np.arange(len(ends)), ends] = np.where(ends > 0, _FORCED, sites[:, 0])
    return given


def _place_helices(
    evidence: HelixEvidence, packed: Packed, ends: Rows, p_helix: Float64s, lengths: Float64s
) -> tuple[States, Float32s, Float32s]:
    """The `states`, `in_helix` and `on_side` of `Topologies`, but for the signal peptides."""
    rows = len(packed.codes)
    states = np.full(rows, NO_HELIX, np.uint8)
    in_helix, on_side = np.zeros(rows, np.float32), np.zeros((rows, 2), np.float32)
    likely = p_helix[evidence.candidates] > _NEGLIGIBLE
    starts, stops = evidence.packed.starts[likely], evidence.packed.stops[likely]
    answers = [
        grammar.posteriors(weights, sites[likely], lengths, starts, stops)
        for weights, sites in evidence.grammars
    ]
    parts, _, helical = map(_mean, zip(*answers, strict=True))
    chosen = np.flatnonzero(likely)
    for k, start, stop, share in zip(chosen, starts, stops, helical.clip(1e-7), strict=True):
        p = evidence.candidates[k]
        protein, target = parts[start:stop], slice(packed.starts[p], packed.stops[p])
        if_helical = np.minimum((protein[:, HELIX] + protein[:, HELIX + 1]) / share, 1)
        in_helix[target] = if_helical * p_helix[p]
        if p_helix[p] > 0.5:
            states[target] = _likeliest_states(protein, share, ends[p])
            on_side[target] = protein[:, LOOP:HELIX]
            if not ends[p]:
                own = [(weights[start:stop], sites[k]) for weights, sites in evidence.grammars]
                _orient_lone_helix(states[target], on_side[target], own)
    return states, in_helix, on_side


def _orient_lone_helix(states: States, on_side: Float32s, grammars: list[Grammar]) -> None:
    """If a protein has one helix, set its `states` and `on_side` from that helix and its flanks.

    The grammar adds up a side's evidence over a whole domain, which would drown them.
    """
    helix = np.flatnonzero(is_helix(states))
    if not len(helix) or helix[-1] - helix[0] >= len(helix):
        return
    start, stop = helix[0], helix[-1] + 1

    def log_odds(weights: Float32s, sites: Float64s) -> float:
        """That the N-terminus is inside."""
        first = max(start - _FLANK, 0)
        near = np.log(weights[first : stop + _FLANK]).reshape(-1, COLUMNS // 2, 2)
        loop, within, enter, leave = (near[..., INSIDE] - near[..., OUTSIDE]).T
        a, b = start - first, stop - first
        of_helix = enter[a] + within[a:b].sum() + leave[b - 1]
        return loop[:a].sum() + of_helix - loop[b:].sum() - np.log(sites[0])

    evidence = np.mean([log_odds(*each) for each in grammars])
    p_inside = _sigmoid(_LONE_HELIX_SLOPE * (evidence + _LONE_HELIX_PRIOR))
    side = INSIDE if p_inside > 0.5 else OUTSIDE
    states[:start], states[start:stop], states[stop:] = LOOP + side, HELIX + side, LOOP + 1 - side
    in_loop = on_side.sum(axis=1)
    inside = np.where(np.arange(len(states)) < (start + stop) // 2, p_inside, 1 - p_inside)
    on_side[:, INSIDE], on_side[:, OUTSIDE] = in_loop * inside, in_loop * (1 - inside)


def _likeliest_states(parts: Float32s, helical: float, signal_end: int) -> States:
    """The grammar's best path through the posteriors, for a protein held to have a helix.

    The single heaviest topology would lose helices whose exact ends are uncertain.
    """
    sites = np.zeros(SITES)
    sites[signal_end] = _FORCED if signal_end else 1
    for eased in range(8):
        votes = _votes(parts, helical, _LIKELY_END / 2**eased)
        states = grammar.best_states(votes, sites, grammar.ANY_LENGTH)
        if is_helix(states).any():
            return states
    return np.full_like(states, NO_HELIX)


@compiled(error_model="numpy")
def _votes(parts: Float32s, helical: float, likely: float) -> Float32s:
    """Weights under which a helix gains if its ends, give or take _SLACK, are `likely`."""
    votes = np.empty_like(parts)
    for t in range(len(parts)):
        inside_helix = min((parts[t, HELIX] + parts[t, HELIX + 1]) / helical, 1.0)
        for side in range(2):
            votes[t, LOOP + side] = 1 + 0.1 * (1 - inside_helix)
            votes[t, HELIX + side] = 1 + 0.1 * inside_helix
        for column in range(ENTER, COLUMNS):
            near = 0.0
            for k in range(max(t - _SLACK, 0), min(t + _SLACK + 1, len(parts))):
                near += parts[k, column]
            votes[t, column] = np.sqrt(near / (helical * likely) + 1e-4)
    return votes


def barrel_features(networks: Sequence[Network], packed: Packed, p_signal: Float64s) -> Float64s:
    """(proteins, 3): what `Calibration.barrel` weighs. The first network is the screen."""

    def best_window(ensemble: Sequence[Network], proteins: Packed) -> Float64s:
        logits = _barrel_logits(ensemble, proteins)
        return _best_window_means(logits[:, IN_BARREL], proteins.starts, proteins.stops)

    scores = best_window(networks[:1], packed)
    candidates = np.flatnonzero(scores > _BARREL_SCREEN)
    scores[candidates] = best_window(networks, packed.subset(candidates))
    return np.column_stack([scores, p_signal, np.ones_like(scores)])


def _barrel_logits(networks: Sequence[Network], packed: Packed) -> Float32s:
    logits = _mean(forward(network, packed.codes, packed.owners) for network in networks)
    return logits.reshape(-1, BARREL_COLUMNS)


@compiled()
def _best_window_means(values: Float32s, starts: Rows, stops: Rows) -> Float64s:
    """For each protein, the highest mean of `values` over BARREL_WINDOW rows."""
    best = np.full(len(starts), -np.inf)
    for p in range(len(starts)):
        total = 0.0
        for row in range(starts[p], stops[p]):
            total += values[row]
            if row - starts[p] >= BARREL_WINDOW - 1:
                best[p] = max(best[p], total / BARREL_WINDOW)
                total -= values[row - BARREL_WINDOW + 1]
    return best


def _find_barrels(
    model: TopologyModel, packed: Packed, no_helix: Mask, p_signal: Float64s, ends: Rows
) -> tuple[Float64s, dict[int, States]]:
    """Each protein's probability of being a barrel, and the strands of those that are."""
    networks = model.networks.barrels
    if not networks:
        return np.full(len(ends), np.nan), {}
    eligible = no_helix & (packed.lengths >= BARREL_WINDOW)
    features = barrel_features(networks, packed.subset(eligible), p_signal[eligible])
    p_barrel = np.zeros(len(ends))
    p_barrel[eligible] = _logistic(features, model.calibration.barrel)
    barrels = np.flatnonzero(p_barrel > 0.5)
    chosen = packed.subset(barrels)
    shares = _sigmoid(_barrel_logits(networks, chosen))
    spans = zip(barrels.tolist(), chosen.starts, chosen.stops, strict=True)
    strands = {p: _strand_states(shares[start:stop], ends[p]) for p, start, stop in spans}
    return _agreeing(p_barrel, p_barrel > 0.5), strands


def _strand_states(shares: Float64s, signal_end: int) -> States:
    """The grammar's best path through one barrel's mature chain, which starts in the periplasm."""
    mature = shares[signal_end:]
    strand, outside = mature[:, IN_STRAND], mature[:, EXTRACELLULAR] * mature[:, IN_BARREL]
    weights = np.ones((len(mature), COLUMNS), np.float32)
    loop = (1 - strand) / np.maximum(outside, 1 - outside)  # The likelier side costs nothing.
    weights[:, LOOP + INSIDE] = loop * (1 - outside)
    weights[:, LOOP + OUTSIDE] = loop * outside
    weights[:, HELIX:ENTER] = _STRAND_WEIGHT * strand[:, None]
    states = grammar.best_states(weights.clip(1e-3), np.zeros(SITES), grammar.STRAND_LENGTHS)
    return np.concatenate([np.full(signal_end, SIGNAL, np.uint8), states])
