"""Boosted regression trees (Friedman 2002; Elith, Leathwick & Hastie 2008), grown by LightGBM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from rangecast.arrays import Floats
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.boosted_trees import BoostedTrees
from rangecast.models.network.inputs import standardise
from rangecast.parallel import seed_from
from rangecast.settings import check_choice, check_number

MOST_TREES = 100_000
_RIDGE = 1.0
_ZEROS_A_TREE = 1000
_MOST_COPIES = 100_000
_STEP = 0.3


class _Boosting(Model):
    """What the classifier and the regressor share: all but the response."""

    n_estimators: int
    learning_rate: float | None
    tree_complexity: int
    bag_fraction: float
    min_samples_leaf: int | None
    random_splits: bool
    random_state: Any

    def check_state(self) -> None:
        """Raise ValueError if loaded trees point outside their arrays."""
        if not self.trees_.in_bounds([len(known or ()) for known in self.predictors_.categories]):
            raise ValueError("The boosted trees do not match their predictors.")

    def _boost(
        self, rows: Training, objective: str, start: float, size: float, zero_share: float = 1.0
    ) -> None:
        """Fit to rows that hold as much information as `size` records.

        Each tree sees only `zero_share` of the zeros that it otherwise would, with more weight.
        """
        import lightgbm

        self._check_settings()
        rate = min(_STEP * np.sqrt(size) / self.n_estimators, 0.2)
        self.learning_rate_ = float(self.learning_rate or rate)
        self.min_samples_leaf_ = int(self.min_samples_leaf or np.clip(size // 4, 1, 10))
        seen = [
            None if known is None else np.isin(np.arange(len(known)), column)
            for known, column in zip(self.predictors_.categories, rows.X.T, strict=True)
        ]
        settings = {
            "objective": objective,
            "learning_rate": self.learning_rate_,
            "num_leaves": int(self.tree_complexity) + 1,
            "min_data_in_leaf": self.min_samples_leaf_,
            "min_data_per_group": self.min_samples_leaf_,
            "min_data_in_bin": 1,
            "max_bin": 127,
            "extra_trees": bool(self.random_splits),
            "lambda_l2": _RIDGE,
            "seed": seed_from(self.random_state),
            "feature_pre_filter": False,
            "enable_bundle": False,
            "use_missing": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "verbosity": -1,
            "metric": "none",
            "bagging_freq": 1,
        }
        if zero_share < 1:
            settings["pos_bagging_fraction"] = self.bag_fraction
            settings["neg_bagging_fraction"] = self.bag_fraction * zero_share
        else:
            settings["bagging_fraction"] = self.bag_fraction
        dump: dict[str, Any] = {"tree_info": []}
        if np.ptp(rows.X, axis=0).any() and np.ptp(rows.y):
            table = lightgbm.Dataset(
                rows.X,
                rows.y,
                weight=rows.weights / np.where(rows.y == 0, zero_share, 1),
                init_score=np.full(len(rows.y), start),
                categorical_feature=[j for j, known in enumerate(seen) if known is not None],
            )
            booster = lightgbm.train(
                settings, table, int(self.n_estimators), keep_training_booster=True
            )
            dump = booster.dump_model()
        self.trees_ = BoostedTrees.of(dump, start, seen)
        if not len(self.trees_.step):
            self.notes_.append("no tree found a split, so the prediction is the same everywhere")

    def _check_settings(self) -> None:
        check_number("n_estimators", self.n_estimators, 1, MOST_TREES, whole=True)
        check_number("tree_complexity", self.tree_complexity, 1, 100, whole=True)
        check_number("bag_fraction", self.bag_fraction, 0.1, 1)
        check_choice("random_splits", self.random_splits, (True, False))
        if self.learning_rate is not None:
            check_number("learning_rate", self.learning_rate, 0.000001, 1)
        if self.min_samples_leaf is not None:
            check_number("min_samples_leaf", self.min_samples_leaf, 1, 10**9, whole=True)


class BRT(Classifier, _Boosting):
    """Boosted regression trees for presence.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    learning_rate : float, optional
        The share of each tree's step that is taken. By default it grows with the square root of
        the rarer class's size, so that few records give a simple model.
    tree_complexity : int
        The most splits in a tree. 1 gives a model without interactions.
    bag_fraction : float
        The share of the rows that each tree is grown on.
    min_samples_leaf : int, optional
        The fewest rows in a leaf: by default 10, or a quarter of the rarer class if that is less.
    random_splits : bool
        Whether each predictor offers one random threshold at a split, which makes the response
        smoother. Otherwise it offers its best one, as in R's gbm.
    balanced : bool, optional
        Whether both classes get the same total weight. By default they do against background.
    categorical : sequence of str or int, optional
        Numeric columns that hold categories.
    random_state : int or RandomState, optional

    Attributes
    ----------
    trees_ : BoostedTrees
    learning_rate_ : float
    min_samples_leaf_ : int
    """

    def __init__(
        self,
        n_estimators: int = 300,
        *,
        learning_rate: float | None = None,
        tree_complexity: int = 5,
        bag_fraction: float = 0.5,
        min_samples_leaf: int | None = None,
        random_splits: bool = True,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.tree_complexity = tree_complexity
        self.bag_fraction = bag_fraction
        self.min_samples_leaf = min_samples_leaf
        self.random_splits = random_splits
        self.balanced = balanced
        self.categorical = categorical
        self.random_state = random_state

    def count_parameters(self) -> float:
        """The number of splits in all trees."""
        return 1.0 + len(self.trees_.step)

    def _fit(self, training: Training) -> None:
        check_choice("balanced", self.balanced, (None, True, False))
        rows, zero_share = _unit_rows(training), 1.0
        if training.background if self.balanced is None else self.balanced:
            rows = rows.balanced()
            present = int(rows.y.sum())
            zero_share = min(1.0, max(_ZEROS_A_TREE, 2 * present) / (len(rows.y) - present))
        totals = np.bincount(rows.y.astype(np.intp), rows.weights)
        self._boost(rows, "binary", logit(totals[1] / totals.sum()), totals.min(), zero_share)

    def _predict(self, X: Floats) -> Floats:
        return np.asarray(expit(self.trees_.score(X)))


class BRTRegressor(Regressor, _Boosting):
    """Boosted regression trees for amounts and counts, with the settings of `BRT`.

    Half the rows take the place of the rarer class in the defaults.

    Parameters
    ----------
    family : {"gaussian", "poisson"}
        "gaussian" minimises squared error. "poisson" maximises the likelihood with a log link.
    """

    def __init__(
        self,
        n_estimators: int = 300,
        *,
        family: str = "gaussian",
        learning_rate: float | None = None,
        tree_complexity: int = 5,
        bag_fraction: float = 0.5,
        min_samples_leaf: int | None = None,
        random_splits: bool = True,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.family = family
        self.learning_rate = learning_rate
        self.tree_complexity = tree_complexity
        self.bag_fraction = bag_fraction
        self.min_samples_leaf = min_samples_leaf
        self.random_splits = random_splits
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> None:
        rows = _unit_rows(training)
        total = float(rows.weights.sum())
        mean, deviation = standardise(rows.y, rows.weights / total)
        # LightGBM holds the response in float32, so it is given one of a size near 1.
        if self.family == "gaussian":
            self.centre_, self.unit_ = mean, deviation
        else:
            self.centre_, self.unit_ = 0.0, mean
        scaled = replace(rows, y=(rows.y - self.centre_) / (self.unit_ or 1.0))
        self._boost(scaled, "l2" if self.family == "gaussian" else "poisson", 0.0, total / 2)

    def _predict(self, X: Floats) -> Floats:
        scores = self.trees_.score(X)
        return self.centre_ + self.unit_ * (scores if self.family == "gaussian" else np.exp(scores))


def _unit_rows(training: Training) -> Training:
    """The rows in an order set by their values, with a weight of 2 as two rows.

    LightGBM bags and counts rows, not weights. Past `_MOST_COPIES` a copy weighs more than 1.
    """
    rows = replace(training, groups=None).take(training.weights > 0).distinct()[0]
    unit = max(1.0, rows.weights.sum() / _MOST_COPIES)
    copies = np.maximum(1, np.rint(rows.weights / unit)).astype(np.intp)
    shared = replace(rows, weights=rows.weights / copies)
    return shared.take(np.repeat(np.arange(len(copies)), copies))
