"""A reading cache that keeps no residues of its own, since a table beside it has them."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from foldlex.io.columns import CHUNK_ROWS
from foldlex.io.mapped import releasing
from foldlex.structures.chains import Chains, Residues
from foldlex.structures.collection import Structures
from foldlex.structures.files import Part
from foldlex.structures.schema import chains_from_batches

Digests = NDArray[np.uint64]


class BorrowingCache(NamedTuple):
    """The cache's file, and the chains that were made of the files when it was written."""

    path: Path
    lender: Structures | None


def residue_digests(residues: Residues) -> Digests:
    """(chains,) a digest of all that is known of each one's residues."""
    digests = np.empty(len(residues.lengths), np.uint64)
    for top in releasing(range(0, len(digests), CHUNK_ROWS)):
        offsets, *arrays = vars(residues.between(top, top + CHUNK_ROWS)).values()
        for row, (start, stop) in enumerate(pairwise(offsets.tolist()), top):
            digest = xxh3_64()
            for array in arrays:
                digest.update(array[start:stop].tobytes())
            digests[row] = digest.intdigest()
    return digests


def with_borrowed_residues(part: Part, digests: Digests, lender: Structures | None) -> Part:
    """`part`, with each chain's residues taken from the chain of `lender` that has its digest.

    If `lender` lacks a chain, its whole file is left out, and so will be read again.
    """
    lent = Residues.empty()
    if lender is not None:
        lent = chains_from_batches((batch.table for batch in lender.batches()), "").residues
    row_of = {digest: row for row, digest in enumerate(residue_digests(lent).tolist())}
    rows = np.array([row_of.get(digest, -1) for digest in digests.tolist()], int)
    chain_files, skip_files = np.array(part.chain_files, int), np.array(part.skip_files, int)
    is_kept = np.ones(len(part.files), bool)
    is_kept[chain_files[rows < 0]] = False
    chains, skips = np.flatnonzero(is_kept[chain_files]), np.flatnonzero(is_kept[skip_files])
    number = np.cumsum(is_kept) - 1
    return Part(
        [part.files[file] for file in np.flatnonzero(is_kept)],
        Chains(
            [part.chains.info[row] for row in chains],
            Residues.pick([lent], rows[chains].tolist()),
            [part.chains.skips[row] for row in skips],
        ),
        number[chain_files[chains]].tolist(),
        number[skip_files[skips]].tolist(),
    )
