"""Stored residue vectors: a pack beside each shard, in an index that trades room for speed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from foldlex.core.types import Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.index.store import Encodings
from foldlex.io.packs import DamagedPack, Pack, write_pack

_ARRAYS = ("vectors", "ca", "amino_acids")
_FILE_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.vectors\.pack")


class StoredVectors:
    """An index's residue vectors, mapped from the packs beside `shards`. Raises `DamagedPack`."""

    def __init__(self, encodings: Encodings, shards: Sequence[Path]) -> None:
        self._encodings, self._packs = encodings, [Pack(vectors_path(path)) for path in shards]
        self._residues = [
            EncodedResidues(shard.chains.keys, shard.chains.lengths, *map(pack.unchecked, _ARRAYS))
            for shard, pack in zip(encodings.shards, self._packs, strict=True)
        ]
        for pack, residues in zip(self._packs, self._residues, strict=True):
            if any(len(pack.unchecked(name)) != residues.lengths.sum() for name in _ARRAYS):
                raise DamagedPack(pack.path)

    def take(self, encodings: Rows) -> EncodedResidues:
        """A checked copy of these, of which there is at least one."""
        shards = np.searchsorted(self._encodings.starts[1:], encodings, "right")
        rows = encodings - self._encodings.starts[shards]
        used = np.unique(shards).tolist()
        for shard in used:
            residues, own = self._residues[shard], rows[shards == shard]
            for name in _ARRAYS:
                self._packs[shard].check(name, residues.offsets[own], residues.lengths[own])
        places = zip(shards.tolist(), rows.tolist(), strict=True)
        copy = EncodedResidues.gather([(self._residues[shard], row) for shard, row in places])
        for shard in used:
            self._packs[shard].release()
        return copy


def vectors_path(shard: Path) -> Path:
    """The file of a shard's vectors."""
    return shard.with_suffix(".vectors.pack")


def vector_files_in(store: Path) -> list[Path]:
    """All the files of vectors in a store."""
    return [path for path in store.glob("*.pack") if _FILE_NAME.fullmatch(path.name)]


def has_sound_vectors(shard: Path) -> bool:
    """Whether a shard's vectors are stored, with every byte as it was written."""
    with suppress(DamagedPack):
        Pack(vectors_path(shard)).check_all()
        return True
    return False


def write_vectors(shard: Path, residues: EncodedResidues) -> None:
    """Store the `residues` of all of a shard's chains."""
    write_pack(vectors_path(shard), ((name, getattr(residues, name)) for name in _ARRAYS), {})
