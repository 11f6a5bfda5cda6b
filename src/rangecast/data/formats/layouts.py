"""What the names of a table's columns say of its source, and so of what the columns mean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Mask
from rangecast.data.tables import Table, bare_name, plain_name, unused_name

_WGS84 = "EPSG:4326"
# Numbers under these names are counts of species; under the codes they stand for species.
_SPECIES_NAMES = (
    *("species", "scientificname", "speciesname", "sciname", "latinname", "binomial"),
    *("taxon", "taxonname", "taxa", "spec", "sp", "spp", "especie", "espèce", "soort"),
    *("scientific", "scntfcn", "acceptedscientificname", "acceptedname", "taxonspeciesname"),
    *("speciesscientificname", "genusspecies", "spname", "sppname", "especies", "espécie"),
    *("espece", "specie", "artname", "nombrecientifico", "nomscientifique"),
)
# These name many things, so they count only if their cells look like Parus major.
_VAGUE_NAMES = ("name", "latin", "art", "organism", "label")
_BINOMIAL = r"[A-Z][a-z]+[ _][a-z-]{3,}(?:[ _].*)?"
_SPECIES_CODES = ("spid", "speciesid", "speciescode", "spcode", "sppcode", "specieskey", "taxonid")
_COMMON_NAMES = ("commonname", "vernacularname")
# Darwin Core's terms, then as GDAL and sf shorten them for a shapefile.
_STATUS = ("occurrencestatus", "occurren1", "occrrns")
_COUNT = ("individualcount", "individual", "indvdlc")
_BASIS = ("basisofrecord", "basisofrec", "bssofrc")
_YES = ("true", "t", "1", "yes")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "totaal", "summe")


def with_layout(table: Table) -> Table:
    """The table with all that its header says, besides what its geometry has said already."""
    table, reasons = _without_totals(table)
    table = _with_species(table)
    if _find(table, "occurrencestatus", "basisofrecord", "gbifid"):
        table, conflicts = _with_status(table)
        table = _with_degrees(table, "decimallongitude", "decimallatitude")
        reasons |= conflicts | _unfit_specimens(table)
    elif _find(table, "coordinatesobscured", "captivecultivated", "geoprivacy", "qualitygrade"):
        table = _with_degrees(table, "longitude", "latitude")
        reasons |= _unfit_observations(table)
    table = _with_unfit(table, {why: rows for why, rows in reasons.items() if rows.any()})
    uncertainty = _find(
        table, "coordinateuncertaintyinmeters", "positionalaccuracy", "publicpositionalaccuracy"
    )
    return _knowing(table, uncertainty=uncertainty)


def _without_totals(table: Table) -> tuple[Table, dict[str, Mask]]:
    """Mark a last row of totals, and blank its label, which is neither a species nor a number."""
    last = table.cells.iloc[-1].dropna()
    if not len(last) or str(last.iloc[0]).strip(" :").lower() not in _TOTALS:
        return table, {}
    name, label = last.index[0], last.iloc[0]
    if table.names.count(name) > 1 or (marks := table.cells[name].isin([label])).sum() > 1:
        return table, {}
    table = _with_column(table, name, table.cells[name].mask(marks))
    return table, {"a row of totals": marks.to_numpy()}


def _with_species(table: Table) -> Table:
    for usual in (*_SPECIES_NAMES, *_SPECIES_CODES, *_COMMON_NAMES):
        name = _find(table, usual)
        if name and (usual in _SPECIES_CODES or table.column(name, "the species").holds_names()):
            return _with_genus(table, name)
    if (epithet := _find(table, "specificepithet", "epithet")) is not None:
        return _with_genus(table, epithet)
    if _find(table, "id") and _find(table, "long") and _find(table, "abundance"):
        return _knowing(table, species=_find(table, "label"))  # openModeller
    for name in filter(None, (_find(table, usual) for usual in _VAGUE_NAMES)):
        column = table.column(name, "the species")
        if column.holds_names() and column.labels().categories.str.fullmatch(_BINOMIAL).all():
            return _knowing(table, species=name)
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


def _with_status(table: Table) -> tuple[Table, dict[str, Mask]]:
    """Darwin Core's status, by which a count of 0 is no presence, and the rows where they clash."""
    nobody = np.zeros(len(table.rows), dtype=bool)
    if count := _find(table, *_COUNT):
        nobody = table.column(count, "absences").means_absent()
    if (status := _find(table, *_STATUS)) is None:
        status = unused_name("occurrenceStatus", table.names)
        labels = pd.Categorical.from_codes(nobody.astype(np.int8), ["PRESENT", "ABSENT"])
        return _knowing(_with_column(table, status, labels), absent=status), {}
    column = table.column(status, "absences")
    if (unsaid := nobody & ~column.means_absent()).any():
        labels = column.labels()
        conflicts = unsaid & labels.notna()
        labels = labels.set_categories(labels.categories.union(["ABSENT"])).copy()
        labels[unsaid] = "ABSENT"
        table = _knowing(_with_column(table, status, labels), absent=status)
        return table, {"present, but individualCount is 0": conflicts}
    return _knowing(table, absent=status), {}


