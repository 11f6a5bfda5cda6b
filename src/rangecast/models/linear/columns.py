"""Kernels that work out the columns of a design. `sites` holds one variable a row."""

from typing import NamedTuple

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.kernels import kernel, part, step
from rangecast.models.linear.rows import CACHED_ROWS

NUMBER, LEVEL, UNKNOWN = range(3)


class Recipe(NamedTuple):
    """Factors, and the columns that are products of them.

    A factor has a row `(kind, variable, link)` in `factors` and `(a, b)` in `numbers`.

    - NUMBER is `(x - a) * b`.
    - UNKNOWN is 1 where the factor `link` is, unless x is the level `a`. Factor 0 is all ones, so a
      chain of these from it marks the values that are no level.
    - LEVEL is 1 where x is `a`, and the share `b` where the factor `link` marks an unknown level.

    Column j is the product of the factors `products[j]`, which is padded with zeros.
    """

    factors: Indices
    numbers: Floats
    products: Indices


@part()
def _fill_factors(recipe: Recipe, sites: Floats, start: int, count: int, out: Floats) -> None:
    for f in range(1, len(out)):
        kind, variable, link = recipe.factors[f, 0], recipe.factors[f, 1], recipe.factors[f, 2]
        a, b = recipe.numbers[f, 0], recipe.numbers[f, 1]
        x, linked, values = sites[variable, start:], out[link], out[f]
        if kind == NUMBER:
            for i in range(count):
                values[i] = (x[i] - a) * b
        elif kind == UNKNOWN:
            for i in range(count):
                values[i] = (0.0 if x[i] == a else 1.0) * linked[i]
        else:
            for i in range(count):
                values[i] = (1.0 if x[i] == a else 0.0) + b * linked[i]


@step
def _add_column(
    factors: Floats, product: Indices, multiple: float, spare: Floats, out: Floats
) -> None:
    left, right = factors[product[0]], factors[product[1]]
    for k in range(2, len(product)):
        if product[k]:
            for i in range(len(out)):
                spare[k % 2, i] = left[i] * right[i]
            left, right = spare[k % 2], factors[product[k]]
    for i in range(len(out)):
        out[i] += multiple * (left[i] * right[i])


@kernel()
def add_columns(recipe: Recipe, sites: Floats, multiples: Floats, out: Floats, first: int) -> None:
    """Add each column times its multiple to its row of `out`, or to the only row there is.

    The sites are those from `first` on.
    """
    factors, spare = np.empty((len(recipe.factors), CACHED_ROWS)), np.empty((2, CACHED_ROWS))
    for i in range(CACHED_ROWS):
        factors[0, i] = 1.0
    for start in range(0, sites.shape[1], CACHED_ROWS):
        count = min(CACHED_ROWS, sites.shape[1] - start)
        _fill_factors(recipe, sites, start, count, factors)
        for j in range(len(recipe.products)):
            target = out[min(j, len(out) - 1)][first + start : first + start + count]
            _add_column(factors, recipe.products[j], multiples[j], spare, target)
