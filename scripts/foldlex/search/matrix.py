"""The whole square of one measure: every pair is aligned, however unlike."""

import logging
import math
from itertools import combinations_with_replacement
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.types import Float32s, PathLike, Rows
from foldlex.core.wording import counted
from foldlex.encoder.model import ModelSource, load_model
from foldlex.index.index import MIN_RESIDUES, Index
from foldlex.index.sources import Searchable, as_index, is_indexed
from foldlex.io.columns import is_valid, number_column, numbers_of, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.pictures import check_picture_path, save_picture
from foldlex.io.tables import TableKind, check_table_path, side_tables, write_table
from foldlex.search.alignments import HitAlignments
from foldlex.search.hits import Hits, MemberMatches
from foldlex.search.matrix_settings import MAX_CHAINS, MatrixSettings, Measure
from foldlex.search.permutations import permute
from foldlex.search.scores import match_pairs
from foldlex.search.tables import hit_table
from foldlex.structures.collection import Structures
from foldlex.structures.listing import files_behind
from foldlex.structures.schema import SKIPPED
from foldlex.structures.sources import as_structures

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MATRIX = TableKind("matrix", pa.schema([("id", pa.string())]))  # And a column for each chain.
_SIDE_TABLES = {"skipped": SKIPPED}
_IN_CHAIN_ORDER = ("tm", "tm_confident", "rmsd")  # Even for a circular permutation.
_MAX_TILE = 32  # Chains along each side of one thread's share of the square.


def comparison_matrix(
    structures: Searchable,
    *,
    measure: Measure = MatrixSettings.measure,
    heat_map: PathLike | None = None,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame | None":
    """One measure for every two chains, as `compare_structures` gives it, with the row as query.

    By default that is the TM-score, normalised by the row's length. What cannot be computed is
    NaN. `heat_map` names a picture to draw. With `output` the table is written there instead of
    being returned.
    """
    MatrixSettings(measure)
    output, heat_map = (Path(path) if path else None for path in (output, heat_map))
    check_matrix_outputs(output, heat_map, structures, model)
    ids, index = _read(structures, measure, model, threads)
    if output and "id" in ids:
        raise InputError("a structure named 'id' would clash with the matrix's first column")

    row_of = {id_: row for row, id_ in enumerate(ids)}
    rows = np.array([row_of[id_] for id_ in index.structures.ids])
    values = np.full((len(ids), len(ids)), np.nan, np.float32)
    _fill(values, rows, index, measure, threads)

    if output:
        columns = [number_column(column, ~np.isnan(column)) for column in values.T.copy()]
        table = pa.table([text_column(ids), *columns], ["id", *ids])
        write_table(table, output, MATRIX, {"model": index.model.id, "measure": measure})
        (skipped,) = side_tables(output, _SIDE_TABLES)
        write_table(index.members.skipped, skipped, SKIPPED)
        log.info("Wrote the matrix of %s to %s", counted(len(ids), "chain"), output)
    if heat_map:
        from foldlex.search.heat_map import clustered_heat_map  # Matplotlib is slow to import.

        save_picture(clustered_heat_map(values, ids, measure), heat_map)
    if output:
        return None
    import pandas as pd

    return pd.DataFrame(values, pd.Index(ids, name="id"), ids, copy=False)


def check_matrix_outputs(output: Path | None, heat_map: Path | None, *inputs: object) -> None:
    """Raise `InputError` unless a matrix of `inputs` may be written to these files."""
    if output:
        check_table_path(output)
    if heat_map:
        check_picture_path(heat_map)
    beside = side_tables(output, _SIDE_TABLES) if output else None
    check_outputs([output, heat_map], beside, files_behind(*inputs))


def _read(
    source: Searchable, measure: Measure, model: ModelSource, threads: int | None
) -> tuple[list[str], Index]:
    """The ids of all chains, and an index of those that can be compared."""
    if is_indexed(source):
        index = as_index(source, model, threads)
        _check_size(len(index))
        return index.structures.ids, index
    structures = as_structures(source, threads)
    _check_size(len(structures))
    if measure in ("tm", "rmsd"):
        structures = _with_disordered_unmasked(structures)
    return structures.ids, Index.encode(structures, load_model(model), threads)


def _check_size(chains: int) -> None:
    if chains > MAX_CHAINS:
        raise InputError(
            f"a matrix holds up to {MAX_CHAINS:,} chains, and these are {chains:,}; "
            "search them instead, or remove their redundancy first"
        )


def _with_disordered_unmasked(structures: Structures) -> Structures:
    """A measure over all residues needs no confident ones, so such chains are not left out."""
    table = structures.table
    keeps_mask = is_valid(table["min_plddt"]) & (structures.traces().lengths >= MIN_RESIDUES)
    thresholds = number_column(numbers_of(table["min_plddt"]), keeps_mask)
    position = table.column_names.index("min_plddt")
    return Structures(table.set_column(position, "min_plddt", thresholds), structures.skipped)


def _fill(
    values: Float32s, rows: Rows, index: Index, measure: Measure, threads: int | None
) -> None:
    """Measure each two members once, into their `rows` of `values`."""

    def fill_tile(tile: tuple[Rows, Rows]) -> None:
        first, second = np.nonzero(tile[0][:, None] <= tile[1])
        hits = _best_matches(index, tile[0][first], tile[1][second], measure)
        forward, backward = _both_ways(hits, measure).T
        values[rows[hits.query], rows[hits.target]] = forward
        values[rows[hits.target], rows[hits.query]] = backward

    size = min(math.isqrt(4 * len(index)), _MAX_TILE)  # So that a small square is shared out too.
    tiles = list(combinations_with_replacement(in_runs(np.arange(len(index)), size), 2))
    for _ in progress(thread_map(fill_tile, tiles, threads), "Comparing", len(tiles)):
        pass


def _best_matches(index: Index, query: Rows, target: Rows, measure: Measure) -> Hits:
    """Each pair's best match, however unlike the two are."""
    matches, pair = match_pairs(index, index, query, target, -np.inf, 1)
    permute(index, index, matches, 1, thorough=measure not in _IN_CHAIN_ORDER)
    hits = Hits.of(index, index, MemberMatches(query, query[pair], target[pair], matches))
    return hits.take(hits.is_best)


def _both_ways(hits: Hits, measure: Measure) -> Float32s:
    """(hits, 2) the measure of each hit, and that with query and target exchanged."""
    match measure:
        case "tm":
            return HitAlignments.of(hits, 1).superposed.tm
        case "tm_confident":
            return HitAlignments.of(hits, 1).confident_tm
        case "rmsd":
            return HitAlignments.of(hits, 1).superposed.rmsd[:, None].repeat(2, axis=1)
        case "lddt":
            alignments = HitAlignments.of(hits, 1)
            return np.column_stack([alignments.lddt, alignments.reverse_lddt])
    table = hit_table(hits)
    names = ("qcov", "tcov") if measure == "coverage" else (measure, measure)
    return np.column_stack([numbers_of(table[name]) for name in names])
