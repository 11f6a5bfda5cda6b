"""A value that holds one number for each of 64 rows, for use inside kernels.

Numba vectorises only innermost loops, which sends every partial sum of a network through memory.
`Lanes` is LLVM's own vector type, so the sums stay in registers, and LLVM maps it to whatever the
processor has. It takes +, -, * and /, with another `Lanes` or a number, in float32 or float64.
Arrays given to these functions must be C-contiguous, and positions are not checked.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types

from rangecast.arrays import Array

LANES = 64
FOLDED = 16
"""How many partial sums `accumulate` keeps: a cache line of float32."""

_FUSE = ("contract",)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype} x {LANES})")


class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


extending.register_model(Lanes)(_LanesModel)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + FOLDED, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", extending.intrinsic(define))


def _pick(builder: Any, vector: Any, positions: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), list(positions))
    return builder.shuffle_vector(vector, vector, mask)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    number = context.cast(builder, value, kind, lanes.dtype)
    empty = ir.Constant(context.get_value_type(lanes), None)
    return _pick(builder, builder.insert_element(empty, number, ir.IntType(32)(0)), [0] * LANES)


def _filled(vector_type: Any, number: float) -> Any:
    return ir.Constant(vector_type, [number] * LANES)


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = builder.gep(data, [builder.mul(values[1], values[1].type(width))])
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), width)
    return builder.bitcast(start, vector.as_pointer())


def _bound(builder: Any, side: str, vector: Any, limit: Any) -> Any:
    return builder.select(builder.fcmp_ordered(side, vector, limit), vector, limit)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = _filled(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        product = builder.fmul(total, x, flags=_FUSE)
        total = builder.fadd(product, _filled(x.type, coefficient), flags=_FUSE)
    return total


def _define_operator(function: Any, instruction: str) -> None:
    def result(left: Any, right: Any) -> Lanes | None:
        return next((kind for kind in (left, right) if isinstance(kind, Lanes)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (
            _as_lanes(context, builder, value, kind, signature.return_type)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return getattr(builder, instruction)(left, right, flags=_FUSE)

    extending.type_callable(function)(lambda context: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        extending.lower_builtin(function, *kinds)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """Read the run of `LANES` numbers that has this position among the array's runs."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, LANES), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@_intrinsic
def store(typing: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write what `load` reads."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, LANES), align=4)

    return types.none(array, types.intp, Lanes(array.dtype)), emit


@_intrinsic
def accumulate(typing: Any, array: Any, position: Any, left: Any, right: Any) -> Any:
    """Add `left * right` to the run of `FOLDED` partial sums that has this position."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, FOLDED)
        factors = values[2], _as_lanes(context, builder, values[3], right, lanes)
        total = builder.load(address, align=4)
        for start in range(0, LANES, FOLDED):
            parts = [_pick(builder, one, range(start, start + FOLDED)) for one in factors]
            total = builder.fadd(total, builder.fmul(*parts, flags=_FUSE), flags=_FUSE)
        builder.store(total, address, align=4)

    return types.none(array, types.intp, lanes, right), emit


@_intrinsic
def repeat(typing: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], number, signature.return_type)

    return Lanes(number)(number), emit


@_intrinsic
def where_positive(typing: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    """`positive` in the lanes where `test` is above zero, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _filled(values[0].type, 0.0))
        first = _as_lanes(context, builder, values[1], positive, test)
        return builder.select(above, first, _as_lanes(context, builder, values[2], otherwise, test))

    return test(test, positive, otherwise), emit


@_intrinsic
def exp(typing: Any, x: Any) -> Any:
    """The exponential, with `x` held within ±30 (float32) or ±700, clear of slow subnormals."""
    limit, degree = (30.0, 5) if x.dtype.bitwidth == 32 else (700.0, 11)
    precision = np.finfo(str(x.dtype))
    series = np.polynomial.Chebyshev.interpolate(np.exp2, degree, (-0.5, 0.5))
    coefficients = list(map(float, series.convert(kind=np.polynomial.Polynomial).coef))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        held = _bound(builder, "<", values[0], _filled(vector, limit))
        held = _bound(builder, ">", held, _filled(vector, -limit))
        power = builder.fmul(held, _filled(vector, math.log2(math.e)), flags=_FUSE)
        # Adding this rounds the power, and leaves the exponent field of 2^power in the low bits.
        rounder = _filled(vector, 1.5 * 2.0**precision.nmant + precision.maxexp - 1)
        rounded = builder.fadd(power, rounder, flags=_FUSE)
        fraction = builder.fsub(power, builder.fsub(rounded, rounder), flags=_FUSE)
        integers = ir.VectorType(ir.IntType(precision.bits), LANES)
        bits = builder.shl(builder.bitcast(rounded, integers), _filled(integers, precision.nmant))
        whole = builder.bitcast(bits, vector)
        return builder.fmul(_polynomial(builder, fraction, coefficients), whole, flags=_FUSE)

    return x(x), emit


@_intrinsic
def log1p(typing: Any, x: Any) -> Any:
    """log(1 + x) for `x` from 0 to 1, by the series of 2 atanh(x / (2 + x))."""
    terms = 7 if x.dtype.bitwidth == 32 else 16

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ratio = builder.fdiv(values[0], builder.fadd(values[0], _filled(values[0].type, 2.0)))
        coefficients = [2 / (2 * term + 1) for term in range(terms)]
        return builder.fmul(ratio, _polynomial(builder, builder.fmul(ratio, ratio), coefficients))

    return x(x), emit
