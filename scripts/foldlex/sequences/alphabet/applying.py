"""New sequences through a learnt indexing and tree."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of
from foldlex.sequences.alphabet.indexing import rewrite
from foldlex.sequences.alphabet.tree import Tree, find_leaves
from foldlex.sequences.fasta import Record

PARTS = ("auto", "whole", "start", "end", "windows")
LONGEST_SEGMENT = 100  # Training sequences longer than this are taken for whole proteins.
BATCH_RESIDUES = 100_000


def prediction_rows(
    records: Iterable[Record],
    indexing: NDArray[np.intp],
    tree: Tree,
    facts: Mapping[str, Any],
    part: str,
) -> Iterator[list[dict[str, Any]]]:
    """Batches of rows: each positive stretch of a sequence, or one row to say it has none."""
    if part not in PARTS:
        raise InputError(f"part must be one of {', '.join(PARTS)}")
    for batch in batches_of(records, lambda record: len(record.sequence), BATCH_RESIDUES):
        indexed = rewrite([record.sequence for record in batch], indexing)
        windows = [_windows(record, facts, part) for record in batch]
        pieces = [
            text[start : start + width]
            for text, (starts, width) in zip(indexed, windows, strict=True)
            for start in starts
        ]
        paths, shares = (found.tolist() for found in find_leaves(tree, pieces))
        rows, first = [], 0
        for record, text, (starts, width) in zip(batch, indexed, windows, strict=True):
            own = shares[first : first + len(starts)]
            for stretch in _stretches(own, width):
                best = max(stretch, key=own.__getitem__)
                start, end = starts[stretch[0]], starts[stretch[-1]] + width
                rows.append(
                    {
                        "id": record.id,
                        "start": start + 1,
                        "end": end,
                        "prediction": "positive" if own[best] > 0.5 else "negative",
                        "positive_share": own[best],
                        "path": paths[first + best],
                        "windows": len(stretch),
                        "indexed": text[start:end],
                    }
                )
            first += len(starts)
        yield rows


def _windows(record: Record, facts: Mapping[str, Any], part: str) -> tuple[range, int]:
    """Where the pieces to judge start, and their length.

    A tree learnt on short segments says nothing true of a long sequence taken whole, in which
    nearly every pattern occurs; and among hundreds of windows, some are positive by chance.
    """
    length = len(record.sequence)
    if part == "auto":
        if length <= facts["longest"] or facts["longest"] > LONGEST_SEGMENT:
            part = "whole"
        elif facts["n_termini"]:
            part = "start"
        elif length > 2 * facts["longest"]:
            raise InputError(
                f"{record.id!r} has {length} residues, but the tree was learnt on at most"
                f" {facts['longest']}. Choose --part start or end, or --part windows to list every"
                " stretch that matches (many will by chance; 'foldlex topology' is made for that)"
            )
    width = length if part == "whole" else min(length, facts["usual_length"])
    starts = range(length - width + 1)
    return {"start": starts[:1], "end": starts[-1:]}.get(part, starts), width


def _stretches(shares: list[float], width: int) -> list[list[int]]:
    """Groups of overlapping positive windows; all the windows as one if none is positive."""
    stretches: list[list[int]] = []
    for window, share in enumerate(shares):
        if share > 0.5:
            if not stretches or window - stretches[-1][-1] >= width:
                stretches.append([])
            stretches[-1].append(window)
    return stretches or [list(range(len(shares)))]
