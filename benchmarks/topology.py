"""`foldlex topology` beside pyTMHMM, each as a whole process on one core.

    python benchmarks/topology.py PROTEOME.fasta

pyTMHMM is found on PATH. Its own command parses its model again for each protein and writes
three files for each, so it is called at its fastest instead: through its API, with the model
parsed once and no posteriors. It cannot read letters beyond the 20, which become A.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from foldlex.sequences.fasta import read_fasta

PEER = """
import re, sys
from pyTMHMM.api import DEFAULT_MODEL, parse, predict
from pyTMHMM.utils import load_fasta_file

model = parse(DEFAULT_MODEL)[1]
with open(sys.argv[1]) as fasta, open(sys.argv[2], "w") as out:
    for entry in load_fasta_file(fasta):
        sequence = re.sub("[^ACDEFGHIKLMNPQRSTVWY]", "A", entry.sequence)
        print(entry.id, predict(sequence, model, compute_posterior=False), file=out)
"""


def timed(command, **environment):
    """Wall and CPU seconds."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, env={**os.environ, **environment}, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path)
    fasta = parser.parse_args().fasta
    peer = shutil.which("pyTMHMM") or sys.exit("pyTMHMM is not on PATH")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    residues = sum(len(record.sequence) for record in read_fasta(fasta))
    with TemporaryDirectory() as folder:
        ours = [sys.executable, "-m", "foldlex", "topology", fasta, "-o", f"{folder}/t.parquet"]
        cache = {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONDONTWRITEBYTECODE": ""}
        times = {"foldlex, first call": timed(ours, **cache)}
        repeats = [timed(ours, **cache) for _ in range(5)]
        times["foldlex"] = tuple(map(statistics.median, zip(*repeats, strict=True)))
        times["pyTMHMM"] = timed([Path(peer).with_name("python"), "-c", PEER, fasta, f"{folder}/p"])
    peer_wall, peer_cpu = times["pyTMHMM"]
    for name, (wall, cpu) in times.items():
        print(
            f"{name:20} {wall:6.2f} s, {peer_wall / wall:5.1f}×;"
            f" CPU {cpu:6.2f} s, {peer_cpu / cpu:5.1f}×, {residues / cpu:,.0f} residues a second"
        )


if __name__ == "__main__":
    main()
