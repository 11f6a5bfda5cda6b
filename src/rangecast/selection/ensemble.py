"""An average of several models, on a scale that is fixed in training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from rangecast.arrays import Floats, Indices
from rangecast.errors import InputError
from rangecast.evaluation.fitting import count_parameters
from rangecast.metrics import auc, r2
from rangecast.models.base import Classifier, Model, Regressor, Training, settle_constants
from rangecast.parallel import derive_seed, seed_from
from rangecast.selection.default_members import SampleSize, default_members
from rangecast.selection.members import fit_member, predict_member
from rangecast.selection.scales import (
    Calibration,
    best_threshold,
    is_intensity,
    log_intensity,
    on_common_scale,
)
from rangecast.settings import check_choice

INNER_FOLDS = 5
FLOOR = 0.001
"""Added to each member in a geometric mean, so that a forest's zero is not a veto."""
_ALONE = "a single site of a class cannot be held out, so members were judged on their fit to it"

Members = str | Sequence[Any] | Mapping[str, Any] | None


class _Ensemble(Model):
    """What the classifier and the regressor share."""

    members: Members
    method: str | None
    random_state: Any
    _methods: tuple[str, ...] = ("mean", "median", "weighted")

    def member_specs(self, background: bool, rare: bool = False) -> dict[str, Any]:
        """The unfitted members by label, for records with background or with real absences."""
        from rangecast.selection.names import label_of, make_model  # It lists the ensemble too.

        members: Any = self.members
        if members is None:
            members = default_members(self._is_balanced(background), rare)
        elif isinstance(members, str):
            members = [spec.strip() for spec in members.split("+")]
        if not isinstance(members, Mapping | list | tuple) or not members:
            raise InputError(
                f"members is {members!r}; it must list some models, as in 'maxent+rf+brt'."
            )
        named = isinstance(members, Mapping)
        specs: dict[str, Any] = {}
        for position, key in enumerate(members, 1):
            member = members[key] if named else key
            if isinstance(member, str):
                made = make_model(member, getattr(self, "family", "binomial"), True, {})
            else:
                made = self._checked(member)
            label = str(key) if named or isinstance(key, str) else label_of(key)
            specs[f"{label} ({position})" if label in specs else label] = made
        return specs

    def member_predictions(self, X: Any) -> pd.DataFrame:
        """Each member's prediction on the common scale, in a column under its label."""
        check_is_fitted(self)
        each = self._each(self.predictors_.encode(X, type(self).__name__))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(each.T, index, list(self.members_))

    def training_predictions(self, X: Any) -> Floats:
        """Predict the training rows that have weight, with any forest out of bag."""
        check_is_fitted(self)
        ones = np.ones(len(X))
        rows = Training(self.predictors_.encode(X, type(self).__name__), ones, ones, None, False)
        # As the members saw them.
        return self._combine(self._each(settle_constants(rows)[0].X, training=True))

    def check_state(self) -> None:
        """Raise ValueError if a loaded member would be handed rows that it was not checked for."""
        members = list(self.members_.values())
        votes = [self.weights_, *([self.thresholds_] if self.method_ == "committee" else [])]
        if not (
            members
            and all(isinstance(one, Model) for one in members)
            and all(getattr(one, "predictors_", None) == self.predictors_ for one in members)
            and all(part.shape == (len(members),) for part in votes)
            and self.method_ in self._methods
        ):
            raise ValueError("The ensemble's members do not match its predictors and weights.")

    def _checked(self, member: Any) -> Any:
        if isinstance(member, type) or not hasattr(member, "get_params"):
            raise InputError(
                f"The member {member!r} is not a model. Give a name such as 'rf', or an estimator "
                "such as RandomForest()."
            )
        if is_classifier(member) != is_classifier(self):
            raise InputError(
                f"{type(member).__name__} cannot be a member of {type(self).__name__}. Use "
                "classifiers in Ensemble and regressors in EnsembleRegressor."
            )
        return clone(member)

    def _is_balanced(self, background: bool) -> bool:
        return False

    def count_parameters(self) -> float:
        """Those of all the members."""
        return sum(map(count_parameters, self.members_.values()))

    def _fit(self, training: Training) -> None:
        check_choice("method", self.method, (None, *self._methods))
        training = replace(training, background=self._is_balanced(training.background))
        self.method_ = self.method or ("geometric" if training.background else "mean")
        if not training.weights.all():
            training = training.take(training.weights > 0)
        rare = False
        if is_classifier(self):
            size = SampleSize.of(training)
            rare = size.rare
            self.notes_ += size.notes(training.background, self.members is None)
        specs = self.member_specs(training.background, rare)
        seed, own_notes = seed_from(self.random_state), set(self.notes_)
        self.members_: dict[str, Any] = {}
        self.scales_: dict[str, Calibration] = {}
        held_out = []
        for label, spec in specs.items():
            with _naming(label):
                member = fit_member(spec, self.predictors_, training, derive_seed(seed, label))
                self.members_[label] = member
                unseen = self._learn_scale(label, spec, training, seed)
            held_out.append(unseen)
            notes = getattr(member, "notes_", ())
            self.notes_ += [f"{label}: {note}" for note in notes if note not in own_notes]
        self.weights_ = np.full(len(specs), 1 / len(specs))
        if self.method_ == "weighted":
            self._learn_weights(held_out, training)
        if self.method_ == "committee":
            self.thresholds_ = np.array([best_threshold(one, training) for one in held_out])

    def _learn_scale(self, label: str, spec: Any, training: Training, seed: int) -> Floats:
        """Calibrate a member if it needs that. Returns held-out predictions if the method does."""
        member = self.members_[label]
        unscaled = is_classifier(self) and not on_common_scale(member, training.background)
        # A forest, and perhaps any foreign model, all but memorises its own rows.
        memorises = hasattr(member, "out_of_bag") or not isinstance(member, Model)
        unseen = np.empty(0)
        if self.method_ in ("weighted", "committee") or (unscaled and memorises):
            unseen = self._cross_predict(spec, member, training, seed)
        if not unscaled:
            return unseen
        scores = unseen if memorises else self._scores(member, training.X)
        exact = training.background and is_intensity(member)
        learn = Calibration.of_intensity if exact else Calibration.learn
        self.scales_[label] = scale = learn(scores, training)
        if scale.slope == 0:
            self.notes_.append(f"{label} does not rank presences higher, so it adds a constant")
        return scale.apply(unseen)

    def _cross_predict(self, spec: Any, whole: Any, training: Training, seed: int) -> Floats:
        folds, predicted = _inner_folds(training, is_classifier(self)), np.empty(len(training.y))
        if (alone := folds < 0).any():
            predicted[alone] = self._scores(whole, training.X[alone])
            if _ALONE not in self.notes_:
                self.notes_.append(_ALONE)
        for fold in np.unique(folds[~alone]):
            held = folds == fold
            own_seed = derive_seed(seed, "fold", fold)
            member = fit_member(spec, self.predictors_, training.take(~held), own_seed)
            predicted[held] = self._scores(member, training.X[held])
        return predicted

    def _learn_weights(self, held_out: list[Floats], training: Training) -> None:
        y, weights = training.y, training.weights
        skills = [
            2 * auc(y, one, weights) - 1 if is_classifier(self) else r2(y, one, weights)
            for one in held_out
        ]
        useful = np.fmax(skills, 0)
        if not useful.any():
            self.notes_.append("no member has held-out skill, so all have the same weight")
            return
        self.weights_ = useful / useful.sum()
        self.notes_ += [
            f"{label} has no held-out skill, so it has no weight"
            for label, skill in zip(self.members_, useful, strict=True)
            if not skill
        ]

    def _scores(self, member: Any, X: Floats) -> Floats:
        scores = predict_member(member, self.predictors_, X)
        if not np.isfinite(scores).all():
            raise RuntimeError("it predicted NaN or infinity")
        return log_intensity(member, scores) if is_intensity(member) else scores

    def _each(self, X: Floats, training: bool = False) -> Floats:
        each = np.empty((len(self.members_), len(X)))
        for row, (label, member) in zip(each, self.members_.items(), strict=True):
            with _naming(label):
                scores = self._scores(member, X)
            if training and hasattr(member, "out_of_bag"):
                unseen = member.out_of_bag(self.predictors_.decode(X))
                scores = np.where(np.isnan(unseen), scores, unseen)
            row[:] = self.scales_[label].apply(scores) if label in self.scales_ else scores
        return each

    def _predict(self, X: Floats) -> Floats:
        return self._combine(self._each(X))

    def _combine(self, each: Floats) -> Floats:
        if self.method_ == "median":
            return np.asarray(np.median(each, axis=0))
        if self.method_ == "committee":
            return np.asarray((each > self.thresholds_[:, None]).mean(axis=0))
        if self.method_ == "geometric":
            mean = FLOOR * np.expm1(np.log1p(each / FLOOR).mean(axis=0))
        else:
            mean = (self.weights_[:, None] * each).sum(axis=0)
        # Rounding must not carry a mean of probabilities past 1.
        return np.asarray(mean.clip(each.min(axis=0), each.max(axis=0)))


