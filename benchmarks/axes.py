"""Do the map's axes follow length, secondary structure and the direction of strands?

python benchmarks/axes.py STRUCTURES [--labels SCOPE_LABELS]
"""

import click
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from foldlex.labels import read_labels
from foldlex.lff.codebook import AXES
from foldlex.lff.inputs import with_windows
from foldlex.lff.mapping import map_structures
from foldlex.lff.profiles import profile_structures
from foldlex.lff.settings import CodebookSettings
from foldlex.structures.reading import read_structures

RUNG = 6.0  # Cα atoms that face each other across a sheet are nearer than this, in Å.
FEWEST_RUNGS = 10


def describe(ca: np.ndarray) -> dict[str, float]:
    """Secondary structure from Cα distances alone.

    A helical residue is near those three and four on. A rung of a sheet is a pair of extended
    residues in contact whose neighbours are in contact too, in the same or in opposite order.
    """
    distances = cdist(ca, ca)
    three, four = distances.diagonal(3)[:-1], distances.diagonal(4)
    helical = (np.abs(three - 5.2) < 0.6) & (np.abs(four - 6.2) < 0.7)
    extended = distances.diagonal(2) > 5.9
    near = distances < RUNG
    rungs = np.triu(near[1:-1, 1:-1] & np.outer(extended, extended), 3)
    parallel = rungs & near[:-2, :-2] & near[2:, 2:]
    antiparallel = rungs & near[:-2, 2:] & near[2:, :-2]
    paired = parallel | antiparallel
    strand = (paired.any(axis=0) | paired.any(axis=1)).mean()
    return {
        "length": len(ca),
        "strand − helix share": strand - helical.mean(),
        "parallel share of rungs": (
            parallel.sum() / paired.sum() if paired.sum() >= FEWEST_RUNGS else np.nan
        ),
    }


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True))
@click.option("--labels", type=click.Path(exists=True))
@click.option("--seed", default=0)
def main(data: str, labels: str | None, seed: int) -> None:
    structures = with_windows(read_structures(data), 10)
    profiles = profile_structures(structures, settings=CodebookSettings(seed=seed))
    places = map_structures(profiles)[list(AXES)]
    traces = structures.traces()
    features = pd.DataFrame(map(describe, np.split(traces.ca, traces.offsets[1:-1])))
    print("Spearman's ρ")
    table = pd.DataFrame(
        {axis: features.corrwith(places[axis], method="spearman") for axis in AXES}
    )
    print(table.assign(structures=features.count()).round(2))
    shares = np.square(places).sum() / np.square(profiles.values).sum()
    print("share of the scatter:", shares.astype(float).round(3).to_dict())
    if labels:
        known = read_labels(labels)
        rows = known.rows_of(structures.ids)
        classes = np.where(rows >= 0, np.array(known.levels["class"])[rows], "")
        print(features.groupby(classes).median().round(2))
        for axis, pair in (("axis2", ["a", "b"]), ("axis3", ["c", "d"])):
            either = np.isin(classes, pair)
            area = roc_auc_score(classes[either] == pair[0], places[axis][either])
            print(f"{axis} tells class {pair[0]} from {pair[1]}: AUC {max(area, 1 - area):.3f}")


if __name__ == "__main__":
    main()
