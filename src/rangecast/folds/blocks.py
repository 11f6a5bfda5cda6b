"""Designs on a grid of squares: blocks dealt to folds, and the checkerboard."""

from collections.abc import Callable

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import (
    EARTH_RADIUS,
    WGS84,
    distance_in_metres,
    reprojected,
    straight_reach,
    unwrapped,
)
from rangecast.data.sites import Sites
from rangecast.errors import InputError, listed
from rangecast.folds.autocorrelation import autocorrelation_ranges
from rangecast.folds.base import Fold, Variable, deal_evenly, partition, require_enough
from rangecast.folds.spaces import counted_sites, distance_text, rounded_down
from rangecast.settings import check_choice, check_number

_MOST_ACROSS = 10**9
_SHIFTS_TRIED = 20


class Squares:
    """Grids of any size over some places. A square holds its south and west edges only.

    On the globe, rows follow parallels and each is cut at its own latitude's scale, so squares
    have their true size everywhere.
    """

    def __init__(self, coordinates: Floats, sites: Sites) -> None:
        self.crs = sites.crs
        if self.crs is None:
            self.east, self.north = coordinates.T
        else:
            degrees = coordinates if sites.geographic else reprojected(coordinates, self.crs, WGS84)
            east = unwrapped(degrees[:, 0])
            self.east = EARTH_RADIUS * np.radians(east - (east.min() + east.max()) / 2)
            self.north = EARTH_RADIUS * np.radians(degrees[:, 1])
        self.span = float(max(np.ptp(self.east), np.ptp(self.north)))

    def cells(self, size: float, shift: Floats) -> tuple[Indices, Indices]:
        """Each place's column and row, when the grid is moved by some shares of a square."""
        rows = _cell(self.north, size, shift[1])
        east = self.east
        if self.crs is not None:
            south = self.north.min() + (rows - shift[1]) * size
            edges = np.clip([south, south + size], self.north.min(), self.north.max())
            east = east * np.cos(edges.mean(axis=0) / EARTH_RADIUS)
        return _cell(east, size, shift[0]), rows

    def largest(self, size: float, works: Callable[[float], bool]) -> float | None:
        """The first size that works, going down from this one."""
        size = min(size, 2 * self.span)
        while size > self.span / _MOST_ACROSS:
            if works(size := rounded_down(size)):
                return size
            size *= 0.85
        return None


def _cell(position: Floats, size: float, shift: float) -> Indices:
    # The margin keeps a place that is on an edge from being rounded into the square before.
    return np.asarray(np.floor((position - position.min()) / size + shift + 1e-9), dtype=np.intp)


class Gridded(Variable):
    """A design that puts sites in squares. Subclasses say how squares become units of sites."""

    imitates = "the gaps between sampled areas"
    size: str | float | None

    def _units(self, columns: Indices, rows: Indices) -> Indices:
        raise NotImplementedError

    def _lay_grid(
        self, sites: Sites, rng: np.random.Generator, needed: int, wanted: int, what: str
    ) -> tuple[Indices, str]:
        """Each site's unit, and a note on the size. A size that is not given fills `wanted`."""
        coordinates, counted = self._coordinates(sites), counted_sites(sites)
        squares, unmoved = Squares(coordinates, sites), np.zeros(2)
        places = coordinates[:, 0] + 1j * coordinates[:, 1]
        held = "presences" if sites.background else "sites"
        distinct = len(np.unique(places[counted]))
        require_enough(needed, distinct, f"distinct places with {held}")
        present = sites.response > 0 if sites.family == "binomial" else counted
        spread = needed if len(np.unique(places[present])) >= needed else 0

        def filled(size: float, shift: Floats = unmoved) -> int:
            return len(np.unique(self._units(*squares.cells(size, shift))[counted]))

        def ample(size: float) -> bool:
            units = self._units(*squares.cells(size, unmoved))
            enough = len(np.unique(units[counted])) >= min(wanted, distinct)
            return enough and len(np.unique(units[present])) >= spread

        if self.size is None:
            size, note = _size_from_range(sites, coordinates, squares, ample)
        else:
            size, note = self._stated_size(squares), ""
        if (found := filled(size)) < needed:
            smaller = squares.largest(size, lambda size: filled(size) >= needed)
            remedy = (
                f"size={distance_text(smaller, sites.crs)} works" if smaller else "No size works"
            )
            raise InputError(
                f"{needed:,} folds were asked for, but at a size of "
                f"{distance_text(size, sites.crs)} the {held} fall in only {found:,} {what}. "
                f"{remedy}."
            )
        shifts = rng.random((_SHIFTS_TRIED, 2)) if self._varies() else ()
        shift = next((shift for shift in shifts if filled(size, shift) >= needed), unmoved)
        return self._units(*squares.cells(size, shift)), note

    def _stated_size(self, squares: Squares) -> float:
        text = str(self.size)
        size = straight_reach(text, None) if squares.crs is None else distance_in_metres(text)
        if not size > squares.span / _MOST_ACROSS:
            raise InputError(f"size is {text}, which is too small for these sites. Give a larger.")
        return size


