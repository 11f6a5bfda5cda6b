"""Models compared under designs: the plan of fits, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation import diagnostics
from rangecast.evaluation.fitting import gives_probabilities
from rangecast.evaluation.loop import Advance, Results, count_fits, run_trials
from rangecast.evaluation.plan import Draw, Trial, draw_folds, plan_trials
from rangecast.evaluation.ranking import Ranking, deciding_design
from rangecast.evaluation.scoring import folds_too_small, score_trials
from rangecast.evaluation.uncertainty import with_uncertainty
from rangecast.folds import Design, InSample
from rangecast.metrics.names import Metric
from rangecast.parallel import Workers

MOST_FITS = 10_000_000
FEWEST_NULLS = 19


@dataclass(frozen=True)
class Protocol:
    """The sites, their folds, and how models are scored on them. Any models can then be tried.

    `design` is the one that ranks the models, and the first of the `metrics` is what it ranks by.
    """

    sites: Sites
    draws: Mapping[str, list[Draw]]
    metrics: Sequence[Metric]
    design: str | None
    repeats: int
    seed: int
    shuffles: bool = False
    """Whether to measure importance, by shuffling each predictor in the deciding design's folds."""

    @classmethod
    def draw(
        cls, sites: Sites, designs: Mapping[str, Design], metrics: Sequence[Metric],
        rank_by: str | None, repeats: int, seed: int,
    ) -> "Protocol":  # fmt: skip
        """Divide the sites."""
        design = deciding_design(designs, rank_by)
        return cls(sites, draw_folds(sites, designs, repeats, seed), metrics, design, repeats, seed)

    @property
    def kinds(self) -> dict[str, str]:
        """Whether each design is in-sample, random or a transfer."""
        return {label: drawn[0].kind for label, drawn in self.draws.items()}

    def settings(self) -> dict[str, Any]:
        """What the record of a run says of the protocol, beside its designs."""
        metrics = [metric.name for metric in self.metrics]
        return {
            "metrics": metrics,
            "rank_by": self.design,
            "repeats": self.repeats,
            "seed": self.seed,
        }

    def count_fits(self, models: Mapping[str, Any], describe: bool = False) -> int:
        """The number of fits that `run` would make. Refuses an absurd one."""
        if (count := count_fits(self.sites, models, self._trials(models, describe))) > MOST_FITS:
            raise InputError(
                f"This would take {count:,} fits; the limit is {MOST_FITS:,}. "
                "Ask for fewer models, folds or repeats."
            )
        return count

    def run(
        self, models: Mapping[str, Any], *, describe: bool = False, jobs: Workers = 1,
        progress: Advance | None = None,
    ) -> "Comparison":  # fmt: skip
        """Fit and predict. To `describe` the models is to fit them to all sites too, and to shuffle
        each predictor in the folds of the deciding design."""
        trials = self._trials(models, describe)
        thresholds = any(metric.threshold for metric in self.metrics)
        results = run_trials(
            self.sites,
            models,
            trials,
            thresholds=thresholds,
            seed=self.seed,
            jobs=jobs,
            progress=progress,
        )
        results.trials = [trial for trial in results.trials if trial.scored]
        return Comparison(self, models, results)

    def for_nulls(self, count: int) -> "Protocol":
        """The deciding design and metric alone, with one repeat for each null model."""
        if self.design is None:
            raise InputError(
                "Null models need a design that holds sites out. Add one with --design."
            )
        if count < FEWEST_NULLS:
            raise InputError(
                f"With {count} null models no p-value can be below 1/{count + 1}, so no model "
                f"could beat them at 5%. Ask for at least {FEWEST_NULLS}; 99 is usual."
            )
        draws = {self.design: self.draws[self.design][:count]}
        return replace(self, draws=draws, metrics=self.metrics[:1], repeats=count)

    def _trials(self, models: Mapping[str, Any], describe: bool) -> list[Trial]:
        trials = plan_trials(models, self.draws, self.repeats)
        if describe and "in-sample" not in self.kinds.values():
            whole = draw_folds(self.sites, {"in-sample": InSample()}, 1, self.seed)
            trials += [replace(trial, scored=False) for trial in plan_trials(models, whole, 1)]
        for trial in (one for one in trials if one.repeat == 1):
            if trial.draw.kind == "in-sample":
                trial.described = describe
            elif trial.draw.design == self.design and (describe or self.shuffles):
                trial.described = not folds_too_small(self.sites, trial.draw)
        return trials


