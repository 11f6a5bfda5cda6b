"""Parts of a report that describe fitted models, whichever procedure fitted them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.comparison import Comparison
from rangecast.report.page import Picture, Sheet

_MOST_TERMS = 40


def background_sentence(sites: Sites) -> list[str]:
    """The warning that goes with every result from presences and background."""
    if not sites.background:
        return []
    return [
        "Background is not absence: predictions are relative suitability, and scores say how well "
        "presences stand out from the background, so they depend on its extent. Here it is "
        f"{sites.understood.get('Background', 'as given')}."
    ]


def curve_pictures(curves: pd.DataFrame, models: Sequence[str], sites: Sites) -> dict[str, Picture]:
    """Response curves and partial dependence."""
    from rangecast.report.transfer_figures import curve_figure

    if curves.empty:
        return {}
    quantity = "Predicted response"
    if sites.family == "binomial":
        quantity = "Suitability" if sites.background else "Probability of presence"
    return {
        "response_curves": Picture(
            curve_figure(curves, models, "at_means", quantity),
            "Response curves from the fit to all sites, with the other predictors at their means, "
            "over the middle 99% of each predictor.",
        ),
        "partial_dependence": Picture(
            curve_figure(curves, models, "partial_dependence", quantity),
            "Partial dependence: the mean prediction over a sample of real sites as one predictor "
            "is varied. A jagged curve seldom has a basis in biology.",
        ),
    }


def diagnostic_pictures(comparison: Comparison) -> dict[str, Picture]:
    """Importance, calibration, and the score against distance and against complexity."""
    from rangecast.report import diagnostic_figures as draw

    protocol, models, pictures = comparison.protocol, list(comparison.models), {}
    title = protocol.metrics[0].title
    if comparison.importance["loss"].notna().any():
        pictures["importance"] = Picture(
            draw.importance_figure(comparison.importance, models, title),
            f"Permutation importance in the held-out folds of {protocol.design}, with its standard "
            "error over folds. Correlated predictors stand in for one another, and so look weaker.",
        )
    if len(comparison.calibration):
        pictures["calibration"] = Picture(
            draw.calibration_figure(comparison.calibration, models),
            f"Calibration under {protocol.design}, in ten equal classes of held-out predictions.",
        )
    if len(comparison.by_distance):
        unit = "km" if protocol.sites.crs else "map units"
        pictures["by_distance"] = Picture(
            draw.distance_figure(comparison.by_distance, models, title, unit),
            "Skill against distance from the training data, over all designs.",
        )
    if comparison.complexity["score"].notna().any():
        pictures["complexity"] = Picture(
            draw.complexity_figure(comparison.complexity, title),
            "The score against a setting that governs complexity. Where random folds keep gaining "
            "and the others do not, the added detail is local.",
        )
    return pictures


def terms_sheet(model: str, terms: pd.DataFrame, statistics: Mapping[str, Any]) -> Sheet:
    """A model's coefficients or smooths, with its likelihood below."""
    cells = terms.head(_MOST_TERMS).map(
        lambda cell: f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    )
    footnotes = [
        "; ".join(f"{name} {v:.6g}" for name, v in statistics.items() if name != "formula")
    ]
    if len(terms) > _MOST_TERMS:
        footnotes.append(f"{len(terms) - _MOST_TERMS:,} more are in coefficients.csv.")
    return Sheet(f"Terms of {model}, fitted to all sites", cells, list(filter(None, footnotes)))