def _unfit_specimens(table: Table) -> dict[str, Mask]:
    return {
        "living-collection specimen": _cells_are(table, _BASIS, "livingspecimen"),
        "fossil specimen": _cells_are(table, _BASIS, "fossilspecimen"),
        "occurrence is doubtful or excluded": _cells_are(table, _STATUS, "doubtful", "excluded"),
    }


def _unfit_observations(table: Table) -> dict[str, Mask]:
    obscured = _cells_are(table, ["coordinatesobscured"], *_YES)
    for privacy in ("geoprivacy", "taxongeoprivacy"):
        obscured |= _cells_are(table, [privacy], "obscured", "private")
    captive = _cells_are(table, ["captivecultivated"], *_YES)
    return {"captive or cultivated": captive, "coordinates are obscured": obscured}


def _with_degrees(table: Table, longitude: str, latitude: str) -> Table:
    x, y = _find(table, longitude), _find(table, latitude)
    if x is None or y is None or table.layout.coordinates is not None:
        return table
    # GBIF converts to WGS 84, but a publisher's own file may have any datum.
    certain = _find(table, "gbifid") or not _find(table, "geodeticdatum")
    return _knowing(table, coordinates=(x, y), crs=_WGS84 if certain else None)


def _with_unfit(table: Table, reasons: Mapping[str, Mask]) -> Table:
    if not reasons:
        return table
    codes = np.select(list(reasons.values()), list(np.arange(len(reasons), dtype=np.int8)), -1)
    name = unused_name("unfit", table.all_names)
    table = _with_column(table, name, pd.Categorical.from_codes(codes, list(reasons)))
    return _knowing(table, unfit=name)


def _cells_are(table: Table, usual: Sequence[str], *values: str) -> Mask:
    """Which cells of a column, if the table has it, are one of these values in plain spelling."""
    if (name := _find(table, *usual)) is None:
        return np.zeros(len(table.rows), dtype=bool)
    labels = table.column(name, "cleaning").labels()
    matches = [plain_name(label) in values for label in labels.categories]
    return np.asarray(np.array([*matches, False])[labels.codes])


def _find(table: Table, *usual: str) -> str | None:
    """The column with the first of these plain names that the table has."""
    names = {bare_name(name): name for name in reversed(table.names)}
    return next((names[name] for name in usual if name in names), None)


def _with_column(table: Table, name: str, values: object) -> Table:
    cells = table.cells.copy(deep=False)
    cells[name] = values
    return replace(table, cells=cells)


def _knowing(table: Table, **facts: Any) -> Table:
    return replace(table, layout=replace(table.layout, **facts))