@dataclass(frozen=True)
class Comparison:
    """The predictions of some models under a protocol. Tables are made when first asked for."""

    protocol: Protocol
    models: Mapping[str, Any]
    results: Results
    nulls: pd.DataFrame = field(default_factory=pd.DataFrame)

    def joined(self, other: "Comparison") -> "Comparison":
        """These models with others that were tried under the same protocol."""
        return replace(
            self, models={**self.models, **other.models}, results=self.results.joined(other.results)
        )

    def only(self, labels: Sequence[str]) -> "Comparison":
        """Some of the models."""
        trials = [trial for trial in self.results.trials if trial.model in labels]
        return replace(
            self,
            models={n: self.models[n] for n in labels},
            results=replace(self.results, trials=trials),
        )

    def against(self, nulls: "Comparison") -> "Comparison":
        """This comparison, with how often a model's null does as well as the model."""
        ranking, rows = self.rankings[0], []
        real = ranking.column(str(ranking.design))
        for label in self.models:
            trials = [
                trial
                for trial in nulls.results.trials
                if trial.model == label and not trial.failures
            ]
            each = [
                score_trials(self.protocol.sites, [trial], [ranking.metric], ())[0]
                for trial in trials
            ]
            scores = np.array([one["headline"][0] for one in each], dtype=float)
            if len(scores := scores[np.isfinite(scores)]) > 1 and np.isfinite(real[label]):
                as_good = (
                    scores >= real[label]
                    if ranking.metric.higher_is_better
                    else scores <= real[label]
                )
                p = (1 + as_good.sum()) / (1 + len(scores))
                rows.append((label, real[label], len(scores), scores.mean(), scores.std(ddof=1), p))
        columns = ["model", "score", "nulls", "null_mean", "null_sd", "p"]
        return replace(self, nulls=pd.DataFrame(rows, columns=columns))

    @cached_property
    def _scored(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return score_trials(
            self.protocol.sites, self.results.trials, self.protocol.metrics, self._ranks_only
        )

    @cached_property
    def _ranks_only(self) -> set[str]:
        """The models that give no probabilities, or may choose a candidate that gives none."""
        return {
            label
            for label, model in self.models.items()
            for one in getattr(model, "candidates", {label: model}).values()
            if not gives_probabilities(one)
        }

    @cached_property
    def _bootstrapped(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        protocol = self.protocol
        return with_uncertainty(
            protocol.sites, self.results.trials, self._scored[0], protocol.metrics, protocol.seed
        )

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model, design and metric, with intervals."""
        return self._bootstrapped[0]

    @property
    def differences(self) -> pd.DataFrame:
        """The difference between each pair of models, with its interval."""
        return self._bootstrapped[1]

    @property
    def fold_scores(self) -> pd.DataFrame:
        """A row for each model, design, repeat and fold."""
        return self._scored[1]

    @property
    def rankings(self) -> list[Ranking]:
        """The models compared on each metric."""
        protocol = self.protocol
        return [
            Ranking(self.scores, metric, protocol.kinds, protocol.design)
            for metric in protocol.metrics
        ]

    def headlines(self) -> pd.Series:
        """Each model's deciding score, without the cost of intervals."""
        ranking = Ranking(
            self._scored[0], self.protocol.metrics[0], self.protocol.kinds, self.protocol.design
        )
        return ranking.column(str(ranking.design))

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The loss of score when each predictor is shuffled in the deciding design's folds."""
        return diagnostics.importance(self.protocol.sites, self._first, self.protocol.metrics[0])

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Predicted against observed under the deciding design. Background has no such thing."""
        deciding = [
            trial
            for trial in self._first
            if trial.draw.design == self.protocol.design and trial.model not in self._ranks_only
        ]
        return diagnostics.calibration(
            self.protocol.sites, [] if self.protocol.sites.background else deciding
        )

    @cached_property
    def by_distance(self) -> pd.DataFrame:
        """The score against the distance to the nearest training site."""
        return diagnostics.skill_by_distance(
            self.protocol.sites, self._first, self.protocol.metrics[0]
        )

    @cached_property
    def complexity(self) -> pd.DataFrame:
        """The scores of models that differ in one numeric setting, by design."""
        scores = self.scores[self.scores["metric"] == self.protocol.metrics[0].name]
        held_out = [label for label, kind in self.protocol.kinds.items() if kind != "in-sample"]
        scores = scores[scores["design"].isin(held_out)][
            ["model", "design", "headline", "low", "high"]
        ]
        return diagnostics.complexity_series(self.models).merge(
            scores.rename(columns={"headline": "score"})
        )

    @property
    def notes(self) -> pd.DataFrame:
        """What the fits had to say, such as perfect separation, and how many said it."""
        results = self.results
        rows = [
            (model, note, count, results.fits[model])
            for (model, note), count in results.notes.items()
        ]
        return pd.DataFrame(rows, columns=["model", "note", "fits", "of"])

    @property
    def _first(self) -> list[Trial]:
        """The first repeat of the models that the deciding metric can score."""
        unfit = self._ranks_only if self.protocol.metrics[0].needs_probabilities else ()
        return [one for one in self.results.trials if one.repeat == 1 and one.model not in unfit]
