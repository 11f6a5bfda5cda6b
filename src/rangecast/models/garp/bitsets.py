"""Sets of rows, one bit a row, and the operations on them that must run in vector registers.

A set covers one block of `BLOCK` rows and is a row of a C-contiguous uint64 matrix. The
operations are written in LLVM's portable vectors, which it turns into the instructions of the
machine at hand. They can be called only from inside a kernel, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rangecast.models.lanes import intrinsic, splat

WORDS = 40
BLOCK = 64 * WORDS

_WORD = ir.IntType(64)
_PART = ir.VectorType(_WORD, 8)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _combination(formula: Callable[..., Any]) -> Any:
    """Make `operation(sets, target, first, second)`, which rewrites the row `target`."""

    def operation(_: Any, sets: Any, target: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> None:
            parts = builder.bitcast(_data(context, builder, sets, args[0]), _PART.as_pointer())
            starts = [builder.mul(row, _WORD(WORDS // 8)) for row in args[1:]]
            for part in range(WORDS // 8):
                places = [builder.gep(parts, [builder.add(at, _WORD(part))]) for at in starts]
                values = [builder.load(place, align=8) for place in places]
                builder.store(formula(builder, *values), places[0], align=8)

        return types.void(sets, types.intp, types.intp, types.intp), build

    return intrinsic(operation)


set_union = _combination(lambda op, _, first, second: op.or_(first, second))
set_difference = _combination(lambda op, _, first, second: op.and_(first, op.not_(second)))
keep_difference = _combination(
    lambda op, target, first, second: op.and_(target, op.and_(first, op.not_(second)))
)


@intrinsic
def count_half(_: Any, sets: Any, row: Any, half: Any) -> Any:
    """The number of a set's rows in the first (0) or second (1) half of the block."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = ir.VectorType(_WORD, 4)
        count, add_up = (
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [vector]), name)
            for result, name in (
                (vector, "llvm.ctpop.v4i64"),
                (_WORD, "llvm.vector.reduce.add.v4i64"),
            )
        )
        parts = builder.bitcast(_data(context, builder, sets, args[0]), vector.as_pointer())
        halves = builder.add(builder.mul(args[1], _WORD(2)), args[2])
        start = builder.mul(halves, _WORD(WORDS // 8))
        total = vector(None)
        for part in range(WORDS // 8):
            words = builder.load(builder.gep(parts, [builder.add(start, _WORD(part))]), align=8)
            total = builder.add(total, builder.call(count, [words]))
        return builder.call(add_up, [total])

    return types.intp(sets, types.intp, types.intp), build


@intrinsic
def positive_rows(_: Any, levels: Any, word: Any, terms: Any, n_terms: Any, constant: Any) -> Any:
    """The bits of one word's 64 rows where `constant` + sum((a + b x) x) is above zero.

    `levels` is a uint8 matrix of layers by `BLOCK` rows. `terms` is an int32 matrix whose rows
    are a layer and the bits of a and b as float32.
    """

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        number = ir.FloatType()
        numbers, octets = ir.VectorType(number, 64), ir.VectorType(ir.IntType(8), 64)

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(numbers, [numbers] * 3), "llvm.fmuladd.v64f32"
        )

        def repeated(value: Any) -> Any:
            return splat(builder, builder.bitcast(value, number), 64)

        words = builder.bitcast(_data(context, builder, levels, args[0]), octets.as_pointer())
        table = _data(context, builder, terms, args[2])
        total = cgutils.alloca_once_value(builder, repeated(args[4]))
        with cgutils.for_range(builder, args[3]) as loop:
            start = builder.mul(loop.index, _WORD(3))
            layer, a, b = (
                builder.load(builder.gep(table, [builder.add(start, _WORD(k))])) for k in range(3)
            )
            at = builder.add(builder.mul(builder.sext(layer, _WORD), _WORD(WORDS)), args[1])
            x = builder.uitofp(builder.load(builder.gep(words, [at]), align=1), numbers)
            slope = builder.call(multiply_add, [repeated(b), x, repeated(a)])
            builder.store(builder.call(multiply_add, [slope, x, builder.load(total)]), total)
        above = builder.fcmp_ordered(">", builder.load(total), numbers(None))
        return builder.bitcast(above, _WORD)

    return types.uint64(levels, types.intp, terms, types.intp, types.float32), build
