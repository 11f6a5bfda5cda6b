"""The tables of the simulation study."""

import numpy as np
import pandas as pd

_CELL = ["seed", "model", "metric"]


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")


def show_designs(study, targets):
    """Each design's AUC less the true AUC of the model fitted to all the sites."""
    for place in targets:
        truth = study["truth"].query("place == @place and metric == 'auc'")
        rows = study["scores"].merge(truth[[*_CELL, "truth"]])
        rows = rows.merge(study["advice"].query("place == @place").drop(columns="scenario"))
        rows = rows.assign(bias=rows["headline"] - rows["truth"]).dropna(subset="bias")
        rows["error"] = rows["bias"].abs()
        both = pd.concat([rows, rows[rows["advised"]].assign(design="advised")])
        summary = both.groupby("design", sort=False)[["bias", "error"]].mean()
        summary["error / random"] = summary["error"] / summary["error"]["random:5"]
        each = both.groupby(["design", "seed"])["error"].mean().groupby("design")
        summary["standard error"], summary["landscapes"] = each.sem(), each.size()
        summary["advised"] = both.groupby("design")["advised"].mean()
        show(f"AUC against the truth: {place}", summary)
        usual = truth.groupby(["scenario", "model"])["truth"]
        floor = _from_the_mean(truth["truth"], usual).abs().mean()
        print(f"Error of the scenario's mean true AUC: {floor:.3f}")
        some = both[both["design"].isin(["random:5", "advised", f"knndm:5 to {place}"])]
        show("By scenario", some.pivot_table(["bias", "error"], "scenario", "design", sort=False))
        show("By the audit's verdict", rows.groupby("verdict")["bias"].agg(["mean", "size"]))


def show_coverage(study):
    """How often intervals hold their own quantity, and the truth in the one new region."""
    truth = study["truth"].pivot(index=_CELL, columns="place", values="truth")
    scores = study["scores"].assign(versus="", estimate=study["scores"]["headline"], of="scores")
    gaps = study["differences"].rename(columns={"difference": "estimate"}).assign(of="differences")
    rows = pd.concat([scores, gaps], ignore_index=True).dropna(subset="low")
    own, other = (
        truth.reindex(pd.MultiIndex.from_frame(rows[["seed", model, "metric"]]))
        for model in ("model", "versus")
    )
    actual = pd.DataFrame(own.to_numpy() - other.fillna(0).to_numpy(), rows.index, truth.columns)
    cells = [rows[name] for name in ("scenario", "design", "metric", "model", "versus")]
    alike = rows["estimate"].groupby(cells)
    long_run = rows["estimate"] - _from_the_mean(rows["estimate"], alike)
    quantities = {
        "their own quantity": long_run.mask(rows["design"] == "random:5", actual["like the sites"]),
        "the mean truth over new regions": actual["new region"].groupby(cells).transform("mean"),
        "the truth in the new region": actual["new region"],
    }
    for name, value in quantities.items():
        known = rows.assign(covered=value.between(rows["low"], rows["high"]))[value.notna()]
        table = known.pivot_table("covered", "design", ["metric", "of"], sort=False)
        show(f"95% intervals that cover {name}", table)
        if name == "their own quantity":
            auc = known[known["metric"] == "auc"]
            each = auc.groupby(["of", "design", "seed"])["covered"].mean()
            print(f"Largest standard error for AUC: {each.groupby(level=[0, 1]).sem().max():.3f}")
            auc = auc.assign(random=auc["design"] == "random:5")
            show("AUC, by scenario", auc.pivot_table("covered", "scenario", ["random", "of"]))
    halves = rows.assign(half=(rows["high"] - rows["low"]) / 2).query("metric == 'auc'")
    show("Median half-width for AUC", halves.pivot_table("half", "design", "of", "median"))


def show_rules(study):
    """What each rule's model loses in the new region against the candidate that is truly best."""
    truth = study["truth"].query("place == 'new region'")
    truth = truth.pivot(index=["seed", "model"], columns="metric", values="truth").groupby("seed")
    rows = study["choices"]
    rows = rows.assign(
        auc=rows["seed"].map(truth["auc"].max()) - rows["auc"],
        brier=rows["brier"] - rows["seed"].map(truth["brier"].min()),
    )
    subsets = {
        "surveys": rows[rows["brier"].notna()],
        "surveys with a driver along latitude": rows[rows["scenario"].str.endswith("latitude")],
        "presences with background": rows[rows["brier"].isna()],
    }
    for name, some in subsets.items():
        table = some.pivot_table(["auc", "brier"], "metric", "rule", sort=False)
        show(f"Loss of true score by the metric that chose: {name}", table)
    losses = rows.pivot(index="seed", columns=["metric", "rule"], values=["auc", "brier"])
    gaps = losses.sub(losses.xs(("auc", "average"), axis=1, level=[1, 2]), level=0)
    gaps = gaps.agg(["mean", "sem"]).T.unstack(0).mul(1000)
    show("Loss beyond that of the average by AUC, in thousandths", gaps)
    members = rows["members"][rows["rule"] == "average"].mean()
    print(f"Members of the average: {members:.1f}")


def show_noise(runs):
    if runs:
        show("AUC among candidates of pure noise", pd.DataFrame(runs).agg(["mean", "sem"]))


def _from_the_mean(values, groups):
    """Deviations from each group's mean, with the variance of those from the long-run mean."""
    count = groups.transform("count")
    return (values - groups.transform("mean")) * np.sqrt(count / (count - 1))
