"""Random forests (Breiman 2001) for presence, amounts and counts."""

import zlib
from collections.abc import Sequence
from functools import partial
from math import isqrt
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state

from rangecast.arrays import Floats
from rangecast.errors import InputError
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.forest.crowds import MOST_ROWS, average_crowds, suits
from rangecast.models.forest.growth import Limits, Ranked, grow, most_nodes
from rangecast.models.forest.prediction import BLOCK, Trees, average, average_out_of_bag
from rangecast.models.forest.sampling import MOST_DRAWS, Bootstrap
from rangecast.parallel import spread
from rangecast.settings import check_choice, check_number

MOST_TREES = 1_000_000
MOST_PREDICTORS = 2**16 - 1
NODES_A_BATCH = 2**19


class _Forest(Model):
    """What both forests share. Fitted tuples are plain ones, so that they save without pickle."""

    n_estimators: int
    max_features: int | None
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    n_jobs: int | None
    random_state: Any

    def out_of_bag(self, X: Any) -> Floats:
        """Predict each training row from the trees that did not draw it.

        Parameters
        ----------
        X : DataFrame or array of shape (n_sites, n_predictors)
            The rows that the forest was fitted on, in the same order.

        Returns
        -------
        array of shape (n_sites,)
            The probability of presence or the expected response; NaN where every tree drew the row.
        """
        check_is_fitted(self)
        matrix = self.predictors_.encode(X, type(self).__name__)
        if _fingerprint(matrix) != tuple(self.fingerprint_):
            raise InputError(
                f"Out-of-bag predictions are for the {self.fingerprint_[0]:,} training rows in "
                f"their order, but these {len(matrix):,} rows differ. Pass the X given to fit."
            )
        bootstrap = Bootstrap(*self.bootstrap_)
        return average_out_of_bag(Trees(*self.trees_), matrix, bootstrap, self.seeds_)

    def check_state(self) -> None:
        """Refuse a loaded state that the kernels could not use safely."""
        Trees(*self.trees_).check(self.predictors_.categories)

    def count_parameters(self) -> float:
        """The number of leaves in all trees."""
        return float((Trees(*self.trees_).sizes + 1).sum() / 2)

    def _fit(self, training: Training) -> None:
        self._check_settings()
        X, y, weights = training.X, training.y, training.weights
        used = np.flatnonzero(weights)
        merged, positions = Training(X[used], y[used], weights[used], None, False).distinct()
        # Rows are drawn in an order set by their values, and equal ones grow the tree as one.
        rows = used[np.argsort(positions, kind="stable")]
        balanced = self._is_balanced(training)
        strata = [rows[y[rows] == label] for label in (0, 1)] if balanced else [rows]
        bootstrap = Bootstrap.plan(strata, weights)
        merged_row = np.zeros(len(y), np.uint32)
        merged_row[used] = positions
        merged_bootstrap = bootstrap._replace(rows=merged_row[bootstrap.rows])

        n_categories = [len(known or ()) for known in self.predictors_.categories]
        ranked = Ranked.of(merged.X, merged.y, n_categories, bootstrap.sizes.sum())
        limits = self._limits(len(ranked.varying))
        random = check_random_state(self.random_state)
        seeds = random.randint(2**64, size=self.n_estimators, dtype=np.uint64)

        grow_batch = partial(grow, ranked, merged_bootstrap, limits)
        size = max(1, NODES_A_BATCH // most_nodes(ranked, bootstrap))
        batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        self.trees_ = tuple(Trees.join(spread(grow_batch, batches, self._jobs()), len(seeds)))
        self.max_features_ = limits.max_features
        self.seeds_ = seeds
        self.bootstrap_ = tuple(bootstrap)
        self.fingerprint_ = _fingerprint(X)

    def _predict(self, X: Floats) -> Floats:
        trees = Trees(*self.trees_)
        many = suits(trees, min(len(X), MOST_ROWS))
        method, size = (average_crowds, MOST_ROWS) if many else (average, BLOCK)
        blocks = np.array_split(X, -(-len(X) // size))
        return np.concatenate(list(spread(partial(method, trees), blocks, self._jobs())))

    def _check_settings(self) -> None:
        if self.n_features_in_ > MOST_PREDICTORS:
            raise InputError(
                f"X has {self.n_features_in_:,} predictors; a forest takes at most "
                f"{MOST_PREDICTORS:,}. Leave some out."
            )
        check_number("n_estimators", self.n_estimators, 1, MOST_TREES, whole=True)
        check_number("min_samples_split", self.min_samples_split, 2, MOST_DRAWS, whole=True)
        check_number("min_samples_leaf", self.min_samples_leaf, 1, MOST_DRAWS, whole=True)
        for name, low, high in (
            ("max_features", 1, self.n_features_in_),
            ("max_leaf_nodes", 2, MOST_DRAWS),
            ("max_depth", 1, MOST_DRAWS),
            ("n_jobs", -(2**16), 2**16),
        ):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, high, whole=True)

    def _limits(self, n_varying: int) -> Limits:
        return Limits(
            max_features=int(self.max_features or max(1, self._default_features(n_varying))),
            max_leaves=int(self.max_leaf_nodes or 0),
            max_depth=int(self.max_depth or MOST_DRAWS),
            min_split=max(int(self.min_samples_split), 2 * int(self.min_samples_leaf)),
            min_leaf=int(self.min_samples_leaf),
        )

    def _jobs(self) -> int:
        return 1 if self.n_jobs is None else self.n_jobs

    def _is_balanced(self, training: Training) -> bool:
        return False

    def _default_features(self, n_varying: int) -> int:
        raise NotImplementedError


class RandomForest(_Forest, Classifier):
    """A random forest for presence, with the defaults of R's randomForest but 1,000 trees.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : int, optional
        Predictors tried at each split (R's `mtry`). By default the square root of the number
        that are not constant, rounded down.
    max_leaf_nodes : int, optional
        The most leaves in a tree (R's `maxnodes`). Trees then grow level by level.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int
        The fewest drawn rows in a node that is split (R's `nodesize` plus 1).
    min_samples_leaf : int
        The fewest drawn rows in a leaf.
    balanced : bool, optional
        Whether each tree draws, from each class, as many rows as the rarer class has. The
        prediction is then a relative suitability. By default only a fit to background does so.
    categorical : sequence of str or int, optional
        Numeric columns that hold categories.
    n_jobs : int, optional
        Threads: one by default, -1 for all cores. The result does not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    trees_ : tuple of arrays
        The fields of `rangecast.models.forest.prediction.Trees`.
    max_features_ : int
        The number of predictors tried at each split.
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: int | None = None,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.balanced = balanced
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _is_balanced(self, training: Training) -> bool:
        check_choice("balanced", self.balanced, (None, True, False))
        return training.background if self.balanced is None else self.balanced

    def _default_features(self, n_varying: int) -> int:
        return isqrt(n_varying)


class RandomForestRegressor(_Forest, Regressor):
    """A random forest for amounts and counts. Splits minimise squared error in both families.

    The settings and attributes are those of `RandomForest`, without `balanced`, and with these:

    Parameters
    ----------
    family : {"gaussian", "poisson"}
        "poisson" declares the response a count, which may not be negative.
    max_features : int, optional
        By default a third of the predictors that are not constant, rounded down, and at least 1.
    min_samples_split : int
        By default a node of five drawn rows or fewer is a leaf, as in R's randomForest.
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        family: str = "gaussian",
        max_features: int | None = None,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_split: int = 6,
        min_samples_leaf: int = 1,
        categorical: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.family = family
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _default_features(self, n_varying: int) -> int:
        return n_varying // 3


def _fingerprint(X: Floats) -> tuple[int, int]:
    return len(X), zlib.crc32(X.tobytes())
