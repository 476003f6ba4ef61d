"""A learnt alphabet: its tables, on disk and as data frames."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.rows import table_of
from foldlex.io.tables import read_table, write_table
from foldlex.sequences.alphabet.applying import prediction_rows
from foldlex.sequences.alphabet.dendrogram import dendrogram_svg
from foldlex.sequences.alphabet.settings import DENDROGRAM, SUMMARY
from foldlex.sequences.alphabet.summary import summary_text
from foldlex.sequences.alphabet.tables import KINDS, PREDICTIONS
from foldlex.sequences.alphabet.tree import Node
from foldlex.sequences.fasta import Sequences, as_records

if TYPE_CHECKING:
    import pandas as pd


def _frame(name: str, meaning: str) -> Any:
    return property(lambda self: self.tables[name].to_pandas(), doc=meaning)


@dataclass(frozen=True, repr=False)
class Alphabet:
    """An indexing with its tree and evaluation. Printing it shows the summary."""

    tables: dict[str, pa.Table]
    facts: dict[str, Any]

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

    def save(self, folder: Path | str) -> None:
        """Write the tables, the summary and the dendrogram into `folder`."""
        folder, provenance = Path(folder), {"alphabet": self.id, "facts": self.facts}
        for name, table in self.tables.items():
            write_table(table, folder / f"{name}.parquet", KINDS[name], provenance)
        for name, text in ((SUMMARY, f"{self}\n"), (DENDROGRAM, dendrogram_svg(self.tables))):
            with atomic_path(folder / name) as partial:
                partial.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """The alphabet that `save` or ``foldlex alphabet`` wrote into `folder`."""
        if not Path(folder, "indexing.parquet").exists():
            raise InputError(f"{folder} has no indexing.parquet; 'foldlex alphabet' writes one")
        read = {name: read_table(Path(folder, f"{name}.parquet"), KINDS[name]) for name in KINDS}
        if len({provenance["alphabet"] for _, provenance in read.values()}) > 1:
            raise InputError(f"{folder} holds tables of different alphabets; learn it again")
        return cls({name: table for name, (table, _) in read.items()}, read["tree"][1]["facts"])

    def predictions(self, sequences: Sequences, part: str = "auto") -> Iterator[pa.Table]:
        """`apply`, a batch of sequences at a time."""
        indexing = np.array(self.tables["indexing"]["symbol"].to_pylist())
        tree = {
            row["path"]: Node(*(row[field] for field in Node._fields))
            for row in self.tables["tree"].to_pylist()
        }
        records = as_records(sequences, "sequences")
        for rows in prediction_rows(records, indexing, tree, self.facts, part):
            yield table_of(rows, PREDICTIONS)

    def apply(self, sequences: Sequences, part: str = "auto") -> "pd.DataFrame":
        """Index new sequences and put them through the tree, as ``foldlex alphabet-apply`` does."""
        batches = [table_of([], PREDICTIONS), *self.predictions(sequences, part)]
        return pa.concat_tables(batches).to_pandas()
