"""The tables of a transferability assessment, as the terminal and the page both show them."""

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.plan import OUT_OF_BAG
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.report.page import Sheet

_MOST_FOLDS_LISTED = 20


def wide_scores(ranking: Ranking, value: str) -> pd.DataFrame:
    """A row a model and a column a design. Out-of-bag scores stand in for in-sample ones."""
    columns = {design: ranking.column(design, value).to_dict() for design in ranking.kinds}
    for design, kind in ranking.kinds.items():
        if kind == "in-sample":
            columns[design] |= ranking.column(OUT_OF_BAG, value).to_dict()
    models = pd.Index(list(next(iter(columns.values()))), name="model")
    rows = [[own.get(model) for own in columns.values()] for model in models]
    return pd.DataFrame(rows, models, pd.Index(list(columns), name="design"))


def headline_sheet(ranking: Ranking) -> Sheet:
    """Table 1 of Wenger & Olden (2012)."""
    title = ranking.metric.title
    sheet = _score_sheet(ranking, "headline", f"{title}, mean of folds")
    footnotes = list(sheet.footnotes)
    pooled = [
        design for design, basis in wide_scores(ranking, "basis").items() if "pooled" in set(basis)
    ]
    cells = sheet.cells.rename(columns={design: f"{design} (pooled)" for design in pooled})
    errors, repeats = wide_scores(ranking, "mc_error"), wide_scores(ranking, "repeats")
    if errors.notna().any(axis=None):
        footnotes.append(
            f"Means of up to {repeats.max(axis=None):.0f} repeats; "
            f"the Monte Carlo error is at most {format_score(errors.max(axis=None))}."
        )
    for design in ranking.kinds:
        notes = ranking.column(design, "note")
        for note in notes[notes != ""].unique():
            models = notes.index[notes == note]
            whose = "" if len(models) == len(notes) else f" ({', '.join(models)})"
            footnotes.append(f"{design}{whose}: {note}.")
    return Sheet(sheet.title, cells, footnotes, sheet.best)


def pooled_sheet(ranking: Ranking) -> Sheet:
    """The same table, with each score taken once over all held-out predictions."""
    sheet = _score_sheet(ranking, "pooled", f"{ranking.metric.title}, pooled over folds")
    return Sheet(sheet.title, sheet.cells, (), sheet.best)


def other_metric_sheet(ranking: Ranking) -> Sheet:
    """The table for a metric that does not rank the models, with pooled scores in brackets."""
    sheet = headline_sheet(ranking)
    cells, pooled = sheet.cells.copy(), wide_scores(ranking, "pooled").map(format_score)
    for column, design in enumerate(ranking.kinds, 1):
        if ranking.column(design, "folds_total").max() > 1 and design in cells:
            cells.iloc[:, column] += " (" + pooled[design].to_numpy() + ")"
    footnotes = []
    if ranking.metric.name == "brier_skill":
        footnotes = ["Below 0 is worse than the training prevalence. One-class folds count here."]
    return Sheet(f"{sheet.title} (pooled)", cells, footnotes, sheet.best)


def drop_sheet(ranking: Ranking) -> Sheet | None:
    """What each model loses from random to non-random validation, and its change of rank."""
    drops = ranking.drops()
    if drops.empty:
        return None
    texts = [
        "–" if pd.isna(drop) else f"{format_score(drop)} ({before:.0f} to {after:.0f})"
        for drop, before, after in drops[["drop", "random_rank", "rank"]].to_numpy()
    ]
    cells = drops.assign(text=texts).pivot(index="model", columns="design", values="text")
    cells = cells.loc[drops["model"].unique(), drops["design"].unique()].reset_index()
    title = f"Drop from {ranking.baseline} (and change of rank)"
    return Sheet(title, cells)


