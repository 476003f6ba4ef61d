"""From the networks' scores to one topology a protein, with its probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.amino_acids import encode
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.convolution import NUMPY
from foldlex.sequences.topology.grammar import ENTER, HELIX, LOOP, SIGNAL, Doubles, Float32s
from foldlex.sequences.topology.model import TopologyModel
from foldlex.sequences.topology.network import CHAIN, Packed, Parameters, pack, scores, site_scores

NO_HELIX = SIGNAL + 1  # The state of a mature chain that has no helix; it claims no side.

# Training shows far more helices than a proteome has. That is right for
# placing the helices of a membrane protein; to decide whether it is one, each is marked down.
_CAUTIOUS_LENGTHS = grammar.USUAL_LENGTHS * np.exp(-3.5)
_PLACING_LENGTHS = grammar.USUAL_LENGTHS * np.exp(-1.5)
_SURE = 0.97  # Further members hardly ever overturn a decision of which the first is so sure.
# The decisions are not extrapolated to lengths that they were not fitted on.
_FITTED_LENGTHS = (50, 2000)
LIKELY_HELICAL = 0.35  # The threshold of best Matthews correlation for so rare a class.
LIKELY_SIGNAL = 0.5
_GRAMMAR_SAY = 0.25  # In where a signal peptide ends; the cleavers have the rest.
# A helix is placed where both of its ends are, within _SLACK residues, more than this likely.
_LIKELY_END, _SLACK = 0.45, 4


class Evidence(NamedTuple):
    """What the networks and the grammar say, before the two decisions."""

    weights: Float32s
    sites: Doubles
    parts: Float32s
    cleavage: Doubles
    helical: Doubles
    features: Doubles  # (proteins, 2, 3): what the decisions weigh.


@dataclass(frozen=True)
class Topologies:
    """Predictions for some proteins: protein p has the rows ``starts[p]:stops[p]``."""

    records: Sequence[Record]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    states: NDArray[np.uint8]  # A state of the grammar, or NO_HELIX, for each row.
    in_helix: Float32s  # (rows,) the probability of being in a helix.
    on_side: Float32s  # (rows, 2): that of being inside and outside, if the protein has helices.
    cleavage: Doubles  # (proteins, SITES): that of each site, in one with a signal peptide.
    signal_ends: NDArray[np.int64]  # 0 for none.
    p_signal: Doubles
    p_helix: Doubles


def weigh(members: Sequence[Parameters], packed: Packed, decisions: Float32s | None) -> Evidence:
    """The first member sees every protein; the others skip those whose `decisions` are sure."""
    chain, heads = scores(members[0], packed, NUMPY)
    evidence = _evidence(chain, heads, packed.starts, packed.stops)
    doubtful = np.ones(len(heads), bool)
    if decisions is not None:
        doubtful = abs(_decide(evidence.features, decisions) - 0.5).min(axis=0) < _SURE - 0.5
    if len(members) == 1 or not doubtful.any():
        return evidence
    some, rows = packed.subset(doubtful)
    chain, heads = chain[rows], heads[doubtful]
    for member in members[1:]:
        more_chain, more_heads = scores(member, some, NUMPY)
        chain += more_chain
        heads += more_heads
    better = _evidence(chain / len(members), heads / len(members), some.starts, some.stops)
    for name in Evidence._fields:
        own = rows if name in ("weights", "parts") else doubtful
        getattr(evidence, name)[own] = getattr(better, name)
    return evidence


def _decide(features: Doubles, decisions: Float32s) -> Doubles:
    """(2, proteins): the probability of a signal peptide, and that of helices."""
    return 1 / (1 + np.exp(-(features * decisions).sum(axis=2).T))


def _evidence(
    chain: Float32s, heads: Float32s, starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> Evidence:
    weights, sites = grammar.exponentiate(chain, heads)
    parts, cleavage, helical = grammar.posteriors(weights, sites, _CAUTIOUS_LENGTHS, starts, stops)
    shares = np.stack([cleavage[:, 1:].sum(axis=1), helical], axis=1).clip(1e-7, 1 - 1e-7)
    features = np.ones((len(shares), 2, 3))
    features[..., 0] = np.log(shares / (1 - shares))
    features[..., 1] = np.log((stops - starts).clip(*_FITTED_LENGTHS))[:, None]
    return Evidence(weights, sites, parts, cleavage, helical, features)


def decode(records: Sequence[Record], model: TopologyModel) -> Topologies:
    """The topology of each of `records`, which are held in memory together."""
    packed = pack([encode(record.sequence) for record in records])
    evidence = weigh(model.networks.members, packed, model.decisions)
    weights, sites, parts, cleavage, helical, features = evidence
    p_signal, p_helix = _decide(features, model.decisions)
    cleavage[:, 0] = 0
    if len(secreted := np.flatnonzero(p_signal > LIKELY_SIGNAL)):
        heads = packed.heads[secreted]
        votes = np.mean([site_scores(net, heads, NUMPY) for net in model.networks.cleavers], axis=0)
        cleavage[secreted] = cleavage[secreted] ** _GRAMMAR_SAY * np.exp(
            (1 - _GRAMMAR_SAY) * (votes - votes[:, 1:].max(axis=1, keepdims=True)), dtype=float
        )
    cleavage /= cleavage.sum(axis=1, keepdims=True).clip(1e-300)
    signal_ends = np.where(p_signal > LIKELY_SIGNAL, cleavage.argmax(axis=1), 0)
    chosen = np.flatnonzero(p_helix > LIKELY_HELICAL)
    starts, stops = packed.starts, packed.stops
    # Helices are placed in the light of that decision, so that no stretch is left to neither.
    sites[:, 1:] *= np.where(signal_ends, 1e3, 1e-3)[:, None]
    placed, _, helical[chosen] = grammar.posteriors(
        weights, sites[chosen], _PLACING_LENGTHS, starts[chosen], stops[chosen]
    )
    states = np.full(len(parts), NO_HELIX, np.uint8)
    for p in chosen:
        rows = slice(starts[p], stops[p])
        parts[rows] = placed[rows]
        states[rows] = _likeliest_states(parts[rows], helical[p], signal_ends[p])
    for p in np.flatnonzero(signal_ends):
        states[starts[p] : starts[p] + signal_ends[p]] = SIGNAL
    ceiling, scale = (
        np.repeat(values[packed.owners].astype(np.float32), CHAIN.stride)
        for values in (p_helix, p_helix / helical.clip(1e-7))
    )
    in_helix = ((parts[:, HELIX] + parts[:, HELIX + 1]) * scale).clip(0, ceiling)
    return Topologies(
        records,
        starts,
        stops,
        states,
        in_helix,
        parts[:, LOOP:HELIX],
        cleavage,
        signal_ends,
        p_signal,
        p_helix,
    )


def _likeliest_states(parts: Float32s, helical: float, signal_end: int) -> NDArray[np.uint8]:
    """The grammar's best path through the posteriors, for a protein held to have a helix.

    The single heaviest topology would lose helices whose exact ends are uncertain.
    """
    sites = np.zeros(grammar.SITES)
    sites[signal_end] = 1e100 if signal_end else 1
    for eased in range(8):
        votes = _votes(parts, max(helical, 1e-7), _LIKELY_END / 2**eased)
        states = grammar.best_states(votes, sites, grammar.ANY_LENGTH)
        if is_helix(states).any():
            return states
    return np.full_like(states, NO_HELIX)


def is_helix(states: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (states >= HELIX) & (states < SIGNAL)


@compiled(error_model="numpy")
def _votes(parts: Float32s, helical: float, likely: float) -> Float32s:
    """Weights under which a helix gains if its ends, give or take _SLACK, are `likely`."""
    votes = np.empty_like(parts)
    for t in range(len(parts)):
        inside_helix = min((parts[t, HELIX] + parts[t, HELIX + 1]) / helical, 1.0)
        for side in range(2):
            votes[t, LOOP + side] = 1 + 0.1 * (1 - inside_helix)
            votes[t, HELIX + side] = 1 + 0.1 * inside_helix
        for column in range(ENTER, grammar.COLUMNS):
            near = 0.0
            for k in range(max(t - _SLACK, 0), min(t + _SLACK + 1, len(parts))):
                near += parts[k, column]
            votes[t, column] = np.sqrt(near / (helical * likely) + 1e-4)
    return votes
