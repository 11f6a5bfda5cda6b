"""The networks' rows of Wenger & Olden's table, against R's nnet."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from rangecast.models.network import NeuralNetwork

DESIGNS = ["in_sample", "random5", "band10", "band5", "band2"]
REPEATS = 3


def auc(y, predicted):
    return (rankdata(predicted)[y == 1].mean() - (y.sum() + 1) / 2) / (y == 0).sum()


def swiss_case(shared, swiss):
    X = swiss[["ddeg", "precyy", "swb", "sradyy", "slope", "topo"]]
    table = pd.read_csv(shared / "reference" / "table1.csv")
    return swiss, X, swiss["presence"], table.rename(columns={"scheme": "design"})


def trout_case(shared, swiss):
    trout = pd.read_csv(shared / "data" / "brook-trout" / "sites.csv.gz")
    for k in (2, 5, 10):
        trout[f"band{k}"] = (trout["latitude"].rank(method="min") - 1) * k // len(trout)
    X = trout[["meanJulyTemp", "prcp", "area", "slope_pcnt", "forest", "allonnet"]]
    return trout, X, trout["pres"], pd.read_csv(shared / "reference" / "brook_trout_table.csv")


def pooled_and_fold_mean(X, y, folds, hidden, random):
    predicted, scores = np.empty(len(y)), []
    for fold in np.unique(folds):
        test = folds == fold
        train = test if test.all() else ~test
        model = NeuralNetwork(hidden, random_state=random.integers(2**31)).fit(X[train], y[train])
        predicted[test] = model.predict_proba(X[test])[:, 1]
        scores.append(auc(y[test], predicted[test]))
    return auc(y, predicted), np.mean(scores)


@pytest.mark.parametrize("case", [swiss_case, trout_case])
def test_the_table_agrees_with_r_within_the_spread_of_repeats(shared, swiss, case):
    sites, X, y, table = case(shared, swiss)
    X, y = X.to_numpy(float), y.to_numpy()
    table = table.set_index(["model", "design"])
    spreads = swiss_case(shared, swiss)[3].query("model.str.startswith('ann')").groupby("design")
    random = np.random.default_rng(0)
    for design in DESIGNS:
        # R's sd rests on three runs, so take the largest of the design's six, and at least 0.002.
        sd = max(0.002, spreads[["pooled_auc_sd", "mean_fold_auc_sd"]].max().loc[design].max())
        for hidden in (6, 12, 18):
            runs = []
            for _ in range(REPEATS):
                if design.startswith("band"):
                    folds = sites[design].to_numpy()
                else:
                    folds = random.permutation(len(y)) % (5 if design == "random5" else 1)
                runs.append(pooled_and_fold_mean(X, y, folds, hidden, random))
            row = table.loc[f"ann{hidden}", design]
            spread = np.maximum(sd, np.std(runs, axis=0, ddof=1))
            error = spread * np.sqrt(1 / REPEATS + 1 / row.get("iterations", 1))
            gap = np.mean(runs, axis=0) - row[["pooled_auc", "mean_fold_auc"]].to_numpy(float)
            assert (np.abs(gap) < 3 * error).all(), (design, hidden, gap, error)
