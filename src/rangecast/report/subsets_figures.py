"""The figures of the best-subsets procedure."""

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rangecast.arrays import Floats
from rangecast.data.grid import Grid
from rangecast.report.style import COLOURS, map_axes, panels, styled

MEASURES = {
    "omission": "Intrinsic omission",
    "test_omission": "Extrinsic omission",
    "commission": "Commission index",
    "area": "Share of the area",
    "correct_rate": "Correct classification rate",
    "chi_square": "Chi-square of test records",
}
_MOST_POINTS = 5000


@styled()
def region_figure(runs: pd.DataFrame, limited: str, limit: float, band: Sequence[float]) -> Figure:
    """The `limited` omission against commission, with the optimal region and the chosen runs."""
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    if np.isfinite(band).all():
        region = Rectangle(
            (band[0], 0), band[1] - band[0], limit, color=COLOURS[1], alpha=0.3, lw=0
        )
        axes.add_patch(region).set_label("Optimal region")
    axes.axhline(limit, color="0.3", lw=0.8, ls="--", label=f"Limit on omission ({limit:.1%})")
    for chosen, colour, name in ((False, "0.6", "Other runs"), (True, COLOURS[0], "Selected runs")):
        some = runs[runs["selected"] == chosen]
        axes.plot(
            some["commission"], some[limited], "o", ms=3, mew=0, alpha=0.8, color=colour,
            label=f"{name} ({len(some):,})", rasterized=True,
        )  # fmt: skip
    axes.set(xlabel=MEASURES["commission"], ylabel=MEASURES[limited])
    figure.legend(loc="outside lower center", ncols=4)
    return figure


@styled()
def measures_figure(runs: pd.DataFrame, correlations: Mapping[tuple[str, str], float]) -> Figure:
    """Each intrinsic measure against its extrinsic counterpart, a point for each run."""
    figure, axes = panels(len(correlations), height=2.7)
    for panel, ((intrinsic, extrinsic), r) in zip(axes, correlations.items(), strict=True):
        for chosen, colour in ((False, "0.6"), (True, COLOURS[0])):
            some = runs[runs["selected"] == chosen]
            panel.plot(
                some[intrinsic], some[extrinsic], "o", ms=2.5, mew=0, color=colour, rasterized=True
            )
        title = f"r = {r:.2f}" if np.isfinite(r) else "no variation"
        panel.set(xlabel=MEASURES[intrinsic], ylabel=MEASURES[extrinsic], title=title)
        panel.locator_params(nbins=5)
    return figure


@styled()
def vote_maps(shares: Mapping[str, Floats], grid: Grid, records: Floats) -> Figure:
    """Maps of the share of runs that predict presence, side by side, with the records."""
    left, right, bottom, top = grid.extent
    shape = abs((top - bottom) / (right - left))
    figure, axes = panels(len(shares), height=min(6.0, 3.8 * shape + 0.7), sharex=True, sharey=True)
    colours = matplotlib.colormaps["YlGnBu"].with_extremes(under="0.88")
    shown = records[:: -(-len(records) // _MOST_POINTS)]
    for panel, (title, share) in zip(axes, shares.items(), strict=True):
        image = panel.imshow(
            share, colours, extent=grid.extent, vmin=1e-6, vmax=1, interpolation="nearest"
        )
        panel.plot(*shown.T, "o", ms=1.8, mew=0, color=COLOURS[4], rasterized=True, label="Records")
        panel.set(title=title, xlim=sorted((left, right)), ylim=sorted((bottom, top)))
        map_axes(panel, grid.geographic, (top + bottom) / 2)
        panel.label_outer()
    axes[0].legend(loc="lower left", markerscale=2.5, handletextpad=0)
    figure.colorbar(
        image, ax=axes, shrink=0.6, label="Share of runs predicting presence (grey: none)"
    )
    return figure
