"""Several numbers that a kernel handles as one value.

Numba vectorises only long, innermost loops. `Lanes` are LLVM's portable vectors, which stay in
registers and which it turns into the instructions of the machine at hand. No operation reorders
floating-point arithmetic, so without `fastmath` every machine gives the same result.

The operators + - * / & < <= > >= == work lane by lane, and a plain number on either side takes
the type of the lanes. All of this can be called only from inside a kernel. Arrays must be
C-contiguous, and positions, which count items, are not checked.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from rangecast.arrays import Array

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class Lanes(types.Type):
    """Numba's type for `width` signed integers, floats or truth values."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")

    def of(self, dtype: Any) -> "Lanes":
        """As many lanes of another type."""
        return Lanes(dtype, self.width)


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


register_model(Lanes)(_LanesModel)


def aligned_empty(shape: tuple[int, ...], dtype: Any, make: Any = np.empty) -> Array:
    """An array that starts on a cache line. Vectors that straddle two load twice as slowly."""
    size = math.prod(shape)
    room: Array = make(size + 64, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """`aligned_empty`, with zeros."""
    return aligned_empty(shape, dtype, np.zeros)


def shuffle(builder: Any, vector: Any, picks: Sequence[int], second: Any = None) -> Any:
    """Emit a vector of these lanes. Those of `second` are numbered on from the last of `vector`."""
    mask = ir.VectorType(ir.IntType(32), len(picks))(list(picks) if any(picks) else None)
    return builder.shuffle_vector(vector, vector if second is None else second, mask)


def splat(builder: Any, number: Any, width: int) -> Any:
    """Emit a vector with one number in every lane."""
    first = builder.insert_element(ir.VectorType(number.type, 1)(None), number, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * width)


def address(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    """Emit a pointer to the vector of `width` items of an array from `start` on."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype, width)).as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    return splat(builder, context.cast(builder, value, kind, lanes.dtype), lanes.width)


def makers(width: int) -> tuple[Any, Any]:
    """`load(array, start)` and `repeat(number)`, which make this many lanes."""

    def load(_: Any, array: Any, start: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(address(context, builder, array, args[0], args[1], width), align=1)

        return Lanes(array.dtype, width)(array, types.intp), build

    def repeat(_: Any, number: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return splat(builder, args[0], width)

        return Lanes(number, width)(number), build

    return intrinsic(load), intrinsic(repeat)


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write what `load` reads."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = address(context, builder, array, args[0], args[1], lanes.width)
        builder.store(args[2], place, align=1)

    return types.none(array, types.intp, lanes.of(array.dtype)), build


@intrinsic
def positions(_: Any, like: Any) -> Any:
    """0, 1, 2 and so on as int32, one for each of these lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(list(range(like.width)))

    return like.of(types.int32)(like), build


@intrinsic
def as_float32(_: Any, lanes: Any) -> Any:
    """Convert integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return lanes.of(types.float32)(lanes), build


def _half(high: bool) -> Any:
    def half(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            shift = args[0].type([lanes.dtype.bitwidth // 2] * lanes.width)
            part = builder.ashr(args[0] if high else builder.shl(args[0], shift), shift)
            return builder.trunc(part, context.get_value_type(signature.return_type))

        return lanes.of(types.int32)(lanes), build

    return intrinsic(half)


# The signed halves of int32 or int64 lanes, as int32.
low_half = _half(high=False)
high_half = _half(high=True)


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """As `numpy.where`. One of `chosen` and `other` may be a number."""
    lanes = chosen if isinstance(chosen, Lanes) else other

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = _broadcast(context, builder, args[1], chosen, lanes)
        return builder.select(args[0], first, _broadcast(context, builder, args[2], other, lanes))

    return lanes(condition, chosen, other), build


@intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    """As `numpy.cumsum`, for integers."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = args[0]
        for step in (1 << power for power in range(lanes.width.bit_length() - 1)):
            picks = range(lanes.width - step, 2 * lanes.width - step)
            sums = builder.add(sums, shuffle(builder, sums.type(None), picks, sums))
        return sums

    return lanes(lanes), build


@intrinsic
def last(_: Any, lanes: Any) -> Any:
    """The last lane's number in every lane."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return shuffle(builder, args[0], [lanes.width - 1] * lanes.width)

    return lanes(lanes), build


def _reduction(name: str) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            integer = ir.IntType(lanes.dtype.bitwidth)
            vector = ir.VectorType(integer, lanes.width)
            function = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(integer, [vector]),
                f"llvm.vector.reduce.{name}.v{lanes.width}{integer}",
            )
            result = builder.call(function, [builder.bitcast(args[0], vector)])
            return builder.bitcast(result, args[0].type.element)

        return lanes.dtype(lanes), build

    return intrinsic(reduce)


add_up = _reduction("add")  # For integers only.
# Floats are compared by their bits, which is quicker, and right unless two negative ones differ.
largest = _reduction("smax")
smallest = _reduction("smin")


@intrinsic
def as_bits(_: Any, truths: Any) -> Any:
    """64 truth values as a uint64, with the first in the lowest bit."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.uint64(Lanes(types.boolean, 64)), build


@intrinsic
def as_truths(_: Any, word: Any) -> Any:
    """The reverse of `as_bits`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.boolean, 64)(types.uint64), build


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of bits set in one uint64."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), build


def _define(operation: Any, on_integers: str, on_floats: str, comparison: str = "") -> None:
    def infer(_: Any) -> Any:
        def result(left: Any, right: Any) -> Lanes | None:
            kinds = {side for side in (left, right) if isinstance(side, Lanes)}
            if len(kinds) != 1:
                return None
            lanes = kinds.pop()
            return lanes.of(types.boolean) if comparison else lanes

        return result

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = next(kind for kind in signature.args if isinstance(kind, Lanes))
        emit = getattr(builder, on_floats if lanes.dtype in types.real_domain else on_integers)
        sides = [
            _broadcast(context, builder, value, kind, lanes)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return emit(comparison, *sides) if comparison else emit(*sides)

    type_callable(operation)(infer)
    for sides in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *sides)(build)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_", "")
for _operation, _sign in (
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
):
    _define(_operation, "icmp_signed", "fcmp_ordered", _sign)
