"""The table of metrics by name, and which of them suit which response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from rangecast.arrays import Floats
from rangecast.errors import InputError, listed, suggestion
from rangecast.metrics import scores


@dataclass(frozen=True)
class HeldOut:
    """Predictions at held-out sites, with the mean response of the rows that trained each."""

    observed: Floats
    predicted: Floats
    weights: Floats | None
    training_mean: Floats | float
    family: str


@dataclass(frozen=True)
class Metric:
    """A score by name. `kinds` are the families that it suits, and perhaps "background"."""

    name: str
    title: str
    score: Callable[[HeldOut], float]
    kinds: tuple[str, ...]
    higher_is_better: bool
    bounds: tuple[float, float] = (0, inf)
    uses_ranks_only: bool = False


def _plain(score: Callable[[Floats, Floats, Floats | None], float]) -> Callable[[HeldOut], float]:
    return lambda held: score(held.observed, held.predicted, held.weights)


def _brier_skill(held: HeldOut) -> float:
    return scores.skill(held.observed, held.predicted, held.training_mean, held.weights)


def _deviance(held: HeldOut) -> float:
    return scores.deviance(held.observed, held.predicted, held.family, held.weights)


_SURVEY = ("binomial",)
_PRESENCE = ("binomial", "background")
_AMOUNT = ("gaussian", "poisson")

METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", "AUC", _plain(scores.auc), _PRESENCE, True, (0, 1), uses_ranks_only=True),
        Metric("brier", "Brier score", _plain(scores.mean_squared_error), _SURVEY, False, (0, 1)),
        Metric("brier_skill", "Brier skill", _brier_skill, _SURVEY, True, (-inf, 1)),
        Metric("rmse", "RMSE", _plain(scores.rmse), _AMOUNT, False),
        Metric("mae", "MAE", _plain(scores.mae), _AMOUNT, False),
        Metric("r2", "R²", _plain(scores.r2), _AMOUNT, True, (-inf, 1)),
        Metric("deviance", "Mean deviance", _deviance, _SURVEY + _AMOUNT, False),
    )
}
_DEFAULTS = {
    "binomial": ["auc"],
    "background": ["auc"],
    "gaussian": ["rmse", "mae", "r2", "deviance"],
    "poisson": ["deviance", "rmse", "mae", "r2"],
}


def choose_metrics(names: Sequence[str] | None, kind: str) -> list[Metric]:
    """The metrics to report for a kind of response. The first ranks the models."""
    chosen = [name.lower().replace("-", "_") for name in names or _DEFAULTS[kind]]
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
