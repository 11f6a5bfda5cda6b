"""Best subsets on the South American layers: the whole command, and maps beside only reading."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from garp import ALGORITHMS, openmodeller_seconds

import rangecast as rc
from rangecast.mapping.geotiff import map_writer
from rangecast.models import GARP
from rangecast.selection import BestSubsets

RECORDS = harness.shared() / "data" / "south-america" / "heteromys_anomalus.csv"
LAYERS = RECORDS.parent / "layers"
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 2**20 if sys.platform == "darwin" else 2**10
print(used.ru_utime + used.ru_stime, used.ru_maxrss / unit)
"""


def command_cost(folder):
    """The CPU seconds and peak megabytes of the default command, from start-up to the report."""
    command = [Path(sys.executable).with_name("rangecast"), "best-subsets", RECORDS]
    command += ["--layers", LAYERS, "--categorical", "ecoreg", "--jobs", "1"]
    # An installation keeps Python's bytecode, even if this environment does not.
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    costs = [
        subprocess.check_output(
            [sys.executable, "-c", MEASURE, *command, "--out", folder / f"run-{repeat}"],
            env=os.environ | settings,
        ).split()
        for repeat in range(3)
    ]
    seconds, megabytes = np.array(costs[1:], dtype=float).T
    return seconds.min(), megabytes.max()


def whole_command(folder):
    seconds, megabytes = command_cost(folder)
    rows = [{"program": "rangecast: 1,000 runs, maps and report", "seconds": seconds}]
    records = pd.read_csv(RECORDS)[["LONG", "LAT"]]
    for algorithm in ALGORITHMS:
        peer = openmodeller_seconds(records, sorted(LAYERS.glob("*.tif")), algorithm)
        if peer is not None:
            rows.append({"program": f"openModeller {algorithm}: 20 models", "seconds": 20 * peer})
    harness.show("Heteromys on 14 layers of 1,592 x 1,212 cells", rows)
    print(f"Peak memory of rangecast: {megabytes:,.0f} MB")


def maps(folder):
    names = [path.stem for path in sorted(LAYERS.glob("*.tif")) if path.stem != "ecoreg"]
    sites = rc.read_sites(RECORDS, layers=LAYERS, predictors=names)
    layers = sites.layers

    def draw(predict):
        with map_writer(folder / "map.tif", layers.grid, ["prediction"]) as writer:
            for window in layers.windows():
                positions, values = layers.valid_cells(window)
                if len(positions):
                    writer.write(window, positions, predict(values))

    programs = {"read the layers and write one band": lambda values: values[:, 0]}
    for name, model in (("one GARP", GARP), ("best subset of 100", BestSubsets)):
        fitted = model(random_state=0).fit(sites.predictors, sites.response, background=True)
        programs[name] = fitted.predict_encoded
    rows = [
        {"program": name, "seconds": harness.cpu_seconds(lambda use=predict: draw(use), 3)[0]}
        for name, predict in programs.items()
    ]
    harness.show("A map from the 13 continuous layers", rows)


if __name__ == "__main__":
    harness.use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        whole_command(Path(scratch))
        maps(Path(scratch))
