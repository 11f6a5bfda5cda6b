"""The lasso's standardised terms, and the response curves that their coefficients make."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.errors import InputError
from rangecast.kernels import kernel
from rangecast.models.linear.formulas import MOST_COLUMNS
from rangecast.models.linear.products import add_cross
from rangecast.models.linear.rows import read_only, transposed
from rangecast.models.predictors import Predictors

LARGEST_VALUE = 1e50
"""Fourth powers of predictors, and their sums, must neither overflow nor underflow."""


def check_magnitudes(predictors: Predictors, rows: Floats) -> None:
    """Refuse values too large or small to fit. `rows` holds one predictor a row."""
    for name, largest in zip(predictors.names, np.abs(rows).max(axis=1), strict=True):
        if largest > LARGEST_VALUE:
            raise InputError(
                f"{name} reaches {largest:g}, but values beyond {LARGEST_VALUE:g} cannot be "
                "fitted. If that marks missing values, leave out those rows."
            )
        if 0 < largest < 1 / LARGEST_VALUE:
            raise InputError(f"{name} reaches only {largest:g}, too little to fit. Rescale it.")


@dataclass(frozen=True)
class Curves:
    """A linear predictor: a parabola in each `x - centre`, and an effect of each category.

    `effects` is empty for a continuous predictor. The effects average 0 over the training rows.
    """

    intercept: float
    centres: Floats
    linear: Floats
    quadratic: Floats
    effects: tuple[Floats, ...]

    def linear_predictor(self, X: Floats) -> Floats:
        """The value at each row of an encoded matrix."""
        eta = np.full(len(X), self.intercept)
        parabolas = np.array([self.centres, self.linear, self.quadratic], dtype=np.float64)
        for rows, sites in transposed(X):
            _add_parabolas(eta[rows], sites, parabolas)
            for codes, effects in zip(sites, self.effects, strict=True):
                if len(effects):
                    _add_effects(eta[rows], codes, read_only(effects))
        return eta

    def fits(self, predictors: Predictors) -> bool:
        """Whether there is a parabola for each predictor and an effect for each category."""
        shapes = [
            np.shape(one) for one in (self.centres, self.linear, self.quadratic, *self.effects)
        ]
        sizes = [len(predictors.names)] * 3 + [len(known or ()) for known in predictors.categories]
        return shapes == [(size,) for size in sizes]


@kernel(_nrt=False)
def _add_parabolas(eta: Floats, sites: Floats, parabolas: Floats) -> None:
    for j in range(len(sites)):
        x, centre, linear, quadratic = sites[j], parabolas[0, j], parabolas[1, j], parabolas[2, j]
        if linear != 0 or quadratic != 0:
            for i in range(len(eta)):
                eta[i] += (linear + quadratic * (x[i] - centre)) * (x[i] - centre)


@kernel(_nrt=False)
def _add_effects(eta: Floats, codes: Floats, effects: Floats) -> None:
    for i in range(len(eta)):
        if 0 <= codes[i] < len(effects):
            eta[i] += effects[np.uint32(codes[i])]


class Terms:
    """Columns with mean 0 and variance 1 under the weights, each square orthogonal to its line."""

    def __init__(self, predictors: Predictors, X: Floats, weights: Floats) -> None:
        self._sizes = [len(known or ()) for known in predictors.categories]
        count = sum(size or 2 for size in self._sizes)
        if count > MOST_COLUMNS:
            raise InputError(
                f"The lasso would have {count:,} terms, but takes at most {MOST_COLUMNS:,}. "
                "Merge categories or use fewer predictors."
            )
        rows = np.ascontiguousarray(X.T)
        check_magnitudes(predictors, rows)
        shares = weights / weights.sum()
        # Measured from its first value, a constant becomes exactly 0.
        self._centres = rows[:, 0] + (rows - rows[:, :1]) @ shares
        self._leans = np.zeros(len(rows))
        blocks = [np.ones((1, len(X)))]
        for j, size in enumerate(self._sizes):
            if size:
                blocks.append((rows[j] == np.arange(size)[:, None]).astype(np.float64))
                continue
            line = rows[j] - self._centres[j]
            square = np.zeros(len(X))
            if ((line > line.min()) & (line < line.max())).any():
                self._leans[j] = (line * line * line) @ shares / ((line * line) @ shares)
                square = line * (line - self._leans[j])
            blocks.append(np.stack([line, square]))
        matrix = np.concatenate(blocks)
        self._varying = np.ptp(matrix, axis=1) > 0
        self._means = matrix @ shares
        matrix = matrix[self._varying] - self._means[self._varying, None]
        self._sds = np.sqrt(np.square(matrix) @ shares)
        self.matrix = np.concatenate([blocks[0], matrix / self._sds[:, None]])
        self.size = len(self.matrix)

    def curves(self, coefficients: Floats) -> Curves:
        """What coefficients of the columns mean in the predictors' own units."""
        raw = np.zeros(len(self._varying))
        raw[self._varying] = coefficients[1:] / self._sds
        linear, quadratic = np.zeros((2, len(self._sizes)))
        intercept, effects, start = coefficients[0], [], 1
        for j, size in enumerate(self._sizes):
            own = slice(start, start + (size or 2))
            start, mean = own.stop, raw[own] @ self._means[own]
            effects.append(np.where(self._varying[own], raw[own] - mean, 0.0)[:size])
            if not size:
                line, quadratic[j] = raw[own]
                linear[j] = line - quadratic[j] * self._leans[j]
                intercept -= mean
        return Curves(float(intercept), self._centres, linear, quadratic, tuple(effects))

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.matrix

    def totals(self, scores: Floats) -> Floats:
        return self.matrix @ scores

    def cross_products(self, chosen: Indices, weights: Floats) -> Floats:
        matrix = self.matrix if len(chosen) == self.size else self.matrix[chosen]
        result = np.zeros((len(chosen), len(chosen)))
        add_cross(result, matrix, matrix, weights)
        return result

    def shortlist(self, pull: Floats, active: int) -> Indices:
        # Those that nearly enter are likely to do so once the others have moved.
        return np.flatnonzero(pull > 0.7)
