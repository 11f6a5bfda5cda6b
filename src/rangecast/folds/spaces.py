"""Sites as points on the ground and among the predictors, and the distances between them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from rangecast.arrays import Floats, Indices, Mask
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Fold

_MOST_PAIRS, _CACHED_PAIRS = 2_000_000, 100_000


def counted_sites(sites: Sites) -> Mask:
    """The sites that a design balances or matches: all of them, but never background."""
    return sites.response > 0 if sites.background else np.ones(len(sites), dtype=bool)


def settled_order(sites: Sites) -> Indices:
    """An order of the sites that does not depend on the order of their rows."""
    keys = [sites.response]
    if sites.predictors.shape[1]:
        keys.insert(0, pd.util.hash_pandas_object(sites.predictors, index=False).to_numpy())
    return np.lexsort(keys if sites.coordinates is None else [*keys, *sites.coordinates.T[::-1]])


def sample_of(positions: Indices, most: int) -> Indices:
    """At most so many of the positions, the same each time."""
    if len(positions) <= most:
        return positions
    return np.random.default_rng(0).choice(positions, most, replace=False)


def varying_predictors(sites: Sites) -> list[str]:
    """The continuous predictors that are not constant."""
    numbers = sites.predictors.select_dtypes("number")
    return [name for name, column in numbers.items() if column.max() > column.min()]


def standardised(sites: Sites, like: Sites, names: Sequence[str]) -> Floats:
    """Some predictors of the sites, in standard deviations among the sites `like`."""
    if not len(names):
        raise InputError(
            "This design needs a continuous predictor that varies, and there is none. Choose a "
            "design that needs only places, such as bands:5 or blocks:5,size=DISTANCE."
        )
    values = sites.predictors[list(names)].to_numpy(np.float64)
    # Sorted, so that the sums are blind to the order of rows.
    reference = np.sort(like.predictors[list(names)].to_numpy(np.float64), axis=0)
    if not (np.isfinite(values).all() and np.isfinite(reference).all()):
        raise InputError("This design uses the predictors, which have gaps. Leave those rows out.")
    return np.asarray((values - reference.mean(axis=0)) / reference.std(axis=0))


def rounded_down(distance: float) -> float:
    """A distance to two figures, which can be typed."""
    unit = 10.0 ** (np.floor(np.log10(distance)) - 1)
    return float(f"{np.floor(distance / unit + 1e-9) * unit:.2g}")


def distance_text(distance: float, crs: str | None) -> str:
    """A distance in metres, or in unknown units, as a user would give it."""
    unit = "" if crs is None else "km" if distance >= 1000 else "m"
    number = distance / 1000 if unit == "km" else distance
    return np.format_float_positional(number, 3, fractional=False, trim="-") + unit


def squared_distances(probes: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """From each probe to every point, a few probes at a time."""
    step = max(1, _MOST_PAIRS // len(points))
    for start in range(0, len(probes), step):
        rows = slice(start, start + step)
        yield rows, cdist(probes[rows], points, "sqeuclidean")


def nearest_distances(probes: Floats, points: Floats) -> Floats:
    """The straight line from each probe to the nearest point.

    Every pair is tried, since a tree is slower for far probes and for many predictors.
    """
    centre = probes.mean(axis=0)
    probes, points = probes - centre, points - centre
    # The nearest point has the least |x|²/2 - p·x, which is one product of matrices.
    left = np.column_stack([-probes, np.ones(len(probes))])
    right = np.vstack([points.T, np.einsum("ij,ij->i", points, points) / 2])
    step = max(8, _CACHED_PAIRS // len(points))
    parts = [(left[at : at + step] @ right).argmin(axis=1) for at in range(0, len(left), step)]
    return np.asarray(np.linalg.norm(probes - points[np.concatenate(parts)], axis=1))


def steps_to_training(
    points: Floats,
    trainable: Mask,
    probes: Indices,
    draws: Sequence[Sequence[Fold]],
    most_folds: int | None = None,
) -> Floats:
    """For each draw and probe, the straight line to the nearest site that trains the probe's fold.

    It is NaN where the probe is not tested or nothing trains, and beyond the `most_folds`.
    """
    steps = np.full((len(draws), len(probes)), np.nan)
    for step, folds in zip(steps, draws, strict=True):
        tested_in = np.full(len(points), -1)
        tested = np.concatenate([fold.test for fold in folds])
        tested_in[tested] = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        numbers = tested_in[probes]
        for number in pd.unique(numbers[numbers >= 0])[:most_folds]:
            training, own = trainable.copy(), numbers == number
            training[folds[number].withheld] = False
            if training.any():
                step[own] = nearest_distances(points[probes[own]], points.compress(training, 0))
    return steps
