"""The bands of Wenger & Olden (2012)."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import on_plane, unwrapped
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Design, Fold, partition, require_enough
from rangecast.settings import check_number


class Bands(Design):
    """Parallel bands that hold equal numbers of sites, each held out in turn.

    Sites at the same position stay in one band, so counts can differ a little. With presences
    and background the bands hold equal numbers of presences, and the background follows.

    Parameters
    ----------
    n_splits : int
        Fewer bands make a harder test. Wenger & Olden advise 3 to 10.
    along : "latitude", "longitude" or a bearing
        The direction in which the bands are numbered, in degrees clockwise from north. With
        projected coordinates, latitude and longitude mean northing and easting.
    whole : str, optional
        A column whose groups, such as watersheds, are never cut.

    Examples
    --------
    >>> x, y = np.meshgrid(range(4), range(4))
    >>> places = np.column_stack([x.ravel(), y.ravel()])
    >>> for train, test in Bands(2, along="longitude").split(places, groups=places):
    ...     print(test)
    [ 0  1  4  5  8  9 12 13]
    [ 2  3  6  7 10 11 14 15]
    """

    def __init__(
        self, n_splits: int = 5, *, along: str | float = "latitude", whole: str | None = None
    ) -> None:
        self.n_splits = n_splits
        self.along = along
        self.whole = whole

    @property
    def columns(self) -> list[str]:
        """The column of groups to keep whole, if any."""
        return [] if self.whole is None else [self.whole]

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Cut the sites at equal counts along the direction."""
        check_number("The number of bands", self.n_splits, 2, whole=True)
        position = self._position(sites)
        if self.whole is not None:
            groups = sites.column(self.whole, "the groups to keep whole").categories().codes
            position = _group_position(position, groups, self._coordinates(sites))
        counted = position[sites.response > 0] if sites.background else position
        places, counts = np.unique(counted, return_counts=True)
        what = "presences" if sites.background else "groups" if self.whole else "places"
        require_enough(self.n_splits, len(places), f"distinct {what} along {self.along}")
        firsts = np.flatnonzero(np.diff(equal_count_bands(counts, self.n_splits))) + 1
        # Midway between neighbours, but never rounded down onto the lower one.
        lower, upper = places[firsts - 1], places[firsts]
        cuts = np.maximum((lower + upper) / 2, np.nextafter(lower, upper))
        return partition(np.searchsorted(cuts, position, side="right"))

    def _position(self, sites: Sites) -> Floats:
        coordinates = self._coordinates(sites)
        bearing = {"latitude": 0, "lat": 0, "y": 0, "longitude": 90, "lon": 90, "x": 90}.get(
            str(self.along), self.along
        )
        if isinstance(bearing, str) or not np.isfinite(bearing):
            raise InputError(
                f"along is {self.along!r}; it must be latitude, longitude or a bearing in degrees."
            )
        if bearing % 90:
            east, north = on_plane(coordinates, sites.crs).T
            return np.asarray(
                east * np.sin(np.radians(bearing)) + north * np.cos(np.radians(bearing))
            )
        east, north = coordinates.T
        axis = (unwrapped(east) if sites.geographic else east) if bearing % 180 else north
        return np.asarray(axis if bearing % 360 < 180 else -axis)


def equal_count_bands(counts: Indices, n_bands: int) -> Indices:
    """The band of each place in order, given how many sites each holds. No band is empty."""
    middles = 2 * np.cumsum(counts) - counts
    bands = n_bands * middles // (2 * counts.sum())
    # A crowded place can span a whole band, so let no step between neighbours exceed one.
    steps = np.arange(len(counts))
    bands[0] = 0
    bands = steps + np.minimum.accumulate(bands - steps)
    bands[-1] = n_bands - 1
    return np.asarray(steps + np.maximum.accumulate((bands - steps)[::-1])[::-1])


def _group_position(position: Floats, groups: Indices, coordinates: Floats) -> Floats:
    """Move each site to the mean position of its group. Groups that share a place merge."""
    _, places = np.unique(coordinates[:, 0] + 1j * coordinates[:, 1], return_inverse=True)
    grouped = groups >= 0
    size = len(places) + int(groups.max()) + 1
    ends = (places[grouped], len(places) + groups[grouped].astype(np.intp))
    links = coo_array((np.ones(grouped.sum()), ends), shape=(size, size))
    merged = connected_components(links, directed=False)[1][places]
    order = np.argsort(position)  # Summing in order makes the means blind to the order of rows.
    sums = np.bincount(merged[order], position[order])
    return np.asarray(sums[merged] / np.bincount(merged)[merged])
