"""Arithmetic on runs of 4 numbers and tiles of 4 x 4, for use inside kernels.

Numba vectorises only loops, so these use LLVM's vector type, which suits any processor. Arrays
must be C-contiguous float64. Positions count whole runs or tiles, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types

from rangecast.models.lanes import address, intrinsic, shuffle, splat

_FREE = ("contract", "reassoc")
_ROWS = [cell // 4 for cell in range(16)]
_COLUMNS = [cell % 4 for cell in range(16)]


class _Vectors:
    """Emits vector code on the arguments of an intrinsic, which are known by their positions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments

    def address(self, array: int, width: int) -> Any:
        """Of the vector in an array whose position is the next argument."""
        context, builder = self.context, self.builder
        at = context.cast(builder, self.arguments[array + 1], self.kinds[array + 1], types.intp)
        start = builder.mul(at, at.type(width))
        return address(context, builder, self.kinds[array], self.arguments[array], start, width)

    def load(self, array: int, width: int) -> Any:
        return self.builder.load(self.address(array, width), align=8)

    def times(self, first: Any, second: Any) -> Any:
        return self.builder.fmul(first, second, flags=_FREE)

    def scaled_run(self, array: int, factor: int) -> Any:
        return self.times(self.load(array, 4), splat(self.builder, self.arguments[factor], 4))

    def add_to(self, array: int, vector: Any) -> None:
        total = self.builder.fadd(self.load(array, vector.type.count), vector, flags=_FREE)
        self.builder.store(total, self.address(array, vector.type.count), align=8)

    def folded(self, vector: Any, width: int) -> Any:
        """Add the halves of a vector until it has this width."""
        while (size := vector.type.count) > width:
            low, high = (
                shuffle(self.builder, vector, range(k, k + size // 2)) for k in (0, size // 2)
            )
            vector = self.builder.fadd(low, high, flags=_FREE)
        return vector

    def total(self, vector: Any) -> Any:
        return self.builder.extract_element(self.folded(vector, 1), ir.IntType(32)(0))


@intrinsic
def add_run(_: Any, out: Any, at: Any, runs: Any, i: Any, factor: Any) -> Any:
    """`out[at] += factor * runs[i]`."""

    def emit(*call: Any) -> None:
        code = _Vectors(*call)
        code.add_to(0, code.scaled_run(2, 4))

    return types.void(out, at, runs, i, types.float64), emit


@intrinsic
def dot_runs(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """`left[i] @ right[j]`."""

    def emit(*call: Any) -> Any:
        code = _Vectors(*call)
        return code.total(code.times(code.load(0, 4), code.load(2, 4)))

    return types.float64(left, i, right, j), emit


@intrinsic
def add_outer(_: Any, tiles: Any, at: Any, left: Any, i: Any, right: Any, j: Any, by: Any) -> Any:
    """`tiles[at] += by * outer(left[i], right[j])`."""

    def emit(*call: Any) -> None:
        code = _Vectors(*call)
        rows, columns = shuffle(code.builder, code.load(2, 4), _ROWS), code.scaled_run(4, 6)
        code.add_to(0, code.times(rows, shuffle(code.builder, columns, _COLUMNS)))

    return types.void(tiles, at, left, i, right, j, types.float64), emit


@intrinsic
def between(_: Any, tiles: Any, at: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """`left[i] @ tiles[at] @ right[j]`."""

    def emit(*call: Any) -> Any:
        code = _Vectors(*call)
        weighted = code.times(code.load(0, 16), shuffle(code.builder, code.load(2, 4), _ROWS))
        return code.total(code.times(code.folded(weighted, 4), code.load(4, 4)))

    return types.float64(tiles, at, left, i, right, j), emit
