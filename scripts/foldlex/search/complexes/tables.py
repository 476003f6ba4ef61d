"""The table of pairs of complexes, and their superposed files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.align.complexes.alignment import ComplexAlignment
from foldlex.core.ragged import offsets_of
from foldlex.io.columns import number_column, ragged_column, text_column, vector_column
from foldlex.io.tables import TableKind
from foldlex.search.complexes.collection import Complexes
from foldlex.structures.molecules import Molecule, read_molecules

_REAL, _COUNT, _REALS = pa.float32(), pa.int32(), pa.list_(pa.float32())

COMPLEX_HITS = TableKind(
    "complex hits",
    pa.schema(
        [
            *((name, pa.string()) for name in ("query", "target")),
            *((name, _REAL) for name in ("qtm", "ttm", "interface", "weakest_interface")),
            ("mapping", pa.string()),
            ("chain_tm", _REALS),
            *((name, _COUNT) for name in ("qchains", "tchains", "qlen", "tlen", "aligned")),
            *((name, _REAL) for name in ("rmsd", "identity", "qtm_confident", "ttm_confident")),
            *((name, _REALS) for name in ("rotation", "translation")),
        ]
    ),
    further=(),
)


class ComplexHit(NamedTuple):
    """Two complexes, by their numbers, and their alignment."""

    query: int
    target: int
    alignment: ComplexAlignment


def complex_hit_table(
    queries: Complexes, targets: Complexes, hits: Sequence[ComplexHit]
) -> pa.Table:
    """A row for each of `hits`."""
    if not hits:
        return pa.Table.from_batches([], COMPLEX_HITS.schema)
    query, target, found = zip(*hits, strict=True)

    def reals(field: str) -> np.ndarray:
        return np.array([getattr(each, field) for each in found], np.float32)

    transforms, tm, confident_tm = reals("transform"), reals("tm"), reals("confident_tm")
    mappings = [
        ",".join(f"{one}:{other}" for one, other in mapped_names(queries, targets, hit))
        for hit in hits
    ]
    columns = {
        "mapping": text_column(mappings),
        "chain_tm": ragged_column(
            np.concatenate([each.chain_tm[:, 0] for each in found]).astype(np.float32).round(3),
            offsets_of([len(each.mapping) for each in found]),
        ),
        "aligned": number_column(np.array([each.aligned for each in found])),
        "rotation": vector_column(transforms[:, :, :3].reshape(-1, 9)),
        "translation": vector_column(transforms[:, :, 3]),
    }
    for name in ("interface", "weakest_interface", "rmsd", "identity"):
        values = reals(name)
        columns[name] = number_column(values, ~np.isnan(values))
    sides = ("query", queries, list(query)), ("target", targets, list(target))
    for side, (name, complexes, numbers) in enumerate(sides):
        columns |= {
            name: text_column([complexes.ids[number] for number in numbers]),
            f"{name[0]}tm": number_column(tm[:, side]),
            f"{name[0]}tm_confident": number_column(confident_tm[:, side]),
            f"{name[0]}chains": number_column(complexes.chain_counts[numbers]),
            f"{name[0]}len": number_column(complexes.lengths[numbers]),
        }
    return COMPLEX_HITS.conform(pa.table(columns))


def mapped_names(queries: Complexes, targets: Complexes, hit: ComplexHit) -> list[tuple[str, str]]:
    """The names of each two chains that are mapped to each other."""
    first, second = queries.chain_names(hit.query), targets.chain_names(hit.target)
    return [(first[one], second[other]) for one, other in hit.alignment.mapping.tolist()]


def superposed_molecules(
    queries: Complexes, targets: Complexes, hits: Sequence[ComplexHit], whole_files: bool = False
) -> list[list[Molecule]]:
    """For each of `hits`, the query, and the target moved onto it."""
    query_rows = [queries.rows(hit.query).tolist() for hit in hits]
    target_rows = [targets.rows(hit.target).tolist() for hit in hits]
    fixed = read_molecules(queries.structures, query_rows, whole_files)
    moving = read_molecules(targets.structures, target_rows, whole_files)
    return [
        [query, target.moved(hit.alignment.transform)]
        for query, target, hit in zip(fixed, moving, hits, strict=True)
    ]
