"""Windows of distance matrices and where they came from: a sample, or its medoids."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Int32s
from foldlex.io.columns import number_column, numbers_of, text_column, vector_column, vectors_of
from foldlex.io.tables import Provenance, TableKind, read_table, write_table
from foldlex.structures.windows.shape import WindowShape

WINDOW_SCHEMA = pa.schema(
    [("id", pa.string()), ("i", pa.int32()), ("j", pa.int32()), ("window", pa.list_(pa.float32()))]
)
WINDOWS = TableKind("windows", WINDOW_SCHEMA)
MEDOIDS = TableKind("medoids", WINDOW_SCHEMA)


@dataclass(frozen=True, eq=False)
class WindowSet:
    """Windows of one shape, each with the structure and the corner that it was cut from."""

    shape: WindowShape
    values: Float32s  # (n, m·m) capped distances, row by row
    ids: NDArray[np.object_]  # (n,) structures
    corners: Int32s  # (n, 2) 1-based positions of the first row and column

    @classmethod
    def empty(cls, shape: WindowShape) -> "WindowSet":
        """No windows, as a set of chains gives if all of them are too broken."""
        values = np.empty((0, shape.size**2), np.float32)
        return cls(shape, values, np.empty(0, object), np.empty((0, 2), np.int32))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def digest(self) -> str:
        """A hash of the values, so that counts by different medoids are never mixed."""
        content = repr(self.shape).encode() + self.values.astype("<f4").tobytes()
        return hashlib.blake2b(content, digest_size=8).hexdigest()

    @property
    def provenance(self) -> Provenance:
        """What a table of these windows must record."""
        return {"window": self.shape.size, "cap": self.shape.cap}

    def take(self, rows: NDArray[np.integer]) -> "WindowSet":
        """The windows in these rows."""
        return WindowSet(self.shape, self.values[rows], self.ids[rows], self.corners[rows])

    def to_table(self) -> pa.Table:
        """The columns of `WINDOW_SCHEMA`."""
        corners = map(number_column, self.corners.astype(np.int32).T)
        columns = [text_column(self.ids.tolist()), *corners, vector_column(self.values)]
        return pa.Table.from_arrays(columns, schema=WINDOW_SCHEMA)

    @classmethod
    def from_table(cls, table: pa.Table, provenance: Provenance) -> "WindowSet":
        """The inverse of `to_table`. Raises `InputError` for a damaged table."""
        values = vectors_of(table["window"], np.float32)
        if not len(values):
            return cls.empty(WindowShape.grid(provenance["window"], provenance["cap"]))
        size, cap = math.isqrt(values.shape[1]), provenance.get("cap")
        is_square = size > 1 and size**2 == values.shape[1] and size == provenance.get("window")
        if not (is_square and isinstance(cap, int | float) and np.isfinite(values).all()):
            raise InputError("a table of windows or patterns is damaged; make it again")
        return cls(
            WindowShape.grid(size, cap),
            values,
            np.array(table["id"].to_pylist(), object),
            np.stack([numbers_of(table["i"]), numbers_of(table["j"])], axis=1),
        )

    def write(self, path: Path, kind: TableKind, provenance: Provenance) -> None:
        """Write a table of this kind, `WINDOWS` or `MEDOIDS`."""
        write_table(self.to_table(), path, kind, {**provenance, **self.provenance})

    @classmethod
    def read(cls, path: Path, kind: TableKind) -> tuple["WindowSet", Provenance]:
        """The windows in a table of this kind, and its provenance."""
        table, provenance = read_table(path, kind)
        return cls.from_table(table, provenance), provenance
