"""The one way from a table of records to `Sites`."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Mask
from rangecast.data import coordinates as places
from rangecast.data.formats import Source, read_table
from rangecast.data.sites import FAMILIES, Sites, dropped_rows
from rangecast.data.tables import Table, matching_names
from rangecast.data.values import Column, label_text
from rangecast.errors import InputError, listed
from rangecast.settings import check_choice

Names = str | Sequence[str] | None
NO_DATA = -9999
MOST_CATEGORIES = 1000


def read_sites(
    records: Source,
    *,
    response: str | None = None,
    predictors: Names = None,
    categorical: Names = None,
    family: str | None = None,
    group: Names = None,
    weights: str | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
) -> Sites:
    """Read records and their predictors. Each row that cannot be used is listed with its reason.

    Parameters
    ----------
    records : path or DataFrame
    response : str
        The column of observed values.
    predictors : list of str
        Columns are never taken as predictors unasked, since an id or a count would leak.
    categorical : list of str, optional
        Predictors whose numbers are codes. Columns of words are categorical anyway.
    family : {"binomial", "gaussian", "poisson"}, optional
        Needed unless the response is 0 and 1.
    group : str or list of str, optional
        The column of a mixed model's random intercepts; "a/b" or ["a", "b"] nests b in a.
    weights : str, optional
        A column of weights, used in fitting and in scoring.
    where : mapping, optional
        Keep the rows where each of these columns has the value, or one of a list of values.
    x, y : str, optional
        The coordinate columns, if they do not have the usual names.
    crs : optional
        Their coordinate system, in any form that PROJ knows, such as "EPSG:32610".

    Examples
    --------
    >>> table = pd.DataFrame({"seen": ["yes", "no", "no"], "temp": [9.5, 14.0, None]})
    >>> read_sites(table, response="seen", predictors=["temp"]).dropped
       row        reason   source
    0    3  missing temp  records
    """
    reading: dict[str, Any] = {
        "response": response,
        "predictors": predictors,
        "categorical": categorical,
        "family": family,
        "group": group,
        "weights": weights,
        "where": where,
        "x": x,
        "y": y,
        "crs": None if crs is None else places.stated_crs(crs),
    }
    sites = _sites_of(read_table(records), "records", **reading)
    sites.require_variation()
    return replace(sites, reading={"records": describe_source(records), **reading})


def read_test_sites(records: Source, like: Sites, response: str | None = None) -> Sites:
    """Read independent records in the same way as the sites `like`."""
    table = read_table(records)
    reading = {name: value for name, value in like.reading.items() if name != "records"}

    def present(name: str | None) -> bool:
        return name is not None and bool(matching_names(name, table.names))

    reading |= {
        "response": response or reading["response"],
        "predictors": list(like.predictors),
        "categorical": list(like.predictors.select_dtypes("category")),
        "family": like.family,
        "group": None,
        "where": {name: value for name, value in (reading["where"] or {}).items() if present(name)},
    }
    reading |= {name: None for name in ("weights", "x", "y") if not present(reading[name])}
    table.column(reading["response"], "the response (name another with --test-response)")
    sites = _sites_of(table, "test", **reading)
    if not len(sites):
        raise InputError(f"No row of {table.origin} can be used: {sites.summary()['Test rows']}.")
    return replace(sites, reading={"records": describe_source(records), **reading})


def describe_source(source: Source) -> dict[str, str]:
    """The name and checksum of an input file, for the record of a run."""
    if isinstance(source, pd.DataFrame):
        return {"path": "(a DataFrame)"}
    with Path(source).open("rb") as file:
        return {"path": str(source), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def split_names(names: Names, known: Sequence[str], separator: str = ",") -> list[str]:
    """Names from a list, or from text like "a,b", unless that text is itself a known name."""
    items = [names] if isinstance(names, str) else list(names or ())
    parts = [[item] if matching_names(item, known) else item.split(separator) for item in items]
    return [name.strip() for part in parts for name in part if name.strip()]


def _sites_of(
    table: Table,
    source: str,
    *,
    response: str | None,
    predictors: Names,
    categorical: Names,
    family: str | None,
    group: Names,
    weights: str | None,
    where: Mapping[str, Any] | None,
    x: str | None,
    y: str | None,
    crs: str | None,
) -> Sites:
    if response is None:
        raise InputError(f"Name the observed column with --response: {listed(table.names, 40)}.")
    table, unpicked = _pick_rows(table, where or {}, source)
    observed = table.column(response, "the response")
    columns = _predictor_columns(table, predictors, observed.name)
    values = _predictor_values(table, columns, categorical)
    outcomes = observed.outcomes()
    family = _family(observed, outcomes, family)
    levels = [table.column(name, "the group") for name in split_names(group, table.names, "/")]
    groups = {level.name: level.categories() for level in levels}
    weighting = None if weights is None else _weights(table.column(weights, "the weights"))
    pair = places.coordinate_columns(table, x, y, observed.name, [c.name for c in columns.values()])

    understood = {
        source.capitalize(): table.origin,
        "Response": f"{observed.name} ({family})",
        "Predictors": ", ".join(
            f"{name} ({len(column.categories)} categories)"
            if isinstance(column, pd.Categorical)
            else name
            for name, column in values.items()
        ),
    }
    if groups:
        counts = (f"{name} ({len(labels.categories):,})" for name, labels in groups.items())
        understood["Groups"] = " / ".join(counts)
    if weights is not None:
        understood["Weights"] = weights
    faults = {f"missing {observed.name}": ~np.isfinite(outcomes)}
    coordinates = None
    if pair is None:
        understood["Coordinates"] = "none found"
    else:
        coordinates = np.column_stack(
            [table.column(name, "coordinates").numbers() for name in pair]
        )
        basis = "" if crs else ", assumed"
        crs = crs or places.implied_crs(pair, coordinates)
        system = f"{crs}{basis}" if crs else "on a plane, system not stated"
        understood["Coordinates"] = f"x = {pair[0]}, y = {pair[1]} ({system})"
        faults |= _coordinate_faults(coordinates, pair, crs)
    faults |= {f"missing {name}": pd.isna(column) for name, column in (values | groups).items()}
    if weighting is not None:
        faults |= {"missing weight": ~np.isfinite(weighting), "zero weight": weighting == 0}

    sites = Sites(
        pd.DataFrame(values),
        outcomes,
        family,
        table.rows,
        np.full(len(outcomes), source, dtype=object),
        coordinates,
        crs,
        pd.DataFrame(groups) if groups else None,
        weighting,
        table.cells,
        dropped=unpicked,
        understood=understood,
    )
    usable = np.ones(len(sites), dtype=bool)
    for reason, faulty in faults.items():
        sites = sites.drop(faulty[usable], reason)
        usable &= ~faulty
    return sites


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


def _predictor_columns(table: Table, predictors: Names, response: str) -> dict[str, Column]:
    """The columns under the names that the user gave, which formulas will use too."""
    columns = {
        name: table.column(name, "a predictor") for name in split_names(predictors, table.names)
    }
    if not columns:
        raise InputError(
            "No predictors are named, and columns are never taken unasked. "
            f"Choose with --predictors from: {listed(table.names, 40)}."
        )
    if any(column.name == response for column in columns.values()):
        raise InputError(f"{response!r} is the response, so take it out of the predictors.")
    return columns


def _predictor_values(
    table: Table, columns: dict[str, Column], categorical: Names
) -> dict[str, Any]:
    coded = {table.column(n, "--categorical").name for n in split_names(categorical, table.names)}
    if strays := coded - {column.name for column in columns.values()}:
        raise InputError(f"{listed(strays)} is named as categorical, so add it to the predictors.")
    values: dict[str, Any] = {}
    for name, column in columns.items():
        if column.name in coded or column.holds_words():
            values[name] = column.categories()
            if (count := len(values[name].categories)) > MOST_CATEGORIES:
                raise InputError(
                    f"The predictor {name!r} has {count:,} categories; the limit is "
                    f"{MOST_CATEGORIES:,}. If it is an id, leave it out or use it as the --group."
                )
        else:
            numbers = column.numbers("Correct it, or declare the column --categorical.")
            values[name] = np.where(np.isfinite(numbers) & (numbers != NO_DATA), numbers, np.nan)
    return values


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
