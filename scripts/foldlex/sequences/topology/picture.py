"""Draw one protein's topology over the probabilities behind it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from foldlex.sequences.topology.decoding import is_helix
from foldlex.sequences.topology.inputs import read_proteins
from foldlex.sequences.topology.prediction import Model, predict_batches
from foldlex.sequences.topology.tables import TYPES, Regions

_COLOURS = {
    "signal_peptide": "#e69f00",
    "transmembrane_helix": "#d55e00",
    "inside": "#cc79a7",
    "outside": "#0072b2",
    "no_helix": "0.7",
}
_STRAND_COLOUR = "#009e73"
_SIGNAL_NAMES = {"sec": "Sec signal", "lipoprotein": "lipoprotein signal", "tat": "Tat signal"}


def draw_topology(name: str, sequence: Any, model: Model = None) -> Figure:
    """The predicted regions as a bar, above each residue's probabilities.

    `sequence` is text, or a Biopython `Seq` or `SeqRecord`.
    """
    (regions,) = predict_batches(read_proteins({name: sequence}), model, threads=1)
    found, size = regions.topologies, len(regions.topologies.records[0].sequence)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    bar, axes = figure.subplots(2, sharex=True, height_ratios=[1, 6])
    for kind, colour in _COLOURS.items():
        chosen = [TYPES[state] == kind for state in regions.state]
        runs = [
            (a - 0.5, b - a + 1)
            for a, b in zip(regions.start[chosen], regions.end[chosen], strict=True)
        ]
        height = 1.0 if kind in ("signal_peptide", "transmembrane_helix") else 0.35
        if runs:
            bar.broken_barh(runs, (-height / 2, height), color=colour, label=kind.replace("_", " "))
    if 0 in found.barrels:
        in_strand = np.flatnonzero(is_helix(found.barrels[0]))
        bar.bar(in_strand + 1, 1, 1, -0.5, color=_STRAND_COLOUR, label="β-strand (approximate)")
    bar.set_axis_off()
    bar.set_title(f"{name[:80]}: {_description(regions)}", loc="left", parse_math=False)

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


def _description(regions: Regions) -> str:
    """The class of the only protein, then its type of signal peptide and whether it is a barrel."""
    parts = [regions.classes[0]]
    if signal_type := regions.topologies.signal_types[0]:
        parts.append(_SIGNAL_NAMES[signal_type])
    if regions.barrels[0]:
        parts.append("β-barrel")
    return ", ".join(parts)
