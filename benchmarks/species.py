"""The cost of a species: each region of the NCEAS data in one command, and again when finished."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import command_cost, shared
from nceas import CATEGORICAL, PREDICTORS

if __name__ == "__main__":
    rows = []
    for region, predictors in PREDICTORS.items():
        data = shared() / "data" / "nceas" / region
        with TemporaryDirectory() as out:
            command = ["-m", "rangecast", "fit", data / "po.csv.gz", "--species", "spid"]
            command += ["--background", data / "bg.csv.gz", "--predictors", predictors]
            command += ["--categorical", CATEGORICAL[region], "--out", out]
            first, again = command_cost(*command), command_cost(*command)
            done = (pd.read_csv(Path(out, "species.csv"))["status"] == "done").sum()
            size = sum(path.stat().st_size for path in Path(out).rglob("*")) / 2**20
        row = {"region": region, "species": done, "seconds": first["seconds"]}
        rows.append(row | {"seconds again": again["seconds"], "MB of disk a species": size / done})
    print(pd.DataFrame(rows).round(2).to_string(index=False))
