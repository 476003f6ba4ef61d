"""Fit the weights that turn the evidence for two residues into their odds of aligning.

    python benchmarks/multiple_weights.py DATA -o scripts/foldlex/models/msa.npz

It maximises the likelihood of the reference alignments of pairs from HOMSTRAD's training families.
Further pairs are cut short or given unrelated domains, which are to stay unaligned.
"""

import argparse
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from homstrad import Family, disturbed, read_families
from threadpoolctl import threadpool_limits

from foldlex import Index, load_model
from foldlex.io.arrays import write_arrays
from foldlex.msa.evidence import FEATURES, gather_evidence
from foldlex.msa.members import Members
from foldlex.msa.paths import Band, Gaps, weigh_paths
from foldlex.msa.probabilities import Weights

UNITS, PAIRS_PER_FAMILY, EPOCHS, BATCH, RATE = 32, 8, 12, 4, 0.015
STEP = 1e-3  # Of the finite differences.
SURE = 30.0  # Log-odds that put a cell on every path that counts.


class Example(NamedTuple):
    features: np.ndarray  # (cells, FEATURES)
    band: Band
    is_true: np.ndarray  # (cells,)


def examples_of(family: Family, pairs: int, rng):
    model = load_model()
    members = Members(Index.encode(family.structures(), model, 1))
    chosen = rng.permutation(list(permutations(range(len(members)), 2)))[:pairs]
    gathered = gather_evidence(members.encoded, members.chains, chosen, model)
    for (a, b), evidence in zip(chosen, gathered, strict=True):
        rows, columns = evidence.band.cells()
        in_a, in_b = family.columns[a][rows], family.columns[b][columns]
        features = evidence.features(rows, columns, model.substitution).astype(np.float16)
        if (is_true := (in_a == in_b) & (in_a >= 0)).any():
            yield Example(features, evidence.band, is_true)


def gather_examples(families: list[Family], rng) -> list[Example]:
    examples = []
    for family in families:
        examples += examples_of(family, PAIRS_PER_FAMILY, rng)
        if len(family.columns[0]) < 250:
            two = Family(family.name, family.chains[:2], family.columns[:2])
            examples += examples_of(disturbed(two, families, rng, masks=False), 1, rng)
    return examples


def gradient(weights: Weights, example: Example, with_gaps: bool) -> tuple[float, Weights]:
    """The negative log-likelihood of the true path, and its gradient."""
    features = example.features.astype(np.float32)
    hidden = weights.activations(features)
    odds = np.exp(weights.log_odds(hidden))
    forced = odds.copy()
    forced[:, 0] *= example.is_true * np.float32(np.exp(SURE))

    def weigh(gaps):
        every, true = (weigh_paths(each, example.band, Gaps(*gaps)) for each in (odds, forced))
        return every.log_total - true.log_total + SURE * example.is_true.sum(), every, true

    gaps = weights.gaps.astype(float)
    loss, every, true = weigh(gaps)
    by_gaps = np.zeros(len(gaps))
    if with_gaps:
        by_gaps[:] = [(weigh(gaps + step)[0] - loss) / STEP for step in STEP * np.eye(len(gaps))]
    by_odds = np.stack([every.aligned - true.aligned, every.gaps - true.gaps], 1, dtype=np.float32)
    by_odds[np.abs(by_odds) < 1e-8] = 0  # Subnormal numbers are slow.
    by_hidden = (by_odds @ weights.output.T) * (hidden > 0)
    first = features.T @ by_hidden, by_hidden.sum(axis=0)
    return loss, Weights(*first, hidden.T @ by_odds, by_odds.sum(axis=0), by_gaps)


def fit(examples: list[Example], rng) -> Weights:
    """By Adam, with a rate that falls to zero."""
    start = (
        rng.normal(0, FEATURES**-0.5, (FEATURES, UNITS)),
        np.zeros(UNITS),
        rng.normal(0, 0.1, (UNITS, 2)),
        [-0.5, -2],
        Gaps(extend=-0.25, switch=-3.7, jump=-5, flush=4.2),
    )
    weights = Weights(*(np.array(each, np.float32) for each in start))
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    step, steps = 0, EPOCHS * (len(examples) // BATCH)
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in np.array_split(rng.permutation(len(examples)), len(examples) // BATCH):
            step += 1
            # The gaps' gradient takes finite differences, so one example of a batch gives it.
            found = [gradient(weights, examples[n], n == batch[0]) for n in batch]
            total += sum(loss for loss, _ in found)
            for k, parts in enumerate(zip(*(each for _, each in found), strict=True)):
                means[k] += 0.1 * (sum(parts) - means[k])
                squares[k] += max(0.01, 1 / step) * (sum(parts) ** 2 - squares[k])
                weights[k][...] -= RATE * (1 - step / steps) * means[k] / np.sqrt(squares[k] + 1e-8)
        print(f"epoch {epoch + 1}: {total / len(examples):.2f} nats a pair", flush=True)
    return weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    with threadpool_limits(1):
        examples = gather_examples(read_families(given.data, "train", 2), rng)
        write_arrays(given.output, fit(examples, rng)._asdict())


if __name__ == "__main__":
    main()
