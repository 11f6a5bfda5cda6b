"""The one way from records and layers to `Sites`."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rangecast.data.coordinates import stated_crs
from rangecast.data.formats import Source, read_table
from rangecast.data.records import MOST_CATEGORIES, sites_of
from rangecast.data.request import Names, Request, split_names
from rangecast.data.sites import Sites
from rangecast.data.tables import matching_names
from rangecast.errors import InputError
from rangecast.settings import DEFAULT_SEED, check_number

if TYPE_CHECKING:
    from rangecast.data.rasters import LayerSource


def read_sites(
    records: Source,
    *,
    response: str | None = None,
    predictors: Names = None,
    layers: "LayerSource | None" = None,
    background: int | None = None,
    categorical: Names = None,
    family: str | None = None,
    group: Names = None,
    weights: str | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    seed: int = DEFAULT_SEED,
) -> Sites:
    """Read records and their predictors. Each row that cannot be used is listed with its reason.

    Parameters
    ----------
    records : path or DataFrame
    response : str, optional
        The column of observed values. Without it the records are presences.
    predictors : list of str, optional
        Layers or columns; by default all the layers. Columns are never taken unasked, since an id
        or a count would leak.
    layers : path or list of paths, optional
        Raster files, or folders of them, to sample at the records.
    background : int, optional
        For presences, the number of cells to draw from the layers: 10,000 by default.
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
    seed : int
        Fixes the draw of the background.

    Examples
    --------
    >>> table = pd.DataFrame({"seen": ["yes", "no", "no"], "temp": [9.5, 14.0, None]})
    >>> read_sites(table, response="seen", predictors=["temp"]).dropped
       row        reason   source
    0    3  missing temp  records
    """
    crs = None if crs is None else stated_crs(crs)
    request = Request(response, predictors, categorical, family, group, weights, where, x, y, crs)
    table = read_table(records)
    opened = None
    if layers is not None:
        from rangecast.data.rasters import open_layers

        opened = open_layers(layers, split_names(predictors, ()))
    if response is None and opened is None:
        raise InputError(
            "Name the observed column with --response or, if every record is a presence, give "
            "--layers to draw background from."
        )
    if response is not None and background is not None:
        raise InputError("--background is for presences alone. Leave out either it or --response.")
    sites = sites_of(table, request, opened, "records")
    if response is None and len(sites):
        sites = _with_background(sites, background, seed)
    sites.require_variation()
    for name, column in sites.predictors.select_dtypes("category").items():
        if column.nunique() > MOST_CATEGORIES:
            raise InputError(
                f"The predictor {name!r} has {column.nunique():,} categories; the limit is "
                f"{MOST_CATEGORIES:,}. If it is an id, leave it out or use it as the --group."
            )
    inputs: dict[str, Any] = {
        "records": describe_source(records),
        "background": background,
        "seed": seed,
    }
    if sites.layers is not None:
        inputs["layers"] = {
            layer.name: describe_source(layer.path) for layer in sites.layers.members
        }
    return replace(sites, request=request, inputs=inputs | asdict(request))


def read_test_sites(records: Source, like: Sites, response: str | None = None) -> Sites:
    """Read independent records in the same way as the sites `like`."""
    table = read_table(records)
    if like.request is None:
        raise InputError("These sites were not read from a table. Give the test records as Sites.")

    def present(name: str | None) -> str | None:
        return name if name is not None and matching_names(name, table.names) else None

    request = replace(
        like.request,
        response=response or like.request.response,
        predictors=list(like.predictors),
        categorical=like.categorical,
        family=like.family,
        group=None,
        where={name: value for name, value in (like.request.where or {}).items() if present(name)},
        weights=present(like.request.weights),
        x=present(like.request.x),
        y=present(like.request.y),
    )
    if request.response is not None:
        table.column(request.response, "the response (name another with --test-response)")
    sites = sites_of(table, request, like.layers, "test")
    if not len(sites):
        raise InputError(f"No row of {table.origin} can be used: {sites.summary()['Test rows']}.")
    return replace(sites, inputs={"records": describe_source(records), **asdict(request)})


def describe_source(source: Source) -> dict[str, str]:
    """The name and checksum of an input file, for the record of a run."""
    if isinstance(source, pd.DataFrame):
        return {"path": "(a DataFrame)"}
    with Path(source).open("rb") as file:
        return {"path": str(source), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _with_background(sites: Sites, count: int | None, seed: int) -> Sites:
    from rangecast.data.background import DEFAULT_POINTS, MOST_POINTS, draw_cells

    layers = sites.layers
    assert layers is not None
    count = DEFAULT_POINTS if count is None else count
    check_number("The number of background points", count, 1, MOST_POINTS, whole=True)
    if lacking := [
        *sites.predictors.columns.drop(layers.names),
        *getattr(sites.groups, "columns", ()),
    ]:
        raise InputError(
            f"Background cells have no value for the column {lacking[0]!r}. Leave it out, or give "
            "it as a layer."
        )
    sample = draw_cells(layers, count, seed)
    size = len(sample.cells)
    background = Sites(
        layers.table(sample.values, sites.categorical),
        np.zeros(size),
        "binomial",
        np.zeros(size, dtype=np.intp),
        np.full(size, "background", dtype=object),
        layers.grid.centres(sample.cells),
        weights=sample.weights,
    )
    extent = f"{sample.area:,.0f} km²" if layers.grid.crs else "area unknown"
    drawn = f"{size:,} cells drawn by area from" if size < sample.n_valid else "every one of"
    understood = {"Background": f"{drawn} the {sample.n_valid:,} valid cells ({extent})"}
    return replace(
        sites.join(background), background=True, understood={**sites.understood, **understood}
    )
