"""The procedures on a simulated landscape, where their answers can be checked against the truth."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rasterio.transform import Affine

from rangecast.data.grid import Grid, Window
from rangecast.data.reading import read_sites
from rangecast.data.simulation import CELL_SIZE, Landscape, simulate_landscape
from rangecast.mapping.geotiff import map_writer
from rangecast.metrics import auc
from rangecast.parallel import Progress, derive_seed
from rangecast.settings import DEFAULT_SEED
from rangecast.workflows.assess import assess
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.best_subsets import best_subsets
from rangecast.workflows.subsets import Subsets


@dataclass(frozen=True)
class Demo:
    """The results of the demo, each with what the truth says of it."""

    assessment: Assessment
    assessment_truth: list[str]
    subsets: Subsets
    subsets_truth: list[str]
    reports: list[Path]


def demo(
    out: str | os.PathLike[str] = "rangecast-demo",
    *,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Demo:
    """Run both papers' procedures on a simulated landscape."""
    landscape = simulate_landscape(derive_seed(seed, "landscape"))
    running: dict[str, Any] = {"seed": seed, "jobs": jobs, "scheduler": scheduler}
    running |= {"overwrite": overwrite, "progress": progress}
    folders = [Path(out), Path(out) / "best-subsets"]
    return Demo(
        *_assess_the_west(landscape, running | {"out": folders[0]}),
        *_select_runs(landscape, running | {"out": folders[1]}),
        [folder / "report.html" for folder in folders],
    )


def _assess_the_west(landscape: Landscape, running: dict[str, Any]) -> tuple[Assessment, list[str]]:
    """Survey the west, assess the paper's models, and test them in the east."""
    west = np.indices(landscape.shape)[1] < landscape.shape[1] // 2
    survey = landscape.survey(2000, derive_seed(running["seed"], "west"), west)
    east = landscape.survey(5000, derive_seed(running["seed"], "east"), ~west)
    predictors = list(landscape.layers)
    sites = read_sites(survey, response="presence", predictors=predictors, group="watershed")
    assessment = assess(sites, test=east, repeats=2, **running)
    table = assessment.table()
    errors = table[["random:5", "bands:5"]].sub(table["test"], axis=0).abs().mean()
    return assessment, [
        "The column 'test' is the truth that real surveys lack: each model's score in the "
        f"unsurveyed east. Random folds miss it by {errors['random:5']:.3f} on average, and five "
        f"bands by {errors['bands:5']:.3f}.",
        f"The best model there is {table['test'].idxmax()}. The true probabilities, regional "
        f"quirks included, would score {auc(east['presence'], east['probability']):.3f}.",
    ]


def _select_runs(landscape: Landscape, running: dict[str, Any]) -> tuple[Subsets, list[str]]:
    """Collect the second species at a few places, and split the commission by its true niche."""
    records = landscape.survey(80, derive_seed(running["seed"], "museum"), landscape.niche)
    height, width = landscape.shape
    grid = Grid(Affine(CELL_SIZE, 0, 0, 0, -CELL_SIZE, height * CELL_SIZE), height, width, None)
    with TemporaryDirectory() as folder:
        for name, layer in landscape.layers.items():
            with map_writer(Path(folder, f"{name}.tif"), grid, [name]) as writer:
                writer.write(Window(0, 0, height, width), slice(None), layer.ravel())
        sites = read_sites(records[["x", "y"]], layers=folder, seed=running["seed"])
        subsets = best_subsets(sites, test_share=0.25, **running)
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
