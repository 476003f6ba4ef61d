"""Hits in other programs' formats: BLAST's tabular form (m8), and superposed PDB files."""

import hashlib
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column
from foldlex.io.ownership import OwnedFolder
from foldlex.io.pair_tables import M8_COLUMNS
from foldlex.search.alignments import HitAlignments
from foldlex.structures.numbering import trace_as_pdb

_MAX_NAME_LENGTH = 100


def m8_table(table: pa.Table, alignments: HitAlignments) -> pa.Table:
    """Foldseek's 12 columns: positions count from 1 along the chain, and gaps count as columns."""
    hits, residues, gaps = alignments.hits, alignments.residues, alignments.gaps
    aligned, score = hits.matches["aligned"], hits.matches["score"].astype(np.float64)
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
    hits = alignments.hits
    query_ids, target_ids = hits.queries.structures.ids, hits.targets.structures.ids
    names = {}
    for row in np.flatnonzero(~hits.is_self).tolist():
        words = [_file_name(query_ids[hits.query[row]]), _file_name(target_ids[hits.target[row]])]
        if copy := hits.matches["copy"][row]:
            words.append(str(copy + 1))
        names[row] = f"{'+'.join(words)}.pdb"
    folder.claim(names.values())
    for row, name in names.items():
        write_superposition(alignments, row, folder.path / name)
        folder.adopt(name)
    return list(names.values())


def write_superposition(alignments: HitAlignments, row: int, path: Path) -> None:
    """Write one hit's Cα traces: the query as chain A, and the target, moved onto it, as B."""
    if path.suffix.lower() != ".pdb":
        raise InputError(f"{path}: a superposition is written as PDB, so its name ends in .pdb")
    hits = alignments.hits
    chains = {
        "A": (hits.queries.numbering, hits.query[row], np.eye(3, 4, dtype=np.float32)),
        "B": (hits.targets.numbering, hits.target[row], alignments.measures.transform[row]),
    }
    with atomic_path(path) as partial:
        partial.write_text(trace_as_pdb(chains))


def _file_name(id_: str) -> str:
    """An id as part of a file's name: never a path, a hidden file or an option, and unique."""
    name = quote(id_, safe="")
    if name.startswith((".", "-")):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{name[: _MAX_NAME_LENGTH - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name
