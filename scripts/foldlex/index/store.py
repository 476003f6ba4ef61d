"""Encodings in shards: in memory, or on disk as packs that are named by encoder and content."""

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

from foldlex.core.parallel import batches_of
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float32s, Mask, Offsets, Rows
from foldlex.encoder.encoding import EncodedChains, Keys
from foldlex.encoder.traits import TRAITS
from foldlex.io.packs import DamagedPack, Pack, write_pack

SHARD_SPANS = 6000
MAX_SHARDS_IN_MEMORY = 24  # For structures that are in no index; further shards go to disk.
_SHARD_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.pack")
_ARRAYS = [field.name for field in fields(EncodedChains)]
_PROFILES = "packed_profiles"


@dataclass(frozen=True)
class Shard:
    """Some encoded chains, in memory or mapped from a pack.

    A pack's profiles are too large to check whole for every query. So `chains` gives only the
    other arrays safely; ask `with_profiles` for those.
    """

    chains: EncodedChains
    pack: Pack | None = None

    @classmethod
    def open(cls, path: Path) -> "Shard":
        """Map a shard's file. Raises `DamagedPack`."""
        pack = Pack(path)
        chains = EncodedChains(*(pack.unchecked(n) if n == _PROFILES else pack[n] for n in _ARRAYS))
        # The kernels do not check their bounds.
        bounds = chains.segments.reshape(len(chains.segments), -1)
        inside = (np.diff(bounds, prepend=0) >= 0).all(axis=1) & (bounds[:, 0] < bounds[:, 1])
        inside &= bounds[:, -1] <= chains.lengths[chains.chain_of_span]
        if not inside.all():
            raise DamagedPack(path)
        pack.release()
        return cls(chains, pack)

    def __len__(self) -> int:
        return len(self.chains)

    def with_profiles(self, rows: Rows) -> EncodedChains:
        """All the chains, of which these have had their profiles checked."""
        if self.pack:
            starts, counts = self.chains.span_offsets[rows], self.chains.span_counts[rows]
            self.pack.check(_PROFILES, starts, counts)
        return self.chains

    def take(self, rows: Rows) -> EncodedChains:
        """A checked copy of these chains."""
        chains = self.with_profiles(rows).take(rows)
        self.release()
        return chains

    def check_all(self) -> None:
        """Raise `DamagedPack` unless every byte is as it was written."""
        if self.pack:
            self.pack.check_all()

    def release(self) -> None:
        """Give back the memory of the pages read so far. The arrays stay valid."""
        if self.pack:
            self.pack.release()


class Selection(NamedTuple):
    """Some encodings, brought together in one shard."""

    shard: Shard
    rows: Rows  # Where each lies in the shard.
    encodings: Rows  # The number of each in its `Encodings`.


