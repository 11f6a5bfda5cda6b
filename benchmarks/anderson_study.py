"""The study of Anderson, Lew & Peterson (2003) again, on later records of its three species.

Prints the tables of docs/anderson-study.md, and draws its figure to the path given, if any.
"""

import sys

import numpy as np
import pandas as pd
from harness import shared
from matplotlib.figure import Figure

import rangecast as rc
from rangecast.metrics import auc

SOUTH, NORTH = shared() / "data" / "south-america", shared() / "data" / "north-america"
SOUTHERN = {"layers": SOUTH / "layers", "categorical": "ecoreg"}
SPECIES = {
    "Heteromys anomalus": (SOUTH / "heteromys_anomalus.csv", SOUTHERN),
    "Microryzomys minutus": (SOUTH / "microryzomys_minutus.csv", SOUTHERN),
    "House finch": (
        NORTH / "house_finch.csv",
        {"layers": NORTH / "layers", "where": {"presence": 1}},
    ),
}
PAIRS = {
    "omission, intrinsic and extrinsic": ("omission", "test_omission"),
    "commission and area": ("commission", "area"),
    "correct rate and chi-square": ("correct_rate", "chi_square"),
    "omission and commission": ("omission", "commission"),
    "extrinsic omission and area": ("test_omission", "area"),
    "correct rate and extrinsic omission": ("correct_rate", "test_omission"),
    "chi-square and extrinsic omission": ("chi_square", "test_omission"),
}


def measures(runs):
    chosen = runs[runs["selected"]]
    return {
        **{f"r, {name}": runs[first].corr(runs[second]) for name, (first, second) in PAIRS.items()},
        "share of runs with at most 5% omission": (runs["omission"] <= 0.05).mean(),
        "commission, 5th percentile": runs["commission"].quantile(0.05),
        "commission, 95th percentile": runs["commission"].quantile(0.95),
        "extrinsic omission, all runs": runs["test_omission"].mean(),
        "extrinsic omission, selected": chosen["test_omission"].mean(),
        "area, all runs": runs["area"].mean(),
        "area, selected": chosen["area"].mean(),
    }


def seed_agreement(records, options):
    first, second = (
        rc.best_subsets(rc.read_sites(records, **options, seed=seed), seed=seed).map()
        for seed in (1, 2)
    )
    voted = (first > 0) | (second > 0)
    return np.corrcoef(first[voted], second[voted])[0, 1]


def finch_check(splits=10):
    """Train on half of the presences; test on the other half and on the absences."""
    routes, rows = pd.read_csv(NORTH / "house_finch.csv"), []
    for seed in range(splits):
        training = routes.query("presence == 1").sample(frac=0.5, random_state=seed)
        sites = rc.read_sites(training, layers=NORTH / "layers", seed=seed)
        test = routes.drop(training.index)
        rows.append(
            rc.best_subsets(sites, test=test, test_response="presence", seed=seed).composites
        )
    both = pd.concat(rows).filter(like="test_")
    gaps = both.loc["best_subset"].to_numpy() - both.loc["all_runs"].to_numpy()
    table = both.groupby("composite").mean()
    table.loc["difference"] = gaps.mean(axis=0)
    table.loc["its standard error"] = gaps.std(axis=0, ddof=1) / np.sqrt(splits)
    return table


if __name__ == "__main__":
    figure, columns = Figure((9, 3), layout="constrained"), {}
    for axes, (name, (records, options)) in zip(
        figure.subplots(1, 3), SPECIES.items(), strict=True
    ):
        sites = rc.read_sites(records, **options)
        # As in the paper, each species' records are split in half once, for all runs.
        presences = np.random.default_rng(0).permutation(np.flatnonzero(sites.response))
        held = np.isin(np.arange(len(sites)), presences[::2])
        runs = rc.best_subsets(sites.take(~held), test=sites.take(held)).runs
        bands = rc.assess(sites, "garp", "bands:5").scores.iloc[0]
        columns[name] = {
            "records": len(presences),
            **measures(runs),
            "r, vote maps of two seeds": seed_agreement(records, options),
            "AUC of one run on five bands": bands["fold_mean"],
            "bands scored": bands["folds_scored"],
            "AUC of latitude alone": auc(sites.response, sites.coordinates[:, 1]),
        }
        for chosen, colour in ((False, "0.6"), (True, "#0072B2")):
            some = runs[runs["selected"] == chosen]
            axes.plot(some["commission"], some["omission"], ".", ms=3, color=colour)
        axes.set(title=name, xlabel="Commission index", ylabel="Intrinsic omission")
    print(
        pd.DataFrame(columns).round(3).to_string(), finch_check().round(4).to_string(), sep="\n\n"
    )
    if len(sys.argv) > 1:
        figure.savefig(sys.argv[1], dpi=110)
