"""The GARP estimator, and the votes of many fitted ones."""

from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, check_random_state

from rangecast.arrays import Array, Floats, Mask
from rangecast.errors import InputError
from rangecast.models.base import Classifier, Training
from rangecast.models.garp.projection import project, sample_confusion
from rangecast.models.garp.rules import BYTE, CONCLUSION, GENES, LOGIT, TYPE, TYPES, workspace
from rangecast.models.garp.sample import DRAWS, Pool, index_sample
from rangecast.models.garp.scale import PIECES, TOP_LEVEL, fill_edges
from rangecast.models.garp.search import MOST_RULES, search, z_score
from rangecast.models.garp.wording import Wording
from rangecast.models.predictors import Predictors, as_table
from rangecast.settings import check_number

MOST_CATEGORIES = 1000
UNDECIDED = -1


class GARP(Classifier):
    """An ordered list of if-then rules, found by a genetic algorithm (Stockwell & Peters 1999).

    A run learns from 1,250 presences and 1,250 other rows, drawn with replacement. A site takes
    the conclusion of the first rule that applies to it, and is undecided if none does. Runs differ
    much from seed to seed, so make many and keep the best subset.

    Parameters
    ----------
    max_generations : int
        The most generations of the search.
    convergence : float
        The search stops when the rules' summed fitness has gained no more than this share in five
        generations.
    categorical : list of str or int, optional
        Numeric columns that hold categories.
    random_state : int, RandomState or None
        The seed of the sample and of the search.

    Attributes
    ----------
    confusion_ : int array of shape (2, 3)
        The run's own sample. Rows: presences, background or absences. Columns: predicted present,
        predicted absent, undecided.
    n_generations_ : int
        The generations that the search ran.
    omission_cost_ : float
        How many times a presence counted in the rules' fitness. Each run draws it between 1 and 16,
        which spreads runs from tight maps to generous ones.
    """

    def __init__(
        self,
        *,
        max_generations: int = 400,
        convergence: float = 0.01,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_generations = max_generations
        self.convergence = convergence
        self.categorical = categorical
        self.random_state = random_state

    def decide(self, X: Any) -> Array:
        """Each row's outcome as int8: 1 present, 0 absent, -1 undecided."""
        check_is_fitted(self)
        outcomes = np.append(self.rules_[:, CONCLUSION], UNDECIDED).astype(np.int8)
        return outcomes[self._deciding_rules(self.predictors_.encode(X, "GARP"))]

    def rules(self) -> pd.DataFrame:
        """The rules in the order in which they are tried.

        `rule` is the condition. `accuracy`, `coverage` and `z` are those of the rule taken alone,
        on the run's sample. A logit rule takes each value at the middle of its level, which its
        text leaves out; `scale` lists the levels.
        """
        check_is_fitted(self)
        wording = Wording(self.predictors_, self.knots_, self._edges(), self.category_levels_)
        covered, correct = self.counts_.T
        return pd.DataFrame(
            {
                "type": [TYPES[kind] for kind in self.rules_[:, TYPE]],
                "conclusion": np.where(self.rules_[:, CONCLUSION], "present", "absent"),
                "rule": [wording.rule(rule) for rule in self.rules_.tolist()],
                "accuracy": correct / covered,
                "coverage": covered / (2 * DRAWS),
                "z": [z_score(*counts) for counts in self.counts_.tolist()],
            }
        )

    def scale(self) -> pd.DataFrame:
        """The lowest value of each level from 1 to 253, for each continuous predictor."""
        edges = self._edges()[:, 1 : TOP_LEVEL + 1]
        levels = pd.RangeIndex(1, TOP_LEVEL + 1, name="level")
        table = pd.DataFrame(edges.T, levels, list(self.predictors_.names))
        return table.loc[:, ~_categorical(self.predictors_)]

    def check_state(self) -> None:
        """Refuse a loaded state that the kernels could not use safely."""
        sizes = [len(known) for known in self.predictors_.categories if known is not None]
        n_layers, n_rules = len(self.predictors_.names), len(self.rules_)
        for name, kind, shape in (
            ("rules_", np.int32, (min(n_rules, MOST_RULES), GENES + 2 * n_layers)),
            ("counts_", np.intp, (n_rules, 2)),
            ("knots_", np.float64, (n_layers, PIECES + 1)),
            ("category_levels_", np.uint8, (len(sizes), max(sizes, default=0))),
        ):
            part = getattr(self, name)
            if part.dtype != kind or part.shape != shape:
                raise ValueError(f"GARP's {name} has the wrong type or shape")
        bounds = self.rules_[self.rules_[:, TYPE] != LOGIT, GENES:]
        covered, correct = self.counts_.T
        if not (
            n_layers == len(self.predictors_.categories)
            and all(sizes)
            and np.isin(self.rules_[:, TYPE], range(len(TYPES))).all()
            and np.isin(self.rules_[:, CONCLUSION], (0, 1)).all()
            and ((bounds >= 0) & (bounds <= BYTE)).all()
            and ((correct > 0) & (correct <= covered)).all()
            and np.isfinite(self.knots_).all()
        ):
            raise ValueError("GARP's rules do not fit together")

    def count_parameters(self) -> float:
        """Two bounds on each predictor in each rule."""
        return 2.0 * self.n_features_in_ * len(self.rules_)

    def _fit(self, training: Training) -> None:
        n_codes = self._check_limits()
        categorical, state, pool = _categorical(self.predictors_), self._seed(), Pool.of(training)
        self.knots_ = pool.knots
        room = sets, levels, _ = workspace(len(categorical))
        self.category_levels_ = index_sample(
            pool.draw(state), self.knots_, categorical, n_codes, sets, levels
        )
        self.rules_, self.counts_, self.n_generations_, self.omission_cost_ = search(
            room, categorical, state, int(self.max_generations), float(self.convergence)
        )
        self.confusion_ = sample_confusion(self.rules_, room, DRAWS)
        if not self.rules_[:, CONCLUSION].any():
            self.notes_.append("GARP found no significant rule for presence, and predicts none")

    def _predict(self, X: Floats) -> Floats:
        accuracy = self.counts_[:, 1] / self.counts_[:, 0]
        graded = np.where(self.rules_[:, CONCLUSION], accuracy, 1 - accuracy)
        return np.append(graded, 0.5)[self._deciding_rules(X)]

    def _check_limits(self) -> int:
        """Refuse bad settings and too many categories; return the most that a predictor has."""
        check_number("max_generations", self.max_generations, 1, 1_000_000, whole=True)
        check_number("convergence", self.convergence, 0, 1)
        sizes = [len(categories or ()) for categories in self.predictors_.categories]
        if max(sizes) > MOST_CATEGORIES:
            name = self.predictors_.names[sizes.index(max(sizes))]
            raise InputError(
                f"GARP takes at most {MOST_CATEGORIES:,} categories, but {name!r} has "
                f"{max(sizes):,}. Merge some, or treat it as continuous."
            )
        return max(sizes)

    def _seed(self) -> Array:
        seed = self.random_state
        if isinstance(seed, Integral):  # Making a RandomState would take a fifth of the fit's time.
            check_number("random_state", seed, 0, 2**32 - 1, whole=True)
        else:
            seed = check_random_state(seed).randint(2**32, dtype=np.uint64)
        return np.array([seed], dtype=np.uint64)

    def _edges(self) -> Floats:
        check_is_fitted(self)
        edges = np.empty((len(self.knots_), BYTE + 1))
        for knots, own in zip(self.knots_, edges, strict=True):
            fill_edges(knots, own)
        return edges

    def _deciding_rules(self, X: Floats) -> Array:
        """The position of the first rule that applies to each row, or -1."""
        deciding = np.full(len(X), UNDECIDED, dtype=np.int8)
        votes = np.zeros((2, len(X)), dtype=np.int32)
        _project([self], X, np.ones(len(X)), np.zeros(1, dtype=bool), votes, deciding)
        return deciding


def tally(
    models: Sequence[GARP], X: Any, weights: Any, chosen: Any
) -> tuple[Array, Array, Floats, Floats]:
    """Count the votes of many fitted models, exactly as `GARP.decide` gives them.

    Parameters
    ----------
    models : list of GARP
        Those that share a scale, as runs on one background do, share most of the work.
    X : DataFrame or array of shape (n_rows, n_predictors)
    weights : array of shape (n_rows,)
        Such as the areas of cells. Long stretches of equal weights are the fastest.
    chosen : bool array of shape (n_models,)

    Returns
    -------
    votes_all, votes_chosen : int32 arrays of shape (n_rows,)
        How many of all models, and of the chosen ones, predict presence.
    present, undecided : arrays of shape (n_models,)
        Each model's summed weight of the rows that it predicts present, and leaves undecided.
    """
    X = as_table(X)
    weights, chosen = np.asarray(weights, dtype=np.float64), np.asarray(chosen, dtype=bool)
    if weights.shape != (len(X),) or chosen.shape != (len(models),):
        raise InputError(
            f"There are {len(X):,} rows and {len(models):,} models, but weights has the shape "
            f"{weights.shape} and chosen {chosen.shape}. Give one weight a row, one choice a model."
        )
    groups: dict[Predictors, list[int]] = defaultdict(list)
    for position, model in enumerate(models):
        if not hasattr(model, "rules_"):
            check_is_fitted(model, "rules_")
        groups[model.predictors_].append(position)
    votes = np.zeros((2, len(X)), dtype=np.int32)
    totals = np.zeros((2, len(models)))
    for predictors, positions in groups.items():
        positions.sort(key=lambda position: models[position].knots_.tobytes())
        group, matrix = [models[at] for at in positions], predictors.encode(X, "GARP")
        totals[:, positions] = _project(
            group, matrix, weights, chosen[positions], votes, np.empty(0, np.int8)
        )
    return votes[0] + votes[1], votes[1], totals[0], totals[1]


def encoded_votes(models: Sequence[GARP], X: Floats) -> Array:
    """How many of some models with the same `predictors_` predict presence in each encoded row."""
    votes = np.zeros((2, len(X)), dtype=np.int32)
    _project(models, X, np.ones(len(X)), np.zeros(len(models), bool), votes, np.empty(0, np.int8))
    return np.asarray(votes[0])


def _project(
    models: Sequence[GARP], X: Floats, weights: Floats, chosen: Mask, votes: Array, deciding: Array
) -> Floats:
    """Run the projection kernel for models with the same predictors and categories."""
    packed = (
        np.concatenate([model.rules_ for model in models]),
        np.cumsum([0, *(len(model.rules_) for model in models)]),
        np.array([model.knots_ for model in models]),
        np.array([model.category_levels_ for model in models]),
        chosen,
    )
    categorical = _categorical(models[0].predictors_)
    return project(_frozen(X.T), _frozen(weights), categorical, packed, votes, deciding)


def _categorical(predictors: Predictors) -> Mask:
    return np.array([categories is not None for categories in predictors.categories])


def _frozen(values: Floats) -> Floats:
    """A contiguous read-only view, so that kernels compile for one kind of array only."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