@dataclass(frozen=True)
class Encodings:
    """All the encoded chains of an index, numbered from 0 through its shards in turn."""

    shards: Sequence[Shard]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Offsets:
        """(shards + 1,) the number of each shard's first encoding."""
        return offsets_of([len(shard) for shard in self.shards])

    @cached_property
    def keys(self) -> Keys:
        """(encodings,) the digest of each one's content."""
        return np.concatenate([shard.chains.keys for shard in self.shards])

    @cached_property
    def lengths(self) -> Rows:
        """(encodings,) in confident residues."""
        return np.concatenate([shard.chains.lengths for shard in self.shards])

    @cached_property
    def chain_traits(self) -> Float32s:
        """(encodings, TRAITS) the mean traits of each one's spans."""
        means = [
            np.add.reduceat(chains.traits, chains.span_offsets[:-1]) / chains.span_counts[:, None]
            for chains in (shard.chains for shard in self.shards)
        ]
        return np.concatenate(means, dtype=np.float32)

    @cached_property
    def span_counts(self) -> Rows:
        """(encodings,) the number of each one's spans."""
        return np.concatenate([shard.chains.span_counts for shard in self.shards])

    @cached_property
    def is_mirrored(self) -> Mask:
        """(encodings,) whether each is of the other hand than natural proteins."""
        return np.concatenate([shard.chains.is_mirrored for shard in self.shards])

    @property
    def profile_size(self) -> int:
        """The number of values in a profile."""
        return 2 * self.shards[0].chains.packed_profiles.shape[1]

    def span_traits(self, encodings: NDArray[np.integer], numbers: NDArray[np.integer]) -> Float32s:
        """(encodings, TRAITS) of one span of each encoding."""
        traits = np.empty((len(encodings), len(TRAITS)), np.float32)
        for shard, positions, rows in self._by_shard(encodings):
            chains = shard.chains
            traits[positions] = chains.traits[chains.span_offsets[rows] + numbers[positions]]
        return traits

    def select(self, encodings: Rows) -> Selection:
        """These encodings, which are copied only if they lie in several shards."""
        shards, positions, rows = zip(*self._by_shard(encodings), strict=True)
        if len(shards) == 1:
            return Selection(shards[0], rows[0], encodings)
        joined = EncodedChains.concatenate(list(map(Shard.take, shards, rows)))
        return Selection(Shard(joined), np.argsort(np.concatenate(positions)), encodings)

    def take(self, encodings: Rows) -> EncodedChains:
        """A copy of these encodings, in this order."""
        selection = self.select(encodings)
        return selection.shard.take(selection.rows)

    def whole_profiles(self, encodings: Rows) -> NDArray[np.int8]:
        """(encodings, size) the profiles of whole chains."""
        return self._profiles(encodings, np.zeros_like(encodings))[0]

    def span_profiles(
        self, encodings: NDArray[np.integer], numbers: NDArray[np.integer]
    ) -> tuple[NDArray[np.int8], Float32s, Rows]:
        """The distinct profiles of one span of each encoding, their norms, and each one's row."""
        spans, row_of = np.unique((encodings.astype(np.int64) << 16) + numbers, return_inverse=True)
        return *self._profiles(spans >> 16, spans & 0xFFFF), row_of

    def _profiles(self, encodings: Rows, numbers: Rows) -> tuple[NDArray[np.int8], Float32s]:
        """The profile of one span of each encoding, and its norm."""
        profiles = np.empty((len(encodings), self.profile_size), np.int8)
        norms = np.empty(len(encodings), np.float32)
        for shard, positions, rows in self._by_shard(encodings):
            chains = shard.with_profiles(rows)
            wanted = chains.span_offsets[rows] + numbers[positions]
            profiles[positions] = chains.profiles(wanted)
            norms[positions] = chains.profile_norms[wanted]
            shard.release()
        return profiles, norms

    def _by_shard(self, encodings: NDArray[np.integer]) -> Iterator[tuple[Shard, Rows, Rows]]:
        """Each shard that has any of `encodings`, their positions among those, and its rows."""
        shard_of = np.searchsorted(self.starts[1:], encodings, "right")
        order = np.argsort(shard_of, kind="stable")
        counts = np.bincount(shard_of, minlength=1)
        bounds = offsets_of(counts)
        for number in np.flatnonzero(counts).tolist() or [0]:
            positions = order[bounds[number] : bounds[number + 1]]
            yield self.shards[number], positions, encodings[positions] - self.starts[number]


def find_keys(keys: Keys, among: Keys, order: Rows | None = None) -> Rows:
    """Where each key first stands in `among`, or -1. `order` is its stable argsort, if known."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among, kind="stable") if order is None else order
    nearest = order[np.searchsorted(among, keys, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[nearest] == keys, nearest, -1)


def first_of_each(values: NDArray[np.generic]) -> Rows:
    """The rows at which each distinct value first appears, ascending."""
    return np.sort(np.unique(values, return_index=True)[1])


def shards_in(folder: Path, encoder_id: str = "") -> list[Path]:
    """The shards in a store: those of one encoder, or by default all."""
    paths = sorted(folder.glob(f"{encoder_id}*.pack"))
    return [path for path in paths if _SHARD_NAME.fullmatch(path.name)]


def write_shards(parts: Iterable[EncodedChains], folder: Path, encoder_id: str) -> list[Path]:
    """Write `parts` as shards. Each is whole before the next is begun, so a kill loses little."""
    paths = []
    for chains in _in_shards(parts):
        digest = hashlib.sha256(chains.keys.tobytes()).hexdigest()[:16]
        paths.append(folder / f"{encoder_id}-{digest}.pack")
        _write(chains, paths[-1])
    return paths


def temporary_shards(parts: Iterable[EncodedChains]) -> Iterator[Shard]:
    """Shards that no index keeps: a few in memory, the rest mapped from files already deleted."""
    for number, chains in enumerate(_in_shards(parts)):
        if number < MAX_SHARDS_IN_MEMORY:
            yield Shard(chains)
            continue
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "encodings.pack")
            _write(chains, path)
            shard = Shard.open(path)
        yield shard


def _in_shards(parts: Iterable[EncodedChains]) -> Iterator[EncodedChains]:
    batches = batches_of(parts, lambda part: len(part.segments), SHARD_SPANS)
    return map(EncodedChains.concatenate, batches)


def _write(chains: EncodedChains, path: Path) -> None:
    write_pack(path, ((name, getattr(chains, name)) for name in _ARRAYS), {})
