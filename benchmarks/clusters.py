"""Clustering beside Foldseek, redundancy removal, and ADDI-S at scale.

python benchmarks/clusters.py families PDB_FOLDER LABELS --where split=test
python benchmarks/clusters.py scope scope95.parquet
python benchmarks/clusters.py one-family scope95.parquet
python benchmarks/clusters.py copies STRUCTURES --count 50000
python benchmarks/clusters.py redundancy STRUCTURES
python benchmarks/clusters.py scale
"""

import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import timing
from scale import write_copies
from timing import FOLDLEX

from foldlex.cli import options
from foldlex.domains.reading import read_structures
from foldlex.evaluate.clusters import evaluate_clusters
from foldlex.structures.labels import read_labels


def timed(name: str, *command: object) -> np.ndarray:
    """Run a command, print what it cost, and return its wall and CPU seconds."""
    cost = timing.timed(*command)
    print(f"{name:22}{cost}")
    return np.array([cost.wall, cost.cpu])


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.argument("folder", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING_FILE)
@options.where("structures")
@click.option("--threads", default=2)
@click.pass_obj
def families(work: Path, folder: Path, labels: Path, where: dict[str, str], threads: int) -> None:
    """B-cubed F1 and time, on the labelled files of FOLDER."""
    known, files = read_labels(labels).as_written(), sorted(folder.iterdir())
    rows, wanted = known.rows_of([file.name for file in files]), known.meets(where)
    (inputs := work / "inputs").mkdir()
    for file, row in zip(files, rows, strict=True):
        if row >= 0 and wanted[row]:
            shutil.copy(file, inputs)

    ours = (*FOLDLEX, "cluster", inputs, "-o", work / "out_cluster.tsv")
    runs = {"foldlex": ours, "foldlex, ADDI-S": (*ours, "--method=addi-s")}
    if shutil.which("foldseek"):
        runs["foldseek"] = ("foldseek", "easy-cluster", inputs, work / "out", work / "tmp")
    seconds = {}
    for name, command in runs.items():
        seconds[name] = timed(name, *command, "--threads", threads)
        scores = evaluate_clusters(work / "out_cluster.tsv", known)
        print("   ", ", ".join(f"{level} {score.f1:.3f}" for (_, level), score in scores.items()))
    if "foldseek" in seconds:
        wall, cpu = seconds["foldlex"] / seconds["foldseek"]
        print(f"foldlex takes {wall:.2f} of Foldseek's wall time, and {cpu:.2f} of its CPU")


def cluster_command(rows: pd.DataFrame, work: Path, threads: int) -> tuple:
    """Write `rows` as an input; the command that clusters them into `work`/out.parquet."""
    rows[["id", "sequence", "ca"]].to_parquet(table := work / "in.parquet")
    return *FOLDLEX, "cluster", table, "-o", work / "out.parquet", "--threads", threads


@main.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.option("--threads", default=2)
@click.pass_obj
def scope(work: Path, table: Path, threads: int) -> None:
    """F1 on SCOPe40's `test` rows that have a family, and how the time grows with the set."""
    rows = pd.read_parquet(table)
    sets = {
        "test": rows[rows.in_scope40 & (rows.split == "test") & ~rows.sccs.str.endswith(".0")],
        "a quarter": rows.sample(frac=0.25, random_state=0),
        "all": rows,
    }
    seconds = {}
    for name, some in sets.items():
        command = cluster_command(some, work, threads)
        seconds[name] = timed(f"{name}, {len(some):,}", *command)
        scores = evaluate_clusters(work / "out.parquet", some.set_index("id").sccs.to_dict())
        print("   ", ", ".join(f"{level} {score.f1:.3f}" for (_, level), score in scores.items()))
    wall, cpu = seconds["all"] / seconds["a quarter"]
    print(f"Four times the domains take {wall:.1f} times as long, and {cpu:.1f} times the CPU")


