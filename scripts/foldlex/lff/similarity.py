"""Compare profiles: each structure's nearest neighbours, or the whole matrix."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of
from foldlex.core.types import PathLike
from foldlex.core.wording import counted
from foldlex.io.columns import number_column, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, table_writer
from foldlex.lff.codebook import CodebookSource
from foldlex.lff.profiles import Profiles, ProfileSource, as_profiles, profile_table_path
from foldlex.lff.settings import MAX_EXACT_PROFILES, Metric, SimilaritySettings
from foldlex.methods.neighbours import likely_neighbours, matrix_blocks, nearest_neighbours
from foldlex.structures.listing import files_behind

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
_GROUP_ROWS = 2**17  # Rows in each of Parquet's row groups.
# In a large set each profile is compared with this many others, or more for many neighbours.
MIN_CANDIDATES, _CANDIDATES_PER_NEIGHBOUR = 16_000, 800


def similar_structures(
    queries: ProfileSource,
    targets: "ProfileSource | None" = None,
    *,
    neighbours: int = SimilaritySettings.neighbours,
    metric: Metric = SimilaritySettings.metric,
    exact: bool = SimilaritySettings.exact,
    codebook: CodebookSource = None,
    threads: int | None = None,
    output: PathLike | None = None,
) -> "pd.DataFrame | None":
    """Each query's nearest targets by LFF profile. `search_structures` finds far more relatives.

    The columns are `query`, `target`, `cosine`, `euclidean` and `rank`. Without `targets` they
    are the other queries. Among over 50,000 of those, each is compared only with the likeliest,
    unless `exact`. Structures are profiled first, with `codebook` if given. With `output`, the
    table is written there instead of being returned.
    """
    settings = SimilaritySettings(metric, neighbours, exact)
    queries, targets = _profiled(queries, targets, codebook, threads, output)
    # The counts are not needed, and are twice the size of the profiles.
    queries = replace(queries, counts=replace(queries.counts, values=np.empty((0, 0), np.int64)))
    candidates = _candidate_count(len(queries), settings) if targets is None else None
    tables = _neighbour_tables(queries, targets, settings, candidates, threads)
    if output is None:
        return pa.concat_tables([SIMILARITY.schema.empty_table(), *tables]).to_pandas()
    record = {"metric": metric, "neighbours": int(neighbours), "tried": candidates}
    with table_writer(Path(output), SIMILARITY, {**queries.provenance, **record}) as append:
        for group in batches_of(tables, len, _GROUP_ROWS):
            append(pa.concat_tables(group))
    log.info("Compared %s, into %s", counted(len(queries), "profile"), output)
    return None


def similarity_matrix(
    queries: ProfileSource,
    targets: "ProfileSource | None" = None,
    *,
    metric: Metric = SimilaritySettings.metric,
    codebook: CodebookSource = None,
    threads: int | None = None,
    output: PathLike | None = None,
) -> "pd.DataFrame | None":
    """The cosine or distance of every pair: a row for each query and a column for each target.

    The arguments are those of `similar_structures`.
    """
    SimilaritySettings(metric)
    queries, targets = _profiled(queries, targets, codebook, threads, output)
    targets = queries if targets is None else targets
    blocks = matrix_blocks(queries.values, targets.values, metric, threads) if targets else ()
    if output is None:
        import pandas as pd

        matrix = np.empty((len(queries), len(targets)), np.float32)
        for rows, values in blocks:
            matrix[rows] = values
        return pd.DataFrame(matrix, pd.Index(queries.ids, name="id"), targets.ids, copy=False)
    if "id" in targets.ids:
        raise InputError("a structure named 'id' would clash with the matrix's first column")
    ids = text_column(queries.ids)
    with table_writer(Path(output), MATRIX, {**queries.provenance, "metric": metric}) as append:
        for rows, values in blocks:
            columns = [ids.slice(rows[0], len(rows)), *map(number_column, values.T.copy())]
            append(pa.Table.from_arrays(columns, ["id", *targets.ids]))
    log.info("Compared %s, into %s", counted(len(queries), "profile"), output)
    return None


def _profiled(
    queries: ProfileSource,
    targets: "ProfileSource | None",
    codebook: CodebookSource,
    threads: int | None,
    output: PathLike | None,
) -> tuple[Profiles, Profiles | None]:
    """Both sides as profiles of one codebook: the one given, the queries', or else the targets'."""
    check_outputs([output], inputs=files_behind(queries, targets, codebook))
    if targets is None:
        return as_profiles(queries, codebook, threads, beside=output), None
    codebook = codebook or getattr(queries, "codebook", None)
    targets = as_profiles(targets, codebook, threads)
    codebook = codebook or targets.codebook
    if not (codebook or isinstance(queries, Profiles) or profile_table_path(queries)):
        raise InputError("to compare structures with profiles, name the codebook that made those")
    queries = as_profiles(queries, codebook, threads, beside=output)
    if queries.codebook_digest != targets.codebook_digest:
        raise InputError("the queries and the targets were profiled with different codebooks")
    return queries, targets


def _candidate_count(profiles: int, settings: SimilaritySettings) -> int | None:
    """How many of the others each of so many profiles is compared with, or None for all."""
    candidates = max(MIN_CANDIDATES, _CANDIDATES_PER_NEIGHBOUR * int(settings.neighbours))
    is_large = profiles > max(MAX_EXACT_PROFILES, 3 * candidates)
    return candidates if is_large and not settings.exact else None


def _neighbour_tables(
    queries: Profiles,
    targets: Profiles | None,
    settings: SimilaritySettings,
    candidates: int | None,
    threads: int | None,
) -> Iterator[pa.Table]:
    count, metric = settings.neighbours, settings.metric
    query_ids = text_column(queries.ids)
    target_ids = query_ids if targets is None else text_column(targets.ids)
    if candidates:
        log.info("Comparing each with the %s likeliest; --exact tries all", f"{candidates:,}")
        blocks = likely_neighbours(queries.values, count, candidates, metric, threads)
    else:
        pool = None if targets is None else targets.values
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
