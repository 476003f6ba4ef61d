"""Hits in other programs' formats: BLAST's tabular form (m8), and superposed structures."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.align.matches import evidence_of
from foldlex.core.parallel import in_runs
from foldlex.core.types import Rows
from foldlex.io.columns import number_column
from foldlex.io.ownership import OwnedFolder
from foldlex.io.pair_tables import M8_COLUMNS
from foldlex.search.alignments import HitAlignments
from foldlex.structures.molecules import Molecule, read_molecules
from foldlex.structures.superposed import (
    FILES_AT_ONCE,
    safe_file_name,
    write_superposed,
    write_superposed_into,
)


def m8_table(table: pa.Table, alignments: HitAlignments) -> pa.Table:
    """Foldseek's 12 columns: positions count from 1 along the chain, and gaps count as columns."""
    hits, residues, gaps = alignments.hits, alignments.residues, alignments.gaps
    aligned, score = hits.matches["aligned"], evidence_of(hits.matches).astype(np.float64)
    length = aligned + alignments.sum_by_hit(gaps.sum(axis=1))
    query_letters = hits.queries.numbering.letters[residues[:, 0]]
    same = alignments.sum_by_hit(query_letters == hits.targets.numbering.letters[residues[:, 1]])
    same[np.isnan(hits.matches["identity"])] = 0
    numbers = [
        (same / length).round(3),
        length,
        aligned - same,
        alignments.sum_by_hit((gaps > 0).sum(axis=1)),
        *(alignments.ends.reshape(-1, 4).T + 1),
        hits.evalue.astype(np.float32),
        np.rint(1000 * np.sqrt(score / (1 - score))).astype(np.int64),
    ]
    return pa.table([table["query"], table["target"], *map(number_column, numbers)], M8_COLUMNS)


def write_superpositions(alignments: HitAlignments, folder: OwnedFolder) -> list[str]:
    """Write a file for each hit but a self hit, named by both ids and the copy; the names."""
    hits, names = alignments.hits, []
    query_ids, target_ids = hits.queries.structures.ids, hits.targets.structures.ids
    for rows in in_runs(np.flatnonzero(~hits.is_self), FILES_AT_ONCE):
        files = {}
        for row, pair in zip(rows, _superposed_pairs(alignments, rows), strict=True):
            words = [query_ids[hits.query[row]], target_ids[hits.target[row]]]
            if copy := hits.matches["copy"][row]:
                words.append(str(copy + 1))
            files["+".join(map(safe_file_name, words))] = pair
        names += write_superposed_into(folder, files)
    return names


def write_superposition(alignments: HitAlignments, row: int, path: Path) -> Path:
    """Write one hit, with all other chains of both files. Returns the path, which may be a .cif."""
    (pair,) = _superposed_pairs(alignments, np.array([row]), whole_files=True)
    return write_superposed(pair, path)


def _superposed_pairs(
    alignments: HitAlignments, rows: Rows, whole_files: bool = False
) -> list[list[Molecule]]:
    """For each of these hits, the query as chain A, and the target, moved onto it, as B."""
    hits = alignments.hits
    queries, targets = (
        read_molecules(index.structures, members[rows, None].tolist(), whole_files)
        for index, members in ((hits.queries, hits.query), (hits.targets, hits.target))
    )
    transforms = alignments.superposed.transform[rows]
    return [
        [query.moved(np.eye(3, 4), ["A"]), target.moved(transform, ["B"])]
        for query, target, transform in zip(queries, targets, transforms, strict=True)
    ]
