"""Save one model of each kind, with its predictions, for later releases to be tested against.

Run it once for a new format or model: python tests/storage/save_examples.py FOLDER
Files that are there already are left as they are.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import rangecast as rc
from rangecast.selection.names import MODELS

SMALL = {
    "rf": "rf:5",
    "brt": "brt,trees=10",
    "best-subsets": "best-subsets,runs=6,soft=0.5,keep=2",
    "ensemble": "ensemble:glm+gam+ann",
}

if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 2)).round(2), columns=["temp", "rain"])
    table = table.assign(soil=rng.choice(["clay", "loam"], 120), basin=np.arange(120) % 6)
    table["count"] = rng.poisson(
        np.exp(table["temp"] - table["rain"] ** 2 + (table["soil"] == "clay"))
    )
    table["seen"] = table["count"] > 0
    table[["x", "y"]] = rng.uniform(1, 9, (120, 2))
    listing = folder / "predictions.csv"
    new = (
        pd.read_csv(listing)
        if listing.exists()
        else table[["temp", "rain", "soil"]].head(12).copy()
    )
    for name, entry in MODELS.items():
        for family, response in (("binomial", "seen"), ("poisson", "count"))[
            : 2 if entry.regressor else 1
        ]:
            if not (path := folder / f"{name}-{family}.rangecast").exists():
                asked = {"response": response, "family": family, "group": "basin"}
                sites = rc.read_sites(table, predictors="temp,rain,soil", **asked)
                model = rc.fit(sites, SMALL.get(name, name)).model
                new[model.save(path).stem] = model.predict(new)
    new.to_csv(listing, index=False)
