"""A numba type for 16 float32 lanes.

LLVM's loop vectoriser cannot keep a tile of sums in registers or scan along a row, so the hot
kernels say so themselves. LLVM splits the lanes to fit any processor.
Arrays are C-contiguous and indexed flat, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)

intrinsic: Any = extending.intrinsic  # Callers leave out the first argument, which misleads mypy.
Typed = tuple[Any, Callable[..., Any]]


def has_feature(name: str) -> bool:
    """Whether the processor that kernels are compiled for has this LLVM feature."""
    settings: Any = config  # numba sets its attributes as it starts.
    if settings.CPU_FEATURES is not None:
        return f"+{name}" in settings.CPU_FEATURES.split(",")
    is_for_host = settings.CPU_NAME is None and settings.ENABLE_AVX
    return bool(is_for_host and binding.get_host_cpu_features().get(name))


WIDE_REGISTERS = has_feature("avx512f")


class Lanes(types.Type):
    """The numba type of a vector. It has +, -, * and /, lane by lane."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, FLOATS)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, dtype: Any = types.float32
) -> Any:
    if array_type.layout != "C" or array_type.dtype != dtype:
        raise TypeError(f"these lanes move to and from C-contiguous {dtype} arrays only")
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTEGERS, picks))


def broadcast(builder: Any, value: Any) -> Any:
    """Emit a vector with `value` in every lane."""
    zeros = ir.Constant(ir.VectorType(value.type, LANES), None)
    one = builder.insert_element(zeros, value, ir.IntType(32)(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _call(builder: Any, name: str, args: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args)


def larger(builder: Any, a: Any, b: Any) -> Any:
    """Emit the larger in each lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduce(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for step in (8, 4, 2, 1):
        vector = combine(
            vector, _shuffle(builder, vector, vector, [k ^ step for k in range(LANES)])
        )
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Typed:
    """``array.flat[index : index + 16]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        return builder.load(builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def load_bytes(_: Any, array: Any, index: Any) -> Typed:
    """``array.flat[index : index + 16]`` of an int8 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], types.int8)
        address = builder.bitcast(address, ir.VectorType(ir.IntType(8), LANES).as_pointer())
        return builder.sitofp(builder.load(address, align=1), FLOATS)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Typed:
    """``array.flat[index : index + 16] = vector``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return types.none(array, types.intp, _lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Typed:
    """`value` in every lane."""
    return _lanes(types.float32), lambda context, builder, _, args: broadcast(builder, args[0])


@intrinsic
def splat_at(_: Any, array: Any, index: Any) -> Typed:
    """``array.flat[index]`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, builder.load(_address(context, builder, array, *args)))

    return _lanes(array, types.intp), emit


@intrinsic
def lane_numbers(_: Any) -> Typed:
    """0, 1, ..., 15."""
    return _lanes(), lambda *_: ir.Constant(FLOATS, [float(k) for k in range(LANES)])


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """``a * b + c``, fused where the processor can."""
    return _lanes(*[_lanes] * 3), lambda context, builder, _, args: _call(builder, "fmuladd", args)


@intrinsic
def square_root(_: Any, vector: Any) -> Typed:
    """The square root in each lane."""
    return _lanes(_lanes), lambda context, builder, _, args: _call(builder, "sqrt", args)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Typed:
    """The larger in each lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: larger(builder, *args)


@intrinsic
def positive_maximum(_: Any, a: Any, b: Any) -> Typed:
    """As `maximum`, but where both are negative it is either. It compares the bits as integers.

    That leaves a processor's floating-point adders, which `maximum` uses, to other work.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (builder.bitcast(vector, INTEGERS) for vector in args)
        return builder.bitcast(builder.select(builder.icmp_signed(">", a, b), a, b), FLOATS)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def where_greater(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Typed:
    """`yes` in the lanes where ``a > b``, `no` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return _lanes(*[_lanes] * 4), emit


@intrinsic
def largest(_: Any, vector: Any) -> Typed:
    """The maximum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], lambda a, b: larger(builder, a, b))

    return types.float32(_lanes), emit


@intrinsic
def total(_: Any, vector: Any) -> Typed:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], builder.fadd)

    return types.float32(_lanes), emit


@intrinsic
def running_maximum(_: Any, vector: Any) -> Typed:
    """In each lane, the maximum of it and the lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for step in (1, 2, 4, 8):
            # The upper half of each block of 2·step lanes takes the last lane of the lower half.
            picks = [(k & -step) - 1 if k & step else k for k in range(LANES)]
            vector = larger(builder, vector, _shuffle(builder, vector, vector, picks))
        return vector

    return _lanes(_lanes), emit


@intrinsic
def shift_in(_: Any, before: Any, vector: Any) -> Typed:
    """The last lane of `before`, then all but the last lane of `vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], list(range(LANES - 1, 2 * LANES - 1)))

    return _lanes(_lanes, _lanes), emit


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda a, b: _lanes if a == b == _lanes else None

    @lower_builtin(function, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