def interval_sheet(ranking: Ranking, differences: pd.DataFrame) -> Sheet | None:
    """Under the deciding design: each score and its gap to the best, with 95% intervals."""
    if ranking.design is None or ranking.column(ranking.design, "low").isna().all():
        return None
    score, low, high, close = (
        ranking.column(ranking.design, v) for v in ("headline", "low", "high", "best_set")
    )
    best = ranking.winners(ranking.design)[0]
    pairs = differences[
        (differences["design"] == ranking.design) & (differences["metric"] == ranking.metric.name)
    ]
    pairs = pairs[(pairs["model"] == best) | (pairs["versus"] == best)]
    reach = (pairs["high"] - pairs["difference"]).set_axis(
        pairs["model"].where(pairs["model"] != best, pairs["versus"])
    )

    def spanned(middle: float, start: float, end: float) -> str:
        return f"{format_score(middle)} ({format_score(start)} to {format_score(end)})"

    rows = [
        (
            model,
            spanned(score[model], low[model], high[model]),
            ""
            if model == best
            else spanned(gap := score[model] - score[best], gap - reach[model], gap + reach[model]),
            "yes" if close[model] else "no",
        )
        for model in ranking.ranks(ranking.design).dropna().sort_values(kind="stable").index
    ]
    cells = pd.DataFrame(
        rows, columns=["model", ranking.metric.title, "minus the best", "could be best"]
    )
    return Sheet(f"Under {ranking.design}, with 95% intervals", cells)


def null_sheet(nulls: pd.DataFrame) -> Sheet | None:
    """Each model against its refits to presences at random sites."""
    if nulls.empty:
        return None
    cells = nulls.map(lambda cell: format_score(cell) if isinstance(cell, float) else str(cell))
    return Sheet(
        "Against null models, fitted to random presences and scored on the real ones", cells
    )


def mean_name(sites: Sites) -> str:
    """What the mean of the response is called."""
    return {"binomial": "prevalence", "poisson": "mean count"}.get(sites.family, "mean")


def fold_means(fold_scores: pd.DataFrame) -> pd.DataFrame:
    """Each fold's size and its observed and predicted mean, averaged over repeats."""
    folds = fold_scores.groupby(["design", "model", "fold"], sort=False)
    return folds[["sites", "observed_mean", "predicted_mean"]].mean().reset_index()


def fold_means_sheet(means: pd.DataFrame, design: str, quantity: str, models: list[str]) -> Sheet:
    """Observed against predicted prevalence, or mean, of some models in each fold of a design."""
    means = means[means["design"] == design]
    folds = means.drop_duplicates("fold")
    keys = zip(means["model"], means["fold"], strict=True)
    predicted = dict(zip(keys, means["predicted_mean"], strict=True))
    rows = [
        [fold, f"{sites:,.0f}", format_score(observed)]
        + [format_score(predicted.get((model, fold), float("nan"))) for model in models]
        for fold, sites, observed in folds[["fold", "sites", "observed_mean"]].to_numpy()
    ]
    cells = pd.DataFrame(rows, columns=["fold", "sites", "observed", *models])
    rest = len(cells) - _MOST_FOLDS_LISTED
    footnotes = [f"{rest:,} more folds are in fold_scores.csv."] if rest > 0 else []
    if others := means["model"].nunique() - len(models):
        footnotes.append(f"{others:,} more models are in fold_scores.csv.")
    title = f"Observed and predicted {quantity} in each fold of {design}"
    return Sheet(title, cells.head(_MOST_FOLDS_LISTED), footnotes)


def _score_sheet(ranking: Ranking, value: str, title: str) -> Sheet:
    scores = wide_scores(ranking, value)
    cells = scores.map(format_score)
    footnotes = []
    bagged = ranking.column(OUT_OF_BAG).index
    for design in (label for label, kind in ranking.kinds.items() if kind == "in-sample"):
        cells.loc[bagged, design] += "*"
        footnotes += [
            f"* Out of bag. On its own training sites {model} scores {format_score(score)}."
            for model, score in ranking.column(design)[bagged].items()
        ]
    best = frozenset(
        (scores.index.get_loc(model), column)
        for column, (design, kind) in enumerate(ranking.kinds.items(), 1)
        if kind != "in-sample" and len(scores) > 1
        for model in ranking.winners(design, value)
    )
    return Sheet(title, cells.reset_index(), footnotes, best)
