"""Structures together with their encodings, ready to be searched."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldlex.files.columns import offsets_of
from foldlex.search.encoding import Block, Keys, content_keys, encode_chains
from foldlex.search.model import Model
from foldlex.structures.collection import Structures
from foldlex.structures.numbering import Numbering

Rows = NDArray[np.int64]
FEWEST_RESIDUES = 10


@dataclass(frozen=True)
class Library:
    """The members are the rows of `structures`; identical chains share one encoding.

    Encodings are numbered through the blocks, and some may belong to no member.
    """

    structures: Structures
    keys: Keys  # (members,)
    blocks: Sequence[Block]
    model: Model

    @classmethod
    def encode(cls, structures: Structures, model: Model, threads: int | None) -> "Library":
        structures = structures.require_length(FEWEST_RESIDUES)
        traces = structures.traces()
        keys = content_keys(traces)
        new = first_of_each(keys)
        blocks = list(encode_chains(traces.take(new), keys[new], model, threads))
        return cls(structures, keys, blocks, model)

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        return f"<Library: {len(self):,} chains, model {self.model.id}>"

    @cached_property
    def digest(self) -> str:
        """Equal for libraries with the same chains under the same ids."""
        members = sorted(zip(self.structures.ids, self.keys.tolist(), strict=True))
        return hashlib.sha256(repr(members).encode()).hexdigest()[:16]

    def take(self, members: Rows) -> "Library":
        """These members. A block is copied only if that saves most of the work of comparing it."""
        wanted = np.zeros(self.block_starts[-1], bool)
        wanted[self.encoding_of[members]] = True
        blocks = [
            block if own.mean() > 0.5 else block.take(np.flatnonzero(own))
            for block, own in zip(
                self.blocks, np.split(wanted, self.block_starts[1:-1]), strict=True
            )
            if own.any()
        ]
        return Library(self.structures.take(members), self.keys[members], blocks, self.model)

    @cached_property
    def block_starts(self) -> Rows:
        return offsets_of([len(block) for block in self.blocks])

    @cached_property
    def encoding_of(self) -> Rows:
        """(members,)"""
        stored = np.concatenate([block.keys for block in self.blocks])
        order = np.argsort(stored, kind="stable")
        return order[np.searchsorted(stored[order], self.keys)]

    @cached_property
    def lengths(self) -> Rows:
        """(encodings,) in confident residues."""
        return np.concatenate([block.lengths for block in self.blocks])

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering(self.structures.table)


def first_of_each(keys: Keys) -> Rows:
    return np.sort(np.unique(keys, return_index=True)[1])
