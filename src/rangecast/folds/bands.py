"""The bands of Wenger & Olden (2012), and quadrants."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rangecast.arrays import Floats, Indices, Mask
from rangecast.data.coordinates import on_plane, unwrapped
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Fold, Variable, partition, require_enough
from rangecast.folds.spaces import counted_sites
from rangecast.settings import check_number

_WIDEST_PLANE = 90  # Degrees of longitude.


class Bands(Variable):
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
    vary : bool
        At each repeat, turn the bands by up to 30° and shift the cuts by up to half a band.
    random_state : int, optional
        With `vary`, fixes one such assignment.

    Examples
    --------
    >>> x, y = np.meshgrid(range(4), range(4))
    >>> places = np.column_stack([x.ravel(), y.ravel()])
    >>> for train, test in Bands(2, along="longitude").split(places, groups=places):
    ...     print(test)
    [ 0  1  4  5  8  9 12 13]
    [ 2  3  6  7 10 11 14 15]
    """

    imitates = "a neighbouring region"

    def __init__(
        self,
        n_splits: int = 5,
        *,
        along: str | float = "latitude",
        whole: str | None = None,
        vary: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.along = along
        self.whole = whole
        self.vary = vary
        self.random_state = random_state

    @property
    def columns(self) -> list[str]:
        """The column of groups to keep whole, if any."""
        return [] if self.whole is None else [self.whole]

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Cut the sites at equal counts along the direction."""
        check_number("The number of bands", self.n_splits, 2, whole=True)
        turn, shift = rng.uniform((-30, -0.5), (30, 0.5)) if self._varies() else (0, 0)
        position = position_along(self._coordinates(sites), sites, bearing_of(self.along) + turn)
        if self.whole is not None:
            groups = sites.column(self.whole, "the groups to keep whole").categories().codes
            position = _group_position(position, groups, self._coordinates(sites))
        counted = position[counted_sites(sites)]
        places, counts = np.unique(counted, return_counts=True)
        what = "presences" if sites.background else "groups" if self.whole else "places"
        require_enough(self.n_splits, len(places), f"distinct {what} along {self.along}")
        counts[0 if shift > 0 else -1] += int(abs(shift) * len(counted) / self.n_splits)
        firsts = np.flatnonzero(np.diff(equal_count_bands(counts, self.n_splits))) + 1
        return partition(cut_before(places, firsts, position))


def bearing_of(along: str | float) -> float:
    """A direction in degrees clockwise from north."""
    named = {"latitude": 0, "lat": 0, "y": 0, "longitude": 90, "lon": 90, "x": 90}
    bearing = named.get(str(along), along)
    if isinstance(bearing, str) or not np.isfinite(bearing):
        raise InputError(
            f"along is {along!r}; it must be latitude, longitude or a bearing in degrees."
        )
    return bearing


def position_along(coordinates: Floats, sites: Sites, bearing: float) -> Floats:
    """How far each of the sites lies in a direction."""
    if bearing % 90:
        east, north = _flattened(coordinates, sites).T
        return np.asarray(east * np.sin(np.radians(bearing)) + north * np.cos(np.radians(bearing)))
    east, north = coordinates.T
    axis = (unwrapped(east) if sites.geographic else east) if bearing % 180 else north
    return np.asarray(axis if bearing % 360 < 180 else -axis)


def _flattened(coordinates: Floats, sites: Sites) -> Floats:
    if sites.geographic and np.ptp(longitude := unwrapped(coordinates[:, 0])) > _WIDEST_PLANE:
        # Far from its centre a plane's north is no longer north, and bands would curl.
        latitude = coordinates[:, 1]
        return np.column_stack([longitude * np.cos(np.radians(np.median(latitude))), latitude])
    return on_plane(coordinates, sites.crs)


def cut_before(places: Floats, firsts: Indices, position: Floats) -> Indices:
    """The part that each position is in, when parts begin at some of the sorted places."""
    # Midway between neighbours, but never rounded down onto the lower one.
    lower, upper = places[firsts - 1], places[firsts]
    cuts = np.maximum((lower + upper) / 2, np.nextafter(lower, upper))
    return np.searchsorted(cuts, position, side="right")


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


class Quadrants(Variable):
    """Four parts with equal numbers of sites, or of presences: ENMeval's "block" partition.

    The sites are halved along one direction, and each half across it. Sites at the same position
    stay together, whereas ENMeval splits them by the order of their rows.

    Parameters
    ----------
    along : "latitude", "longitude" or a bearing
        The direction of the first halving.
    vary : bool
        Turn the cuts by up to 45° at each repeat.
    random_state : int, optional
        With `vary`, fixes one such assignment.
    """

    imitates = Bands.imitates
    n_splits = 4

    def __init__(
        self,
        along: str | float = "latitude",
        *,
        vary: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.along = along
        self.vary = vary
        self.random_state = random_state

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Halve the sites twice."""
        coordinates, counted = self._coordinates(sites), counted_sites(sites)
        bearing = bearing_of(self.along) + (rng.uniform(-45, 45) if self._varies() else 0)
        halves = _halves(position_along(coordinates, sites, bearing), counted)
        across = position_along(coordinates, sites, (bearing + 90) % 180)
        labels = 2 * halves
        for half in (halves == 0, halves == 1):
            labels[half] += _halves(across[half], counted[half])
        return partition(labels)


def _halves(position: Floats, counted: Mask) -> Indices:
    """0 for the lower half, which takes any odd one, and 1 for the upper."""
    places, counts = np.unique(position[counted], return_counts=True)
    if len(places) < 2:
        raise InputError(
            "The sites (or presences) lie at too few places to be halved in both directions. "
            "Choose another design, such as bands:2 or loo."
        )
    last = np.argmin(np.abs(np.cumsum(counts)[:-1] - (counts.sum() + 1) // 2))
    return cut_before(places, np.array([last + 1]), position)
