"""Every command on small, usual and tenfold inputs, from the command line and from Python.

The inputs are simulated. The wide one has 30 predictors, two of them with 40 categories, and a rare
species. Give the names of some cases to run only those.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import command_cost
from typer.testing import CliRunner

from rangecast.cli.commands import app

CASES = {"50": (50, 6), "5000": (5_000, 6), "50000": (50_000, 6), "wide": (5_000, 30)}
LIBRARIES = (
    "import jinja2, matplotlib.figure, numba, pandas, pyarrow.csv, pyproj, scipy.stats, "
    "sklearn.model_selection, typer"
)


def survey(n_sites, n_predictors):
    rng = np.random.default_rng(0)
    places = rng.uniform((5, 40), (15, 50), (n_sites, 2))
    waves = np.sin(places @ rng.normal(0, 0.6, (2, n_predictors)) + rng.random(n_predictors))
    table = pd.DataFrame(waves + rng.normal(0, 0.4, waves.shape)).add_prefix("v").round(4)
    chance = 2 * table["v0"] - 2 * table["v1"] ** 2 + table["v2"] + rng.logistic(size=n_sites)
    if wide := n_predictors > 20:
        for name in table.columns[-2:]:
            table[name] = [f"class {code}" for code in rng.integers(0, 40, n_sites)]
    seen = chance > chance.quantile(0.99 if wide else 0.6)
    return table.assign(lon=places[:, 0], lat=places[:, 1], seen=seen * 1)


def commands(folder, n_sites, n_predictors):
    table = survey(n_sites, n_predictors)
    table.to_csv(sites := folder / "sites.csv", index=False)
    reading = [sites, "--response", "seen", "--predictors", ",".join(table.columns[:-3])]
    return {
        "folds": ["folds", *reading],
        "assess": ["assess", *reading, "--repeats", "1"],
        "best-subsets": ["best-subsets", *reading, "--soft", "0.5"],
        "fit": ["fit", *reading],
        "fit, selecting": ["fit", *reading, "--model", "glm", "--model", "rf:50/100"],
        "predict": ["predict", folder / "fit", sites],
    }


def in_python(arguments):
    """The same calls in a process that has imported and loaded everything already."""
    start = time.perf_counter()
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    return time.perf_counter() - start


def least(*arguments):
    return min(command_cost(*arguments)["seconds"] for _ in range(5))


if __name__ == "__main__":
    print(f"rangecast --help: {least('-m', 'rangecast', '--help'):.2f} s")
    print(f"Importing Typer and Rich: {least('-c', 'import typer, rich.console'):.2f} s")
    print(f"Importing the libraries of a run: {least('-c', LIBRARIES):.2f} s")
    for case in sys.argv[1:] or CASES:
        with TemporaryDirectory() as name:
            rows = {}
            for label, arguments in commands(Path(name), *CASES[case]).items():
                out = Path(name, "predictions.csv" if label == "predict" else label)
                arguments = [*arguments, "--out", out]
                if case == "50":
                    in_python(arguments)  # The first use loads each kernel.
                rows[label] = {"python": in_python(arguments)}
                rows[label] |= command_cost("-m", "rangecast", *arguments)
        print(f"\n{case} sites\n{pd.DataFrame(rows).T.round(2).to_string()}", flush=True)
