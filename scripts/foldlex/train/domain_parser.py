"""Train the domain parser on chains whose domains are known."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress
from foldlex.core.settings import Settings, setting
from foldlex.core.types import Float32s, PathLike
from foldlex.core.version import __version__
from foldlex.domains.model import (
    CONFIDENCE_FEATURES,
    ParserModel,
    Weights,
    pair_logits,
    weight_shapes,
)
from foldlex.domains.parser import MIN_DOMAIN_LENGTH, domains_and_evidence
from foldlex.evaluate.domains import (
    CORRECT_OVERLAP,
    KnownDomains,
    compare_numbers,
    overlap_matrix,
    read_known_domains,
)
from foldlex.structures.traces import Traces
from foldlex.train.domain_examples import Batch, Chain, random_batches
from foldlex.train.search_model import WORKER_ENVIRONMENT, require_train_extra

log = logging.getLogger(__name__)

MIN_CHAINS = 10
BATCHES_PER_STEP = 4  # About eight chains.
MAX_GRADIENT = 8.0
LEARNING_RATE = 0.007
WEIGHT_DECAY = 0.05
EARLY_ROUND_WEIGHT = 0.3  # In the loss, beside 1 for the last round.
HELD_OUT_SHARE = 0.3  # Of the chains with CATH's kind of boundaries ...
HELD_OUT_UNTIL = 0.7  # ... for this share of the steps, to calibrate the confidence on.
WORD = 8  # Chains that share this many residues in a row are held out together.


@dataclass(frozen=True)
class ParserSettings(Settings):
    """How long to train a domain parser, and its sizes. The defaults made the shipped one."""

    steps: int = setting(18_000, "Batches to learn from.", minimum=20)
    seed: int = setting(0, "Random seed.", minimum=0)
    width: int = 48  # Of a block's state.
    pair_width: int = 16
    rounds: int = 3


def train_parser(
    known: PathLike,
    settings: ParserSettings | None = None,
    *,
    where: Mapping[str, str] | None = None,
) -> ParserModel:
    """A domain parser from those chains of `read_known_domains` that meet `where`."""
    from joblib.externals.loky import ProcessPoolExecutor

    require_train_extra()
    settings = settings or ParserSettings()
    chains, sequences = _usable_chains(read_known_domains(known, where))
    fine = [chain for chain in chains if not chain.coarse]
    if len(fine) < MIN_CHAINS or all(len(chain.domains) == 1 for chain in fine):
        raise InputError(
            f"training needs at least {MIN_CHAINS} chains that are not coarse, and some of them"
            " with several domains"
        )
    log.info("Training a domain parser on %s chains", f"{len(chains):,}")
    with ProcessPoolExecutor(1, env=WORKER_ENVIRONMENT) as pool:
        model = pool.submit(fit_parser, chains, sequences, settings).result()
    for measure, value in model.training["held_out"].items():
        log.info("Held-out %s: %.3f", measure, value)
    return model


def _usable_chains(known: KnownDomains) -> tuple[list[Chain], list[bytes]]:
    """The confident residues of the chains that have a domain, and their sequences."""
    traces = known.structures.traces()
    residues = np.repeat(known.structures.offsets[:-1], traces.lengths) + traces.positions
    labels = known.numbers[residues] - 1
    chains, sequences = [], []
    for coarse, (start, stop) in zip(known.coarse.tolist(), pairwise(traces.offsets), strict=True):
        span = slice(start, stop)
        chain = Chain(traces.ca[span], traces.starts_segment[span], labels[span], coarse)
        if stop - start >= MIN_DOMAIN_LENGTH and len(chain.domains):
            chains.append(chain)
            sequences.append(traces.letters[span].tobytes())
    return chains, sequences


def fit_parser(
    chains: list[Chain], sequences: list[bytes], settings: ParserSettings
) -> ParserModel:
    """Fit the network, pausing once to calibrate it on chains that it has not yet seen."""
    rng = np.random.default_rng(settings.seed)
    held_out, unrelated = _hold_out(chains, sequences, rng)
    pause = int(HELD_OUT_UNTIL * settings.steps)
    early, late = random_batches(unrelated, rng), random_batches(chains, rng)
    batches = (
        islice(early if step < pause else late, BATCHES_PER_STEP)
        for step in progress(range(settings.steps), "Training", settings.steps)
    )
    descent = _descend(batches, settings, rng)
    calibration, measures = _calibrate(_after(descent, pause), held_out)
    record = {"version": __version__, "chains": len(chains), "held_out": measures}
    return ParserModel(
        _after(descent, settings.steps - pause), calibration, record | asdict(settings)
    )


def _hold_out(
    chains: list[Chain], sequences: list[bytes], rng: np.random.Generator
) -> tuple[list[Chain], list[Chain]]:
    """Chains to calibrate on, and the others that share no word of sequence with them."""

    def words(row: int) -> set[bytes]:
        sequence = sequences[row]
        pieces = (sequence[start : start + WORD] for start in range(len(sequence) - WORD + 1))
        return {piece for piece in pieces if len(set(piece)) > WORD // 2}  # Not tags or unknowns.

    fine = rng.permutation([row for row, chain in enumerate(chains) if not chain.coarse])
    held = fine[: int(HELD_OUT_SHARE * len(fine))].tolist()
    taken = set().union(*map(words, held))
    others = sorted(set(range(len(chains))) - set(held))
    unrelated = [chains[row] for row in others if taken.isdisjoint(words(row))]
    if not unrelated:
        raise InputError("training needs chains of several proteins; these are all related")
    return [chains[row] for row in held], unrelated


def initial_weights(settings: ParserSettings, rng: np.random.Generator) -> Weights:
    """Random weights, small enough that the first answers are near one half."""
    gains = {"narrow": 0.5, "sum": 0.3, "product": 0.4, "statistics": 0.7, "pair": 0.8, "out": 0.4}
    weights = {}
    for name, shape in weight_shapes(settings.width, settings.pair_width, settings.rounds).items():
        gain = 0 if "bias" in name else gains.get(name.rstrip("0123456789"), 1)
        weights[name] = rng.normal(0, gain * shape[0] ** -0.5, shape).astype(np.float32)
    for k in range(1, settings.rounds):  # A later round starts by repeating the one before.
        weights[f"pair{k}"] = np.eye(settings.pair_width, dtype=np.float32)
        weights[f"out{k}"] = weights["out0"]
    return weights


def _descend(
    batches: Iterator[Iterator[Batch]], settings: ParserSettings, rng: np.random.Generator
) -> Iterator[Weights]:
    """The weights after each step of gradient descent."""
    import jax
    import jax.numpy as jnp
    import optax

    def loss(weights: Weights, batch: Batch) -> Any:
        *early, last = (
            (batch.importance * optax.sigmoid_binary_cross_entropy(logits, batch.same)).sum()
            for logits in pair_logits(weights, batch.features, batch.coarse, jnp)
        )
        return last + EARLY_ROUND_WEIGHT * sum(early)

    steps = settings.steps
    rate = optax.warmup_cosine_decay_schedule(
        0, LEARNING_RATE, steps // 20, steps, LEARNING_RATE / 50
    )
    muon = optax.contrib.muon(
        rate, weight_decay=WEIGHT_DECAY, adam_weight_decay=WEIGHT_DECAY, consistent_rms=0.2
    )
    optimiser = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT), muon)

    # A batch holds chains of like length, so a step sums the gradients of several.
    @jax.jit
    def add_gradient(total: Weights, weights: Weights, batch: Batch) -> Weights:
        return jax.tree.map(jnp.add, total, jax.grad(loss)(weights, batch))

    @jax.jit
    def update(weights: Weights, state: Any, gradient: Weights) -> Any:
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state

    weights = initial_weights(settings, rng)
    state, zero = optimiser.init(weights), jax.tree.map(jnp.zeros_like, weights)
    for step in batches:
        gradient = zero
        for batch in step:
            gradient = add_gradient(gradient, weights, batch)
        weights, state = update(weights, state, gradient)
        yield weights


def _after(descent: Iterator[Weights], steps: int) -> Weights:
    """The weights after so many more steps, as NumPy arrays."""
    weights = next(islice(descent, steps - 1, None))
    return {name: np.array(array) for name, array in weights.items()}


def _calibrate(weights: Weights, chains: list[Chain]) -> tuple[Float32s, dict[str, float]]:
    """The logistic regression for whether a found domain is right, and the measures on `chains`."""
    from sklearn.linear_model import LogisticRegression

    traces = Traces.from_arrays([chain.ca for chain in chains])
    labels, _, evidence = domains_and_evidence(traces, weights, threads=1)
    found = np.split(labels.astype(np.int64) + 1, traces.offsets[1:-1])
    numbers = {str(row): (chain.labels + 1, found[row]) for row, chain in enumerate(chains)}
    overlaps = [overlap_matrix(*pair)[0].max(axis=0) for pair in numbers.values()]
    # One right and one wrong domain without evidence keep the fit defined for a handful of chains.
    evidence = np.concatenate([evidence, np.zeros((2, CONFIDENCE_FEATURES))])
    is_right = np.concatenate([*overlaps, [0, 1]]) >= CORRECT_OVERLAP
    regression = LogisticRegression(fit_intercept=False)
    regression.fit(evidence, is_right)
    rows = compare_numbers(numbers).summary_rows()
    measures = {f"{measure}, {kind}": value for measure, kind, value, count in rows if count}
    return regression.coef_[0].astype(np.float32), measures
