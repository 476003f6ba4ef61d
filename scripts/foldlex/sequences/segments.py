"""Positive and negative segments cut from annotated proteins."""

import heapq
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.sequences.annotated import (
    HELIX,
    INSIDE,
    OUTSIDE,
    SIGNAL,
    SOLUBLE,
    UNCERTAIN,
    AnnotatedProtein,
)
from foldlex.sequences.fasta import Record
from foldlex.sequences.settings import SEGMENT_FEATURES

DEFAULT_LENGTHS = {"transmembrane": 21, "signal": 30, "signal_or_anchor": 30}
MAX_NEGATIVES = 5_000  # Or as many as the positives, if they are more.

_RANGE = re.compile(r"[/:_|]\d+-\d+$")


def protein_of(segment_id: str) -> str:
    """The protein that a segment comes from, where its id tells.

    >>> protein_of("P00533/647-667"), protein_of("P00533")
    ('P00533', 'P00533')
    """
    return _RANGE.sub("", segment_id)


def cut_segments(
    proteins: Iterable[AnnotatedProtein], feature: str, length: int | None = None, seed: int = 0
) -> tuple[list[Record], list[Record]]:
    """Positives and negatives of one length, named ``protein/start-end``.

    For ``transmembrane`` they are windows centred on helices, and windows that touch no membrane
    segment, signal peptide or uncertain residue. For ``signal`` they are the N-termini of
    proteins with and without a signal peptide. For ``signal_or_anchor`` the negatives are only
    those N-termini that hold a membrane helix, or half of one. Surplus negatives are dropped at
    random.
    """
    if feature not in SEGMENT_FEATURES:
        raise InputError(f"the feature must be {' or '.join(SEGMENT_FEATURES)}, not {feature!r}")
    length = DEFAULT_LENGTHS[feature] if length is None else length
    if length < 1:
        raise InputError("segments must be at least 1 residue long")
    windows = {
        "transmembrane": _helices_and_soluble_windows,
        "signal": _n_terminus,
        "signal_or_anchor": _hydrophobic_n_terminus,
    }[feature]
    rng = random.Random(seed)
    positives: list[Record] = []
    drawn: list[tuple[float, Record]] = []
    for protein in proteins:
        if len(protein.sequence) < length:
            continue
        for start, positive in windows(protein, length):
            end = start + length
            segment = Record(f"{protein.id}/{start + 1}-{end}", protein.sequence[start:end])
            if positive:
                positives.append(segment)
            else:
                drawn.append((rng.random(), segment))
    negatives = sorted(s for _, s in heapq.nsmallest(max(MAX_NEGATIVES, len(positives)), drawn))
    for kind, segments in (("positive", positives), ("negative", negatives)):
        if not segments:
            raise InputError(
                f"the annotations give no {kind} {feature} segment of {length} residues;"
                " proteins are needed both with and without the feature, at certain positions"
            )
    return positives, negatives


def _helices_and_soluble_windows(
    protein: AnnotatedProtein, length: int
) -> Iterator[tuple[int, bool]]:
    centred = (
        (start - 1 + end - length) // 2 for label, start, end in protein.regions if label == HELIX
    )
    last = len(protein.sequence) - length
    for start in sorted({min(max(start, 0), last) for start in centred}):
        yield start, True
    for window in re.finditer(f"[{INSIDE}{OUTSIDE}{SOLUBLE}]{{{length}}}", protein.labels):
        yield window.start(), False


def _n_terminus(protein: AnnotatedProtein, length: int) -> Iterator[tuple[int, bool]]:
    labels = protein.labels[:length]
    if labels[0] == SIGNAL:
        yield 0, True
    elif SIGNAL not in labels and UNCERTAIN not in labels:
        yield 0, False


def _hydrophobic_n_terminus(protein: AnnotatedProtein, length: int) -> Iterator[tuple[int, bool]]:
    middles = [(start + end) / 2 for label, start, end in protein.regions if label == HELIX]
    for start, has_signal in _n_terminus(protein, length):
        if has_signal or any(middle <= length for middle in middles):
            yield start, has_signal


def write_segments(segments: Iterable[Record], path: Path) -> None:
    """Write segments as FASTA."""
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(f">{name}\n{sequence}\n" for name, sequence in segments)
