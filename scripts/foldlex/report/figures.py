"""The main figures of a run, as files for a paper or a talk."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from foldlex.core.palette import CATEGORIES
from foldlex.core.types import PathLike
from foldlex.io.columns import numbers_of
from foldlex.io.outputs import check_outputs
from foldlex.io.pictures import is_our_picture, save_picture
from foldlex.lff.codebook import read_codebook
from foldlex.lff.mapping import read_map
from foldlex.lff.pictures import add_legend, dot_style, draw_groups, draw_map, draw_patterns
from foldlex.report.atlas import Atlas
from foldlex.report.columns import picked
from foldlex.report.families import STRUCTURE, HeatMap, heat_map
from foldlex.report.figure_files import figure_formats
from foldlex.report.sequences import alphabet_data, topology_classes, ward_tables
from foldlex.results.run import Results, Run
from foldlex.sequences.alphabet import dendrogram
from foldlex.structures.labels import LabelSource

log = logging.getLogger(__name__)

_MAX_NAME_LENGTH = 24
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def write_figures(
    results: Results,
    output: PathLike,
    *,
    labels: LabelSource | None = None,
    threads: int | None = None,
) -> None:
    """Draw the main figures of a run into the folder `output`; see `write_report` for the rest."""
    run, folder = replace(Run.open(results, labels, threads=threads), metadata=None), Path(output)
    atlas = cache(lambda: Atlas.of(run))
    codebook = cache(lambda: read_codebook(run.path("codebook")))
    drawings: dict[str, Callable[[], Figure]] = {
        "layout": lambda: _draw_layout(atlas()),
        "map": lambda: draw_map(read_map(run.path("map"))[0], codebook(), atlas().labels),
        "patterns": lambda: draw_patterns(codebook()),
        "families": lambda: _draw_families(atlas()),
        "topology.summary": partial(_draw_topologies, run),
        **{f"{name}/accuracy": partial(_draw_accuracy, run, name) for name in run.alphabets},
        **{f"{name}/dendrogram": partial(_draw_dendrogram, run, name) for name in run.alphabets},
    }
    formats = figure_formats([f"{name}.parquet" for name in sorted(run.inputs)])
    files = {name: [folder / f"{name}.{suffix}" for suffix in formats[name]] for name in formats}
    check_outputs(implied={path: is_our_picture for paths in files.values() for path in paths})
    for name, paths in files.items():
        figure = drawings[name]()
        # Left to itself, each saving would lay the figure out again, and draw it twice.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            save_picture(figure, path)
    log.info("Drew %s, in %s", ", ".join(formats), folder)


def _draw_layout(atlas: Atlas) -> Figure:
    """The neighbour map, coloured as the page first shows it."""
    assert atlas.layout is not None
    rows = np.flatnonzero(~np.isnan(atlas.layout[:, 0]))
    points, column = atlas.layout[rows, :2], atlas.default_colour
    style = dot_style(len(rows) // 4 + 1)
    figure = Figure(figsize=(8, 8), layout="constrained")
    panel = figure.subplots()
    if column.numbers is None:
        groups = picked(column.captions or column.values, column.codes[rows])
        draw_groups(panel, points, groups, style)
        add_legend(figure, panel, columns=4)
    else:
        x, y = points.T
        dots = panel.scatter(x, y, c=atlas.lengths[rows], norm=LogNorm(), **style)
        figure.colorbar(dots, label="residues", shrink=0.5)
    panel.set_aspect("equal", "datalim")
    panel.set_axis_off()
    panel.set_title(f"Neighbours by search profile. Colour: {column.title}")
    return figure


def _draw_families(atlas: Atlas) -> Figure:
    """The clusters' sizes at each level, and the heat map of the narrowest level."""
    heat = heat_map(atlas, next(iter(atlas.levels))) if atlas.levels else None
    figure = Figure(figsize=(12 if heat else 6, 5.6), layout="constrained")
    panels = figure.subplots(1, 2 if heat else 1, squeeze=False)[0]
    _draw_cluster_sizes(panels[0], atlas)
    if heat:
        image = _draw_heat_map(panels[1], atlas, heat)
        figure.colorbar(image, label="mean cosine of search profiles", shrink=0.6)
    return figure


