"""Learn the medoid windows that a codebook is made of."""

import logging

import numpy as np

from foldlex.core.errors import InputError
from foldlex.io.tables import Provenance
from foldlex.lff.settings import DEFAULTS, MAX_PAM_WINDOWS, CodebookSettings
from foldlex.lff.window_set import WindowSet
from foldlex.methods.medoids import clara, pam

log = logging.getLogger(__name__)


def learn_medoids(
    sample: WindowSet, settings: CodebookSettings = DEFAULTS, threads: int | None = None
) -> tuple[WindowSet, Provenance]:
    """The medoids, from the most compact to the most open, and a record of their making.

    A sample with fewer different windows than `settings.patterns` gives fewer medoids.
    """
    count = min(settings.patterns, len(sample))
    if settings.method == "clara":
        found = clara(
            sample.values,
            count,
            samples=settings.samples,
            sample_size=settings.sample_size,
            seed=settings.seed,
            threads=threads,
        )
    elif len(sample) <= MAX_PAM_WINDOWS:
        found = pam(sample.values, count, seed=settings.seed)
    else:
        raise InputError(f"pam takes at most {MAX_PAM_WINDOWS:,} windows; use clara")
    distinct, first = np.unique(sample.values[found.rows], axis=0, return_index=True)
    rows = found.rows[first[np.argsort(distinct.mean(axis=1), kind="stable")]]
    if len(rows) < settings.patterns:
        log.warning("The windows give only %d different patterns", len(rows))
    log.info(
        "Learnt %d patterns from %s windows; mean distance to the nearest %.2f Å (samples: %s)",
        len(rows),
        f"{len(sample):,}",
        found.quality,
        ", ".join(f"{quality:.2f}" for quality in found.sample_qualities),
    )
    record = {
        "method": settings.method,
        "seed": int(settings.seed),
        "proteins": len(set(sample.ids)),
        "windows": len(sample),
        "sample_size": found.sample_size,
        "sample_qualities": list(found.sample_qualities),
    }
    return sample.take(rows), record
