"""Draw one protein's topology over the probabilities behind it."""

import numpy as np
from matplotlib.figure import Figure

from foldlex.sequences.topology.inputs import read_proteins
from foldlex.sequences.topology.prediction import Model, predict_batches
from foldlex.sequences.topology.tables import TYPES

_COLOURS = {
    "signal_peptide": "#e69f00",
    "transmembrane_helix": "#d55e00",
    "inside": "#cc79a7",
    "outside": "#0072b2",
    "no_helix": "0.7",
}


def draw_topology(name: str, sequence: str, model: Model = None) -> Figure:
    """The predicted regions as a bar, above each residue's probabilities."""
    (regions,) = predict_batches(read_proteins({name: sequence}), model, threads=1)
    found, size = regions.of, len(regions.of.records[0].sequence)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    bar, axes = figure.subplots(2, sharex=True, height_ratios=[1, 6])
    for kind, colour in _COLOURS.items():
        own = [TYPES[state] == kind for state in regions.state]
        runs = [
            (a - 0.5, b - a + 1) for a, b in zip(regions.start[own], regions.end[own], strict=True)
        ]
        height = 1.0 if kind in ("signal_peptide", "transmembrane_helix") else 0.35
        if runs:
            bar.broken_barh(runs, (-height / 2, height), color=colour, label=kind.replace("_", " "))
    bar.set_axis_off()
    bar.set_title(f"{name[:80]}: {regions.classes[0]}", loc="left", parse_math=False)

    positions = np.arange(1, size + 1)
    # A residue is in the signal peptide if the cut comes anywhere after it.
    in_signal = (found.p_signal[0] * found.cleavage[0, :0:-1].cumsum()[::-1])[:size]
    for kind, shares in (
        ("transmembrane_helix", found.in_helix[:size]),
        ("signal_peptide", in_signal),
    ):
        axes.fill_between(positions[: len(shares)], shares, color=_COLOURS[kind], alpha=0.6, lw=0)
    if regions.helices[0]:
        for kind, shares in zip(("inside", "outside"), found.on_side[:size].T, strict=True):
            axes.plot(positions, shares * found.p_helix[0], color=_COLOURS[kind], lw=1.2)
    axes.set(xlim=(0.5, size + 0.5), ylim=(0, 1.02), xlabel="residue", ylabel="probability")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return figure
