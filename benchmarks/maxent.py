"""Maxent beside maxnet and elapid, and the lasso beside scikit-learn, on one core."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from harness import (
    SWISS_PREDICTORS,
    cpu_seconds,
    found,
    run_r,
    shared,
    show,
    swiss,
    use_one_core,
)
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rangecast.models import Lasso, Maxent


def bradypus(background):
    """The sloth's records, and cells drawn with replacement, since the layers have under 10,000."""
    records = pd.read_csv(shared() / "reference" / "bradypus.csv").query("presence == 1")
    records = records.filter(regex=r"bio\d")
    cells = {}
    for name in records:
        with rasterio.open(next((shared() / "data" / "bradypus").rglob(f"{name}.tif"))) as layer:
            cells[name] = layer.read(1, masked=True).astype(float).filled(np.nan).ravel()
    drawn = pd.DataFrame(cells).dropna().sample(background, replace=True, random_state=0)
    return np.vstack([records, drawn]), np.repeat([1, 0], [len(records), background])


def simulated(presences, background, width):
    """Correlated predictors, of which six shape the niche."""
    rng = np.random.default_rng(0)
    count = 2 * background + 20 * presences
    cells = rng.normal(size=(count, width)) + rng.normal(size=(count, 1))
    a, b, c, d, e, f = cells.T[:6]
    chances = np.exp(np.tanh(a) - b**2 / 2 + np.sin(2 * c) - np.abs(d - e) + (f > 0))
    present = rng.choice(count, presences, p=chances / chances.sum())
    X = 10 + np.vstack([cells[present], cells[:background]])
    return X, np.repeat([1, 0], [presences, background])


def fit_and_predict(program, model, X, y, repeats):
    seconds, scores = cpu_seconds(lambda: model.fit(X, y).predict_proba(X)[:, 1], repeats)
    return {"program": program, "seconds": seconds, "auc": roc_auc_score(y, scores)}


def compare(title, X, y, peers=True):
    """Time a fit with a prediction of its rows, and return the fitted Python models."""
    models = {"rangecast": Maxent("lqph")}
    if peers and found("elapid"):
        from elapid import MaxentModel

        classes = ["linear", "quadratic", "product", "hinge"]
        models["elapid"] = MaxentModel(feature_types=classes, n_cpus=1)
    rows = [
        fit_and_predict(name, model, X, y, 5 if name == "rangecast" and peers else 1)
        for name, model in models.items()
    ]
    if peers:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "sites.csv"
            pd.DataFrame(np.column_stack([y, X])).add_prefix("v").to_csv(path, index=False)
            if result := run_r("maxent.R", path, "lqph"):
                auc = roc_auc_score(y, result["predicted"])
                rows.append({"program": "maxnet", "seconds": result["seconds"], "auc": auc})
    show(title, rows)
    return models


def main():
    warnings.simplefilter("ignore")
    X, y = bradypus(10_000)
    models = compare("Bradypus, 10,000 background, lqph", X, y)
    cells = np.tile(X, (20, 1))
    rows = [
        {"program": name, "seconds": cpu_seconds(lambda m=model: m.predict_proba(cells), 2)[0]}
        for name, model in models.items()
    ]
    show(f"Predicting {len(cells):,} cells", rows)
    compare("15 presences, 35 background", *simulated(15, 35, 6))
    compare(
        "5,000 presences, 100,000 background, 30 predictors", *simulated(5000, 100_000, 30), False
    )

    plots = swiss()
    X, y = plots[SWISS_PREDICTORS].to_numpy(), plots["presence"].to_numpy()
    terms = np.hstack([X, (X - X.mean(axis=0)) ** 2])
    search = LogisticRegressionCV(
        Cs=np.logspace(-3, 1, 25), l1_ratios=[1], solver="liblinear", scoring="neg_log_loss"
    )
    rows = [
        fit_and_predict("rangecast", Lasso(), X, y, 5),
        fit_and_predict("scikit-learn", make_pipeline(StandardScaler(), search), terms, y, 1),
    ]
    show("Lasso on the Swiss trees, 25 penalties, 5 folds", rows)


if __name__ == "__main__":
    use_one_core()
    main()
