"""The whole table on the brook trout: against the R workflow, and on one core against two."""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import TROUT_PREDICTORS, command_cost, cpu_seconds, run_r, shared, show, use_one_core

import rangecast as rc

RECORDS = shared() / "data" / "brook-trout" / "sites.csv.gz"


def against_r(folder):
    sites = rc.read_sites(RECORDS, response="pres", predictors=TROUT_PREDICTORS, group="huc10")
    models = {"glmm": "glmm:quadratic"} | {m: m for m in ("ann:6", "ann:12", "ann:18", "rf")}
    seconds, result = cpu_seconds(lambda: rc.assess(sites, models, repeats=1, jobs=1), repeats=1)
    print(result.table().round(3))
    folds = result.folds.join(sites.predictors).assign(group=sites.groups["huc10"].cat.codes)
    folds.to_csv(folder / "folds.csv", index=False)
    rows = [{"program": "rangecast", "seconds": seconds}]
    if peer := run_r("table.R", folder / "folds.csv", ",".join(TROUT_PREDICTORS)):
        peer = pd.DataFrame(peer)
        print(peer.pivot_table("auc", "model", "design", sort=False).round(3))
        rows.append({"program": "glmmTMB + nnet + ranger", "seconds": peer["seconds"].sum()})
    show("The table, one repeat, fixed GLMM terms, the same folds (CPU seconds)", rows)


def across_cores(folder):
    rows = []
    for jobs in (2, 1):
        command = [
            *("-m", "rangecast", "assess", RECORDS, "--response", "pres"),
            *("--group", "huc10", "--predictors", ",".join(TROUT_PREDICTORS)),
            *("--jobs", str(jobs), "--out", folder / str(jobs)),
        ]
        rows.append({"program": f"--jobs {jobs}", **command_cost(*command)})
    show("The default command, start to finish (wall seconds)", rows)
    one, two = ((folder / jobs / "predictions.csv").read_bytes() for jobs in "12")
    print("Identical predictions:", one == two)


if __name__ == "__main__":
    use_one_core()
    with tempfile.TemporaryDirectory() as name:
        across_cores(Path(name))
        if "--no-r" not in sys.argv:
            against_r(Path(name))
