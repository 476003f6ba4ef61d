"""TM-scores beside TM-align's: how close they come, and how quickly a matrix is made.

python benchmarks/tm_scores.py accuracy DATA
python benchmarks/tm_scores.py speed DATA domains|designs

DATA is a folder with scope95.parquet, designs.parquet and predicted_models.parquet. TMalign has to
be on PATH. Accuracy is measured on the `test` folds, and on the odd rows of the other two tables:
the even ones served to choose the settings.
"""

import re
import resource
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import click
import numpy as np
import pandas as pd
from timing import FOLDLEX, timed

from foldlex import compare_structures, comparison_matrix, search_structures

TOLERANCE, ALIKE = 0.03, 0.5
data_folder = click.argument("data", type=click.Path(exists=True, path_type=Path))


def domains(data: Path) -> pd.DataFrame:
    """SCOPe40's test domains in a random order, with their `fold`."""
    rows = pd.read_parquet(data / "scope95.parquet").query("in_scope40 and split == 'test'")
    return rows.assign(fold=rows.sccs.str.extract(r"(\w\.\d+)")[0]).sample(frac=1, random_state=0)


def write_traces(rows: pd.DataFrame, folder: Path) -> list[Path]:
    """A PDB file of Cα atoms for each row, whose names sort as the rows do."""
    paths = [folder / f"{row:04}.pdb" for row in range(len(rows))]
    for path, ca in zip(paths, rows.ca, strict=True):
        lines = (
            f"ATOM  {n:5d}  CA  ALA A{n:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           C\n"
            for n, (x, y, z) in enumerate(ca.reshape(-1, 3), 1)
        )
        path.write_text("".join(lines))
    return paths


def tm_align_pairs(paths: list[Path]) -> np.ndarray:
    """(pairs, 2) TM-align's two scores for every two files, in the order of `combinations`."""
    scores = []
    for pair in combinations(paths, 2):
        said = subprocess.run(["TMalign", *pair], capture_output=True, text=True, check=True).stdout
        scores.append(re.findall(r"TM-score= *([\d.]+) \(if normalized", said))
    return np.array(scores, float)


def tm_align_rows(rows: pd.DataFrame) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        return tm_align_pairs(write_traces(rows, Path(folder)))


def pairs_of(matrix: pd.DataFrame) -> np.ndarray:
    """(pairs, 2) the two cells of each pair, in the order of `combinations`."""
    above = np.triu_indices(len(matrix), 1)
    return np.column_stack([matrix.to_numpy()[above], matrix.to_numpy().T[above]])


def report(name: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """A pair is close only if both of its scores are."""
    is_close, is_alike = (ours >= theirs - TOLERANCE).all(axis=1), theirs.max(axis=1) >= ALIKE
    for kind, rows in ((f"{ALIKE} or more", is_alike), ("lower", ~is_alike)):
        if rows.any():
            lead = (ours - theirs)[rows].mean()
            print(f"{name:24}{kind:12}{rows.sum():6} pairs{is_close[rows].mean():8.1%}{lead:+8.3f}")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@data_folder
@click.option("--models", default=100, help="How many pairs of predicted models.")
def accuracy(data: Path, models: int) -> None:
    """The share of pairs within 0.03 of TM-align or above, and our mean lead."""
    folds = [rows.head(4) for _, rows in domains(data).groupby("fold") if len(rows) > 1]
    ours = [pairs_of(comparison_matrix(rows, threads=1).loc[rows.id, rows.id]) for rows in folds]
    report("domains of one fold", np.vstack(ours), np.vstack(list(map(tm_align_rows, folds))))

    rows = pd.read_parquet(data / "predicted_models.parquet").iloc[1::2]
    rows = rows[rows.sequence.str.len() <= 800].set_index("id", drop=False)
    hits = search_structures(rows, evalue=0.01, threads=1).hits.query("query < target")
    hits = hits.sample(models, random_state=0)
    pairs = [rows.loc[list(ids)] for ids in zip(hits["query"], hits.target, strict=True)]
    found = [compare_structures(pair[:1], pair[1:], threads=1).hit for pair in pairs]
    ours = [(hit["qtm"], hit["ttm"]) for hit in found]
    report("related models", np.array(ours), np.vstack(list(map(tm_align_rows, pairs))))


@main.command()
@data_folder
@click.argument("kind", type=click.Choice(["domains", "designs"]))
def speed(data: Path, kind: str) -> None:
    """CPU time for a whole matrix from PDB files, on one thread. TM-align does each pair once."""
    designs = pd.read_parquet(data / "designs.parquet").query("chain == 'A'")
    rows = designs if kind == "designs" else domains(data).head(60)
    with tempfile.TemporaryDirectory() as folder:
        paths, output = write_traces(rows, Path(folder)), Path(folder, "matrix.tsv")
        timed(*FOLDLEX, "matrix", *paths[:3], "-o", output)  # Compiles the kernels.
        cost = timed(*FOLDLEX, "matrix", *paths, "-o", output, "--threads", 1)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        theirs = tm_align_pairs(paths)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        ours = pairs_of(pd.read_csv(output, sep="\t", index_col=0))
    print(f"{len(rows)} {kind}: {cost.cpu:.2f} s, TM-align {cpu:.1f} s, {cpu / cost.cpu:.1f}×")
    is_held_out = np.array(
        [kind == "domains" or i % 2 == j % 2 == 1 for i, j in combinations(range(len(rows)), 2)]
    )
    report(kind, ours[is_held_out], theirs[is_held_out])


if __name__ == "__main__":
    main()
