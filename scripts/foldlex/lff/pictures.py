"""Draw the map and the gallery of patterns."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.textpath import TextPath
from matplotlib.ticker import LogFormatter
from matplotlib.transforms import Affine2D, AffineDeltaTransform

from foldlex.core.errors import InputError
from foldlex.core.palette import CATEGORIES, OTHER
from foldlex.io.pictures import check_picture_path, save_picture
from foldlex.lff.codebook import AXES, CODEBOOK, Codebook, read_codebook
from foldlex.lff.mapping import read_map
from foldlex.structures.labels import Labels, class_names, read_labels

log = logging.getLogger(__name__)

Columns = Mapping[str, Any]  # A data frame will do.

_PANELS = ((0, 1), (0, 2), (1, 2))
_NAMED_PATTERNS = 8
_MIN_LABEL_GAP = 0.3
_MAX_NAME_LENGTH = 40
_DIGIT_WIDTH = 0.64  # Of the font's size.


def draw_map(
    places: Columns,
    codebook: Codebook | None = None,
    labels: Labels | None = None,
    earlier: Columns | None = None,
) -> Figure:
    """Draw a map from `map_structures`, with a panel for each pair of axes.

    Dots are coloured by the broadest level of `labels`, or else by length.
    A `codebook` adds its patterns, and an `earlier` map lies underneath in grey.
    """
    points = _points(places)
    if not len(points):
        return _draw_absence()
    under = points[:0] if earlier is None else _points(earlier)
    names = None if labels is None else _group_names(list(places["id"]), labels)
    everything = np.vstack([points, under])
    style = dot_style(len(everything))
    figure = Figure(figsize=(15, 5.2), layout="constrained")
    panels = figure.subplots(1, 3)
    for panel, pair in zip(panels, _PANELS, strict=True):
        if len(under):
            panel.scatter(*under[:, pair].T, color="0.85", label="earlier structures", **style)
        if names is None:
            dots = panel.scatter(*points[:, pair].T, c=places["length"], norm=LogNorm(), **style)
        else:
            draw_groups(panel, points[:, pair], names, style)
        if codebook is not None:
            _draw_patterns(panel, codebook.axes[:, pair], everything[:, pair])
        panel.set(xlabel=f"axis {pair[0] + 1}", ylabel=f"axis {pair[1] + 1}")
        panel.locator_params(nbins=4)
        panel.spines[["top", "right"]].set_visible(False)
    if names is None:
        bar = figure.colorbar(dots, ax=panels, label="residues", format="%d", pad=0.01)
        bar.minorformatter = LogFormatter(minor_thresholds=(2, 1))
    add_legend(figure, panels[0])
    noun = "structure" if len(points) == 1 else "structures"
    figure.suptitle(f"{len(points):,} {noun} by LFF profile")
    return figure


def draw_patterns(codebook: Codebook) -> Figure:
    """Draw a codebook's gallery: every pattern as a heat map, under its number."""
    shape, count = codebook.medoids.shape, len(codebook)
    if not count:
        return _draw_absence()
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    width, height = shape.size + max(1, shape.size // 5), shape.size + max(1, shape.size // 3)
    mosaic = np.full((rows * height, columns * width), np.nan)
    inches = min(0.9, max(0.6, 9 / columns), 24 / columns)
    figure = Figure((max(4, inches * columns + 1.2), inches * rows + 1.2), layout="constrained")
    panel = figure.subplots()
    corners = []
    for number, window in enumerate(codebook.medoids.values):
        top, left = (number // columns + 1) * height - shape.size, number % columns * width
        mosaic[top : top + shape.size, left : left + shape.size] = window.reshape(shape.size, -1)
        corners.append((left - 0.5, top - 0.5))
    image = panel.imshow(mosaic, "viridis", Normalize(0, shape.cap), interpolation="none")
    _number_corners(panel, corners, 0.8 * (height - shape.size))
    panel.set_axis_off()
    figure.colorbar(image, label="Cα distance (Å)", shrink=0.6)
    figure.suptitle(f"{count} patterns of {shape.size} × {shape.size} distances")
    return figure


def _draw_absence() -> Figure:
    figure = Figure(figsize=(7, 1))
    figure.text(
        0.5, 0.5, "No chain is unbroken for long enough to have an LFF profile.", ha="center"
    )
    return figure


def _number_corners(panel: Axes, corners: list[tuple[float, float]], size: float) -> None:
    """Number these points of an image with copies of ten shapes, since many texts are slow."""
    places = defaultdict(list)
    for number, (x, y) in enumerate(corners, 1):
        for place, digit in enumerate(str(number)):
            places[digit].append((x + place * _DIGIT_WIDTH * size, y - 0.15 * size))
    in_cells = AffineDeltaTransform(panel.transData)  # type: ignore[arg-type]
    for digit, points in places.items():
        outline = TextPath((0, 0), digit, size).transformed(Affine2D().scale(1, -1))
        copies = PathCollection([outline], offsets=points, offset_transform=panel.transData)
        copies.set(transform=in_cells, color="black", linewidth=0)
        panel.add_collection(copies, autolim=False).set_in_layout(False)


def plot_table(
    table: Path,
    output: Path,
    codebook: Path | None = None,
    labels: Path | None = None,
    over: Path | None = None,
) -> None:
    """Save `draw_patterns` of a codebook's table, or `draw_map` of a map's, as a picture."""
    check_picture_path(output)
    if CODEBOOK.recognises(table):
        if codebook or labels or over:
            raise InputError("--codebook, --labels and --over apply to a map only")
        figure = draw_patterns(read_codebook(table))
    else:
        book = read_codebook(codebook) if codebook else None
        columns, digest = read_map(table, book.digest if book else None)
        earlier = read_map(over, digest)[0] if over else None
        figure = draw_map(columns, book, read_labels(labels) if labels else None, earlier)
    save_picture(figure, output)
    log.info("Drew %s", output)


def dot_style(count: int) -> dict[str, Any]:
    """Keywords of `scatter` that suit so many dots."""
    return {"s": float(np.clip(4000 / count, 2, 24)), "linewidths": 0, "rasterized": count > 2000}


def _points(columns: Columns) -> np.ndarray:
    return np.column_stack([columns[axis] for axis in AXES])


def _group_names(ids: Sequence[str], labels: Labels) -> list[str | None] | None:
    rows = labels.rows_of(ids)
    if missing := np.count_nonzero(rows < 0):
        log.warning("%d of the %d structures on the map have no label", missing, len(ids))
    if missing == len(ids):
        return None
    names = class_names(next(iter(labels.levels.values())), labels.scheme)
    return [names[row] if row >= 0 else None for row in rows]


def draw_groups(
    panel: Axes, points: np.ndarray, names: Sequence[str | None], style: Mapping[str, Any]
) -> None:
    """Scatter (n, 2) points, with a colour for each of the largest groups in `names`."""
    largest = Counter(name for name in names if name is not None).most_common(len(CATEGORIES))
    colours: dict[str | None, Any] = dict(zip(dict(largest), CATEGORIES, strict=False))
    named = np.array([name in colours for name in names])
    if not named.all():
        panel.scatter(*points[~named].T, color=OTHER, label="other or unlabelled", **style)
    for name, colour in colours.items():
        # A legend leaves out a label that starts with an underscore.
        panel.scatter([], [], color=colour, label=f"\u200b{name!s:.{_MAX_NAME_LENGTH}}", **style)
    # In random order, so that no group hides another.
    order = np.random.default_rng(0).permutation(np.flatnonzero(named))
    panel.scatter(*points[order].T, color=[colours[names[row]] for row in order], **style)


def _draw_patterns(panel: Axes, patterns: np.ndarray, structures: np.ndarray) -> None:
    """Patterns lie in the structures' space; each axis is stretched to fill the same range."""
    extent = np.abs(patterns).max(axis=0)
    unit = patterns / np.where(extent > 0, extent, 1)
    marks = unit * np.quantile(np.abs(structures), 0.99, axis=0)
    label = "patterns (each axis rescaled)"
    panel.scatter(
        marks[:, 0], marks[:, 1], 14, marker="+", color="0.25", linewidths=0.6, label=label
    )
    gaps = np.linalg.norm(unit - unit.mean(axis=0), axis=1)
    for _ in range(_NAMED_PATTERNS):  # Each the farthest from those named, so none overlap.
        k = gaps.argmax()
        if gaps[k] < _MIN_LABEL_GAP:
            break
        panel.annotate(str(k + 1), marks[k], (3, 3), textcoords="offset points", size=8)
        gaps = np.minimum(gaps, np.linalg.norm(unit - unit[k], axis=1))


def add_legend(figure: Figure, panel: Axes, columns: int = 6) -> None:
    """Put the labels of `panel` in a legend under the figure."""
    handles, texts = panel.get_legend_handles_labels()
    if handles:
        legend = figure.legend(
            handles, texts, loc="outside lower center", ncols=columns, frameon=False
        )
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
            handle.set(sizes=[30])  # type: ignore[union-attr]
            text.set_parse_math(False)  # Users' labels are text, dollar signs and all.
