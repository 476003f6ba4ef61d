"""The cosines between two sets of short int8 vectors, for other kernels to call.

No vector may be longer than 180, nor have a value beyond `MAX_VALUE`. Products then fit in 16 bits,
and are exact, so every processor gives the same cosines.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import (
    FLOATS,
    INTEGERS,
    LANES,
    Typed,
    broadcast,
    fma,
    intrinsic,
    load_bytes,
    splat,
    total,
)
from foldlex.accel.tiles import (
    BYTES_IN_WORD,
    HAS_INTEGER_PRODUCTS,
    TILE_COLUMNS,
    TILE_ROWS,
    TILE_VECTORS,
    clamped,
    emit_byte_tile,
    pointers,
    store_vector,
    unsigned,
    vector_at,
)
from foldlex.core.types import Float32s, Int32s

MAX_VALUE = 90


class Operands(NamedTuple):
    """Room for the two sets, as the words of `accel.tiles`. All arrays are flat."""

    rows: Int32s  # (rows, words)
    row_scales: Float32s  # One over each vector's length.
    row_starts: Int32s  # What makes up for the columns' being unsigned.
    columns: Int32s  # (words, stride)
    column_scales: Float32s

    @classmethod
    def for_sets(cls, size: int, depth: int) -> "Operands":
        """For up to `size` vectors on either side. Both numbers are multiples of 16."""
        if size % LANES or depth % LANES:
            raise ValueError(f"cannot lay out {size} vectors of {depth} bytes")
        rows, columns = aligned_empty(2, size * depth // BYTES_IN_WORD).view(np.int32)
        return cls(
            rows, aligned_empty(size), np.empty(size, np.int32), columns, aligned_empty(size)
        )


@compiled(allocates=False)
def set_rows(operands: Operands, vectors: NDArray[np.int8], first: int, chosen: Int32s) -> None:
    """Make ``vectors[first + chosen]`` the rows."""
    depth = vectors.shape[1]
    for row in range(len(chosen)):
        source, sums, squares = (first + chosen[row]) * depth, splat(0), splat(0)
        for k in range(0, depth, LANES):
            values = load_bytes(vectors, source + k)
            sums, squares = sums + values, fma(values, values, squares)
            _copy_as_words(vectors, operands.rows, source + k, (row * depth + k) // BYTES_IN_WORD)
        operands.row_scales[row] = np.float32(1) / np.sqrt(total(squares) + np.float32(1e-9))
        operands.row_starts[row] = -MAX_VALUE * np.int32(total(sums)) if HAS_INTEGER_PRODUCTS else 0


@compiled(allocates=False)
def rows_to_columns(operands: Operands, depth: int, stride: int) -> None:
    """Make the rows, of which there are `stride`, the columns."""
    words = depth // BYTES_IN_WORD
    for column in range(stride):
        operands.column_scales[column] = operands.row_scales[column]
        for k in range(words):
            word = operands.rows[np.uintp(column * words + k)]
            operands.columns[np.uintp(k * stride + column)] = unsigned(word, MAX_VALUE)


@compiled(allocates=False)
def cosines_into(out: Float32s, operands: Operands, rows: int, depth: int, stride: int) -> None:
    """Fill the flat (rows, stride) `out` with the cosines."""
    words = depth // BYTES_IN_WORD
    for row in range(0, rows, TILE_ROWS):
        for column in range(0, stride, TILE_COLUMNS):
            _tile(out, operands, row, column, rows, words, stride)


@intrinsic
def _copy_as_words(_: Any, source: Any, words: Any, start: Any, first_word: Any) -> Typed:
    """Write the 16 bytes from ``source.flat[start]`` to ``words[first_word:]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, words = pointers(context, builder, signature.args[:2], args[:2])
        values = vector_at(builder, source, args[2], ir.VectorType(ir.IntType(8), LANES))
        if not HAS_INTEGER_PRODUCTS:
            values = builder.sitofp(values, FLOATS)
        store_vector(builder, values, words, args[3])

    return types.none(source, words, types.intp, types.intp), emit


@intrinsic
def _tile(
    _: Any,
    out: Any,
    operands: Any,
    row: Any,
    column: Any,
    rows: Any,
    words: Any,
    stride: Any,
) -> Typed:
    """The tile of `cosines_into` that starts at `row` and `column`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (out,) = pointers(context, builder, signature.args[:1], args[:1])
        row_words, row_scales, row_starts, column_words, column_scales = pointers(
            context, builder, operands, cgutils.unpack_tuple(builder, args[1])
        )
        row, column, row_count, words, stride = args[2:]
        rows = clamped(builder, row, TILE_ROWS, 1, row_count)
        columns = clamped(builder, column, TILE_VECTORS, LANES, stride)

        def of_row(values: Any, row: Any) -> Any:
            return broadcast(builder, builder.load(builder.gep(values, [row])))

        sums = emit_byte_tile(
            builder,
            [builder.gep(row_words, [builder.mul(row, words)]) for row in rows],
            [builder.gep(column_words, [column]) for column in columns],
            stride,
            words,
            [[of_row(row_starts, row)] * len(columns) for row in rows],
        )
        scales = [vector_at(builder, column_scales, column) for column in columns]
        for row, row_sums in zip(rows, sums, strict=True):
            row_scale, first = of_row(row_scales, row), builder.mul(row, stride)
            for k, column in enumerate(columns):
                scaled = builder.fmul(_as_floats(builder, row_sums[k]), scales[k])
                cosines = builder.fmul(scaled, row_scale)
                store_vector(builder, cosines, out, builder.add(first, column))

    return types.none(out, operands, *[types.intp] * 5), emit


def _as_floats(builder: Any, sums: Any) -> Any:
    """Emit the products, of which only the low 16 bits of `sums` are sure to be right."""
    if not HAS_INTEGER_PRODUCTS:
        return builder.bitcast(sums, FLOATS)
    half = INTEGERS([16] * LANES)
    return builder.sitofp(builder.ashr(builder.shl(sums, half), half), FLOATS)
