"""The inner loop of every matrix product: a tile of sums that stays in registers.

Both matrices are arrays of 32-bit *words*. A word is one float32, or four int8 values. A processor
without products of bytes takes each byte as a float32, and gives the same sums.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import (
    FLOATS,
    INTEGERS,
    LANES,
    WIDE_REGISTERS,
    broadcast,
    has_feature,
    larger,
)

HAS_VNNI = has_feature("avx512vnni") or has_feature("avxvnni")
HAS_INTEGER_PRODUCTS = HAS_VNNI or has_feature("avx2")
BYTES_IN_WORD = 4 if HAS_INTEGER_PRODUCTS else 1

# AVX-512's registers hold 32 vectors of 16 lanes; AVX2's and NEON's hold 8.
TILE_ROWS, TILE_VECTORS = (8, 2) if WIDE_REGISTERS else (6, 1)
TILE_COLUMNS = TILE_VECTORS * LANES

Value = Any  # Of LLVM.


def emit_tile(
    builder: Any,
    add_products: Callable[[Any, Value, Value, Value], Value],
    rows: list[Value],
    columns: list[Value],
    stride: Value,
    steps: Value,
    starts: list[list[Value]],
) -> list[list[Value]]:
    """Emit: for each row and each vector of columns, its start plus the products of `steps` words.

    `rows` and `columns` point to their first words. The words of a row are adjacent, and those of
    a column `stride` apart.
    """
    kind = starts[0][0].type
    sums = [[cgutils.alloca_once_value(builder, start) for start in row] for row in starts]
    with cgutils.for_range(builder, steps) as step:
        down = builder.mul(step.index, stride)
        vectors = [vector_at(builder, column, down, kind) for column in columns]
        for row, row_sums in zip(rows, sums, strict=True):
            word = broadcast(builder, builder.load(builder.gep(row, [step.index])))
            for vector, total in zip(vectors, row_sums, strict=True):
                builder.store(add_products(builder, builder.load(total), vector, word), total)
    return [[builder.load(total) for total in row] for row in sums]


def emit_byte_tile(
    builder: Any,
    rows: list[Value],
    columns: list[Value],
    stride: Value,
    steps: Value,
    starts: list[list[Value]],
) -> list[list[Value]]:
    """`emit_tile` for words of bytes, of which the columns' are `unsigned`.

    AVX2 adds in 16 bits. The products of two adjacent bytes must therefore add up to under 2¹⁵, and
    unless all of a lane's products do, its sum is right only modulo 2¹⁶.
    """
    if HAS_VNNI or not HAS_INTEGER_PRODUCTS:
        add_products = _add_word_products if HAS_VNNI else _add_products_as_floats
        return emit_tile(builder, add_products, rows, columns, stride, steps, starts)
    zeros = [[INTEGERS(None)] * len(columns)] * len(rows)
    pairs = emit_tile(builder, _add_pair_products, rows, columns, stride, steps, zeros)
    return [
        [builder.add(start, _add_halves(builder, sums)) for start, sums in zip(*row, strict=True)]
        for row in zip(starts, pairs, strict=True)
    ]


@compiled(inline="always")
def unsigned(word: int, offset: int) -> int:
    """`word` with `offset` added to each byte, which must leave none negative."""
    return (word ^ 0x80808080) - (128 - offset) * 0x01010101 if HAS_INTEGER_PRODUCTS else word


def clamped(builder: Any, first: Value, count: int, step: int, size: Value) -> list[Value]:
    """Emit `count` indices from `first`. A tile that overhangs `size` repeats the last one."""
    last = builder.sub(size, size.type(step))
    indices = (builder.add(first, size.type(k * step)) for k in range(count))
    return [builder.select(builder.icmp_signed("<", at, last), at, last) for at in indices]


def pointers(context: Any, builder: Any, kinds: Any, arrays: Any) -> list[Value]:
    """Emit the addresses of C-contiguous `arrays`, whose numba types are `kinds`."""
    if any(kind.layout != "C" for kind in kinds):
        raise TypeError("a tile needs C-contiguous arrays")
    typed = zip(kinds, arrays, strict=True)
    return [context.make_array(kind)(context, builder, array).data for kind, array in typed]


def vector_at(builder: Any, data: Value, index: Value, kind: Any = FLOATS) -> Value:
    """Emit a load of the vector that starts at ``data[index]``."""
    return builder.load(builder.bitcast(builder.gep(data, [index]), kind.as_pointer()), align=1)


def store_vector(builder: Any, vector: Value, data: Value, index: Value) -> None:
    """Emit a store of `vector` from ``data[index]`` on."""
    address = builder.bitcast(builder.gep(data, [index]), vector.type.as_pointer())
    builder.store(vector, address, align=1)


def store_tile(
    builder: Any,
    sums: list[list[Value]],
    floor: Value,
    data: Value,
    rows: list[Value],
    columns: list[Value],
    stride: Value,
) -> None:
    """Emit a store of float `sums`, each at least `floor`, at these indices of a flat matrix."""
    floors = broadcast(builder, floor)
    for row, row_sums in zip(rows, sums, strict=True):
        for column, total in zip(columns, row_sums, strict=True):
            at = builder.add(builder.mul(row, stride), column)
            store_vector(builder, larger(builder, total, floors), data, at)


def add_float_products(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    """Emit ``sums + column * row``, fused where the processor can."""
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, [row, column, sums])


def _add_products_as_floats(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    floats = (builder.bitcast(vector, FLOATS) for vector in (sums, column, row))
    return builder.bitcast(add_float_products(builder, *floats), INTEGERS)


def _add_word_products(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    """Emit: to each lane of `sums`, add the dot product of the two words in that lane."""

    def emit(*vectors: Value) -> Value:
        kind = vectors[0].type
        return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * kind.count}", kind, list(vectors))

    return _by_register(builder, emit, has_feature("avx512vnni"), sums, column, row)


def _add_pair_products(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    """Emit: to each int16 of `sums`, add the dot product of the two pairs of bytes there."""

    def emit(sums: Value, *words: Value) -> Value:
        name = "avx512.pmaddubs.w.512" if sums.type.count == LANES else "avx2.pmadd.ub.sw"
        pairs = _as_integers(builder, sums, 16)
        operands = [_as_integers(builder, word, 8) for word in words]
        products = _call(builder, f"llvm.x86.{name}", pairs.type, operands)
        return builder.bitcast(builder.add(pairs, products), sums.type)

    return _by_register(builder, emit, has_feature("avx512bw"), sums, column, row)


def _add_halves(builder: Any, words: Value) -> Value:
    """Emit the sum of the two int16 in each lane."""

    def emit(words: Value) -> Value:
        name = "avx512.pmaddw.d.512" if words.type.count == LANES else "avx2.pmadd.wd"
        halves = _as_integers(builder, words, 16)
        ones = halves.type([1] * halves.type.count)
        return _call(builder, f"llvm.x86.{name}", words.type, [halves, ones])

    return _by_register(builder, emit, has_feature("avx512bw"), words)


def _by_register(builder: Any, emit: Callable[..., Value], is_wide: bool, *vectors: Value) -> Value:
    """Emit an instruction for whole vectors if it `is_wide`, or else for each half of them."""
    if is_wide:
        return emit(*vectors)

    def lanes(first: int, stop: int) -> Value:
        return ir.Constant(ir.VectorType(ir.IntType(32), stop - first), list(range(first, stop)))

    low, high = (
        emit(*(builder.shuffle_vector(vector, vector, half) for vector in vectors))
        for half in (lanes(0, LANES // 2), lanes(LANES // 2, LANES))
    )
    return builder.shuffle_vector(low, high, lanes(0, LANES))


def _as_integers(builder: Any, words: Value, bits: int) -> Value:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * 32 // bits))


def _call(builder: Any, name: str, result: Any, operands: list[Value]) -> Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)
