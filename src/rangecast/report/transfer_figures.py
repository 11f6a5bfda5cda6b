"""The figures of a transferability assessment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rangecast.data.values import natural_order
from rangecast.report.layout import BELOW, crowded, fitted, name_ticks, panels, room
from rangecast.report.style import dots, look, styled

_MANY = 16
_OTHERS: dict[str, Any] = {"color": "0.78", "marker": ".", "ms": 4, "lw": 0.8, "zorder": 1}


@styled()
def score_figure(
    scores: pd.DataFrame, low: pd.DataFrame, high: pd.DataFrame, models: Sequence[str], metric: str
) -> Figure:
    """Each model's score (a row) under each design (a column). Other than `models` are grey."""
    looks = {model: look(position) for position, model in enumerate(models)}
    others = scores.drop(list(models))
    legend = looks | ({f"{len(others):,} other models": _OTHERS} if len(others) else {})
    designs = list(scores.columns)
    depth = 0.9 if crowded(designs, 6) else 0
    figure, (axes,) = panels(1, 2.7, below=BELOW + depth, legend=legend)
    places = np.arange(len(designs))
    if len(others):
        axes.plot(places, others.to_numpy().T, **_OTHERS)
    for position, model in enumerate(models):
        x = places + 0.045 * (position - (len(models) - 1) / 2)
        axes.plot(x, scores.loc[model].to_numpy(), **looks[model])
        ends = np.column_stack([low.loc[model], high.loc[model], np.full(len(x), np.nan)])
        axes.plot(x.repeat(3), ends.ravel(), color=looks[model]["color"], lw=0.7, alpha=0.6)
    name_ticks(axes, designs, depth=depth)
    axes.set(xlabel="Validation design", ylabel=metric, xlim=(-0.4, len(designs) - 0.6))
    axes.grid(axis="y", color="0.92")
    return figure


@styled()
def fold_means_figure(means: pd.DataFrame, models: Sequence[str], quantity: str) -> Figure:
    """Each fold's `predicted_mean` against its `observed_mean`, in a panel for each design."""
    means = means[means["model"].isin(models)]
    designs = means["design"].unique()
    looks = {model: look(position, ls="") for position, model in enumerate(models)}
    figure, axes = panels(
        len(designs), 1.9, width=min(7, 2 + 2.5 * len(designs)), titled=True, shared=True,
        legend=looks,
    )  # fmt: skip
    points = means[["observed_mean", "predicted_mean"]].to_numpy()
    whose, under = means["model"].to_numpy(), means["design"].to_numpy()
    ends = np.nanquantile(points, [0, 1])
    for panel, design in zip(axes, designs, strict=True):
        panel.plot(ends, ends, color="0.75", lw=1)
        for model in models:
            own = points[(under == design) & (whose == model)]
            panel.plot(*own.T, alpha=0.85, **dots(len(points), **looks[model]))
        panel.set_title(fitted(design, room(panel)))
        panel.set(xlabel=f"Observed {quantity}", ylabel=f"Predicted {quantity}")
    return figure


@styled()
def curve_figure(curves: pd.DataFrame, models: Sequence[str], column: str, quantity: str) -> Figure:
    """One `column` of the curves against each predictor: the paper's Figures 2 and 3."""
    whose, of, values, categories, heights = (
        curves[name].to_numpy() for name in ("model", "predictor", "value", "category", column)
    )
    predictors = pd.unique(of)
    named = {name: sorted(set(categories[of == name]), key=natural_order) for name in predictors}
    depth = 0.35 if any(crowded(names, 1.3) for names in named.values()) else 0
    looks = {model: look(position) for position, model in enumerate(models)}
    count = len(predictors)
    figure, axes = panels(
        count, 1.7 if count <= 3 else 1.35 if count <= _MANY else 1.1, below=BELOW + depth,
        across=5 if count > _MANY else None, width=min(7, 2 + 2.5 * count), shared=True,
        legend=looks,
    )  # fmt: skip
    for panel, predictor in zip(axes, predictors, strict=True):
        for position, model in enumerate(models):
            rows = (of == predictor) & (whose == model)
            if any(named[predictor]):
                places = [named[predictor].index(name) for name in categories[rows]]
                panel.plot(places, heights[rows], **look(position, ls=""))
            else:
                marker = {"marker": ""} if rows.sum() > 1 else {}
                panel.plot(values[rows], heights[rows], **look(position, **marker))
        if any(named[predictor]):
            name_ticks(panel, named[predictor], depth=depth)
        elif np.abs(values[of == predictor]).max() >= 1000 or np.ptp(values[of == predictor]) < 0.1:
            panel.locator_params(
                "x", nbins=3 if count <= _MANY else 2, min_n_ticks=1 + (count <= _MANY)
            )
        panel.set(xlabel=fitted(predictor, room(panel) + 0.15), ylabel=quantity)
    return figure
