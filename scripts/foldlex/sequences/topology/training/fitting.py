"""Fit each kind of network by gradient descent."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logsumexp, softmax

from foldlex.accel.dense import aligned
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import progress
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.grammar import COLUMNS, ENTER, HELIX, INSIDE, LEAVE, LOOP, OUTSIDE
from foldlex.sequences.topology.network import (
    BARREL_COLUMNS,
    BUMPS,
    HEAD_OUTPUTS,
    PADDING,
    STRIDE,
    Member,
    Network,
)
from foldlex.sequences.topology.training.chemistry import properties
from foldlex.sequences.topology.training.descent import Optimiser
from foldlex.sequences.topology.training.gradients import traced, traced_chain, traced_sites
from foldlex.sequences.topology.training.pieces import RULED_OUT
from foldlex.sequences.topology.training.sampling import MemberBatch, Sampler

MARGIN = 4.0
# Where a label may be a mere prediction, it has a smaller margin, and its penalty is scaled down
# until a clear helix can outweigh it. Otherwise the networks learn the database's mistakes.
DOUBTFUL_MARGIN, DOUBTFUL_TRUST = 2.0, 0.06
# Whether there is a signal peptide is learnt with a margin, and outweighs its type and site, whose
# labels are far noisier.
PRESENCE_MARGIN, PRESENCE_WEIGHT = 3.0, 2.0
MEMBER_DECAY, SIGNAL_DECAY, BARREL_DECAY = 0.8, 0.5, 1.0


class Shape(NamedTuple):
    """The size of a network. `stride` * `embedding`, `channels` and `outputs` divide by LANES."""

    stride: int
    embedding: int
    channels: int
    layers: int
    outputs: int


SCREEN = Shape(STRIDE, 8, 16, 5, STRIDE * COLUMNS)
CHAIN = Shape(STRIDE, 12, 48, 7, STRIDE * COLUMNS)
TERMINUS = Shape(1, 16, 16, 5, HEAD_OUTPUTS)
SIGNAL = Shape(1, 16, 48, 8, HEAD_OUTPUTS)
BARREL = Shape(STRIDE, 8, 16, 6, STRIDE * BARREL_COLUMNS)


class Run(NamedTuple):
    """What one network is trained with."""

    sampler: Sampler
    indexing: Rows  # The symbol of each amino acid. Those with one symbol stay alike.
    steps: int
    rng: Generator


def fit_member(run: Run, shape: Shape) -> Member:
    """Train a chain network of this shape and a terminus network together, through the grammar."""

    def gradient(chain: Network, terminus: Network) -> list[Network]:
        batch = run.sampler.member_batch(run.rng)
        scores, chain_back = traced_chain(chain, batch.packed)
        sites, sites_back = traced_sites(terminus, batch.packed.heads)
        by_scores, by_sites = _margin_gradient(scores, sites[:, 0], batch)
        return [chain_back(by_scores), sites_back(by_sites[:, None])]

    initial = [_initial(shape, 0, run), _initial(TERMINUS, 1, run)]
    return Member(*_descend(initial, gradient, run, MEMBER_DECAY))


def fit_signal_network(run: Run) -> Network:
    """Train the scores of every type and length of signal peptide. Their exponentials add up to
    the odds that there is one.
    """

    def gradient(network: Network) -> list[Network]:
        batch = run.sampler.signal_batch(run.rng)
        scores, back = traced_sites(network, batch.heads)
        logits = np.where(batch.possible, scores.reshape(len(scores), -1), -1e4)
        log_odds, present = logsumexp(logits, axis=1, keepdims=True), batch.present[:, None]
        free, held = softmax(logits, axis=1), softmax(np.where(batch.correct, logits, -1e4), axis=1)
        by_odds = expit(log_odds + np.where(present, -PRESENCE_MARGIN, PRESENCE_MARGIN)) - present
        errors = PRESENCE_WEIGHT * by_odds * free + present * (free - held)
        # A signal peptide may be mislabelled, above all a predicted one, so it counts less if it
        # looks like none. One without its type's motif is no example.
        trust = expit(log_odds) ** np.where(batch.unproven, 0.5, 0.25)[:, None]
        errors *= np.where(present, trust * batch.correct.any(axis=1, keepdims=True), 1)
        return [back(errors.reshape(scores.shape) / len(scores))]

    initial = _initial(SIGNAL, run.sampler.signal_types, run)
    return _descend([initial], gradient, run, SIGNAL_DECAY)[0]


def fit_barrel_network(run: Run) -> Network:
    """Train to tell, for each residue, whether it is in a barrel, in a strand, and outside."""

    def gradient(network: Network) -> list[Network]:
        batch = run.sampler.barrel_batch(run.rng)
        logits, back = traced(network, batch.codes, batch.owners)
        errors = expit(logits) - batch.targets.reshape(logits.shape)
        return [back(np.nan_to_num(errors) / len(batch.targets))]

    return _descend([_initial(BARREL, 0, run)], gradient, run, BARREL_DECAY)[0]


def _margin_gradient(
    chain: Float32s, sites: Float32s, batch: MemberBatch
) -> tuple[Float32s, Float64s]:
    """That of the softmax-margin loss: the parts expected without the labels, less those with."""
    weights, site_weights = grammar.exponentiate(chain, sites)
    spans = grammar.USUAL_LENGTHS, batch.packed.starts, batch.packed.stops
    margins, site_margins = _margins(batch)
    doubtful = batch.doubtful[:, None]
    margins *= np.where(doubtful, np.float32(DOUBTFUL_MARGIN), np.float32(MARGIN))
    free = grammar.posteriors(
        weights * np.exp(margins), site_weights * np.exp(MARGIN * site_margins), *spans
    )
    trust = np.where(doubtful, np.float32(DOUBTFUL_TRUST), np.float32(1))
    weights[:, :ENTER] *= np.exp(batch.penalties * trust)
    held = grammar.posteriors(weights, site_weights * np.exp(batch.site_penalties), *spans)
    return (free[0] - held[0]) / len(sites), (free[1] - held[1]) / len(sites)


def _margins(batch: MemberBatch) -> tuple[Float32s, Float64s]:
    """A head start for wrong topologies: about 1 for each helix or signal peptide that they add
    or miss. It makes training care for their number, which the likelihood alone does not.
    """
    penalties = batch.penalties
    margins = np.zeros((len(penalties), COLUMNS), np.float32)
    no_helix = penalties[:, [HELIX]] == RULED_OUT
    no_loop = np.maximum(penalties[:, [INSIDE]], penalties[:, [OUTSIDE]]) == RULED_OUT
    margins[:, ENTER:LEAVE] = no_helix
    margins[:, LOOP:HELIX] = no_loop / 16  # About so many residues of either are beyond doubt.
    # A helix that runs through a hairpin's turn makes one of two.
    margins[batch.turns, HELIX:ENTER], margins[batch.turns, ENTER:LEAVE] = 1, 0
    return margins, (batch.site_penalties < 0).astype(float)


def _descend(
    networks: Sequence[Network], gradient: Callable[..., list[Network]], run: Run, decay: float
) -> list[Network]:
    """The running average of `networks` over the steps of descent."""
    optimiser, pooling = Optimiser(networks, run.steps, decay), _pooling(run.indexing)
    for _ in progress(range(run.steps), "training", run.steps):
        optimiser.step([g._replace(embedding=pooling @ g.embedding) for g in gradient(*networks)])
    return optimiser.finish()


def _pooling(indexing: Rows) -> Float32s:
    """The matrix that gives each residue the mean row of those with its symbol."""
    symbols = np.append(indexing, indexing.max() + 1)
    same = symbols[:, None] == symbols
    return (same / same.sum(axis=1)).astype(np.float32)


def _initial(shape: Shape, signal_types: int, run: Run) -> Network:
    """Random weights, and an embedding that starts from the residues' chemistry."""
    embedding, known = np.zeros((PADDING, shape.embedding)), properties()
    embedding[:UNKNOWN] = run.rng.normal(0, 0.1, (UNKNOWN, shape.embedding))
    embedding[:UNKNOWN, : known.shape[1]] = known
    layers = [  # The inputs, outputs and gain of each.
        (3 * shape.stride * shape.embedding, shape.channels, 1.4),
        *[(3 * shape.channels, shape.channels, 0.5)] * (shape.layers - 1),
        (shape.channels, shape.outputs, 0.05),
    ]
    return Network(
        aligned(_pooling(run.indexing) @ embedding),
        tuple(aligned(run.rng.normal(0, gain / np.sqrt(m), (m, n))) for m, n, gain in layers),
        tuple(aligned(np.zeros(n)) for _, n, _ in layers),
        aligned(np.zeros((signal_types, BUMPS.shape[1]))),
    )
