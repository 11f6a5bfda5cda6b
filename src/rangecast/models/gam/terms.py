"""What is kept of a fitted GAM: each term's knots and its table of effects."""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Floats
from rangecast.models.gam.splines import WIDTH, Scale, add_curve, add_surface, rescale
from rangecast.models.linear.rows import read_only
from rangecast.models.predictors import Predictors


@dataclass(frozen=True)
class Axis:
    """A predictor's scale and its knots on that scale. A categorical one has no knots."""

    predictor: int
    knots: Floats
    centre: float = 0.0
    spread: float = 1.0
    asinh: bool = False

    @property
    def scale(self) -> Scale:
        """The scale as the kernels take it."""
        return float(self.centre), float(self.spread), bool(self.asinh)

    def scaled(self, X: Floats) -> Floats:
        """The predictor's values on the scale of the knots."""
        return rescale(read_only(X[:, self.predictor]), self.scale)

    def size(self, predictors: Predictors) -> int:
        """The length of a table along this axis."""
        categories = predictors.categories[self.predictor]
        return 2 * len(self.knots) if categories is None else len(categories) + WIDTH


@dataclass(frozen=True)
class Term:
    """The effect of one predictor or of a pair, with a dimension of `table` for each."""

    axes: tuple[Axis, ...]
    table: Floats

    def add_to(self, eta: Floats, X: Floats) -> None:
        """Add the term's effect in each row to the linear predictor."""
        first, last = self.axes[0], self.axes[-1]
        if len(self.axes) == 1:
            add_curve(eta, self.table, read_only(X[:, first.predictor]), first.scale, first.knots)
        else:
            add_surface(eta, self.table, first.scaled(X), first.knots, last.scaled(X), last.knots)

    def check(self, predictors: Predictors) -> None:
        """Raise ValueError unless every look-up stays inside the table."""
        for axis in self.axes:
            if axis.predictor not in range(len(predictors.names)) or axis.knots.ndim != 1:
                raise ValueError("A term of the GAM does not match its predictors.")
            if predictors.categories[axis.predictor] is None:
                sound = len(axis.knots) > 1 and (np.diff(axis.knots) > 0).all() and axis.spread > 0
            else:
                sound = (len(axis.knots), axis.centre, axis.spread, axis.asinh) == (0, 0, 1, False)
            if not sound:
                raise ValueError("The knots of a term of the GAM do not suit its predictor.")
        if any(one.dtype != np.float64 for one in (self.table, *(a.knots for a in self.axes))):
            raise ValueError("A term of the GAM does not hold floating-point numbers.")
        shape = tuple(axis.size(predictors) for axis in self.axes)
        if len(shape) not in (1, 2) or self.table.shape != shape:
            raise ValueError("The table of a term of the GAM does not match its knots.")


def term_name(axes: tuple[Axis, ...], predictors: Predictors) -> str:
    """The predictor's name, or both names joined by a star."""
    return "*".join(predictors.names[axis.predictor] for axis in axes)
