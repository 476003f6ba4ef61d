import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from foldlex import (
    Index,
    InputError,
    Labels,
    TrainingSettings,
    load_model,
    read_labels,
    search_structures,
    train_model,
)
from foldlex.align.matches import MATCH
from foldlex.encoder.contacts import find_contacts
from foldlex.encoder.encoding import network_inputs
from foldlex.encoder.network import COMPILED, residue_vectors
from foldlex.encoder.traits import TRAITS
from foldlex.train import optimiser
from foldlex.train.calibration import calibrate
from foldlex.train.encoder import nearest_of_other_folds
from foldlex.train.examples import BatchSampler, Examples
from foldlex.train.targets import batch_targets
from foldlex.train.trials import HeldOutHits, Trials

SMALL = TrainingSettings(
    steps=60,
    words=16,
    layers=1,
    width=32,
    edge_width=16,
    depth=16,
    directions=128,
    whitened=16,
    batch_residues=1024,
)


@pytest.fixture(scope="module", autouse=True)
def compile_once(tmp_path_factory):
    """Six networks are trained here, in several processes, which can share the compiled steps."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("jax")))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        yield


@pytest.fixture(scope="module")
def labels(example_folder):
    return read_labels(example_folder / "labels.tsv")


@pytest.fixture(scope="module")
def examples(example_structures, labels):
    return Examples.labelled(example_structures, labels, labels.meets({}))


@pytest.fixture(scope="module")
def trained(example_structures, labels):
    return train_model(example_structures, labels, SMALL, threads=2)


def test_the_network_is_the_same_in_training_and_in_use(example_structures):
    model, traces = load_model(), example_structures.traces().take([0, 1])
    inputs = network_inputs(traces, find_contacts(traces), model.codebook)
    in_training = residue_vectors(model.network, inputs, optimiser.DIFFERENTIABLE)
    np.testing.assert_allclose(
        residue_vectors(model.network, inputs, COMPILED), in_training, atol=2e-4
    )


def test_training_lowers_the_loss_and_gives_a_usable_model(trained, examples, tmp_path):
    def loss(weights):
        rng = np.random.default_rng(5)
        batch = BatchSampler(examples, 3072, rng).draw()
        inputs = network_inputs(batch.traces, find_contacts(batch.traces), trained.codebook)
        vectors = residue_vectors(weights, inputs, COMPILED)
        return optimiser.partner_loss(vectors, batch_targets(batch, vectors, rng).partners)

    assert loss(trained.network) < 0.8 * loss(
        optimiser.initial_weights(SMALL, np.random.default_rng(0))
    )
    trained.save(tmp_path / "model.npz")
    hits = search_structures(examples.structures, model=tmp_path / "model.npz", max_hits=2).hits
    assert hits[hits["query"] == "2hhb_A"].target.tolist() == ["2hhb_A", "2hhb_B"]
    assert hits.p_fold.between(0, 1).all()


def test_training_is_seeded_whatever_the_cores(trained, example_structures, labels):
    assert train_model(example_structures, labels, SMALL, threads=1).id == trained.id


def test_halves_share_no_fold(examples):
    one, other = examples.halves()
    assert sorted(np.r_[one, other]) == list(range(len(examples)))
    assert not set(examples.folds[one]) & set(examples.folds[other])


def test_a_batch_fits_and_knows_its_mirror_images(examples):
    batches, mirrored = BatchSampler(examples, 2000, np.random.default_rng(0)), 0
    for _ in range(20):
        traces, _, _, originals = batches.draw()
        assert len(traces.ca) <= 2000
        rows = np.flatnonzero(originals >= 0)
        assert np.array_equal(traces.ca[rows], -traces.ca[originals[rows]])
        mirrored += len(rows)
    assert mirrored


def test_lookalikes_are_the_nearest_of_other_folds(examples):
    index = Index.encode(examples.structures, load_model(), 1)
    chains = index.encodings.take(index.encoding_of)
    profiles = chains.profiles(chains.span_offsets[:-1])
    nearest = nearest_of_other_folds(examples, profiles)
    assert (examples.folds[nearest] != examples.folds[:, None]).all()
    products = profiles[0].astype(int) @ profiles.T
    assert products[nearest[0, 0]] == products[examples.folds != examples.folds[0]].max()


def planted_trials(examples, query, target, matches):
    """Every pair is found, by queries that are all of one kind."""
    order = np.argsort(-matches["score"])
    hits = HeldOutHits(query, target, matches, np.zeros((len(query), len(TRAITS))))
    shared = examples.shared_levels(query, target)[order]
    by_novelty = [hits.take(order[shared <= most]) for most in range(4)]
    none = hits.take(order[:0])
    kinds = np.zeros((len(examples), len(TRAITS)))
    return Trials(np.arange(len(examples)), kinds, by_novelty, by_novelty[-1], none, 1)


def test_calibration_recovers_planted_rates(examples):
    """False scores are uniform below 0.5 and true ones above 0.4, so the answers are known."""
    rng, count = np.random.default_rng(0), len(examples)
    planted = replace(examples, groups=np.arange(count)[:, None] // [26, 6, 2])
    query, target = np.nonzero(~np.eye(count, dtype=bool))
    related = planted.shared_levels(query, target) > 0
    matches = np.zeros(len(query), MATCH)
    matches["span"][..., 1] = 100
    matches["score"] = np.where(
        related, rng.uniform(0.4, 0.9, len(query)), rng.uniform(0, 0.5, len(query))
    )
    curves = calibrate(planted, planted_trials(planted, query, target, matches))
    assert curves.size * curves.false_rate(np.array([0.25, 0.4])) == pytest.approx(
        [count / 2, count / 5], rel=0.1
    )
    share = related.mean()
    assert curves.probability(np.array([0.2, 0.45, 0.7]), "fold") == pytest.approx(
        [0, share, 1], abs=0.06
    )


def test_unknown_families_do_not_sway_the_calibration(examples):
    """Only families score above 0.8. Hiding a third of them must leave that as certain."""
    rng, count = np.random.default_rng(0), len(examples)
    groups = np.arange(count)[:, None] // [24, 12, 4]
    query, target = np.nonzero(~np.eye(count, dtype=bool))
    matches = np.zeros(len(query), MATCH)
    matches["span"][..., 1] = 100
    shared = replace(examples, groups=groups).shared_levels(query, target)
    matches["score"] = np.array([0.1, 0.4, 0.6, 0.8])[shared] + rng.uniform(0, 0.15, len(query))

    hidden = groups.copy()
    hidden[::3, 2] = -1
    planted = replace(examples, groups=hidden)
    assert planted.shared_levels(np.array([0]), np.array([1, 3, 6, 12])).tolist() == [2, 2, 2, 1]
    curves = calibrate(planted, planted_trials(planted, query, target, matches))
    assert curves.probability(np.array([0.67, 0.87]), "family") == pytest.approx([0, 1], abs=0.01)
    assert (
        curves.label_confidence(np.array([[0.9, 0.9, 0]]), np.array([[0.7, 0.7, 0]]), "family")[0]
        > 0.95
    )
    assert len(BatchSampler(planted, 2000, rng).draw().traces)


def test_too_few_folds_are_refused(example_structures):
    labels = Labels.from_mapping({"2hhb_A": "a.1.1.2", "2hhb_B": "a.1.1.2", "1ubi_A": "d.15.1.1"})
    with pytest.raises(InputError, match="training needs 4 folds"):
        train_model(example_structures, labels)


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "jax", "optax"]))  # None makes an import fail.
import foldlex, foldlex.cli
for name in foldlex.__all__:
    getattr(foldlex, name)
foldlex.cli.main()
"""


def test_without_the_extra_everything_imports_and_training_says_what_is_missing(
    example_folder, tmp_path
):
    labels, output = example_folder / "labels.tsv", tmp_path / "model.npz"
    words = ["train", example_folder / "files", "--labels", labels, "-o", output]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA, *words], capture_output=True, text=True
    )
    assert done.returncode and "Traceback" not in done.stderr
    assert "needs JAX, Optax, scikit-learn" in done.stderr and "foldlex[train]" in done.stderr
