"""maxnet's features and their default penalties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Indices, Mask
from rangecast.errors import InputError
from rangecast.models.maxent import kernels
from rangecast.models.maxent.kernels import (
    CATEGORY,
    FORWARD_HINGE,
    LINEAR,
    PRODUCT,
    REVERSE_HINGE,
    SEGMENTS,
    THRESHOLD,
    THRESHOLDS,
)
from rangecast.models.predictors import Predictors

CLASSES = {"l": "linear", "q": "quadratic", "p": "product", "h": "hinge", "t": "threshold"}
MOST_PRODUCT_PREDICTORS = 200
SITES_AT_ONCE = 4096

# Each class's penalty factor, interpolated in the number of presences.
_FACTORS = {
    "linear": ((0, 10, 30, 100), (1, 1, 0.2, 0.05)),
    "quadratic": ((0, 10, 17, 30, 100), (1.3, 0.8, 0.5, 0.25, 0.05)),
    "product": ((0, 10, 17, 30, 100), (2.6, 1.6, 0.9, 0.55, 0.05)),
    "threshold": ((0, 100), (2, 1)),
    "category": ((0, 10, 17), (0.65, 0.5, 0.25)),
}


def automatic_classes(presences: float) -> str:
    """The feature classes that maxnet uses for a number of presences."""
    starts = {"l": 0, "q": 10, "p": 80, "h": 15}
    return "".join(letter for letter, start in starts.items() if presences >= start - 1e-9)


@dataclass(frozen=True)
class Features:
    """Features as the kernels take them, and each predictor's training range as `(low, high)`."""

    table: Indices
    bounds: Floats
    ranges: Floats

    @classmethod
    def learn(cls, classes: str, predictors: Predictors, sites: Floats) -> "Features":
        """Every feature of these classes that varies among the sites."""
        ranges = np.column_stack([sites.min(axis=1), sites.max(axis=1)])
        varying = np.flatnonzero(varies(ranges)).tolist()
        continuous = [j for j in varying if predictors.categories[j] is None]
        if "p" in classes and len(continuous) > MOST_PRODUCT_PREDICTORS:
            raise InputError(
                f"Product features take at most {MOST_PRODUCT_PREDICTORS} predictors, but there "
                f"are {len(continuous):,}. Use fewer, or features='lqh'."
            )
        tables, bounds = [np.empty((0, 3), dtype=np.intp)], [np.empty((0, 2))]

        def add(
            kind: int, j: int, details: Indices, low: Floats | float, high: Floats | float
        ) -> None:
            tables.append(np.empty((len(details), 3), dtype=np.intp))
            tables[-1][:, :2], tables[-1][:, 2] = (kind, j), details
            bounds.append(np.empty((len(details), 2)))
            bounds[-1][:, 0], bounds[-1][:, 1] = low, high

        for j in varying:
            x, (low, high) = sites[j], ranges[j]
            if j not in continuous:
                add(CATEGORY, j, np.flatnonzero(np.bincount(x.astype(np.intp))), 0, 1)
                continue
            if "l" in classes:
                add(LINEAR, j, np.array([0]), low, high)
            others = [k for k in continuous if k >= j and ("q" if k == j else "p") in classes]
            spans = np.array([_span(x * sites[k]) for k in others]).reshape(-1, 2)
            differ = varies(spans)
            add(PRODUCT, j, np.array(others, dtype=np.intp)[differ], *spans[differ].T)
            if "h" in classes:
                knots = np.linspace(low, high, SEGMENTS + 1)
                # With no site between the ends all hinges are equal, so the whole ramp serves.
                inner = ((x > low) & (x < high)).any()
                numbers = np.arange(SEGMENTS if inner else 1)
                add(FORWARD_HINGE, j, numbers, knots[numbers], high)
                add(REVERSE_HINGE, j, numbers[1:], low, knots[numbers[1:]])
            if "t" in classes:
                knots = np.linspace(low, high, THRESHOLDS + 2)[2:-1]
                add(THRESHOLD, j, np.arange(2, THRESHOLDS + 1), knots, knots)
        return cls(np.concatenate(tables), np.concatenate(bounds), ranges)

    @property
    def hinges(self) -> Mask:
        """Which features are hinges."""
        kinds = self.table[:, 0]
        return np.asarray((kinds == FORWARD_HINGE) | (kinds == REVERSE_HINGE))

    def take(self, kept: Indices | Mask) -> "Features":
        """Some of the features."""
        return Features(self.table[kept], self.bounds[kept], self.ranges)

    def penalties(self, squares: Floats, presences: float) -> Floats:
        """The default penalties, given each feature's sum of squares among the presences."""
        kinds, first, second = self.table.T
        products = kinds == PRODUCT
        richest = "quadratic" if products.any() else "linear"
        richest = "product" if (products & (first != second)).any() else richest
        factors = np.full(CATEGORY + 1, 0.5)
        factors[[LINEAR, PRODUCT]] = np.interp(presences, *_FACTORS[richest])
        factors[THRESHOLD] = np.interp(presences, *_FACTORS["threshold"])
        factors[CATEGORY] = np.interp(presences, *_FACTORS["category"])
        sd = np.sqrt(squares / max(presences - 1, 1))
        sd = np.where(self.hinges, np.maximum(sd, presences**-0.5), sd)
        least = 0.001 * np.where(kinds <= PRODUCT, self.bounds[:, 1] - self.bounds[:, 0], 1)
        least[(kinds == THRESHOLD) & (squares == 0)] = 1
        return np.asarray(np.maximum(sd * factors[kinds] * presences**-0.5, least))

    def combine(self, coefficients: Floats, sites: Floats, clamp: bool) -> Floats:
        """The sum of the features times their coefficients, at each site."""
        curves = kernels.hinge_curves(self.table, coefficients, len(self.ranges))
        eta = np.zeros(sites.shape[1])
        for start in range(0, len(eta), SITES_AT_ONCE):
            part = slice(start, start + SITES_AT_ONCE)
            block = np.array(sites[:, part], order="C")
            kernels.add_features(
                self.table, self.bounds, coefficients, curves, self.ranges, block, clamp, eta[part]
            )
        return eta

    def describe(self, predictors: Predictors) -> pd.DataFrame:
        """A row for each feature: its name, its class, and the two ends of a hinge."""
        rows = []
        for (kind, j, detail), (low, high) in zip(self.table, self.bounds, strict=True):
            name = predictors.names[j]
            if kind == LINEAR:
                row = name, "linear"
            elif kind == PRODUCT and detail == j:
                row = f"{name}^2", "quadratic"
            elif kind == PRODUCT:
                row = f"{name} * {predictors.names[detail]}", "product"
            elif kind == THRESHOLD:
                row = f"{name} >= {low:.6g}", "threshold"
            elif kind == CATEGORY:
                row = f"{name} = {(predictors.categories[j] or ())[detail]}", "category"
            else:
                row = f"hinge({name}, {low:.6g}, {high:.6g})", "hinge"
            rows.append((*row, low, high))
        return pd.DataFrame(rows, columns=["feature", "kind", "low", "high"])

    def in_bounds(self, predictors: Predictors) -> bool:
        """Whether the kernels can index with these features safely."""
        count, width = len(self.table), len(predictors.names)
        layouts: list[object] = [
            (one.shape, one.dtype) for one in (self.table, self.bounds, self.ranges)
        ]
        if layouts != [((count, 3), np.intp), ((count, 2), float), ((width, 2), float)]:
            return False
        for kind, j, detail in self.table:
            if not (LINEAR <= kind <= CATEGORY and 0 <= j < width):
                return False
            levels = len(predictors.categories[j] or ())
            limits = 1, width, SEGMENTS, SEGMENTS, THRESHOLDS + 1, levels
            if not 0 <= detail < limits[kind]:
                return False
        return bool(np.isfinite(self.bounds).all() and np.isfinite(self.ranges).all())


def varies(ranges: Floats) -> Mask:
    """Which of these rows of `(low, high)` span more than rounding could."""
    return np.asarray(ranges[:, 1] - ranges[:, 0] > 1e-10 * np.abs(ranges).max(axis=1))


def _span(values: Floats) -> tuple[float, float]:
    return values.min(), values.max()
