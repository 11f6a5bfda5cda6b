"""The design matrix of a formula: standardised for the solver, and traced back to raw units."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress, product
from operator import not_

import numpy as np

from rangecast.arrays import Floats, Mask
from rangecast.errors import InputError
from rangecast.models.linear.columns import LEVEL, NUMBER, UNKNOWN, Recipe, add_columns
from rangecast.models.linear.formulas import MOST_COLUMNS
from rangecast.models.linear.rows import read_only, transposed
from rangecast.models.linear.terms import CATEGORY, TRANSFORMS, Formula, Term, Variable
from rangecast.models.predictors import Predictors


@dataclass(frozen=True)
class Scaling:
    """What training showed of a variable: its mean and sd, or its categories and their shares."""

    variable: Variable
    mean: float = 0.0
    sd: float = 1.0
    levels: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()


@dataclass(frozen=True, order=True)
class Part:
    """A factor of a column: the variable of a scaling, or the indicator of one of its levels."""

    scaling: int
    level: int = -1
    centred: bool = False


Parts = tuple[Part, ...]


@dataclass(frozen=True)
class Column:
    """A product of parts. The intercept has no parts and no term."""

    name: str
    term: Term | None
    parts: Parts


@dataclass(frozen=True)
class Design:
    """How encoded predictors become the columns of a model.

    Variables are centred before they are multiplied wherever the lower-order columns are there
    to absorb the difference, so the model is always the one that the formula gives on raw values.
    """

    scalings: tuple[Scaling, ...]
    columns: tuple[Column, ...]

    @classmethod
    def learn(
        cls, formula: Formula, predictors: Predictors, X: Floats, weights: Floats
    ) -> "Design":
        """Lay out a formula's columns, with categories in R's treatment coding."""
        variables = list(dict.fromkeys(one for term in formula.terms for one in term.variables))
        scalings = tuple(_learn_scaling(variable, X, weights) for variable in variables)
        places = {variable: position for position, variable in enumerate(variables)}
        columns = [Column("(Intercept)", None, ())] if formula.intercept else []
        spanned = {term.variables for term in formula.terms} | ({()} if columns else set())
        for term in formula.terms:
            choices = []
            for k, variable in enumerate(term.variables):
                position = places[variable]
                if variable.transform == CATEGORY:
                    margin = term.variables[:k] + term.variables[k + 1 :]
                    levels = range(margin in spanned, len(scalings[position].levels))
                    choices.append([Part(position, level) for level in levels])
                    if not margin:
                        spanned.add(())
                else:
                    choices.append([Part(position)])
            count = math.prod(map(len, choices))
            if len(columns) + count > MOST_COLUMNS:
                raise InputError(
                    f"With the {count:,} of {term.name}, the model has more than {MOST_COLUMNS:,} "
                    "coefficients. Merge categories, use fewer terms, or give labels as groups."
                )
            for parts in product(*choices):
                name = _column_name(term, parts, scalings, predictors)
                columns.append(Column(name, term, tuple(sorted(parts))))
        return cls(scalings, _centre(columns))

    def positions(self) -> dict[Term | None, list[int]]:
        """The columns of each term."""
        positions: dict[Term | None, list[int]] = {}
        for j, column in enumerate(self.columns):
            positions.setdefault(column.term, []).append(j)
        return positions

    def keep(self, kept: Mask) -> "Design":
        """The design with only some of its columns."""
        columns = [column for column, flag in zip(self.columns, kept, strict=True) if flag]
        return replace(self, columns=_centre(columns))

    def matrix(self, X: Floats) -> Floats:
        """The standardised design matrix, in Fortran order."""
        size = len(self.columns)
        return self._add(X, np.ones(size), np.zeros((size, len(X)))).T

    def linear_predictor(self, X: Floats, coefficients: Floats) -> Floats:
        """`matrix(X) @ coefficients`, without the matrix."""
        return self._add(X, coefficients, np.zeros((1, len(X)))).ravel()

    def fits(self, predictors: Predictors) -> bool:
        """Whether every position in the design is one that exists."""
        parts = [part for column in self.columns for part in column.parts]
        return all(
            scaling.variable.predictor in range(len(predictors.names))
            and scaling.variable.transform in ("", CATEGORY, *TRANSFORMS)
            and len(scaling.levels) == len(scaling.shares)
            and scaling.sd > 0
            for scaling in self.scalings
        ) and all(
            part.scaling in range(len(self.scalings))
            and part.level in range(-1, len(self.scalings[part.scaling].levels))
            for part in parts
        )

    def to_raw(self) -> Floats:
        """The matrix that turns standardised coefficients into those of the raw columns."""
        positions = {_raw(column.parts): j for j, column in enumerate(self.columns)}
        matrix = np.zeros((len(self.columns), len(self.columns)))
        for j, column in enumerate(self.columns):
            scale = math.prod(self.scalings[part.scaling].sd for part in column.parts)
            for kept, lost in _expansion(column.parts):
                position = j if not lost else positions[kept]
                means = (-self.scalings[part.scaling].mean for part in lost)
                matrix[position, j] += math.prod(means) / scale
        return matrix

    def _add(self, X: Floats, multiples: Floats, out: Floats) -> Floats:
        variables = [one.variable for one in self.scalings if one.variable.transform in TRANSFORMS]
        recipe = self._recipe({variable: X.shape[1] + k for k, variable in enumerate(variables)})
        for rows, sites in transposed(X, whole=not variables):
            if variables:
                sites = read_only(
                    np.vstack([sites, *(_transformed(v, sites.T) for v in variables)])
                )
            add_columns(recipe, sites, read_only(multiples), out, rows.start)
        return out

    def _recipe(self, transformed: dict[Variable, int]) -> Recipe:
        """The design for the kernel. `transformed` gives the rows added to the predictors."""
        factors: list[tuple[float, ...]] = [(NUMBER, 0, 0, 0.0, 0.0)]
        places: dict[Part, int] = {}
        unknown: dict[int, int] = {}
        for part in dict.fromkeys(part for column in self.columns for part in column.parts):
            scaling = self.scalings[part.scaling]
            row = transformed.get(scaling.variable, scaling.variable.predictor)
            if part.level < 0:
                factors.append((NUMBER, row, 0, scaling.mean * part.centred, 1 / scaling.sd))
            else:
                for level in () if part.scaling in unknown else scaling.levels:
                    factors.append((UNKNOWN, row, unknown.get(part.scaling, 0), level, 0.0))
                    unknown[part.scaling] = len(factors) - 1
                level, share = scaling.levels[part.level], scaling.shares[part.level]
                factors.append((LEVEL, row, unknown[part.scaling], level, share))
            places[part] = len(factors) - 1
        width = max([2, *(len(column.parts) for column in self.columns)])
        products = np.zeros((len(self.columns), width), dtype=np.intp)
        for j, column in enumerate(self.columns):
            products[j, : len(column.parts)] = [places[part] for part in column.parts]
        table = np.array(factors, dtype=np.float64)
        return Recipe(table[:, :3].astype(np.intp), table[:, 3:].copy(), products)


def independent_columns(cross: Floats) -> Mask:
    """Mark the columns that earlier ones do not explain, given their weighted cross-products."""
    limits = 1e-11 * cross.diagonal()
    factor, kept = np.zeros_like(cross), np.zeros(len(cross), dtype=bool)
    for j in range(len(cross)):
        rest = cross[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > limits[j]:
            factor[j:, j], kept[j] = rest / math.sqrt(rest[0]), True
    return kept


def _transformed(variable: Variable, X: Floats) -> Floats:
    values = X[:, variable.predictor]
    if not variable.transform:
        return values
    with np.errstate(all="ignore"):
        result: Floats = TRANSFORMS[variable.transform](values + variable.shift)
    if not np.isfinite(result).all():
        raise InputError(
            f"{variable.name} is undefined where the predictor is {values.min():g}. "
            f"Add a constant, as in {variable.transform}(x + 1), or leave out those rows."
        )
    return result


def _learn_scaling(variable: Variable, X: Floats, weights: Floats) -> Scaling:
    total = weights.sum()
    if variable.transform == CATEGORY:
        levels, codes = np.unique(X[:, variable.predictor], return_inverse=True)
        shares = np.bincount(codes, weights) / total
        return Scaling(variable, levels=tuple(levels.tolist()), shares=tuple(shares.tolist()))
    values = _transformed(variable, X)
    # Measured from the first value, a constant has an sd of exactly 0.
    offsets = values - values[0]
    mean = np.einsum("i,i", weights, offsets) / total
    offsets -= mean
    sd = math.sqrt(np.einsum("i,i,i", weights, offsets, offsets) / total)
    if not math.isfinite(sd):
        raise InputError(
            f"{variable.name} reaches {np.abs(values).max():g}, which is too large to fit. "
            "If that marks missing values, leave out those rows."
        )
    return Scaling(variable, float(values[0] + mean), sd or 1.0)


def _column_name(
    term: Term, parts: Parts, scalings: tuple[Scaling, ...], predictors: Predictors
) -> str:
    labels = {}
    for variable, part in zip(term.variables, parts, strict=True):
        if part.level >= 0:
            value = scalings[part.scaling].levels[part.level]
            known = predictors.categories[variable.predictor]
            labels[variable.name] = known[int(value)] if known else f"{value:.15g}"
    name = f":{term.name}:"
    for variable_name, label in labels.items():
        name = name.replace(f":{variable_name}:", f":{variable_name}{label}:", 1)
    return name[1:-1]


@lru_cache(maxsize=MOST_COLUMNS)
def _raw(parts: Parts) -> Parts:
    return tuple(Part(part.scaling, part.level) for part in parts)


@lru_cache(maxsize=MOST_COLUMNS)
def _expansion(parts: Parts) -> tuple[tuple[Parts, Parts], ...]:
    """Multiply out: each raw product, with the parts that gave their mean to it instead."""
    choices = product(*[(True, False) if part.centred else (True,) for part in parts])
    return tuple(
        (_raw(tuple(compress(parts, kept))), tuple(compress(parts, map(not_, kept))))
        for kept in choices
    )


def _centre(columns: list[Column]) -> tuple[Column, ...]:
    present = {_raw(column.parts) for column in columns}
    result = []
    for column in columns:
        parts = _raw(column.parts)
        for scaling in dict.fromkeys(part.scaling for part in parts if part.level < 0):
            trial = tuple(Part(scaling, -1, True) if p.scaling == scaling else p for p in parts)
            if all(kept in present for kept, _ in _expansion(trial)):
                parts = trial
        result.append(Column(column.name, column.term, parts))
    return tuple(result)
