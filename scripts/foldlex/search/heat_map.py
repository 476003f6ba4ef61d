"""Draw a matrix as a heat map, with like structures side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from foldlex.core.errors import InputError
from foldlex.core.types import Float64s, Floats, Rows
from foldlex.search.matrix_settings import MatrixSettings, Measure

if TYPE_CHECKING:
    import pandas as pd

MAX_NAMED = 150  # With more rows, the ids would be too small to read.
MAX_NAME_LENGTH = 30
_TITLES = {
    "tm": "TM-score, by the row's length",
    "tm_confident": "TM-score of confident residues, by the row's length",
    "rmsd": "RMSD (Å)",
    "lddt": "lDDT, with the row as the reference",
    "coverage": "coverage of the row",
}


def draw_matrix(matrix: "pd.DataFrame", measure: Measure = MatrixSettings.measure) -> Figure:
    """Draw a data frame from `comparison_matrix` as a clustered heat map."""
    MatrixSettings(measure)
    if matrix.empty or list(matrix.index) != list(matrix.columns):
        raise InputError("a matrix needs the same ids in its index as in its columns")
    return clustered_heat_map(matrix.to_numpy(float), list(map(str, matrix.index)), measure)


def clustered_heat_map(values: Floats, ids: Sequence[str], measure: Measure) -> Figure:
    """A heat map in the order of an average-linkage tree, which is drawn above it."""
    count, is_distance = len(ids), measure == "rmsd"
    inches = float(np.clip(4 + 0.1 * count, 6, 19)) if count <= MAX_NAMED else 10
    figure = Figure((inches + 1, inches + 0.5), layout="compressed")
    above, panel = figure.subplots(2, height_ratios=(1, 8), sharex=True)
    above.set_axis_off()
    order = _draw_tree(above, _merges(values, is_distance)) if count > 1 else np.arange(count)

    colours, highest = ("viridis_r", None) if is_distance else ("viridis", 1)
    cells = values[np.ix_(order, order)]
    image = panel.imshow(cells, colours, vmin=0, vmax=highest, aspect="auto")
    figure.colorbar(image, ax=panel, label=_TITLES.get(measure, measure), shrink=0.6)
    names = [_shortened(ids[row]) for row in order] if count <= MAX_NAMED else []
    style = {"size": 9 if count <= 25 else 6.5, "parse_math": False}  # Ids are text, $ and all.
    panel.set_xticks(range(len(names)), names, rotation=90, **style)
    panel.set_yticks(range(len(names)), names, **style)
    return figure


def _merges(values: Floats, is_distance: bool) -> Float64s:
    """SciPy's linkage of the mean of each pair's two cells. An empty cell counts as the worst."""
    means = (squareform(values, checks=False) + squareform(values.T, checks=False)) / 2
    distances = np.maximum(means if is_distance else 1 - means, 0)
    return linkage(np.nan_to_num(distances, nan=np.nanmax(distances, initial=1)), "average")


def _draw_tree(panel: Axes, merges: Float64s) -> Rows:
    """Draw the tree, and return its leaves from left to right. SciPy's fails on a deep tree."""
    order = leaves_list(merges)
    places, heights, lines = np.argsort(order).tolist(), [0.0] * len(order), []
    for left, right, height, _ in merges.tolist():
        (x0, y0), (x1, y1) = ((places[int(node)], heights[int(node)]) for node in (left, right))
        lines.append([(x0, y0), (x0, height), (x1, height), (x1, y1)])
        places.append((x0 + x1) / 2)
        heights.append(height)
    panel.add_collection(LineCollection(lines, colors="0.25", linewidths=0.7))
    panel.set_ylim(0, 1.05 * max(heights) or 1)
    return order


def _shortened(id_: str) -> str:
    """Ids often differ only at their ends, so the middle is left out."""
    half = MAX_NAME_LENGTH // 2
    return id_ if len(id_) <= MAX_NAME_LENGTH else f"{id_[:half]}…{id_[1 - half :]}"