class Ensemble(Classifier, _Ensemble):
    """An average of models of presence. If a member fails, so does the fit.

    With real absences the common scale is the probability of presence. Against background it is a
    suitability that is a half where conditions are as good as average.

    Parameters
    ----------
    members : str, list or dict, optional
        Specs joined by "+", such as "maxent+rf+brt"; a list of specs and estimators; or a dict of
        them by label. The default depends on whether the zeros are background or absences, and
        against background it is simpler below 15 distinct presences.
    method : {"mean", "geometric", "median", "weighted", "committee"}, optional
        By default the mean with absences, and the geometric mean against background.
        "weighted" weights each member by 2 AUC - 1, and "committee" is the share of members above
        their thresholds. Both are learnt by cross-validation within the training rows.
    balanced : bool, optional
        Whether to treat the zeros as background. By default that is as `fit` is told.
    categorical : sequence of str or int, optional
        Numeric columns that hold categories.
    random_state : int or RandomState, optional
        Seeds each member that has no seed of its own.

    Attributes
    ----------
    members_ : dict
        The fitted members by label.
    scales_ : dict
        The calibration of each member whose own output is not on the common scale.
    method_ : str
    weights_ : array of shape (n_members,)
    thresholds_ : array of shape (n_members,)
        For a committee, on the common scale.
    """

    _methods = ("mean", "geometric", "median", "weighted", "committee")

    def __init__(
        self,
        members: Members = None,
        *,
        method: str | None = None,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.members = members
        self.method = method
        self.balanced = balanced
        self.categorical = categorical
        self.random_state = random_state

    def _is_balanced(self, background: bool) -> bool:
        check_choice("balanced", self.balanced, (None, True, False))
        return background if self.balanced is None else self.balanced


class EnsembleRegressor(Regressor, _Ensemble):
    """An average of models of an amount or a count. The other settings are those of `Ensemble`.

    Parameters
    ----------
    family : {"gaussian", "poisson"}
        The family of the members that are given as specs.
    method : {"mean", "median", "weighted"}
        "weighted" weights each member by its R² in cross-validation within the training rows.
    """

    def __init__(
        self,
        members: Members = None,
        *,
        family: str = "gaussian",
        method: str = "mean",
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.members = members
        self.family = family
        self.method = method
        self.categorical = categorical
        self.random_state = random_state


def _inner_folds(training: Training, by_class: bool) -> Indices:
    """Deal out the distinct rows, which are in no order, so that a row's copies stay together.

    The only row of a class is in no fold, which is marked -1.
    """
    distinct, positions = training.distinct()
    strata = (distinct.y if by_class else np.zeros(len(distinct.y))).astype(np.intp)
    folds = np.empty(len(strata), np.intp)
    folds[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % INNER_FOLDS
    folds[np.bincount(strata)[strata] == 1] = -1
    return folds[positions]


@contextmanager
def _naming(label: str) -> Iterator[None]:
    """Say which member an error came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Ensemble member {label}: {error}") from error
    except Exception as error:
        raise RuntimeError(f"Ensemble member {label} failed: {error}") from error
