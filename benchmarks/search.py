"""Search beside Foldseek: sensitivity and time, all against all and for single queries.

    python benchmarks/search.py PDB_FOLDER LABELS --where split=test

Foldseek needs backbone atoms in the files, and must be on PATH.
"""

import statistics
import tempfile
from pathlib import Path

import click
from timing import FOLDLEX, timed

from foldlex import evaluate_hits, read_labels
from foldlex.cli import options

SINGLE_QUERIES = 7


def all_against_all(folder, labels, where, work, threads):
    runs = {
        "foldseek": ("foldseek", "easy-search", folder, folder, work / "foldseek.m8", work / "tmp"),
        "align": (*FOLDLEX, "search", folder, folder, "-o", work / "align.tsv"),
        "profile": (
            *FOLDLEX,
            "search",
            folder,
            folder,
            "--mode=profile",
            "-o",
            work / "profile.tsv",
        ),
    }
    costs = {}
    for name, words in runs.items():
        costs[name] = timed(*words, *threads)
        hits = work / f"{name}.{'m8' if name == 'foldseek' else 'tsv'}"
        found = evaluate_hits(hits, read_labels(labels).as_written(), where=where)
        figures = " ".join(f"{x:.3f}" for x in (*found.sensitivity.values(), found.top1))
        print(f"{name:10}{costs[name]}{costs['foldseek'].wall / costs[name].wall:6.1f}×  {figures}")


def single_queries(folder, work, threads):
    indexes = {"index": (), "with_vectors": ("--vectors",)}
    for name, option in indexes.items():
        cost = timed(*FOLDLEX, "index", folder, "-o", work / name, *option, *threads)
        size = sum(path.stat().st_size for path in (work / name).rglob("*") if path.is_file())
        print(f"foldlex {name:12}{cost}, {size / len(list(folder.iterdir())):,.0f} bytes a file")
    for name in ("db", "indexed_db"):
        print("foldseek createdb", timed("foldseek", "createdb", folder, work / name, *threads))
    timed("foldseek", "createindex", work / "indexed_db", work / "tmp", *threads)
    files, hits = sorted(folder.iterdir()), work / "one.m8"
    times = {name: [] for name in (*indexes, "db", "indexed_db")}
    for query in files[:: len(files) // SINGLE_QUERIES + 1]:
        for name in indexes:
            ours = (*FOLDLEX, "search", query, work / name, "-o", work / "one.tsv")
            times[name].append(timed(*ours, *threads).wall)
        for name in ("db", "indexed_db"):
            theirs = ("foldseek", "easy-search", query, work / name, hits, work / "tmp")
            times[name].append(timed(*theirs, *threads).wall)
    for name, walls in times.items():
        print(f"one query, {name:12}{statistics.median(walls):6.2f} s")


@click.command(help=__doc__)
@click.argument("folder", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING_FILE)
@options.where("queries")
@click.option("--threads", default=2)
@click.option(
    "--part", type=click.Choice(["all", "single"]), multiple=True, default=["all", "single"]
)
def main(folder, labels, where, threads, part):
    with tempfile.TemporaryDirectory() as name:
        work, first = Path(name), min(folder.iterdir())
        timed(*FOLDLEX, "search", first, "-o", work / "warm.tsv")  # Compile the kernels.
        if "all" in part:
            all_against_all(folder, labels, where, work, ("--threads", threads))
        if "single" in part:
            single_queries(folder, work, ("--threads", threads))


if __name__ == "__main__":
    main()
