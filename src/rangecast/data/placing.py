"""Putting a table's rows on the map, and catching those that cannot be where they say."""

from dataclasses import dataclass, field
from functools import reduce
from shlex import quote
from typing import TYPE_CHECKING, Any

import numpy as np

from rangecast.arrays import Floats, Mask
from rangecast.data import coordinates as places
from rangecast.data.no_data import NO_DATA
from rangecast.data.request import Request
from rangecast.data.tables import Table
from rangecast.errors import InputError, listed

if TYPE_CHECKING:
    from rangecast.data.layers import Layers


@dataclass
class Placed:
    """The rows' coordinates, in the layers' system if there are layers, and the layers' values.

    `faults` marks the rows to drop under each reason; the first that applies is given.
    """

    description: str
    coordinates: Floats | None = None
    crs: str | None = None
    values: Floats | None = None
    faults: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def place_rows(
    table: Table,
    request: Request,
    layers: "Layers | None",
    responses: list[str],
    predictors: list[str],
) -> Placed:
    """Find and check the coordinates, and sample the layers there."""
    stated = table.layout.coordinates if request.x is None and request.y is None else None
    pair = stated or places.coordinate_columns(table, request.x, request.y, responses, predictors)
    if pair is None:
        if layers is not None:
            raise InputError(
                f"{table.origin} needs coordinates to be placed on the layers, and none were "
                f"found. Name them with --x and --y from: {listed(table.all_names, 40)}."
            )
        return Placed("none found")
    remedy = "Correct it, or name other columns with --x and --y."
    x, y = (table.column(name, "coordinates").numbers(remedy) for name in pair)
    x[(x == NO_DATA) | (y == NO_DATA) | ((x == y) & (x == -999))] = np.nan
    typed = np.array([x, y]).T
    own = table.layout.crs if pair == table.layout.coordinates else None
    known = request.crs or own
    crs = known or places.implied_crs(pair, typed, layers.grid.crs if layers else None)
    system = f"{places.crs_name(crs)}{'' if known else ', assumed'}" if crs else "system not stated"
    placed = Placed(
        f"x = {pair[0]}, y = {pair[1]} ({system})", typed, crs, None, _faults(typed, pair, crs)
    )
    if own and own != known:
        placed.doubts.append(f"--crs overrides the file's own system, {places.crs_name(own)}")
    if known and not places.is_geographic(known):
        placed.doubts += _outside_its_region(typed[~_any(placed.faults)], pair, known)
    placed.faults |= _too_uncertain(table, request)
    if layers is not None:
        _sample(placed, typed, pair, layers)
    return placed


def _faults(coordinates: Floats, pair: tuple[str, str], crs: str | None) -> dict[str, Any]:
    x, y = coordinates.T
    known = np.isfinite(x) & np.isfinite(y)
    faults = {"missing coordinates": ~known}
    if places.is_geographic(crs):
        impossible = known & ~places.on_globe(coordinates)
        if impossible.sum() > max(2, 0.2 * known.sum()) or 0 < impossible.sum() == len(x):
            first = np.argmax(impossible)
            swapped = places.on_globe(coordinates[impossible, ::-1]).all()
            raise InputError(
                f"{pair[0]} and {pair[1]} were taken as longitude and latitude, but "
                f"{impossible.sum():,} rows are off the globe, like ({x[first]:g}, {y[first]:g}). "
                + (
                    _swap(pair)
                    if swapped
                    else "If they are projected, name their system with --crs."
                )
            )
        faults["impossible coordinates"] = impossible
    if crs is not None:
        faults["coordinates are (0, 0)"] = (x == 0) & (y == 0)
    return faults


def _any(faults: dict[str, Any]) -> Mask:
    return np.asarray(reduce(np.logical_or, faults.values()))


