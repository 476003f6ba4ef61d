"""Train a search model: one encoder to keep, and two more to learn what its scores mean."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.util import find_spec

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.parallel import thread_count
from foldlex.core.version import __version__
from foldlex.encoder.model import Model
from foldlex.structures.labels import LabelSource, as_labels
from foldlex.structures.sources import Source, as_structures
from foldlex.train.examples import Examples
from foldlex.train.settings import TrainingSettings

log = logging.getLogger(__name__)

# One thread in each process, so that the model does not depend on the number of cores.
_ONE_THREAD = dict.fromkeys(("NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
WORKER_ENVIRONMENT = {**_ONE_THREAD, "JAX_PLATFORMS": "cpu"}
_TRAIN_EXTRA = {"jax": "JAX", "optax": "Optax", "sklearn": "scikit-learn"}


def require_train_extra() -> None:
    """Raise `InputError` unless the libraries that only training needs are installed."""
    if missing := [name for module, name in _TRAIN_EXTRA.items() if not find_spec(module)]:
        raise InputError(
            f"training needs {', '.join(missing)}: install foldlex with its extra, foldlex[train]"
        )


def train_model(
    structures: Source,
    labels: LabelSource,
    settings: TrainingSettings | None = None,
    *,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> Model:
    """Train a search model on labelled single domains. Needs the extra ``foldlex[train]``.

    `where` keeps the structures with these values in the labels, such as ``{"split": "train"}``.
    Up to three `threads` are used, and the model does not depend on how many.
    """
    require_train_extra()
    from joblib.externals.loky import ProcessPoolExecutor

    from foldlex.train.calibration import cross_calibrate
    from foldlex.train.encoder import fit_encoder, fit_encoder_without

    settings, labels = settings or TrainingSettings(), as_labels(labels)
    chosen = labels.meets(where or {})
    examples = Examples.labelled(as_structures(structures, threads), labels, chosen)
    folds = len(np.unique(examples.folds))
    log.info("Training on %s structures of %s folds", f"{len(examples):,}", f"{folds:,}")

    with ProcessPoolExecutor(min(thread_count(threads), 3), env=WORKER_ENVIRONMENT) as pool:
        whole = pool.submit(fit_encoder, examples, settings)
        jobs = [pool.submit(fit_encoder_without, examples, h, settings) for h in examples.halves()]
        blind_models = [job.result() for job in jobs]
        calibration = pool.submit(cross_calibrate, examples, blind_models).result()
        model = whole.result()
    record = {"version": __version__, "structures": len(examples), "folds": folds}
    return replace(model, calibration=calibration, training=record | asdict(settings))
