"""Which folds there are, and which model meets them how often."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rangecast.arrays import Floats, Indices
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.evaluation.fitting import free_seeds
from rangecast.folds.base import Design, Fold
from rangecast.folds.independent import Independent
from rangecast.parallel import derive_seed

OUT_OF_BAG = "out-of-bag"


@dataclass(frozen=True)
class Draw:
    """One division of the sites by a design. All models see the same draws.

    Training sites come from the first `n_records` sites; any after those are test sites.
    `training_means` is NaN for a fold whose training response does not vary.
    """

    design: str
    kind: str
    folds: list[Fold]
    n_records: int
    training_means: Floats

    def train(self, fold: Fold) -> Indices:
        """The positions of a fold's training sites."""
        return fold.train(self.n_records)


@dataclass
class Trial:
    """One model on one draw. The loop fills in each fold's predictions or its failure.

    A trial that is `described` also yields the fitted model and its curves if it is in sample,
    and otherwise the predictions with each predictor `permuted`.
    """

    model: str
    draw: Draw
    repeat: int
    described: bool = False
    scored: bool = True
    predicted: dict[int, Floats] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    thresholds: dict[int, dict[str, float]] = field(default_factory=dict)
    permuted: dict[int, Floats] = field(default_factory=dict)
    statistics: dict[int, dict[str, Any]] = field(default_factory=dict)


def draw_folds(
    sites: Sites, designs: Mapping[str, Design], repeats: int, seed: int
) -> dict[str, list[Draw]]:
    """Each design's draws: one for fixed folds, one for each repeat otherwise."""
    records = sites.take(sites.sources != "test")
    draws: dict[str, list[Draw]] = {}
    for label, design in designs.items():
        draws[label] = []
        for repeat in range(1, (repeats if design.redrawn else 1) + 1):
            own_seed = getattr(design, "random_state", None)
            rng = np.random.default_rng(
                derive_seed(seed, label, repeat) if own_seed is None else own_seed
            )
            independent = isinstance(design.unbuffered, Independent)
            try:
                folds = design.folds(sites if independent else records, rng)
            except InputError as error:
                raise InputError(f"Design {label}: {error}") from error
            means = _training_means(records, folds)
            draws[label].append(Draw(label, design.kind, folds, len(records), means))
    return draws


def plan_trials(
    models: Mapping[str, Any], draws: Mapping[str, list[Draw]], repeats: int
) -> list[Trial]:
    """Every model on every design. A deterministic fit on fixed folds runs once."""
    return [
        Trial(model, drawn[repeat % len(drawn)], repeat + 1)
        for drawn in draws.values()
        for model, estimator in models.items()
        for repeat in range(repeats if free_seeds(estimator) else len(drawn))
    ]


def _training_means(records: Sites, folds: list[Fold]) -> Floats:
    """Small folds are taken from the totals, so that leave-one-out does not cost n × n."""
    weights = np.ones(len(records)) if records.weights is None else records.weights
    # Training on most sites, the response can be constant only at its median.
    unusual = records.response != np.median(records.response)
    parts = np.column_stack([weights * records.response, weights, unusual])
    totals, means = parts.sum(axis=0), np.empty(len(folds))
    for number, fold in enumerate(folds):
        if 0 < len(withheld := fold.withheld) < len(records) / 20:
            amount, weight, varied = totals - parts[withheld].sum(axis=0)
            means[number] = amount / weight if varied else np.nan
        else:
            means[number] = _training_mean(records, fold)
    return means


def _training_mean(records: Sites, fold: Fold) -> float:
    train = fold.train(len(records))
    response = records.response[train]
    if not len(response) or np.ptp(response) == 0:
        return np.nan
    weights = None if records.weights is None else records.weights[train]
    return float(np.average(response, weights=weights))