def _outside_its_region(points: Floats, pair: tuple[str, str], crs: str) -> list[str]:
    """Refuse degrees, kilometres or swapped axes under a projected system. Doubt other misfits."""
    import pyproj

    system, name = pyproj.CRS(crs), places.crs_name(crs)
    points = points[:: max(1, len(points) // 1000)]
    if not len(points) or not system.is_projected:
        return []
    found = f"{pair[0]} and {pair[1]}, like ({points[0, 0]:.8g}, {points[0, 1]:.8g}),"
    if system.axis_info[0].unit_conversion_factor <= 1 and places.on_globe(points).all():
        raise InputError(
            f"{found} look like degrees, but their system is given as {name}. Give --crs "
            "EPSG:4326; records are reprojected to the layers anyway."
        )
    if (region := system.area_of_use) is None:
        return []

    def inside(moved: Floats, margin: float = 0) -> float:
        longitude, latitude = np.nan_to_num(places.reprojected(moved, crs, places.WGS84)).T
        width = (region.east - region.west) % 360 or 360
        across = (longitude - region.west + margin) % 360 <= width + 2 * margin
        up = (latitude >= region.south - margin) & (latitude <= region.north + margin)
        return float((across & up).mean())

    if not inside(points) and inside(1000 * points) > 0.5:
        raise InputError(
            f"{found} look like kilometres, which {name} is not in. Give a system that is, such "
            "as --crs '+proj=utm +zone=9 +datum=WGS84 +units=km'."
        )
    # A UTM zone often serves a whole country.
    if inside(points, margin=15):
        return []
    misfit = f"{found} are far outside the region of {name}"
    if inside(points[:, ::-1]) > 0.5:
        raise InputError(f"{misfit}. {_swap(pair)}")
    return [f"{misfit}; see --crs"]


def _too_uncertain(table: Table, request: Request) -> dict[str, Any]:
    limit, name = request.max_uncertainty, request.uncertainty or table.layout.uncertainty
    if limit is None:
        return {}
    if name is None:
        raise InputError(
            f"{table.origin} has no column of coordinate uncertainty that is known by name. Give "
            "--uncertainty COL, in metres, or leave out --max-uncertainty."
        )
    # The column is in metres, so a bare number is too.
    metres = places.distance_in_metres(f"{limit}m" if str(limit)[-1:].isdigit() else str(limit))
    return {
        f"uncertain by more than {metres:,g} m": table.column(name, "uncertainty").numbers()
        > metres
    }


def _sample(placed: Placed, typed: Floats, pair: tuple[str, str], layers: "Layers") -> None:
    from rangecast.data.grid import NO_CELL

    grid, source = layers.grid, placed.crs
    placed.coordinates, placed.crs = (
        grid.wrapped(places.reprojected(typed, source, grid.crs)),
        grid.crs or source,
    )
    cells = grid.cells_at(placed.coordinates)
    placed.values = layers.sample(cells)
    gaps = np.isnan(placed.values)
    sound, lost = ~_any(placed.faults), np.asarray(gaps.all(axis=1))
    n_lost, n_sound = np.count_nonzero(lost & sound), np.count_nonzero(sound)
    if 10 * n_lost > n_sound:
        swapped = grid.cells_at(places.reprojected(typed[sound, ::-1], source, grid.crs))
        lost_if_swapped = np.isnan(layers.sample(swapped)).all(axis=1).sum()
        found = f"{n_lost:,} of {n_sound:,} records fall outside the layers' data"
        if 3 * lost_if_swapped < n_lost:
            exchanged = f"{found}, but {lost_if_swapped:,} would with x and y exchanged"
            if 2 * n_lost > n_sound:
                raise InputError(f"{exchanged}. {_swap(pair)}")
            placed.doubts.append(f"{exchanged}; see --x and --y")
        if (cells[sound] == NO_CELL).all():
            low, high = typed[sound].min(axis=0), typed[sound].max(axis=0)
            raise InputError(
                f"{found}. The records run from ({low[0]:.8g}, {low[1]:.8g}) to ({high[0]:.8g}, "
                f"{high[1]:.8g}), and the layers have {grid}. Check --crs, --x and --y."
            )
    placed.faults["off the map"] = cells == NO_CELL
    if len(layers.names) > 1:
        placed.faults["no data in any layer (in the sea?)"] = lost
    placed.faults |= {f"no data in {name}": gaps[:, j] for j, name in enumerate(layers.names)}


def _swap(pair: tuple[str, str]) -> str:
    return f"They look swapped: give --x {quote(pair[1])} --y {quote(pair[0])}."
