"""Time the smallest jobs beside an earlier release: the workflow on one structure, and one query.

    python benchmarks/small_jobs.py EARLIER_CLONE

The two take turns. Each figure is the median of the rounds after the first, which compiles.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from timing import FOLDLEX, Cost, timed

CLONE = Path(__file__).parents[1]
FILES = CLONE / "resources/structures/files"


def one_round(clone: Path, folder: Path) -> dict[str, Cost]:
    def foldlex(*words: object) -> Cost:
        return timed(*FOLDLEX, *words, PYTHONPATH=str(clone.absolute() / "scripts"))

    if not (index := folder / "index").exists():
        foldlex("index", FILES, "-o", index)
    out = Path(tempfile.mkdtemp(dir=folder))
    return {
        "run": foldlex("run", FILES / "1a8o_A.cif.gz", "-o", out / "results"),
        "search": foldlex("search", FILES / "2hhb_A.pdb.gz", index, "-o", out / "hits.tsv"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("earlier", type=Path, help="A clone at the release to compare with.")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as today, tempfile.TemporaryDirectory() as earlier:
        sides = (CLONE, Path(today)), (given.earlier, Path(earlier))
        rounds = [[one_round(*side) for side in sides] for _ in range(given.rounds + 1)][1:]
    for command in ("run", "search"):
        for clock in ("cpu", "wall"):
            now, before = (
                statistics.median(getattr(costs[command], clock) for costs in side)
                for side in zip(*rounds, strict=True)
            )
            print(f"{command:7}{clock:5}{now:6.2f} s against {before:5.2f} s: {now / before:.2f}×")


if __name__ == "__main__":
    main()
