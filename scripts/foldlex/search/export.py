"""Hits in other programs' formats: Foldseek's 12 columns, and superposed PDB files."""

import hashlib
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column
from foldlex.io.pair_tables import M8_COLUMNS
from foldlex.search.details import Details
from foldlex.structures.listing import RESULTS_MARKER
from foldlex.structures.writing import trace_as_pdb

_LONGEST_NAME = 100


def twelve_columns(hits: pa.Table, details: Details) -> pa.Table:
    """As Foldseek writes them: positions count from 1 along the chain, and gaps are columns."""
    pairs, residues = details.pairs, details.residues
    queries, targets = (library.numbering for library in details.libraries)
    aligned = pairs.matches["aligned"]
    length = aligned + details.sums(details.skipped.sum(axis=1))
    same = details.sums(queries.letters[residues[:, 0]] == targets.letters[residues[:, 1]])
    same[np.isnan(pairs.matches["identity"])] = 0
    before = np.c_[queries.offsets[pairs.query], targets.offsets[pairs.target]] - 1
    first, last = (
        residues[details.offsets[:-1]] - before,
        residues[details.offsets[1:] - 1] - before,
    )
    score = pairs.matches["score"].astype(np.float64)
    numbers = [
        (same / length).round(3),
        length,
        aligned - same,
        details.sums((details.skipped > 0).sum(axis=1)),
        *(ends[:, side] for side in (0, 1) for ends in (first, last)),
        pairs.evalue.astype(np.float32),
        np.rint(1000 * np.sqrt(score / (1 - score))).astype(np.int64),
    ]
    return pa.table([hits["query"], hits["target"], *map(number_column, numbers)], M8_COLUMNS)


def write_superposed(details: Details, folder: Path) -> None:
    """A file for each hit but a self hit, named by both ids and by which copy it is."""
    pairs, (queries, targets) = details.pairs, details.libraries
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / RESULTS_MARKER).write_text("{}")  # So that these are not taken for input.
    for hit in np.flatnonzero(~pairs.is_self).tolist():
        ids = queries.structures.ids[pairs.query[hit]], targets.structures.ids[pairs.target[hit]]
        copy = pairs.matches["copy"][hit]
        name = "+".join([*map(_file_name, ids), *([str(copy + 1)] if copy else [])])
        write_superposition(details, hit, folder / f"{name}.pdb")


def write_superposition(details: Details, hit: int, path: Path) -> None:
    """The Cα traces of the query, as chain A, and of the target moved onto it, as chain B."""
    if path.suffix.lower() != ".pdb":
        raise InputError(f"{path}: a superposition is written as PDB, so its name ends in .pdb")
    (queries, targets), pairs = details.libraries, details.pairs
    chains = {
        "A": (queries.numbering, pairs.query[hit], np.eye(3, 4, dtype=np.float32)),
        "B": (targets.numbering, pairs.target[hit], details.agreement.transform[hit]),
    }
    with atomic_path(path) as partial:
        partial.write_text(trace_as_pdb(chains))


def _file_name(id_: str) -> str:
    """Never a path, a hidden file or an option, and different for different ids."""
    name = quote(id_, safe="")
    if name.startswith((".", "-")):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name
