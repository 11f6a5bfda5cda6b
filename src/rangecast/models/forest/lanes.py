"""Sixteen numbers that a kernel handles as one value.

Numba vectorises long loops, but most nodes of a tree hold a handful of rows. `Lanes` are LLVM's
portable vectors, which it turns into the instructions of the machine at hand. No operation
reorders floating-point arithmetic, so every machine gives the same result.

The operators + - * / & < <= > >= == work lane by lane, and a plain number on either side takes
the type of the lanes. All of this can be called only from inside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


class Lanes(types.Type):
    """Numba's type for `WIDTH` signed integers, floats or truth values."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


register_model(Lanes)(_LanesModel)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), WIDTH)(picks))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    zeros = context.get_value_type(lanes)(None)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(zeros, number, ir.IntType(32)(0))
    return _shuffle(builder, first, zeros, [0] * WIDTH)


def _address(context: Any, builder: Any, array: Any, args: Any) -> Any:
    first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(first, context.get_value_type(Lanes(array.dtype)).as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read `WIDTH` items of a contiguous array. The memory must reach that far."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args), align=1)

    return Lanes(array.dtype)(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes, or one number `WIDTH` times, to a contiguous array."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        items = _broadcast(context, builder, args[2], lanes, Lanes(array.dtype))
        builder.store(items, _address(context, builder, array, args), align=1)

    return types.none(array, types.intp, lanes), build


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], number, signature.return_type)

    return Lanes(number)(number), build


@_intrinsic
def positions(_: Any) -> Any:
    """0, 1, 2 and so on, as int32."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(list(range(WIDTH)))

    return Lanes(types.int32)(), build


@_intrinsic
def as_float32(_: Any, lanes: Any) -> Any:
    """Convert integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), build


def _half(high: bool) -> Any:
    def half(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            shift = args[0].type([lanes.dtype.bitwidth // 2] * WIDTH)
            part = builder.ashr(args[0] if high else builder.shl(args[0], shift), shift)
            return builder.trunc(part, context.get_value_type(signature.return_type))

        return Lanes(types.int32)(lanes), build

    return _intrinsic(half)


# The signed halves of int32 or int64 lanes, as int32.
low_half = _half(high=False)
high_half = _half(high=True)


@_intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """As `numpy.where`. `chosen` must be lanes; `other` may be a number."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(*args[:2], _broadcast(context, builder, args[2], other, chosen))

    return chosen(condition, chosen, other), build


@_intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    """As `numpy.cumsum`, for integers."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = args[0]
        for step in (1 << power for power in range(WIDTH.bit_length() - 1)):
            picks = list(range(WIDTH - step, 2 * WIDTH - step))
            sums = builder.add(sums, _shuffle(builder, sums.type(None), sums, picks))
        return sums

    return lanes(lanes), build


@_intrinsic
def last(_: Any, lanes: Any) -> Any:
    """The last lane's number in every lane."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[0], [WIDTH - 1] * WIDTH)

    return lanes(lanes), build


def _reduction(name: str) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            integer = ir.IntType(lanes.dtype.bitwidth)
            vector = ir.VectorType(integer, WIDTH)
            function = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(integer, [vector]),
                f"llvm.vector.reduce.{name}.v{WIDTH}{integer}",
            )
            result = builder.call(function, [builder.bitcast(args[0], vector)])
            return builder.bitcast(result, args[0].type.element)

        return lanes.dtype(lanes), build

    return _intrinsic(reduce)


add_up = _reduction("add")  # For integers only.
# Floats are compared by their bits, which is quicker, and right unless two negative ones differ.
largest = _reduction("smax")
smallest = _reduction("smin")


@_intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of bits set in one integer."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return word(word), build


def _define(operation: Any, on_integers: str, on_floats: str, comparison: str = "") -> None:
    def infer(_: Any) -> Any:
        def result(left: Any, right: Any) -> Lanes | None:
            kinds = {side for side in (left, right) if isinstance(side, Lanes)}
            if len(kinds) != 1:
                return None
            return Lanes(types.boolean) if comparison else kinds.pop()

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
