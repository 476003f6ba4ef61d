"""Do the map's axes follow length, secondary structure and the direction of strands?

python benchmarks/axes.py STRUCTURES [--labels SCOPE_LABELS]
"""

import click
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from foldlex.domains.reading import read_structures
from foldlex.evaluate.sweep.secondary import secondary_structure
from foldlex.lff.codebook import AXES
from foldlex.lff.mapping import map_structures
from foldlex.lff.profiles import profile_structures
from foldlex.lff.sampling import with_windows
from foldlex.lff.settings import CodebookSettings
from foldlex.structures.labels import read_labels

FEWEST_RUNGS = 10


def describe(ca: np.ndarray) -> dict[str, float]:
    found = secondary_structure(ca)
    return {
        "length": len(ca),
        "strand − helix share": found.strand - found.helix,
        "parallel share of rungs": (
            found.parallel_rungs / found.rungs if found.rungs >= FEWEST_RUNGS else np.nan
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
