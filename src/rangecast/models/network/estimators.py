"""Neural networks with one hidden layer, and Wenger & Olden's controls on their complexity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from rangecast.arrays import Floats, Indices
from rangecast.errors import InputError
from rangecast.models.base import Classifier, Model, Regressor, Training
from rangecast.models.lanes import aligned_zeros
from rangecast.models.network.inputs import (
    blocks_of,
    count_inputs,
    input_blocks,
    learn_amounts,
    learn_indicators,
    standardise,
)
from rangecast.models.network.kernels import (
    BINOMIAL,
    GAUSSIAN,
    LANES,
    POISSON,
    Penalty,
    Rows,
    Scratch,
    forward,
    minimise,
)
from rangecast.settings import check_choice, check_number

MOST_WEIGHTS = 20_000
_START_RANGE = 0.7
_INPUTS_AT_ONCE = 2**17
_COUNT_CEILING = 10.0
_SURE_LOGIT = 20.0


class _Network(Model):
    """What the classifier and the regressor share: all but the response."""

    hidden: int
    max_iter: int
    decay: float
    elimination: float
    elimination_scale: float
    early_stopping: float
    random_state: Any

    def _train(self, training: Training, copies: Indices, family: int) -> None:
        """Fit to rows from `_distinct`, whose response is already scaled."""
        self._check_settings()
        n_weights = self._learn_inputs(training)
        random = check_random_state(self.random_state)
        weights = random.uniform(-_START_RANGE, _START_RANGE, n_weights)
        held = self._hold_out(training.y, copies, family, random) / copies
        fitted = training.weights * (1 - held)
        # The kernel minimises the mean loss, while the penalties are stated against the sum.
        total = float(fitted.sum())
        penalty = Penalty(
            float(self.decay) / total,
            float(self.elimination) / total,
            float(self.elimination_scale),
        )
        self.n_iter_ = minimise(
            weights,
            self._rows(training, fitted),
            self._rows(training, training.weights * held),
            family,
            penalty,
            Scratch.make(self.hidden, n_weights, np.float32),
            int(self.max_iter),
        )
        self.hidden_weights_ = weights[: -self.hidden - 1].reshape(self.hidden, -1).copy()
        self.output_weights_ = weights[-self.hidden - 1 :].copy()

    def _check_settings(self) -> None:
        check_number("hidden", self.hidden, 1, MOST_WEIGHTS, whole=True)
        check_number("max_iter", self.max_iter, 1, 1_000_000, whole=True)
        check_number("decay", self.decay, 0, 1_000_000_000)
        check_number("elimination", self.elimination, 0, 1_000_000_000)
        check_number("elimination_scale", self.elimination_scale, 0.001, 1000)
        check_number("early_stopping (the share of rows held out)", self.early_stopping, 0, 0.5)
        if not isinstance(self.random_state, np.random.RandomState | None):
            check_number("random_state", self.random_state, 0, 2**32 - 1, whole=True)

    def _learn_inputs(self, training: Training) -> int:
        """Learn the scaling, and return the number of weights that the network needs."""
        shares = training.weights / training.weights.sum()
        kinds = list(enumerate(self.predictors_.categories))
        numeric = [j for j, known in kinds if known is None]
        self.amounts_ = learn_amounts(training.X, shares, numeric)
        self.indicators_ = learn_indicators(training.X, shares, [j for j, known in kinds if known])
        self.notes_ += [
            f"{self.predictors_.names[column]} has extreme values and was put on an asinh scale"
            for column, _, bend, _, _ in self.amounts_
            if bend
        ]
        n_inputs = count_inputs(self.amounts_, self.indicators_)
        n_weights = int(self.hidden) * (n_inputs + 2) + 1
        if n_weights > MOST_WEIGHTS:
            raise InputError(
                f"{self.hidden:,} hidden nodes on {n_inputs:,} inputs (one for each numeric "
                f"predictor and each category) need {n_weights:,} weights; the limit is "
                f"{MOST_WEIGHTS:,}. Use fewer nodes, predictors or categories."
            )
        return n_weights

    def _hold_out(self, y: Floats, copies: Indices, family: int, random: Any) -> Indices:
        """How many copies of each row judge early stopping. Classes are drawn in proportion."""
        held = np.zeros(len(y), dtype=np.intp)
        if not self.early_stopping:
            return held
        for stratum in (y == 0, y == 1) if family == BINOMIAL else (np.full(len(y), True),):
            rows = np.repeat(np.flatnonzero(stratum), copies[stratum])
            if len(rows) < 2:
                raise InputError(
                    "Early stopping needs at least 2 rows"
                    f"{' of each class' if family == BINOMIAL else ''}, but there is only 1. "
                    "Set early_stopping to 0."
                )
            count = max(1, round(self.early_stopping * len(rows)))
            held += np.bincount(random.choice(rows, count, replace=False), minlength=len(y))
        return held

    def _rows(self, training: Training, weights: Floats) -> Rows:
        chosen = slice(None) if weights.all() else np.flatnonzero(weights)
        return Rows(
            input_blocks(training.X[chosen], self.amounts_, self.indicators_, np.float32),
            blocks_of(training.y[chosen], np.float32),
            blocks_of(weights[chosen] / weights.sum(), np.float32),
        )

    def _output(self, X: Floats) -> Floats:
        """The output node before its link, in float64, so that close rows do not tie."""
        hidden, width = self.hidden_weights_.shape
        weights = np.concatenate([self.hidden_weights_.ravel(), self.output_weights_])
        if (width - 1, hidden + 1) != (
            count_inputs(self.amounts_, self.indicators_),
            len(self.output_weights_),
        ):
            raise InputError("The network's weights do not match its inputs. Fit it again.")
        nodes = aligned_zeros((hidden, LANES), np.float64)
        outputs = np.empty(len(X) + LANES)
        batch = LANES * max(1, _INPUTS_AT_ONCE // (LANES * width))
        for start in range(0, len(X), batch):
            rows = X[start : start + batch]
            inputs = input_blocks(rows, self.amounts_, self.indicators_, np.float64)
            forward(weights, inputs, nodes, outputs[start:])
        return outputs[: len(X)]


class NeuralNetwork(Classifier, _Network):
    """A network of presence with one layer of logistic nodes, fitted by BFGS.

    It is the model of R's ``nnet(entropy = TRUE)``, and it scales its own inputs.

    Parameters
    ----------
    hidden : int
        The number of hidden nodes.
    max_iter : int
        The most iterations of BFGS. Without a penalty a fit seldom converges, so this also
        limits complexity.
    decay : float
        Weight decay: adds ``decay * sum(w**2)`` to the summed loss, as in nnet.
    elimination : float
        Weight elimination: adds ``elimination * sum(w**2 / (elimination_scale**2 + w**2))``,
        which pushes small weights to zero and spares large ones.
    elimination_scale : float
        The size at which a weight pays half of `elimination`.
    early_stopping : float
        The share of the training rows, up to 0.5, that is set aside to choose the best
        iteration. 0 fits all rows.
    balanced : bool or None
        Whether both classes get the same total weight. None means only for background data.
    categorical : list of str or int, optional
        Numeric columns that hold categories.
    random_state : int, RandomState or None
        The seed of the starting weights and of the rows set aside.

    Attributes
    ----------
    hidden_weights_ : array of shape (hidden, 1 + n_inputs)
        Each node's bias, then its weights on the scaled numeric predictors and the indicators.
    output_weights_ : array of shape (1 + hidden,)
        The output's bias, then its weights on the hidden nodes.
    n_iter_ : int
        The iteration whose weights were kept.
    """

    def __init__(
        self,
        hidden: int = 6,
        *,
        max_iter: int = 100,
        decay: float = 0.0,
        elimination: float = 0.0,
        elimination_scale: float = 1.0,
        early_stopping: float = 0.0,
        balanced: bool | None = None,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.max_iter = max_iter
        self.decay = decay
        self.elimination = elimination
        self.elimination_scale = elimination_scale
        self.early_stopping = early_stopping
        self.balanced = balanced
        self.categorical = categorical
        self.random_state = random_state

    def count_parameters(self) -> float:
        """The number of weights."""
        return float(self.hidden_weights_.size + self.output_weights_.size)

    def _fit(self, training: Training) -> None:
        check_choice("balanced", self.balanced, (None, True, False))
        training, copies = _distinct(training)
        if training.background if self.balanced is None else self.balanced:
            training = training.balanced()
        self._train(training, copies, BINOMIAL)

    def _predict(self, X: Floats) -> Floats:
        output = self._output(X)
        # Near-certain rows would round to exactly 0 or 1 and tie. Drawing their logits in keeps
        # their order, and moves no probability by more than 3e-9.
        sure = np.flatnonzero(np.abs(output) > _SURE_LOGIT)
        excess = np.abs(output[sure]) - _SURE_LOGIT
        output[sure] = np.copysign(_SURE_LOGIT + np.log1p(excess), output[sure])
        expit(output, out=output)
        return output


class NeuralNetworkRegressor(Regressor, _Network):
    """A network of an amount or a count. The other settings are those of `NeuralNetwork`.

    Parameters
    ----------
    family : {"gaussian", "poisson"}
        "gaussian" minimises the squared error of the standardised response. "poisson" maximises
        the likelihood with a log link, and predicts at most ten times the largest training count.
    """

    def __init__(
        self,
        hidden: int = 6,
        *,
        family: str = "gaussian",
        max_iter: int = 100,
        decay: float = 0.0,
        elimination: float = 0.0,
        elimination_scale: float = 1.0,
        early_stopping: float = 0.0,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.family = family
        self.max_iter = max_iter
        self.decay = decay
        self.elimination = elimination
        self.elimination_scale = elimination_scale
        self.early_stopping = early_stopping
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> None:
        training, copies = _distinct(training)
        y, weights = training.y, training.weights
        mean, deviation = standardise(y, weights / weights.sum())
        self.response_mean_, self.response_sd_, self.response_max_ = mean, deviation, float(y.max())
        if self.family == "gaussian":
            self._train(replace(training, y=(y - mean) / (deviation or 1.0)), copies, GAUSSIAN)
        else:
            # Counts in units of their mean, weighted by that mean, have the same likelihood.
            unit = mean or 1.0
            self._train(replace(training, y=y / unit, weights=weights * unit), copies, POISSON)

    def _predict(self, X: Floats) -> Floats:
        output = self._output(X)
        if self.family == "gaussian":
            return self.response_mean_ + self.response_sd_ * output
        # Large weights that cancel on the training rows need not cancel elsewhere.
        ceiling = np.log(_COUNT_CEILING * (self.response_max_ / (self.response_mean_ or 1.0) or 1))
        counts: Floats = self.response_mean_ * np.exp(np.minimum(output, ceiling))
        return counts


def _distinct(training: Training) -> tuple[Training, Indices]:
    """The rows that have weight, merged and shuffled by value, and how often each occurred."""
    if not training.weights.all():
        kept = training.weights > 0
        X, y, weights = training.X[kept], training.y[kept], training.weights[kept]
        training = replace(training, X=X, y=y, weights=weights)
    merged, positions = training.distinct()
    return merged, np.bincount(positions)
