"""The figures of an audit of folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rangecast.folds.audit_steps import GEOGRAPHY, Steps
from rangecast.report.style import COLOURS, panels, styled

_SHADES = [colour for colour in COLOURS if colour != "#000000"]  # Black is the target's.


@styled()
def steps_figure(spaces: Sequence[Steps], designs: Sequence[str]) -> Figure:
    """The cumulative share of each design's steps, and of the target's, in a panel a space."""
    figure, axes = panels(len(spaces), height=3.2, sharey=True)
    looks: dict[str | None, dict[str, Any]] = {
        design: {
            "color": _SHADES[number % len(_SHADES)],
            "ls": "-" if number < len(_SHADES) else ":",
            "lw": 1.3,
        }
        for number, design in enumerate(designs)
    }
    if any(steps.target is not None for steps in spaces):
        looks[None] = {"color": "black", "ls": "--", "lw": 2.2}
    for panel, steps in zip(axes, spaces, strict=True):
        scale = 1000 if steps.unit == "m" else 1
        lines = {name: steps.target if name is None else steps.designs.get(name) for name in looks}
        drawn = {name: own / scale for name, own in lines.items() if own is not None}
        pooled = np.concatenate([np.zeros(1), *drawn.values()])
        # Steps of 0, as at a site visited twice, start at the left edge of the logarithmic axis.
        clear = pooled[pooled > pooled.max() / 1e5]
        least = np.quantile(clear, 0.01) if len(clear) else 1
        for name, own in drawn.items():
            panel.ecdf(np.maximum(own, least), **looks[name])
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
        panel.set_ylim(0, 1.02)
        ground = f"Distance over the ground{' (km)' if steps.unit else ''}"
        panel.set_xlabel(ground if steps.space == GEOGRAPHY else "Distance among predictors (SD)")
    axes[0].set_ylabel("Share within this distance")
    handles = [Line2D([], [], **look) for look in looks.values()]
    names = [name or "target" for name in looks]
    figure.legend(handles, names, loc="outside lower center", ncols=2 * len(spaces) + 1)
    return figure


@styled()
def coverage_figure(least: pd.DataFrame) -> Figure:
    """The share covered of each predictor (a row) under each design (a column)."""
    figure = Figure((2.5 + 0.75 * least.shape[1], 1.5 + 0.24 * len(least)), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(1 - least.to_numpy(), cmap="Oranges", vmin=0, vmax=1.3, ec="white", lw=1)
    for (row, column), share in np.ndenumerate(least.to_numpy()):
        axes.text(column + 0.5, row + 0.55, f"{share:.0%}", ha="center", va="center")
    axes.set_xticks(np.arange(least.shape[1]) + 0.5, least.columns, rotation=30, ha="right")
    axes.set_yticks(np.arange(len(least)) + 0.5, least.index)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
