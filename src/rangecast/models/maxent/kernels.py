"""Loops over rows. `sites` always holds one predictor a row and one site a column.

A table of features has a row `(kind, predictor, detail)` for each, and `bounds` a row
`(low, high)`. The detail is the second predictor of a product, the number of a knot, or the code of
a category. The bounds are the two ends of a hinge, the knot of a threshold, or the training range.
"""

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.kernels import kernel, part

LINEAR, PRODUCT, FORWARD_HINGE, REVERSE_HINGE, THRESHOLD, CATEGORY = range(6)
SEGMENTS = 49
"""The stretches between the 50 knots of a predictor's hinges."""
THRESHOLDS = 50
"""Even interior knots, numbered from 1. maxnet puts no threshold on the first."""
_SUMS = {"reassoc", "contract", "nnan", "nsz"}


@part(fastmath={"contract", "nnan", "nsz"})
def _values(feature: Indices, bounds: Floats, sites: Floats, start: int, out: Floats) -> None:
    """Fill `out` with a feature's unclamped values at the sites from `start` on."""
    kind, x = feature[0], sites[feature[1], start:]
    low, detail = bounds[0], feature[2]
    if kind == LINEAR:
        for i in range(len(out)):
            out[i] = x[i]
    elif kind == PRODUCT:
        other = sites[detail, start:]
        for i in range(len(out)):
            out[i] = x[i] * other[i]
    elif kind == THRESHOLD:
        for i in range(len(out)):
            out[i] = 1.0 if x[i] >= low else 0.0
    elif kind == CATEGORY:
        for i in range(len(out)):
            out[i] = 1.0 if x[i] == detail else 0.0
    else:
        steepness = 1 / (bounds[1] - low)
        for i in range(len(out)):
            out[i] = min(max((x[i] - low) * steepness, 0.0), 1.0)


@kernel(fastmath=_SUMS)
def moments(table: Indices, bounds: Floats, sites: Floats, weights: Floats) -> Floats:
    """Each feature's weighted mean, and its weighted sum of squares about that, in two rows."""
    result, values, total = np.empty((2, len(table))), np.empty(len(weights)), 0.0
    for i in range(len(weights)):
        total += weights[i]
    for f in range(len(table)):
        _values(table[f], bounds[f], sites, 0, values)
        # Measured from the first value, a constant has a spread of exactly 0.
        first, mean, squares = values[0], 0.0, 0.0
        for i in range(len(values)):
            values[i] -= first
        for i in range(len(values)):
            mean += weights[i] * values[i]
        mean /= total
        for i in range(len(values)):
            squares += weights[i] * (values[i] - mean) ** 2
        result[0, f], result[1, f] = first + mean, squares
    return result


@kernel(_nrt=False)
def fill_block(
    table: Indices, bounds: Floats, centres: Floats, sites: Floats, start: int, out: Floats
) -> None:
    """Fill `out` with a row of ones and the centred features, for the sites from `start` on."""
    for i in range(out.shape[1]):
        out[0, i] = 1.0
    for f in range(len(table)):
        row, centre = out[f + 1], centres[f]
        _values(table[f], bounds[f], sites, start, row)
        for i in range(len(row)):
            row[i] -= centre


