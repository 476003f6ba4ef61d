"""Compare profiles: each structure's nearest neighbours, or the whole matrix."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of
from foldlex.io.columns import number_column, text_column
from foldlex.io.tables import TableKind, table_writer
from foldlex.lff.profiles import Profiles, ProfileSource, as_profiles
from foldlex.lff.settings import MAX_EXACT_PROFILES, NEIGHBOURS
from foldlex.methods.neighbours import Metric, likely_neighbours, matrix_blocks, nearest_neighbours

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

SIMILARITY = TableKind(
    "similarity",
    pa.schema(
        [
            ("query", pa.string()),
            ("target", pa.string()),
            ("cosine", pa.float32()),
            ("euclidean", pa.float32()),
            ("rank", pa.int32()),
        ]
    ),
)
MATRIX = TableKind("similarity matrix", pa.schema([("id", pa.string())]))  # And a column a target.
_ROWS_A_GROUP = 2**17
LEAST_TRIED, _TRIED_A_NEIGHBOUR = 16_000, 800


def similar_structures(
    queries: ProfileSource,
    targets: "ProfileSource | None" = None,
    *,
    neighbours: int = NEIGHBOURS,
    metric: Metric = "cosine",
    exact: bool = False,
    threads: int | None = None,
) -> "pd.DataFrame":
    """`query`, `target`, `cosine`, `euclidean` and `rank` for each query's nearest targets.

    Without `targets` they are the other queries. Among over 50,000 of those, each is compared
    only with the likeliest, unless `exact`.
    """
    queries, targets = _profiled(queries, targets, threads)
    tried = _tried(queries, targets, neighbours, exact)
    tables = _neighbour_tables(queries, targets, neighbours, tried, metric, threads)
    return pa.concat_tables([SIMILARITY.schema.empty_table(), *tables]).to_pandas()


def similarity_matrix(
    queries: ProfileSource,
    targets: "ProfileSource | None" = None,
    *,
    metric: Metric = "cosine",
    threads: int | None = None,
) -> "pd.DataFrame":
    """Every cosine or distance, with the queries' ids down and the targets' across."""
    import pandas as pd

    queries, targets = _profiled(queries, targets, threads)
    targets = _comparable(queries, targets)
    matrix = np.empty((len(queries), len(targets)), np.float32)
    for rows, values in matrix_blocks(queries.values, targets.values, metric, threads):
        matrix[rows] = values
    return pd.DataFrame(matrix, pd.Index(queries.ids, name="id"), targets.ids, copy=False)


def write_neighbours(
    path: Path,
    queries: Profiles,
    targets: Profiles | None,
    neighbours: int,
    metric: Metric,
    exact: bool,
    threads: int | None,
) -> None:
    """Write `similar_structures` a block at a time."""
    tried = _tried(queries, targets, neighbours, exact)
    provenance = {**queries.provenance, "metric": metric, "neighbours": neighbours, "tried": tried}
    with table_writer(path, SIMILARITY, provenance) as append:
        tables = _neighbour_tables(queries, targets, neighbours, tried, metric, threads)
        for group in batches_of(tables, len, _ROWS_A_GROUP):
            append(pa.concat_tables(group))


def write_matrix(
    path: Path, queries: Profiles, targets: Profiles | None, metric: Metric, threads: int | None
) -> None:
    """Write `similarity_matrix` a block at a time."""
    targets = _comparable(queries, targets)
    if "id" in targets.ids:
        raise InputError("a structure named 'id' would clash with the matrix's first column")
    ids = text_column(queries.ids)
    with table_writer(path, MATRIX, {**queries.provenance, "metric": metric}) as append:
        for rows, values in matrix_blocks(queries.values, targets.values, metric, threads):
            columns = [ids.slice(rows[0], len(rows)), *map(number_column, values.T.copy())]
            append(pa.Table.from_arrays(columns, ["id", *targets.ids]))


def _profiled(
    queries: ProfileSource, targets: "ProfileSource | None", threads: int | None
) -> tuple[Profiles, Profiles | None]:
    """Structures are profiled with the other side's codebook, or else with the targets'."""
    if targets is None:
        return as_profiles(queries, None, threads), None
    targets = as_profiles(targets, getattr(queries, "codebook", None), threads)
    return as_profiles(queries, targets.codebook, threads), targets


def _comparable(queries: Profiles, targets: Profiles | None) -> Profiles:
    if targets is None:
        return queries
    if queries.codebook_digest != targets.codebook_digest:
        raise InputError("the queries and the targets were profiled with different codebooks")
    return targets


def _tried(queries: Profiles, targets: Profiles | None, count: int, exact: bool) -> int | None:
    """How many others each query is compared with, if not all."""
    tried = max(LEAST_TRIED, _TRIED_A_NEIGHBOUR * count)
    is_large = targets is None and len(queries) > max(MAX_EXACT_PROFILES, 3 * tried)
    return tried if is_large and not exact else None


def _neighbour_tables(
    queries: Profiles,
    targets: Profiles | None,
    count: int,
    tried: int | None,
    metric: Metric,
    threads: int | None,
) -> Iterator[pa.Table]:
    if count < 1:
        raise InputError(f"neighbours must be at least 1, not {count}")
    query_ids, target_ids = text_column(queries.ids), text_column(_comparable(queries, targets).ids)
    pool = None if targets is None else targets.values
    if tried:
        log.info("Comparing each profile with the %s likeliest; --exact tries all", f"{tried:,}")
        blocks = likely_neighbours(queries.values, count, tried, metric, threads)
    else:
        blocks = nearest_neighbours(queries.values, pool, count, metric, threads)
    for found in blocks:
        rows, width = found.targets.shape
        columns = [
            query_ids.take(number_column(np.repeat(found.queries, width))),
            target_ids.take(number_column(found.targets.ravel())),
            number_column(found.cosine.ravel()),
            number_column(found.euclidean.ravel()),
            number_column(np.tile(np.arange(1, width + 1, dtype=np.int32), rows)),
        ]
        yield pa.Table.from_arrays(columns, schema=SIMILARITY.schema)
