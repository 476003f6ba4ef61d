"""Run the whole workflow on perturbed copies of some domains, and print what each job cost.

    python benchmarks/scale.py scop40.parquet --folder /scratch/scale --structures 10000 40000

The copies are PDB files of Cα atoms, each bent and trimmed in its own way. Run again on the same
folder, it carries on where it stopped, and prints the costs of the jobs that are done.
"""

import argparse
import json
import os
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from Bio.SeqUtils import seq3
from timing import FOLDLEX, Cost, timed

from foldlex import read_structures

READING, FINDING = ("read_part", "read"), ("score", "search")
RULE_OF_COMMAND = {"read-join": "read", "map": "place_on_map", "finish-run": "provenance"}

# Each job's Python imports this as it starts. Snakemake's own benchmarks only take samples.
SITECUSTOMIZE = """
import atexit, json, os, pathlib, resource, sys, time, zlib

def write_costs(start):
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    megabytes = max(usage.ru_maxrss for usage in usages) * 1024 / 1e6
    name = f"{sys.argv[1]}.{zlib.crc32(repr(sys.argv).encode())}.json"
    costs = [time.monotonic() - start, cpu, megabytes]
    pathlib.Path(__file__).with_name(name).write_text(json.dumps(costs))

if "FOLDLEX_PYTHON" in os.environ and sys.orig_argv[2:4] == ["-m", "foldlex"]:
    atexit.register(write_costs, time.monotonic())
"""
LINE = "ATOM  {0:5d}  CA  {1} A{0:4d}    {2:24}  1.00 20.00           C  \n"


def pdb_numbers(values: np.ndarray) -> np.ndarray:
    """(n, 24) characters for (n, 3) coordinates from 100 to 999.999 Å, with no loop over them."""
    powers = 10 ** np.array([0, 5, 4, 3, 0, 2, 1, 0])
    text = np.rint(values * 1000).astype(np.int32)[..., None] // powers % 10 + ord("0")
    text[..., 0], text[..., 4] = ord(" "), ord(".")
    return text.reshape(len(values), -1)


def bent_copy(ca: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, slice]:
    """New coordinates, and the residues to keep: all but up to a twentieth at each end."""
    # Waves 60 Å long bend the fold by about 1 Å, and leave bonds nearly as they are.
    waves = np.sin(ca @ rng.normal(0, 0.06, (3, 3)) + rng.uniform(0, 2 * np.pi, 3))
    moved = ca + 0.8 * waves + rng.normal(0, 0.05, ca.shape)
    start, end = rng.integers(0, len(ca) // 20 + 1, 2)
    return moved, slice(start, len(ca) - end)


def write_copies(data: Path, count: int, folder: Path) -> None:
    table = read_structures(data).table
    rng = np.random.default_rng(0)
    for first, row in enumerate(rng.permutation(len(table))[:count]):
        ca = np.array(table["ca"][row].values, float).reshape(-1, 3)
        ca += 500 - ca.mean(axis=0)
        letters = enumerate(table["sequence"][row].as_py(), 1)
        text = "".join(LINE.format(k, seq3(a, undef_code="UNK").upper(), "") for k, a in letters)
        lines = np.frombuffer(text.encode(), np.uint8).reshape(len(ca), -1).copy()
        for number in range(first, count, len(table)):
            moved, kept = bent_copy(ca, rng)
            lines[:, 30:54] = pdb_numbers(np.clip(moved, 100, 999))
            path = folder / f"{number // 1000:05d}" / f"copy{number}.pdb"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(lines[kept].tobytes() + b"END\n")


class Measured:
    """One run: each rule's jobs, added up."""

    def __init__(self, count: int, results: Path) -> None:
        self.count, self.jobs = count, defaultdict(list)
        costs = results.with_name("costs").glob("*.json")
        for path in sorted(costs, key=lambda path: path.stat().st_mtime):
            command = path.name.partition(".")[0]
            rule = RULE_OF_COMMAND.get(command, command.replace("-", "_"))
            self.jobs[rule].append(Cost(*json.loads(path.read_bytes())))
        hits = results / "hits.parquet"
        self.hits = pq.read_metadata(hits).num_rows if hits.exists() else 0
        sizes = {path: path.stat().st_size for path in results.rglob("*") if path.is_file()}
        self.bytes = sum(sizes.values())
        self.pair_bytes = sum(
            size for path, size in sizes.items() if path == hits or "-self-" in path.name
        )

    def cpu(self, rules: tuple[str, ...] | set[str]) -> float:
        return sum(job.cpu for rule in rules for job in self.jobs.get(rule, ()))

    def megabytes(self, rule: str) -> float:
        return max((job.megabytes for job in self.jobs.get(rule, ())), default=0)

    @property
    def a_structure(self) -> float:
        return self.cpu(READING) / self.count

    @property
    def a_hit(self) -> float:
        return self.cpu(FINDING) / self.hits if self.hits else float("nan")

    def show(self) -> None:
        for rule, jobs in self.jobs.items():
            total = Cost(sum(job.wall for job in jobs), self.cpu((rule,)), self.megabytes(rule))
            print(f"  {rule:18}{len(jobs):3} job{'s' if jobs[1:] else ' '} {total}")
        print(
            f"  All jobs: {self.cpu(set(self.jobs)):,.0f} s CPU; {self.bytes / 1e6:,.0f} MB on disk"
        )
        print(f"  Of that, hits and stored scores: {self.pair_bytes / 1e6:,.0f} MB")
        print(f"  Reading: {1e3 * self.a_structure:.3f} ms CPU a structure")
        print(f"  Searching: {1e6 * self.a_hit:.1f} µs CPU a hit, for {self.hits:,} hits")


def measure(data: Path, count: int, folder: Path, cores: str, settings: list[str]) -> None:
    files, results, made = (folder / str(count) / name for name in ("files", "results", "made"))
    if not made.exists():
        write_copies(data, count, files)
        made.touch()
    command = [*FOLDLEX, "run", files, "-o", results, "--cores", cores]
    command += ["--config", *settings] if settings else []
    log, start = results.with_name("log.txt"), time.perf_counter()
    print(f"{count:,} structures; see {log} for progress", flush=True)
    costs = results.with_name("costs")
    costs.mkdir(exist_ok=True)
    (costs / "sitecustomize.py").write_text(SITECUSTOMIZE)
    path = os.pathsep.join(filter(None, [str(costs.absolute()), os.getenv("PYTHONPATH")]))
    with log.open("a") as output:
        environment = os.environ | {"PYTHONPATH": path}
        status = subprocess.run(command, stdout=output, stderr=output, env=environment).returncode
    print(f"  {'FAILED after' if status else 'Took'} {time.perf_counter() - start:,.0f} s")
    Measured(count, results).show()
    if not status:
        print(f"  With nothing to do: {timed(*command)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="Domains, as any INPUT of foldlex.")
    parser.add_argument("--folder", type=Path, required=True, help="For the copies and results.")
    parser.add_argument("--structures", type=int, nargs="+", default=[10_000, 40_000])
    parser.add_argument("--cores", default="all")
    parser.add_argument("--config", nargs="+", default=[], help="Settings for the workflow.")
    given = parser.parse_args()
    # A small run first, so that no measured job compiles a kernel.
    counts = [300, *sorted(set(given.structures) - {300})]
    for count in counts:
        measure(given.data, count, given.folder, given.cores, given.config)


if __name__ == "__main__":
    main()
