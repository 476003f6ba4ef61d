"""Compile the aligner in a second process, while the first search reads and encodes its inputs.

numba compiles one kernel at a time in each process, and the aligner takes as long as all the rest.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.compiling import is_compiled
from foldlex.align.homology import compare_sequences
from foldlex.align.pairs import align_pairs
from foldlex.align.smith_waterman import align_all
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import thread_count
from foldlex.encoder.encoding import KEY_DTYPE, EncodedResidues
from foldlex.encoder.parameters import Scoring

# The least input that has the types of any other.
_RESIDUE = EncodedResidues(
    keys=np.zeros(1, KEY_DTYPE),
    lengths=np.ones(1, np.int64),
    vectors=np.ones((1, 16), np.int8),
    ca=np.zeros((1, 3), np.float32),
    amino_acids=np.zeros(1, np.uint8),
)
_PAIR = np.zeros((1, 2), np.int64)
_SUBSTITUTION = np.zeros((UNKNOWN + 1, UNKNOWN + 1), np.float32)


@contextmanager
def compiling_the_aligner(threads: int | None) -> Iterator[None]:
    """Compile it during the block, if need be. If that fails, it is compiled when first called."""
    if thread_count(threads) == 1 or is_compiled(align_all):
        yield
        return
    command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as helper:
        try:
            yield
            _compile_the_rest()
        except BaseException:
            helper.kill()
            raise


def _compile_the_aligner() -> None:
    align_pairs(_RESIDUE, _RESIDUE, _PAIR, Scoring(), _SUBSTITUTION)


def _compile_the_rest() -> None:
    """Other kernels that a search will need, in place of waiting."""
    ByteColumns(_RESIDUE.vectors).products(_RESIDUE.vectors, np.arange(1))
    compare_sequences(
        _RESIDUE, _RESIDUE, _PAIR, np.array([[[[0, 1]], [[0, 1]]]], np.int16), _SUBSTITUTION
    )


if __name__ == "__main__":
    _compile_the_aligner()
