"""Which figures a comparison of models has, and their captions."""

from functools import partial

import pandas as pd

from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.listings import site_folds
from rangecast.evaluation.ranking import Ranking
from rangecast.report import transfer_tables as tables
from rangecast.report.audit_parts import fold_picture
from rangecast.report.page import Picture

_MOST_MODELS, _MOST_PREDICTORS = 7, 30


def models_drawn(ranking: Ranking) -> tuple[list[str], str]:
    """The best few models, since more colours cannot be told apart, and a caption's word on it."""
    order = ranking.order()
    drawn = [model for model in ranking.scores["model"].unique() if model in order[:_MOST_MODELS]]
    remark = f" The best {len(drawn)} of {len(order):,} models are named; the CSV files have all."
    return drawn, remark * (len(drawn) < len(order))


def comparison_pictures(
    comparison: Comparison, ranking: Ranking, means: pd.DataFrame
) -> dict[str, Picture]:
    """The figures that a run has the data for. `means` are those of its folds."""
    from rangecast.report import transfer_figures as draw

    protocol, (models, few), pictures = comparison.protocol, models_drawn(ranking), {}
    sites, mean = protocol.sites, tables.mean_name(protocol.sites)
    scores, low, high = (tables.wide_scores(ranking, v) for v in ("headline", "low", "high"))
    if scores.count().sum() > 1:
        better = "Higher" if ranking.metric.higher_is_better else "Lower"
        pictures["scores"] = Picture(
            partial(draw.score_figure, scores, low, high, models, _axis(ranking)),
            f"Each model's score under each design, with its 95% interval. {better} is better."
            + " A model that worsens steeply fits local detail which does not hold elsewhere."
            * (scores.shape[1] > 1)
            + few,
        )
    transfer = [design for design, kind in ranking.kinds.items() if kind == "transfer"]
    firsts = {design: protocol.draws[design][:1] for design in transfer if design != "test"}
    pictures |= fold_picture(sites, site_folds(sites, firsts), list(firsts))
    means = means[means["design"].isin(transfer or [str(ranking.design)])]
    if means["predicted_mean"].notna().any() and not sites.background:
        pictures["fold_means"] = Picture(
            partial(draw.fold_means_figure, means, models, mean),
            f"Predicted against observed {mean}, a point for each held-out fold. Points off the "
            "line are errors between regions"
            + ", which AUC within folds cannot see" * (sites.family == "binomial")
            + f".{few}",
        )
    return pictures | _diagnostics(comparison, ranking)


def _diagnostics(comparison: Comparison, ranking: Ranking) -> dict[str, Picture]:
    """Importance, calibration, and the score against distance and against complexity."""
    from rangecast.report import diagnostic_figures as draw

    sites, (models, few), pictures = comparison.protocol.sites, models_drawn(ranking), {}
    importance, axis = comparison.importance, _axis(ranking)
    if importance["loss"][importance["model"].isin(models)].notna().any():
        pictures["importance"] = Picture(
            partial(draw.importance_figure, importance, models, axis, _MOST_PREDICTORS),
            f"Permutation importance in the held-out folds of {ranking.design}, with its standard "
            "error over folds. Correlated predictors stand in for one another, and so look weaker."
            + f" The first {_MOST_PREDICTORS} predictors are shown."
            * (sites.predictors.shape[1] > _MOST_PREDICTORS)
            + few,
        )
    if _has_any(comparison.calibration, models):
        pictures["calibration"] = Picture(
            partial(
                draw.calibration_figure, comparison.calibration, models, tables.mean_name(sites)
            ),
            f"Calibration under {ranking.design}, in ten equal classes of held-out predictions. A "
            f"model below the grey line predicts too much, and one above it too little.{few}",
        )
    if _has_any(comparison.by_distance, models):
        unit = "km" if sites.crs else "map units"
        local = (
            " Near the records, presences meet only background that is like them, which can "
            "lower the score."
        ) * sites.background
        pictures["by_distance"] = Picture(
            partial(draw.distance_figure, comparison.by_distance, models, axis, unit),
            f"Skill against distance from the training data, over all designs.{local}{few}",
        )
    if comparison.complexity["score"].notna().any():
        pictures["complexity"] = Picture(
            partial(draw.complexity_figure, comparison.complexity, axis),
            "The score against a setting that governs complexity. Where random folds keep gaining "
            "and the others do not, the added detail is local.",
        )
    return pictures


def _has_any(table: pd.DataFrame, models: list[str]) -> bool:
    return bool(len(table) and table["model"].isin(models).any())


def _axis(ranking: Ranking) -> str:
    return ranking.metric.title + " (units of the response)" * (
        ranking.metric.name in ("rmse", "mae")
    )
