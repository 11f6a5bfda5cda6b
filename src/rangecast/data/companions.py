"""Tables that go with the records: independent test records, and the user's own background."""

import os
from dataclasses import replace

import numpy as np

from rangecast.data import coordinates as places
from rangecast.data.doubts import doubting, require_presences, unused_outcomes
from rangecast.data.formats import Source, read_table
from rangecast.data.records import sites_of, species_counts, with_response
from rangecast.data.request import Request
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, matching_names
from rangecast.errors import InputError, listed


class KeptTable(os.PathLike[str]):
    """The path of test records that many species share, with the table once it has been read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._last: tuple[list[str], Table] | None = None

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        return self._path

    def read(self, wanted: list[str]) -> Table:
        """The table, with at least these columns if it has them."""
        last = self._last
        if last is None or (last[1].unread and last[0] != wanted):
            last = self._last = wanted, read_table(self._path, wanted)
        return last[1]


def read_background(like: Sites, request: Request) -> Sites:
    """The points of the user's background table, with the predictors of the records."""
    table = read_table(request.background, request.columns())
    plain = replace(request, where=None, max_uncertainty=None)
    return _sites_like(table, like, plain, "background")


def read_test_sites(records: Source, like: Sites, response: str | None = None) -> Sites:
    """Read independent records in the same way as the sites `like`.

    Of a table of several species, only the rows or the column of the sites' own are taken.
    """
    if like.request is None:
        raise InputError("These sites were not read from a table. Give the test records as Sites.")
    species = like.understood.get("Species")
    named, response = response, response or str(like.request.response or "") or None
    request = replace(like.request, records=records, response=response, group=None)
    kept = records if isinstance(records, KeptTable) else None
    table = kept.read(request.columns()) if kept else read_table(records, request.columns())
    if named is None and not _has(table, response) and _has(table, species):
        response = species
    if response is not None:
        table.column(response, "the response (name another with --test-response)")
    where = {
        name: value
        for name, value in (request.where or {}).items()
        if _carries_over(table, name, value, request)
    }
    request = replace(request, response=response, where=where)
    if species is None or response != species:
        request = replace(request, where=where | _own_rows(table, species, request))
    sites = _sites_like(table, like, request, "test")
    if response is None:
        require_presences(sites, like.family)
        sites = doubting(sites, unused_outcomes(table, request))
    else:
        sites = with_response(sites, response, like.family)
    if not len(sites):
        raise InputError(f"No test record can be used: {sites.summary()['Test rows']}.")
    return sites


def _has(table: Table, name: str | None) -> str | None:
    return name if name is not None and matching_names(name, table.names) else None


def _carries_over(table: Table, name: str, value: object, request: Request) -> bool:
    """A choice of species carries over; a choice of year or region for training does not."""
    if not _has(table, name):
        return False
    column = table.column(name, "--where")
    if column.name == table.layout.species or name == request.species:
        return True
    named = column.labels().isin(np.array(value, dtype=str, ndmin=1))
    return column.holds_words() and bool(named.any())


def _own_rows(table: Table, species: str | None, request: Request) -> dict[str, str]:
    """The choice of rows that keeps other species out of a test."""
    name = _has(table, request.species) or table.layout.species
    if request.species is not None:
        if name is None:
            raise InputError(
                f"{table.origin} has neither a column {request.species!r} nor one for each "
                "species, so its test records cannot be told apart. Add one or the other."
            )
        return {name: str(species)}
    if name is None or matching_names(name, replace(request, keep_columns=None).columns()):
        return {}
    response = table.column(str(request.response), "the response") if request.response else None
    found = species_counts(table.column(name, "the species"), response).index
    if len(found) < 2:
        return {}
    if species is None or not matching_names(species, found):
        raise InputError(
            f"{table.origin} holds {len(found):,} species in {name!r}: {listed(found, 5)}. Give "
            "test records of only the species that is modelled, or name it alike in both files."
        )
    return {name: species}


def _sites_like(table: Table, like: Sites, request: Request, role: str) -> Sites:
    """A table's sites, with the predictors and in the coordinate system of others."""
    x, y = _has(table, request.x), _has(table, request.y)
    x, y = (x, y) if x and y else (None, None)
    uncertain = _has(table, request.uncertainty) or table.layout.uncertainty
    request = replace(
        request,
        predictors=list(like.predictors),
        categorical=like.categorical,
        weights=_has(table, request.weights),
        x=x,
        y=y,
        crs=_stated_system(table, request.crs, x, y),
        uncertainty=uncertain,
        max_uncertainty=request.max_uncertainty if uncertain else None,
    )
    sites = sites_of(table, request, like.layers, role)
    if sites.coordinates is not None and like.coordinates is not None:
        if (sites.crs is None) != (like.crs is None) and (sites.geographic or like.geographic):
            raise InputError(
                f"The records have {like.understood.get('Coordinates')}, but {table.origin} has "
                f"{sites.understood['Coordinates']}. Give both in one system, or name that of "
                "the projected ones with --crs."
            )
        moved = places.reprojected(sites.coordinates, sites.crs, like.crs)
        sites = replace(sites, coordinates=moved, crs=like.crs)
    return replace(sites, request=request.without_tables())


def _stated_system(table: Table, crs: str | None, x: str | None, y: str | None) -> str | None:
    """The records' --crs, unless the table has its own or is headed as degrees while that isn't."""
    if table.layout.crs or crs is None:
        return None
    degrees = x is None and y is None and not places.is_geographic(crs)
    return None if degrees and places.has_only_degrees(table.names) else crs
