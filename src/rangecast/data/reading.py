"""The one way from records and layers to `Sites`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rangecast.data.companions import read_test_sites
from rangecast.data.formats import Source
from rangecast.data.request import Names, Request
from rangecast.data.sites import Sites
from rangecast.data.species import Species
from rangecast.errors import InputError
from rangecast.settings import DEFAULT_SEED

if TYPE_CHECKING:
    from rangecast.data.rasters import LayerSource

__all__ = ["read_sites", "read_species", "read_test_sites"]


def read_sites(
    records: Source,
    *,
    response: str | None = None,
    predictors: Names = None,
    layers: "LayerSource | None" = None,
    categorical: Names = None,
    continuous: Names = None,
    family: str | None = None,
    group: Names = None,
    weights: str | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    sheet: str | None = None,
    layers_crs: Any = None,
    align: bool | str = False,
    nodata: float | None = None,
    max_uncertainty: str | float | None = None,
    uncertainty: str | None = None,
    duplicates: str | None = None,
    time: str | None = None,
    thin: str | float | None = None,
    max_correlation: float | None = None,
    max_vif: float | None = None,
    background: int | Source | None = None,
    area: Any = None,
    bias: "LayerSource | None" = None,
    keep_columns: Names = None,
    seed: int = DEFAULT_SEED,
    for_folds: bool = False,
) -> Sites:
    """Read the records of one species. Each row that cannot be used is listed with its reason.

    Parameters
    ----------
    records : path, DataFrame or GeoDataFrame
    response : str, optional
        The column of observed values. Without it the records are presences.
    predictors : list of str, optional
        Layers or columns; by default all the layers. Columns are never taken unasked, since an id
        or a count would leak.
    layers : path, xarray object, or a list of them, optional
        Rasters, or folders of them, to sample at the records.
    categorical, continuous : list of str, optional
        Predictors whose numbers are codes, or are not. Columns of words are categorical anyway.
        A layer of 20 whole numbers or fewer must be declared as one or the other.
    family : {"binomial", "gaussian", "poisson"}, optional
        Needed unless the response is 0 and 1.
    group : str or list of str, optional
        The column of a mixed model's random intercepts; "a/b" or ["a", "b"] nests b in a.
    weights : str, optional
        A column of weights, used in fitting and in scoring.
    where : mapping, optional
        Keep the rows where each column has the value, one of a list, or a number such as ">0".
    x, y : str, optional
        The coordinate columns, if they do not have the usual names.
    crs : optional
        Their coordinate system, in any form that PROJ knows, such as "EPSG:32610".
    sheet : str, optional
        The worksheet or the GeoPackage layer, if several hold data.
    layers_crs : optional
        The coordinate system of layers that state none.
    align : bool or str
        Resample layers on other grids to that of the first, or of the layer named.
    nodata : float, optional
        One more value that means no data, in layers and in predictor columns.
    max_uncertainty : distance, optional
        Drop records whose coordinates are less certain than this, such as "1km". `uncertainty`
        names the column, in metres, unless the file is from GBIF or iNaturalist.
    duplicates : {"drop", "keep"}, optional
        By default presences are reduced to one in each cell, and surveys are all kept.
    time : str, optional
        A column of years or dates. Records of different years are never duplicates of, or thinned
        against, one another. For surveys it defaults to a column called "year".
    thin : distance, optional
        Keep records no nearer to one another than this, such as "10km".
    max_correlation, max_vif : float, optional
        Leave out continuous predictors until the rest are within these limits.
    background : int, "target-group", path or DataFrame, optional
        For presences: the number of cells to draw (10,000 by default), the places of all species'
        records in the table, or a table of points.
    area : distance, path or GeoDataFrame, optional
        The study area: a buffer around the records, such as "200km", or polygons.
    bias : path or xarray object, optional
        A raster of sampling effort that weights the draw of the background.
    keep_columns : list of str, optional
        Further columns to read from a GBIF download, for designs such as `group:stateProvince`.
    seed : int
        Fixes the draw of the background.
    for_folds : bool
        The sites are only to be split into folds, so they need no predictors, and presences need
        no background.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"seen": ["yes", "no", "no"], "temp": [9.5, 14.0, None]})
    >>> read_sites(table, response="seen", predictors=["temp"]).dropped
       row        reason   source
    0    3  missing temp  records
    """
    return Species(Request(**locals())).only()


def read_species(records: Source, *, species: str | None = None, **options: Any) -> Species:
    """Read the records of many species, for `each_species`.

    Name either the column of `species`, or several columns as the `response`. The other options
    are those of `read_sites`. The table is read, and the layers are sampled, only once.
    """
    if species is None and options.get("response") is None:
        raise InputError("Name the column of species, or several columns as the response.")
    return Species(Request(records, species=species, **options))
