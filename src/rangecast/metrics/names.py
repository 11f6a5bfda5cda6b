"""The table of metrics by name, and which of them suit which response."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from rangecast.arrays import Floats, Indices, Mask
from rangecast.errors import InputError, listed, suggestion
from rangecast.metrics import scores
from rangecast.metrics.presence import boyce, partial_roc
from rangecast.metrics.thresholds import RULES, rates_at

_Score = Callable[[Floats, Floats, Floats | None], float]


@dataclass(frozen=True)
class HeldOut:
    """Predictions at held-out `sites`, with what the rows that trained each would say.

    `training` holds, for each site, those rows' "mean" response and any thresholds by rule.
    """

    sites: Indices
    observed: Floats
    predicted: Floats
    weights: Floats | None
    training: Mapping[str, Floats]
    family: str

    def take(self, which: Mask) -> "HeldOut":
        """Some of the sites."""
        weights = None if self.weights is None else self.weights[which]
        training = {name: values[which] for name, values in self.training.items()}
        return HeldOut(
            self.sites[which],
            self.observed[which],
            self.predicted[which],
            weights,
            training,
            self.family,
        )


@dataclass(frozen=True)
class Metric:
    """A score by name. `kinds` are the families that it suits, and perhaps "background".

    `variant` says which of the measures that go by this name it is, and `threshold` is the rule
    of any threshold that it needs from the training rows.
    """

    name: str
    title: str
    variant: str
    score: Callable[[HeldOut], float]
    kinds: tuple[str, ...]
    higher_is_better: bool
    bounds: tuple[float, float] = (0, inf)
    needs_probabilities: bool = False
    threshold: str | None = None


def _plain(score: _Score) -> Callable[[HeldOut], float]:
    return partial(_applied, score)  # Unlike a closure, this can be pickled with a result.


def _applied(score: _Score, held: HeldOut) -> float:
    return score(held.observed, held.predicted, held.weights)


def _rate(rate: str, rule: str, held: HeldOut) -> float:
    return rates_at(held.observed, held.predicted, held.training[rule], held.weights)[rate]


def _brier_skill(held: HeldOut) -> float:
    return scores.skill(held.observed, held.predicted, held.training["mean"], held.weights)


def _deviance(held: HeldOut) -> float:
    return scores.deviance(held.observed, held.predicted, held.family, held.weights)


_SURVEY = ("binomial",)
_PRESENCE = ("binomial", "background")
_AMOUNT = ("gaussian", "poisson")

_ANY = ("binomial", "background", *_AMOUNT)


def _at_threshold(
    name: str, title: str, rate: str, rule: str, kinds: tuple[str, ...] = _PRESENCE
) -> Metric:
    score = partial(_rate, rate, rule)
    bounds = (-1 if rate in ("tss", "kappa") else 0, 1)
    variant = f"at {RULES[rule]} in the training rows"
    return Metric(name, title, variant, score, kinds, rate != "omission", bounds, threshold=rule)


_probabilistic = partial(Metric, needs_probabilities=True)

METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", "AUC", "ties count a half", _plain(scores.auc), _PRESENCE, True, (0, 1)),
        _at_threshold("tss", "TSS", "tss", "max-tss"),
        _at_threshold("sensitivity", "Sensitivity", "sensitivity", "max-tss"),
        _at_threshold("specificity", "Specificity", "specificity", "max-tss"),
        _at_threshold("kappa", "Kappa", "kappa", "max-kappa"),
        _at_threshold("or_mtp", "Omission at the minimum", "omission", "mtp"),
        _at_threshold("or_10", "Omission at the 10th percentile", "omission", "p10"),
        Metric(
            "boyce",
            "Boyce index",
            "continuous, with ecospat's windows",
            _plain(boyce),
            _PRESENCE,
            True,
            (-1, 1),
        ),
        Metric(
            "partial_roc",
            "Partial ROC ratio",
            "omission up to 5%, unbinned",
            _plain(partial_roc),
            _PRESENCE,
            True,
            (0, 2),
        ),
        Metric("cor", "Correlation", "Pearson's", _plain(scores.correlation), _ANY, True, (-1, 1)),
        _probabilistic(
            "brier",
            "Brier score",
            "mean squared error",
            _plain(scores.mean_squared_error),
            _SURVEY,
            False,
        ),
        _probabilistic(
            "brier_skill",
            "Brier skill",
            "against the training prevalence",
            _brier_skill,
            _SURVEY,
            True,
            (-inf, 1),
        ),
        _probabilistic(
            "log_loss", "Log loss", "natural logarithm", _plain(scores.log_loss), _SURVEY, False
        ),
        _probabilistic(
            "calibration",
            "Calibration error",
            "mean gap in ten equal classes",
            _plain(scores.calibration_error),
            _SURVEY + _AMOUNT,
            False,
        ),
        _probabilistic(
            "deviance", "Mean deviance", "of one site", _deviance, _SURVEY + _AMOUNT, False
        ),
        Metric("rmse", "RMSE", "", _plain(scores.rmse), _AMOUNT, False),
        Metric("mae", "MAE", "", _plain(scores.mae), _AMOUNT, False),
        Metric(
            "r2",
            "R²",
            "about the mean of the scored sites",
            _plain(scores.r2),
            _AMOUNT,
            True,
            (-inf, 1),
        ),
    )
}
_SPELLINGS = {name.replace("_", ""): name for name in METRICS} | {
    "correlation": "cor",
    "proc": "partial_roc",
    "cbi": "boyce",
}
_DEFAULTS = {
    "binomial": ["auc"],
    "background": ["auc"],
    "gaussian": ["rmse", "mae", "r2", "deviance"],
    "poisson": ["deviance", "rmse", "mae", "r2"],
}


def choose_metrics(names: Sequence[str] | None, kind: str) -> list[Metric]:
    """The metrics to report for a kind of response. The first ranks the models."""
    chosen = [
        _SPELLINGS.get(re.sub("[-_ ]", "", name.lower()), name) for name in names or _DEFAULTS[kind]
    ]
    suitable = [name for name, metric in METRICS.items() if kind in metric.kinds]
    for name in chosen:
        if name not in suitable:
            data = "presences with background" if kind == "background" else f"a {kind} response"
            raise InputError(
                f"There is no metric {name!r} for {data}.{suggestion(name, suitable)} "
                f"Choose from: {listed(suitable, 30)}."
            )
    if kind == "binomial":
        # AUC within folds cannot see errors between regions, so this is always beside it.
        chosen.append("brier_skill")
    return [METRICS[name] for name in dict.fromkeys(chosen)]
