"""The page's section on clusters: each one's scores, nearest other, patterns and heat map."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from foldlex.cluster.statistics import (
    characteristic_patterns,
    intensities_and_shares,
    mean_cosines,
)
from foldlex.core.types import Float64s, Mask, Rows
from foldlex.io.columns import is_valid, number_column, numbers_of
from foldlex.methods.neighbours import nearest_neighbours
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids, picked, picked_numbers
from foldlex.report.hits import HitSummary
from foldlex.report.patterns import PatternUse

MAX_HEAT_MAP_ROWS = 30
MAX_AVERAGED = 1000  # Members of a cluster that stand for it in the heat map.
MAX_COMPARED = 10_000  # Clusters among which the nearest is sought for those without a hit.
PATTERNS_SHOWN = 4
STRUCTURE = "structure"


class HeatMap(NamedTuple):
    """Mean cosines of search profiles between clusters, or between single structures."""

    level: str  # Or `STRUCTURE`, where each structure has a row.
    rows: Rows  # Codes of that level, with those of one broader cluster together.
    cosines: Float64s  # (rows, rows)


def family_data(
    atlas: Atlas, hits: HitSummary | None, profiles: PatternUse | None
) -> dict[str, dict[str, Any]]:
    """For each level, the arrays that ``static/families.js`` shows, with a row for each cluster."""
    data: dict[str, dict[str, Any]] = {}
    for name, level in atlas.levels.items():
        data[name] = {
            "representatives": level.representatives,
            **_intensities(atlas, name, hits),
            **_nearest_clusters(atlas, name, hits),
        }
        if profiles:
            clusters = picked_numbers(level.codes, atlas.ids.rows_of(profiles.ids), -1)
            data[name]["patterns"] = characteristic_patterns(
                profiles.values, clusters, len(level.numbers), PATTERNS_SHOWN
            )
        if heat := heat_map(atlas, name):
            data[name]["heat"] = heat._asdict()
    return data


def heat_map(atlas: Atlas, name: str) -> HeatMap | None:
    """The heat map of a level's largest clusters, or of all structures if they are few enough."""
    index = atlas.run.index
    if not index:
        return None
    codes, representatives = atlas.levels[name].codes, atlas.levels[name].representatives
    if len(index) <= MAX_HEAT_MAP_ROWS:
        name = STRUCTURE
        codes = representatives = np.arange(len(atlas.ids))
    member_codes = picked_numbers(codes, atlas.ids.rows_of(index.structures.ids), -1)
    rows = np.unique(member_codes[member_codes >= 0])[:MAX_HEAT_MAP_ROWS]
    if len(rows) < 2:
        return None
    rows = rows[np.lexsort([level.codes[representatives[rows]] for level in atlas.levels.values()])]
    samples = []
    for row in rows:
        members = np.flatnonzero(member_codes == row)
        sample = members[:: math.ceil(len(members) / MAX_AVERAGED)]
        samples.append(index.encodings.whole_profiles(index.encoding_of[sample]))
    return HeatMap(name, rows, mean_cosines(samples))


def _nearest_clusters(atlas: Atlas, name: str, hits: HitSummary | None) -> dict[str, np.ndarray]:
    """For each cluster, the nearest structure outside it or -1, and their score.

    That is the best representative that its own has a hit to. Failing that, a cluster of one has
    its best hit, or else the most alike representative, with a cosine for the score.
    """
    nearest, scores = _next_representatives(atlas, name)
    heads, alone = atlas.levels[name].representatives, atlas.columns[name].counts == 1
    if hits:
        best = np.full(len(atlas.ids), -1)
        queries, firsts = np.unique(hits.best["query"], return_index=True)
        best[queries] = firsts
        wanted = alone & (nearest < 0) & (best[heads] >= 0)
        nearest[wanted] = hits.best["target"][best[heads[wanted]]]
        scores[wanted] = hits.best["score"][best[heads[wanted]]]
    is_cosine = alone & (nearest < 0)
    for cluster, other, cosine in _most_alike(atlas, heads[:MAX_COMPARED], is_cosine):
        nearest[cluster], scores[cluster] = heads[other], cosine
    return {"next": nearest, "nextScore": scores, "nextIsCosine": is_cosine}


def _most_alike(atlas: Atlas, heads: Rows, wanted: Mask) -> Iterator[tuple[int, int, float]]:
    """Each `wanted` one of `heads`, the other with the nearest search profile, and their cosine."""
    index = atlas.run.index
    if not index or len(heads) < 2 or not len(queries := np.flatnonzero(wanted[: len(heads)])):
        return
    members = Ids(index.structures.ids).rows_of(picked(atlas.ids.names, heads))
    if (members < 0).any():  # The index is not the one that was clustered.
        return
    profiles = index.encodings.whole_profiles(index.encoding_of[members])
    for found in nearest_neighbours(profiles[queries], profiles, 2, threads=atlas.run.threads):
        for query, two, cosines in zip(
            queries[found.queries], found.targets, found.cosine, strict=True
        ):
            other = int(two[0] == query)  # One of the two is the query itself.
            yield query, two[other], cosines[other]


def _next_representatives(atlas: Atlas, name: str) -> tuple[Rows, Float64s]:
    """For each representative, the best other one that it has a hit to or -1, and their score."""
    table = atlas.run.read("clusters", ["id", "level", "next_representative", "next_score"])
    in_level = np.flatnonzero(Ids([name]).rows_of(table["level"]) == 0)
    row_of_structure = atlas.ids.reorder(table["id"].take(number_column(in_level)), in_level, -1)
    rows = row_of_structure[atlas.levels[name].representatives]
    scores = np.where(is_valid(table["next_score"]), numbers_of(table["next_score"]), 0)
    return atlas.ids.rows_of(table["next_representative"])[rows], scores[rows]


def _intensities(atlas: Atlas, name: str, hits: HitSummary | None) -> dict[str, Any]:
    """Each cluster's intensity and share of the scatter: ADDI-S's own, or else by hits' scores."""
    run = atlas.run
    summary = run.read("clusters.summary") if run.has("clusters.summary") else None
    if summary is not None and "explained" in summary.column_names:
        in_level = np.flatnonzero(Ids([name]).rows_of(summary["level"]) == 0)
        rows = in_level[atlas.levels[name].numbers - 1]
        first = next(column for column in summary.column_names if column.startswith("intensity"))
        intensity, explained = (numbers_of(summary[key])[rows] for key in (first, "explained"))
        return {"intensity": intensity, "explained": explained, "of": "shifted similarities"}
    if hits is None:
        return {}
    sizes = atlas.columns[name].counts
    intensity, explained = intensities_and_shares(hits.within[name], sizes, hits.scatter)
    limit = run.max_hits("hits")
    scores = f"scores of each structure’s best {limit:,} hits" if limit else "hits’ scores"
    return {"intensity": intensity, "explained": explained, "of": scores}
