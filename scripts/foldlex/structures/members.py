"""Chains on their way into a collection: where each came from, and its residues."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldlex.structures.limits import MAX_CHAIN_LENGTH
from foldlex.structures.residues import Residues
from foldlex.structures.skips import Cause, Skip

UNIPROT_ACCESSION = r"(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?:-\d+)?"
NAMED_BY_ACCESSION = re.compile(rf"(?:AF-)?({UNIPROT_ACCESSION})(?:-F\d+\b.*)?", re.I)


class Source(NamedTuple):
    """A structure file, a member of an archive or a row of a table."""

    name: str  # Without folders or the format's suffixes.
    relative: str  # Path below the input that the user named.
    path: str  # The same, with that input in front.
    place: int = 0  # In its archive or table, where a name can occur twice.
    in_table: bool = False


class Member(NamedTuple):
    id: str
    file: str | None
    chain: str | None
    accession: str | None
    source: Source
    name: str  # Of the whole structure: `id` without the chain.

    def skip(self, cause: Cause, detail: str) -> Skip:
        return Skip(self.id, self.file, cause.value, detail)


def accession_in(name: str) -> str | None:
    """
    >>> accession_in("AF-P05067-4-F1-model_v6"), accession_in("1abc")
    ('P05067-4', None)
    """
    match = NAMED_BY_ACCESSION.fullmatch(name)
    return match[1].upper() if match else None


@dataclass(frozen=True)
class Batch:
    """Chains with their residues, and what was left out on the way."""

    members: list[Member]
    residues: Residues
    skips: list[Skip]

    @classmethod
    def concatenate(cls, batches: Sequence["Batch"]) -> "Batch":
        return cls(
            [member for batch in batches for member in batch.members],
            Residues.concatenate([batch.residues for batch in batches]),
            [skip for batch in batches for skip in batch.skips],
        )

    def take(self, rows: Sequence[int], skips: Sequence[Skip] = ()) -> "Batch":
        members = [self.members[row] for row in rows]
        return Batch(members, self.residues.take(rows), [*self.skips, *skips])

    def drop(self, unwanted: Sequence[bool], cause: Cause, detail: Callable[[int], str]) -> "Batch":
        """Without the `unwanted` chains; `detail` explains each, given its row."""
        flags = np.asarray(unwanted, bool)
        if not flags.any():
            return self
        skips = [
            self.members[row].skip(cause, detail(row)) for row in np.flatnonzero(flags).tolist()
        ]
        return self.take(np.flatnonzero(~flags).tolist(), skips)

    def without_bad_coordinates(self) -> "Batch":
        faults = self.residues.faults()
        unwanted = [row in faults for row in range(len(self.members))]
        return self.drop(unwanted, Cause.DAMAGED, faults.__getitem__)

    def without_long_chains(self) -> "Batch":
        lengths = self.residues.lengths
        return self.drop(
            (lengths > MAX_CHAIN_LENGTH).tolist(),
            Cause.TOO_LONG,
            lambda row: f"{lengths[row]:,} residues; the limit is {MAX_CHAIN_LENGTH:,}",
        )
