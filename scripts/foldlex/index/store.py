"""Encodings in shards: in memory, or on disk as packs that are named by model and content."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Rows
from foldlex.encoder.encoding import Block, Keys, joined_blocks
from foldlex.io.packs import DamagedPack, Pack, write_pack
from foldlex.workflow.digests import source_digest

SHARD_RESIDUES = 640_000
HELD_SHARDS = 6  # Of structures that are in no index.
_SHARD_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.pack")
_CODE = "encoder/encoding.py"
_OF_RESIDUES = ("vectors", "ca", "amino_acids")
_FIELDS = [field.name for field in fields(Block)]


@dataclass(frozen=True)
class Shard:
    """With a `pack`, a chain's profiles and residues are to be checked before they are used."""

    block: Block
    pack: Pack | None = None

    @classmethod
    def open(cls, path: Path) -> "Shard":
        pack, large = Pack(path), (*_OF_RESIDUES, "profiles")
        block = Block(*(pack.unchecked(name) if name in large else pack[name] for name in _FIELDS))
        vars(block)["profile_lengths"] = pack["profile_lengths"]
        start, stop = block.ranges.T
        # The kernels do not check their bounds.
        inside = (start >= 0) & (start < stop) & (stop <= block.lengths[block.chain_of_span])
        if not inside.all() or {len(pack.unchecked(n)) for n in _OF_RESIDUES} != {
            block.offsets[-1]
        }:
            raise DamagedPack(path)
        pack.release()
        return cls(block, pack)

    @property
    def is_current(self) -> bool:
        """Whether this code made it. Another may be searched, but no index is built from it."""
        return self.pack is None or self.pack.facts.get("code") == source_digest(_CODE)

    def check_profiles(self, chains: Rows) -> None:
        if self.pack:
            block = self.block
            self.pack.check("profiles", block.span_offsets[chains], block.span_counts[chains])

    def check_residues(self, chains: Rows) -> None:
        if self.pack:
            for name in _OF_RESIDUES:
                self.pack.check(name, self.block.offsets[chains], self.block.lengths[chains])

    def release(self) -> None:
        if self.pack:
            self.pack.release()

    def checked(self) -> Block:
        if self.pack:
            self.pack.check_all()
        return self.block

    def take(self, chains: Rows) -> Block:
        self.check_profiles(chains)
        self.check_residues(chains)
        block = self.block.take(chains)
        self.release()
        return block


class Selection(NamedTuple):
    """Some chains of a shard."""

    shard: Shard
    chains: Rows

    @classmethod
    def of(cls, block: Block) -> "Selection":
        return cls(Shard(block), np.arange(len(block)))


@dataclass(frozen=True)
class Encodings:
    """Numbered through the shards."""

    shards: Sequence[Shard]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Rows:
        return offsets_of([len(shard.block) for shard in self.shards])

    @cached_property
    def keys(self) -> Keys:
        return np.concatenate([shard.block.keys for shard in self.shards])

    @cached_property
    def lengths(self) -> Rows:
        """In confident residues."""
        return np.concatenate([shard.block.lengths for shard in self.shards])

    def select(self, rows: Rows) -> Selection:
        """These encodings, which are copied only if they lie in several shards."""
        shards, own, chains = zip(*self._by_shard(rows), strict=True)
        if len(shards) == 1:
            return Selection(shards[0], chains[0])
        block = Block.concatenate(list(map(Shard.take, shards, chains)))
        return Selection(Shard(block), np.argsort(np.concatenate(own)))

    def take(self, rows: Rows) -> Block:
        shard, chains = self.select(rows)
        return shard.take(chains)

    def whole_profiles(self, rows: Rows) -> NDArray[np.int8]:
        """(rows, size) of whole chains."""
        profiles = np.empty((len(rows), self.shards[0].block.profiles.shape[1]), np.int8)
        for shard, own, chains in self._by_shard(rows):
            shard.check_profiles(chains)
            profiles[own] = shard.block.profiles[shard.block.span_offsets[chains]]
            shard.release()
        return profiles

    def _by_shard(self, rows: Rows) -> Iterator[tuple[Shard, Rows, Rows]]:
        """Each shard that has some of `rows`, which of them, and their numbers there."""
        home = np.searchsorted(self.starts[1:], rows, "right")
        for n in np.flatnonzero(np.bincount(home)).tolist() or [0]:
            own = np.flatnonzero(home == n)
            yield self.shards[n], own, rows[own] - self.starts[n]


def places_of(keys: Keys, among: Keys) -> Rows:
    """Where each key first stands, or -1."""
    order = np.argsort(among, kind="stable")
    places = np.r_[order, -1][np.searchsorted(among, keys, sorter=order)]
    return np.where(among[places] == keys, places, -1) if len(among) else places


def shards_in(folder: Path, model_id: str = "") -> list[Path]:
    paths = sorted(folder.glob(f"{model_id}*.pack"))
    return [path for path in paths if _SHARD_NAME.fullmatch(path.name)]


def write_shards(blocks: Iterable[Block], folder: Path, model_id: str) -> Iterator[Path]:
    """Each shard is whole on disk before the next is begun, so a stopped run loses little."""
    for block in joined_blocks(blocks, SHARD_RESIDUES):
        path = folder / f"{model_id}-{hashlib.sha256(block.keys.tobytes()).hexdigest()[:16]}.pack"
        _write(block, path)
        yield path


def passing_shards(blocks: Iterable[Block]) -> Iterator[Shard]:
    """The first few stay in memory. The rest are mapped from files that are deleted at once."""
    for number, block in enumerate(joined_blocks(blocks, SHARD_RESIDUES)):
        if number < HELD_SHARDS:
            yield Shard(block)
            continue
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            _write(block, path := Path(folder, "encodings.pack"))
            shard = Shard.open(path)
        yield shard


def _write(block: Block, path: Path) -> None:
    arrays = ((name, getattr(block, name)) for name in (*_FIELDS, "profile_lengths"))
    write_pack(path, arrays, {"code": source_digest(_CODE)})
