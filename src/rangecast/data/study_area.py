"""The study area: a buffer around the records, polygons, or a mask raster."""

import os
import re
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from scipy.spatial import KDTree

from rangecast.arrays import Floats, Mask
from rangecast.data.bands import Layer
from rangecast.data.coordinates import (
    WGS84,
    as_vectors,
    crs_name,
    distance_in_metres,
    is_geographic,
    on_globe,
    reprojected,
    stated_crs,
)
from rangecast.data.grid import Grid, Window
from rangecast.data.local_files import local_path
from rangecast.data.rasters import open_companion
from rangecast.errors import InputError, listed

_POLYGON_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".fgb", ".zip")
_LEAST_RADIUS, _GREATEST_RADIUS = 6_335_000.0, 6_400_000.0
_EARTH = pyproj.Geod(ellps="WGS84")
_prepared = threading.local()


@dataclass(frozen=True, eq=False)
class StudyArea(ABC):
    """A region, over the cells of `grid`, which takes coordinates in its system."""

    name: str
    notes: tuple[str, ...]
    grid: Grid

    @abstractmethod
    def covers(self, coordinates: Floats) -> Mask:
        """Which points are in the region."""

    @abstractmethod
    def cells(self, window: Window) -> Mask | np.bool_:
        """Which cells of a window have their middle in the region, or one answer for them all."""


@dataclass(frozen=True, eq=False)
class _Outline(StudyArea):
    """A region whose squares of cells are settled whole, so only its edge is tested by cell."""

    @abstractmethod
    def _place(self, coordinates: Floats) -> Floats:
        """The points in the region's own space."""

    @abstractmethod
    def _holds(self, places: Floats) -> Mask:
        """Which of some finite places are inside."""

    @abstractmethod
    def _settle(self, places: Floats, reach: Floats) -> tuple[Mask, Mask]:
        """Where all within reach is surely inside, and where it is surely outside."""

    def covers(self, coordinates: Floats) -> Mask:
        with np.errstate(invalid="ignore"):
            places = self._place(coordinates)
        inside = np.asarray(np.isfinite(places).all(axis=1))
        inside[inside] = self._holds(places[inside])
        return inside

    def cells(self, window: Window) -> Mask | np.bool_:
        for side in (128, 8):
            inside, outside = self._squares(window, side)
            if inside.all() or outside.all():
                return inside.all()
        inside, unsure = (
            squares.repeat(side, 0).repeat(side, 1)[: window.height, : window.width].copy()
            for squares in (inside, ~inside & ~outside)
        )
        centres = self.grid.centres(self.grid.cells_in(window, np.flatnonzero(unsure)))
        inside[unsure] = self.covers(centres)
        return inside

    def _squares(self, window: Window, side: int) -> tuple[Mask, Mask]:
        rows, columns = (np.append(np.arange(*span, side), span[1]) for span in window.ranges)

        def placed(across: Any, down: Any) -> Floats:
            points = self.grid.points(np.tile(across, len(down)), np.repeat(down, len(across)))
            return self._place(points).reshape(len(down), len(across), -1)

        with np.errstate(invalid="ignore"):
            corners = placed(columns, rows)
            middles = placed((columns[1:] + columns[:-1]) / 2, (rows[1:] + rows[:-1]) / 2)
            ends = corners[1:, 1:], corners[1:, :-1], corners[:-1, 1:], corners[:-1, :-1]
            # The margin allows for sides that a projection bends.
            reach = 1.5 * np.linalg.norm(np.array(ends) - middles, axis=3).max(axis=0)
        known = np.isfinite(reach)
        inside, outside = np.zeros((2, *reach.shape), dtype=bool)
        inside[known], outside[known] = self._settle(middles[known], reach[known])
        return inside, outside


@dataclass(frozen=True, eq=False)
class _Buffer(_Outline):
    """All within a geodesic distance of some records, held as points in space."""

    records: Any
    metres: float

    def _place(self, coordinates: Floats) -> Floats:
        return as_vectors(coordinates, self.grid.crs)

    def _holds(self, places: Floats) -> Mask:
        short, long = self._chords()
        chords, nearest = self.records.query(places, distance_upper_bound=long)
        inside: Mask = chords <= short
        unsure = np.isfinite(chords) & ~inside
        ends = *_in_degrees(places[unsure]), *_in_degrees(self.records.data[nearest[unsure]])
        inside[unsure] = _EARTH.inv(*ends)[2] <= self.metres
        return inside

    def _settle(self, places: Floats, reach: Floats) -> tuple[Mask, Mask]:
        short, long = self._chords()
        chords = self.records.query(places, distance_upper_bound=long + reach.max(initial=0))[0]
        return chords + reach < short, chords - reach > long

    def _chords(self) -> tuple[float, float]:
        """Bounds on the straight line under the distance, from the Earth's least and most curve."""
        short, long = (
            2 * radius * np.sin(min(self.metres / radius, np.pi) / 2)
            for radius in (_LEAST_RADIUS, _GREATEST_RADIUS)
        )
        return short, long + 1e-3


