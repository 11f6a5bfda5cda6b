"""How far scores could differ with other regions and other sites: a paired block bootstrap.

Each draw gives every spatial block a random weight, and under a non-random design every fold too.
All models get the same weights, so their differences are paired. The weights are exponential
(Rubin's Bayesian bootstrap), so no draw can leave a fold without one of its classes.

docs/simulation-study.md says what an interval is meant to cover, and how often it does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from rangecast.arrays import Floats, Indices
from rangecast.data.coordinates import on_plane
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import Trial
from rangecast.evaluation.scoring import held_out
from rangecast.folds.spaces import counted_sites
from rangecast.metrics.names import HeldOut, Metric
from rangecast.parallel import derive_seed

DRAWS = 1000
DIFFERENCE_COLUMNS = ["design", "metric", "model", "versus", "difference", "low", "high"]
_MOST_BLOCKS, _FEWEST_BLOCKS = 40, 8
_SITES_A_BLOCK = 3
# The draws hold the fits fixed, but refitting moves a difference too. Weighting the folds of a
# non-random design allows for that. This does for random folds, as calibrated by simulation.
_REFITTING = 1.25


@dataclass(frozen=True)
class _Spread:
    """The draws of each model's score (a row), and how many independent units they rest on.

    The errors of differences are multiplied by `widening`.
    """

    draws: Floats
    units: int
    widening: float

    def reaches(self) -> tuple[Floats, Floats]:
        """Half the width of the 95% interval of each score, and of each difference."""
        covariance = np.atleast_2d(np.cov(self.draws))
        own = np.diag(covariance)
        paired = np.maximum(own + own[:, np.newaxis] - 2 * covariance, 0)
        quantile = stdtrit(self.units - 1, 0.975)
        return quantile * np.sqrt(own), quantile * self.widening * np.sqrt(paired)


def with_uncertainty(
    sites: Sites,
    trials: Sequence[Trial],
    scores: pd.DataFrame,
    metrics: Sequence[Metric],
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores with `low`, `high` and `best_set`, and the table of differences between models."""
    blocks = resampling_blocks(sites)
    first = {(trial.model, trial.draw.design): trial for trial in trials if trial.repeat == 1}
    models, designs, names, bases, headlines = (
        scores[column].to_numpy() for column in ("model", "design", "metric", "basis", "headline")
    )
    low, high, best_set = np.full((3, len(scores)), np.nan)
    differences = []
    for design in dict.fromkeys(designs):
        for metric in metrics:
            rows = np.flatnonzero((designs == design) & (names == metric.name))
            if not len(rows := rows[~np.isnan(headlines[rows])]):
                continue
            own, headline = [first[model, design] for model in models[rows]], headlines[rows]
            spread = _bootstrap(sites, own, metric, bases[rows[0]], blocks, seed)
            if spread.units < 2:
                continue
            reach, paired = spread.reaches()
            low[rows], high[rows] = np.clip([headline - reach, headline + reach], *metric.bounds)
            if own[0].draw.kind == "in-sample":
                continue
            best_set[rows] = _not_beaten(headline, spread, metric.higher_is_better)
            for one, other in combinations(range(len(rows)), 2):
                gap, half = headline[one] - headline[other], paired[one, other]
                pair = own[one].model, own[other].model
                differences.append((design, metric.name, *pair, gap, gap - half, gap + half))
    scores = scores.assign(low=low, high=high, best_set=pd.array(best_set, dtype="boolean"))
    return scores, pd.DataFrame(differences, columns=DIFFERENCE_COLUMNS)


def resampling_blocks(sites: Sites) -> Indices:
    """Compact blocks with equal numbers of sites or presences, which keep any groups whole.

    Without coordinates the blocks are sets of groups, or else of single sites.
    """
    blocks = np.zeros(len(sites), dtype=np.intp)
    for part in (np.flatnonzero(sites.sources != "test"), np.flatnonzero(sites.sources == "test")):
        if len(part):
            blocks[part] = blocks.max() + 1 + _blocks_of(sites.for_fitting(part))
    return np.asarray(pd.factorize(blocks, sort=True)[0])