@kernel(fastmath={"contract", "nnan", "nsz"})
def totals(
    table: Indices, bounds: Floats, ranges: Floats, sites: Floats, scores: Floats, out: Floats
) -> None:
    """Add up each feature times the scores. All but products come from sums between knots."""
    counts, sums, row = np.zeros(1), np.zeros(1), np.empty(len(scores))
    for f in range(len(table)):
        kind, j, detail = table[f, 0], table[f, 1], table[f, 2]
        fresh = f == 0 or table[f - 1, 1] != j or table[f - 1, 0] != kind
        x, low, high = sites[j], ranges[j, 0], ranges[j, 1]
        if kind == LINEAR:
            out[f] = _dot(x, scores)
        elif kind == PRODUCT:
            if fresh:
                for i in range(len(x)):
                    row[i] = x[i] * scores[i]
            out[f] = _dot(row, sites[detail])
        elif kind == CATEGORY:
            if fresh:
                counts = np.zeros(int(high) + 1)
                for i in range(len(x)):
                    counts[np.uint32(x[i])] += scores[i]
            out[f] = counts[detail]
        elif kind == THRESHOLD:
            if fresh:
                counts, per_knot = np.zeros(THRESHOLDS + 1), THRESHOLDS + 1.0
                per_knot /= high - low
                for i in range(len(x)):
                    # The nearest knot is found by arithmetic, the side of it by comparison.
                    knot = min(max(int((x[i] - low) * per_knot + 0.5), 2), THRESHOLDS)
                    counts[knot - (x[i] < bounds[f + knot - 2, 0])] += scores[i]
                _accumulate_downwards(counts)
            out[f] = counts[detail]
        else:
            if fresh and kind == FORWARD_HINGE:
                counts, sums = np.zeros(SEGMENTS + 1), np.zeros(SEGMENTS + 1)
                per_knot = SEGMENTS / (high - low)
                for i in range(len(x)):
                    position = (x[i] - low) * per_knot
                    counts[np.uint32(position)] += scores[i]
                    sums[np.uint32(position)] += scores[i] * position
                _accumulate_downwards(counts)
                _accumulate_downwards(sums)
            above = sums[detail] - detail * counts[detail]
            forward = kind == FORWARD_HINGE
            out[f] = above / (SEGMENTS - detail) if forward else (sums[0] - above) / detail


@part(fastmath=_SUMS)
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@part()
def _accumulate_downwards(values: Floats) -> None:
    for k in range(len(values) - 2, -1, -1):
        values[k] += values[k + 1]


@kernel()
def hinge_curves(table: Indices, coefficients: Floats, n_predictors: int) -> Floats:
    """For each predictor and knot, the sum of its hinges there and the rise to the next knot."""
    curves = np.zeros((n_predictors, SEGMENTS + 1, 2))
    for f in range(len(table)):
        kind, j, knot = table[f, 0], table[f, 1], table[f, 2]
        if kind in (FORWARD_HINGE, REVERSE_HINGE):
            first, last = (knot, SEGMENTS) if kind == FORWARD_HINGE else (0, knot)
            for k in range(first, last):
                curves[j, k, 1] += coefficients[f] / (last - first)
    for j in range(n_predictors):
        for k in range(SEGMENTS):
            curves[j, k + 1, 0] = curves[j, k, 0] + curves[j, k, 1]
    return curves


@kernel()
def add_features(
    table: Indices,
    bounds: Floats,
    coefficients: Floats,
    curves: Floats,
    ranges: Floats,
    sites: Floats,
    clamp: bool,
    eta: Floats,
) -> None:
    """Add the features times their coefficients to `eta`: one look-up for a predictor's hinges."""
    looked_up, row = np.zeros(len(ranges), dtype=np.bool_), np.empty(len(eta))
    for f in range(len(table)):
        kind, j, coefficient = table[f, 0], table[f, 1], coefficients[f]
        x, low, high = sites[j], ranges[j, 0], ranges[j, 1]
        least, most = bounds[f, 0], bounds[f, 1]
        if kind in (FORWARD_HINGE, REVERSE_HINGE):
            if not looked_up[j]:
                looked_up[j], curve, per_knot = True, curves[j], SEGMENTS / (high - low)
                for i in range(len(eta)):
                    position = (x[i] - low) * per_knot
                    position = position if position > 0 else 0.0
                    position = position if position < SEGMENTS else float(SEGMENTS)
                    knot = np.uint32(position)
                    eta[i] += curve[knot, 0] + curve[knot, 1] * (position - knot)
        elif clamp and kind == LINEAR:
            for i in range(len(eta)):
                eta[i] += coefficient * min(max(x[i], low), high)
        elif clamp and kind == PRODUCT:
            other = sites[table[f, 2]]
            other_low, other_high = ranges[table[f, 2], 0], ranges[table[f, 2], 1]
            for i in range(len(eta)):
                value = min(max(x[i], low), high) * min(max(other[i], other_low), other_high)
                eta[i] += coefficient * min(max(value, least), most)
        else:
            _values(table[f], bounds[f], sites, 0, row)
            for i in range(len(eta)):
                eta[i] += coefficient * row[i]
