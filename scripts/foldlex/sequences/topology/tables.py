"""Predictions as tables: a row for each region, and a row for each protein."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Float64s, Floats, Mask, Rows
from foldlex.io.columns import number_column, ragged_column, ragged_values, text_column
from foldlex.io.tables import TableKind
from foldlex.sequences.topology.decoding import NO_HELIX, Topologies, is_helix
from foldlex.sequences.topology.grammar import HELIX, INSIDE, LOOP, OUTSIDE, SIGNAL

_TEXT, _COUNT, _PROBABILITY = pa.string(), pa.int32(), pa.float32()
REGIONS = TableKind(
    "topology",
    pa.schema(
        {"id": _TEXT, "type": _TEXT, "start": _COUNT, "end": _COUNT, "confidence": _PROBABILITY}
    ),
)
SUMMARY = TableKind(
    "topology summary",
    pa.schema(
        {
            "id": _TEXT,
            "length": _COUNT,
            "class": _TEXT,
            "helices": _COUNT,
            "signal_end": _COUNT,
            "n_terminus": _TEXT,
            "p_signal": _PROBABILITY,
            "p_cleavage": _PROBABILITY,
            "p_helix": _PROBABILITY,
            "topology": _TEXT,
            "signal_type": _TEXT,
            "barrel": pa.bool_(),
            "p_barrel": _PROBABILITY,
        }
    ),
    further=(),
)

TYPES = {
    LOOP + INSIDE: "inside",
    LOOP + OUTSIDE: "outside",
    HELIX + INSIDE: "transmembrane_helix",
    HELIX + OUTSIDE: "transmembrane_helix",
    SIGNAL: "signal_peptide",
    NO_HELIX: "no_helix",
}
_TYPE_NAMES = text_column([TYPES[state] for state in range(len(TYPES))])
CLASSES = ("NO_HELIX", "SP+NO_HELIX", "TM", "SP+TM")


@dataclass(frozen=True)
class Regions:
    """The runs of one state that make up each protein of `topologies`, in order."""

    topologies: Topologies
    protein: Rows
    state: NDArray[np.uint8]
    start: Rows  # 1-based and inclusive, as is `end`.
    end: Rows
    confidence: Float64s

    @cached_property
    def helices(self) -> Rows:
        """The number of helices in each protein."""
        return np.bincount(
            self.protein[is_helix(self.state)], minlength=len(self.topologies.records)
        )

    @cached_property
    def classes(self) -> list[str]:
        """Each protein's entry of CLASSES."""
        return [
            CLASSES[k]
            for k in (2 * (self.helices > 0) + (self.topologies.signal_ends > 0)).tolist()
        ]

    @cached_property
    def barrels(self) -> list[bool | None]:
        """Whether each protein is a β-barrel; None if the model cannot tell."""
        return [None if np.isnan(p) else p > 0.5 for p in self.topologies.p_barrel.tolist()]

    @cached_property
    def p_cleavage(self) -> Float64s:
        """The probability of the site that was called, if there is a signal peptide."""
        ends = self.topologies.signal_ends
        return self.topologies.cleavage[np.arange(len(ends)), ends]

    @cached_property
    def short_forms(self) -> list[str]:
        """Each protein's helices and sides as TMHMM spells them, or "" if it has no helix."""
        forms = [""] * len(self.topologies.records)
        loops_and_helices = self.state < SIGNAL
        columns = (self.protein, self.state, self.start, self.end)
        rows = zip(*(column[loops_and_helices].tolist() for column in columns), strict=True)
        for p, state, start, end in rows:
            forms[p] += f"{start}-{end}" if state >= HELIX else "io"[state - LOOP]
        return forms


def find_regions(found: Topologies) -> Regions:
    """Split each protein into its regions, and give each its confidence."""
    changes = np.flatnonzero(found.states[1:] != found.states[:-1]) + 1
    edges = np.union1d(changes, np.concatenate([found.starts, found.stops]))
    first, sizes = edges[:-1], np.diff(edges)
    protein, state = np.searchsorted(found.starts, first, "right") - 1, found.states[first]
    rows = slice(edges[-1])
    sides = np.add.reduceat(found.on_side[rows], first)[np.arange(len(first)), state % 2] / sizes
    p_helix = found.p_helix[protein]
    confidence = np.select(
        [state == NO_HELIX, state == SIGNAL, state >= HELIX],
        [1 - p_helix, found.p_signal[protein], np.maximum.reduceat(found.in_helix[rows], first)],
        sides * p_helix,
    )
    start = first - found.starts[protein] + 1
    real = first < found.stops[protein]  # The rest is padding between proteins.
    columns: tuple[NDArray, ...] = (protein, state, start, start + sizes - 1, confidence)
    return Regions(found, *(column[real] for column in columns))


def region_table(regions: Regions) -> pa.Table:
    """A table of the kind REGIONS."""
    ids = text_column([record.id for record in regions.topologies.records])
    columns = [
        _picked(ids, regions.protein),
        _picked(_TYPE_NAMES, regions.state),
        number_column(regions.start.astype(np.int32)),
        number_column(regions.end.astype(np.int32)),
        _probabilities(regions.confidence),
    ]
    return pa.Table.from_arrays(columns, schema=REGIONS.schema)


def summary_table(regions: Regions) -> pa.Table:
    """A table of the kind SUMMARY."""
    found = regions.topologies
    knows_barrels = ~np.isnan(found.p_barrel)
    sides = {"i": "inside", "o": "outside", "": None}
    columns = [
        text_column([record.id for record in found.records]),
        number_column((found.stops - found.starts).astype(np.int32)),
        text_column(regions.classes),
        number_column(regions.helices.astype(np.int32)),
        number_column(found.signal_ends.astype(np.int32), found.signal_ends > 0),
        text_column([sides[form[:1]] for form in regions.short_forms]),
        _probabilities(found.p_signal),
        _probabilities(regions.p_cleavage, found.signal_ends > 0),
        _probabilities(found.p_helix),
        text_column([form or None for form in regions.short_forms]),
        text_column(found.signal_types),
        _booleans(found.p_barrel > 0.5, knows_barrels),
        _probabilities(found.p_barrel, knows_barrels),
    ]
    return pa.Table.from_arrays(columns, schema=SUMMARY.schema)


def _picked(texts: pa.Array, rows: NDArray[np.integer]) -> pa.Array:
    """``texts.take(rows)``, without the time that importing pyarrow.compute takes."""
    letters, sizes = ragged_values(pa.chunked_array([texts]), np.uint8)
    picked = concat_ranges(offsets_of(sizes)[rows], sizes[rows])
    return ragged_column(letters[picked], offsets_of(sizes[rows]))


def _booleans(values: Mask, valid: Mask) -> pa.Array:
    """Without `pa.array`, which takes the time to import pandas."""
    bitmaps = [pa.py_buffer(np.packbits(mask, bitorder="little")) for mask in (valid, values)]
    return pa.Array.from_buffers(pa.bool_(), len(values), bitmaps)


def _probabilities(values: Floats, valid: Mask | None = None) -> pa.Array:
    return number_column(values.round(3).astype(np.float32), valid)
