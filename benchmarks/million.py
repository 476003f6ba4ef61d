"""Index, cluster and search a million domains: real ones, and bent and trimmed copies of them.

    python benchmarks/million.py scope95.parquet --folder /scratch/million

Run again on the same folder, it skips the steps that are done. Disk is what a step adds at its
peak, with its temporary files, which it finds in Linux's /proc.
"""

import os
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scale import bent_copy
from timing import FOLDLEX, timed

from foldlex.cli import options
from foldlex.evaluate.clusters import evaluate_clusters

GROUP_ROWS, SINGLE_QUERIES = 4096, 7


def write_set(table: Path, count: int, path: Path) -> None:
    """The real domains, and then one copy of each in turn; and beside them, some as queries."""
    real, rng = pd.read_parquet(table).sort_values("id"), np.random.default_rng(0)
    queries = real[["id", "sequence", "ca"]].sample(100, random_state=0)
    queries.to_parquet(path.with_name("queries.parquet"))
    for row in range(SINGLE_QUERIES):
        queries.iloc[[row]].to_parquet(path.with_name(f"query{row}.parquet"))
    schema = pa.schema({"id": pa.string(), "sequence": pa.string(), "ca": pa.list_(pa.float32())})
    originals = list(real[schema.names].itertuples(index=False))

    def row(number: int) -> dict:
        copy, original = divmod(number, len(originals))
        id_, sequence, ca = originals[original]
        if copy:
            moved, kept = bent_copy(ca.reshape(-1, 3), rng)
            sequence, ca = sequence[kept], moved[kept].round(3).astype(np.float32).ravel()
        return {"id": f"{copy:03d}_{id_}", "sequence": sequence, "ca": ca}

    with pq.ParquetWriter(
        partial := path.with_suffix(".tmp"), schema, use_dictionary=False
    ) as file:
        for first in range(0, count, GROUP_ROWS):
            rows = list(map(row, range(first, min(first + GROUP_ROWS, count))))
            file.write_table(pa.Table.from_pylist(rows, schema))
    partial.rename(path)


def bytes_in(folder: Path) -> int:
    """Of its files, and of the deleted ones there that some process still has open."""
    files = {}
    for path in (*folder.rglob("*"), *Path("/proc").glob("[0-9]*/fd/*")):
        with suppress(OSError):
            if folder in path.parents or folder in path.readlink().parents:
                files[path.stat().st_ino] = path.stat().st_blocks * 512
    return sum(files.values())


def step(name: str, folder: Path, *words: object) -> None:
    """Run a command unless it has been run, and print what it cost."""
    record, sizes, done = folder / f"{name}.txt", [bytes_in(folder)], threading.Event()

    def watch() -> None:
        while not done.wait(10):
            sizes.append(bytes_in(folder))

    if not record.exists():
        threading.Thread(target=watch, daemon=True).start()
        cost = timed(*FOLDLEX, *words)
        done.set()
        kept = bytes_in(folder) - sizes[0]
        peak = max(max(sizes) - sizes[0], kept)
        record.write_text(f"{name:14}{cost}, disk {peak / 1e9:.2f} GB, {kept / 1e9:.2f} GB kept")
    print(record.read_text(), flush=True)


@click.command(help=__doc__)
@click.argument("table", type=options.EXISTING_FILE)
@click.option("--folder", type=click.Path(path_type=Path, resolve_path=True), required=True)
@click.option("--domains", default=1_000_000)
@click.option("--threads", default=2)
def main(table: Path, folder: Path, domains: int, threads: int) -> None:
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    os.environ["TMPDIR"] = str(folder / "tmp")
    if not (structures := folder / "structures.parquet").exists():
        with ProcessPoolExecutor(1) as pool:  # A command's peak memory starts from this process's.
            pool.submit(write_set, table, domains, structures).result()
    index, clusters, cores = folder / "index", folder / "clusters.parquet", f"--threads={threads}"
    step("index", folder, "index", structures, "-o", index, cores)
    step("cluster", folder, "cluster", index, "-o", clusters, cores)
    against = index, "-o", folder / "hits.tsv", cores
    costs = [timed(*FOLDLEX, "search", one, *against) for one in sorted(folder.glob("query?.*"))]
    print(f"{'one query':14}{sorted(costs)[SINGLE_QUERIES // 2]} (the median)", flush=True)
    step("100 queries", folder, "search", folder / "queries.parquet", *against)

    members = pd.read_parquet(clusters, columns=["level", "id", "cluster"])
    print("Clusters:", members.groupby("level").cluster.nunique().to_dict())
    members = members[members.id.str.startswith("000_")].assign(id=lambda rows: rows.id.str[4:])
    labels = pd.read_parquet(table, columns=["id", "sccs"]).set_index("id").sccs.to_dict()
    scores = evaluate_clusters(members, labels)
    print("F1 of the real ones:", {level: round(s.f1, 3) for (_, level), s in scores.items()})


if __name__ == "__main__":
    main()
