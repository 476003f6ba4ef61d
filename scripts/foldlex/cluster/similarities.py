"""ADDI-S on the user's own similarities, and on families by the homologues that they share."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from foldlex.cluster.levels import addi_s_level
from foldlex.cluster.memberships import MemberSource, read_memberships
from foldlex.cluster.settings import MergeSettings, SetMeasure, SimilaritySettings
from foldlex.cluster.tables import CLUSTERS, Clustering, tabulate
from foldlex.core.errors import InputError
from foldlex.core.types import Float64s
from foldlex.io.columns import number_column, text_column
from foldlex.io.pair_tables import PairTable, read_pairs
from foldlex.io.score_directions import names_significance
from foldlex.io.sheets import TableSource
from foldlex.methods.graph import Graph, set_similarities
from foldlex.structures.labels import matching_rows

log = logging.getLogger(__name__)

MIN_EVALUE = 1e-30  # Below it, a few near copies would outweigh their whole family.
_ANSWERS = ("--distances (distances=True)", "--similarities (distances=False)")


def cluster_similarities(
    similarities: TableSource,
    *,
    scores: str | Sequence[str] = (),
    shifts: float | Sequence[float | Sequence[float]] = (),
    overlap: bool = SimilaritySettings.overlap,
    sets: SetMeasure | None = SimilaritySettings.sets,
    distances: bool | None = None,
) -> Clustering:
    """ADDI-S on a table of pairs or a labelled matrix, with a level for each of `shifts`.

    Several `scores` columns make the three-way model; a shift may then be one number for each.
    The default shift is the mean over all pairs. With `sets`, items are compared by which others
    they are linked to. `distances` says whether lower scores are closer; by default each column's
    name and values tell, and `InputError` is raised if they leave it in doubt.
    """
    settings = SimilaritySettings(overlap, sets)
    pairs = read_pairs(similarities, [scores] if isinstance(scores, str) else scores)
    values = np.empty(pairs.values.shape, np.float32)
    for column in range(len(pairs.columns)):
        values[:, column] = _similarities(pairs, column, distances)
    ids, columns = pairs.ids, [name or "score" for name in pairs.columns]
    graph = Graph.from_pairs(len(ids), pairs.first, pairs.second, values)
    del pairs, values
    if sets:
        if len(columns) > 1:
            raise InputError("neighbour sets come from one column of scores")
        graph = graph.only(graph.values[:, 0] > 0)
        items = np.arange(len(ids))  # Each item is in its own set.
        owners = np.concatenate([items, graph.items])
        graph = set_similarities(len(ids), owners, np.concatenate([items, graph.neighbours]), sets)
    wanted = _shift_rows(shifts, len(columns)) or [tuple(graph.mean())]
    levels = [
        addi_s_level(",".join(f"{by:g}" for by in shift), graph, shift, columns, overlap)
        for shift in wanted
    ]
    provenance = {"settings": {"scores": columns, "shifts": wanted, **asdict(settings)}}
    return replace(tabulate(levels, ids), provenance=provenance)


def _similarities(pairs: PairTable, column: int, distances: bool | None) -> Float64s:
    """One column of scores, turned so that higher is closer."""
    if len(pairs.columns) > 1 and names_significance(pairs.columns[column]):
        distances = None  # The answer was meant for the other columns.
    direction = pairs.direction(column, distances, _ANSWERS)
    scores = pairs.values[:, column]
    if direction.is_significance:
        return -np.log10(scores.clip(MIN_EVALUE, 1))
    return scores.max() - scores if direction.lower_is_closer else scores


def _shift_rows(shifts: float | Sequence, layers: int) -> list[tuple[float, ...]]:
    """For each level, tightest first, one shift for each of the `layers` scores."""
    rows = [
        np.ravel(shift).astype(float)
        for shift in ([shifts] if isinstance(shifts, int | float) else shifts)
    ]
    if any(len(row) not in (1, layers) or not np.isfinite(row).all() for row in rows):
        raise InputError(f"a shift is one number such as 0.5, or one for each score ({layers})")
    return sorted({tuple(np.resize(row, layers).tolist()) for row in rows}, reverse=True)


def merge_families(
    members: MemberSource,
    hits: TableSource,
    *,
    sets: SetMeasure = MergeSettings.sets,
    shift: float = MergeSettings.shift,
    evalue: float = MergeSettings.evalue,
) -> Clustering:
    """Join families whose members find the same homologues; of several levels, the first.

    A family's set is its members and all that they hit, up to `evalue` if the hits have one.
    The rows are the members, but `size`, `representative` and the scores are those of families.
    """
    settings = MergeSettings(sets, shift, evalue)
    family_of = next(iter(read_memberships(members).values())).cluster
    ids, families = sorted(family_of), sorted(set(family_of.values()))
    number = {name: n for n, name in enumerate(families)}
    family = np.array([number[family_of[id_]] for id_ in ids])
    pairs = read_pairs(hits, None)
    member = matching_rows(ids, pairs.ids)
    if (member < 0).all():
        raise InputError(f"no member (such as {ids[0]}) is among the hits (such as {pairs.ids[0]})")
    if absent := len(ids) - np.sum(member >= 0):
        log.warning("%s of %s members are in no hit", f"{absent:,}", f"{len(ids):,}")
    # The sets' elements are the members, and then the ids that are only among the hits.
    element = np.where(member >= 0, member, len(ids) + np.arange(len(member)))
    if not pairs.columns:
        log.info("The hits have no E-values, so all of them count")
    kept = (pairs.values <= evalue).all(axis=1)
    first, second = pairs.first[kept], pairs.second[kept]
    # A hit counts in both directions.
    finder, found = (
        member[np.concatenate([first, second])],
        element[np.concatenate([second, first])],
    )
    owners = np.concatenate([family, family[finder[finder >= 0]]])
    elements = np.concatenate([np.arange(len(ids)), found[finder >= 0]])
    graph = set_similarities(len(families), owners, elements, sets)
    merged = tabulate([addi_s_level("merged", graph, _shift_rows(shift, 1)[0])], families)

    row = np.argsort([number[name] for name in merged.table["id"].to_pylist()])[family]
    order = np.argsort(row, kind="stable")
    table = merged.table.take(number_column(row[order])).rename_columns({"id": "family"})
    table = CLUSTERS.conform(table.append_column("id", text_column([ids[n] for n in order])))
    return Clustering(table, merged.sides, {"settings": asdict(settings)})
