"""From the rows of one table to sites, with a reason for each row that is left out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Mask
from rangecast.data import coordinates as places
from rangecast.data.grid import NO_CELL
from rangecast.data.request import Request, split_names
from rangecast.data.sites import FAMILIES, Sites, dropped_rows
from rangecast.data.tables import Table, matching_names, plain_name
from rangecast.data.values import Column, label_text
from rangecast.errors import InputError, listed
from rangecast.settings import check_choice

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

NO_DATA = -9999
MOST_CATEGORIES = 1000
_OUTCOME_NAMES = (
    *("presence", "present", "pres", "pa", "presenceabsence", "occ", "occurrence", "occupied"),
    *("detected", "abundance", "count", "individualcount", "n", "density"),
)


def sites_of(table: Table, request: Request, layers: "Layers | None", source: str) -> Sites:
    """The usable rows of a table. Predictors come from `layers` first, then from its columns."""
    table, unpicked = _pick_rows(table, request.where or {}, source)
    response, outcomes, family = _response(table, request)
    names = _predictor_names(table, request, layers, response)
    mapped = [name for name in names if layers and matching_names(name, layers.names)]
    columns = {name: table.column(name, "a predictor") for name in names if name not in mapped}
    coded = _categorical_names(names, request)
    values = {name: _predictor(column, name in coded) for name, column in columns.items()}
    understood = {
        source.capitalize(): table.origin,
        "Response": f"{response} ({family})" if response else "none: every row is a presence",
        "Predictors": "",
    }
    faults: dict[str, Any] = {f"missing {response}": ~np.isfinite(outcomes)}

    taken = [column.name for column in columns.values()]
    pair = places.coordinate_columns(table, request.x, request.y, response, taken)
    coordinates, crs = None, request.crs
    understood["Coordinates"] = "none found"
    if pair is not None:
        coordinates = np.column_stack(
            [table.column(name, "coordinates").numbers() for name in pair]
        )
        crs = crs or places.implied_crs(pair, coordinates, layers.grid.crs if layers else None)
        system = f"{crs}{'' if request.crs else ', assumed'}" if crs else "system not stated"
        understood["Coordinates"] = f"x = {pair[0]}, y = {pair[1]} ({system})"
        faults |= _coordinate_faults(coordinates, pair, crs)
    if layers is not None:
        if coordinates is None:
            raise InputError(
                f"{table.origin} needs coordinates to be placed on the layers, and none were "
                f"found. Name them with --x and --y from: {listed(table.names, 40)}."
            )
        layers = layers.select(mapped)
        coordinates = places.reprojected(coordinates, crs, layers.grid.crs)
        crs = layers.grid.crs or crs
        cells = layers.grid.cells_at(coordinates)
        sampled = layers.table(layers.sample(cells), coded & set(mapped))
        values |= {name: column.array for name, column in sampled.items()}
        understood["Layers"] = f"{len(mapped)} of {layers.grid}"
        faults["off the map"] = cells == NO_CELL
        if len(mapped) > 1:
            faults["no data in any layer (in the sea?)"] = sampled.isna().all(axis=1).to_numpy()
        faults |= {f"no data in {name}": sampled[name].isna().to_numpy() for name in mapped}

    levels = [table.column(n, "the group") for n in split_names(request.group, table.names, "/")]
    groups = {level.name: level.categories() for level in levels}
    if groups:
        counts = (f"{name} ({len(labels.categories):,})" for name, labels in groups.items())
        understood["Groups"] = " / ".join(counts)
    faults |= {f"missing {name}": pd.isna(column) for name, column in (values | groups).items()}
    weights = None
    if request.weights is not None:
        weights = _weights(table.column(request.weights, "the weights"))
        understood["Weights"] = request.weights
        faults |= {"missing weight": ~np.isfinite(weights), "zero weight": weights == 0}

    sites = Sites(
        pd.DataFrame({name: values[name] for name in names}),
        outcomes,
        family,
        table.rows,
        np.full(len(outcomes), source, dtype=object),
        coordinates,
        crs,
        pd.DataFrame(groups) if groups else None,
        weights,
        table.cells,
        layers=layers,
        dropped=unpicked,
        understood=understood,
    )
    usable = np.ones(len(sites), dtype=bool)
    for reason, faulty in faults.items():
        sites = sites.drop(faulty[usable], reason)
        usable &= ~faulty
    return sites if response or layers is None else _one_in_each_cell(sites, layers)


def _one_in_each_cell(sites: Sites, layers: "Layers") -> Sites:
    assert sites.coordinates is not None
    repeated = pd.Series(layers.grid.cells_at(sites.coordinates)).duplicated().to_numpy()
    return sites.drop(repeated, "in the cell of an earlier record")


def _pick_rows(table: Table, where: Mapping[str, Any], source: str) -> tuple[Table, pd.DataFrame]:
    dropped = [dropped_rows()]
    for name, value in where.items():
        wanted = [
            label_text(one) for one in (value if pd.api.types.is_list_like(value) else [value])
        ]
        labels = table.column(name, "--where").labels()
        if absent := [one for one in wanted if one not in labels.categories]:
            raise InputError(
                f"No row of {table.origin} has {name} = {absent[0]!r}. "
                f"Its values are: {listed(labels.categories)}."
            )
        picked = labels.isin(wanted)
        reason = f"{name} is not {' or '.join(wanted)}"
        dropped.append(dropped_rows(table.rows[~picked], reason, source))
        table = table.keep(picked)
    return table, pd.concat(dropped).sort_values("row", ignore_index=True)


def _response(table: Table, request: Request) -> tuple[str | None, Floats, str]:
    """The response's column, values and family. Without one, every row is a presence."""
    if request.response is not None:
        column = table.column(request.response, "the response")
        outcomes = column.outcomes()
        return column.name, outcomes, _family(column, outcomes, request.family)
    if request.family not in (None, "binomial"):
        raise InputError(f"The family {request.family} needs observed values. Give --response.")
    for name in table.names:
        if plain_name(name) in _OUTCOME_NAMES:
            column = table.column(name, "absences")
            if (zeros := column.means_absent()).any():
                column.refuse(
                    zeros,
                    "but without --response every row counts as a presence",
                    f"Give --response {name}, or pick the presences with --where.",
                )
    return None, np.ones(len(table.rows)), "binomial"


