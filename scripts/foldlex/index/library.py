"""Structures together with their encodings, ready to be searched."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Rows
from foldlex.encoder.calibration import domain_count
from foldlex.encoder.encoding import Block, Keys, content_keys, encode_chains
from foldlex.encoder.model import Model
from foldlex.index.store import Encodings, passing_shards, places_of
from foldlex.io.packed_tables import PackedTable
from foldlex.io.packs import Pack
from foldlex.structures.collection import Structures
from foldlex.structures.numbering import Numbering

MIN_RESIDUES = 10


class StoredMembers:
    """An index's structures, whose rows are read only when they are needed."""

    def __init__(self, pack: Pack) -> None:
        self.digest: str = pack.facts["digest"]
        self.skipped = PackedTable(pack, "skipped").whole()
        self._rows = PackedTable(pack, "structures")

    @cached_property
    def table(self) -> pa.Table:
        return self._rows.whole()

    def take(self, rows: Rows) -> Structures:
        return Structures(self._rows.take(rows), self.skipped)


@dataclass(frozen=True)
class Library:
    """Identical members share one encoding, and some encodings may belong to no member."""

    members: Structures | StoredMembers
    encoding_of: Rows  # (members,)
    encodings: Encodings
    model: Model
    store: Path | None = None  # Where its pair scores may be.

    @classmethod
    def encode(
        cls,
        structures: Structures,
        model: Model,
        threads: int | None,
        known: "Library | None" = None,
    ) -> "Library":
        """The encodings and stored scores of `known`, which has the same model, are used again."""
        structures = structures.require_length(MIN_RESIDUES)
        traces = structures.traces()
        keys = content_keys(traces)
        new, shards, store = first_of_each(keys), [], None
        if known:
            new = new[places_of(keys[new], known.encodings.keys) < 0]
            shards, store = list(known.encodings.shards), known.store
        traces = traces.take(new)
        shards += passing_shards(encode_chains(traces, keys[new], model, threads))
        encodings = Encodings(shards)
        return cls(structures, places_of(keys, encodings.keys), encodings, model, store)

    def __len__(self) -> int:
        return len(self.encoding_of)

    def __repr__(self) -> str:
        return f"<Library: {len(self):,} chains, model {self.model.id}>"

    def take(self, members: Rows) -> "Library":
        """These members. The encodings keep their numbers."""
        return replace(
            self, members=self.members.take(members), encoding_of=self.encoding_of[members]
        )

    @cached_property
    def structures(self) -> Structures:
        return Structures(self.members.table, self.members.skipped)

    @cached_property
    def keys(self) -> Keys:
        """(members,)"""
        return self.encodings.keys[self.encoding_of]

    @cached_property
    def digest(self) -> str:
        """Equal for libraries with the same chains under the same ids."""
        if isinstance(self.members, StoredMembers):
            return self.members.digest
        members = sorted(zip(self.structures.ids, self.keys.tolist(), strict=True))
        return hashlib.sha256(repr(members).encode()).hexdigest()[:16]

    @property
    def blocks(self) -> list[Block]:
        """Every encoding; `encodings.take` reads only some."""
        return [shard.checked() for shard in self.encodings.shards]

    @property
    def lengths(self) -> Rows:
        """(encodings,) in confident residues."""
        return self.encodings.lengths

    @cached_property
    def size(self) -> float:
        """As E-values count it."""
        return domain_count(self.lengths[self.encoding_of])

    @cached_property
    def by_encoding(self) -> tuple[Rows, Rows]:
        """Encoding ``e`` has the members ``members[starts[e]:starts[e + 1]]``."""
        counts = np.bincount(self.encoding_of, minlength=len(self.encodings))
        return np.argsort(self.encoding_of, kind="stable"), offsets_of(counts)

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering(self.structures.table)


def first_of_each(keys: NDArray[np.generic]) -> Rows:
    return np.sort(np.unique(keys, return_index=True)[1])