@main.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.option("--count", default=10_000)
@click.option("--threads", default=2)
@click.pass_obj
def one_family(work: Path, table: Path, count: int, threads: int) -> None:
    """Time one large family beside as many domains of all kinds, of about the same lengths.

    The family is SCOPe's globins, copied with 0.3 Å of noise to make up the number.
    """
    rows, rng = pd.read_parquet(table), np.random.default_rng(0)
    globins = rows[rows.sccs == "a.1.1.2"].sample(count, replace=True, random_state=0)
    noisy = [ca + rng.normal(0, 0.3, len(ca)).astype(np.float32) for ca in globins.ca]
    like_length = rows[rows.sequence.str.len().between(100, 200)]
    for name, some in (
        ("one family", globins.assign(id=np.arange(count).astype(str), ca=noisy)),
        ("all kinds", like_length.sample(count, random_state=0)),
    ):
        command = cluster_command(some, work, threads)
        timed(name, *command)
        found = pd.read_parquet(work / "out.parquet").groupby("level", sort=False).cluster.nunique()
        print("   ", found.to_dict())


@main.command()
@click.argument("structures", type=options.EXISTING)
@click.option("--count", default=100_000)
@click.option("--threads", default=2)
@click.pass_obj
def copies(work: Path, structures: Path, count: int, threads: int) -> None:
    """Time both programs on bent and trimmed copies of STRUCTURES, as PDB files of Cα atoms."""
    write_copies(structures, count, inputs := work / "inputs")
    ours = (*FOLDLEX, "cluster", inputs, "-o", work / "out.tsv")
    theirs = ("foldseek", "easy-cluster", inputs, work / "out", work / "tmp")
    seconds = timed("foldlex", *ours, "--threads", threads)
    wall, cpu = timed("foldseek", *theirs, "--threads", threads) / seconds
    print(f"Foldseek takes {wall:.1f} times as long, and {cpu:.1f} times the CPU")


@main.command()
@click.argument("structures", type=options.EXISTING)
@click.option("--threads", default=2)
@click.pass_obj
def redundancy(work: Path, structures: Path, threads: int) -> None:
    """Time the removal of redundancy from copies of 100 chains of 80 to 150 residues.

    Each copy has 0.3 Å of noise.
    """
    frame = read_structures(structures).to_frame().query("80 <= length <= 150")[:100]
    rng = np.random.default_rng(0)
    for count in (2000, 20_000):
        copies = frame[["sequence", "ca"]].sample(count, replace=True, random_state=rng)
        noisy = [ca + rng.normal(0, 0.3, len(ca)).astype(np.float32) for ca in copies.ca]
        copies.assign(id=np.arange(count).astype(str), ca=noisy).to_parquet(work / "in.parquet")
        limits = ("--min-tm=0.9", "--coverage=0.9", f"--threads={threads}")
        command = ("cluster", work / "in.parquet", "-o", work / "out.parquet", *limits)
        timed(f"{count:,} chains", *FOLDLEX, *command)
        print("   ", pd.read_parquet(work / "out.parquet").cluster.nunique(), "representatives")


@main.command()
@click.option("--shift", default=0.3)
@click.pass_obj
def scale(work: Path, shift: float) -> None:
    """Time ADDI-S on planted groups of 100 items, and measure how well it finds them.

    Each item lists 70 strong neighbours in its group, and 30 weak ones anywhere.
    """
    rng = np.random.default_rng(0)
    for count in (10_000, 100_000):
        query = np.repeat(np.arange(count, dtype=np.int32), 100)
        in_group = np.resize(np.arange(100) < 70, len(query))
        target = rng.integers(count, size=len(query), dtype=np.int32)
        target[in_group] = query[in_group] // 100 * 100 + target[in_group] % 100
        score = (0.6 * in_group + 0.4 * rng.random(len(query))).astype(np.float32)
        pd.DataFrame({"query": query, "target": target, "score": score}).to_parquet(work / "in.pq")
        command = ("cluster-table", work / "in.pq", f"--shift={shift}", "-o", work / "out.parquet")
        timed(f"{count:,} items", *FOLDLEX, *command)
        planted = {str(item): str(item // 100) for item in range(count)}
        (score,) = evaluate_clusters(work / "out.parquet", planted).values()
        print(f"    B-cubed F1 {score.f1:.3f}")


if __name__ == "__main__":
    main()
