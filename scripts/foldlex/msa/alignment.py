"""`align_structures`: from any input to its multiple alignment, and that to a folder."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS
from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs, progress
from foldlex.core.types import Float64s, Floats, Mask, PathLike, Rows
from foldlex.core.wording import counted
from foldlex.encoder.model import ModelSource
from foldlex.index.folder import is_index, is_path
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_index, is_indexed
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import check_outputs
from foldlex.io.ownership import OUTPUTS, RESULTS, OwnedFolder
from foldlex.io.tables import TableKind, table_of, write_table
from foldlex.msa.agreement import Agreement, measure_agreement
from foldlex.msa.members import Members
from foldlex.msa.picture import GAP, draw_alignment
from foldlex.msa.progressive import align_members
from foldlex.msa.settings import AlignSettings
from foldlex.msa.superposition import superpose_members
from foldlex.msa.tree import Tree, member_distances, neighbour_joining
from foldlex.structures.collection import Structures
from foldlex.structures.molecules import read_molecules
from foldlex.structures.schema import SKIPPED
from foldlex.structures.sources import as_structures
from foldlex.structures.superposed import FILES_AT_ONCE, safe_file_name, write_superposed_into

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MAX_MEMBERS = 5_000  # The tree's time grows with the cube of their number.
MAX_LENGTH = 5_000  # Two unrelated chains take memory by the product of their lengths.
MIN_LIKENESS = 0.3  # Two members are relatives from this lDDT times the shorter one's coverage.
SHORT_CHAIN = 80  # Shorter ones count as this long there, since a lone helix fits any family.


_TEXT, _COUNT, _REAL = pa.string(), pa.int32(), pa.float64()
_OF_COLUMNS = [("column", _COUNT), ("residue", _TEXT), ("occupancy", _REAL), ("consensus", _TEXT)]
_OF_MEMBERS = [("id", _TEXT), ("length", _COUNT), ("query", _TEXT), ("aligned", _COUNT)]
COLUMNS = TableKind(
    "alignment columns", pa.schema([*_OF_COLUMNS, ("conservation", _REAL), ("lddt", _REAL)])
)
MEMBERS = TableKind(
    "alignment members", pa.schema([*_OF_MEMBERS, ("identity", _REAL), ("lddt", _REAL)])
)
TEXTS = ("alignment.fasta", "alignment.a3m", "tree.nwk", "alignment.svg")
TABLES = {"columns.tsv": COLUMNS, "members.tsv": MEMBERS, "skipped.tsv": SKIPPED}
SUPERPOSED = "superposed/"


@dataclass(frozen=True)
class MultipleAlignment:
    """What `align_structures` found. The members are in the order of the tree's leaves."""

    structures: Structures
    query: str  # The id of the member on which the others are superposed.
    residue_columns: list[Rows]  # For each member, the column of each residue, from 0.
    transforms: Float64s  # (members, 3, 4) the rotation and shift that superpose each
    distances: Float64s  # (members, members) from which the tree is made
    _tree: Tree
    _masked: list[Mask]
    _agreement: Agreement

    def __len__(self) -> int:
        return len(self.structures)

    def __repr__(self) -> str:
        return f"<MultipleAlignment: {len(self):,} chains, {self.width:,} columns>"

    @property
    def ids(self) -> list[str]:
        """The id of each member."""
        return self.structures.ids

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self._agreement.column_lddt)

    @cached_property
    def sequences(self) -> dict[str, str]:
        """Each member's row by its id, with every residue, and - for a gap."""
        return dict(zip(self.ids, (row.tobytes().decode() for row in self._letters), strict=True))

    @property
    def fasta(self) -> str:
        """`sequences`, as the text of a FASTA file."""
        return _fasta(self.sequences)

    @property
    def newick(self) -> str:
        """The tree."""
        return self._tree.newick(self.ids)

    @property
    def columns(self) -> "pd.DataFrame":
        """A row for each column, with its conservation and lDDT."""
        return self._column_table().to_pandas()

    @property
    def members(self) -> "pd.DataFrame":
        """A row for each member, with its likeness to the query."""
        return self._member_table().to_pandas()

    @property
    def skipped(self) -> "pd.DataFrame":
        """The inputs that were left out, and why."""
        return self.structures.skipped.to_pandas()

    def write(self, folder: PathLike) -> None:
        """Write the alignment, its tree, picture and tables, and the superposed structures."""
        folder, stems = Path(folder), [SUPERPOSED + safe_file_name(id_) for id_ in self.ids]
        texts = self.fasta, _fasta(self._a3m_rows()), self.newick + "\n", self.svg()
        tables = self._column_table(), self._member_table(), self.structures.skipped
        with OwnedFolder(folder, OUTPUTS).writing() as owned:
            earlier = [name for name in owned.names if name.startswith(SUPERPOSED)]
            files = [stem + suffix for stem in stems for suffix in (".pdb", ".cif")]
            owned.check(files)
            sources = self.structures.table["file"].to_pylist()
            check_outputs({folder / name for name in earlier}, inputs=sources)
            owned.claim([*TEXTS, *TABLES])
            for name, text in zip(TEXTS, texts, strict=True):
                with atomic_path(folder / name) as partial:
                    partial.write_text(text, "utf-8")
                owned.adopt(name)
            for (name, kind), table in zip(TABLES.items(), tables, strict=True):
                write_table(table, folder / name, kind)
                owned.adopt(name)
            written = self._write_superposed(owned, stems)
            owned.remove_all_but({*owned.names} - {*earlier} | {*written})

    def svg(self) -> str:
        """The picture, as the text of an SVG file."""
        masked = np.zeros(self._letters.shape, bool)
        for row, columns, flags in zip(masked, self.residue_columns, self._masked, strict=True):
            row[columns] = flags
        tracks = {"conservation": self._conservation(), "lDDT": self._agreement.column_lddt}
        return draw_alignment(self.ids, self._letters, masked, self._tree, tracks)

    @cached_property
    def _letters(self) -> NDArray[np.uint8]:
        """(members, columns) in ASCII."""
        letters = np.full((len(self), self.width), GAP, np.uint8)
        sequences = self.structures.table["sequence"].to_pylist()
        for row, columns, sequence in zip(letters, self.residue_columns, sequences, strict=True):
            row[columns] = np.frombuffer(sequence.encode(), np.uint8)
        return letters

    def _a3m_rows(self) -> dict[str, str]:
        """The query comes first. Where it has a gap, others have small letters and no gaps."""
        is_insert = self._letters[self.ids.index(self.query)] == GAP
        rows = {self.query: ""}
        for id_, row in zip(self.ids, self._letters, strict=True):
            cased = np.where(is_insert, np.frombuffer(row.tobytes().lower(), np.uint8), row)
            rows[id_] = cased[~is_insert | (row != GAP)].tobytes().decode()
        return rows

    def _conservation(self) -> Floats:
        """A gap within a member counts against a column, but not one before or after it."""
        counts, inner_gaps = self._agreement.amino_acids, np.zeros(self.width)
        for row, columns in zip(self._letters, self.residue_columns, strict=True):
            inner_gaps[columns[0] : columns[-1]] += row[columns[0] : columns[-1]] == GAP
        counted = counts.sum(axis=1) + inner_gaps
        is_known = (counted > 1) & counts.any(axis=1)
        return np.where(is_known, counts.max(axis=1) / np.maximum(counted, 1), np.nan)

    def _column_table(self) -> pa.Table:
        counts, query = self._agreement.amino_acids, self.ids.index(self.query)
        (row,) = self.structures.table[query : query + 1].to_pylist()
        codes = row["insertion_codes"] or " " * len(row["sequence"])
        names = [
            f"{n}{code}".strip() for n, code in zip(row["residue_numbers"], codes, strict=True)
        ]
        residues = dict(zip(self.residue_columns[query].tolist(), names, strict=True))
        return _table(
            COLUMNS,
            range(1, self.width + 1),
            [residues.get(column) for column in range(self.width)],
            (self._letters != GAP).mean(axis=0),
            [AMINO_ACIDS[each.argmax()] if each.any() else None for each in counts],
            self._conservation(),
            self._agreement.column_lddt,
        )

    def _member_table(self) -> pa.Table:
        agreement, query = self._agreement, self.ids.index(self.query)
        pairs = agreement.shared[query], agreement.identity[query], agreement.lddt[query]
        return _table(MEMBERS, self.ids, self.structures.lengths, [self.query] * len(self), *pairs)

    def _write_superposed(self, folder: OwnedFolder, stems: list[str]) -> list[str]:
        written, batches = [], in_runs(np.arange(len(self)), FILES_AT_ONCE)
        for rows in progress(batches, "Superposing", len(batches)):
            molecules = read_molecules(self.structures, rows[:, None].tolist())
            files = {
                stems[row]: [molecule.moved(self.transforms[row])]
                for row, molecule in zip(rows, molecules, strict=True)
            }
            written += write_superposed_into(folder, files)
        return written


