"""The background that presences are set against: drawn cells, a table, or the target group."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rangecast.data.cleaning import repeats
from rangecast.data.request import Request
from rangecast.data.sites import Sites, dropped_rows, same_source
from rangecast.errors import InputError, listed
from rangecast.settings import check_number

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

OUTSIDE = "outside the study area"


def drawn_background(like: Sites, layers: "Layers", request: Request) -> Sites:
    """Cells of the layers, drawn by true area and by any raster of bias."""
    from rangecast.data.background import DEFAULT_POINTS, MOST_POINTS, draw_cells

    count = DEFAULT_POINTS if request.background is None else request.background
    check_number("The number of background points", count, 1, MOST_POINTS, whole=True)
    if lacking := [
        *like.predictors.columns.drop(layers.names),
        *getattr(like.groups, "columns", ()),
    ]:
        raise InputError(
            f"Background cells have no value for the column {lacking[0]!r}. Leave it out, or give "
            "a --background table that has it."
        )
    sample = draw_cells(layers, count, request.seed, request.bias)
    size = len(sample.cells)
    how = "area" if request.bias is None else "area and bias"
    drawn = f"{size:,} cells drawn by {how} from" if size < sample.n_valid else "every one of"
    extent = f" ({sample.area:,.0f} km²)" if layers.grid.crs else ""
    where = "of the layers" if request.area is None else layers.area_name
    understood = {"Background": f"{drawn} the {sample.n_valid:,} valid cells {where}{extent}"}
    if gaps := {name: count for name, count in sample.lacking.items() if count}:
        worst = sorted(gaps, key=gaps.__getitem__, reverse=True)
        understood["Gaps"] = "cells lacking in " + listed((f"{n} ({gaps[n]:,})" for n in worst), 4)
    if request.bias is not None:
        unreachable = f"{sample.n_unreachable:,} valid cells have none and are never drawn"
        understood["Bias"] = "; ".join([unreachable, *sample.notes])
    return Sites(
        layers.table(sample.values, like.categorical),
        np.zeros(size),
        "binomial",
        np.zeros(size, dtype=np.intp),
        same_source("background", size),
        layers.grid.centres(sample.cells),
        weights=sample.weights,
        understood=understood,
    )


def target_group(everyone: Sites) -> Sites:
    """The distinct places where any species was recorded, which share the records' bias."""
    group = everyone.take(~repeats(everyone))
    return replace(
        group,
        response=np.zeros(len(group)),
        rows=np.zeros(len(group), dtype=np.intp),
        sources=same_source("background", len(group)),
        weights=None,
        columns=pd.DataFrame(),
        dropped=dropped_rows(),
        understood={"Background": "the places of all species' records (the target group)"},
    )


def table_background(points: Sites) -> Sites:
    """The user's own points."""
    understood = {"Background": f"the points of {points.understood['Background']}"}
    return replace(
        points.with_relative_weights(), response=np.zeros(len(points)), understood=understood
    )


def inside(sites: Sites, layers: "Layers") -> Sites:
    """The sites within the study area of the layers."""
    assert sites.coordinates is not None
    return replace(sites.drop(~layers.covers(sites.coordinates), OUTSIDE), layers=layers)


def with_background(presences: Sites, background: Sites) -> Sites:
    """Presences followed by their background."""
    if not len(background):
        raise InputError(
            f"No background point can be used. {background.summary().get('Background rows', '')}"
        )
    if (presences.coordinates is None) != (background.coordinates is None):
        raise InputError("The records and the background must both have coordinates, or neither.")
    understood = {**presences.understood, **background.understood}
    return replace(presences.join(background), background=True, understood=understood)
