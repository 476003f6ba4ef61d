"""Predictions as the text formats that other programs read."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from foldlex.sequences.topology.decoding import NO_HELIX
from foldlex.sequences.topology.grammar import SIGNAL
from foldlex.sequences.topology.tables import TYPES, Regions

# The Sequence Ontology's names, where they differ from ours.
_ONTOLOGY = {
    "inside": "cytoplasmic_polypeptide_region",
    "outside": "non_cytoplasmic_polypeptide_region",
}
# By state: our letters, then DeepTMHMM's for a barrel, whose inside is the periplasm.
_LETTERS, _BARREL_LETTERS = (np.frombuffer(text, np.uint8) for text in (b"IOMMS.", b"POBBS"))
_DEEPTMHMM_CLASSES = {"NO_HELIX": "GLOB", "SP+NO_HELIX": "SP", "TM": "TM", "SP+TM": "SP+TM"}


def label_lines(regions: Regions) -> list[str]:
    """One letter a residue for each protein: S, M, I, O, or a dot for a chain with no helix."""
    found = regions.topologies
    letters = _LETTERS[found.states].tobytes().decode()
    return [letters[a:b] for a, b in zip(found.starts.tolist(), found.stops.tolist(), strict=True)]


def _three_line(regions: Regions) -> Iterator[str]:
    rows = zip(regions.topologies.records, regions.classes, label_lines(regions), strict=True)
    for record, name, labels in rows:
        yield f">{record.id} | {name}\n{record.sequence}\n{labels}\n"


def _deeptmhmm(regions: Regions) -> Iterator[str]:
    """That format has no residue without a side, so a secreted chain is O and any other I."""
    found = regions.topologies
    for p, labels in enumerate(label_lines(regions)):
        if p in found.barrels:
            name, labels = "BETA", _BARREL_LETTERS[found.barrels[p]].tobytes().decode()
        else:
            name = _DEEPTMHMM_CLASSES[regions.classes[p]]
            labels = labels.replace(".", "O" if found.signal_ends[p] else "I")
        yield f">{found.records[p].id} | {name}\n{found.records[p].sequence}\n{labels}\n"


def _gff3(regions: Regions) -> Iterator[str]:
    columns = (regions.protein, regions.state, regions.start, regions.end, regions.confidence)
    for p, state, start, end, confidence in zip(*(c.tolist() for c in columns), strict=True):
        record = regions.topologies.records[p]
        if start == 1:
            name = quote(record.id, safe=".:^*$@!+_?-|").replace("~", "%7E")
            yield f"##sequence-region {name} 1 {len(record.sequence)}\n"
        if state == NO_HELIX:
            kind, note = "polypeptide_region", "no helix"
        else:
            kind, note = _ONTOLOGY.get(TYPES[state], TYPES[state]), TYPES[state].replace("_", " ")
        attributes = f"Note={note}"
        if state == SIGNAL and (signal_type := regions.topologies.signal_types[p]):
            attributes += f";signal_type={signal_type}"
        if state == NO_HELIX and regions.barrels[p]:
            attributes += ";barrel=true"
        yield f"{name}\tfoldlex\t{kind}\t{start}\t{end}\t{confidence:.3f}\t.\t.\t{attributes}\n"


def _tmhmm(regions: Regions) -> Iterator[str]:
    found = regions.topologies
    for p, record in enumerate(found.records):
        in_helix = found.in_helix[found.starts[p] : found.stops[p]]
        yield (
            f"{record.id}\tlen={len(in_helix)}\tExpAA={in_helix.sum():.2f}"
            f"\tFirst60={in_helix[:60].sum():.2f}\tPredHel={regions.helices[p]}"
            f"\tTopology={regions.short_forms[p] or 'o'}\n"
        )


class TextFormat(NamedTuple):
    """What a file starts with, and the lines for each batch of proteins."""

    header: str
    lines: Callable[[Regions], Iterator[str]]


FORMATS = {
    "gff3": TextFormat("##gff-version 3\n", _gff3),
    "three_line": TextFormat("", _three_line),
    "deeptmhmm": TextFormat("", _deeptmhmm),
    "tmhmm": TextFormat("", _tmhmm),
}