def check_alignment_outputs(folder: Path) -> None:
    """Raise `InputError` if `MultipleAlignment.write` would replace a file of the user's."""
    OwnedFolder(folder, OUTPUTS).check([*TEXTS, *TABLES])
    check_outputs([folder / name for name in (*TEXTS, *TABLES)])


def align_structures(
    structures: Searchable,
    *,
    query: str | None = AlignSettings.query,
    evalue: float = AlignSettings.evalue,
    cluster: int | None = AlignSettings.cluster,
    level: str = AlignSettings.level,
    model: ModelSource = None,
    threads: int | None = None,
) -> MultipleAlignment:
    """Align two or more chains with one another, and find their tree and superposition.

    `structures` is an index, anything that `read_structures` takes, or a results folder. Of that,
    it aligns the `cluster` of this `level`, or else `query` and its hits up to `evalue`. The others
    are superposed on `query`, which is by default the most typical member.
    """
    settings = AlignSettings(query, evalue, cluster, level)
    members = Members.in_content_order(_chosen(structures, settings, model, threads))
    ids = members.index.structures.ids
    if query is not None and query not in ids:
        raise InputError(f"{query!r} is not among the members, whose ids are such as {ids[0]!r}")

    columns = align_members(members, threads)
    agreement = measure_agreement(members.chains, columns, threads)
    alike = np.nan_to_num(agreement.lddt) * agreement.shared
    np.fill_diagonal(alike, 0)
    leader = int(alike.sum(axis=1).argmax()) if query is None else ids.index(query)
    _warn_of_strangers(ids, leader, alike, members.encoded.lengths)
    transforms = superpose_members(members.chains, columns, agreement.shared, leader)
    distances = member_distances(agreement.lddt, agreement.identity)
    tree = neighbour_joining(distances)

    order = tree.leaves()
    return MultipleAlignment(
        members.index.structures.take(order),
        ids[leader],
        [columns[member] for member in order],
        transforms[order],
        distances[np.ix_(order, order)],
        tree.renumbered(order),
        [~members.chains[member].confident for member in order],
        agreement.reordered(order),
    )


