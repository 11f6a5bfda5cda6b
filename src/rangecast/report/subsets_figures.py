"""The figures of the best-subsets procedure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rangecast.report.layout import panels
from rangecast.report.style import COLOURS, dots, styled

MEASURES = {
    "omission": "Intrinsic omission (share)",
    "test_omission": "Extrinsic omission (share)",
    "commission": "Commission index (share)",
    "area": "Predicted area (share)",
    "correct_rate": "Correct classification rate",
    "chi_square": "Chi-square of test records",
}
_LIMIT: dict[str, Any] = {"color": "0.3", "lw": 0.8, "ls": "--"}
_REGION: dict[str, Any] = {"color": COLOURS[1], "alpha": 0.3}


@styled()
def region_figure(runs: pd.DataFrame, limited: str, limit: float, band: Sequence[float]) -> Figure:
    """The `limited` omission against commission, with the optimal region and the chosen runs."""
    legend = {**_looks(runs), f"Limit on omission ({limit:.1%})": _LIMIT}
    if found := np.isfinite(band).all():
        legend["Optimal region"] = _REGION | {"lw": 7, "solid_capstyle": "butt"}
    figure, (axes,) = panels(1, 3.1, legend=legend)
    if found:
        axes.add_patch(Rectangle((band[0], 0), band[1] - band[0], limit, lw=0, **_REGION))
    axes.axhline(limit, **_LIMIT)
    _plot_runs(axes, runs, "commission", limited)
    return figure


@styled()
def measures_figure(runs: pd.DataFrame, correlations: Mapping[tuple[str, str], float]) -> Figure:
    """Each intrinsic measure against its extrinsic counterpart, a point for each run."""
    width = min(7, 2 + 2.5 * len(correlations))
    figure, axes = panels(len(correlations), 1.9, width=width, titled=True, legend=_looks(runs))
    for panel, (pair, r) in zip(axes, correlations.items(), strict=True):
        _plot_runs(panel, runs, *pair)
        panel.set_title(f"r = {r:.2f}" if np.isfinite(r) else "no variation")
    return figure


def _looks(runs: pd.DataFrame) -> dict[str, dict[str, Any]]:
    kept = runs["selected"].sum()
    return {
        f"Other runs ({len(runs) - kept:,})": dots(len(runs)) | {"color": "0.65", "ms": 2.8},
        f"Selected runs ({kept:,})": dots(len(runs)) | {"color": COLOURS[0], "ms": 3.4},
    }


def _plot_runs(panel: Axes, runs: pd.DataFrame, x: str, y: str) -> None:
    for chosen, look in zip((False, True), _looks(runs).values(), strict=True):
        panel.plot(*runs.loc[runs["selected"] == chosen, [x, y]].to_numpy().T, **look)
    panel.set(xlabel=MEASURES[x], ylabel=MEASURES[y])
