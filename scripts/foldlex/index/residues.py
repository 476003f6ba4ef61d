"""Residue vectors on demand. They are most of an encoding, so few indexes store them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from foldlex.core.parallel import in_runs
from foldlex.core.types import Rows
from foldlex.encoder.encoding import Encoded, EncodedChains, EncodedResidues, Keys

HELD_RESIDUES = 16_000_000  # About 1 GB.
_BLOCK_CHAINS = 32  # Few enough for threads that want the same chains to share the work.


class _Block(NamedTuple):
    """Chains that were encoded together, or are being encoded by some thread."""

    keys: list[bytes]
    residues: "Future[EncodedResidues]"


class ResidueCache:
    """The encoded residues of the chains that were used last, by their keys. Threads share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._place_of: dict[bytes, tuple[_Block, int]] = {}
        self._blocks: OrderedDict[int, tuple[_Block, int]] = OrderedDict()  # With their sizes.
        self._held = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ResidueCache, ()  # A copy for another process starts empty.

    def keeping(self, encoded: Iterable[Encoded]) -> Iterator[EncodedChains]:
        """The chains of `encoded`, whose residues are kept as they go by."""
        for chains, residues in encoded:
            with self._lock:
                block = self._new_block(residues.keys.tolist())
            self._fill(block, residues)
            yield chains

    def get(self, keys: Keys, encode: Callable[[Rows], EncodedResidues]) -> EncodedResidues:
        """The chains of `keys`, of which there is at least one.

        `encode` is called with the positions in `keys` of those that it lacks.
        """
        places: list[tuple[_Block, int]] = []
        for run in in_runs(np.arange(len(keys)), _BLOCK_CHAINS):
            wanted = keys[run].tolist()
            with self._lock:
                lacking = {key: n for n, key in enumerate(wanted) if key not in self._place_of}
                block = self._new_block(list(lacking))
                places += [self._place_of[key] for key in wanted]
            if lacking:
                self._encode(block, encode, run[list(lacking.values())])
        with self._lock:
            for used in {id(block) for block, _ in places} & self._blocks.keys():
                self._blocks.move_to_end(used)
        return EncodedResidues.gather([(block.residues.result(), row) for block, row in places])

    def _new_block(self, keys: list[bytes]) -> _Block:
        block = _Block(keys, Future())
        self._place_of |= {key: (block, row) for row, key in enumerate(keys)}
        return block

    def _encode(self, block: _Block, encode: Callable[[Rows], EncodedResidues], rows: Rows) -> None:
        try:
            residues = encode(rows)
        except BaseException as error:  # Other threads may be waiting, and a later call may retry.
            with self._lock:
                self._forget(block)
            block.residues.set_exception(error)
            raise
        self._fill(block, residues)

    def _fill(self, block: _Block, residues: EncodedResidues) -> None:
        block.residues.set_result(residues)
        with self._lock:
            self._blocks[id(block)] = block, len(residues.ca)
            self._held += len(residues.ca)
            while self._held > HELD_RESIDUES:
                _, (oldest, size) = self._blocks.popitem(last=False)
                self._forget(oldest)
                self._held -= size

    def _forget(self, block: _Block) -> None:
        for key in block.keys:
            self._place_of.pop(key, None)
