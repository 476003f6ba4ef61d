"""The kernels against a list of every topology."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.grammar import (
    ENTER,
    HELIX,
    INSIDE,
    LEAVE,
    LOOP,
    OUTSIDE,
    SIGNAL,
    SITES,
)


def every_topology(weights, sites, lengths):
    """Each as its weight, its site (None for a start inside) and its (residue, column) parts."""

    def from_loop(t, side):
        loop = [(t, LOOP + side)]
        if t == len(weights) - 1:
            yield 1.0, loop
            return
        for weight, rest in from_loop(t + 1, side):
            yield weight, loop + rest
        for span in np.flatnonzero(lengths[: len(weights) - t - 2]) + 1:
            helix = [(t + 1 + k, HELIX + side) for k in range(span)]
            ends = [(t + 1, ENTER + side), (t + span, LEAVE + side)]
            for weight, rest in from_loop(t + span + 1, 1 - side):
                yield weight * lengths[span - 1], loop + helix + ends + rest

    for site in [None, *np.flatnonzero(sites[: len(weights)])]:
        for weight, parts in from_loop(site or 0, INSIDE if site is None else OUTSIDE):
            weight *= weights[tuple(zip(*parts, strict=True))].prod(dtype=float)
            yield weight * (1 if site is None else sites[site]), site, parts


def problem(seed, size):
    random = np.random.default_rng(seed)
    weights = np.exp(random.normal(0, 0.7, (size, 8))).astype(np.float32)
    sites, lengths = np.zeros(SITES), np.zeros(grammar.MAX_HELIX)
    sites[[0, 7, 12]] = np.exp(random.normal(0, 2, 3))
    lengths[[10, 14, 31]] = np.exp(random.normal(0, 2, 3))
    return weights, sites, lengths


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([1, 8, 12, 13, 27, 38]))
def test_posteriors_and_best_path_match_enumeration(seed, size):
    weights, sites, lengths = problem(seed, size)
    topologies = list(every_topology(weights, sites, lengths))
    total = sum(weight for weight, _, _ in topologies)
    parts, cleavage, helical = np.zeros((size, 8)), np.zeros(SITES), 0
    for weight, site, used in topologies:
        parts[tuple(zip(*used, strict=True))] += weight / total
        helical += weight / total * any(column >= HELIX for _, column in used)
        if site is not None:
            cleavage[site] += weight / total
    table = grammar.length_table(lengths)
    found = grammar.posteriors(weights, sites[None], table, np.array([0]), np.array([size]))
    assert found[0] == pytest.approx(parts, abs=1e-5)
    assert found[1][0] == pytest.approx(cleavage, abs=1e-6)
    assert found[2][0] == pytest.approx(helical, abs=1e-6)
    alone = grammar.helix_probabilities(
        weights, sites[None], table, np.array([0]), np.array([size])
    )
    assert alone == pytest.approx(found[2])

    _, site, used = max(topologies, key=lambda topology: topology[0])
    states = [SIGNAL] * (site or 0) + [column for _, column in used if column < ENTER]
    assert grammar.best_states(weights, sites, table).tolist() == states


@pytest.mark.parametrize("sign", [1, -1])
def test_extreme_scores_on_a_long_protein_stay_probabilities(sign):
    scores = np.tile(np.float32([-99, -99, 99, 99, 99, 99, 99, 99]) * sign, (35_000, 1))
    weights, sites = grammar.exponentiate(scores, np.zeros((1, SITES), np.float32))
    spans = np.array([0]), np.array([35_000])
    parts, _, _ = grammar.posteriors(weights, sites, grammar.USUAL_LENGTHS, *spans)
    assert parts[SITES:, :ENTER].sum(axis=1) == pytest.approx(1, abs=1e-4)
