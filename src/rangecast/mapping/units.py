"""Catching a layer whose units are not those that the model was trained on.

A range is not enough: in °C a layer lies wholly inside its own range in °C × 10. So layers are
compared with the training values at the same places where they cover those, and else by spread.
"""

from dataclasses import dataclass

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import reprojected
from rangecast.data.grid import NO_CELL, Grid
from rangecast.errors import InputError, listed
from rangecast.storage.fitted_model import FittedModel

PAIRED = "compared at the training sites"
UNPAIRED = "compared by range and spread alone"
TRUSTED = "none"
_CELLS_SAMPLED = 2_000
_FEWEST_PAIRS = 10
_MOST_RATIO = 4
_SMALL_FACTORS = (1.8, 3.28)  # Fahrenheit and feet.
_FACTORS = np.array([10, 25.4, 100, 1000, 10_000])


@dataclass(frozen=True)
class Evidence:
    """What some windows show of each predictor (a column). Windows' evidence adds up.

    `sums` holds the count, sum and sum of squares of the cells; then, over the landmarks, their
    count, the sums of the old and new values, the sums of their squares, and that of the products.
    """

    limits: Floats
    sums: Floats

    @classmethod
    def of(cls, X: Floats, old: Floats, new: Floats) -> "Evidence":
        """From a window's cells, and the training and the layers' values at its landmarks."""
        sample = X[:: -(-len(X) // _CELLS_SAMPLED)]
        cells = [(sample**power).sum(axis=0) * len(X) / len(sample) for power in range(3)]
        pairs = [part.sum(axis=0) for part in (old**0, old, new, old**2, new**2, old * new)]
        return cls(np.array([X.min(axis=0), X.max(axis=0)]), np.array(cells + pairs))

    def __add__(self, other: "Evidence") -> "Evidence":
        both = np.vstack([self.limits, other.limits])
        return Evidence(np.array([both.min(axis=0), both.max(axis=0)]), self.sums + other.sums)


def landmark_cells(model: FittedModel, grid: Grid) -> tuple[Indices, Indices]:
    """The training rows whose places the grid covers, and their cells."""
    if not len(model.places) or (model.crs is None) != (grid.crs is None):
        return np.arange(0), np.arange(0)
    cells = grid.cells_at(reprojected(model.places, model.crs, grid.crs))
    return model.landmarks[cells != NO_CELL], cells[cells != NO_CELL]


def check_units(
    model: FittedModel, evidence: Evidence, grid: Grid, origin: str, species: str
) -> str:
    """Refuse layers that do not look like the training values, or say how they were compared."""
    faults, nearby = [], _rows_nearby(model, grid)
    for j, (name, known) in enumerate(
        zip(model.schema.names, model.schema.categories, strict=True)
    ):
        (low, high), (least, most) = model.limits[:, j], evidence.limits[:, j]
        if known and most < 0:
            faults.append(f"{name} has none of the training categories ({listed(known, 5)})")
        elif not known and low < high:
            why = _unlike(model.X[:, j], least, most, evidence.sums[:, j], model.X[nearby, j])
            if why:
                faults.append(
                    f"{name} runs from {least:.6g} to {most:.6g}, but from {low:.6g} to "
                    f"{high:.6g} in training, and {why}"
                )
    if faults:
        rest = f"; and so on for {len(faults) - 4} more" * (len(faults) > 4)
        raise InputError(
            f"{origin} may be in other units than the model{f' of {species}' * bool(species)}: "
            f"{'; '.join(faults[:4])}{rest}. Convert them or, if they are right, give "
            "--trust-units."
        )
    return PAIRED if evidence.sums[3, 0] >= _FEWEST_PAIRS else UNPAIRED


def _unlike(training: Floats, least: float, most: float, sums: Floats, nearby: Floats) -> str:
    """Why one layer seems to be in other units, or nothing."""
    if least > training.max() or most < training.min():
        return "the two do not meet"
    if sums[3] >= _FEWEST_PAIRS:
        old, new, old_square, new_square, product = sums[4:] / sums[3]
        before, after = np.sqrt(np.maximum([old_square - old**2, new_square - new**2], 0))
        if before > 0.1 * training.std():
            ratio = max(before, after) / max(min(before, after), 1e-300)
            converted = product - old * new > 0.95 * before * after and any(
                abs(ratio / factor - 1) < 0.08 for factor in _SMALL_FACTORS
            )
            # A scenario may well hold a predictor constant.
            if (ratio > _MOST_RATIO or converted) and least < most:
                return f"at the training sites its spread is {after / before:.2g} times as large"
            return ""
    mean = sums[1] / sums[0]
    ratio = np.sqrt(max(sums[2] / sums[0] - mean**2, 0)) / training.std()
    if least == most or 1 / _MOST_RATIO <= ratio <= _MOST_RATIO:
        return ""
    factors = _FACTORS if ratio < 1 else 1 / _FACTORS
    fitting = (training.min() <= mean * factors) & (mean * factors <= training.max())
    fitting &= np.abs(np.log(ratio * factors + 1e-300)) < abs(np.log(ratio + 1e-300))
    if len(nearby):
        # A small part of the training region has a small spread, but the values of its neighbours.
        local = np.median(nearby)
        fitting &= np.maximum(2 * np.abs(mean * factors - local), 4 * nearby.std()) < abs(
            mean - local
        )
    return f"its spread is {ratio:.2g} times as large" if fitting.any() else ""


def _rows_nearby(model: FittedModel, grid: Grid) -> Indices:
    """The landmarks nearest to a grid whose middle lies among them."""
    if not len(model.places) or (model.crs is None) != (grid.crs is None):
        return np.arange(0)
    offsets = np.column_stack(grid.offsets(reprojected(model.places, model.crs, grid.crs)))
    offsets -= (grid.width / 2, grid.height / 2)
    if not ((offsets < 0).any(axis=0) & (offsets > 0).any(axis=0)).all():
        return np.arange(0)
    return model.landmarks[np.argsort(np.hypot(*offsets.T))[:5]]
