"""Predictions as the text formats that other programs read."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from foldlex.sequences.topology.decoding import NO_HELIX
from foldlex.sequences.topology.tables import TYPES, Regions

# The Sequence Ontology's names, where they differ from ours.
_ONTOLOGY = {
    "inside": "cytoplasmic_polypeptide_region",
    "outside": "non_cytoplasmic_polypeptide_region",
}
_LETTERS = np.frombuffer(b"IOMMS.", np.uint8)  # By state.


def label_lines(regions: Regions) -> list[str]:
    """One letter a residue for each protein: S, M, I, O, or a dot for a chain with no helix."""
    found = regions.of
    letters = _LETTERS[found.states].tobytes().decode()
    return [letters[a:b] for a, b in zip(found.starts.tolist(), found.stops.tolist(), strict=True)]


def _three_line(regions: Regions) -> Iterator[str]:
    rows = zip(regions.of.records, regions.classes, label_lines(regions), strict=True)
    for record, name, labels in rows:
        yield f">{record.id} | {name}\n{record.sequence}\n{labels}\n"


def _gff3(regions: Regions) -> Iterator[str]:
    columns = (regions.protein, regions.state, regions.start, regions.end, regions.confidence)
    for p, state, start, end, confidence in zip(*(c.tolist() for c in columns), strict=True):
        record = regions.of.records[p]
        if start == 1:
            name = quote(record.id, safe=".:^*$@!+_?-|").replace("~", "%7E")
            yield f"##sequence-region {name} 1 {len(record.sequence)}\n"
        if state == NO_HELIX:
            kind, note = "polypeptide_region", "no helix"
        else:
            kind, note = _ONTOLOGY.get(TYPES[state], TYPES[state]), TYPES[state].replace("_", " ")
        yield f"{name}\tfoldlex\t{kind}\t{start}\t{end}\t{confidence:.3f}\t.\t.\tNote={note}\n"


def _tmhmm(regions: Regions) -> Iterator[str]:
    found = regions.of
    for p, record in enumerate(found.records):
        in_helix = found.in_helix[found.starts[p] : found.stops[p]]
        yield (
            f"{record.id}\tlen={len(in_helix)}\tExpAA={in_helix.sum():.2f}"
            f"\tFirst60={in_helix[:60].sum():.2f}\tPredHel={regions.helices[p]}"
            f"\tTopology={regions.short_forms[p] or 'o'}\n"
        )


class TextFormat(NamedTuple):
    header: str
    lines: Callable[[Regions], Iterator[str]]


FORMATS = {
    "gff3": TextFormat("##gff-version 3\n", _gff3),
    "three_line": TextFormat("", _three_line),
    "tmhmm": TextFormat("", _tmhmm),
}
