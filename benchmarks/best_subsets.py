"""Best subsets on the South American layers: the whole command, beside openModeller."""

import tempfile
from pathlib import Path

import harness
import pandas as pd
from garp import ALGORITHMS, openmodeller_seconds

RECORDS = harness.shared() / "data" / "south-america" / "heteromys_anomalus.csv"
LAYERS = RECORDS.parent / "layers"


def whole_command(folder):
    command = ["-m", "rangecast", "best-subsets", RECORDS, "--layers", LAYERS]
    command += ["--categorical", "ecoreg", "--jobs", "1"]
    costs = pd.DataFrame(harness.command_cost(*command, "--out", folder / n) for n in "abc")[1:]
    seconds, megabytes = costs["cpu"].min(), costs["MB"].max()
    rows = [{"program": "rangecast: 1,000 runs, maps and report", "seconds": seconds}]
    records = pd.read_csv(RECORDS)[["LONG", "LAT"]]
    for algorithm in ALGORITHMS:
        peer = openmodeller_seconds(records, sorted(LAYERS.glob("*.tif")), algorithm)
        if peer is not None:
            rows.append({"program": f"openModeller {algorithm}: 20 models", "seconds": 20 * peer})
    harness.show("Heteromys on 14 layers of 1,592 x 1,212 cells", rows)
    print(f"Peak memory of rangecast: {megabytes:,.0f} MB")


if __name__ == "__main__":
    harness.use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        whole_command(Path(scratch))