def is_results(source: object) -> bool:
    """Whether `source` names a folder that the workflow wrote its results in."""
    return (
        is_path(source)
        and Path(source, RESULTS.record).exists()
        and is_index(Path(source, "index"))
    )


def _chosen(
    source: Searchable, settings: AlignSettings, model: ModelSource, threads: int | None
) -> Index:
    """The members, which are counted before any is encoded."""
    if is_path(source) and is_results(source):
        from foldlex.msa.results import chosen_in_results  # Slow to import.

        chosen, run_index = chosen_in_results(Path(source), settings, threads)
        _check_size(chosen)
        return Index.encode(chosen, as_index(run_index, model, threads).model, threads, run_index)
    if settings.cluster is not None:
        raise InputError("--cluster needs a results folder as the only input")
    if not is_indexed(source):
        source = as_structures(source, threads)
        _check_size(source)
    index = as_index(source, model, threads)
    _check_size(index.structures)
    return index


def _check_size(structures: Structures) -> None:
    if len(structures) < 2:
        raise InputError(f"an alignment needs two chains or more, but has only {structures.ids[0]}")
    if len(structures) > MAX_MEMBERS:
        raise InputError(
            f"these are {len(structures):,} chains, and the limit is {MAX_MEMBERS:,};"
            " choose representatives with foldlex cluster"
        )
    if (length := structures.lengths.max()) > MAX_LENGTH:
        raise InputError(
            f"{structures.ids[structures.lengths.argmax()]} has {length:,} residues, and the limit"
            f" is {MAX_LENGTH:,}; cut it with --domains"
        )


def _warn_of_strangers(ids: list[str], query: int, alike: Floats, lengths: Rows) -> None:
    """`alike` (members, members) is the lDDT of each two, times the columns that they share."""
    lengths = np.maximum(lengths, min(SHORT_CHAIN, lengths[query]))
    related = alike >= MIN_LIKENESS * np.minimum.outer(lengths, lengths)
    reached = newest = np.arange(len(ids)) == query
    while newest.any():
        newest = related[newest].any(axis=0) & ~reached
        reached = reached | newest
    if strangers := sorted(ids[member] for member in np.flatnonzero(~reached)):
        chains, examples = counted(len(strangers), "chain"), ", ".join(strangers[:3])
        log.warning("Unlike %s and its relatives: %s, such as %s", ids[query], chains, examples)


def _fasta(rows: dict[str, str]) -> str:
    """A line break in an id, as a file's name may have, is written as a space."""
    return "".join(f">{' '.join(id_.splitlines())}\n{row}\n" for id_, row in rows.items())


def _table(kind: TableKind, *columns: "range | list | np.ndarray") -> pa.Table:
    cells = [each.round(3).tolist() if isinstance(each, np.ndarray) else each for each in columns]
    rows = zip(*cells, strict=True)
    return kind.conform(
        table_of((dict(zip(kind.schema.names, row, strict=True)) for row in rows), kind)
    )
