"""Draw a sweep: a column for each setting, and a row for each measure."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foldlex.evaluate.sweep.breakdown import ALL
from foldlex.evaluate.sweep.settings import CENTRE

if TYPE_CHECKING:
    import pandas as pd

_SETTINGS = {
    "patterns": "K, patterns",
    "window": "m, side of a window",
    "proteins": "P, sampled proteins",
    "method": "method, and windows in a sample",
}
_MEASURES = ("top-1", "sensitivity", "held-out distance to a medoid (Å)", "CPU time (s)")


def draw_sweep(sweep: "pd.DataFrame") -> Figure:
    """Draw the table of `sweep_settings`. Dots are single runs, and lines join their means."""
    sweep = sweep.sort_values("sample_size", kind="stable")
    sweep["method"] = sweep["method"].str.upper() + sweep["sample_size"].map("\n{:,}".format)
    shown = [name for name in _SETTINGS if (sweep["varied"] == name).any()] or ["patterns"]
    figure = Figure(figsize=(3.2 + 2.6 * len(shown), 9.5), layout="constrained")
    panels = figure.subplots(len(_MEASURES), len(shown), sharex="col", squeeze=False)
    for name, column in zip(shown, panels.T, strict=True):
        runs = sweep[sweep["varied"].isin([name, CENTRE])]
        values = list(runs[name].unique()) if name == "method" else sorted(runs[name].unique())
        runs = runs.assign(tick=runs[name].map(values.index))
        _draw_setting(list(column), runs, joined=name != "window")
        column[-1].set_xticks(range(len(values)), list(map(str, values)))
        column[-1].set_xlabel(_SETTINGS[name])
    for measure, row in zip(_MEASURES, panels, strict=True):
        row[0].set_ylabel(measure)
        if measure != _MEASURES[2]:
            limits = [limit for panel in row for limit in panel.get_ylim()]
            for panel in row:
                panel.set_ylim(max(0, min(limits)), max(limits))
        if row[-1].get_legend_handles_labels()[0]:
            row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(f"LFF profiles of {sweep['structures'].max():,} structures; grey is the centre")
    return figure


def _draw_setting(panels: list[Axes], runs: "pd.DataFrame", joined: bool) -> None:
    """One column of panels. Qualities are not `joined` by a line where they do not compare."""
    top1, sensitivity, quality, cost = panels
    overall = runs[runs["group"] == ALL]
    for group, rows in runs.groupby("group", sort=False):
        _draw_series(top1, rows, "top1", str(group))
    for name in runs.columns:
        if name.startswith("sensitivity_") and name != "sensitivity_queries":
            _draw_series(sensitivity, overall, name, name.removeprefix("sensitivity_"))
    _draw_series(quality, overall, "quality", None, joined)
    if not joined:
        quality.set_title("compares within one m only", size=9)
    _draw_series(cost, overall, "count_seconds", "counting")
    _draw_series(cost, overall, "learn_seconds", "learning")
    for panel in panels:
        centre = runs["tick"][runs["varied"] == CENTRE].iloc[0]
        panel.axvline(centre, color="0.9", linewidth=8, zorder=0)
        panel.spines[["top", "right"]].set_visible(False)


def _draw_series(
    panel: Axes, runs: "pd.DataFrame", measure: str, label: str | None, joined: bool = True
) -> None:
    means = runs.groupby("tick")[measure].mean()
    (line,) = panel.plot(means.index, means, "-" if joined else "_", label=label)
    panel.scatter(runs["tick"], runs[measure], 10, color=line.get_color(), alpha=0.6)
