"""The measures of `foldlex evaluate-topology`, for labels that other programs predicted.

    python benchmarks/topology_peers.py LABELLED.parquet COLUMN...

Each COLUMN of the table holds one program's labels, a letter a residue.
"""

import argparse
from pathlib import Path

from foldlex.io.tables import read_parquet
from foldlex.sequences.annotated import LABEL_OF
from foldlex.sequences.topology.training.labelled import read_labelled
from foldlex.sequences.topology.training.measures import Prediction, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("columns", nargs="+")
    given = parser.parse_args()
    known, letters = read_labelled(given.table), str.maketrans(LABEL_OF)
    for name, lines in read_parquet(given.table, given.columns).to_pydict().items():
        rows = measure(known, [Prediction(line.translate(letters)) for line in lines]).to_pylist()
        figures = (f"{r['measure']} {r['value']:.3f}" for r in rows if r["value"] is not None)
        print(f"{name}:", ", ".join(figures))


if __name__ == "__main__":
    main()
