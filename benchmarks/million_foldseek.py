"""One query against a million domains, beside Foldseek, in the folder that million.py left.

    python benchmarks/million_foldseek.py scope95.parquet --folder /scratch/million

Foldseek reads no domain that lacks a sequence. Its database has one bent copy of each other, as a
PDB file of Cα atoms, repeated to a million. The two programs take turns with five such files.
"""

import shutil
import statistics
from pathlib import Path

import click
import pandas as pd
import pyarrow.parquet as pq
from scale import write_copies
from timing import FOLDLEX, timed

from foldlex.cli import options

PARTS, QUERIES = ("", "_ss", "_ca", "_h"), 5  # Of a Foldseek database.


def repeated(database: Path, times: int) -> Path:
    """A database of so many copies of `database`."""
    if times == 1:
        return database
    half, odd = divmod(times, 2)
    parts = (repeated(database, times - 1), database) if odd else (repeated(database, half),) * 2
    joined = database.with_name(f"times{times}")
    for suffix in PARTS:
        timed(
            "foldseek",
            "concatdbs",
            *(f"{each}{suffix}" for each in (*parts, joined)),
            "--threads",
            1,
        )
    return joined


@click.command(help=__doc__)
@click.argument("table", type=options.EXISTING_FILE)
@click.option("--folder", type=options.EXISTING, required=True)
@click.option("--threads", default=2)
def main(table: Path, folder: Path, threads: int) -> None:
    work, cores = folder / "foldseek", ("--threads", threads)
    count = pq.read_metadata(folder / "structures.parquet").num_rows
    real = pd.read_parquet(table, columns=["id", "sequence", "ca"])
    real = real[real.sequence.str.strip("X") != ""]
    work.mkdir(exist_ok=True)
    real.to_parquet(work / "real.parquet")
    write_copies(work / "real.parquet", len(real), work / "files")
    timed("foldseek", "createdb", work / "files", work / "times1", *cores)
    database = repeated(work / "times1", round(count / len(real)))
    print(f"{len(database.with_suffix('.index').read_bytes().splitlines()):,} entries")
    print(
        "createindex", timed("foldseek", "createindex", database, work / "tmp", *cores), flush=True
    )
    ours, theirs = [], []
    for query in sorted((work / "files/00000").iterdir())[:QUERIES]:
        ours.append(
            timed(*FOLDLEX, "search", query, folder / "index", "-o", work / "hits.tsv", *cores)
        )
        theirs.append(
            timed(
                "foldseek", "easy-search", query, database, work / "hits.m8", work / "tmp", *cores
            )
        )
        print(f"foldlex{ours[-1]}; Foldseek{theirs[-1]}", flush=True)
    walls = [statistics.median(cost.wall for cost in costs) for costs in (ours, theirs)]
    print("Medians: foldlex {:.2f} s, Foldseek {:.2f} s".format(*walls))
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
