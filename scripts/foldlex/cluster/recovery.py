"""A level found by ADDI-S, with its intensities and the scatter that it explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldlex.cluster.levels import Level, linked_level
from foldlex.methods.addis import addi_s, spectral_bound
from foldlex.methods.graph import Graph


def recovered_level(
    name: str,
    graph: Graph,
    shifts: Sequence[float],
    layers: Sequence[str] = (),
    overlap: bool = False,
    scores: Graph | None = None,
) -> Level:
    """Several `layers` are named in the columns. Members are described by `scores`, if given."""
    found = addi_s(graph, shifts, overlap)
    level = linked_level(name, scores or graph, found.clusters)
    alone, scatter = (0, len(level.representatives) - len(found.clusters)), found.scatter or np.nan
    shares = np.pad(found.contributions, alone) / scatter
    endings = [f"_{layer}" for layer in layers] if len(layers) > 1 else [""]
    intensities = {
        f"intensity{ending}": np.pad(column, alone, constant_values=np.nan)
        for ending, column in zip(endings, found.intensities.T, strict=True)
    }
    facts = {
        **{f"shift{ending}": shift for ending, shift in zip(endings, shifts, strict=True)},
        "scatter": found.scatter,
        "explained": shares.sum(),
        "unexplained": 1 - shares.sum(),
        "best_cluster": shares.max(),
        "spectral_bound": spectral_bound(graph, shifts) / scatter,
    }
    about = {**level.of_clusters, **intensities, "explained": shares}
    return replace(level, of_clusters=about, of_level=facts)
