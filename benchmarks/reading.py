"""Reading and cleaning 100,000 and 1,000,000 records, beside plain reads of the same columns.

Each program runs in a process of its own on one core, so that its peak memory is its own.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np

SIZES = (100_000, 1_000_000)
GBIF_HEADER = """gbifID datasetKey occurrenceID kingdom phylum class order family genus species
infraspecificEpithet taxonRank scientificName verbatimScientificName
verbatimScientificNameAuthorship countryCode locality stateProvince occurrenceStatus individualCount
publishingOrgKey decimalLatitude decimalLongitude coordinateUncertaintyInMeters coordinatePrecision
elevation elevationAccuracy depth depthAccuracy eventDate day month year taxonKey speciesKey
basisOfRecord institutionCode collectionCode catalogNumber recordNumber identifiedBy dateIdentified
license rightsHolder recordedBy typeStatus establishmentMeans lastInterpreted mediaType issue"""
GBIF_COLUMNS = """gbifID species countryCode occurrenceStatus individualCount decimalLatitude
decimalLongitude coordinateUncertaintyInMeters eventDate month year basisOfRecord"""


def write_inputs(folder, n):
    """A simulated GBIF download of 50 columns, a survey of 8, and two layers of Europe."""
    import pandas as pd
    import pyarrow as pa
    import rasterio
    from pyarrow import csv

    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-10, 30, n).round(6), rng.uniform(36, 66, n).round(6)
    dates = pd.Series(pd.Timestamp("1990") + pd.to_timedelta(rng.integers(0, 12_000, n), "D"))
    ids = pd.Series(4 * 10**9 + np.arange(n)).astype("str")

    def mostly(usual, other, share):
        return pd.Series([usual, other]).take((rng.random(n) < share).astype(int)).array

    key, name = "50c9509d-22c7-4a22-a47d-8c48425ef4a7", "Parus major Linnaeus, 1758"
    ranks = ["Animalia", "Chordata", "Aves", "Passeriformes", "Paridae", "Parus", "Parus major"]
    cells = dict.fromkeys(GBIF_HEADER.split(), "")
    cells |= zip(GBIF_HEADER.split()[3:], ranks, strict=False)
    cells |= dict.fromkeys(["datasetKey", "publishingOrgKey"], key)
    cells |= dict.fromkeys(["scientificName", "verbatimScientificName"], name)
    cells |= dict.fromkeys(["taxonKey", "speciesKey"], 9705453)
    cells |= dict.fromkeys(["recordedBy", "rightsHolder"], "observer " + ids)
    cells |= {
        "gbifID": ids,
        "occurrenceID": "urn:catalog:birds:observations:" + ids,
        "catalogNumber": "OBS" + ids,
        "taxonRank": "SPECIES",
        "countryCode": mostly("SE", "FR", 0.4),
        "locality": mostly("Södra skogen, by the lake", "Forêt domaniale, 2 km N", 0.4),
        "occurrenceStatus": mostly("PRESENT", "ABSENT", 0.01),
        "individualCount": mostly("", "2", 0.4),
        "decimalLatitude": pd.Series(lat).mask(rng.random(n) < 0.02),
        "decimalLongitude": lon,
        "coordinateUncertaintyInMeters": pd.Series(rng.lognormal(4, 2, n).round(1)),
        "eventDate": dates.dt.date,
        "day": dates.dt.day,
        "month": dates.dt.month,
        "year": dates.dt.year,
        "basisOfRecord": mostly("HUMAN_OBSERVATION", "LIVING_SPECIMEN", 0.002),
        "license": "CC_BY_4_0",
        "lastInterpreted": "2025-01-25T05:54:49.226Z",
        "issue": "COORDINATE_ROUNDED;CONTINENT_DERIVED_FROM_COORDINATES",
    }
    survey = {"site": ids, "lon": lon, "lat": lat, "year": dates.dt.year}
    survey |= {"soil": mostly("clay", "sand", 0.4), "seen": rng.integers(0, 2, n)}
    survey |= {"temp": rng.normal(9, 4, n).round(2), "rain": rng.gamma(9, 90, n).round(1)}
    for kind, columns, separator in (("gbif", cells, "\t"), ("survey", survey, ",")):
        with (folder / f"{kind}.csv").open("wb") as file:
            file.write(f"{separator.join(columns)}\n".encode())
            options = csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style="none"
            )
            csv.write_csv(pa.Table.from_pandas(pd.DataFrame(columns)), file, options)
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1 / 6, 0, -10, 0, -1 / 6, 66)}
    for layer in ("temp", "rain"):
        with rasterio.open(
            folder / f"{layer}.tif", "w", "GTiff", 240, 180, 1, dtype="float32", **grid
        ) as raster:
            raster.write(rng.random((1, 180, 240), dtype="float32"))


def reader(program, kind, folder):
    path, download = folder / f"{kind}.csv", kind == "gbif"
    separator, columns = ("\t", GBIF_COLUMNS.split()) if download else (",", None)
    if program == "pyarrow":
        from pyarrow import csv

        parsing = csv.ParseOptions(delimiter=separator, quote_char=False)
        conversion = csv.ConvertOptions(include_columns=columns)
        return lambda: csv.read_csv(path, csv.ReadOptions(use_threads=False), parsing, conversion)
    if program == "polars":
        import polars

        return lambda: polars.read_csv(path, separator=separator, quote_char=None, columns=columns)
    if program == "pandas":
        import pandas as pd

        return lambda: pd.read_csv(path, sep=separator, quoting=3, usecols=columns)
    import rangecast
    from rangecast.data.formats import read_table

    if program == "rangecast, table only":
        return lambda: read_table(path).rows
    asked = {"response": "seen", "predictors": "temp,rain,soil"}
    if download:
        asked = {"layers": sorted(folder.glob("*.tif")), "max_uncertainty": "5km"}
    return lambda: rangecast.read_sites(path, **asked)


def measure(program, kind, folder):
    read = reader(program, kind, Path(folder))
    seconds, rows = harness.cpu_seconds(lambda: len(read()), repeats=3)
    # Unlike getrusage, Linux's own figure leaves out the parent's memory.
    status = Path("/proc/self/status")
    peak = (
        int(status.read_text().split("VmHWM:")[1].split()[0]) // 1024 if status.exists() else None
    )
    print(json.dumps({"program": program, "seconds": seconds, "peak MB": peak, "rows": rows}))


def batch(folder, n):
    """The cost of one species of 100 records, which should not depend on the size of the table."""
    import pandas as pd

    import rangecast

    table = pd.read_csv(folder / "survey.csv", usecols=["site", "lon", "lat"])
    table["species"] = "species " + (table["site"] % (n // 100)).astype("str")
    table.to_csv(folder / "many.csv", index=False)
    layers = sorted(folder.glob("*.tif"))
    species = rangecast.read_species(folder / "many.csv", species="species", layers=layers)
    names = list(species)[:100]
    seconds, sites = harness.cpu_seconds(lambda: [species[name] for name in names], repeats=1)
    print(
        f"\nOne of {len(species):,} species, with 10,000 background points: "
        f"{1000 * seconds / len(names):.1f} ms, {len(pickle.dumps(sites[0])) / 1e6:.2f} MB pickled"
    )


def main():
    programs = ["rangecast", "rangecast, table only"]
    programs += filter(harness.found, ["pyarrow", "polars", "pandas"])
    one_core = os.environ | harness.ONE_THREAD | {"POLARS_MAX_THREADS": "1"}
    for n in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), n)
            for kind in ("gbif", "survey"):
                commands = [[sys.executable, __file__, one, kind, folder] for one in programs]
                rows = [json.loads(subprocess.check_output(one, env=one_core)) for one in commands]
                size = Path(folder, f"{kind}.csv").stat().st_size / 1e6
                harness.show(f"{kind}: {n:,} rows, {size:,.0f} MB", rows)
            batch(Path(folder), n)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