def _blocks_of(sites: Sites) -> Indices:
    counted = counted_sites(sites)
    rarer = min(sites.response.sum(), (sites.response == 0).sum() or np.inf)
    informative = rarer if sites.family == "binomial" else len(sites)
    count = int(np.clip(informative // _SITES_A_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS))
    groups = None if sites.groups is None else pd.factorize(sites.groups.iloc[:, 0], sort=True)[0]
    if groups is not None and (groups.min() < 0 or groups.max() + 1 < _FEWEST_BLOCKS):
        groups = None
    if sites.coordinates is None or np.isnan(sites.coordinates).any():
        units = np.arange(len(sites)) if groups is None else groups
        return np.asarray(units % (10 * _MOST_BLOCKS))
    points = on_plane(sites.coordinates, sites.crs)
    if groups is not None:
        points = pd.DataFrame(points).groupby(groups).transform("mean").to_numpy()
    blocks = np.zeros(len(sites), dtype=np.intp)
    pending = [(np.arange(len(sites)), 0, count)]
    while pending:
        members, first, number = pending.pop()
        blocks[members] = first
        if number > 1 and len(leaders := points[members[counted[members]]]) > 1:
            axis, lower = int(np.argmax(np.ptp(leaders, axis=0))), number // 2
            below = points[members, axis] <= np.quantile(leaders[:, axis], lower / number)
            pending += [
                (members[below], first, lower),
                (members[~below], first + lower, number - lower),
            ]
    return blocks


def _bootstrap(
    sites: Sites, trials: Sequence[Trial], metric: Metric, basis: str, blocks: Indices, seed: int
) -> _Spread:
    draw = trials[0].draw
    rng = np.random.default_rng(derive_seed(seed, "bootstrap", draw.design))
    block_weights = rng.exponential(size=(DRAWS, blocks.max() + 1))
    numbers = sorted(trials[0].predicted)
    parts = [numbers] if basis == "pooled" else [[number] for number in numbers]
    fold_weights = (
        rng.exponential(size=(len(parts), DRAWS))
        if draw.kind == "transfer"
        else np.ones((len(parts), DRAWS))
    )
    rows, used = [], np.zeros(blocks.max() + 1, dtype=bool)
    for trial in trials:
        total, weight, scored = np.zeros(DRAWS), np.zeros(DRAWS), 0
        for part, fold_weight in zip(parts, fold_weights, strict=True):
            held = held_out(sites, trial, part)
            if held is None or np.isnan(score := metric.score(held)):
                continue
            present, own = np.unique(blocks[held.sites], return_inverse=True)
            used[present] = True
            weights = block_weights[:, present]
            draws = (
                _auc_draws(held, own, weights)
                if metric.name == "auc"
                else score + _linear_draws(held, own, weights, metric, score)
            )
            total, weight = total + fold_weight * draws, weight + fold_weight
            scored += 1
        rows.append(total / weight)
    units = int(used.sum())
    if draw.kind == "transfer" and scored > 1:
        # Few regions say little of how regions vary. The square is calibrated by simulation.
        units = min(units, scored**2)
    return _Spread(np.array(rows), units, _REFITTING if draw.kind == "random" else 1.0)


def _auc_draws(held: HeldOut, blocks: Indices, block_weights: Floats) -> Floats:
    """AUC under each row of weights, from the wins of each block's presences over each block."""
    n_blocks = block_weights.shape[1]
    _, levels = np.unique(held.predicted, return_inverse=True)
    weights = np.ones(len(levels)) if held.weights is None else held.weights
    present, wins = held.observed > 0, np.empty((n_blocks, n_blocks))
    for block in range(n_blocks):
        own = ~present & (blocks == block)
        rivals = np.bincount(levels[own], weights[own], minlength=levels.max() + 1)
        beaten = (np.cumsum(rivals) - rivals / 2)[levels[present]]
        wins[:, block] = np.bincount(blocks[present], weights[present] * beaten, minlength=n_blocks)
    presences, absences = (
        block_weights @ np.bincount(blocks, weights * rows) for rows in (present, ~present)
    )
    return np.asarray(((block_weights @ wins) * block_weights).sum(axis=1) / (presences * absences))


def _linear_draws(
    held: HeldOut, blocks: Indices, block_weights: Floats, metric: Metric, score: float
) -> Floats:
    """Changes in any score, to first order, from what leaving out each block does to it."""
    if (n_blocks := block_weights.shape[1]) == 1:
        return np.zeros(len(block_weights))
    influence = np.array(
        [score - metric.score(held.take(blocks != block)) for block in range(n_blocks)]
    )
    relative = block_weights / block_weights.mean(axis=1, keepdims=True) - 1
    return np.asarray(relative @ np.nan_to_num(influence))


def _not_beaten(scores: Floats, spread: _Spread, higher_is_better: bool) -> Floats:
    """Which models no other beats by more than chance allows among so many (Hsu 1984)."""
    sign = 1 if higher_is_better else -1
    values, draws = sign * scores, sign * spread.draws.T
    draws = draws - draws.mean(axis=0)
    widening = spread.widening * stdtrit(spread.units - 1, 0.95) / ndtri(0.95)
    kept = np.ones(len(values))
    for model in range(len(values)):
        noise = draws - draws[:, [model]]
        errors = np.maximum(noise.std(axis=0), 1e-12)
        critical = widening * np.quantile((noise / errors).max(axis=1), 0.95)
        kept[model] = ((values - values[model]).round(12) / errors).max() <= critical
    return kept
