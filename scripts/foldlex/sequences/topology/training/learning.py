"""Train a topology model, and cross-validate it on the way."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN, encode
from foldlex.core.errors import InputError
from foldlex.io.tables import read_table
from foldlex.sequences.alphabet.indexing import groups, ward_indexing
from foldlex.sequences.alphabet.tables import KINDS
from foldlex.sequences.topology.decoding import weigh
from foldlex.sequences.topology.grammar import Doubles, Float32s
from foldlex.sequences.topology.model import Networks, TopologyModel
from foldlex.sequences.topology.network import Parameters, pack
from foldlex.sequences.topology.training.labelled import Labelled
from foldlex.sequences.topology.training.measures import measure, predicted_labels
from foldlex.sequences.topology.training.sampling import Sampler

log = logging.getLogger(__name__)

# Unlike cleavers average better than like ones.
CLEAVER_NOISES = (0.1, 0.15, 0.2, 0.25, 0.3)

# So many symbols by Ward's method, the symbol of each letter, or None for all 20 letters.
Alphabet = int | NDArray[np.intp] | None


class Recipe(NamedTuple):
    members: int = 3
    steps: int = 1500
    seed: int = 0
    alphabet: Alphabet = None


class CrossValidation(NamedTuple):
    models: dict[int, TopologyModel]  # By the fold that each has not seen.
    decisions: Float32s  # Fitted on every fold's held-out evidence.
    measures: pa.Table


def train_topology(
    proteins: Sequence[Labelled],
    recipe: Recipe = Recipe(),  # noqa: B008
) -> tuple[TopologyModel, pa.Table]:
    """A model of all `proteins`, and the cross-validated measures of its recipe."""
    checked = cross_validate(proteins, recipe)
    log.info("Training on all %s proteins", f"{len(proteins):,}")
    return TopologyModel(_networks(proteins, recipe, 0), checked.decisions), checked.measures


def cross_validate(proteins: Sequence[Labelled], recipe: Recipe) -> CrossValidation:
    """Predict each fold with networks, and decisions, fitted to the labels of the others."""
    folds = np.array([protein.fold for protein in proteins])
    names = np.unique(folds).tolist()
    if len(names) < 2:
        raise InputError("training needs proteins in two folds or more")
    networks, features = {}, np.empty((len(proteins), 2, 3))
    for number, fold in enumerate(names, 1):
        log.info("Holding out fold %d of %d", number, len(names))
        networks[fold] = _networks([p for p in proteins if p.fold != fold], recipe, number)
        features[folds == fold] = _features(
            networks[fold].members, [p for p in proteins if p.fold == fold]
        )
    models, known, predicted = {}, [], []
    for fold in names:
        others = [protein for protein in proteins if protein.fold != fold]
        models[fold] = TopologyModel(networks[fold], _decisions(features[folds != fold], others))
        held_out = [protein for protein in proteins if protein.fold == fold]
        known += held_out
        predicted += predicted_labels(held_out, models[fold])
    return CrossValidation(models, _decisions(features, proteins), measure(known, predicted))


def read_indexing(path: Path) -> NDArray[np.intp]:
    """The symbol of each letter of `AMINO_ACIDS`, from an alphabet's indexing.parquet."""
    table, _ = read_table(path, KINDS["indexing"])
    symbols = dict(zip(table["residue"].to_pylist(), table["symbol"].to_pylist(), strict=True))
    return np.array([symbols[letter] for letter in AMINO_ACIDS])


def _networks(proteins: Sequence[Labelled], recipe: Recipe, run: int) -> Networks:
    try:
        from foldlex.sequences.topology.training.fitting import fit_cleaver, fit_member
    except ModuleNotFoundError as error:
        raise InputError(f"training needs {error.name}: pip install 'foldlex[train]'") from error
    sampler, indexing = Sampler(proteins), _indexing(proteins, recipe.alphabet)
    if indexing.max() + 1 < UNKNOWN:
        log.info("Alphabet: %s", " | ".join(groups(indexing)))

    def seeded(*keys: int) -> np.random.Generator:
        return np.random.default_rng([recipe.seed, run, *keys])

    members = tuple(
        fit_member(sampler, indexing, recipe.steps, seeded(0, k)) for k in range(recipe.members)
    )
    cleavers = tuple(
        fit_cleaver(sampler, indexing, 1 + recipe.steps // 2, noise, seeded(1, k))
        for k, noise in enumerate(CLEAVER_NOISES)
    )
    return Networks(members, cleavers)


def _indexing(proteins: Sequence[Labelled], alphabet: Alphabet) -> NDArray[np.intp]:
    """Ward's method sets helices against as long stretches of proteins that have none."""
    if alphabet is None:
        return np.arange(UNKNOWN)
    if not isinstance(alphabet, int):
        return alphabet
    helices = [p.sequence[a:b] for p in proteins for a, b in p.helices]
    others = [p.sequence[len(p.sequence) // 2 :][:21] for p in proteins if not p.helices]
    return ward_indexing(helices, others, alphabet)


def _features(members: Sequence[Parameters], proteins: Sequence[Labelled]) -> Doubles:
    codes = [encode(protein.sequence) for protein in proteins]
    batches = (pack(codes[k : k + 64]) for k in range(0, len(codes), 64))
    return np.concatenate([weigh(members, packed, None).features for packed in batches])


def _decisions(features: Doubles, proteins: Sequence[Labelled]) -> Float32s:
    """An unknown N-terminus often hides a signal peptide, so it is no example of "none"."""
    from sklearn.linear_model import LogisticRegression

    known = np.array([protein.labels[0] != "U" for protein in proteins])
    signals = np.array([protein.signal_end > 0 for protein in proteins])
    helical = np.array([bool(protein.helices) for protein in proteins])
    problems = (features[known, 0, :2], signals[known]), (features[:, 1, :2], helical)
    fits = [LogisticRegression(max_iter=1000).fit(*problem) for problem in problems]
    return np.array([[*fit.coef_[0], fit.intercept_[0]] for fit in fits], np.float32)
