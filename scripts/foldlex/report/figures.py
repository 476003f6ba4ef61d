"""The main figures of a run, as files for a paper or a talk."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldlex.core.palette import CATEGORIES
from foldlex.io.columns import numbers_of
from foldlex.io.pictures import save_picture
from foldlex.lff.codebook import read_codebook
from foldlex.lff.mapping import read_map
from foldlex.lff.pictures import add_legend, dot_style, draw_groups, draw_map, draw_patterns
from foldlex.report.atlas import Atlas
from foldlex.report.columns import picked
from foldlex.report.families import STRUCTURE, heat_map
from foldlex.report.figure_files import figure_formats
from foldlex.report.run import Run
from foldlex.report.sequences import alphabet_data, topology_classes, ward_tables
from foldlex.sequences.alphabet import dendrogram

log = logging.getLogger(__name__)

_LONGEST_NAME = 24
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def write_figures(run: Run, folder: Path) -> None:
    atlas = cache(lambda: Atlas.of(replace(run, metadata=None)))
    codebook = cache(lambda: read_codebook(run.path("codebook")))
    drawings: dict[str, Callable[[], Figure]] = {
        "layout": lambda: draw_layout(atlas()),
        "map": lambda: draw_map(read_map(run.path("map"))[0], codebook(), atlas().labels),
        "patterns": lambda: draw_patterns(codebook()),
        "families": lambda: draw_families(atlas()),
        "topology.summary": partial(draw_topologies, run),
        **{f"{name}/accuracy": partial(draw_accuracy, run, name) for name in run.alphabets},
        **{f"{name}/dendrogram": partial(draw_dendrogram, run, name) for name in run.alphabets},
    }
    tables = [path.name for path in run.folder.glob("*.parquet")]
    names = figure_formats(tables + [f"{name}/evaluation.parquet" for name in run.alphabets])
    for name, suffixes in names.items():
        figure = drawings[name]()
        for suffix in suffixes:
            save_picture(figure, folder / f"{name}.{suffix}")
            figure.set_layout_engine(None)  # It is laid out now, and that is most of the work.
    log.info("Drew %s, in %s", ", ".join(names), folder)


def draw_layout(atlas: Atlas) -> Figure:
    assert atlas.layout is not None
    rows = np.flatnonzero(~np.isnan(atlas.layout[:, 0]))
    places, column, style = (
        atlas.layout[rows, :2],
        atlas.first_colour,
        dot_style(len(rows) // 4 + 1),
    )
    figure = Figure(figsize=(8, 8), layout="constrained")
    panel = figure.subplots()
    if column.numbers is None:
        draw_groups(
            panel, places, picked(column.captions or column.values, column.codes[rows]), style
        )
        add_legend(figure, panel, columns=4)
    else:
        dots = panel.scatter(
            places[:, 0], places[:, 1], c=atlas.lengths[rows], norm=LogNorm(), **style
        )
        figure.colorbar(dots, label="residues", shrink=0.5)
    panel.set_aspect("equal", "datalim")
    panel.set_axis_off()
    panel.set_title(f"Neighbours by search profile. Colour: {column.title}")
    return figure


def draw_families(atlas: Atlas) -> Figure:
    """The clusters' sizes at each level, and the heat map of the narrowest."""
    heat = heat_map(atlas, next(iter(atlas.levels))) if atlas.levels else None
    figure = Figure(figsize=(12 if heat else 6, 5.6), layout="constrained")
    panel, *others = figure.subplots(1, 2 if heat else 1, squeeze=False)[0]
    for name, colour in zip(atlas.levels, CATEGORIES, strict=False):
        sizes = atlas.columns[name].counts
        edges = np.arange(len(sizes) + 1) + 0.5
        panel.stairs(sizes, edges, color=colour, baseline=None, label=f"{name} ({len(sizes):,})")
    if len(atlas.ids) > 500:
        panel.set(xscale="log", yscale="log")
    else:
        _count_on(panel, "xy")
    panel.legend(frameon=False)
    _finish(panel, "Cluster sizes", "cluster number", "members")
    if heat:
        single = heat.level == STRUCTURE
        names = picked(atlas.ids.names if single else atlas.columns[heat.level].captions, heat.rows)
        (panel,), ticks = others, range(len(names))
        image = panel.imshow(heat.cosines, "Blues", PowerNorm(0.6, 0, 1, clip=True))
        short = [f"{name!s:.{_LONGEST_NAME}}" for name in names]
        panel.set_yticks(ticks, short, size=8, parse_math=False)
        panel.set(
            xticks=[], title="Similarity" + f" of the largest {heat.level} clusters" * (not single)
        )
        figure.colorbar(image, label="mean cosine of search profiles", shrink=0.6)
    return figure


def draw_topologies(run: Run) -> Figure:
    classes = topology_classes(run)
    helices = np.bincount(numbers_of(run.read("topology.summary", ["helices"])["helices"]))
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.bar_label(left.barh(classes.values, classes.counts, color=CATEGORIES[0]), padding=3)
    left.invert_yaxis()
    _finish(left, "Predicted classes", "proteins", "")
    right.bar(np.arange(1, len(helices)), helices[1:], color=CATEGORIES[1])
    _count_on(right, "xy")
    _finish(right, "Membrane proteins", "helices", "proteins")
    return figure


def draw_accuracy(run: Run, name: str) -> Figure:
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
    _count_on(panel, "x")
    _finish(panel, alphabet["title"], "symbols", "held-out balanced accuracy")
    return figure


def draw_dendrogram(run: Run, name: str) -> Figure:
    """One unit of the drawing is a point."""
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


def _count_on(panel: Axes, axes: str) -> None:
    for axis in axes:
        getattr(panel, f"{axis}axis").set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _finish(panel: Axes, title: str, across: str, up: str) -> None:
    panel.set(title=title, xlabel=across, ylabel=up)
    panel.spines[["top", "right"]].set_visible(False)
