"""The figures of an audit of folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rangecast.folds.audit_steps import GEOGRAPHY, Steps
from rangecast.report.diagnostic_figures import logarithmic
from rangecast.report.layout import WIDTH, crowded, fitted, name_ticks, panels, widest
from rangecast.report.style import COLOURS, look, styled

_SHADES = [colour for colour in COLOURS if colour != "#000000"]  # Black is the target's.


@styled()
def steps_figure(spaces: Sequence[Steps], designs: Sequence[str]) -> Figure:
    """The cumulative share of each design's steps, and of the target's, in a panel a space."""
    looks: dict[str | None, dict[str, Any]] = {
        design: {"color": _SHADES[number % len(_SHADES)], "ls": look(number)["ls"], "lw": 1.3}
        for number, design in enumerate(designs)
    }
    if any(steps.target is not None for steps in spaces):
        looks[None] = {"color": "black", "lw": 2.2}
    legend = {name or "the target": style for name, style in looks.items()}
    figure, axes = panels(len(spaces), 2.2, shared=True, legend=legend)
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
        logarithmic(panel, pooled.max() / least)
        panel.set_ylim(0, 1.02)
        ground = f"Distance over the ground ({'km' if steps.unit else 'map units'})"
        panel.set_xlabel(ground if steps.space == GEOGRAPHY else "Distance among predictors (SD)")
    axes[0].set_ylabel("Share within this distance")
    return figure


@styled()
def coverage_figure(least: pd.DataFrame) -> Figure:
    """The share covered of each predictor (a row) under each design (a column)."""
    names, designs = [fitted(name, 2.2) for name in least.index], list(least.columns)
    left = max(0.8, 0.25 + widest(names))
    width = min(WIDTH, left + 0.2 + 0.9 * len(designs))
    depth = 0.9 if crowded(designs, width - left - 0.2) else 0
    figure, (axes,) = panels(1, 0.21 * len(names), width=width, left=left, below=0.3 + depth)
    axes.pcolormesh(1 - least.to_numpy(), cmap="Oranges", vmin=0, vmax=1.3, ec="white", lw=1)
    for (row, column), share in np.ndenumerate(least.to_numpy()):
        axes.text(column + 0.5, row + 0.55, f"{share:.0%}", ha="center", va="center", size=8)
    axes.tick_params(length=0)
    name_ticks(axes, designs, 0.5, depth)
    axes.set_yticks(np.arange(len(least)) + 0.5, names)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return figure
