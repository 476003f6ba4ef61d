"""Hits in other programs' formats: BLAST's tabular form (m8), and superposed structures."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.parallel import in_runs
from foldlex.core.types import Rows
from foldlex.encoder.calibration import evidence_of
from foldlex.io.columns import number_column
from foldlex.io.outputs import check_outputs, starts_like
from foldlex.io.ownership import OwnedFolder
from foldlex.io.pair_tables import M8_COLUMNS
from foldlex.search.alignments import HitAlignments, Superposed
from foldlex.structures.molecules import Molecule, read_molecules
from foldlex.structures.superposed import (
    CIF_BLOCK,
    FILES_AT_ONCE,
    safe_file_name,
    write_superposed,
    write_superposed_into,
)

PERMUTED = "permuted"  # Ends the name of a superposition in two parts.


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


def write_superpositions(alignments: HitAlignments, folder: OwnedFolder) -> None:
    """Write a file for each hit but a self hit, and a second for a permutation."""
    _write_each(alignments.superposed, [], folder)
    _write_each(alignments.superposed_permutations, [PERMUTED], folder)


def write_superposition(alignments: HitAlignments, path: Path) -> None:
    """Write the first hit, with all other chains of both files, and its permutation beside it."""
    files = {path: alignments.superposed}
    if len(alignments.superposed_permutations.hits):
        second = path.with_name(f"{path.stem}+{PERMUTED}{path.suffix}")
        check_outputs(
            implied={second: starts_like(f"(?s)(data_{CIF_BLOCK}\n|.*REMARK 999 chain )")}
        )
        files[second] = alignments.superposed_permutations
    for name, superposed in files.items():
        (pair,) = _superposed_pairs(superposed, np.array([0]), whole_files=True)
        write_superposed(pair, name)


def _write_each(superposed: Superposed, last_words: list[str], folder: OwnedFolder) -> None:
    """The files are named by both ids, the number of a repeat, and `last_words`."""
    hits = superposed.hits
    query_ids, target_ids = hits.queries.structures.ids, hits.targets.structures.ids
    for rows in filter(len, in_runs(np.flatnonzero(~hits.is_self), FILES_AT_ONCE)):
        files = {}
        for row, pair in zip(rows, _superposed_pairs(superposed, rows), strict=True):
            words = [query_ids[hits.query[row]], target_ids[hits.target[row]]]
            if copy := hits.matches["copy"][row]:
                words.append(str(copy + 1))
            files["+".join(map(safe_file_name, words + last_words))] = pair
        write_superposed_into(folder, files)


def _superposed_pairs(
    superposed: Superposed, rows: Rows, whole_files: bool = False
) -> list[list[Molecule]]:
    """For each of these hits, the query as chain A, and the target, moved onto it, as B."""
    hits = superposed.hits
    queries, targets = (
        read_molecules(index.structures, members[rows, None].tolist(), whole_files)
        for index, members in ((hits.queries, hits.query), (hits.targets, hits.target))
    )
    transforms = superposed.transform[rows]
    return [
        [query.moved(np.eye(3, 4), ["A"]), target.moved(transform, ["B"])]
        for query, target, transform in zip(queries, targets, transforms, strict=True)
    ]
