"""Train a topology model, and cross-validate it on the way.

One set of networks is trained for each fold, on all the other folds. Their answers for the folds
that they did not see give the measures and the calibration, and the model is their ensemble.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.core.errors import InputError
from foldlex.core.parallel import thread_count
from foldlex.core.types import PathLike, Rows
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import read_table, write_table
from foldlex.sequences.alphabet.indexing import groups, ward_indexing
from foldlex.sequences.alphabet.tables import KINDS
from foldlex.sequences.settings import TopologyTrainingSettings
from foldlex.sequences.topology.model import Networks, TopologyModel
from foldlex.sequences.topology.training import fitting
from foldlex.sequences.topology.training.calibration import calibrate, observe
from foldlex.sequences.topology.training.labelled import Labelled
from foldlex.sequences.topology.training.measures import (
    FOLD_MEASURES,
    MEASURES,
    measure,
    predictions,
)
from foldlex.sequences.topology.training.sampling import Sampler, rare_classes

log = logging.getLogger(__name__)

# The batches for the other networks, as multiples of `steps`.
SCREEN_STEPS, SIGNAL_STEPS, BARREL_STEPS = 0.55, 3.2, 0.4
MIN_STEPS = 500  # Fewer would leave a screen that hides proteins from the other networks.

Item = TypeVar("Item")


def train_topology(
    proteins: Sequence[Labelled],
    *,
    members: int = TopologyTrainingSettings.members,
    steps: int = TopologyTrainingSettings.steps,
    symbols: int | None = TopologyTrainingSettings.symbols,
    indexing: PathLike | None = TopologyTrainingSettings.indexing,
    seed: int = 0,
    threads: int | None = 1,
    output: PathLike | None = None,
) -> tuple[TopologyModel, pa.Table]:
    """A model of `proteins`, and its cross-validated measures.

    With `output`, the model is written there, and beside it the measures, pooled and by fold.
    With several `threads`, the folds are trained in as many processes.
    """
    settings = TopologyTrainingSettings(
        members, steps, symbols, Path(indexing) if indexing else None
    )
    if output:
        pooled_path, folds_path = (
            Path(output).with_suffix(f".{n}.tsv") for n in ("measures", "folds")
        )
        tables = {pooled_path: MEASURES.recognises, folds_path: FOLD_MEASURES.recognises}
        check_outputs([output], tables, [indexing])
    held_out = {
        fold: [p for p in proteins if p.fold == fold] for fold in sorted({p.fold for p in proteins})
    }
    if len(held_out) < 2:
        raise InputError("training needs proteins in two folds or more")
    trainings = {fold: [p for p in proteins if p.fold != fold] for fold in held_out}
    classes = set.intersection(*map(rare_classes, trainings.values()))

    fitted = _fit_folds(list(trainings.values()), classes, settings, seed, thread_count(threads))
    networks = dict(zip(held_out, fitted, strict=True))
    observed = [o for fold in held_out for o in observe(networks[fold], held_out[fold])]
    model = TopologyModel(_ensemble(fitted), calibrate(observed))

    predicted, by_fold = [], []
    for fold, known in held_out.items():
        calibration = calibrate([o for o in observed if o.protein.fold != fold])
        answers = predictions(known, TopologyModel(networks[fold], calibration))
        table = measure(known, answers)
        by_fold.append(table.append_column("fold", pa.array([str(fold)] * table.num_rows)))
        predicted += answers
    measures = measure([protein for known in held_out.values() for protein in known], predicted)
    if output:
        model.save(Path(output))
        write_table(measures, pooled_path, MEASURES)
        write_table(pa.concat_tables(by_fold), folds_path, FOLD_MEASURES)
    return model, measures


def read_indexing(path: Path) -> Rows:
    """The symbol of each letter of `AMINO_ACIDS`, from an alphabet's indexing.parquet."""
    table, _ = read_table(path, KINDS["indexing"])
    symbols = dict(zip(table["residue"].to_pylist(), table["symbol"].to_pylist(), strict=True))
    return np.array([symbols[letter] for letter in AMINO_ACIDS])


def _fit_folds(
    trainings: Sequence[Sequence[Labelled]],
    classes: set[str],
    settings: TopologyTrainingSettings,
    seed: int,
    workers: int,
) -> list[Networks]:
    """Networks for each training set. Drawing batches holds the GIL, hence processes."""
    log.info("Training networks for each of %d folds", len(trainings))
    fit = partial(_fit_networks, classes=classes, settings=settings)
    seeds = [[seed, number] for number in range(len(trainings))]
    if workers == 1:
        return list(map(fit, trainings, seeds))
    with ProcessPoolExecutor(min(workers, len(trainings)), get_context("spawn")) as pool:
        return list(pool.map(fit, trainings, seeds))


def _fit_networks(
    proteins: Sequence[Labelled],
    seed: list[int],
    classes: set[str],
    settings: TopologyTrainingSettings,
) -> Networks:
    """`classes` are those of `rare_classes` that the networks are to learn."""
    sampler, indexing = Sampler(proteins, "signal types" in classes), _indexing(proteins, settings)
    if indexing.max() + 1 < UNKNOWN:
        log.info("Alphabet: %s", " | ".join(groups(indexing)))

    def runs(kind: int, share: float, count: int) -> list[fitting.Run]:
        steps = max(round(settings.steps * share), min(settings.steps, MIN_STEPS))
        rngs = (np.random.default_rng([*seed, kind, k]) for k in range(count))
        return [fitting.Run(sampler, indexing, steps, rng) for rng in rngs]

    barrels = settings.members if "barrels" in classes else 0
    with threadpool_limits(1):  # The matrices are too small to share out.
        return Networks(
            fitting.fit_member(runs(0, SCREEN_STEPS, 1)[0], fitting.SCREEN),
            tuple(fitting.fit_member(run, fitting.CHAIN) for run in runs(1, 1, settings.members)),
            tuple(map(fitting.fit_signal_network, runs(2, SIGNAL_STEPS, settings.members))),
            tuple(map(fitting.fit_barrel_network, runs(3, BARREL_STEPS, barrels))),
        )


def _ensemble(folds: Sequence[Networks]) -> Networks:
    """The first fold's screen, and other networks from each fold in turn.

    There are at least as many as were measured in one fold, and few more, to predict quickly.
    """

    def some(by_fold: list[tuple[Item, ...]], least: int) -> tuple[Item, ...]:
        in_turn = [network for same_round in zip(*by_fold, strict=True) for network in same_round]
        return tuple(in_turn[: max(least, len(by_fold[0]))])

    return Networks(
        folds[0].screen,
        some([fold.members for fold in folds], 2),  # Those of two folds have seen every protein.
        some([fold.signals for fold in folds], 4),
        some([fold.barrels for fold in folds], 4),
    )


def _indexing(proteins: Sequence[Labelled], settings: TopologyTrainingSettings) -> Rows:
    """Each letter's symbol. Ward's method sets helices against stretches of other proteins."""
    if settings.indexing:
        return read_indexing(settings.indexing)
    if settings.symbols is None:
        return np.arange(UNKNOWN)
    helices = [p.sequence[a:b] for p in proteins for a, b in p.helices]
    others = [p.sequence[len(p.sequence) // 2 :][:21] for p in proteins if p.has_helix is False]
    return ward_indexing(helices, others, settings.symbols)
