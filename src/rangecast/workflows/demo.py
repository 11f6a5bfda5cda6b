"""The procedures on a simulated landscape, where their answers can be checked against the truth."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rangecast.data.reading import read_sites
from rangecast.data.simulation import simulate_landscape
from rangecast.evaluation.loop import Progress
from rangecast.metrics import auc
from rangecast.parallel import derive_seed
from rangecast.settings import DEFAULT_SEED
from rangecast.workflows.assess import assess
from rangecast.workflows.assessment import Assessment


@dataclass(frozen=True)
class Demo:
    """The results of the demo, with what the truth says of them."""

    assessment: Assessment
    truth: list[str]
    reports: list[Path]


def demo(
    out: str | os.PathLike[str] = "rangecast-demo",
    *,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Demo:
    """Survey the west of a simulated landscape, assess the paper's models, and test in the east."""
    landscape = simulate_landscape(derive_seed(seed, "landscape"))
    west = np.indices(landscape.shape)[1] < landscape.shape[1] // 2
    survey = landscape.survey(2000, derive_seed(seed, "west"), west)
    elsewhere = landscape.survey(5000, derive_seed(seed, "east"), ~west)
    sites = read_sites(
        survey, response="presence", predictors=list(landscape.layers), group="watershed"
    )
    assessment = assess(
        sites, test=elsewhere, repeats=2, seed=seed, jobs=jobs, out=out, overwrite=overwrite,
        progress=progress,
    )  # fmt: skip
    table = assessment.table()
    errors = table[["random:5", "bands:5"]].sub(table["test"], axis=0).abs().mean()
    truth = [
        "The column 'test' is the truth that real surveys lack: each model's score in the "
        f"unsurveyed east. Random folds miss it by {errors['random:5']:.3f} on average, and five "
        f"bands by {errors['bands:5']:.3f}.",
        f"The best model there is {table['test'].idxmax()}. The true probabilities, regional "
        f"quirks included, would score {auc(elsewhere['presence'], elsewhere['probability']):.3f}.",
    ]
    return Demo(assessment, truth, [Path(out) / "report.html"])
