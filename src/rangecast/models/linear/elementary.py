"""The exponential and the logarithm as plain arithmetic, so that loops over rows are vectorised.

They are good to a few units in the last place. Without fastmath, a value has the same bits whatever
its place in a loop.
"""

import math

import numpy as np

from rangecast.kernels import kernel

_LOG_2 = math.log(2)
# The first part has 21 zero bits at its end, so that its multiples are exact.
_LOG_2_PARTS = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a number to a whole k, and leaves the exponent field of 2^k in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH_SERIES = tuple(1 / k for k in range(3, 27, 2))


@kernel(inline="always")
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Of 12 coefficients, by Estrin's scheme, whose products need not wait for each other."""
    square = x * x
    fourth = square * square
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * square
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * square
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * square
    return low + (middle + high * fourth) * fourth


@kernel(inline="always")
def _split(x: float, highest: float) -> tuple[float, float]:
    """A power of 2 and a small `rest` for which exp(x) is `power * (1 + rest)`."""
    x = -700.0 if x < -700.0 else x
    x = highest if x > highest else x
    rounded = x * (1 / _LOG_2) + _ROUNDER
    whole = rounded - _ROUNDER
    r = x - whole * _LOG_2_PARTS[0] - whole * _LOG_2_PARTS[1]
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return float(power), r + r * r * _polynomial(_EXP_SERIES, r)


@kernel(inline="always")
def exp(x: float, highest: float) -> float:
    """The exponential of `x` held between -700 and `highest`, which is at most 700."""
    power, rest = _split(x, highest)
    return power * (1 + rest)


@kernel(inline="always")
def expm1(x: float) -> float:
    """`exp(x) - 1`, with `x` held within 700 of 0."""
    power, rest = _split(x, 700.0)
    return power * rest + (power - 1)


@kernel(inline="always")
def log1p_share(x: float) -> float:
    """`log(1 + x)` for `x` from 0 to 1."""
    shift = 1.0 if x > 0.5 else 0.0
    s = (x - shift) / (x + 2 + shift)
    return shift * _LOG_2 + 2 * (s + s * (s * s) * _polynomial(_ATANH_SERIES, s * s))
