"""The inner loop of every matrix product: a tile of sums that stays in registers.

Both matrices are arrays of 32-bit *words*. A word is one float32, or as many int8 values as the
processor multiplies at once: four with VNNI, two int16 with AVX2, and elsewhere one, as a float32.
All three give the same sums, as long as those stay under 2²⁴.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from foldlex.accel.simd import FLOATS, INTEGERS, LANES, WIDE_REGISTERS, broadcast, has_feature

HAS_VNNI = has_feature("avx512vnni") or has_feature("avxvnni")
HAS_INTEGER_PRODUCTS = HAS_VNNI or has_feature("avx2")
BYTES_IN_WORD = 4 if HAS_VNNI else 2 if HAS_INTEGER_PRODUCTS else 1
TO_UNSIGNED = -0x7F7F7F80 if HAS_VNNI else 0  # The top bit of each byte: flipping it adds 128.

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


def add_float_products(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    """Emit ``sums + column * row``, fused where the processor can."""
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, [row, column, sums])


def add_byte_products(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    """Emit: to each lane of `sums`, add the dot product of the two words in that lane.

    VNNI reads the column's bytes as unsigned. Without integer products, all lanes hold floats.
    """
    if not HAS_INTEGER_PRODUCTS:
        floats = (builder.bitcast(vector, FLOATS) for vector in (sums, column, row))
        return builder.bitcast(add_float_products(builder, *floats), INTEGERS)
    if has_feature("avx512vnni" if HAS_VNNI else "avx512bw"):
        return _in_one_register(builder, sums, column, row)

    def lanes(first: int, stop: int) -> Value:
        return ir.Constant(ir.VectorType(ir.IntType(32), stop - first), list(range(first, stop)))

    low, high = (
        _in_one_register(
            builder, *(builder.shuffle_vector(v, v, half) for v in (sums, column, row))
        )
        for half in (lanes(0, LANES // 2), lanes(LANES // 2, LANES))
    )
    return builder.shuffle_vector(low, high, lanes(0, LANES))


def _in_one_register(builder: Any, sums: Value, column: Value, row: Value) -> Value:
    bits = 32 * sums.type.count
    if HAS_VNNI:
        return _call(builder, f"llvm.x86.avx512.vpdpbusd.{bits}", sums.type, [sums, column, row])
    name = "llvm.x86.avx512.pmaddw.d.512" if bits == 512 else "llvm.x86.avx2.pmadd.wd"
    halves = ir.VectorType(ir.IntType(16), bits // 16)
    operands = [builder.bitcast(column, halves), builder.bitcast(row, halves)]
    return builder.add(sums, _call(builder, name, sums.type, operands))


def _call(builder: Any, name: str, result: Any, operands: list[Value]) -> Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)