def _predictor_names(
    table: Table, request: Request, layers: "Layers | None", response: str | None
) -> list[str]:
    """The predictors under the names that the user gave, which formulas will use too."""
    known = [*(layers.names if layers else ()), *table.names]
    names = list(dict.fromkeys(split_names(request.predictors, known)))
    if not names and layers is None:
        raise InputError(
            "No predictors are named, and columns are never taken unasked. "
            f"Give --layers, or choose with --predictors from: {listed(table.names, 40)}."
        )
    if layers is not None:
        layers.select([name for name in names if not matching_names(name, table.names)])
    if any(matching_names(name, known) == [response] for name in names):
        raise InputError(f"{response!r} is the response, so take it out of the predictors.")
    return names or known[: len(known) - len(table.names)]


def _categorical_names(names: list[str], request: Request) -> set[str]:
    asked = split_names(request.categorical, names)
    if strays := [name for name in asked if not matching_names(name, names)]:
        raise InputError(
            f"{listed(strays)} is named as categorical, but the predictors are {listed(names, 40)}."
        )
    return {matching_names(name, names)[0] for name in asked}


def _predictor(column: Column, coded: bool) -> Any:
    if coded or column.holds_words():
        return column.categories()
    numbers = column.numbers("Correct it, or declare the column --categorical.")
    return np.where(np.isfinite(numbers) & (numbers != NO_DATA), numbers, np.nan)


def _family(column: Column, outcomes: Floats, family: str | None) -> str:
    known = np.isfinite(outcomes)
    if family is not None:
        check_choice("family", family, FAMILIES)
    if (unrecorded := outcomes == NO_DATA).any():
        column.refuse(unrecorded, "which stands for no data", "Leave such cells empty.")
    if family in (None, "binomial") and (other := known & ~np.isin(outcomes, (0, 1))).any():
        column.refuse(
            other,
            "but presence and absence are 1 and 0",
            "For counts give --family poisson, and for amounts --family gaussian.",
        )
    if family == "poisson" and (other := known & ((outcomes < 0) | (outcomes % 1 > 0))).any():
        column.refuse(other, "which is not a count", "For amounts give --family gaussian.")
    return family or "binomial"


def _weights(column: Column) -> Floats:
    weights = column.numbers()
    if (weights < 0).any():
        column.refuse(weights < 0, "but a weight cannot be negative", "Correct it.")
    return weights


def _coordinate_faults(
    coordinates: Floats, pair: tuple[str, str], crs: str | None
) -> dict[str, Mask]:
    known = np.isfinite(coordinates).all(axis=1)
    faults: dict[str, Any] = {"missing coordinates": ~known}
    if places.is_geographic(crs):
        impossible = known & ~places.on_globe(coordinates)
        if impossible.sum() > max(2, 0.2 * known.sum()):
            x, y = coordinates[np.argmax(impossible)]
            swapped = places.on_globe(coordinates[impossible, ::-1]).all()
            raise InputError(
                f"{pair[0]} and {pair[1]} were taken as longitude and latitude, but "
                f"{impossible.sum():,} rows are off the globe, such as ({x:g}, {y:g}). "
                + (
                    f"They look swapped: give --x {pair[1]} --y {pair[0]}."
                    if swapped
                    else "If they are projected, name their system with --crs."
                )
            )
        faults["impossible coordinates"] = impossible
        faults["coordinates are (0, 0)"] = (coordinates == 0).all(axis=1)
    return faults
