"""How far held-out sites are from training, beside how far the target is from the sites."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

from rangecast.arrays import Floats, Mask
from rangecast.data.coordinates import as_vectors, over_ground
from rangecast.data.sites import Sites
from rangecast.folds.audit_tables import TARGET, Division, some_folds
from rangecast.folds.base import Fold
from rangecast.folds.spaces import (
    counted_sites,
    nearest_distances,
    sample_of,
    settled_order,
    standardised,
    steps_to_training,
    varying_predictors,
)

GEOGRAPHY, ENVIRONMENT, SHIFT = "geography", "environment", "shift"
# Mean steps within these factors are alike. Among several predictors, distances grow slowly.
_ALIKE = {GEOGRAPHY: 2.0, ENVIRONMENT: 1.25, SHIFT: 2.0}
_NEGLIGIBLE = {GEOGRAPHY: 1e-9, ENVIRONMENT: 0.1, SHIFT: 0.05}
_MOST_PROBES, _MOST_FOLDS = 500, 200
_FEWEST_FOR_A_MEAN = 10
_TIE = 0.1
_COLUMNS = (
    "design", "space", "unit", "points", "mean", "q10", "median", "q90", "wasserstein", "verdict",
)  # fmt: skip


@dataclass(frozen=True)
class Steps:
    """Distances to the nearest training site in one space, from a sample of each design's tests.

    `target` holds those from the target to the nearest site. `spacing` is the mean from a site to
    its nearest neighbour, which is the shortest step that a design can make. A shift is
    instead the difference in the mean of one `predictor`, from training to test in each fold.
    """

    space: str
    unit: str
    designs: Mapping[str, Floats]
    target: Floats | None
    spacing: float
    predictor: str = ""

    def excess(self, steps: Floats) -> float:
        """How much longer some steps are than the target's: from -1 to 1 is alike."""
        floor = max(self.spacing, _NEGLIGIBLE[self.space])
        wanted = floor if self.target is None else max(self.target.mean(), floor)
        return float(np.log(max(steps.mean(), floor) / wanted) / np.log(_ALIKE[self.space]))

    @property
    def novel(self) -> bool:
        """Whether the target is clearly further from the sites than they are from one another."""
        return self.excess(np.zeros(1)) < -1


def measure_steps(
    sites: Sites, draws: Mapping[str, Division], target: Sites | None
) -> Iterator[Steps]:
    """The steps over the ground and among the predictors, where the sites have either."""
    records = sites.sources != "test"
    order = settled_order(sites)

    def measure(
        space: str, unit: str, points: Floats, goals: Floats | None, counted: Mask
    ) -> Steps:
        crs = sites.crs if space == GEOGRAPHY else None
        counted = counted & np.isfinite(points).all(axis=1)
        trainable = counted & records
        own, others = (
            sample_of(order[part[order]], _MOST_PROBES) for part in (trainable, counted & ~records)
        )
        folds = [draw.folds for draw in draws.values()]
        straight = steps_to_training(points, trainable, np.r_[own, others], folds, _MOST_FOLDS)
        found = over_ground(straight, crs)
        known = {d: steps[np.isfinite(steps)] for d, steps in zip(draws, found, strict=True)}
        spacing = _spacing(KDTree(points[trainable], balanced_tree=False), points[own], crs)
        if goals is not None:
            goals = over_ground(nearest_distances(goals, points[trainable]), crs)
        return Steps(space, unit, {d: s for d, s in known.items() if len(s)}, goals, spacing)

    if sites.coordinates is not None:
        placed = None if target is None else target.coordinates
        goals = None if placed is None else as_vectors(placed, sites.crs)
        points = as_vectors(sites.coordinates, sites.crs)
        yield measure(GEOGRAPHY, "m" if sites.crs else "", points, goals, counted_sites(sites))
    like = sites.for_fitting(np.flatnonzero(records))
    if names := varying_predictors(like):
        goals = None
        if target is not None and (shared := [n for n in names if n in target.predictors]):
            names, goals = shared, standardised(target, like, shared)
        # Background counts here, since a model learns from its conditions too.
        everyone = np.ones(len(sites), dtype=bool)
        yield measure(ENVIRONMENT, "SD", standardised(sites, like, names), goals, everyone)
        if target is not None and goals is not None:
            shift = _shift(sites, like, draws, target, names)
            yield from [shift] if shift and shift.novel else []


