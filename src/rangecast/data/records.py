"""From the rows of one table to sites, with a reason for each row that is left out."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Mask
from rangecast.data.doubts import doubting
from rangecast.data.no_data import lacking_data
from rangecast.data.placing import place_rows
from rangecast.data.request import Request, split_names
from rangecast.data.sites import FAMILIES, Sites, dropped_rows, same_source
from rangecast.data.tables import Table, matching_names
from rangecast.data.values import Column, label_text
from rangecast.errors import InputError, listed
from rangecast.settings import check_choice

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

_NO_SPECIES = (
    r"(?i)absen|background|pseudo|random|^(?:bg|no|not|none|nothing|null|empty|0|-)(?:$|[ _])"
)
_BOUND = re.compile(r"([<>]=?) ?([+-]?\d+\.?\d*)")
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def sites_of(table: Table, request: Request, layers: "Layers | None", source: str) -> Sites:
    """The usable rows of a table, each as a presence until `with_response` says otherwise.

    `layers` are those among the predictors. The other predictors are columns.
    """
    dropped = [dropped_rows()]
    for name, value in (request.where or {}).items():
        picked, reason = rows_where(table.column(name, "--where"), value)
        dropped.append(dropped_rows(table.rows[~picked], reason, source))
        table = table.keep(picked)
    responses = [
        table.column(n, "the response").name for n in split_names(request.response, table.names)
    ]
    names, mapped = (
        split_names(request.predictors, request.predictors or ()),
        layers.names if layers else [],
    )
    columns = {name: table.column(name, "a predictor") for name in names if name not in mapped}
    if leaks := [column.name for column in columns.values() if column.name in responses]:
        raise InputError(f"{leaks[0]!r} is the response, so take it out of the predictors.")
    coded = set(request.categorical or ())
    values = {
        name: predictor_values(column, name in coded or column.holds_words(), request.nodata)
        for name, column in columns.items()
    }
    taken = [match for name in names for match in matching_names(name, table.names)]
    placed = place_rows(table, request, layers, responses, taken)
    understood = {
        source.capitalize(): table.origin,
        "Response": "none: every row is a presence",
        "Predictors": "",
        "Coordinates": placed.description,
    }
    faults = _unfit_rows(table, bool(responses)) | placed.faults
    levels = [table.column(n, "the group") for n in split_names(request.group, table.names, "/")]
    groups = {level.name: level.categories() for level in levels}
    faults |= {f"missing {name}": pd.isna(column) for name, column in (values | groups).items()}
    if layers is not None and placed.values is not None:
        sampled = layers.table(placed.values, coded & set(mapped))
        values |= {name: column.array for name, column in sampled.items()}
        understood["Layers"] = "; ".join([f"{len(mapped)} of {layers.grid}", *layers.notes])
    if groups:
        counts = (f"{name} ({len(labels.categories):,})" for name, labels in groups.items())
        understood["Groups"] = " / ".join(counts)
    weights = None
    if request.weights is not None:
        weights = _weights(table.column(request.weights, "the weights"))
        understood["Weights"] = request.weights
        faults |= {"missing weight": ~np.isfinite(weights), "zero weight": weights == 0}
    sites = Sites(
        pd.DataFrame({name: values[name] for name in names}, range(len(table.rows)), copy=False),
        np.ones(len(table.rows)),
        "binomial",
        table.rows,
        same_source(source, len(table.rows)),
        placed.coordinates,
        placed.crs,
        pd.DataFrame(groups) if groups else None,
        weights,
        table.cells,
        layers=layers,
        dropped=pd.concat(dropped).sort_values("row", ignore_index=True),
        understood=understood,
    )
    return doubting(sites, *placed.doubts).drop_all(faults)


def with_response(sites: Sites, name: str, family: str | None) -> Sites:
    """The sites with the observed values of one of their columns."""
    column = sites.column(name, "the response")
    outcomes = column.outcomes()
    family = _family(column, outcomes, family)
    understood = {**sites.understood, "Response": f"{column.name} ({family})"}
    sites = replace(sites, response=outcomes, family=family, understood=understood)
    return sites.drop(~np.isfinite(outcomes), f"missing {column.name}")


def species_counts(species: Column, response: Column | None) -> pd.Series:
    """The rows of each species. A word such as "background" on absences names none."""
    labels = species.labels()
    if response is not None:
        words = labels.isin(labels.categories[labels.categories.str.contains(_NO_SPECIES)])
        labels = labels[~(words & response.means_absent())]
    counts = labels.value_counts()
    return counts[counts > 0]


def rows_where(column: Column, value: Any) -> tuple[Mask, str]:
    """The rows with a value, one of a list, or a number like ">0", and the others' reason."""
    wanted = [label_text(one) for one in (value if pd.api.types.is_list_like(value) else [value])]
    labels = column.labels()
    equal, bounded = np.zeros(len(labels), dtype=bool), np.ones(len(labels), dtype=bool)
    bounds = {
        one: bound
        for one in wanted
        if (bound := _BOUND.fullmatch(one)) and one not in labels.categories
    }
    for one in wanted:
        if one in bounds:
            bounded &= _COMPARISONS[bounds[one][1]](column.numbers(), float(bounds[one][2]))
        elif spellings := matching_names(one, labels.categories):
            equal |= labels.isin(spellings)
        else:
            raise InputError(
                f"No row has {column.name} = {one!r}. Its values are: {listed(labels.categories)}."
            )
    picked = bounded if len(bounds) == len(wanted) else equal | (bounded & bool(bounds))
    return picked, f"{column.name} is not {(' and ' if bounds else ' or ').join(wanted)}"


def _unfit_rows(table: Table, surveys: bool) -> dict[str, Any]:
    """The rows that the file itself marks as absences, or as no record of the wild."""
    faults = {}
    if table.layout.absent is not None and not surveys:
        faults["recorded as absent"] = table.column(
            table.layout.absent, "the status"
        ).means_absent()
    if table.layout.unfit is not None:
        reasons = table.column(table.layout.unfit, "the kind of record").labels()
        faults |= {reason: reasons == reason for reason in reasons.categories}
    return faults


def predictor_values(column: Column, categorical: bool, nodata: float | None = None) -> Any:
    """A predictor's categories or numbers, with gaps where it has no data."""
    if categorical:
        labels = column.categories()
        codes = np.asarray(pd.to_numeric(labels.categories, errors="coerce"), dtype=np.float64)
        gaps = lacking_data(codes, nodata) & ~np.isnan(codes)
        return labels.remove_categories(labels.categories[gaps]) if gaps.any() else labels
    numbers = column.numbers("Correct it, or declare the column --categorical.")
    return np.where(lacking_data(numbers, nodata), np.nan, numbers)


def _family(column: Column, outcomes: Floats, family: str | None) -> str:
    known = np.isfinite(outcomes)
    if family is not None:
        check_choice("family", family, FAMILIES)
    if (unrecorded := known & lacking_data(outcomes)).any():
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
