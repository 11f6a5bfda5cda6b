"""The tables for the Swiss trees and the brook trout, beside those that R gave."""

import pandas as pd
from harness import SWISS_PREDICTORS, TROUT_PREDICTORS, shared, swiss, trout

import rangecast as rc
from rangecast.folds.names import DEFAULT_DESIGNS

R_NAMES = {
    **{"in_sample": "in-sample", "out_of_bag": "out-of-bag", "random5": "random:5"},
    **{f"band{k}": f"bands:{k}" for k in (2, 5, 10)},
    **{f"ann{nodes}": f"ann:{nodes}" for nodes in (6, 12, 18)},
}


def compare(title, sites, formula, reference):
    models = ["glmm", "ann:6", "ann:12", "ann:18", "rf"]
    result = rc.assess(sites, models, DEFAULT_DESIGNS, formulas=formula)
    ours = result.scores.query("metric == 'auc'")
    ours = ours.assign(sd=ours["mc_error"] * ours["repeats"] ** 0.5)
    theirs = pd.read_csv(shared() / "reference" / reference).rename(columns={"scheme": "design"})
    both = ours.merge(theirs.replace(R_NAMES), on=["model", "design"])
    both["mean - R"] = both["fold_mean"] - both["mean_fold_auc"]
    both["pooled - R"] = both["pooled"] - both["pooled_auc"]
    shown = both.set_index(["model", "design"]).sort_index()
    print(f"\n{title}\n{shown[['fold_mean', 'sd', 'mean - R', 'pooled', 'pooled - R']].round(4)}")
    print(*result.findings, sep="\n")


def quadratic(linear, squared):
    return " + ".join([*linear, *(f"I({name}^2)" for name in squared)])


if __name__ == "__main__":
    compare(
        "Swiss trees",
        rc.read_sites(swiss(), response="presence", predictors=SWISS_PREDICTORS, group="group"),
        quadratic(SWISS_PREDICTORS, ["ddeg", "precyy", "sradyy", "topo"]),
        "table1.csv",
    )
    compare(
        "Brook trout",
        rc.read_sites(trout(), response="pres", predictors=TROUT_PREDICTORS, group="huc10"),
        quadratic(TROUT_PREDICTORS, TROUT_PREDICTORS),
        "brook_trout_table.csv",
    )
