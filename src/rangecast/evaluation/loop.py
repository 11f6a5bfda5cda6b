"""The one loop that fits models and predicts held-out sites."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.curves import response_curves
from rangecast.evaluation.fitting import fit_sites, fit_statistics, last_step, predict_response
from rangecast.evaluation.plan import OUT_OF_BAG, Trial
from rangecast.parallel import derive_seed, spread

Progress = Callable[[int, int], None]
"""Called with the number of fits done and the number in all."""


@dataclass(frozen=True)
class _Task:
    trial: Trial
    fold: int
    final: bool
    """Whether this is the fit to all sites that the user gets to keep."""


@dataclass
class _Outcome:
    predicted: Floats | None = None
    failure: str = ""
    notes: list[str] = field(default_factory=list)
    statistics: dict[str, Any] = field(default_factory=dict)
    out_of_bag: Floats | None = None
    fitted: Any = None
    curves: pd.DataFrame | None = None


@dataclass
class Results:
    """What the loop found. `fitted` and `curves` come from each model's fit to all sites."""

    trials: list[Trial]
    fitted: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)
    fits: Counter[str] = field(default_factory=Counter)


def run_trials(
    sites: Sites,
    models: Mapping[str, Any],
    trials: list[Trial],
    *,
    seed: int,
    jobs: int | None,
    progress: Progress | None = None,
) -> Results:
    """Fit and predict every fold of the trials.

    A failed fit is recorded and the rest go on. But the fits to all sites come first, and bad
    input there, such as a formula with an unknown name, stops the run at once.
    """
    tasks = [
        _Task(trial, number, trial.repeat == 1 and trial.draw.kind == "in-sample")
        for trial in trials
        for number in range(len(trial.draw.folds))
        if np.isfinite(trial.draw.training_means[number])
    ]
    tasks.sort(key=lambda task: not task.final)
    results = Results(list(trials))

    def work(task: _Task) -> _Outcome:
        try:
            return _fit_fold(sites, models[task.trial.model], task, seed)
        except Exception as error:
            if task.final and isinstance(error, InputError):
                raise InputError(f"Model {task.trial.model}: {error}") from error
            return _Outcome(failure=f"{type(error).__name__}: {str(error).strip()[:300]}")

    if progress:
        progress(0, len(tasks))
    # One thread a fit keeps sums in one order, so results do not depend on the number of cores.
    with threadpool_limits(1):
        for done, (task, outcome) in enumerate(zip(tasks, spread(work, tasks, jobs), strict=True)):
            _record(results, task, outcome)
            if progress:
                progress(done + 1, len(tasks))
    return results


def _fit_fold(sites: Sites, estimator: Any, task: _Task, seed: int) -> _Outcome:
    trial = task.trial
    fold = trial.draw.folds[task.fold]
    training = sites.for_fitting(trial.draw.train(fold))
    own_seed = derive_seed(seed, trial.model, trial.draw.design, fold.name, trial.repeat)
    fitted = fit_sites(estimator, training, own_seed)
    predicted = predict_response(fitted, sites.predictors.iloc[fold.test])
    if not np.isfinite(predicted).all():
        return _Outcome(failure="it predicted NaN or infinity")
    model = last_step(fitted)[1]
    outcome = _Outcome(predicted, "", list(getattr(model, "notes_", ())), fit_statistics(model))
    if trial.draw.kind == "in-sample" and hasattr(fitted, "out_of_bag"):
        outcome.out_of_bag = fitted.out_of_bag(training.predictors)
    if task.final:
        outcome.fitted, outcome.curves = fitted, response_curves(fitted, training.predictors)
    return outcome


def _record(results: Results, task: _Task, outcome: _Outcome) -> None:
    trial = task.trial
    results.fits[trial.model] += 1
    results.notes.update((trial.model, note) for note in outcome.notes)
    if outcome.predicted is None:
        trial.failures[task.fold] = outcome.failure
        return
    trial.predicted[task.fold] = outcome.predicted
    trial.statistics[task.fold] = outcome.statistics
    if outcome.out_of_bag is not None:
        draw = replace(trial.draw, design=OUT_OF_BAG)
        results.trials.append(Trial(trial.model, draw, trial.repeat, {0: outcome.out_of_bag}))
    if outcome.curves is not None:
        results.fitted[trial.model], results.curves[trial.model] = outcome.fitted, outcome.curves
