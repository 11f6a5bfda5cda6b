"""The procedures on a simulated landscape, where their answers can be checked against the truth."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rangecast.data.grid import Grid
from rangecast.data.reading import read_sites
from rangecast.data.simulation import Landscape, simulate_landscape
from rangecast.metrics import auc
from rangecast.parallel import Progress, derive_seed
from rangecast.report.page import render_snippet
from rangecast.settings import DEFAULT_SEED
from rangecast.workflows.assess import assess
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.best_subsets import best_subsets
from rangecast.workflows.demo_data import CRS, demo_tables, write_demo_data
from rangecast.workflows.subsets import Subsets


@dataclass(frozen=True)
class Demo:
    """The results of the demo, each with what the truth says of it."""

    assessment: Assessment
    assessment_truth: list[str]
    subsets: Subsets
    subsets_truth: list[str]
    reports: list[Path]

    def _repr_html_(self) -> str:
        return "".join(
            result._repr_html_() + render_snippet({"The truth": truth}, [])
            for result, truth in (
                (self.assessment, self.assessment_truth),
                (self.subsets, self.subsets_truth),
            )
        )


def demo(
    out: str | os.PathLike[str] = "rangecast-demo",
    *,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Demo:
    """Run both papers' procedures on a simulated landscape, whose files go to `out`/data."""
    landscape = simulate_landscape(derive_seed(seed, "landscape"))
    running: dict[str, Any] = {"seed": seed, "jobs": jobs, "scheduler": scheduler}
    running |= {"overwrite": overwrite, "progress": progress}
    folders = [Path(out), Path(out) / "best-subsets"]
    tables, data = demo_tables(landscape, seed), Path(out, "data")
    grid = write_demo_data(data, landscape, tables, overwrite)
    return Demo(
        *_assess_the_west(data, list(landscape.layers), running | {"out": folders[0]}),
        *_select_runs(data, grid, landscape, running | {"out": folders[1]}),
        [folder / "report.html" for folder in folders],
    )


def _assess_the_west(
    data: Path, predictors: list[str], running: dict[str, Any]
) -> tuple[Assessment, list[str]]:
    """Assess the paper's models in the west, and test them in the east."""
    sites = read_sites(
        data / "west.csv", response="presence", predictors=predictors, group="watershed", crs=CRS
    )
    assessment = assess(sites, test=data / "east.csv", repeats=2, **running)
    east = pd.read_csv(data / "east.csv")
    table = assessment.table()
    errors = table[["random:5", "bands:5"]].sub(table["test"], axis=0).abs().mean()
    return assessment, [
        "The column 'test' is the truth that real surveys lack: each model's score in the "
        f"unsurveyed east. Random folds miss it by {errors['random:5']:.3f} on average, and five "
        f"bands by {errors['bands:5']:.3f}.",
        f"The best model there is {table['test'].idxmax()}. The true probabilities, regional "
        f"quirks included, would score {auc(east['presence'], east['probability']):.3f}.",
    ]


def _select_runs(
    data: Path, grid: Grid, landscape: Landscape, running: dict[str, Any]
) -> tuple[Subsets, list[str]]:
    """Select runs for the second species, and split their commission by its true niche."""
    sites = read_sites(data / "records.csv", layers=data / "layers", seed=running["seed"])
    subsets = best_subsets(sites, test_share=0.25, **running)
    records = pd.read_csv(data / "records.csv")
    if not (kept := subsets.runs["selected"].sum()):
        return subsets, []
    unrecorded = np.ones(landscape.shape, dtype=bool)
    unrecorded.flat[grid.cells_at(records[["x", "y"]].to_numpy())] = False
    votes, suitable = (subsets.map() / kept)[unrecorded], landscape.niche[unrecorded]
    apparent, true = np.mean(votes * suitable), np.mean(votes * ~suitable)
    return subsets, [
        f"Here the true niche is known, so the selected runs' commission of {apparent + true:.3f} "
        f"can be split: {apparent:.3f} is only apparent (suitable cells without a record) and "
        f"{true:.3f} is true commission. They miss {1 - votes[suitable].mean():.1%} of the niche."
    ]