@dataclass(frozen=True, eq=False)
class _Polygons(_Outline):
    """Polygons in their own system. Points go to them, so no long edge is bent on the way."""

    wkb: bytes
    own_crs: str | None
    west: float | None

    def _place(self, coordinates: Floats) -> Floats:
        x, y = reprojected(coordinates, self.grid.crs, self.own_crs).T
        if self.west is not None:
            x = x - 360 * np.floor((x - self.west) / 360)
        return np.column_stack([x, y])

    def _holds(self, places: Floats) -> Mask:
        return np.asarray(shapely.intersects_xy(self._shape(), *places.T))

    def _settle(self, places: Floats, reach: Floats) -> tuple[Mask, Mask]:
        x, y = places.T
        boxes = shapely.box(x - reach, y - reach, x + reach, y + reach)
        shape = self._shape()
        return shapely.contains_properly(shape, boxes), shapely.disjoint(shape, boxes)

    def _shape(self) -> Any:
        """A prepared shape builds its index as it is used, so each thread has its own."""
        if getattr(_prepared, "wkb", None) != self.wkb:
            _prepared.wkb, _prepared.shape = self.wkb, shapely.from_wkb(self.wkb)
            shapely.prepare(_prepared.shape)
        return _prepared.shape


@dataclass(frozen=True, eq=False)
class _Raster(StudyArea):
    """The cells of a layer that have data other than 0."""

    layer: Layer

    def covers(self, coordinates: Floats) -> Mask:
        source = self.layer.source
        cells = source.grid.cells_at(reprojected(coordinates, self.grid.crs, source.grid.crs))
        return np.asarray(np.nan_to_num(source.sample(cells)) != 0)

    def cells(self, window: Window) -> Mask | np.bool_:
        stored = self.layer.read(window)
        return stored[1] & (self.layer.values(stored[0]) != 0) if stored else np.False_


def is_buffer(area: Any) -> bool:
    """Whether the area is a distance, and so depends on the records."""
    spelt = isinstance(area, str) and re.fullmatch(r"[-+\d.,\s]+[\w °]*", area)
    return bool(spelt) and not Path(area).exists()


def study_area(area: Any, records: Floats, grid: Grid) -> StudyArea:
    """The region that the user means by `area`, for layers on `grid`."""
    bare = isinstance(area, str) and re.fullmatch(r"[-+\d.,\s]+([eE][-+]?\d+)?", area)
    if bare or isinstance(area, Number):
        raise InputError(f"The area {area} has no unit. Give {area}km or {area}m.")
    if hasattr(area, "geometry") and hasattr(area, "total_bounds"):
        return _polygons(np.asarray(area.geometry), area.crs, "the given polygons", grid)
    if isinstance(area, shapely.Geometry):
        return _polygons(np.array([area]), None, "the given polygons", grid)
    if not isinstance(area, str | os.PathLike):
        return _raster(area, "the given mask", grid)
    path = Path(area)
    if is_buffer(area):
        return _buffer(distance_in_metres(str(area)), records, grid)
    if path.suffix.lower() in _POLYGON_SUFFIXES:
        return _polygons(*_read_shapes(path), path.name, grid)
    return _raster(path, f"the mask {path.name}", grid)


def _buffer(metres: float, records: Floats, grid: Grid) -> StudyArea:
    distance = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    if grid.crs is None:
        raise InputError(
            f"A buffer of {distance} needs the layers' coordinate system, and they state none. "
            "Give it, or give the area as polygons."
        )
    with np.errstate(invalid="ignore"):
        places = as_vectors(np.asarray(records, dtype=np.float64), grid.crs)
    places = np.unique(places[np.isfinite(places).all(axis=1)], axis=0)
    if not len(places):
        raise InputError(f"No record has coordinates to put {distance} around. Check the records.")
    name = f"within {distance} of the records"
    return _Buffer(name, (), grid, KDTree(places), metres)


def _read_shapes(path: Path) -> tuple[Any, Any]:
    import pyogrio

    file = local_path(path)
    try:
        names = [name for name, kind in pyogrio.list_layers(file) if kind and "Point" not in kind]
        if len(names) != 1:
            raise InputError(
                f"The area must be one layer of polygons, but {path} has {len(names)} "
                f"({listed(names) or 'only points or tables'}). Save the polygons alone."
            )
        about, _, shapes, _ = pyogrio.raw.read(file, layer=names[0], columns=[], force_2d=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"Cannot read {path} as polygons: {error} Check --area.") from error
    return shapely.from_wkb(shapes), about["crs"]


def _polygons(shapes: Any, crs: Any, called: str, grid: Grid) -> StudyArea:
    shapes = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapes)))
    shapes = shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]
    if not len(shapes):
        raise InputError(f"There is no polygon in {called}. Give polygons, or a distance.")
    shape = shapely.union_all(shapes)
    notes = []
    if crs is None:
        degrees = grid.crs is not None and on_globe(np.reshape(shape.bounds, (2, 2))).all()
        crs = WGS84 if degrees and not grid.geographic else grid.crs
        notes = [
            f"{called}: no CRS is stated; taken as {crs_name(str(crs or 'that of the layers'))}"
        ]
    elif grid.crs is None:
        notes = [f"{called}: taken to be in the layers' coordinates, which have no CRS"]
    crs = None if crs is None else stated_crs(crs)
    middle = (shape.bounds[0] + shape.bounds[2]) / 2
    west = middle - 180 if grid.crs and is_geographic(crs) else None
    return _Polygons(f"inside {called}", tuple(notes), grid, shape.wkb, crs, west)


def _raster(source: Any, called: str, grid: Grid) -> StudyArea:
    layer = open_companion(source, grid, "mask", codes=True)
    notes = tuple(f"{called}: {note}" for note in layer.notes)
    return _Raster(f"inside {called}", notes, grid, layer)


def _in_degrees(places: Floats) -> tuple[Floats, Floats]:
    x, y, z = places.T
    latitude = np.arctan2(z, (1 - _EARTH.es) * np.hypot(x, y))
    return np.degrees(np.arctan2(y, x)), np.degrees(latitude)
