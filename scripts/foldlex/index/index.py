"""The index: structures together with their encodings, ready to be searched."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Offsets, Rows
from foldlex.encoder.calibration import domain_counts
from foldlex.encoder.encoding import KEY_DTYPE, EncodedChains, Keys, content_keys, encode_chains
from foldlex.encoder.model import Model
from foldlex.index.store import Encodings, find_keys, first_of_each, temporary_shards
from foldlex.io.packs import Pack, PackedTable
from foldlex.structures.collection import Structures
from foldlex.structures.numbering import Numbering
from foldlex.structures.traces import Traces

MIN_RESIDUES = 10  # A chain with fewer confident residues is not encoded.
NO_KEYS = np.empty(0, KEY_DTYPE)


class StoredMembers:
    """The structures in an index's folder, whose rows are read only when they are needed."""

    def __init__(self, pack: Pack) -> None:
        self.digest: str = pack.facts["digest"]
        self.skipped = PackedTable(pack, "skipped").whole()
        self._rows = PackedTable(pack, "structures")

    @cached_property
    def table(self) -> pa.Table:
        """Every row."""
        return Structures(self._rows.whole(), self.skipped).table

    def take(self, rows: Rows) -> Structures:
        """These rows."""
        return Structures(self._rows.take(rows), self.skipped)


@dataclass(frozen=True)
class Index:
    """Chains and their encodings: in memory, or mapped from a folder that `build_index` wrote.

    Two numberings are in use. *Members* are the rows of `structures`, and *encodings* the rows of
    `encodings`. Identical members share one encoding, and an encoding may belong to no member.
    """

    members: Structures | StoredMembers
    encoding_of: Rows  # (members,)
    encodings: Encodings
    model: Model
    store: Path | None = None  # The folder that may hold its pair scores.

    @classmethod
    def encode(
        cls, structures: Structures, model: Model, threads: int | None, reuse: "Index | None" = None
    ) -> "Index":
        """An index in memory. `reuse`, of the same model, lends its encodings and stored scores."""
        structures = structures.require_length(MIN_RESIDUES)
        traces = structures.traces()
        keys = content_keys(traces)
        lacking = encode_lacking(
            traces, keys, reuse.encodings.keys if reuse else NO_KEYS, model, threads
        )
        del traces  # Only the chains that are to be encoded need stay in memory.
        shards = [*(reuse.encodings.shards if reuse else ()), *temporary_shards(lacking)]
        encodings = Encodings(shards)
        store = reuse.store if reuse else None
        return cls(structures, find_keys(keys, encodings.keys), encodings, model, store)

    def __len__(self) -> int:
        return len(self.encoding_of)

    def __repr__(self) -> str:
        return f"<Index: {len(self):,} chains, model {self.model.id}>"

    def take(self, members: Rows) -> "Index":
        """An index of these members. The encodings keep their numbers."""
        return replace(
            self, members=self.members.take(members), encoding_of=self.encoding_of[members]
        )

    @cached_property
    def structures(self) -> Structures:
        """The members."""
        return Structures(self.members.table, self.members.skipped)

    @cached_property
    def keys(self) -> Keys:
        """(members,) the digest of each one's content."""
        return self.encodings.keys[self.encoding_of]

    @cached_property
    def lengths(self) -> Rows:
        """(members,) in confident residues."""
        return self.encodings.lengths[self.encoding_of]

    @cached_property
    def digest(self) -> str:
        """Equal for indexes that hold the same chains under the same ids."""
        if isinstance(self.members, StoredMembers):
            return self.members.digest
        members = sorted(zip(self.structures.ids, self.keys.tolist(), strict=True))
        return hashlib.sha256(repr(members).encode()).hexdigest()[:16]

    @cached_property
    def size(self) -> float:
        """The database size for E-values: a target for every 250 residues, at least one a chain."""
        return float(domain_counts(self.lengths).sum())

    @cached_property
    def members_by_encoding(self) -> tuple[Rows, Offsets]:
        """Members and offsets: encoding ``e`` has ``members[offsets[e]:offsets[e + 1]]``."""
        counts = np.bincount(self.encoding_of, minlength=len(self.encodings))
        return np.argsort(self.encoding_of, kind="stable"), offsets_of(counts)

    @cached_property
    def numbering(self) -> Numbering:
        """Leads from the members' confident residues back to the files' residues."""
        return Numbering(self.structures.table)


Library = Index  # Its other public name.


def encode_lacking(
    traces: Traces, keys: Keys, known: Keys, model: Model, threads: int | None
) -> Iterator[EncodedChains]:
    """Encode, once each, the chains that are long enough and whose keys are not `known`."""
    new = first_of_each(keys)
    new = new[(traces.lengths[new] >= MIN_RESIDUES) & (find_keys(keys[new], known) < 0)]
    return encode_chains(traces.take(new), keys[new], model, threads)
