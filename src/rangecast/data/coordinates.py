"""Finding a table's coordinates and their system, and distances between them over the ground."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np

from rangecast.arrays import Floats, Mask
from rangecast.data.tables import Table, bare_name
from rangecast.errors import InputError, listed

WGS84 = "EPSG:4326"
EARTH_RADIUS = 6_371_008.8
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
_METRES = {"m": 1.0, "km": 1000.0, "mi": 1609.344}

# Matched to bare names. A heading of degrees west or south is left out: its sign is in doubt.
_BEFORE, _AFTER = "(decimal|dec|dd|gps|location)?", "(dd|dec|decimal|decimaldegrees|wgs84)?"
_LONGITUDE = rf"{_BEFORE}(longitude?|long?|lng){_AFTER}e?|xwgs84"
_LATITUDE = rf"{_BEFORE}(latitude?|lat){_AFTER}n?|ywgs84"
_PAIRS = (
    (_LONGITUDE, _LATITUDE),
    ("x|xcoord(inate)?|pointx|coordsx1", "y|ycoord(inate)?|pointy|coordsx2"),
    ("(utm)?easting|utm[ex]", "(utm)?northing|utm[ny]"),
)


def coordinate_columns(
    table: Table,
    x: str | None,
    y: str | None,
    responses: Collection[str],
    predictors: Collection[str],
) -> tuple[str, str] | None:
    """The names of the columns of easting and northing, or None if the table has none."""
    if x is not None and y is not None:
        named = table.column(x, "the x coordinate").name, table.column(y, "the y coordinate").name
        if named[0] == named[1]:
            raise InputError(f"--x and --y are both {named[0]!r}. Name two columns.")
        return named
    if x is not None or y is not None:
        raise InputError("Only one coordinate column is named. Give both --x and --y.")
    pairs = _usual_pairs([name for name in table.names if name not in responses])
    # A predictor called Lat may be standardised, so it is a coordinate only for want of another.
    pairs = [pair for pair in pairs if not set(pair) & set(predictors)] or pairs
    if len(pairs) > 1:
        raise InputError(
            f"{table.origin} has several columns that could be the coordinates: "
            f"{listed(' and '.join(pair) for pair in pairs)}. Choose with --x and --y."
        )
    return pairs[0] if pairs else None


def has_only_degrees(names: Collection[str]) -> bool:
    """Whether the only usual coordinates among some columns are headed longitude and latitude."""
    pairs = _usual_pairs(names)
    return bool(pairs) and all(_is_headed(east, _LONGITUDE) for east, _ in pairs)


def _usual_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    return [
        (east, north)
        for easts, norths in _PAIRS
        for east in names
        if _is_headed(east, easts)
        for north in names
        if _is_headed(north, norths)
    ]


def _is_headed(name: str, pattern: str) -> bool:
    unitless = re.sub(r"(?i)[(\[](m|deg|degrees)[)\]]", "", name)
    return bool(re.fullmatch(pattern, bare_name(unitless)))


@lru_cache(maxsize=32)
def crs_name(crs: str) -> str:
    """A coordinate system in a few words: its code or, for want of one, its name."""
    if len(crs) <= 60:
        return crs
    import pyproj

    system = pyproj.CRS(crs)
    system = (system.is_bound and system.source_crs) or system
    if system.name.lower() not in ("unknown", "unnamed", "undefined"):
        return str(system.name)
    kind = system.coordinate_operation.method_name if system.coordinate_operation else "degrees"
    return f"{kind} on {system.datum.name}" if system.datum else str(kind)


def stated_crs(crs: object) -> str:
    """The user's coordinate system, in a short form that PROJ reads back."""
    import pyproj

    try:
        return str(pyproj.CRS.from_user_input(crs).to_string())
    except pyproj.exceptions.CRSError as error:
        raise InputError(
            f"The coordinate system {crs!r} is not known. Give a code such as EPSG:4326."
        ) from error


