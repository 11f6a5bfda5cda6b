"""The one loop that fits models and predicts held-out sites."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.curves import permuted_predictions, response_curves
from rangecast.evaluation.fitting import (
    Procedure,
    fit_sites,
    fit_statistics,
    last_step,
    predict_response,
    training_thresholds,
    unwrapped,
)
from rangecast.evaluation.plan import OUT_OF_BAG, Trial
from rangecast.parallel import Workers, derive_seed, one_thread, spread

Advance = Callable[[int], None]
"""Called with the number of fits that have just finished."""


@dataclass(frozen=True)
class _Task:
    trial: Trial
    fold: int

    @property
    def final(self) -> bool:
        """Whether this is the fit to all sites that the user gets to keep."""
        return self.trial.described and self.trial.draw.kind == "in-sample"


@dataclass
class _Outcome:
    predicted: Floats | None = None
    failure: str = ""
    notes: list[str] = field(default_factory=list)
    statistics: dict[str, Any] = field(default_factory=dict)
    thresholds: dict[str, float] = field(default_factory=dict)
    permuted: Floats | None = None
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

    def joined(self, other: "Results") -> "Results":
        """These results with those of other models."""
        return Results(
            self.trials + other.trials, self.fitted | other.fitted, self.curves | other.curves,
            self.notes + other.notes, self.fits + other.fits,
        )  # fmt: skip


def count_fits(sites: Sites, models: Mapping[str, Any], trials: list[Trial]) -> int:
    """The number of fits in the trials, with those that a procedure makes inside one."""
    return sum(_weight(sites, models, task) for task in _tasks(trials))


def run_trials(
    sites: Sites,
    models: Mapping[str, Any],
    trials: list[Trial],
    *,
    thresholds: bool,
    seed: int,
    jobs: Workers,
    progress: Advance | None = None,
) -> Results:
    """Fit and predict every fold of the trials, and fix `thresholds` on its training rows if asked.

    A failed fit is recorded and the rest go on. But the fits to all sites come first, and bad
    input there, such as a formula with an unknown name, stops the run at once.
    """
    tasks = sorted(_tasks(trials), key=lambda task: not task.final)
    results = Results(list(trials))

    def work(number: int) -> _Outcome:
        task = tasks[number]
        try:
            return _fit_fold(sites, models[task.trial.model], task, thresholds, seed)
        except Exception as error:
            if task.final and isinstance(error, InputError):
                raise InputError(f"Model {task.trial.model}: {error}") from error
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return _Outcome(failure=kind + str(error).strip().rstrip(".")[:300])

    with one_thread():
        for task, outcome in zip(tasks, spread(work, range(len(tasks)), jobs), strict=True):
            _record(results, task, outcome)
            if progress:
                progress(_weight(sites, models, task))
    return results


def _tasks(trials: list[Trial]) -> list[_Task]:
    return [
        _Task(trial, int(number))
        for trial in trials
        for number in np.flatnonzero(np.isfinite(trial.draw.training_means))
    ]


def _weight(sites: Sites, models: Mapping[str, Any], task: _Task) -> int:
    model = models[task.trial.model]
    if isinstance(model, Procedure):
        return model.count_fits(len(task.trial.draw.folds), sites.predictors.shape[1])
    return 1


def _fit_fold(sites: Sites, estimator: Any, task: _Task, thresholds: bool, seed: int) -> _Outcome:
    trial = task.trial
    fold = trial.draw.folds[task.fold]
    # A procedure may make folds of its own, for which it needs the sites' other columns.
    take = sites.take if isinstance(estimator, Procedure) else sites.for_fitting
    training = take(trial.draw.train(fold))
    own_seed = derive_seed(seed, trial.model, trial.draw.design, fold.name, trial.repeat)
    fitted = fit_sites(estimator, training, own_seed)
    model, test = unwrapped(fitted, sites.for_fitting(fold.test))
    predicted = predict_response(model, test.predictors)
    if not np.isfinite(predicted).all():
        return _Outcome(failure="it predicted NaN or infinity")
    last = last_step(model)[1]
    outcome = _Outcome(predicted, "", list(getattr(last, "notes_", ())), fit_statistics(last))
    if hasattr(fitted, "decision_"):
        outcome.statistics["chosen"] = fitted.decision_.label
    if thresholds:
        outcome.thresholds = training_thresholds(fitted, training)
    if trial.draw.kind == "in-sample" and hasattr(model, "out_of_bag"):
        outcome.out_of_bag = model.out_of_bag(test.predictors)
    if task.final:
        outcome.fitted = fitted
    if task.final and model is fitted:
        outcome.curves = response_curves(model, training.predictors)
    elif trial.described and model is fitted:
        outcome.permuted = permuted_predictions(
            model, test.predictors, derive_seed(seed, fold.name)
        )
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
    trial.thresholds[task.fold] = outcome.thresholds
    if outcome.permuted is not None:
        trial.permuted[task.fold] = outcome.permuted
    if outcome.out_of_bag is not None:
        draw = replace(trial.draw, design=OUT_OF_BAG)
        results.trials.append(replace(trial, draw=draw, predicted={0: outcome.out_of_bag}))
    if outcome.fitted is not None:
        results.fitted[trial.model] = outcome.fitted
    if outcome.curves is not None:
        results.curves[trial.model] = outcome.curves
