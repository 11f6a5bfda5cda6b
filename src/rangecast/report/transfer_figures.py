"""The figures of a transferability assessment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rangecast.data.coordinates import unwrapped
from rangecast.report.style import COLOURS, look, map_axes, model_legend, panels, styled

_MOST_POINTS = 20_000
_MOST_FOLDS_NAMED = 12


@styled()
def score_figure(table: pd.DataFrame, metric: str) -> Figure:
    """Each model's score (a row of `table`) from the easiest design to the hardest (columns)."""
    figure = Figure((7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for position, (_, scores) in enumerate(table.iterrows()):
        axes.plot(range(len(scores)), scores.to_numpy(), **look(position))
    axes.set_xticks(range(table.shape[1]), table.columns)
    axes.set(xlabel="Validation design", ylabel=metric)
    axes.grid(axis="y", color="0.92")
    model_legend(figure, list(table.index))
    return figure


@styled()
def fold_map(folds: pd.DataFrame, designs: Sequence[str], geographic: bool) -> Figure:
    """The sites at `x` and `y`, coloured by their fold in each design: the paper's Figure 1."""
    shown = folds.sample(min(len(folds), _MOST_POINTS), random_state=0).dropna(subset=["x", "y"])
    x = unwrapped(shown["x"].to_numpy()) if geographic else shown["x"].to_numpy()
    y = shown["y"].to_numpy()
    size = float(np.clip(150 / np.sqrt(len(shown)), 1.2, 5))
    figure, axes = panels(len(designs), height=3.4, sharex=True, sharey=True)
    for panel, design in zip(axes, designs, strict=True):
        codes, names = shown[design].cat.codes.to_numpy(), shown[design].cat.categories
        shades = np.where(codes < 0, -1, codes % len(COLOURS))
        for shade in np.unique(shades):
            here, colour = shades == shade, "0.85" if shade < 0 else COLOURS[shade]
            panel.plot(x[here], y[here], "o", ms=size, mew=0, color=colour, rasterized=True)
        panel.set_title(design)
        map_axes(panel, geographic, float(np.median(y)))
        panel.label_outer()
        if len(names) <= _MOST_FOLDS_NAMED:
            colours = [COLOURS[code % len(COLOURS)] for code in range(len(names))]
            handles = [Line2D([], [], ls="", marker="o", ms=4, color=colour) for colour in colours]
            panel.legend(
                handles[::-1], names[::-1], title="Fold", loc="center left", fontsize=8,
                bbox_to_anchor=(1, 0.5), handletextpad=0, borderaxespad=0, labelspacing=0.3,
            )  # fmt: skip
    return figure


@styled()
def fold_means_figure(means: pd.DataFrame, models: Sequence[str], quantity: str) -> Figure:
    """Each fold's `predicted_mean` against its `observed_mean`, in a panel for each design."""
    designs = means["design"].unique()
    figure, axes = panels(len(designs), sharex=True, sharey=True)
    low, high = np.nanquantile(means[["observed_mean", "predicted_mean"]], [0, 1])
    for panel, design in zip(axes, designs, strict=True):
        panel.plot([low, high], [low, high], color="0.75", lw=1)
        for position, model in enumerate(models):
            folds = means[(means["design"] == design) & (means["model"] == model)]
            points = folds["observed_mean"], folds["predicted_mean"]
            many = len(folds) > 100
            panel.plot(*points, ls="", ms=4, alpha=0.8, rasterized=many, **look(position))
        panel.set(title=design, xlabel=f"Observed {quantity}")
    axes[0].set_ylabel(f"Predicted {quantity}")
    model_legend(figure, models)
    return figure


@styled()
def curve_figure(curves: pd.DataFrame, models: Sequence[str], column: str, quantity: str) -> Figure:
    """One `column` of the curves against each predictor: the paper's Figures 2 and 3."""
    predictors = curves["predictor"].unique()
    figure, axes = panels(len(predictors), height=2.2, sharey=True)
    for panel, predictor in zip(axes, predictors, strict=True):
        of_predictor = curves[curves["predictor"] == predictor]
        for position, model in enumerate(models):
            curve = of_predictor[of_predictor["model"] == model]
            if curve["value"].notna().sum() > 1:
                panel.plot(curve["value"], curve[column], color=look(position)["color"], lw=1.4)
                panel.locator_params(nbins=5)
            elif len(curve):
                names = curve["category"].where(curve["value"].isna(), curve["value"].astype(str))
                panel.plot(range(len(curve)), curve[column], ls="", ms=4, **look(position))
                slant = 45 if names.str.len().sum() > 24 else 0
                panel.set_xticks(range(len(curve)), names.str[:16], rotation=slant)
        panel.set_xlabel(predictor)
    figure.supylabel(quantity, fontsize=9)
    model_legend(figure, models, markers=False)
    return figure