def implied_crs(
    columns: tuple[str, str], coordinates: Floats, otherwise: str | None = None
) -> str | None:
    """Degrees if the header says so or nearly all values fit the globe."""
    known = np.isfinite(coordinates[:, 0]) & np.isfinite(coordinates[:, 1])
    fitting = on_globe(coordinates).sum() >= 0.95 * known.sum()
    return WGS84 if _is_headed(columns[0], _LONGITUDE) or fitting else otherwise


def reprojected(coordinates: Floats, source: str | None, target: str | None) -> Floats:
    """The coordinates in another system, or as they are if either system is unknown."""
    if source is None or target is None or source == target:
        return coordinates
    return np.column_stack(_transformer(source, target).transform(*coordinates.T))


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> Any:
    """Kept, since choosing among datum shifts can take far longer than a window of a map."""
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def distance_in_metres(text: str) -> float:
    """Read a distance such as "200km" or "50000 m"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*([a-z]+)\s*", str(text).lower())
    if not match or match[2] not in _METRES or not float(match[1]) > 0:
        raise InputError(f"The distance {text!r} needs a size and a unit, as in 10km or 500m.")
    return float(match[1]) * _METRES[match[2]]


def as_vectors(coordinates: Floats, crs: str | None) -> Floats:
    """Points in metres from the Earth's centre or, if the system is unknown, as they are.

    Straight lines between them are in the order of distances over the ground, so a k-d tree serves.
    """
    if crs is None:
        return coordinates
    degrees = coordinates if is_geographic(crs) else reprojected(coordinates, crs, WGS84)
    longitude, latitude = np.radians(degrees).T
    normal = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    across, up = normal * np.cos(latitude), normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.column_stack([across * np.cos(longitude), across * np.sin(longitude), up])


def over_ground(straight: Floats, crs: str | None) -> Floats:
    """Straight lines between two of `as_vectors` as distances over the ground."""
    if crs is None:
        return straight
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.minimum(straight / (2 * EARTH_RADIUS), 1)))


def straight_reach(distance: str | float, crs: str | None) -> float:
    """A distance over the ground as the straight line between two of `as_vectors`."""
    if crs is not None:
        angle = min(distance_in_metres(str(distance)) / EARTH_RADIUS, np.pi)
        return float(2 * EARTH_RADIUS * np.sin(angle / 2))
    if not re.fullmatch(r"\d+\.?\d*", str(distance)):
        raise InputError(
            f"The distance is {distance!r}, but the coordinates' units are not known. Name their "
            "system with --crs, or give a bare number in their own units."
        )
    return float(distance)


def is_geographic(crs: str | None) -> bool:
    """Whether coordinates in this system are longitude and latitude."""
    if crs is None or crs == WGS84:
        return crs is not None
    import pyproj

    return bool(pyproj.CRS(crs).is_geographic)


def on_globe(coordinates: Floats) -> Mask:
    """Which points are a possible longitude (to 360) and latitude."""
    longitude, latitude = coordinates.T
    return np.asarray((longitude >= -180) & (longitude <= 360) & (np.abs(latitude) <= 90))


def unwrapped(longitude: Floats) -> Floats:
    """Longitudes that rise from west to east without a jump, even across the date line."""
    wrapped = np.where(longitude >= 180, longitude - 360, longitude)
    order = np.unique(wrapped)
    gaps = np.diff(order)
    # Cut at the date line unless the points leave a clearly wider gap elsewhere.
    if not len(gaps) or gaps.max() <= 2 * (order[0] + 360 - order[-1]) or gaps.max() < 30:
        return wrapped
    return np.where(wrapped <= order[np.argmax(gaps)], wrapped + 360, wrapped)


def on_plane(coordinates: Floats, crs: str | None, around: Floats | None = None) -> Floats:
    """Plane coordinates. Degrees become metres, true in distance and bearing from the centre."""
    if not is_geographic(crs):
        return coordinates
    import pyproj

    longitude, latitude = (coordinates if around is None else around).T
    centre = f"+lon_0={np.median(unwrapped(longitude))} +lat_0={np.median(latitude)}"
    return np.column_stack(pyproj.Proj(f"+proj=aeqd +ellps=WGS84 {centre}")(*coordinates.T))
