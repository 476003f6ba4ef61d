"""A learnt alphabet: its tables, its files, and its verdict on new sequences."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of
from foldlex.core.types import PathLike
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import Recogniser, check_outputs, starts_like
from foldlex.io.tables import read_table, table_of, table_writer, write_table
from foldlex.sequences.alphabet.dendrogram import dendrogram_svg
from foldlex.sequences.alphabet.indexing import rewrite
from foldlex.sequences.alphabet.settings import DENDROGRAM, FILES, SUMMARY, ApplySettings, Part
from foldlex.sequences.alphabet.summary import summary_text
from foldlex.sequences.alphabet.tables import KINDS, PREDICTIONS
from foldlex.sequences.alphabet.tree import Node, Tree, find_leaves
from foldlex.sequences.fasta import Record, Sequences, as_records

if TYPE_CHECKING:
    import pandas as pd

MAX_SEGMENT_LENGTH = 100  # Training sequences longer than this are taken for whole proteins.
BATCH_RESIDUES = 100_000


def _frame(name: str, meaning: str) -> Any:
    return property(lambda self: self.tables[name].to_pandas(), doc=meaning)


@dataclass(frozen=True, repr=False)
class Alphabet:
    """An indexing with its pattern tree and evaluation. Printing it shows the summary."""

    tables: dict[str, pa.Table]
    facts: dict[str, Any]  # The settings, and the anchor and lengths of the training sequences.
    files: tuple[Path, ...] = ()  # Those that it was loaded from, which no output may replace.

    indexing = _frame("indexing", "Each residue's symbol.")
    symbols = _frame("symbols", "Each symbol's residues, and its share of each set.")
    characteristics = _frame("characteristics", "The vectors that Ward's method clustered.")
    merges = _frame("merges", "Ward's merges in order, with their ΔE.")
    tree = _frame("tree", "The pattern tree, one row a node.")
    evaluation = _frame("evaluation", "Overlap and held-out accuracy for every alphabet size.")
    left_out = _frame("left_out", "Sequences that are repeated or in both sets.")

    def __repr__(self) -> str:
        return summary_text(self.tables, self.facts)

    @property
    def id(self) -> str:
        """A digest of the indexing and the tree."""
        content = [self.tables[name].to_pylist() for name in ("indexing", "tree")]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    def save(self, folder: PathLike) -> None:
        """Write the tables, the summary and the dendrogram into `folder`."""
        folder, provenance = Path(folder), {"alphabet": self.id, "facts": self.facts}
        check_alphabet_folder(folder)
        for name, table in self.tables.items():
            write_table(table, folder / f"{name}.parquet", KINDS[name], provenance)
        for name, text in ((SUMMARY, f"{self}\n"), (DENDROGRAM, dendrogram_svg(self.tables))):
            with atomic_path(folder / name) as partial:
                partial.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """The alphabet that `save` or ``foldlex alphabet`` wrote into `folder`."""
        if not Path(folder, "indexing.parquet").exists():
            raise InputError(f"{folder} has no indexing.parquet; 'foldlex alphabet' writes one")
        tables, provenances = {}, {}
        for name, kind in KINDS.items():
            tables[name], provenances[name] = read_table(Path(folder, f"{name}.parquet"), kind)
        if len({provenance["alphabet"] for provenance in provenances.values()}) > 1:
            raise InputError(f"{folder} holds tables of different alphabets; learn it again")
        return cls(tables, provenances["tree"]["facts"], tuple(Path(folder, f) for f in FILES))

    @overload
    def apply(self, sequences: Sequences, part: Part = ...) -> "pd.DataFrame": ...

    @overload
    def apply(self, sequences: Sequences, part: Part = ..., *, output: PathLike) -> None: ...

    def apply(
        self,
        sequences: Sequences,
        part: Part = ApplySettings.part,
        *,
        output: PathLike | None = None,
    ) -> "pd.DataFrame | None":
        """Put new sequences through the indexing and the tree, as ``foldlex alphabet-apply`` does.

        There is a row for each positive stretch of a sequence, or one to say that it has none.
        With `output`, the rows are streamed to that table instead of being returned.
        """
        settings = ApplySettings(part)
        batches = batches_of(as_records(sequences), lambda r: len(r.sequence), BATCH_RESIDUES)
        tables = (table_of(self._rows(batch, settings.part), PREDICTIONS) for batch in batches)
        if output is None:
            return pa.concat_tables([table_of([], PREDICTIONS), *tables]).to_pandas()
        fasta = sequences if isinstance(sequences, str | Path) else None
        check_outputs([output], inputs=[fasta, *self.files])
        with table_writer(Path(output), PREDICTIONS, {"alphabet": self.id, "part": part}) as append:
            for table in tables:
                append(table)
        return None

    @cached_property
    def _nodes(self) -> Tree:
        rows = self.tables["tree"].to_pylist()
        return {row["path"]: Node(*(row[field] for field in Node._fields)) for row in rows}

    def _rows(self, records: list[Record], part: Part) -> Iterator[dict[str, Any]]:
        indexing = np.array(self.tables["indexing"]["symbol"].to_pylist())
        indexed = rewrite([record.sequence for record in records], indexing)
        windows = [self._windows(record, part) for record in records]
        texts = [
            text[start : start + width]
            for text, (starts, width) in zip(indexed, windows, strict=True)
            for start in starts
        ]
        all_paths, all_shares = (column.tolist() for column in find_leaves(self._nodes, texts))
        first = 0
        for record, text, (starts, width) in zip(records, indexed, windows, strict=True):
            shares = all_shares[first : first + len(starts)]
            for stretch in _stretches(shares, width):
                best = max(stretch, key=shares.__getitem__)
                start, end = starts[stretch[0]], starts[stretch[-1]] + width
                yield {
                    "id": record.id,
                    "start": start + 1,
                    "end": end,
                    "prediction": "positive" if shares[best] > 0.5 else "negative",
                    "positive_share": shares[best],
                    "path": all_paths[first + best],
                    "windows": len(stretch),
                    "indexed": text[start:end],
                }
            first += len(starts)

    def _windows(self, record: Record, part: Part) -> tuple[range, int]:
        """Where the windows to judge start in a sequence, and their width."""
        length = len(record.sequence)
        if part == "auto":
            part = self._suitable_part(record)
        width = length if part == "whole" else min(length, self.facts["usual_length"])
        starts = range(length - width + 1)
        if part == "start":
            return starts[:1], width
        if part == "end":
            return starts[-1:], width
        return starts, width

    def _suitable_part(self, record: Record) -> Part:
        """The part of a sequence that is like the training sequences.

        A tree learnt on short segments says nothing true of a long sequence taken whole, in which
        nearly every pattern occurs; and among hundreds of windows, some are positive by chance.
        """
        length, longest = len(record.sequence), self.facts["longest"]
        if length <= longest or longest > MAX_SEGMENT_LENGTH:
            return "whole"
        if self.facts["n_termini"]:
            return "start"
        if length <= 2 * longest:
            return "windows"
        raise InputError(
            f"{record.id!r} has {length} residues, but the tree was learnt on at most"
            f" {longest}. Choose --part start or end, or --part windows to list every"
            " stretch that matches (many will by chance; 'foldlex topology' is made for that)"
        )


def check_alphabet_folder(folder: Path) -> None:
    """Raise `InputError` if saving an alphabet there would replace a file of the user's."""
    recognisers: dict[Path, Recogniser] = {
        folder / f"{name}.parquet": kind.recognises for name, kind in KINDS.items()
    }
    recognisers[folder / SUMMARY] = starts_like(r"Learnt from [\d,]+ positive")
    recognisers[folder / DENDROGRAM] = starts_like(r"(?s)<svg .{,400}Amino acids grouped")
    check_outputs(implied=recognisers)


def _stretches(shares: list[float], width: int) -> list[list[int]]:
    """Groups of overlapping positive windows; all the windows as one if none is positive."""
    stretches: list[list[int]] = []
    for window, share in enumerate(shares):
        if share > 0.5:
            if not stretches or window - stretches[-1][-1] >= width:
                stretches.append([])
            stretches[-1].append(window)
    return stretches or [list(range(len(shares)))]
