"""Leaving out repeated and crowded records, and predictors that repeat one another."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Indices, Mask
from rangecast.data.coordinates import as_vectors, straight_reach
from rangecast.data.request import Request
from rangecast.data.sites import Sites
from rangecast.data.tables import matching_names
from rangecast.errors import InputError, listed
from rangecast.settings import check_choice, check_number

REPEATED = ("in the cell of an earlier record", "at the place of an earlier record")
_WORTH_A_REMARK = 0.9


def cleaned(sites: Sites, request: Request, surveys: bool) -> Sites:
    """Drop repeated places, as is the default for presences, and thin by distance if asked."""
    check_choice("duplicates", request.duplicates, (None, "drop", "keep"))
    dropping = request.duplicates == "drop" or (request.duplicates is None and not surveys)
    if not len(sites) or not (dropping or request.thin is not None):
        return sites
    if sites.coordinates is None:
        if request.thin is None and request.duplicates is None:
            return sites
        raise InputError("Thinning and dropping duplicates need coordinates. Give --x and --y.")
    time = request.time
    if time is None and surveys:
        time = next(iter(matching_names("year", sites.columns.columns)), None)
    periods = np.zeros(len(sites), dtype=np.intp)
    if time is not None:
        periods = sites.column(time, "the time").periods("year").codes.astype(np.intp)
    if dropping:
        repeated = repeats(sites, periods)
        sites, periods = sites.drop(repeated, REPEATED[sites.layers is None]), periods[~repeated]
    if request.thin is not None and sites.coordinates is not None:
        points, reach = (
            as_vectors(sites.coordinates, sites.crs),
            straight_reach(request.thin, sites.crs),
        )
        crowded = np.zeros(len(sites), dtype=bool)
        for members in pd.Series(periods).groupby(periods).indices.values():
            crowded[members] = ~thinned(points[members], reach)
        sites = sites.drop(crowded, f"within {request.thin} of a record that was kept")
    return sites


def repeats(sites: Sites, periods: Indices | None = None) -> Mask:
    """Which sites repeat an earlier one's cell or place, with the same period and values."""
    keys: list[Any] = [] if periods is None or not periods.any() else [periods]
    if np.ptp(sites.response):
        keys.append(sites.response)
    mapped = sites.layers.names if sites.layers else []
    keys += [column for name, column in sites.predictors.items() if name not in mapped]
    if sites.coordinates is not None:
        by_cell = sites.layers.grid.cells_at(sites.coordinates) if sites.layers else None
        keys += list(sites.coordinates.T) if by_cell is None else [by_cell]
    return np.asarray(pd.DataFrame(dict(enumerate(keys))).duplicated())


def thinned(points: Floats, reach: float) -> Mask:
    """Keep points so that no two are nearer than `reach`, and each one dropped is near one kept.

    Sweeping in the order of position packs the kept points closely, whatever the order of rows.
    """
    from scipy.spatial import KDTree

    # Equal points would all land in one leaf of the tree, and make its searches quadratic.
    order = np.lexsort(points.T)
    order = order[np.append(True, np.diff(points[order], axis=0).any(axis=1))]
    distinct = points[order]
    tree = KDTree(distinct, balanced_tree=False)
    kept = tree.query(distinct, k=2, distance_upper_bound=reach)[0][:, 1] >= reach
    settled = kept.copy()
    for point in np.flatnonzero(~settled):
        if not settled[point]:
            kept[point] = True
            settled[tree.query_ball_point(distinct[point], reach * (1 - 1e-12))] = True
    keep = np.zeros(len(points), dtype=bool)
    keep[order[kept]] = True
    return keep


def screened(sites: Sites, max_correlation: float | None, max_vif: float | None) -> Sites:
    """Leave out continuous predictors until the rest are within the limits.

    The screen never sees the response. With no limit it only remarks on the closest pair.
    """
    continuous = sites.predictors.select_dtypes("number")
    if sites.background and (sites.response == 0).sum() > continuous.shape[1]:
        continuous = continuous[sites.response == 0]
    continuous = continuous.loc[:, continuous.max() > continuous.min()]
    if continuous.shape[1] < 2:
        return sites
    names = list(continuous)
    correlations = pd.DataFrame(np.corrcoef(continuous.to_numpy(), rowvar=False), names, names)
    left_out: dict[str, str] = {}
    if max_correlation is not None:
        check_number("max_correlation", max_correlation, 0, 1)
        while (pair := _closest_pair(correlations))[2] > max_correlation:
            # Of the two, the one that says most of what the others say goes; on a tie, the later.
            overlap = correlations[list(pair[:2])].abs().sum().round(9)
            stays, goes = overlap.sort_values(kind="stable").index
            left_out[goes] = f"r = {correlations[stays][goes]:.2f} with {stays}"
            correlations = correlations.drop(index=goes, columns=goes)
    if max_vif is not None:
        check_number("max_vif", max_vif, 1)
        while (inflation := variance_inflation(correlations)).max() > max_vif:
            goes = inflation[::-1].idxmax()
            left_out[goes] = f"VIF {inflation[goes]:.3g}"
            correlations = correlations.drop(index=goes, columns=goes)
    if left_out:
        remark = "left out " + listed((f"{name} ({why})" for name, why in left_out.items()), 40)
    elif (
        max_correlation is max_vif is None
        and (pair := _closest_pair(correlations))[2] > _WORTH_A_REMARK
    ):
        remark = "up to |r| = {2:.2f}, for {0} and {1}; see --max-correlation".format(*pair)
    else:
        return sites
    layers = sites.layers and sites.layers.select(
        [n for n in sites.layers.names if n not in left_out]
    )
    return replace(
        sites,
        predictors=sites.predictors.drop(columns=list(left_out)),
        layers=layers if layers and layers.names else None,
        understood={**sites.understood, "Collinearity": remark},
    )


def variance_inflation(correlations: pd.DataFrame) -> pd.Series:
    """Each predictor's VIF, which is the diagonal of the inverse of their correlation matrix."""
    ridged = correlations.to_numpy() + 1e-12 * np.eye(len(correlations))
    return pd.Series(np.diag(np.linalg.inv(ridged)), correlations.index).round(9)


def _closest_pair(correlations: pd.DataFrame) -> tuple[str, str, float]:
    strengths = np.triu(np.abs(correlations.to_numpy()), 1)
    first, second = np.unravel_index(np.argmax(strengths), strengths.shape)
    return correlations.index[first], correlations.index[second], float(strengths[first, second])
