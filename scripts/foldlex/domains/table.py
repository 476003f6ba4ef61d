"""`Domains`: named sets of the residues of chains."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Offsets, Rows
from foldlex.io.columns import is_valid, number_column, ragged_values, text_column
from foldlex.io.tables import BATCH_ROWS, TableKind
from foldlex.structures.collection import Structures
from foldlex.structures.numbering import Numbering
from foldlex.structures.skips import Skip

DOMAINS = TableKind(
    "domains",
    pa.schema(
        [
            ("domain", pa.string()),
            ("structure", pa.string()),  # The id of its chain.
            ("range", pa.string()),  # In the file's residue numbers; commas join segments.
            ("length", pa.int32()),
        ]
    ),
)


class Segment(NamedTuple):
    """Consecutive residues of a chain, counted from 0 through all of them, masked or not."""

    chain: str  # Its id.
    start: int
    stop: int  # One past the last.


@dataclass(frozen=True)
class Domains:
    """Domains, each with an id and one or more segments.

    A split domain has several segments. They nearly always lie on one chain, the domain's parent,
    but a few of SCOPe's domains span chains. Residues in no domain are allowed, and so are
    residues in several.
    """

    ids: list[str]
    segments: list[list[Segment]]  # Of each domain, in order.
    skipped: Sequence[Skip] = ()  # Domains that were asked for, but not found.

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Domains: {len(self):,} on {len(set(self.parents)):,} chains>"

    @property
    def parents(self) -> list[str]:
        """The id of each domain's chain, or of its first if it spans several."""
        return [segments[0].chain for segments in self.segments]

    @property
    def lengths(self) -> Rows:
        """The number of residues in each domain, masked or not."""
        counts = [sum(each.stop - each.start for each in segments) for segments in self.segments]
        return np.array(counts, np.int64)

    @classmethod
    def from_labels(cls, structures: Structures, labels: ArrayLike) -> "Domains":
        """Domains from a number for each residue of `structures`, with 0 for none.

        `labels` covers all residues, masked ones too, with the chains laid end to end as
        `structures.offsets` has them. The residues of a chain that share a number are a domain.
        Each chain's domains are named by its id and ``_d1``, ``_d2``, in the order of their starts.
        """
        labels, offsets = np.asarray(labels), structures.offsets
        if labels.shape != (offsets[-1],):
            raise InputError(f"one label is needed for each of the {offsets[-1]:,} residues")
        changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
        edges = np.unique(np.concatenate([changes, offsets, _joins(structures)]))
        starts, stops = edges[:-1], edges[1:]
        rows = np.searchsorted(offsets, starts, "right") - 1
        runs = np.column_stack(
            [rows, labels[starts], starts - offsets[rows], stops - offsets[rows]]
        )
        found: dict[str, dict[int, list[Segment]]] = {}
        for row, label, start, stop in runs[labels[starts] != 0].astype(np.int64).tolist():
            chain = structures.ids[row]
            found.setdefault(chain, {}).setdefault(label, []).append(Segment(chain, start, stop))
        ids = [f"{chain}_d{n + 1}" for chain, domains in found.items() for n in range(len(domains))]
        return cls(ids, [segments for domains in found.values() for segments in domains.values()])

    @classmethod
    def concatenate(cls, parts: Sequence["Domains"]) -> "Domains":
        """The domains and the skips of all `parts`, in order."""
        return cls(
            [id_ for part in parts for id_ in part.ids],
            [segments for part in parts for segments in part.segments],
            [skip for part in parts for skip in part.skipped],
        )

    def take(self, rows: Iterable[int]) -> "Domains":
        """The domains with these indices."""
        rows = list(rows)
        ids, segments = [self.ids[row] for row in rows], [self.segments[row] for row in rows]
        return Domains(ids, segments, self.skipped)

    def residues(self, structures: Structures) -> tuple[Rows, Offsets]:
        """The domains' residues, as indices through all the residues of `structures`.

        Domain ``d`` has ``indices[offsets[d]:offsets[d + 1]]``.
        """
        starts, stops = self._bounds(structures)
        return concat_ranges(starts, stops - starts), offsets_of(self.lengths)

    def residue_batches(self, structures: Structures) -> Iterator[tuple[Rows, Offsets]]:
        """`residues`, for a few thousand domains at a time."""
        starts, stops = self._bounds(structures)
        first_segment, lengths = offsets_of(list(map(len, self.segments))), self.lengths
        for top in range(0, len(self), BATCH_ROWS):
            rows = slice(first_segment[top], first_segment[min(top + BATCH_ROWS, len(self))])
            indices = concat_ranges(starts[rows], stops[rows] - starts[rows])
            yield indices, offsets_of(lengths[top : top + BATCH_ROWS])

    def to_table(self, structures: Structures) -> pa.Table:
        """A `DOMAINS` table, which is valid as the `domains` of `read_structures`."""
        starts, stops = self._bounds(structures)
        spans = iter(Numbering(structures.table).range_column(starts, stops - 1).to_pylist())
        row_of = {id_: row for row, id_ in enumerate(structures.ids)}
        parents, ranges = self.parents, []
        for number, segments in enumerate(self.segments):
            texts = [next(spans) for _ in segments]
            if len({each.chain for each in segments}) > 1:
                names = [structures.table["chain"][row_of[each.chain]] for each in segments]
                texts = [f"{name}:{text}" for name, text in zip(names, texts, strict=True)]
                parents[number] = structures.table["structure"][row_of[parents[number]]].as_py()
            ranges.append(",".join(texts))
        columns = [text_column(texts) for texts in (self.ids, parents, ranges)]
        lengths = number_column(self.lengths.astype(np.int32))
        return pa.Table.from_arrays([*columns, lengths], schema=DOMAINS.schema)

    def _bounds(self, structures: Structures) -> tuple[Rows, Rows]:
        """Where each segment starts and stops among all the residues of `structures`."""
        firsts, lengths = structures.offsets[:-1].tolist(), structures.lengths.tolist()
        spans = dict(zip(structures.ids, zip(firsts, lengths, strict=True), strict=True))
        bounds = []
        for id_, segments in zip(self.ids, self.segments, strict=True):
            for chain, start, stop in segments:
                first, length = spans.get(chain, (0, 0))
                if not 0 <= start < stop <= length:
                    raise InputError(f"the domain {id_} does not lie on a chain of the structures")
                bounds.append((first + start, first + stop))
        starts, stops = np.array(bounds, np.int64).reshape(-1, 2).T
        return starts, stops


def _joins(structures: Structures) -> Rows:
    """The residues at which a domain that was cut from its chain goes on with another segment."""
    is_cut = np.repeat(is_valid(structures.table["cut_from"]), structures.lengths)
    numbers = ragged_values(structures.table["residue_numbers"], np.int32)[0]
    return np.flatnonzero(is_cut[1:] & (np.diff(numbers) > 1)) + 1
