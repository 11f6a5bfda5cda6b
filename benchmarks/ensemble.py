"""The whole default ensemble beside elapid's Maxent alone: one fit and one prediction, one core."""

import warnings
from functools import partial

import harness
import numpy as np
import pandas as pd
from maxent import bradypus

from rangecast.metrics import auc
from rangecast.selection import Ensemble


def ours(X, y, new):
    return Ensemble(random_state=0).fit(X, y, background=True).predict_proba(new)[:, 1]


def elapids(X, y, new):
    import elapid

    model = elapid.MaxentModel(feature_types=["linear", "quadratic", "product", "hinge"])
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
        return np.ravel(model.predict(new))


def compare(title, X, y, programs):
    """Time a fit to all rows; score a second fit on the third of the rows that it did not see."""
    held = np.arange(len(y)) % 3 == 0
    rows = []
    for name, program in programs.items():
        seconds, _ = harness.cpu_seconds(partial(program, X, y, X), repeats=2)
        score = auc(y[held], program(X[~held], y[~held], X[held]))
        rows.append({"program": name, "seconds": seconds, "held-out AUC": score})
    harness.show(f"{title}: {int(y.sum()):,} presences, {int((y == 0).sum()):,} background", rows)


def time_a_map(X, y):
    model = Ensemble(random_state=0).fit(X, y, background=True)
    cells = X[np.random.default_rng(0).integers(len(X), size=1_000_000)]
    rows = [
        {"program": name, "seconds": harness.cpu_seconds(partial(one.predict_proba, cells), 1)[0]}
        for name, one in ({"rangecast ensemble": model} | model.members_).items()
    ]
    harness.show("Predicting a million cells", rows)


def simulated(n_presences, n_background, n_predictors):
    X = np.random.default_rng(0).normal(size=(n_presences + n_background, n_predictors))
    X[:n_presences, :3] = 0.5 + 0.6 * X[:n_presences, :3]
    y = (np.arange(len(X)) < n_presences).astype(int)
    return pd.DataFrame(X).add_prefix("x"), y


def main():
    harness.use_one_core()
    alone = {"rangecast ensemble": ours}
    both = alone | ({"elapid Maxent": elapids} if harness.found("elapid") else {})
    compare("Bradypus", *bradypus(10_000), both)
    table = pd.read_csv(harness.shared() / "reference" / "bradypus.csv")
    X = table.drop(columns=["presence", "lon", "lat"]).astype({"biome": "category"})
    compare("Bradypus with biomes", X, table["presence"].to_numpy(), both)
    compare("Simulated, 6 predictors", *simulated(10, 40, 6), both)
    compare("Simulated, 8 predictors", *simulated(1000, 100_000, 8), alone)
    compare("Simulated, 30 predictors", *simulated(100, 10_000, 30), alone)
    time_a_map(*bradypus(10_000))


if __name__ == "__main__":
    main()
