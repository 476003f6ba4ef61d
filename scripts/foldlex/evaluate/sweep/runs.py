"""Run the LFF method at each point of a sweep."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.evaluate.sweep.breakdown import BREAKDOWN, Row, break_down_profiles, labelled_set
from foldlex.evaluate.sweep.settings import SweepSettings
from foldlex.io.outputs import check_outputs
from foldlex.io.pictures import is_our_picture, save_picture
from foldlex.io.tables import Provenance, TableKind, write_table
from foldlex.lff.codebook import Codebook, learn_medoids
from foldlex.lff.counts import count_patterns
from foldlex.lff.profiles import Profiles, profile_structures
from foldlex.lff.sampling import choose_proteins, sample_windows, with_windows
from foldlex.lff.settings import CodebookSettings
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.collection import Structures
from foldlex.structures.labels import LabelSource
from foldlex.structures.listing import files_behind
from foldlex.structures.sources import Source

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_COUNTS = ("patterns", "window", "proteins", "windows", "sample_size", "seed")
SWEEP = TableKind(
    "sweep",
    pa.schema(
        [
            ("varied", pa.string()),
            ("method", pa.string()),
            *((name, pa.int64()) for name in _COUNTS),
            *((name, pa.float64()) for name in ("quality", "learn_seconds", "count_seconds")),
            *BREAKDOWN.schema,
        ]
    ),
)
HELD_OUT_SHARE = 0.1
HELD_OUT_WINDOWS = 20_000


def sweep_settings(
    source: Source,
    labels: LabelSource,
    settings: SweepSettings | None = None,
    *,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
    output: PathLike | None = None,
) -> "pd.DataFrame":
    """Measure LFF profiles at each point of a sweep: accuracy, codebook quality and CPU time.

    There is a row for each point, seed and group of queries. Only the labelled structures that
    meet `where` are used, as queries and as targets. With `output`, the table is also written
    there, and its picture beside it as PNG.
    """
    import pandas as pd

    settings = settings or SweepSettings()
    if output:
        picture = {Path(output).with_suffix(".png"): is_our_picture}
        check_outputs([output], picture, files_behind(source, labels))
    known = labelled_set(source, labels, where, threads)
    if len(set(known.labels.levels[known.labels.informative_levels[0]])) < 2:
        raise InputError("a sweep needs structures of at least two folds or labels")
    groups, points = known.groups(), settings.points()
    widest = max(point.window for _, point in points)
    pool, held_out = hold_out(known.structures, widest, settings.centre.seed)
    # Load or compile the kernels before the clock runs.
    profile_structures(held_out.take([0]), settings=CodebookSettings(1, 2, windows=1), threads=1)
    runs = [
        (varied, replace(point, seed=point.seed + repeat))
        for repeat in range(settings.seeds)
        for varied, point in points
    ]
    rows = []
    for number, (varied, point) in enumerate(runs, 1):
        profiles, run = _run(known.structures, pool, held_out, point, threads)
        accuracy = break_down_profiles(profiles, known.labels, groups, threads)
        rows += [{"varied": varied, **run, **group} for group in accuracy]
        log.info(
            "Run %d of %d, K = %d, m = %d, P = %d: top-1 %.3f in %.1f s of CPU",
            *(number, len(runs), point.patterns, point.window, point.proteins),
            *(accuracy[0]["top1"], run["learn_seconds"] + run["count_seconds"]),
        )
    sweep = pd.DataFrame(rows)
    if output:
        _write_sweep(sweep, Path(output), {"cap": settings.centre.cap, "where": dict(where or {})})
    return sweep


def _write_sweep(sweep: "pd.DataFrame", path: Path, provenance: Provenance) -> None:
    from foldlex.evaluate.sweep.picture import draw_sweep

    write_table(pa.Table.from_pandas(sweep), path, SWEEP, provenance)
    save_picture(draw_sweep(sweep), path.with_suffix(".png"))
    log.info("Wrote %s and %s", path, path.with_suffix(".png"))


def hold_out(structures: Structures, window: int, seed: int) -> tuple[Structures, Structures]:
    """The structures that medoids may come from, and the others, which all have a `window`."""
    count = max(1, int(HELD_OUT_SHARE * len(structures)))
    choice = CodebookSettings(window=window, proteins=count, windows=HELD_OUT_WINDOWS, seed=seed)
    held_out = choose_proteins(structures, choice)
    return structures.take(~np.isin(structures.ids, held_out.ids)), held_out


def _run(
    structures: Structures,
    pool: Structures,
    held_out: Structures,
    point: CodebookSettings,
    threads: int | None,
) -> tuple[Profiles, Row]:
    """Learn from `pool` and profile all `structures`; also give the run's columns of `SWEEP`."""
    start = time.process_time()
    medoids, learnt = learn_medoids(sample_windows(pool, point), point, threads)
    learnt_at = time.process_time()
    counts = count_patterns(with_windows(structures, point.window), medoids, threads)
    profiles = Profiles.from_counts(counts, Codebook.fit(medoids, counts, learnt))
    counted_at = time.process_time()
    # Every point and seed with this m is scored on the same windows.
    draw = CodebookSettings(
        window=point.window, cap=point.cap, proteins=len(held_out), windows=HELD_OUT_WINDOWS
    )
    distances = NearestMedoid(medoids.values).of_rows(sample_windows(held_out, draw).values)[1]
    return profiles, {
        "method": point.method,
        "patterns": point.patterns,
        "window": point.window,
        "proteins": min(point.proteins, len(pool)),
        "windows": learnt["windows"],
        "sample_size": learnt["sample_size"],
        "seed": point.seed,
        "quality": float(distances.mean(dtype=np.float64)),
        "learn_seconds": learnt_at - start,
        "count_seconds": counted_at - learnt_at,
    }
