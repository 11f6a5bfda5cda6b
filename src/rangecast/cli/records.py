"""The options that say how to read records and layers."""

import re
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from rangecast.cli.options import option
from rangecast.errors import InputError

_records, _layers = partial(option, "Records"), partial(option, "Layers and background")
_cleaning = partial(option, "Cleaning")
_COUNT = r"-?\d[\d,_]*((\.\d+)?e\d\d?)?"
Text = str | None
Texts = list[str] | None


@dataclass(frozen=True)
class Records:
    """The arguments of `read_sites`, and `species`."""

    records: Annotated[Path, typer.Argument(metavar="RECORDS", help="A file of records.")]
    response: Annotated[
        Text, _records("COL[,COL]", "The observed value; else all are presences.")
    ] = None
    predictors: Annotated[Texts, _records("A,B,C", "Columns or layers; by default all layers.")] = (
        None
    )
    categorical: Annotated[Texts, _records("A,B", "Predictors whose numbers are codes.")] = None
    continuous: Annotated[Texts, _records("A,B", "Layers whose few numbers are not codes.")] = None
    family: Annotated[
        Text, _records("NAME", "gaussian or poisson, unless the response is 0/1.")
    ] = None
    group: Annotated[Text, _records("COL[/COL]", "Random intercepts; a/b nests b in a.")] = None
    weights: Annotated[Text, _records("COL", "Weights for fitting and scoring.")] = None
    where: Annotated[
        Texts, _records("COL=VALUE", "Use only these rows; also COL>N. Repeatable.")
    ] = None
    species: Annotated[Text, _records("COL", "Run each species of this column.")] = None
    x: Annotated[Text, _records("COL", "Longitude or easting.", "--x")] = None
    y: Annotated[Text, _records("COL", "Latitude or northing.", "--y")] = None
    crs: Annotated[Text, _records("CRS", "The records' system, such as EPSG:32610.", "--crs")] = (
        None
    )
    sheet: Annotated[Text, _records("NAME", "The worksheet or GeoPackage layer.")] = None
    layers: Annotated[list[Path] | None, _layers("PATH", "A raster or a folder. Repeatable.")] = (
        None
    )
    layers_crs: Annotated[Text, _layers("CRS", "The system of layers that state none.")] = None
    align: Annotated[bool, _layers(None, "Resample layers to the first one's grid.", "--align")] = (
        False
    )
    align_to: Annotated[Text, _layers("LAYER", "Resample layers to this one's grid.")] = None
    nodata: Annotated[float | None, _layers("N", "One more value that means no data.")] = None
    background: Annotated[Text, _layers("N|target-group|FILE", "10,000 cells by default.")] = None
    area: Annotated[Text, _layers("FILE|DISTANCE", "The study area: polygons, or a buffer.")] = None
    bias: Annotated[Path | None, _layers("FILE", "A raster of effort that weights the draw.")] = (
        None
    )
    max_uncertainty: Annotated[Text, _cleaning("DISTANCE", "Drop less certain coordinates.")] = None
    uncertainty: Annotated[Text, _cleaning("COL", "Their uncertainty, in metres.")] = None
    duplicates: Annotated[
        Text, _cleaning("drop|keep", "Dropped for presences, kept for surveys.")
    ] = None
    time: Annotated[Text, _cleaning("COL", "Other years' records are not duplicates.")] = None
    thin: Annotated[Text, _cleaning("DISTANCE", "Keep records at least this far apart.")] = None
    max_correlation: Annotated[
        float | None, _cleaning("R", "Screen predictors by correlation.")
    ] = None
    max_vif: Annotated[float | None, _cleaning("N", "Screen them by variance inflation.")] = None

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for a `Request`."""
        arguments = asdict(self)
        arguments["align"] = arguments.pop("align_to") or self.align
        if self.background is not None and re.fullmatch(_COUNT, self.background):
            arguments["background"] = int(float(self.background.replace(",", "")))
        where: dict[str, list[str]] = {}
        for condition in self.where or ():
            if not (match := re.fullmatch(r"(.+?)(?:==?|(?=[<>]))(.*)", condition)) or match[
                1
            ].endswith("!"):
                raise InputError(f"--where is {condition!r}; it must be like COL=VALUE or COL>0.")
            where.setdefault(match[1].strip(), []).append(match[2].strip())
        return arguments | {"where": where or None}
