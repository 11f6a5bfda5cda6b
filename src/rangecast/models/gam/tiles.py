"""Arithmetic on runs of 4 numbers and tiles of 4 x 4, for use inside kernels.

Numba vectorises only loops, so these use LLVM's vector type, which suits any processor. Arrays
must be C-contiguous float64. Positions count whole runs or tiles, and are not checked.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

from llvmlite import ir
from numba import extending, types

_FREE = ("contract", "reassoc")
_ROWS = [cell // 4 for cell in range(16)]
_COLUMNS = [cell % 4 for cell in range(16)]


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", extending.intrinsic(define))


class _Vectors:
    """Emits vector code on the arguments of an intrinsic, which are known by their positions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments

    def address(self, array: int, width: int) -> Any:
        """Of the vector in an array whose position is the next argument."""
        context, builder = self.context, self.builder
        data = context.make_array(self.kinds[array])(context, builder, self.arguments[array]).data
        at = context.cast(builder, self.arguments[array + 1], self.kinds[array + 1], types.intp)
        start = builder.gep(data, [builder.mul(at, at.type(width))])
        return builder.bitcast(start, ir.VectorType(ir.DoubleType(), width).as_pointer())

    def load(self, array: int, width: int) -> Any:
        return self.builder.load(self.address(array, width), align=8)

    def pick(self, vector: Any, cells: Sequence[int]) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(cells)), list(cells))
        return self.builder.shuffle_vector(vector, vector, mask)

    def times(self, first: Any, second: Any) -> Any:
        return self.builder.fmul(first, second, flags=_FREE)

    def scaled_run(self, array: int, factor: int) -> Any:
        run, first = self.load(array, 4), ir.IntType(32)(0)
        factors = self.builder.insert_element(run, self.arguments[factor], first)
        return self.times(run, self.pick(factors, [0] * 4))

    def add_to(self, array: int, vector: Any) -> None:
        total = self.builder.fadd(self.load(array, vector.type.count), vector, flags=_FREE)
        self.builder.store(total, self.address(array, vector.type.count), align=8)

    def folded(self, vector: Any, width: int) -> Any:
        """Add the halves of a vector until it has this width."""
        while (size := vector.type.count) > width:
            low, high = (self.pick(vector, range(k, k + size // 2)) for k in (0, size // 2))
            vector = self.builder.fadd(low, high, flags=_FREE)
        return vector

    def total(self, vector: Any) -> Any:
        return self.builder.extract_element(self.folded(vector, 1), ir.IntType(32)(0))


@_intrinsic
def add_run(_: Any, out: Any, at: Any, runs: Any, i: Any, factor: Any) -> Any:
    """`out[at] += factor * runs[i]`."""

    def emit(*call: Any) -> None:
        code = _Vectors(*call)
        code.add_to(0, code.scaled_run(2, 4))

    return types.void(out, at, runs, i, types.float64), emit


@_intrinsic
def dot_runs(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """`left[i] @ right[j]`."""

    def emit(*call: Any) -> Any:
        code = _Vectors(*call)
        return code.total(code.times(code.load(0, 4), code.load(2, 4)))

    return types.float64(left, i, right, j), emit


@_intrinsic
def add_outer(_: Any, tiles: Any, at: Any, left: Any, i: Any, right: Any, j: Any, by: Any) -> Any:
    """`tiles[at] += by * outer(left[i], right[j])`."""

    def emit(*call: Any) -> None:
        code = _Vectors(*call)
        rows, columns = code.pick(code.load(2, 4), _ROWS), code.scaled_run(4, 6)
        code.add_to(0, code.times(rows, code.pick(columns, _COLUMNS)))

    return types.void(tiles, at, left, i, right, j, types.float64), emit


@_intrinsic
def between(_: Any, tiles: Any, at: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """`left[i] @ tiles[at] @ right[j]`."""

    def emit(*call: Any) -> Any:
        code = _Vectors(*call)
        weighted = code.times(code.load(0, 16), code.pick(code.load(2, 4), _ROWS))
        return code.total(code.times(code.folded(weighted, 4), code.load(4, 4)))

    return types.float64(tiles, at, left, i, right, j), emit
