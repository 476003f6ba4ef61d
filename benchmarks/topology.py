"""`foldlex topology` beside pyTMHMM, each as a whole process on one core.

    python benchmarks/topology.py PROTEOME.fasta

pyTMHMM is found on PATH. Its own command parses its model again for each protein and writes
three files for each, so it is called at its fastest instead: through its API, with the model
parsed once and no posteriors. It cannot read letters beyond the 20, which become A.
"""

import argparse
import os
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import FOLDLEX, timed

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path)
    fasta = parser.parse_args().fasta
    peer = shutil.which("pyTMHMM") or sys.exit("pyTMHMM is not on PATH")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    residues = sum(len(record.sequence) for record in read_fasta(fasta))
    with TemporaryDirectory() as folder:
        ours = [*FOLDLEX, "topology", fasta, "-o", f"{folder}/t.parquet"]
        cache = {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONDONTWRITEBYTECODE": ""}
        times = {"foldlex, first call": timed(*ours, **cache)}
        repeats = [timed(*ours, **cache) for _ in range(5)]
        times["foldlex"] = tuple(map(statistics.median, zip(*repeats, strict=True)))
        times["pyTMHMM"] = timed(Path(peer).with_name("python"), "-c", PEER, fasta, f"{folder}/p")
    peer_wall, peer_cpu, _ = times["pyTMHMM"]
    for name, (wall, cpu, _) in times.items():
        print(
            f"{name:20} {wall:6.2f} s, {peer_wall / wall:5.1f}×;"
            f" CPU {cpu:6.2f} s, {peer_cpu / cpu:5.1f}×, {residues / cpu:,.0f} residues a second"
        )


if __name__ == "__main__":
    main()
