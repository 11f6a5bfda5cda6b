"""What the names of a table's columns say of its source, and so of what the columns mean."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Mask
from rangecast.data.tables import Table, plain_name, unused_name

_WGS84 = "EPSG:4326"
# Numbers under these names are counts of species; under the codes they stand for species.
_SPECIES_NAMES = (
    *("species", "scientificname", "speciesname", "sciname", "latinname", "binomial"),
    *("taxon", "taxonname", "taxa", "spec", "sp", "spp", "especie", "espèce", "soort"),
)
_SPECIES_CODES = ("spid", "speciesid", "speciescode", "spcode", "sppcode", "specieskey", "taxonid")
_COMMON_NAMES = ("commonname", "vernacularname")
_NOT_WILD = {"livingspecimen": "living-collection specimen", "fossilspecimen": "fossil specimen"}


def with_layout(table: Table) -> Table:
    """The table with all that its header says, besides what its geometry has said already."""
    table = _with_species(table)
    if _find(table, "occurrencestatus", "basisofrecord", "gbifid"):
        table = _darwin_core(table)
    elif _find(table, "coordinatesobscured", "captivecultivated", "geoprivacy", "qualitygrade"):
        table = _inaturalist(table)
    uncertainty = _find(
        table, "coordinateuncertaintyinmeters", "positionalaccuracy", "publicpositionalaccuracy"
    )
    return _knowing(table, uncertainty=uncertainty)


def _with_species(table: Table) -> Table:
    if [plain_name(name).lstrip("#") for name in table.names[:2]] == ["id", "label"] and (
        _find(table, "long", "abundance")
    ):
        return _knowing(table, species=table.names[1])  # openModeller
    for usual in (*_SPECIES_NAMES, *_SPECIES_CODES, *_COMMON_NAMES):
        name = _find(table, usual)
        if name and (usual in _SPECIES_CODES or table.column(name, "the species").holds_names()):
            return _with_genus(table, name)
    return table


def _with_genus(table: Table, species: str) -> Table:
    """Join genus and epithet where Parus major would otherwise be pooled with Plantago major."""
    if genus := _find(table, "genus"):
        genera, epithets = (
            pd.Series(table.column(name, "the species").labels()) for name in (genus, species)
        )
        if (genera.groupby(epithets, observed=True).nunique() > 1).any():
            species = unused_name("genus and species", table.names)
            table = _with_column(
                table, species, genera.astype("str") + " " + epithets.astype("str")
            )
    return _knowing(table, species=species)


def _darwin_core(table: Table) -> Table:
    reasons = {
        reason: _cells_are(table, "basisofrecord", basis) for basis, reason in _NOT_WILD.items()
    }
    status = _find(table, "occurrencestatus")
    nobody = np.zeros(len(table.rows), dtype=bool)
    if count := _find(table, "individualcount"):
        nobody = table.column(count, "absences").means_absent()
    if status is None:
        status = unused_name("occurrenceStatus", table.names)
        table = _with_column(table, status, pd.Categorical.from_codes(nobody - 1, ["ABSENT"]))
    column = table.column(status, "absences")
    absent, labels = column.means_absent(), column.labels()
    stated = labels.notna()
    reasons["present, but individualCount is 0"] = nobody & stated & ~absent
    reasons["occurrence is doubtful or excluded"] = _cells_are(
        table, "occurrencestatus", "doubtful", "excluded"
    )
    # In Darwin Core, a record that does not say otherwise is a presence.
    if not stated.all() or (nobody & ~absent).any():
        labels = labels.set_categories(labels.categories.union(["ABSENT", "PRESENT"]))
        labels[~stated] = "PRESENT"
        labels[nobody & ~absent] = "ABSENT"
        table = _with_column(table, status, labels)
    table = _with_degrees(table, "decimallongitude", "decimallatitude")
    return _with_unfit(_knowing(table, absent=status), reasons)


def _inaturalist(table: Table) -> Table:
    obscured = _cells_are(table, "coordinatesobscured", "true", "t", "1", "yes")
    for privacy in ("geoprivacy", "taxongeoprivacy"):
        obscured |= _cells_are(table, privacy, "obscured", "private")
    captive = _cells_are(table, "captivecultivated", "true", "t", "1", "yes")
    reasons = {"captive or cultivated": captive, "coordinates are obscured": obscured}
    return _with_unfit(_with_degrees(table, "longitude", "latitude"), reasons)


def _with_degrees(table: Table, longitude: str, latitude: str) -> Table:
    x, y = _find(table, longitude), _find(table, latitude)
    if x is None or y is None or table.layout.coordinates is not None:
        return table
    return _knowing(table, coordinates=(x, y), crs=_WGS84)


def _with_unfit(table: Table, reasons: Mapping[str, Mask]) -> Table:
    codes = np.select(list(reasons.values()), list(np.arange(len(reasons), dtype=np.int8)), -1)
    name = unused_name("unfit", [*table.names, *table.unread])
    table = _with_column(table, name, pd.Categorical.from_codes(codes, list(reasons)))
    return _knowing(table, unfit=name)


def _cells_are(table: Table, usual: str, *values: str) -> Mask:
    """Which cells of a column, if the table has it, are one of these values in plain spelling."""
    if (name := _find(table, usual)) is None:
        return np.zeros(len(table.rows), dtype=bool)
    labels = table.column(name, "cleaning").labels()
    matches = [plain_name(label) in values for label in labels.categories]
    return np.asarray(np.array([*matches, False])[labels.codes])


def _find(table: Table, *usual: str) -> str | None:
    """The column with the first of these plain names that the table has."""
    names = {plain_name(name).replace(".", ""): name for name in reversed(table.names)}
    return next((names[name] for name in usual if name in names), None)


def _with_column(table: Table, name: str, values: object) -> Table:
    cells = table.cells.copy(deep=False)
    cells[name] = values
    return replace(table, cells=cells)


def _knowing(table: Table, **facts: Any) -> Table:
    return replace(table, layout=replace(table.layout, **facts))
