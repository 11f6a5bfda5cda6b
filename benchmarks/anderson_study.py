"""The study of Anderson, Lew & Peterson (2003) again, on later records of its three species.

Prints the tables of docs/anderson-study.md, and draws its figure to the path given, if any.
"""

import sys

import numpy as np
import pandas as pd
from harness import shared
from matplotlib.figure import Figure

import rangecast as rc
from rangecast.metrics.confusion import area_tests

SOUTH, NORTH = shared() / "data" / "south-america", shared() / "data" / "north-america"
SOUTHERN = {"layers": SOUTH / "layers", "categorical": "ecoreg"}
SPECIES = {
    "Heteromys anomalus": (SOUTH / "heteromys_anomalus.csv", SOUTHERN),
    "Microryzomys minutus": (SOUTH / "microryzomys_minutus.csv", SOUTHERN),
    "House finch": (
        NORTH / "house_finch.csv",
        {"layers": NORTH / "layers", "where": {"presence": 1}},
    ),
    "H. anomalus, within 300 km": (SOUTH / "heteromys_anomalus.csv", SOUTHERN | {"area": "300km"}),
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
        "omission, 95th percentile": runs["omission"].quantile(0.95),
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


def study(records, options):
    """One species' runs, and its column of the table."""
    sites = rc.read_sites(records, **options)
    # As in the paper, each species' records are split in half once, for all runs.
    presences = np.random.default_rng(0).permutation(np.flatnonzero(sites.response))
    held = np.isin(np.arange(len(sites)), presences[::2])
    runs = rc.best_subsets(sites.take(~held), test=sites.take(held)).runs
    bands = rc.assess(sites, "garp", "bands:5").scores.set_index("metric").loc["auc"]
    return runs, {
        "records": len(presences),
        **measures(runs),
        "r, vote maps of two seeds": seed_agreement(records, options),
        "AUC of single runs on five bands": bands["fold_mean"],
        "bands scored": bands["folds_scored"],
    }


def finch_check(splits=10):
    """Train on half of the presences; test on the other half and on the absences."""
    routes, composites, singles = pd.read_csv(NORTH / "house_finch.csv"), [], []
    for seed in range(splits):
        training = routes.query("presence == 1").sample(frac=0.5, random_state=seed)
        sites = rc.read_sites(training, layers=NORTH / "layers", seed=seed)
        test = routes.drop(training.index)
        result = rc.best_subsets(sites, test=test, test_response="presence", seed=seed)
        composites.append(result.composites)
        singles.append(single_runs(result.runs))
    both = with_skill(pd.concat(composites)).filter(like="test_")
    gaps = both.loc["best_subset"].to_numpy() - both.loc["all_runs"].to_numpy()
    table = both.groupby("composite").mean()
    table.loc["difference"] = gaps.mean(axis=0)
    table.loc["its standard error"] = gaps.std(axis=0, ddof=1) / np.sqrt(splits)
    return table, pd.DataFrame(singles).mean()


def with_skill(table):
    return table.assign(test_skill=1 - table["test_omission"] - table["test_commission"])


def single_runs(runs):
    """What goes with a run's true skill statistic on real absences, which stands in for quality."""
    runs = with_skill(runs)
    # The paper's chi-square knows nothing of absences.
    runs["chi_square"] = area_tests(runs["test_inside"], runs["test_records"], runs["area"])[
        "chi_square"
    ]
    groups = {
        "all runs": runs,
        "selected": runs[runs["selected"]],
        "most skilful tenth": runs.nlargest(len(runs) // 10, "test_skill"),
    }
    return {
        **{
            f"r, skill and {name}": runs["test_skill"].corr(runs[name])
            for name in ("correct_rate", "chi_square")
        },
        **{
            f"{name}, {group}": some[name].mean()
            for group, some in groups.items()
            for name in ("omission", "commission", "test_omission", "test_commission", "test_skill")
        },
    }


if __name__ == "__main__":
    figure, columns = Figure((11, 2.8), layout="constrained"), {}
    for axes, name in zip(figure.subplots(1, len(SPECIES)), SPECIES, strict=True):
        runs, columns[name] = study(*SPECIES[name])
        for chosen, colour in ((False, "0.6"), (True, "#0072B2")):
            some = runs[runs["selected"] == chosen]
            axes.plot(some["commission"], some["omission"], ".", ms=3, color=colour)
        axes.set_title(name, fontsize=10)
        axes.set(xlabel="Commission index", ylabel="Intrinsic omission")
    print(pd.DataFrame(columns).round(3).to_string())
    for table in finch_check():
        print(f"\n{table.round(4).to_string()}")
    if len(sys.argv) > 1:
        figure.savefig(sys.argv[1], dpi=90)
