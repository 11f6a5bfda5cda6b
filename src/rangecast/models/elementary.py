"""The exponential and the logarithm as plain arithmetic, so that they can be vectorised.

They are for use inside kernels, on a float or on lanes of floats, and are good to a few units in
the last place. Without fastmath, a value has the same bits whatever its place in a loop.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from rangecast.models.lanes import intrinsic, splat

_LOG_2 = math.log(2)
# By the bits of the float. The first part of 64 ends in 21 zero bits, so its multiples are exact.
_LOG_2_PARTS = {32: (_LOG_2,), 64: (0.6931471803691238, 1.9082149292705877e-10)}
_EXPONENT_LIMIT = {32: 30.0, 64: 700.0}
# Of (exp(r) - 1 - r) / r^2. The short series is fitted at Chebyshev's points within log(2) / 2.
_EXP_SERIES = {
    32: (0.49999749, 0.16666631, 0.041833804, 0.0083572001),
    64: tuple(1 / math.factorial(k) for k in range(2, 14)),
}
_ATANH_SERIES = {32: (1 / 3, 1 / 5, 1 / 7, 1 / 9), 64: tuple(1 / k for k in range(3, 27, 2))}


class _Value:
    """A float or a vector of them in LLVM's code. Arithmetic on it emits instructions."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code
        self.width = getattr(code.type, "count", 0)
        self.scalar = code.type.element if self.width else code.type
        self.bits = 32 if self.scalar == ir.FloatType() else 64

    def _filled(self, number: Any) -> Any:
        return splat(self.builder, number, self.width) if self.width else number

    def _code(self, other: "_Value | float") -> Any:
        return other.code if isinstance(other, _Value) else self._filled(self.scalar(float(other)))

    def _with(self, instruction: str, other: "_Value | float") -> "_Value":
        emit = getattr(self.builder, instruction)
        return _Value(self.builder, emit(self.code, self._code(other)))

    def __add__(self, other: "_Value | float") -> "_Value":
        return self._with("fadd", other)

    def __sub__(self, other: "_Value | float") -> "_Value":
        return self._with("fsub", other)

    def __mul__(self, other: "_Value | float") -> "_Value":
        return self._with("fmul", other)

    def __truediv__(self, other: "_Value") -> "_Value":
        return self._with("fdiv", other)

    def choose(self, sign: str, limit: float, then: float, other: "_Value | float") -> "_Value":
        """`then` where the comparison with `limit` holds, and otherwise (as for NaN) `other`."""
        holds = self.builder.fcmp_ordered(sign, self.code, self._code(limit))
        return _Value(self.builder, self.builder.select(holds, self._code(then), self._code(other)))

    def shifted(self, places: int) -> "_Value":
        """The float whose bits are these, moved up."""
        shift = self._filled(ir.IntType(self.bits)(places))
        bits = self.builder.shl(self.builder.bitcast(self.code, shift.type), shift)
        return _Value(self.builder, self.builder.bitcast(bits, self.code.type))


def _polynomial(c: Sequence[float], x: _Value) -> _Value:
    """Of 4, 8 or 12 coefficients, by Estrin's scheme, whose products need not wait for others."""
    if x.width:
        # Lanes do not wait for each other anyway, and Horner's scheme needs fewer registers.
        return reduce(lambda total, one: total * x + one, c[-3::-1], x * c[-1] + c[-2])
    square = x * x
    low = x * c[1] + c[0] + (x * c[3] + c[2]) * square
    return low + _polynomial(c[4:], x) * (square * square) if len(c) > 4 else low


def _split(x: _Value) -> tuple[_Value, _Value]:
    """A power of 2 and a small `rest` for which exp(x) is `power * (1 + rest)`."""
    limit, precision = _EXPONENT_LIMIT[x.bits], np.finfo(f"float{x.bits}")
    x = x.choose("<", -limit, -limit, x)
    x = x.choose(">", limit, limit, x)
    # Adding this rounds to a whole k, and leaves the exponent field of 2^k in the low bits.
    rounder = 1.5 * 2.0**precision.nmant + precision.maxexp - 1
    rounded = x * (1 / _LOG_2) + rounder
    for piece in _LOG_2_PARTS[x.bits]:
        x = x - (rounded - rounder) * piece
    return rounded.shifted(precision.nmant), x + x * x * _polynomial(_EXP_SERIES[x.bits], x)


def _function(formula: Any) -> Any:
    def typed(_: Any, x: Any) -> Any:
        return x(x), lambda _, builder, __, args: formula(_Value(builder, args[0])).code

    typed.__name__, typed.__doc__ = formula.__name__, formula.__doc__
    return intrinsic(typed)


@_function
def exp(x: _Value) -> _Value:
    """The exponential of `x` held within ±30 (float32) or ±700, clear of slow subnormals."""
    power, rest = _split(x)
    return power * (rest + 1)


@_function
def expm1(x: _Value) -> _Value:
    """`exp(x) - 1`, with `x` held as for `exp`."""
    power, rest = _split(x)
    return power * rest + (power - 1)


@_function
def log1p_share(x: _Value) -> _Value:
    """`log(1 + x)` for `x` from 0 to 1, by the series of atanh."""
    shift = x.choose(">", 0.5, 1.0, 0.0)
    s = (x - shift) / (x + 2 + shift)
    return shift * _LOG_2 + (s + s * (s * s) * _polynomial(_ATANH_SERIES[x.bits], s * s)) * 2
