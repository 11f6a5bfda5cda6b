"""How near validation comes to a known truth: designs, intervals, and rules of selection.

Each landscape's fits and results are kept in `--folder`, so a second run only prints the tables.
Empty it after changing the library. The landscapes of tuning are `--first-seed 0 --landscapes 60`.
"""

import argparse
import pickle
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import simulation_tables as tables
from harness import use_one_core
from landscapes import PREDICTORS, SCENARIOS, simulate

import rangecast as rc
from rangecast.folds import Knndm
from rangecast.selection import Ensemble

MODELS = ["glm:linear", "glm:quadratic", "gam", "ann:3", "rf:100"]
TARGETS = ["new region", "map"]
CHOOSING_DESIGN = "bands:5"
NOISE_CANDIDATES, NOISE_SITES = 30, 200


def validate(name, seed):
    """The assessment, the audit for each target, and the cells whose truth is known."""
    sites, places = simulate(SCENARIOS[name], seed)
    designs = {spec: spec for spec in ("random:5", "blocks:5", "bands:5", "bands:2")}
    designs |= {f"knndm:5 to {one}": Knndm(5, target=places[one][["x", "y"]]) for one in TARGETS}
    metrics = ["auc", "cor", *["brier", "log_loss"] * (not sites.background)]
    run = {"repeats": 1, "seed": seed, "jobs": 1}
    result = rc.assess(sites, MODELS, designs, metrics=metrics, target=places["new region"], **run)
    for_map = rc.assign_folds(sites, designs, target=places["map"], **run)
    return name, result, {"new region": result.audit, "map": for_map.audit}, places


def true_scores(model, cells, background):
    """The scores over endless visits: each cell counts as present by its true probability."""
    predicted = np.tile(model.predict_proba(cells[PREDICTORS])[:, 1], 2)
    chance = cells["probability"].to_numpy()
    observed = np.repeat([1, 0], len(cells))
    weights = np.r_[chance, np.ones(len(cells)) if background else 1 - chance]
    brier = np.nan if background else np.average((observed - predicted) ** 2, weights=weights)
    return {"auc": rc.metrics.auc(observed, predicted, weights), "brier": brier}


def choices(result, cells, seed):
    """The true scores of what each rule takes, from the table that `fit` would choose by."""
    sites = result.sites

    @cache
    def truth_of(labels):
        if len(labels) == 1:
            return true_scores(result.models[labels[0]], cells, sites.background)
        mean = Ensemble(list(labels), random_state=seed)
        mean.fit(sites.predictors, sites.response, background=sites.background)
        return true_scores(mean, cells, sites.background)

    folds = result.fold_scores[result.fold_scores["design"] == CHOOSING_DESIGN]
    sizes = folds.groupby("model")["parameters"].mean()
    scores = result.scores[result.scores["design"] == CHOOSING_DESIGN].dropna(subset="headline")
    rows = []
    for metric, table in scores.set_index("model").groupby("metric", sort=False):
        sign = -1 if metric in ("brier", "log_loss") else 1
        close = table.index[table["best_set"]]
        taken = {
            "best": [(sign * table["headline"]).idxmax()],
            "best, pooled": [(sign * table["pooled"]).idxmax()],
            "simplest": [sizes[close].idxmin()],
            "average": close,
        }
        rows += [
            {"metric": metric, "rule": rule, "members": len(labels), **truth_of(tuple(labels))}
            for rule, labels in taken.items()
        ]
    return pd.DataFrame(rows)


def study_landscape(folder, seed):
    """The estimates and the truth of one landscape, as small tables."""
    name = list(SCENARIOS)[seed % len(SCENARIOS)]
    name, result, audits, places = kept(folder / f"{seed}.pkl", lambda: validate(name, seed))
    truth = [
        (place, label, metric, value)
        for place, cells in places.items()
        for label, model in result.models.items()
        for metric, value in true_scores(model, cells, result.sites.background).items()
    ]
    advice = [
        (place, design, verdict, design == audit.nearest)
        for place, audit in audits.items()
        for design, verdict in audit.distances.groupby("design")["verdict"].first().items()
    ]
    found = {
        "scores": result.scores,
        "differences": result.differences,
        "truth": pd.DataFrame(truth, columns=["place", "model", "metric", "truth"]).dropna(),
        "advice": pd.DataFrame(advice, columns=["place", "design", "verdict", "advised"]),
        "choices": choices(result, places["new region"], seed),
    }
    return {key: table.assign(scenario=name, seed=seed) for key, table in found.items()}


def study_noise(seed):
    """A choice among predictors that have nothing to do with the species."""
    rng = np.random.default_rng(seed)
    names = [f"noise{number}" for number in range(NOISE_CANDIDATES)]
    table = pd.DataFrame(rng.normal(size=(NOISE_SITES, len(names) + 2)), columns=[*names, "x", "y"])
    table["seen"] = rng.random(NOISE_SITES) < 0.5
    sites = rc.read_sites(table, response="seen", predictors=names)
    candidates = [f"glm:{name}" for name in names]
    result = rc.fit(sites, candidates, "bands:3", rule="best", seed=seed, jobs=1)
    return {
        "the winner's own": result.selection["score"].max(),
        "selected": result.model.validation["score"],
    }


def kept(path, work):
    """What `work()` returns, from the file if an earlier run left it there."""
    if not path.exists():
        (partial := path.with_suffix(".partial")).write_bytes(pickle.dumps(work()))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


if __name__ == "__main__":
    use_one_core()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--landscapes", type=int, default=200)
    parser.add_argument("--noise-runs", type=int, default=40)
    parser.add_argument("--folder", type=Path, help="by default a new temporary one")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="rangecast-simulation-"))
    folder.mkdir(exist_ok=True)
    print(f"Results are kept in {folder}")
    first = options.first_seed
    each = [
        kept(folder / f"tables-{seed}.pkl", lambda seed=seed: study_landscape(folder, seed))
        for seed in range(first, first + options.landscapes)
    ]
    study = {key: pd.concat([one[key] for one in each], ignore_index=True) for key in each[0]}
    tables.show_designs(study, TARGETS)
    tables.show_coverage(study)
    tables.show_rules(study)
    tables.show_noise([
        kept(folder / f"noise-{seed}.pkl", lambda seed=seed: study_noise(seed))
        for seed in range(first, first + options.noise_runs)
    ])  # fmt: skip
