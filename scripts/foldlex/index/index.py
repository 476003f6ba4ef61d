"""The index: structures together with their encodings, ready to be searched."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Offsets, Rows
from foldlex.encoder.calibration import domain_counts
from foldlex.encoder.encoding import (
    KEY_DTYPE,
    Encoded,
    EncodedResidues,
    Keys,
    content_keys,
    encode_chains,
    encode_residues,
    no_residues,
)
from foldlex.encoder.model import Model
from foldlex.index.residues import ResidueCache
from foldlex.index.store import Encodings, find_keys, first_of_each, temporary_shards
from foldlex.index.vectors import StoredVectors
from foldlex.io.columns import CHUNK_ROWS
from foldlex.io.mapped import Overflow, releasing
from foldlex.io.packs import Pack, PackedTable
from foldlex.structures.collection import Structures
from foldlex.structures.numbering import Numbering
from foldlex.structures.packing import unpacked

MIN_RESIDUES = 10  # A chain with fewer confident residues is not encoded.
ENCODED_TOGETHER = 16_384  # Chains.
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
        overflow, batches = Overflow(), in_runs(np.arange(len(self._rows)), CHUNK_ROWS)
        return pa.concat_tables(overflow.keep_table(self.take(rows).table) for rows in batches)

    def take(self, rows: Rows) -> Structures:
        """These rows."""
        return Structures(unpacked(self._rows.take(rows)), self.skipped)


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
    vectors: StoredVectors | None = None  # Without them, residues are encoded when they are needed.
    residue_cache: ResidueCache = field(default_factory=ResidueCache, compare=False)

    @classmethod
    def encode(
        cls, structures: Structures, model: Model, threads: int | None, reuse: "Index | None" = None
    ) -> "Index":
        """An index in memory. `reuse`, of the same model, lends its encodings and stored scores."""
        structures = structures.require_length(MIN_RESIDUES)
        keys, cache = keys_of(structures), reuse.residue_cache if reuse else ResidueCache()
        known = reuse.encodings.keys if reuse else NO_KEYS
        new = cache.keeping(encode_lacking(structures, keys, known, model, threads))
        encodings = Encodings([*(reuse.encodings.shards if reuse else ()), *temporary_shards(new)])
        store = reuse.store if reuse else None
        return cls(
            structures, find_keys(keys, encodings.keys), encodings, model, store, None, cache
        )

    def __len__(self) -> int:
        return len(self.encoding_of)

    def __repr__(self) -> str:
        return f"<Index: {len(self):,} chains, model {self.model.id}>"

    def take(self, members: Rows) -> "Index":
        """An index of these members. The encodings keep their numbers."""
        return replace(
            self, members=self.members.take(members), encoding_of=self.encoding_of[members]
        )

    def residues(self, encodings: NDArray[np.integer]) -> EncodedResidues:
        """The residues of these encodings, each of which belongs to a member."""
        if not len(encodings):
            return no_residues(self.model)
        if self.vectors:
            return self.vectors.take(encodings.astype(np.int64))
        keys, (members, offsets) = self.encodings.keys[encodings], self.members_by_encoding

        def encode(positions: Rows) -> EncodedResidues:
            traces = self.members.take(members[offsets[encodings[positions]]]).traces()
            # The kernels do not check that a span lies within its chain.
            if not np.array_equal(traces.lengths, self.encodings.lengths[encodings[positions]]):
                raise InputError(
                    "an index does not agree with its members; run foldlex index again"
                )
            return encode_residues(traces, keys[positions], self.model)

        return self.residue_cache.get(keys, encode)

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


def keys_of(structures: Structures) -> Keys:
    """The digest of each chain's content."""
    return np.concatenate([content_keys(batch.traces()) for batch in structures.batches()])


def encode_lacking(
    structures: Structures, keys: Keys, known: Keys, model: Model, threads: int | None
) -> Iterator[Encoded]:
    """Encode, once each, the chains whose `keys` are not `known`."""
    new = first_of_each(keys)
    new = new[find_keys(keys[new], known) < 0]
    for rows in releasing(filter(len, in_runs(new, ENCODED_TOGETHER))):
        yield from encode_chains(structures.take(rows).traces(), keys[rows], model, threads)
