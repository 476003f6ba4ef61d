"""The peak memory of the jobs that work on a whole set, search and clustering aside.

    python benchmarks/memory.py scop40.parquet --folder /scratch/memory --structures 1000000

The set is exact copies of 500 domains, under new ids and with a pLDDT. The workflow runs on the
originals, and its tables are repeated, so that a million need not be aligned. The cost of the
other jobs is in scale.py and million.py.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from timing import FOLDLEX, timed

from foldlex import read_structures
from foldlex.core.parallel import batches_of
from foldlex.io.tables import BATCH_ROWS

ORIGINALS = 500
ONE_CORE = "--threads=1"
HITS_A_GROUP = 250_000  # Of a Parquet file, as the search writes them.
REPORTED = ("structures", "profiles", "map", "layout", "hits", "clusters")
SUMMARISED = ("structures", "domains", "hits", "clusters")
ID_COLUMNS = {
    *("id", "structure", "domain", "query", "target"),
    *("representative", "next_representative"),
}


def run_originals(data: Path, folder: Path) -> Path:
    results, originals = folder / "originals", folder / "originals.parquet"
    if not (results / "provenance.json").exists():
        structures = read_structures(data)
        rows = np.random.default_rng(0).permutation(len(structures))[:ORIGINALS]
        table = structures.take(rows).table.select(["id", "sequence", "ca"])
        plddt = [np.full(len(each), 90, np.float32) for each in table["sequence"].to_pylist()]
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.append_column("plddt", pa.array(plddt)), originals)
        timed(*FOLDLEX, "run", originals, "-o", results)
    return results


def copy_of(table: pa.Table, number: int) -> pa.Table:
    """Each copy has clusters of its own."""
    for place, name in enumerate(table.column_names):
        if name in ID_COLUMNS:
            column = pc.binary_join_element_wise(f"copy{number:05d}", table[name], "-")
        elif name == "cluster":
            column = pc.add(table[name], number * ORIGINALS).cast(table[name].type)
        else:
            continue
        table = table.set_column(place, table.field(name), column)
    return table


def write_copies(results: Path, count: int, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in {*REPORTED, *SUMMARISED}:
        table = pq.read_table(results / f"{name}.parquet")
        copies = (copy_of(table, number) for number in range(count // ORIGINALS))
        options = {"use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(folder / f"{name}.parquet", table.schema, **options) as writer:
            for batch in batches_of(copies, len, HITS_A_GROUP if name == "hits" else BATCH_ROWS):
                writer.write_table(pa.concat_tables(batch))
    shutil.copy(results / "codebook.parquet", folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="Domains, as any INPUT of foldlex.")
    parser.add_argument("--folder", type=Path, required=True, help="For the copies and results.")
    parser.add_argument("--structures", type=int, nargs="+", default=[100_000, 1_000_000])
    given = parser.parse_args()
    results = run_originals(given.data, given.folder)
    for count in given.structures:
        folder = given.folder / str(count)
        write_copies(results, count, folder)
        table, made = folder / "structures.parquet", folder / "made"
        inputs = [f"--input={name}={folder / name}.parquet" for name in (*REPORTED, "codebook")]
        inputs.append(f"--input=index={made / 'index'}")
        joined = [f"--input={name}={folder / name}.parquet" for name in SUMMARISED]
        shutil.rmtree(made, ignore_errors=True)
        for words in (
            ["read", table, "-o", made / "read.parquet", ONE_CORE],
            ["summarise", *joined, "--findings", made / "findings.txt", "-o", made / "summary.tsv"],
            ["similarity", folder / "profiles.parquet", "-o", made / "similar.parquet", ONE_CORE],
            ["index", table, "-o", made / "index", ONE_CORE],
            ["layout", made / "index", "-o", made / "layout.parquet", ONE_CORE],
            ["report", *inputs, "-o", made / "report.html", ONE_CORE],
            ["figures", *inputs, "-o", made, ONE_CORE],
        ):
            print(f"{count:10,} {words[0]:12}{timed(*FOLDLEX, *words)}", flush=True)


if __name__ == "__main__":
    main()
