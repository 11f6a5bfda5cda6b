"""One binomial GAM fit and prediction beside mgcv and pyGAM, on one core.

Every predictor has a smooth of 10 knots. mgcv's `gam` fits the same model by the same criterion,
its `bam` is the discrete approximation, and pyGAM's smoothness is fixed. `gap` is the greatest
difference from rangecast in a fitted probability. Run with --quick for the Swiss trees alone.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss

from rangecast.models import GAM, GLM, Lasso, Maxent


def simulated(n_rows, n_predictors):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_predictors))).add_prefix("x")
    eta = X.x0 - 0.5 * X.x0**2 + np.sin(2 * X.x1)
    return X, (rng.random(n_rows) < expit(eta)).astype(int)


def inputs():
    """Each case's title, its data, and the R peers that can finish it in reasonable time."""
    swiss = harness.swiss()
    yield "Swiss trees", (swiss[harness.SWISS_PREDICTORS], swiss.presence), ["bam", "gam"]
    if "--quick" not in sys.argv:
        yield "Simulated, small", simulated(50, 2), ["bam", "gam"]
        yield "Simulated, ten times the rows", simulated(100_000, 6), ["bam"]
        yield "Simulated, wide", simulated(10_000, 30), ["bam"]


def timed(program, work, repeats):
    seconds, fitted = harness.cpu_seconds(work, repeats)
    return {"program": program, "seconds": seconds, "fitted": fitted}


def pygam(X, y):
    from pygam import LogisticGAM

    return LogisticGAM(n_splines=10).fit(X, y).predict_proba(X)


def compare(X, y, r_peers):
    rows = [timed("rangecast", lambda: GAM().fit(X, y).predict_proba(X)[:, 1], 5)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sites.csv"
        X.assign(y=y).to_csv(path, index=False)
        rows += harness.run_r("gam.R", path, *r_peers) or []
    if harness.found("pygam"):
        rows.append(timed("pyGAM", lambda: pygam(X.to_numpy(), np.asarray(y)), 1))
    ours = rows[0]["fitted"]
    for row in rows:
        fitted = row.pop("fitted")
        row.update(log_loss=log_loss(y, fitted), gap=np.abs(fitted - ours).max())
    return rows


def prediction(n_cells=250_000):
    """One window of a map, as the models get it."""
    X, y = simulated(10_000, 8)
    window, rows = np.asfortranarray(simulated(n_cells, 8)[0]), []
    for model in (GLM("quadratic"), Lasso(), GAM(), Maxent()):
        seconds = harness.cpu_seconds(partial(model.fit(X, y).predict_encoded, window), 10)[0]
        rows.append({"program": model, "seconds": seconds, "ns_a_cell": seconds / n_cells * 1e9})
    harness.show(f"Predicting {n_cells:,} cells from 8 predictors", rows)


if __name__ == "__main__":
    harness.use_one_core()
    for title, (X, y), r_peers in inputs():
        size = f"{len(X):,} rows, {X.shape[1]} predictors"
        harness.show(f"{title}: {size}", compare(X, y, r_peers))
    prediction()
