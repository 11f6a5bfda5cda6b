"""Figures of what held-out predictions say beyond a score."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from rangecast.report.layout import fitted, panels, room, widest
from rangecast.report.style import look, styled

_MOST_SERIES = 9


@styled()
def importance_figure(
    importance: pd.DataFrame, models: Sequence[str], metric: str, most: int
) -> Figure:
    """The `loss` and `standard_error` of the `most` important predictors, the first on top."""
    importance = importance[importance["model"].isin(models)]
    order = importance.groupby("predictor")["loss"].mean().sort_values().index[-most:]
    names = [fitted(name, 2.2) for name in order]
    looks = {model: look(position, ls="") for position, model in enumerate(models)}
    height = min(7.5, 0.3 + (0.14 + 0.045 * len(models)) * len(order))
    figure, (axes,) = panels(1, height, left=0.25 + widest(names), legend=looks)
    axes.axvline(0, color="0.75", lw=1)
    rows = order.get_indexer(importance["predictor"])
    numbers = np.column_stack([importance[["loss", "standard_error"]], rows])
    for position, model in enumerate(models):
        loss, error, y = numbers[(importance["model"] == model).to_numpy() & (rows >= 0)].T
        y = y + 0.7 * (0.5 - (position + 0.5) / len(models))
        ends = np.column_stack([loss - error, loss + error, np.full(len(y), np.nan)])
        axes.plot(ends.ravel(), y.repeat(3), color=looks[model]["color"], lw=0.8)
        axes.plot(loss, y, **looks[model])
    axes.set_yticks(range(len(order)), names)
    axes.set(xlabel=f"Worsening of {metric} when shuffled", ylim=(-0.6, len(order) - 0.4))
    return figure


@styled()
def calibration_figure(calibration: pd.DataFrame, models: Sequence[str], quantity: str) -> Figure:
    """`observed` against `predicted` in classes of the prediction."""
    figure, axes = _lines(calibration, "predicted", "observed", models, 4.6)
    ends = np.quantile(axes.dataLim.get_points(), [0, 1])
    axes.plot(ends, ends, color="0.75", lw=1, zorder=1)
    axes.set(xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")
    return figure


@styled()
def distance_figure(skill: pd.DataFrame, models: Sequence[str], metric: str, unit: str) -> Figure:
    """`score` against `distance` to the nearest training site."""
    figure, axes = _lines(skill, "distance", "score", models, 7)
    if 0 < 10 * skill["distance"].min() < skill["distance"].max():
        logarithmic(axes, skill["distance"].max() / skill["distance"].min())
    axes.set(xlabel=f"Distance to the nearest training record ({unit})", ylabel=metric)
    return figure


@styled()
def complexity_figure(complexity: pd.DataFrame, metric: str) -> Figure:
    """`score` against the `value` of a setting, with a line for each design."""
    series = list(complexity.groupby("series"))[:_MOST_SERIES]
    looks = {design: look(n) for n, design in enumerate(complexity["design"].unique())}
    figure, axes = panels(
        len(series), 1.9, width=min(7, 2.5 + 2.5 * len(series)), titled=True, shared=True,
        legend=looks,
    )  # fmt: skip
    for panel, (_, own) in zip(axes, series, strict=True):
        points, designs = own[["value", "score"]].to_numpy(), own["design"].to_numpy()
        for design, style in looks.items():
            panel.plot(*points[designs == design].T, **style)
        values = own["value"].unique()
        if 0 < 10 * values.min() < values.max():
            logarithmic(panel, values.max() / values.min())
        values = values[:: -(-len(values) // int(3 * room(panel)))]
        panel.set_xticks(values, [f"{value:g}" for value in values])
        parts = [re.split("[:,]", label) for label in own["model"].unique()]
        alike = [part for part in parts[0] if all(part in other for other in parts)]
        panel.set_title(fitted(", ".join(alike) or own["kind"].iloc[0], room(panel)))
        panel.set(xlabel=own["setting"].iloc[0], ylabel=metric)
    return figure


def logarithmic(panel: Axes, ratio: float) -> None:
    """A logarithmic bottom axis in plain numbers, for values whose ends have this ratio."""
    panel.set_xscale("log")
    steps = (1, 2, 5) if ratio < 30 else (1, 3) if ratio < 300 else (1,)
    panel.xaxis.set_major_locator(LogLocator(subs=steps))
    panel.xaxis.set_major_formatter("{x:,g}")
    panel.xaxis.set_minor_locator(NullLocator())


def _lines(
    table: pd.DataFrame, x: str, y: str, models: Sequence[str], width: float
) -> tuple[Figure, Axes]:
    points, whose = table[[x, y]].to_numpy(), table["model"].to_numpy()
    looks = {model: look(position) for position, model in enumerate(models) if model in whose}
    figure, (axes,) = panels(1, 2.6, width=width, legend=looks)
    for model, style in looks.items():
        axes.plot(*points[whose == model].T, **style)
    return figure, axes
