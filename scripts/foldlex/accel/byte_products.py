"""Exact dot products of int8 rows: by VNNI instructions where there are any, else by BLAS.

Both give the same numbers, as long as every sum stays under 2²⁴.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import LANES, Typed, intrinsic
from foldlex.core.types import Rows

Bytes = NDArray[np.int8]

_CONFIG: Any = config  # numba sets its attributes as it starts.
_FOR_THIS_CPU = _CONFIG.CPU_NAME is None and _CONFIG.CPU_FEATURES is None and _CONFIG.ENABLE_AVX
HAS_VNNI = bool(_FOR_THIS_CPU and binding.get_host_cpu_features().get("avx512vnni"))
_ROWS, _PANEL = 8, 2 * LANES  # The sums that are held in registers.
_CACHED_ROWS, _FLOAT_ROWS = 128, 512


class ByteColumns:
    """The rows of `vectors`, laid out as the columns of many products."""

    def __init__(self, vectors: Bytes, vnni: bool = HAS_VNNI) -> None:
        self.count, self.depth = vectors.shape
        self._vnni = vnni and self.depth % 4 == 0
        self._columns = _panels(vectors) if self._vnni else vectors.astype(np.float32).T

    def products(self, vectors: Bytes, rows: Rows) -> NDArray[np.float32]:
        """(rows, count) ``vectors[rows]`` times each column."""
        if vectors.shape[1] != self.depth or ((rows < 0) | (rows >= len(vectors))).any():
            raise ValueError("the vectors are of another size, or have no such rows")
        if not self._vnni:
            products = np.empty((len(rows), self.count), np.float32)
            for some in (slice(at, at + _FLOAT_ROWS) for at in range(0, len(rows), _FLOAT_ROWS)):
                products[some] = vectors[rows[some]].astype(np.float32) @ self._columns
            return products
        quads = np.ascontiguousarray(vectors).view(np.int32).ravel()
        quads.flags.writeable = False  # As mapped files are, so that one compilation serves both.
        starts = np.zeros(-(-len(rows) // _ROWS) * _ROWS, np.int64)
        starts[: len(rows)] = rows * (self.depth // 4)
        sums = np.empty((len(starts), len(self._columns) * _PANEL), np.int32)
        _multiply(quads, starts, self._columns, sums)
        sums = sums[: len(rows)]
        products = np.empty((len(rows), self.count), np.float32)
        return np.subtract(sums[:, : self.count], sums[:, -1:], products, casting="unsafe")


def int8_norms(vectors: Bytes) -> NDArray[np.float32]:
    """Each row's norm, and at least 1."""
    squares = np.einsum("nd,nd->n", vectors, vectors, dtype=np.int32)
    return np.sqrt(np.maximum(squares, 1), dtype=np.float32)


def _panels(vectors: Bytes) -> NDArray[np.int32]:
    """(panels, depth / 4, 32) fours of bytes, each raised by 128, since one side must be unsigned.

    The last column is a vector of zeros, whose product is what that adds to the others.
    """
    count, depth = vectors.shape
    raised = np.full((count // _PANEL * _PANEL + _PANEL, depth), 128, np.uint8)
    raised[:count] ^= vectors.view(np.uint8)
    panels = aligned_empty(len(raised) // _PANEL, depth // 4, _PANEL).view(np.int32)
    panels[...] = raised.view(np.int32).reshape(-1, _PANEL, depth // 4).swapaxes(1, 2)
    return panels


@intrinsic
def _tile(_: Any, quads: Any, starts: Any, panel: Any, steps: Any, sums: Any, stride: Any) -> Typed:
    """Eight rows times one panel; row r's sums go to ``sums[r * stride:]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes, whole = ir.VectorType(ir.IntType(32), LANES), ir.IntType(64)
        zeros, halves = ir.Constant(lanes, None), range(0, _PANEL, LANES)
        add_products = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(lanes, [lanes] * 3), "llvm.x86.avx512.vpdpbusd.512"
        )
        quads, starts, panel, sums = (
            context.make_array(signature.args[n])(context, builder, args[n]).data
            for n in (0, 1, 2, 4)
        )

        def vector_at(data: Any, row: Any, stride: Any, column: int) -> Any:
            index = builder.add(builder.mul(row, stride), whole(column))
            return builder.bitcast(builder.gep(data, [index]), lanes.as_pointer())

        firsts = (builder.load(builder.gep(starts, [whole(r)])) for r in range(_ROWS))
        rows = [builder.gep(quads, [first]) for first in firsts]
        totals = [[cgutils.alloca_once_value(builder, zeros) for _ in halves] for _ in rows]
        with cgutils.for_range(builder, args[3]) as step:
            places = (vector_at(panel, step.index, whole(_PANEL), half) for half in halves)
            columns = [builder.load(place, align=4) for place in places]
            for row, own in zip(rows, totals, strict=True):
                quad = builder.load(builder.gep(row, [step.index]))
                first = builder.insert_element(zeros, quad, whole(0))
                spread = builder.shuffle_vector(first, first, zeros)
                for column, total in zip(columns, own, strict=True):
                    added = builder.call(add_products, [builder.load(total), column, spread])
                    builder.store(added, total)
        for r, own in enumerate(totals):
            for half, total in zip(halves, own, strict=True):
                place = vector_at(sums, whole(r), args[5], half)
                builder.store(builder.load(total), place, align=4)

    return types.none(quads, starts, panel, types.int64, sums, types.int64), emit


@compiled()
def _multiply(
    quads: NDArray[np.int32], starts: Rows, panels: NDArray[np.int32], sums: NDArray[np.int32]
) -> None:
    steps, stride = panels.shape[1], sums.shape[1]
    for first in range(0, len(starts), _CACHED_ROWS):
        for p in range(len(panels)):
            for row in range(first, min(first + _CACHED_ROWS, len(starts)), _ROWS):
                _tile(quads, starts[row:], panels[p], steps, sums[row, p * _PANEL :], stride)
