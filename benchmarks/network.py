"""One fit and one prediction of the neural network, beside scikit-learn and R's nnet.

Each program fits four fifths of the rows for 100 iterations and predicts the rest. The time is
the least over the seeds, and the held-out AUC is their mean. Name cases to run only those.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rangecast.models.network import NeuralNetwork

NODES = (6, 18)


def ours(hidden, seed):
    return NeuralNetwork(hidden=hidden, max_iter=100, random_state=seed)


def scikit_learn(hidden, seed):
    # Of its activations, tanh fits the same functions as logistic and gets further in 100 steps.
    network = MLPClassifier(
        (hidden,), activation="tanh", solver="lbfgs", alpha=0, max_iter=100, random_state=seed
    )
    return make_pipeline(StandardScaler(), network)


def split(X, y):
    held = np.random.default_rng(0).permutation(len(y)) % 5 == 0
    return X[~held], y[~held], X[held], y[held]


def cases():
    """Each case's training and test rows, and its number of seeds."""
    random = np.random.default_rng(0)
    swiss, trout = harness.swiss(), harness.trout()
    plots = split(swiss[harness.SWISS_PREDICTORS].to_numpy(float), swiss["presence"].to_numpy())
    sites = split(trout[harness.TROUT_PREDICTORS].to_numpy(float), trout["pres"].to_numpy())
    X, y, test, observed = plots
    few = random.choice(len(y), 50, replace=False)
    many = np.tile(X, (10, 1))
    many += 0.05 * X.std(axis=0) * random.normal(size=many.shape)
    wide = random.normal(size=(10_000, 30))
    logit = wide[:, :10].sum(axis=1) / 2 + wide[:, 10] * wide[:, 11] + 1 - wide[:, 12] ** 2
    return {
        "swiss": (plots, 5),
        "trout": (sites, 5),
        "small": ((X[few], y[few], test[:200], observed[:200]), 20),
        "10x": ((many, np.tile(y, 10), test, observed), 2),
        "wide": (split(wide, (random.logistic(size=len(wide)) < logit).astype(int)), 2),
    }


def run_python(make, hidden, data, seeds):
    X, y, test, _ = data
    make(hidden, 0).fit(X[:50], y[:50]).predict_proba(test)
    runs = []
    for seed in range(seeds):
        start = time.process_time()
        predicted = make(hidden, seed).fit(X, y).predict_proba(test)[:, 1]
        runs.append({"seconds": time.process_time() - start, "predicted": predicted})
    return runs


def run_nnet(data, seeds):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.csv"), Path(folder, "test.csv")
        for path, (X, y) in zip(paths, (data[:2], data[2:]), strict=True):
            pd.DataFrame(np.column_stack([y, X])).to_csv(path, index=False)
        return harness.run_r("network.R", *paths, seeds, *NODES)


def summary(program, runs, observed):
    return {
        "program": program,
        "seconds": min(run["seconds"] for run in runs),
        "auc": np.mean([roc_auc_score(observed, run["predicted"]) for run in runs]),
    }


def main():
    harness.use_one_core()
    warnings.simplefilter("ignore", ConvergenceWarning)
    known = cases()
    for name in sys.argv[1:] or known:
        if name not in known:
            sys.exit(f"There is no case {name!r}. The cases are {', '.join(known)}.")
        data, seeds = known[name]
        nnet = run_nnet(data, seeds)
        for position, hidden in enumerate(NODES):
            runs = {
                "rangecast": run_python(ours, hidden, data, seeds),
                "scikit-learn": run_python(scikit_learn, hidden, data, seeds),
            }
            if nnet:
                runs["nnet"] = nnet[position]
            rows, predictors = data[0].shape
            harness.show(
                f"Network, {name}: {rows:,} rows, {predictors} predictors, {hidden} nodes",
                [summary(program, own, data[3]) for program, own in runs.items()],
            )


if __name__ == "__main__":
    main()
