"""Training a domain parser, on the smallest example chains joined in pairs."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli import cli
from foldlex.core.errors import InputError
from foldlex.domains.finding import find_domains
from foldlex.evaluate.domains import evaluate_domains
from foldlex.train import domain_examples
from foldlex.train.domain_examples import Chain, chimera, random_batches
from foldlex.train.domain_parser import _hold_out, train_parser

pytest.importorskip("optax")


@pytest.fixture(scope="module")
def beads(example_structures):
    small = example_structures.take(np.isin(example_structures.lengths, range(40, 80)))
    traces = [small.take([row]).traces() for row in range(len(small))]
    return [Chain(t.ca, t.starts_segment, np.zeros(len(t.ca), int), False) for t in traces]


@pytest.fixture
def one_shape(monkeypatch):
    """JAX compiles for several seconds for each shape of batch."""
    monkeypatch.setattr(domain_examples, "BATCH_SHAPES", {24: 2})
    monkeypatch.setattr(domain_examples, "MAX_BLOCKS", 24)


def write_chains(chains, path):
    rows = [(f"c{n}", "X" * len(c.ca), c.ca.ravel(), c.labels + 1) for n, c in enumerate(chains)]
    pd.DataFrame(rows, columns=["id", "sequence", "ca", "domain"]).to_parquet(path)
    return path


def test_a_trained_parser_cuts_chains_that_it_has_not_seen(beads, one_shape, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "joblib.externals.loky.ProcessPoolExecutor", lambda *_, **__: ThreadPoolExecutor(1)
    )
    rng = np.random.default_rng(0)
    known, unseen = (
        write_chains([*some, *(chimera(some, rng) for _ in range(20))], tmp_path / f"{n}.parquet")
        for n, some in enumerate([beads[::2], beads[1::2]])
    )
    words = ["train", known, "--parser", "--steps", 80, "-o", tmp_path / "parser.npz"]
    assert CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False).exit_code == 0
    found = find_domains(unseen, model=tmp_path / "parser.npz", threads=1)
    result = evaluate_domains(found.domains, unseen)
    assert result.overlap[result.true_count > 1].mean() > 0.7  # Never cutting gives under 0.4.


def test_batches_have_answers_only_for_real_blocks(beads):
    batches = random_batches(beads, np.random.default_rng(0))
    for _ in range(20):
        features, _, same, importance = next(batches)
        assert all(np.isfinite(array).all() for array in features)
        assert np.allclose(importance.sum(axis=(1, 2)), 1)
        assert not importance[features.sizes == 0].any()
        assert np.allclose(same, same.mT) and same.max() <= 1 + 1e-6


def test_a_stand_in_tells_nothing_of_the_inside_of_a_long_domain(beads):
    ca = np.concatenate([bead.ca + 40 * k for k, bead in enumerate(beads[:6])])
    labels = (np.arange(len(ca)) >= len(ca) - 50).astype(int)
    chain = Chain(ca, np.arange(len(ca)) == 0, labels, coarse=True)
    kinds = set()
    for batch in islice(random_batches([chain], np.random.default_rng(0)), 30):
        for coarse, same, importance in zip(*batch[1:], strict=True):
            in_long = same.sum(axis=1) > 30  # Blocks.
            if in_long.any():
                kinds.add(coarse.item())
                is_inside = in_long[:, None] & (same == 1)
                assert importance[is_inside].any() == bool(coarse.item())
    assert kinds == {0, 1}


def test_relatives_of_held_out_chains_are_not_trained_on(beads):
    rng = np.random.default_rng(0)
    sequences = [bytes(rng.integers(65, 85, 50).tolist()) for _ in range(20)] * 2
    chains = [beads[0]._replace(labels=np.array([row % 20])) for row in range(40)]
    held, trained = ({c.labels[0] for c in some} for some in _hold_out(chains, sequences, rng))
    assert held and trained and held.isdisjoint(trained)


def test_chains_of_one_domain_alone_are_refused(beads, tmp_path):
    with pytest.raises(InputError, match="several domains"):
        train_parser(write_chains(beads, tmp_path / "known.parquet"))


def test_train_asks_which_model_is_meant(example_folder, tmp_path):
    result = CliRunner().invoke(cli, ["train", str(example_folder), "-o", str(tmp_path / "m.npz")])
    assert result.exit_code == 2
    assert "--labels" in result.output and "--parser" in result.output
