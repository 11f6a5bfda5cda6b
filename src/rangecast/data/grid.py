"""The cells of a raster: where they are, which one holds a point, and how large they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, isqrt
from typing import Any

import numpy as np

from rangecast.arrays import Array, Floats, Indices
from rangecast.data.coordinates import WGS84, crs_name, is_geographic, reprojected, stated_crs

NO_CELL = -1
# A point this near an edge, in cells, is on it: 0.15 / 0.05 is just under 3 in floating point.
_EDGE = 1e-8
_WGS84_AXIS_KM, _WGS84_ECCENTRICITY = 6378.137, 0.08181919084262149


@dataclass(frozen=True)
class Window:
    """A rectangle of cells."""

    row: int
    column: int
    height: int
    width: int

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The rows and columns, as rasterio takes them."""
        return (self.row, self.row + self.height), (self.column, self.column + self.width)


@dataclass(frozen=True)
class Grid:
    """Rows and columns of cells, numbered row by row. `transform` is rasterio's `Affine`."""

    transform: Any
    height: int
    width: int
    crs: str | None

    def __str__(self) -> str:
        step, corner = self.transform.a, (self.transform.c, self.transform.f)
        return (
            f"{self.height:,} x {self.width:,} cells of {step:.8g} from the corner "
            f"({corner[0]:.8g}, {corner[1]:.8g}), {crs_name(self.crs or 'no CRS')}"
        )

    @cached_property
    def geographic(self) -> bool:
        """Whether the cells are in degrees."""
        return is_geographic(self.crs)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The x of the left and right edges, then the y of the bottom and top edges."""
        left, top = _apply(self.transform, 0, 0)
        right, bottom = _apply(self.transform, self.width, self.height)
        return float(left), float(right), float(bottom), float(top)

    @property
    def north_up(self) -> bool:
        """Whether rows run from west to east, and the first is the northernmost."""
        a, b, _, d, e, _ = self.transform[:6]
        return bool(a > 0 > e and abs(b) + abs(d) < 1e-9 * a)

    @property
    def fits_globe(self) -> bool:
        """Whether the middles of all cells are possible longitudes and latitudes."""
        x, y = self._corner_centres().T
        return bool(np.abs(x).max() <= 360.01 and np.ptp(x) <= 360.01 and np.abs(y).max() <= 90.01)

    def same_cells(self, other: "Grid") -> bool:
        """Whether all cells coincide to a hundredth of a cell, however the CRS is spelt."""
        if (self.height, self.width) != (other.height, other.width):
            return False
        ours, theirs = self._corner_centres(), other._corner_centres()
        if not self._coincide(ours, theirs):
            return False
        # Inside the grid, as the corners of a world map can lie off the globe.
        column, row = np.meshgrid(*2 * [[0.3, 0.5, 0.7]])
        inner = self.points(column.ravel() * self.width, row.ravel() * self.height)
        return self._coincide(inner, reprojected(inner, other.crs, self.crs))

    def windows(self, height: int, width: int) -> list[Window]:
        """Rectangles of at most this size that cover the grid."""
        return [
            Window(row, column, min(height, self.height - row), min(width, self.width - column))
            for row in range(0, self.height, height)
            for column in range(0, self.width, width)
        ]

    def cells_at(self, coordinates: Floats) -> Indices:
        """Each point's cell, or NO_CELL. As in GDAL, an edge goes with the cell east or south."""
        with np.errstate(invalid="ignore"):
            column, row = self.columns_and_rows(coordinates)
            inside = (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)
            return np.where(inside, row * self.width + column, NO_CELL).astype(np.intp)

    def columns_and_rows(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Each point's column and row, which may lie beyond the grid."""
        columns, rows = self.offsets(coordinates)
        return np.floor(columns + _EDGE), np.floor(rows + _EDGE)

    def wrapped(self, coordinates: Floats) -> Floats:
        """The same places, with longitudes in the turn of the globe that the grid uses."""
        if not self.geographic:
            return coordinates
        x, y = coordinates.T
        left, right = sorted(self.extent[:2])
        start = min(left, (left + right) / 2 - 180)
        with np.errstate(invalid="ignore"):
            turns = np.floor((x - start + _EDGE * abs(self.transform.a)) / 360)
            return np.column_stack([x - 360 * turns, y])

    def offsets(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """How many columns and rows each point is from the grid's corner, with fractions."""
        with np.errstate(invalid="ignore"):
            return _apply(~self.transform, *self.wrapped(coordinates).T)

    def points(self, columns: Array, rows: Array) -> Floats:
        """The coordinates at these offsets from the grid's corner."""
        return np.column_stack(_apply(self.transform, columns, rows))

    def cells_in(self, window: Window, positions: Indices) -> Indices:
        """The cells at some positions of a flattened window."""
        row, column = np.divmod(positions, window.width)
        return np.asarray((window.row + row) * self.width + window.column + column)

    def centres(self, cells: Indices) -> Floats:
        """The coordinates of the middle of each cell."""
        row, column = np.divmod(cells, self.width)
        return self.points(column + 0.5, row + 0.5)

    def areas(self, window: Window) -> Floats:
        """The true area of each cell of a window in km², or in map units if there is no CRS."""
        shape = (window.height, window.width)
        if self.crs is None:
            return np.broadcast_to(abs(self.transform.determinant), shape)
        if self.geographic:
            edges = _apply(self.transform, 0, window.row + np.arange(window.height + 1))[1]
            zones = np.abs(np.diff(_area_from_equator(edges))) * abs(self.transform.a) / 360
            return np.broadcast_to(zones[:, np.newaxis], shape)
        return self._projected_areas(window)

    def _corner_centres(self) -> Floats:
        size = self.height * self.width
        return self.centres(np.array([0, self.width - 1, size - self.width, size - 1]))

    def _coincide(self, first: Floats, second: Floats) -> bool:
        with np.errstate(invalid="ignore"):
            gaps = first - second
            if self.geographic:
                gaps[:, 0] = (gaps[:, 0] + 180) % 360 - 180
        return bool(np.abs(gaps).max() <= abs(self.transform.determinant) ** 0.5 / 100)

    def _projected_areas(self, window: Window) -> Floats:
        """Scale changes slowly, so it is measured on a coarse lattice and interpolated."""
        import pyproj

        rows, columns = (np.arange(*span) + 0.5 for span in window.ranges)
        lattice = [np.linspace(at[0], at[-1], min(len(at), 33)) for at in (rows, columns)]
        x, y = _apply(self.transform, *np.meshgrid(lattice[1], lattice[0]))
        projection = pyproj.Proj(self.crs)
        scale = np.asarray(projection.get_factors(*projection(x, y, inverse=True)).areal_scale)
        # The corners of a world map can lie off the globe.
        known = np.isfinite(scale) & (scale > 0)
        scale = np.where(known, scale, np.median(scale[known]) if known.any() else 1)
        kilometres = projection.crs.axis_info[0].unit_conversion_factor / 1000
        areas = abs(self.transform.determinant) * kilometres**2 / scale
        down, across = (
            np.array([np.interp(at, knots, unit) for unit in np.eye(len(knots))])
            for at, knots in zip((rows, columns), lattice, strict=True)
        )
        return np.asarray(down.T @ areas @ across)


def map_crs(crs: object) -> str:
    """A raster's coordinate system. Formats spell WGS 84 in both axis orders, and mean one."""
    stated = stated_crs(crs)
    return WGS84 if stated == "OGC:CRS84" else stated


def window_shape(grid: Grid, blocks: Sequence[tuple[int, int]], cells: int) -> tuple[int, int]:
    """The shape of about `cells` cells that wastes least on files with blocks of these shapes."""
    heights = [max(1, cells // grid.width), *(2**power for power in range(9, -1, -1))]
    shapes = [(height, min(grid.width, max(1, cells // height))) for height in heights]

    def decoded(shape: tuple[int, int]) -> float:
        """A block is decoded again for each window that cuts it."""
        return sum(
            (1 + (tall - gcd(tall, shape[0])) / shape[0])
            * (1 if shape[1] == grid.width else 1 + (wide - gcd(wide, shape[1])) / shape[1])
            for tall, wide in blocks
        )

    # Squares come first, as they let most windows be skipped around a study area.
    square = (isqrt(cells), min(grid.width, isqrt(cells)))
    whole = [(height, width) for height, width in shapes if 2 * height * width > cells]
    return min([square, *whole] if grid.width > square[1] else whole, key=decoded)


def _apply(transform: Any, first: Any, second: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform[:6]
    return a * first + b * second + c, d * first + e * second + f


def _area_from_equator(latitude: Floats) -> Floats:
    """The area of the WGS 84 ellipsoid between the equator and a latitude, in km²."""
    e = _WGS84_ECCENTRICITY
    sine = np.sin(np.radians(np.clip(latitude, -90, 90)))
    zone = sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e
    return np.asarray(np.pi * _WGS84_AXIS_KM**2 * (1 - e**2) * zone)
