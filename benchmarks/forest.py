"""Forests on one core: a fit on four fifths of the rows, and a prediction of the rest.

Name cases to run only those: python benchmarks/forest.py swiss map
"""

import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from rangecast.models.forest import RandomForest


def held_out(table, predictors, response):
    X, y = table[predictors].to_numpy(float), table[response].to_numpy()
    test = np.random.default_rng(0).permutation(len(y)) % 5 == 0
    return X[~test], y[~test], X[test], y[test]


def presence(X, random):
    logit = 1.5 * X[:, 0] - X[:, 1] ** 2 + X[:, 2] * X[:, 3]
    return (random.logistic(size=len(X)) < logit).astype(int)


def simulated(n_rows, n_predictors, n_test):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + n_test, n_predictors))
    y = presence(X, random)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def window(n_presences=None):
    """A map window of smooth and rough layers, and a survey of it or presences on background."""
    random = np.random.default_rng(0)
    widths = 30, 20, 10, 10, 5, 2
    layers = np.array([gaussian_filter(random.normal(size=(500, 500)), w).ravel() for w in widths])
    X = (layers / layers.std(axis=1, keepdims=True)).T
    y = presence(X, random)
    if n_presences is None:
        rows = random.choice(len(X), 8000)
        return X[rows], y[rows], X, y
    # As many background points as presences, which is what each down-sampled tree draws.
    rows = [random.choice(among, n_presences) for among in (len(X), np.flatnonzero(y))]
    return X[np.concatenate(rows)], np.repeat([0, 1], n_presences), X, y


# Each case's number of trees, and its data.
CASES = {
    "swiss": (1000, lambda: held_out(harness.swiss(), harness.SWISS_PREDICTORS, "presence")),
    "trout": (1000, lambda: held_out(harness.trout(), harness.TROUT_PREDICTORS, "pres")),
    "small": (1000, lambda: simulated(50, 6, 50)),
    "large": (50, lambda: simulated(100_000, 6, 25_000)),
    "wide": (200, lambda: simulated(8000, 30, 2000)),
    "map": (200, window),
    "background-map": (500, lambda: window(100)),
}


def once(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def time_estimator(forest, trees, X, y, new):
    forest(n_estimators=20, max_depth=2, n_jobs=1).fit(X, y).predict_proba(new)
    model, runs = forest(n_estimators=trees, n_jobs=1, random_state=0), []
    while len(runs) < 3 and sum(map(sum, runs)) < 5:
        fit, _ = once(lambda: model.fit(X, y))
        predict, predicted = once(lambda: model.predict_proba(new)[:, 1])
        runs.append((fit, predict))
    fit, predict = min(runs, key=sum)
    return {"fit": fit, "predict": predict, "predicted": predicted}


def time_ranger(trees, X, y, new):
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(train, index=False)
        pd.DataFrame(new).add_prefix("x").to_csv(test, index=False)
        return harness.run_r("forest.R", train, test, trees)


def main():
    harness.use_one_core()
    forests = {"rangecast": RandomForest, "scikit-learn": RandomForestClassifier}
    if harness.found("sklearnex"):
        from sklearnex.ensemble import RandomForestClassifier as IntelForest

        forests["scikit-learn-intelex"] = IntelForest
    for case in sys.argv[1:] or CASES:
        trees, data = CASES[case]
        X, y, new, truth = data()
        runs = {name: time_estimator(one, trees, X, y, new) for name, one in forests.items()}
        runs["ranger"] = time_ranger(trees, X, y, new)
        harness.show(
            f"{case}: {trees:,} trees, {X.shape[1]} predictors, {len(X):,} rows fitted, "
            f"{len(new):,} predicted",
            [
                {
                    "program": name,
                    "seconds": run["fit"] + run["predict"],
                    "fit": run["fit"],
                    "predict": run["predict"],
                    "auc": roc_auc_score(truth, run["predicted"]),
                }
                for name, run in runs.items()
                if run
            ],
        )


if __name__ == "__main__":
    main()
