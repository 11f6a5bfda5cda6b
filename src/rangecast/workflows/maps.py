"""The result of `predict_map`."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import rasterio

from rangecast.arrays import Floats
from rangecast.errors import InputError, listed
from rangecast.mapping.geotiff import read_map, read_tags
from rangecast.mapping.projection import AREAS, TOTALS
from rangecast.report.page import Sheet, render_snippet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RICHNESS = "richness"
_EXPLAINED = ("threshold", "spread", "limiting_predictor", "applicable", "change")
_MOST_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Maps:
    """GeoTIFFs with named bands, of which the first is the prediction.

    Attributes
    ----------
    files : dict
        The path of each map by (species, scenario). A lone model and the baseline have empty
        names, and the sum over species is called "richness".
    reused : int
        How many were there already, from the same inputs.
    """

    files: dict[tuple[str, str], Path]
    reused: int
    _sources: dict[str, Any]
    _unit: str
    _folder: "TemporaryDirectory[str] | None"

    def __repr__(self) -> str:
        return str(self.sheets()[0].cells.to_string(index=False))

    def _repr_html_(self) -> str:
        return render_snippet({}, self.sheets())

    @property
    def areas(self) -> pd.DataFrame:
        """The area that is mapped, outside the training range, and in any other class asked for.

        It is in km², or in the square of the map's unit if there is no coordinate system.
        """
        rows = [
            {"species": species, "scenario": scenario or "baseline"}
            | json.loads(read_tags(path)[TOTALS])
            for (species, scenario), path in self.files.items()
        ]
        table = pd.DataFrame(rows, columns=["species", "scenario", *AREAS])
        table = table.dropna(axis=1, how="all").assign(unit=self._unit)
        return table if table["species"].any() else table.drop(columns="species")

    def read(self, band: str = "", scenario: str = "", species: str = "") -> Floats:
        """One band, by default the first, with NaN for no data."""
        path, names = self._bands(species, scenario)
        if band and band not in names:
            raise InputError(f"There is no band {band!r}. The map has: {listed(names)}.")
        return read_map(path, band=names.index(band) + 1 if band else 1)

    def to_xarray(self, scenario: str = "", species: str = "") -> Any:
        """A Dataset with a variable for each band, on the coordinates of any xarray input."""
        import xarray as xr

        path, names = self._bands(species, scenario)
        with rasterio.open(path) as raster:
            step, crs, attributes = raster.transform, raster.crs, raster.tags()
            x = step.c + step.a * (np.arange(raster.width) + 0.5)
            y = step.f + step.e * (np.arange(raster.height) + 0.5)
        bands = {name: (("y", "x"), read_map(path, band=n)) for n, name in enumerate(names, 1)}
        maps = xr.Dataset(bands, {"y": y, "x": x}, attributes)
        own = dict(getattr(self._sources[scenario], "indexes", {}))
        for axis, centres in (("y", y), ("x", x)):
            # Latitude first on a square grid whose axes are alike, as such data mostly is.
            for name, index in own.items():
                if _same_centres(index, centres):
                    maps = maps.reindex({axis: own.pop(name).to_numpy()}, method="nearest")
                    maps = maps.rename({axis: f"{name} "})
                    break
        maps = maps.rename({name: str(name).strip() for name in maps.dims})
        if crs:
            maps.coords["spatial_ref"] = ((), 0, {"crs_wkt": crs.to_wkt()})
            for band in maps.data_vars.values():
                band.attrs["grid_mapping"] = "spatial_ref"
        return maps

    def figure(self, scenario: str = "", species: str = "") -> "Figure":
        """All the bands of a map, as a Matplotlib figure."""
        from rangecast.report.map_figures import bands_figure

        return bands_figure(self._bands(species, scenario)[0])

    def sheets(self) -> list[Sheet]:
        """The areas as they are printed, with what the bands mean."""
        areas = self.areas.drop(columns="unit")
        cells = areas.head(_MOST_SHOWN).map(_area_text)
        notes = [f"{len(areas) - len(cells):,} more are in areas.csv."] * (len(areas) > len(cells))
        if "species" not in areas:
            tags = {k: v for path in self.files.values() for k, v in read_tags(path).items()}
            notes += [f"{name}: {tags[name]}." for name in _EXPLAINED if name in tags]
            if len(areas) > 1 and "threshold" in tags and "change" not in tags:
                notes.append("No change is mapped, since the scenarios are on another grid.")
        notes += _unlike_extents(self.areas)
        return [
            Sheet(f"Areas in {self._unit}", cells, notes, text_columns=1 + ("species" in areas))
        ]

    def _bands(self, species: str, scenario: str) -> tuple[Path, list[str]]:
        everyone = dict.fromkeys(name for name, _ in self.files)
        species = species or (RICHNESS if RICHNESS in everyone else "")
        if (species, scenario) not in self.files:
            raise InputError(
                f"There is no map of the species {species!r} in the scenario {scenario!r}. The "
                f"species are {listed(map(repr, everyone))}, and the scenarios "
                f"{listed(map(repr, self._sources))}."
            )
        with rasterio.open(self.files[species, scenario]) as raster:
            return self.files[species, scenario], list(raster.descriptions)


def _same_centres(index: pd.Index, centres: Floats) -> bool:
    if len(index) != len(centres) or index.dtype.kind not in "fiu":
        return False
    tolerance = np.ptp(centres) / len(centres) / 100
    return bool(np.abs(np.sort(index) - np.sort(centres)).max() <= tolerance)


def _unlike_extents(areas: pd.DataFrame) -> list[str]:
    """Cells that a scenario lacks would pass for lost range, if presence alone were compared."""
    if "loss" not in areas:
        return []
    mapped = areas.groupby("scenario", sort=False)["mapped"].sum()
    changed = mapped[areas.dropna(subset="loss")["scenario"].unique()]
    return [
        f"{name} has data for {area / mapped.iloc[0]:.1%} as much area as the baseline, so read "
        "change from gain and loss, not from presence."
        for name, area in changed.items()
        if abs(area - mapped.iloc[0]) > mapped.iloc[0] / 1000
    ]


def _area_text(cell: str | float) -> str:
    if isinstance(cell, str):
        return cell
    return "" if np.isnan(cell) else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
