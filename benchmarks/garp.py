"""GARP on one core: single models beside openModeller's two, and tables of other sizes."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import rasterio

from rangecast.models.garp import GARP, tally

ALGORITHMS = ("DG_GARP", "GARP")


def openmodeller_seconds(records, layers, algorithm="DG_GARP", repeats=5):
    """openModeller's CPU seconds for one model, or None if `om_console` is missing or fails.

    `records` holds longitudes and latitudes in two columns, and `layers` are raster files. The
    request asks for no statistics and no map. The time of the same request cut to one generation
    is taken off, so start-up, reading the layers and drawing the sample all go uncounted, although
    our own time includes the sample. A run's length varies, so each time is a median.
    """
    if not harness.found("om_console"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        rows = [f"{k}\tspecies\t{x}\t{y}\t1\n" for k, (x, y) in enumerate(np.asarray(records), 1)]
        Path(folder, "records.txt").write_text("#id\tlabel\tlong\tlat\tabundance\n" + "".join(rows))
        try:
            full, idle = (
                np.median([_run(Path(folder), layers, algorithm, cap) for _ in range(repeats)])
                for cap in (400, 1)
            )
        except RuntimeError as error:
            print(f"Peer failed: om_console: {error}")
            return None
    return float(full - idle)


def _run(folder, layers, algorithm, generations):
    paths = [Path(layer).resolve() for layer in layers]
    model = folder / "model.xml"
    model.unlink(missing_ok=True)
    lines = [
        f"Occurrences source = {folder / 'records.txt'}",
        "Occurrences group = species",
        f"WKT Coord System = {rasterio.CRS.from_epsg(4326).to_wkt()}",
        *(f"Map = {path}" for path in paths),
        f"Mask = {paths[0]}",
        "Confusion matrix = false",
        "AUC = false",
        f"Output model = {model}",
        f"Algorithm = {algorithm}",
        f"Parameter = MaxGenerations {generations}",
        "Parameter = ConvergenceLimit 0.01",
        "Parameter = PopulationSize 50",
        "Parameter = Resamples 2500",
    ]
    if algorithm == "DG_GARP":
        lines += ["Parameter = MutationRate 0.25", "Parameter = CrossoverRate 0.25"]
    (folder / "request.txt").write_text("\n".join(lines) + "\n")
    before = os.times()
    done = subprocess.run(
        ["om_console", "request.txt"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    after = os.times()
    if done.returncode or not model.exists():
        raise RuntimeError((done.stdout + done.stderr).strip()[-300:])
    return sum(after[2:4]) - sum(before[2:4])


def read(layers, records):
    """The records' values and the complete cells' values."""
    grids = []
    for path in layers:
        with rasterio.open(path) as layer:
            grids.append(layer.read(1, masked=True).astype(float).filled(np.nan))
            at = rasterio.transform.rowcol(layer.transform, *np.asarray(records).T)
    stack, names = np.dstack(grids), [path.stem for path in layers]
    complete = np.isfinite(stack).all(axis=2)
    return [pd.DataFrame(values, columns=names) for values in (stack[at], stack[complete])]


def fit_many(presences, background, count):
    """Some fitted models, and the CPU seconds of one, through the public class."""
    X = pd.concat([presences.dropna(), background], ignore_index=True).copy()
    y = (np.arange(len(X)) < len(X) - len(background)).astype(int)

    def fit(seeds):
        return [GARP(random_state=seed).fit(X, y, background=True) for seed in seeds]

    fit([0])
    start = time.process_time()
    models = fit(range(count))
    return models, (time.process_time() - start) / count


def share_present(models, X):
    return tally(models, X, np.full(len(X), 1 / len(X)), np.zeros(len(models), bool))[2]


def single_models():
    layers = sorted((harness.shared() / "data" / "bradypus" / "layers").glob("bio[0-9]*.tif"))
    records = pd.read_csv(harness.shared() / "reference" / "bradypus_split.csv")
    train = records["set"] == "train"
    values, cells = read(layers, records[["lon", "lat"]])
    models, seconds = fit_many(values[train], cells, 1000)
    rows = [{"program": "rangecast", "seconds": seconds}]
    for algorithm in ALGORITHMS:
        peer = openmodeller_seconds(records.loc[train, ["lon", "lat"]], layers, algorithm)
        if peer is not None:
            rows.append({"program": f"openModeller {algorithm}", "seconds": peer})
    harness.show("One model of Bradypus on 8 layers", rows)
    omission, area = 1 - share_present(models, values[~train]), share_present(models, cells)
    print(
        f"1,000 models: test omission {omission.mean():.3f}, area {area.mean():.3f}, "
        f"r {np.corrcoef(omission, area)[0, 1]:.2f}"
    )


def other_sizes():
    print()
    for n_rows, n_layers in ((50, 8), (100_000, 8), (10_000, 30)):
        cells = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_layers)))
        _, seconds = fit_many(cells[cells[0] + cells[1] > 1][:100], cells, 50)
        print(f"{n_rows:,} rows, {n_layers} layers: {1000 * seconds:.1f} ms a model")


if __name__ == "__main__":
    harness.use_one_core()
    single_models()
    other_sizes()
