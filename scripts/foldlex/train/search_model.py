"""Train a search model: one network to keep, and two more to learn what its scores mean."""

import importlib.util
import logging
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.dense import aligned
from foldlex.core.errors import InputError
from foldlex.core.parallel import thread_count
from foldlex.core.version import __version__
from foldlex.encoder.model import Model
from foldlex.encoder.network import Weights
from foldlex.encoder.pooling import Pooling, span_profiles
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.labels import LabelSource, as_labels
from foldlex.structures.sources import Source, as_structures
from foldlex.train import statistics
from foldlex.train.calibrating import cross_calibrate
from foldlex.train.examples import Examples
from foldlex.train.settings import MIN_STEPS, TrainingSettings

log = logging.getLogger(__name__)

# One thread in each process, so that the model does not depend on the number of cores.
_ONE_THREAD = dict.fromkeys(("NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
WORKER_ENVIRONMENT = {**_ONE_THREAD, "JAX_PLATFORMS": "cpu"}


def train_model(
    structures: Source,
    labels: LabelSource,
    settings: TrainingSettings | None = None,
    *,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> Model:
    """A model from the labelled `structures` that meet `where`, such as ``{"split": "train"}``."""
    from joblib.externals.loky import ProcessPoolExecutor

    if not all(map(importlib.util.find_spec, ("jax", "optax"))):
        raise InputError("training needs JAX: install foldlex with its extra, foldlex[train]")
    settings, labels = settings or TrainingSettings(), as_labels(labels)
    chosen = labels.meets(where or {})
    examples = Examples.labelled(as_structures(structures, threads), labels, chosen)
    folds = len(np.unique(examples.folds))
    log.info("Training on %s structures of %s folds", f"{len(examples):,}", f"{folds:,}")

    with ProcessPoolExecutor(min(thread_count(threads), 3), env=WORKER_ENVIRONMENT) as pool:
        whole = pool.submit(fit_model, examples, settings)
        halves = [pool.submit(fit_without, examples, half, settings) for half in examples.halves()]
        blind = [half.result() for half in halves]
        calibration = pool.submit(cross_calibrate, examples, blind).result()
        model = whole.result()
    record = {
        "version": __version__,
        "structures": len(examples),
        "folds": folds,
        **asdict(settings),
    }
    return replace(model, calibration=calibration, training=record)


def fit_model(examples: Examples, settings: TrainingSettings) -> Model:
    """All of a model but its calibration."""
    from foldlex.train.optimiser import fit_network

    rng = np.random.default_rng(settings.seed)
    medoids = statistics.learn_words(examples, settings.words, rng)
    codebook = NearestMedoid(medoids)

    def pooled(weights: Weights) -> tuple[np.ndarray, Pooling]:
        vectors = statistics.all_residue_vectors(examples, codebook, _compiled(weights))
        return vectors, statistics.fit_pooling(examples, vectors, settings, rng)

    def find_lookalikes(weights: Weights) -> NDArray[np.int64]:
        vectors, pooling = pooled(weights)
        reach = statistics.reach_of_runs(vectors, pooling.directions, examples.traces.offsets)
        return statistics.nearest_of_other_folds(examples, span_profiles(reach, pooling))

    weights = fit_network(examples, codebook, settings, find_lookalikes, rng)
    return Model(medoids, _compiled(weights), pooled(weights)[1], statistics.substitution_table())


def _compiled(weights: Weights) -> Weights:
    return {name: aligned(array) for name, array in weights.items()}


def fit_without(examples: Examples, rows: NDArray[np.int64], settings: TrainingSettings) -> Model:
    """Half the folds and half the steps: as many passes over its data as the kept network."""
    others = examples.take(np.setdiff1d(np.arange(len(examples)), rows))
    return fit_model(others, replace(settings, steps=max(settings.steps // 2, MIN_STEPS)))
