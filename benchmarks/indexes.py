"""What it costs to add to an index, and what the search of a very large one misses.

python benchmarks/indexes.py update PDB_FOLDER
python benchmarks/indexes.py recall STRUCTURES LABELS --where split=test
"""

import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
from timing import FOLDLEX, Cost, timed

from foldlex import load_model
from foldlex.cli import options
from foldlex.index.sources import as_index
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.hits import matches_by_query
from foldlex.search.scores import PairScores
from foldlex.structures.labels import read_labels


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=options.EXISTING)
@click.option("--threads", default=2)
@click.option("--scores/--no-scores", default=True, help="Store the pair scores as well.")
def update(folder: Path, threads: int, scores: bool) -> None:
    """Index 99% of the files, then all. Start-up is the same command on one file."""
    files = sorted(folder.iterdir())
    batches = {"one": files[:1], "most": sorted({*files} - {*files[::100]}), "all": files[::100]}
    costs: dict[str, dict[str, Cost]] = {"index": {}, "score": {}}
    with tempfile.TemporaryDirectory() as name:
        timed(*FOLDLEX, "search", files[0], "-o", Path(name, "warm.tsv"))  # Compile the kernels.
        for step, some in batches.items():
            inputs, index = (Path(name, f"{kind}{step == 'one'}") for kind in ("inputs", "index"))
            inputs.mkdir(exist_ok=True)
            for file in some:
                shutil.copy(file, inputs)
            costs["index"][step] = timed(
                *FOLDLEX, "index", inputs, "-o", index, "--threads", threads
            )
            if scores:
                costs["score"][step] = timed(*FOLDLEX, "score", index, "--threads", threads)
    for command, own in costs.items():
        for label, cost in zip(("start-up", "99%", "1% more"), own.values(), strict=False):
            print(f"{command} {label:10}{cost}")
        if own:
            wall, cpu, _ = np.subtract(own["all"], own["one"]) / np.subtract(
                own["most"], own["one"]
            )
            print(f"    start-up aside, {wall:.1%} of the wall time and {cpu:.1%} of the CPU")


@main.command()
@click.argument("structures", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING_FILE)
@options.where("queries")
def recall(structures: Path, labels: Path, where: dict[str, str]) -> None:
    """Of the hits that larger databases would give E ≤ 10, the share that they still align."""
    library, known = as_index(structures, load_model(), None), read_labels(labels)
    rows = known.rows_for(library.structures)
    asked = library.take(np.flatnonzero((rows >= 0) & known.meets(where)[rows]))
    scores = PairScores(asked, library, "align", library.model.ranking.min_cosine, None)

    matches = np.concatenate([found for _, found in matches_by_query(scores)])
    matches = matches[(matches["copy"] == 0) & (matches["chain"][:, 0] != matches["chain"][:, 1])]
    calibration = library.model.calibration["align"]
    shifts = calibration.shift(library.encodings.chain_traits)[matches["chain"][:, 0]]
    rates = calibration.false_rate(matches["score"] - shifts)
    for size in (25_000, 50_000, 100_000, 1_000_000):
        kept = matches["prefilter"] > prefilter_threshold(library.model.ranking, size)
        found = kept[rates * size <= 10].mean()
        print(f"{size:9,} targets: {kept.mean():.0%} of the alignments, {found:.1%} of the hits")


if __name__ == "__main__":
    main()