def _draw_cluster_sizes(panel: Axes, atlas: Atlas) -> None:
    for name, colour in zip(atlas.levels, CATEGORIES, strict=False):
        sizes = atlas.columns[name].counts
        edges = np.arange(len(sizes) + 1) + 0.5
        panel.stairs(sizes, edges, color=colour, baseline=None, label=f"{name} ({len(sizes):,})")
    if len(atlas.ids) > 500:
        panel.set(xscale="log", yscale="log")
    else:
        _whole_number_ticks(panel.xaxis, panel.yaxis)
    panel.legend(frameon=False)
    _label(panel, "Cluster sizes", "cluster number", "members")


def _draw_heat_map(panel: Axes, atlas: Atlas, heat: HeatMap) -> AxesImage:
    if heat.level == STRUCTURE:
        title, captions = "Similarity", atlas.ids.names
    else:
        title = f"Similarity of the largest {heat.level} clusters"
        captions = atlas.columns[heat.level].captions
    image = panel.imshow(heat.cosines, "Blues", PowerNorm(0.6, 0, 1, clip=True))
    names = [captions[row][:_MAX_NAME_LENGTH] for row in heat.rows]
    panel.set_yticks(range(len(names)), names, size=8, parse_math=False)
    panel.set(xticks=[], title=title)
    return image


def _draw_topologies(run: Run) -> Figure:
    """How many proteins have each class of topology, and each number of helices."""
    classes = topology_classes(run)
    helices = np.bincount(numbers_of(run.read("topology.summary", ["helices"])["helices"]))
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.bar_label(left.barh(classes.values, classes.counts, color=CATEGORIES[0]), padding=3)
    left.invert_yaxis()
    _label(left, "Predicted classes", "proteins", "")
    right.bar(np.arange(1, len(helices)), helices[1:], color=CATEGORIES[1])
    _whole_number_ticks(right.xaxis, right.yaxis)
    _label(right, "Membrane proteins", "helices", "proteins")
    return figure


def _draw_accuracy(run: Run, name: str) -> Figure:
    """An alphabet's held-out accuracy by its number of symbols."""
    alphabet = alphabet_data(run, name)
    figure = Figure(figsize=(6, 4), layout="constrained")
    panel = figure.subplots()
    keys = ("symbols", "accuracy", "standard_error")
    if curve := alphabet["curve"]:
        sizes, accuracies, errors = ([row[key] for row in curve] for key in keys)
        panel.errorbar(sizes, accuracies, errors, fmt=".-", color=CATEGORIES[0])
        chosen = alphabet["chosen"]
        panel.plot(chosen["symbols"], chosen["accuracy"], "o", color=CATEGORIES[1], zorder=3)
    else:
        panel.text(0.5, 0.5, "Too few sequences to hold any out", ha="center")
    _whole_number_ticks(panel.xaxis)
    _label(panel, alphabet["title"], "symbols", "held-out balanced accuracy")
    return figure


def _draw_dendrogram(run: Run, name: str) -> Figure:
    """An alphabet's dendrogram, as in its SVG; one unit of that drawing is a point."""
    figure = Figure(figsize=(dendrogram.WIDTH / 72, dendrogram.HEIGHT / 72))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, dendrogram.WIDTH), ylim=(dendrogram.HEIGHT, 0))
    panel.set_axis_off()
    for part in dendrogram.dendrogram_parts(ward_tables(run, name)):
        if isinstance(part, dendrogram.Line):
            x, y = zip(*part.points, strict=True)
            panel.plot(x, y, "--" if part.dashed else "-", color=part.colour, lw=part.width)
        else:
            style = {"color": part.colour, "size": part.size, "ha": _ALIGNMENTS[part.anchor]}
            panel.text(part.x, part.y, part.text, style, rotation=part.turn, rotation_mode="anchor")
    return figure


def _whole_number_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _label(panel: Axes, title: str, xlabel: str, ylabel: str) -> None:
    panel.set(title=title, xlabel=xlabel, ylabel=ylabel)
    panel.spines[["top", "right"]].set_visible(False)
