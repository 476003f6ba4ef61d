"""Everything that the page shows: facts for its templates, and data for its scripts."""

from typing import Any

import numpy as np

from foldlex.core.palette import PALETTE
from foldlex.io.tsv import FORMULA_START
from foldlex.lff.codebook import AXES
from foldlex.lff.mapping import read_map
from foldlex.lff.profiles import Profiles, read_profiles
from foldlex.report import methods, overview
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Column
from foldlex.report.details import PageDetails
from foldlex.report.families import family_data
from foldlex.report.packing import pack
from foldlex.report.run import Run
from foldlex.report.sequences import alphabet_data, topology_data


def contents(run: Run, atlas: Atlas | None) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "run": run,
        "atlas": atlas,
        "inputs": overview.inputs(run),
        "skipped": overview.skipped(run),
        "most_listed": overview.MOST_LISTED,
        "settings": methods.settings(run),
        "versions": methods.versions(run),
        "alphabets": [alphabet_data(run, name) for name in run.alphabets],
        "topology": topology_data(run) if run.has("topology.summary") else None,
        **dict.fromkeys(("levels", "novelty", "codebook", "details")),
    }
    data = {
        "palette": PALETTE,
        "formula": FORMULA_START,
        "curves": [alphabet["curve"] for alphabet in facts["alphabets"]],
        "topology": facts["topology"],
    }
    packed = {}
    if atlas:
        mapped = all(map(run.has, ("profiles", "codebook", "map")))
        profiles = read_profiles(run.path("profiles"), run.path("codebook")) if mapped else None
        details = PageDetails(atlas)
        data |= _structure_data(atlas, details, profiles)
        packed["details"] = pack(details.data())
        facts |= {
            "levels": overview.level_counts(atlas),
            "novelty": overview.novelty(atlas),
            "codebook": profiles and profiles.codebook,
            "details": details,
        }
    return {**facts, "packed": {"data": pack(data), **packed}}


def _structure_data(
    atlas: Atlas, details: PageDetails, profiles: Profiles | None
) -> dict[str, Any]:
    data: dict[str, Any] = {
        "ids": atlas.ids.names,
        "accessions": atlas.accessions if any(atlas.accessions) else None,
        "columns": list(map(_column_data, atlas.columns.values())),
        "colour": atlas.first_colour.name,
        "shown": details.shown,
        "levels": family_data(atlas, details.hits, profiles),
        "spaces": {},
    }
    if atlas.layout is not None:
        axes = list(atlas.layout.T)
        data["spaces"]["neighbours"] = {"2": axes[:2], "3": axes[2:]}
    if profiles and profiles.codebook:
        codebook, counts = profiles.codebook, profiles.counts.values
        places = read_map(atlas.run.path("map"), codebook.digest)[0]
        data["spaces"]["svd"] = {
            "3": [atlas.ids.spread(places["id"], places[a], np.nan) for a in AXES]
        }
        medoids = codebook.medoids
        data["patterns"] = {
            "size": medoids.shape.size,
            "cap": medoids.shape.cap,
            "windows": np.rint(medoids.values / medoids.shape.cap * 255).astype(np.uint8),
            "axes": list(codebook.axes.T),
            "share": counts.sum(axis=0, dtype=float) / max(counts.sum(dtype=float), 1),
            "spread": np.count_nonzero(counts, axis=0) / len(counts),
            "sources": medoids.ids.tolist(),
            "corners": medoids.corners,
        }
    return data


def _column_data(column: Column) -> dict[str, Any]:
    numbers = None if column.numbers is None else np.array(column.numbers, float)
    return {**vars(column), "numbers": numbers}
