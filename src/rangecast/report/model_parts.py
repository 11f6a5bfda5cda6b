"""Parts of a report that describe fitted models, whichever procedure fitted them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.models.linear import GLMM, GLMMRegressor
from rangecast.report.map_parts import quantity
from rangecast.report.page import Picture, Sheet

RESPONSE_SHAPES = "Response curves and partial dependence of each predictor"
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


def nesting(sites: Sites, models: Iterable[Any]) -> str:
    """How the models allow for groups, if any does."""
    mixed = any(isinstance(model, GLMM | GLMMRegressor) for model in models)
    return f"Random intercepts in the mixed model for {sites.understood.get('Groups')}" * mixed


def curve_pictures(
    curves: pd.DataFrame, models: Sequence[str], remark: str, sites: Sites
) -> dict[str, Picture]:
    """Response curves and partial dependence, with a `remark` for their captions."""
    from rangecast.report.transfer_figures import curve_figure

    if curves.empty or not curves["model"].isin(models).any():
        return {}
    draw = partial(curve_figure, curves, models, quantity=quantity(sites))
    return {
        "response_curves": Picture(
            partial(draw, "at_means"),
            "Response curves from the fit to all sites, with the other predictors at their means, "
            f"over the middle 99% of each predictor in the units of the input.{remark}",
        ),
        "partial_dependence": Picture(
            partial(draw, "partial_dependence"),
            "Partial dependence: the mean prediction over a sample of real sites as one predictor "
            f"is varied. A jagged curve seldom has a basis in biology.{remark}",
        ),
    }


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
