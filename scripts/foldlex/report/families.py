"""What sets the clusters apart: how tight each is, how alike they are, and their patterns."""

from typing import Any, NamedTuple

import numpy as np

from foldlex.cluster.profiles import unit_rows
from foldlex.io.columns import is_valid, number_column, numbers_of
from foldlex.lff.profiles import Profiles
from foldlex.methods.kmeans import centroids
from foldlex.report.atlas import Atlas, Level
from foldlex.report.columns import Ids, Rows
from foldlex.report.hits import HitSummary

MOST_COMPARED, MOST_AVERAGED, PATTERNS = 30, 1000, 4
STRUCTURE = "structure"


class HeatMap(NamedTuple):
    level: str  # Or `STRUCTURE`, where each structure has a row.
    rows: Rows  # Codes of that level, with those of one broader cluster together.
    cosines: np.ndarray  # (rows, rows) the mean over pairs of different structures


def family_data(
    atlas: Atlas, hits: HitSummary | None, profiles: Profiles | None
) -> dict[str, dict[str, Any]]:
    data = {}
    for name, level in atlas.levels.items():
        data[name] = {"representatives": level.representatives, **_recovery(atlas, name, hits)}
        data[name] |= _nearest(atlas, name)
        if profiles:
            data[name]["patterns"] = _characteristic_patterns(atlas.ids, level, profiles)
        if heat := heat_map(atlas, name):
            data[name]["heat"] = heat._asdict()
    return data


def heat_map(atlas: Atlas, name: str) -> HeatMap | None:
    """Cosines of search profiles among the largest clusters, or among few enough structures."""
    encodings, (codes, _, heads) = atlas.run.encodings, atlas.levels[name]
    if not encodings:
        return None
    structures = atlas.ids.rows_of(encodings.ids)
    if len(structures) <= MOST_COMPARED:
        name, codes, heads = STRUCTURE, np.arange(len(codes)), np.arange(len(codes))
    codes = np.append(codes, -1)[structures]
    rows = np.unique(codes[codes >= 0])[:MOST_COMPARED]
    if len(rows) < 2:
        return None
    rows = rows[np.lexsort([level.codes[heads[rows]] for level in atlas.levels.values()])]
    members = [np.flatnonzero(codes == row) for row in rows]
    members = [some[:: -(-len(some) // MOST_AVERAGED)] for some in members]
    sums = np.stack(
        [unit_rows(encodings.profiles(some).astype(np.float32)).sum(axis=0) for some in members]
    )
    sizes = np.array(list(map(len, members)))
    selves = np.diag(np.where(sizes > 1, sizes, 0))
    return HeatMap(name, rows, (sums @ sums.T - selves) / (np.outer(sizes, sizes) - selves))


def _nearest(atlas: Atlas, name: str) -> dict[str, np.ndarray]:
    """For each cluster's representative, the best other one that it has a hit to, or -1."""
    table = atlas.run.read("clusters", ["id", "level", "next_representative", "next_score"])
    own = np.flatnonzero(Ids([name]).rows_of(table["level"]) == 0)
    ids = table["id"].take(number_column(own))
    rows = atlas.ids.spread(ids, own, -1)[atlas.levels[name].representatives]
    scores = np.where(is_valid(table["next_score"]), numbers_of(table["next_score"]), 0)
    return {
        "next": atlas.ids.rows_of(table["next_representative"])[rows],
        "nextScore": scores[rows],
    }


def _recovery(atlas: Atlas, name: str, hits: HitSummary | None) -> dict[str, Any]:
    """Mirkin's intensities and shares of the scatter: ADDI-S's own, or else of the hits' scores."""
    run, level = atlas.run, atlas.levels[name]
    summary = run.read("clusters.summary") if run.has("clusters.summary") else None
    if summary is not None and "explained" in summary.column_names:
        own = Ids([name]).rows_of(summary["level"]) == 0
        rows = np.flatnonzero(own)[level.numbers - 1]
        first = next(column for column in summary.column_names if column.startswith("intensity"))
        intensity, explained = (numbers_of(summary[key])[rows] for key in (first, "explained"))
        return {"intensity": intensity, "explained": explained, "of": "shifted similarities"}
    if hits is None:
        return {}
    sizes = atlas.columns[name].counts
    intensity = hits.within[name] / sizes**2
    explained = np.square(intensity * sizes) / (hits.scatter or 1)
    return {"intensity": intensity, "explained": explained, "of": "hits’ scores"}


def _characteristic_patterns(ids: Ids, level: Level, profiles: Profiles) -> Rows:
    """(clusters, `PATTERNS`) those most above the mean of all unit profiles; -1 for no more."""
    points = unit_rows(profiles.values)
    codes = np.append(level.codes, -1)[ids.rows_of(profiles.ids)]
    present, labels = np.unique(codes, return_inverse=True)
    excess = centroids(points - points.mean(axis=0), labels)
    top = np.argsort(-excess, axis=1, kind="stable")[:, :PATTERNS]
    patterns = np.full((len(level.numbers) + 1, PATTERNS), -1)
    patterns[present, : top.shape[1]] = np.where(np.take_along_axis(excess, top, 1) > 1e-9, top, -1)
    return patterns[:-1]
