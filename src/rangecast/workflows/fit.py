"""The final model."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.fitting import fit_sites
from rangecast.evaluation.loop import Progress
from rangecast.parallel import derive_seed
from rangecast.settings import DEFAULT_SEED
from rangecast.storage.encoding import encode
from rangecast.storage.model_file import FittedModel
from rangecast.storage.run_folder import Run, RunFolder
from rangecast.workflows.candidates import candidate_models
from rangecast.workflows.final import Fit
from rangecast.workflows.preparation import prepare_sites


def fit(
    sites: Sites,
    models: Any = None,
    *,
    formulas: str | Sequence[str] | None = None,
    shapes: Mapping[str, str] | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    announce: Callable[[Sites], None] | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fit a model to all the sites."""
    sites = prepare_sites(sites, {}, None, None)
    ((label, estimator),) = candidate_models(models or "ensemble", sites, formulas, shapes).items()
    if announce:
        announce(sites)
    run = Run.of("fit", {"models": {label: estimator}, "seed": seed}, sites, {})
    folder = None if out is None else RunFolder(out, run, overwrite)
    if folder:
        encode(estimator, [])  # Refuses a model that cannot be saved, before any work is done.
    try:
        with threadpool_limits(1):
            fitted = fit_sites(estimator, sites, derive_seed(seed, label, "final"))
    except InputError as error:
        raise InputError(f"Model {label}: {error}") from error
    result = Fit(sites, FittedModel.of(label, fitted, sites), run)
    if folder:
        result.write(folder)
    return result
