"""What it costs to add to an index and to search a very large one, and what that search misses.

    python benchmarks/indexes.py update PDB_FOLDER
    python benchmarks/indexes.py large STRUCTURES --chains 1000000 --work FOLDER
    python benchmarks/indexes.py recall STRUCTURES LABELS --where split=test

The large index holds copies of the encodings of STRUCTURES, with noise on their profiles, and
takes about 18 kB of disk a chain. It is deleted at the end. Memory is the peak resident size,
which counts a mapped page from when it is read until foldlex releases it.
"""

import shutil
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from timing import FOLDLEX, Cost, timed

from foldlex import Index, load_model, read_structures
from foldlex.accel.byte_products import int8_norms
from foldlex.cli import options
from foldlex.encoder.encoding import KEY_DTYPE
from foldlex.index.folder import STORE, write_members
from foldlex.index.sources import as_index
from foldlex.index.store import write_shards
from foldlex.io.columns import text_column
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.hits import matches_by_query
from foldlex.search.scores import PairScores
from foldlex.structures.labels import read_labels

NOISE = 0.3  # Of a profile's length, which leaves a cosine of 0.96 to the original.
SINGLE_QUERIES, QUERIES = 7, 100


@click.group(help=__doc__)
def main() -> None:
    pass


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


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
@options.output_folder
@click.option("--chains", default=1_000_000)
def build(structures: Path, output: Path, chains: int) -> None:
    """Only make the large index, in a new folder, with tables of queries beside its files."""
    library, rng = (
        Index.encode(read_structures(structures), load_model(), None),
        np.random.default_rng(0),
    )
    original, table = library.encodings.take(library.encoding_of), library.structures.table
    spread = NOISE * original.profiles[:100].std()
    noise = rng.normal(0, spread, original.profiles.size + 10_000).round().astype(np.int16)
    counts = np.diff(np.r_[0 : chains : len(table), chains]).tolist()

    def blocks():
        for count in counts:
            for first in range(0, count, 256):
                block = original.take(np.arange(first, min(first + 256, count)))
                at = rng.integers(len(noise) - block.profiles.size)
                profiles = block.profiles + noise[at : at + block.profiles.size].reshape(
                    block.profiles.shape
                )
                keys = np.frombuffer(
                    rng.bytes(len(block) * KEY_DTYPE.itemsize // 2).hex().encode(), block.keys.dtype
                )
                profiles = profiles.clip(-127, 127).astype(np.int8)
                yield replace(
                    block, keys=keys, profiles=profiles, profile_norms=int8_norms(profiles)
                )

    def members():
        for copy, count in enumerate(counts):
            ids = text_column([f"{copy:05d}_{id_}" for id_ in library.structures.ids[:count]])
            yield table[:count].set_column(0, "id", ids)

    output.mkdir(parents=True)
    names = [path.name for path in write_shards(blocks(), output / STORE, library.model.encoder_id)]
    facts = {"shards": names, "digest": "copies"}
    write_members(
        output, members(), library.structures.skipped, np.arange(chains), facts, library.model
    )
    asked = rng.permutation(len(table))
    library.structures.take(asked[:QUERIES]).write(output / "many.parquet")
    for number, row in enumerate(asked[:SINGLE_QUERIES]):
        library.structures.take([row]).write(output / f"one{number}.parquet")


@main.command()
@click.argument("structures", type=options.EXISTING)
@click.option("--chains", default=1_000_000)
@click.option("--work", type=options.EXISTING, help="Where to put the index for the while.")
@click.option("--threads", default=2)
def large(structures: Path, chains: int, work: Path | None, threads: int) -> None:
    """One query, and a hundred, against an index that the system has just written."""
    with tempfile.TemporaryDirectory(dir=work) as name:
        index, hits = Path(name, "index"), Path(name, "hits.tsv")
        building = (__file__, "build", structures, "-o", index, "--chains", chains)
        print(f"{'making the index':24}{timed(FOLDLEX[0], *building)}", flush=True)

        def search(queries: Path, *words: str) -> Cost:
            return timed(
                *FOLDLEX, "search", queries, index, "-o", hits, "--threads", threads, *words
            )

        single = [search(path) for path in sorted(index.glob("one*"))]
        peak = max(cost.megabytes for cost in single)
        print(f"{'one query, median':24}{median(single)}, at most {peak:.0f} MB", flush=True)
        for mode in ("align", "profile"):
            cost = search(index / "many.parquet", f"--mode={mode}")
            count = hits.read_bytes().count(b"\n") - 1
            print(f"{f'{QUERIES} queries, {mode}':24}{cost}, {count:,} hits", flush=True)


@main.command()
@click.argument("structures", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING_FILE)
@options.where("queries")
def recall(structures: Path, labels: Path, where: dict[str, str]) -> None:
    """Of the hits that larger databases would give E ≤ 10, the share that they still align."""
    library, known = as_index(structures, load_model(), None), read_labels(labels)
    rows = known.rows_for(library.structures)
    asked = library.take(np.flatnonzero((rows >= 0) & known.meets(where)[rows]))
    scores = PairScores(asked, library, "align", library.model.ranking.min_cosine)

    matches = np.concatenate([found for _, found in matches_by_query(scores, None)])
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
