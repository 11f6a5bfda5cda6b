"""The cells of a raster: where they are, which one holds a point, and how large they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import is_geographic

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
            f"({corner[0]:.8g}, {corner[1]:.8g}), {(self.crs or 'no CRS')[:40]}"
        )

    @property
    def geographic(self) -> bool:
        """Whether the cells are in degrees."""
        return is_geographic(self.crs)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The x of the left and right edges, then the y of the bottom and top edges."""
        left, top = _apply(self.transform, 0, 0)
        right, bottom = _apply(self.transform, self.width, self.height)
        return float(left), float(right), float(bottom), float(top)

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
            column, row = (np.floor(at + _EDGE) for at in _apply(~self.transform, *coordinates.T))
            inside = (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)
            return np.where(inside, row * self.width + column, NO_CELL).astype(np.intp)

    def cells_in(self, window: Window, positions: Indices) -> Indices:
        """The cells at some positions of a flattened window."""
        row, column = np.divmod(positions, window.width)
        return np.asarray((window.row + row) * self.width + window.column + column)

    def centres(self, cells: Indices) -> Floats:
        """The coordinates of the middle of each cell."""
        row, column = np.divmod(cells, self.width)
        return np.column_stack(_apply(self.transform, column + 0.5, row + 0.5))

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


def _apply(transform: Any, first: Any, second: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform[:6]
    return a * first + b * second + c, d * first + e * second + f


def _area_from_equator(latitude: Floats) -> Floats:
    """The area of the WGS 84 ellipsoid between the equator and a latitude, in km²."""
    e = _WGS84_ECCENTRICITY
    sine = np.sin(np.radians(np.clip(latitude, -90, 90)))
    zone = sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e
    return np.asarray(np.pi * _WGS84_AXIS_KM**2 * (1 - e**2) * zone)
