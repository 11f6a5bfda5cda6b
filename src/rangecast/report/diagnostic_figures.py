"""Figures of what held-out predictions say beyond a score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rangecast.report.style import look, model_legend, panels, styled

_MOST_PREDICTORS = 25
_MOST_SERIES = 9


@styled()
def importance_figure(importance: pd.DataFrame, models: Sequence[str], metric: str) -> Figure:
    """Each predictor's `loss` with its `standard_error`, the most important on top."""
    order = importance.groupby("predictor")["loss"].mean().sort_values().index[-_MOST_PREDICTORS:]
    figure = Figure(
        (7, 1.3 + (0.14 + 0.06 * min(len(models), 8)) * len(order)), layout="constrained"
    )
    axes = figure.subplots()
    axes.axvline(0, color="0.75", lw=1)
    for position, model in enumerate(models):
        own = importance[importance["model"] == model].set_index("predictor").reindex(order)
        heights = np.arange(len(order)) + 0.7 * (0.5 - (position + 0.5) / len(models))
        axes.errorbar(
            own["loss"], heights, xerr=own["standard_error"], ls="", ms=4, lw=0.8, **look(position)
        )
    axes.set_yticks(range(len(order)), order)
    axes.set_xlabel(f"Loss of {metric} when the predictor is shuffled")
    model_legend(figure, models)
    return figure


@styled()
def calibration_figure(calibration: pd.DataFrame, models: Sequence[str]) -> Figure:
    """`observed` against `predicted` in classes of the prediction."""
    figure = Figure((5.2, 4.2), layout="constrained")
    axes = figure.subplots()
    ends = np.quantile(calibration[["predicted", "observed"]], [0, 1])
    axes.plot(ends, ends, color="0.75", lw=1)
    for position, model in enumerate(models):
        own = calibration[calibration["model"] == model]
        axes.plot(own["predicted"], own["observed"], ms=4, lw=1, **look(position))
    axes.set(xlabel="Mean prediction", ylabel="Mean observation")
    model_legend(figure, models)
    return figure


@styled()
def distance_figure(skill: pd.DataFrame, models: Sequence[str], metric: str, unit: str) -> Figure:
    """`score` against `distance` to the nearest training site."""
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for position, model in enumerate(models):
        own = skill[skill["model"] == model]
        axes.plot(own["distance"], own["score"], ms=4, lw=1.2, **look(position))
    if skill["distance"].min() > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.xaxis.set_minor_formatter("")
    axes.set(xlabel=f"Distance to the nearest training record ({unit})", ylabel=metric)
    model_legend(figure, models)
    return figure


@styled()
def complexity_figure(complexity: pd.DataFrame, metric: str) -> Figure:
    """`score` against the `value` of a setting, with a line for each design."""
    series = list(complexity.groupby("series"))[:_MOST_SERIES]
    designs = list(complexity["design"].unique())
    figure, axes = panels(len(series), height=2.8, sharey=True)
    for panel, (_, own) in zip(axes, series, strict=True):
        for position, design in enumerate(designs):
            line = own[own["design"] == design]
            panel.plot(line["value"], line["score"], ms=4, lw=1.2, **look(position))
        values = own["value"].unique()
        if values.min() > 0 and values.max() > 10 * values.min():
            panel.set_xscale("log")
        panel.set_xticks(values, [f"{value:g}" for value in values])
        panel.minorticks_off()
        panel.set(
            xlabel=own["setting"].iloc[0],
            title=f"{own['model'].iloc[0][:24]} to {own['model'].iloc[-1][:24]}",
        )
    axes[0].set_ylabel(metric)
    model_legend(figure, designs)
    return figure