def _size_from_range(
    sites: Sites, coordinates: Floats, squares: Squares, ample: Callable[[float], bool]
) -> tuple[float, str]:
    """The predictors' median range, within bounds, and the words for how it was reached."""
    ranges, extent = autocorrelation_ranges(sites, coordinates)
    extent = extent or squares.span
    median = float(np.median(list(ranges.values())))
    bounded = float(np.clip(median, extent / 100, extent / 3))
    size = squares.largest(bounded, ample)
    if size is None:
        raise InputError("No size of square spreads these sites over the folds. Try bands:K.")
    if np.isinf(median):
        why = "the predictors stay autocorrelated across the study area, so the size is bounded"
    elif median < bounded:
        why = "the predictors show little autocorrelation, so the size is 1% of the sites' extent"
    else:
        why = f"the predictors' median autocorrelation range is {distance_text(median, sites.crs)}"
    if 0 < median < np.inf and size < rounded_down(min(median, extent)):
        why += ", but squares so large would be too few"
    note = f"Squares are {distance_text(size, sites.crs)} wide: {why}."
    if endless := [name for name, reach in ranges.items() if np.isinf(reach)]:
        note += f" The variogram has no sill for {listed(endless, 6)}."
    return size, note


class Blocks(Gridded):
    """Square blocks, dealt to folds so that these hold about equal numbers of presences.

    Parameters
    ----------
    n_splits : int
    size : distance, optional
        The side of a block, such as "50km". By default the median autocorrelation range of the
        predictors, bounded so that there are two blocks for each fold and presences in every fold.
    vary : bool
        Shift the grid and deal the blocks anew at each repeat.
    random_state : int, optional
        With `vary`, fixes one such assignment.

    Examples
    --------
    >>> x, y = np.meshgrid(range(4), range(4))
    >>> places = np.column_stack([x.ravel(), y.ravel()])
    >>> sorted(test.tolist() for _, test in Blocks(4, size=2).split(places, groups=places))
    [[0, 1, 4, 5], [2, 3, 6, 7], [8, 9, 12, 13], [10, 11, 14, 15]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        size: str | float | None = None,
        vary: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.size = size
        self.vary = vary
        self.random_state = random_state

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """Lay the grid and deal its blocks."""
        check_number("The number of folds", self.n_splits, 2, whole=True)
        units, note = self._lay_grid(sites, rng, self.n_splits, 2 * self.n_splits, "blocks")
        blocks = np.unique(units, return_inverse=True)[1]
        counts = np.bincount(blocks)
        presences = np.bincount(blocks, sites.response) if sites.family == "binomial" else counts
        # Equal blocks are dealt in a scrambled order, or the folds would form stripes.
        jitter = (1 if self.vary else 1e-9) * self._generator(rng).random(len(counts))
        order = np.argsort(-np.where(presences > 0, presences, counts) * (1 + jitter))
        return partition(deal_evenly(order, presences, counts, self.n_splits)[blocks], note=note)

    def _units(self, columns: Indices, rows: Indices) -> Indices:
        return np.asarray(rows * (columns.max() + 1) + columns)


class Checkerboard(Gridded):
    """The two colours of a checkerboard or, under a second and coarser board, four folds.

    Parameters
    ----------
    levels : {1, 2}
        The second board's squares are two of the first's wide.
    size : distance, optional
        The side of the finer squares. By default it comes from the predictors, as for `Blocks`.
    vary : bool
        Shift the board at each repeat.
    random_state : int, optional
        With `vary`, fixes one such assignment.
    """

    def __init__(
        self,
        levels: int = 1,
        *,
        size: str | float | None = None,
        vary: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.levels = levels
        self.size = size
        self.vary = vary
        self.random_state = random_state

    @property
    def n_splits(self) -> int:
        """Two folds for each level."""
        check_choice("levels", self.levels, (1, 2))
        return 2 * int(self.levels)

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """A fold for each colour."""
        colours, note = self._lay_grid(sites, rng, self.n_splits, self.n_splits, "of the colours")
        return partition(colours, note=note)

    def _units(self, columns: Indices, rows: Indices) -> Indices:
        coarse = (columns // 2 + rows // 2) % 2 if self.levels == 2 else 0
        return np.asarray((columns + rows) % 2 + 2 * coarse)