def _spacing(tree: KDTree, members: Floats, crs: str | None) -> float:
    if tree.n < 2:
        return 0.0
    return float(over_ground(tree.query(members, 2)[0][:, 1], crs).mean())


def _shift(
    sites: Sites, records: Sites, draws: Mapping[str, Division], target: Sites, names: list[str]
) -> Steps | None:
    """The predictor that the target has moved most at the records' own places, if any.

    Another climate has analogues among the sites, so its nearest conditions hide the change.
    """
    if records.coordinates is None or target.coordinates is None:
        return None
    points = as_vectors(records.coordinates, records.crs)
    tree = KDTree(points, balanced_tree=False)
    near = 2 * _spacing(tree, points[sample_of(settled_order(records), _MOST_PROBES)], None)
    goals = as_vectors(target.coordinates, records.crs)
    apart, nearest = tree.query(goals, distance_upper_bound=max(near, 1e-3))
    if (paired := np.isfinite(apart)).sum() < _FEWEST_FOR_A_MEAN:
        return None
    values = standardised(sites, records, names)
    changes = standardised(target, records, names)[paired] - values[nearest[paired]]
    moves = np.abs(changes.mean(axis=0))
    moves[moves <= 4 * changes.std(axis=0) / np.sqrt(len(changes))] = 0
    most = int(moves.argmax())
    designs = {
        design: np.array([_fold_shift(values[:, most], fold, len(records)) for fold in folds])
        for design, draw in draws.items()
        for folds in [some_folds(draw.folds, _MOST_FOLDS)]
    }
    return Steps(SHIFT, "SD", designs, moves[[most]], 0.0, names[most])


def _fold_shift(values: Floats, fold: Fold, n_records: int) -> float:
    """The difference between the test and training means, less what chance would give."""
    if len(fold.test) < _FEWEST_FOR_A_MEAN or not len(train := fold.train(n_records)):
        return 0.0
    square = (values[fold.test].mean() - values[train].mean()) ** 2
    return float(np.sqrt(max(square - 1 / len(fold.test) - 1 / len(train), 0)))


def excesses(spaces: list[Steps]) -> dict[str, float]:
    """How much harder than the target each design is, where it can be compared.

    A design must reach the target in each space where that is novel, so the space in which it falls
    shortest decides. If the target is novel in none, any longer step is needless.
    """
    compared = [steps for steps in spaces if steps.target is not None]
    novel = [steps for steps in compared if steps.novel]
    deciding, pick = (novel, min) if novel else (compared, max)
    return {
        design: pick(steps.excess(steps.designs[design]) for steps in deciding)
        for design in (deciding[0].designs if deciding else ())
        if all(design in steps.designs for steps in deciding)
    }


def nearest_design(excess: Mapping[str, float]) -> str | None:
    """The design most like the target. Of those that sampling cannot tell apart, the first."""
    least = min(map(abs, excess.values()), default=0)
    return next((design for design, one in excess.items() if abs(one) <= least + _TIE), None)


def verdict_of(excess: float) -> str:
    """A design beside the target, in a word."""
    return "easier" if excess < -1 else "harder" if excess > 1 else "alike"


def distance_table(spaces: list[Steps]) -> pd.DataFrame:
    """A row for each space and design, and for the target. The verdict is of all spaces."""
    verdicts = {design: verdict_of(excess) for design, excess in excesses(spaces).items()}
    rows = []
    for steps in spaces:
        aimed = [] if steps.target is None else [(TARGET, steps.target)]
        for design, own in [*steps.designs.items(), *aimed]:
            apart = np.nan if steps.target is None else wasserstein_distance(own, steps.target)
            figures = len(own), own.mean(), *np.quantile(own, [0.1, 0.5, 0.9]), apart
            rows.append((design, steps.space, steps.unit, *figures, verdicts.get(design, "")))
    return pd.DataFrame(rows, columns=_COLUMNS)
