import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models.network import NeuralNetwork, NeuralNetworkRegressor
from rangecast.parallel import spread


def species(n_rows, width=4, seed=0):
    """Predictors, presences and the true probability, which depends on the first two columns."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width))
    truth = expit(1 + 1.5 * X[:, 0] - X[:, 1] ** 2)
    return X, (random.random(n_rows) < truth).astype(int), truth


def fit(X, y, weights=None, **settings):
    return NeuralNetwork(**{"random_state": 0} | settings).fit(X, y, weights)


def chance(model, X):
    return model.predict_proba(X)[:, 1]


def all_weights(model):
    return np.concatenate([model.hidden_weights_.ravel(), model.output_weights_])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model", [NeuralNetwork(), NeuralNetworkRegressor(), NeuralNetworkRegressor(family="poisson")]
)
def test_scikit_learns_checks(model):
    check_estimator(model)


def test_the_true_probability_is_recovered():
    X, y, truth = species(20_000, width=2)
    assert np.abs(chance(fit(X, y), X) - truth).mean() < 0.015


def test_predictions_follow_from_the_published_weights():
    X, y, _ = species(50_001)
    model = fit(X[:500], y[:500], decay=0.1)
    scaled = (X - X[:500].mean(axis=0)) / X[:500].std(axis=0)
    nodes = expit(model.hidden_weights_[:, 0] + scaled @ model.hidden_weights_[:, 1:].T)
    expected = expit(model.output_weights_[0] + nodes @ model.output_weights_[1:])
    np.testing.assert_allclose(chance(model, X), expected, rtol=1e-11)
    assert len(np.unique(chance(model, X))) == len(X)


def test_near_certain_predictions_keep_their_order():
    X = np.linspace(-1, 1, 1000)[:, None]
    model = fit(X, X[:, 0] > 0, hidden=1)
    model.hidden_weights_, model.output_weights_ = np.array([[0, 1.0]]), np.array([-1000, 2000.0])
    exact = expit(2000 * expit(X[:, 0] / X.std()) - 1000)
    assert (exact == 1).sum() > 400
    assert (np.diff(chance(model, X)) > 0).all()
    assert chance(model, X) == pytest.approx(exact, abs=3e-9)


@pytest.mark.parametrize("level", [0.2, 5, 1e6])
def test_counts_are_recovered_at_any_level(level):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (10_000, 2))
    truth = level * np.exp(0.5 * X[:, 0] - 0.3 * X[:, 1] ** 2)
    model = NeuralNetworkRegressor(3, family="poisson", random_state=0)
    assert r2_score(truth, model.fit(X, random.poisson(truth)).predict(X)) > 0.95


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1), (0, 1e-200), (0, 1e200)])
def test_amounts_are_recovered_in_any_unit(origin, unit):
    X, _, truth = species(2000, width=2)
    y = truth + np.random.default_rng(1).normal(0, 0.1, 2000)
    model = NeuralNetworkRegressor(random_state=0).fit(origin + unit * X, origin + unit * y)
    assert r2_score(truth, (model.predict(origin + unit * X) - origin) / unit) > 0.99


@pytest.mark.parametrize(("family", "value"), [("gaussian", -3), ("poisson", 0)])
def test_a_constant_response_is_predicted(family, value):
    X = species(30)[0]
    model = NeuralNetworkRegressor(family=family, random_state=0).fit(X, np.full(30, value))
    assert (model.predict(10 * X) == value).all()


@pytest.mark.parametrize(
    "control", [{"decay": 0.5}, {"elimination": 2.0}, {"early_stopping": 0.25}, {"max_iter": 10}]
)
def test_each_control_curbs_overfitting(control):
    X, y, _ = species(5400, width=8)
    free, curbed = (fit(X[:400], y[:400], hidden=12, **settings) for settings in ({}, control))
    seen, new = slice(400), slice(400, None)
    assert log_loss(y[seen], chance(curbed, X[seen])) > log_loss(y[seen], chance(free, X[seen]))
    assert log_loss(y[new], chance(curbed, X[new])) < 0.5 * log_loss(y[new], chance(free, X[new]))
    assert roc_auc_score(y[new], chance(curbed, X[new])) > roc_auc_score(
        y[new], chance(free, X[new])
    )


def test_more_nodes_fit_the_training_rows_better():
    X, y, _ = species(400)
    losses = [log_loss(y, chance(fit(X, y, hidden=hidden), X)) for hidden in (1, 3, 12)]
    assert losses[0] > losses[1] > losses[2]


def test_decay_is_on_the_scale_of_the_summed_loss():
    # At the optimum the output's bias b satisfies sum(weight * (y - p)) = 2 * decay * b.
    X, y, _ = species(300)
    model = fit(X, y, np.full(300, 3.0), hidden=1, decay=4.0, max_iter=1000)
    pull = 2 * 4.0 * model.output_weights_[0]
    assert abs(pull) > 1
    assert 3 * np.sum(y - chance(model, X)) == pytest.approx(pull, abs=0.2)


def test_a_poisson_penalty_is_on_the_scale_of_the_log_likelihood():
    X, _, truth = species(300)
    y = np.random.default_rng(0).poisson(20 * truth)
    model = NeuralNetworkRegressor(1, family="poisson", decay=20.0, max_iter=1000, random_state=0)
    residual = np.sum(y - model.fit(X, y).predict(X))
    assert residual == pytest.approx(2 * 20.0 * model.output_weights_[0], rel=0.05)


def test_elimination_removes_small_weights_and_spares_large_ones():
    X, y, _ = species(2000, width=8)
    eliminated = np.abs(all_weights(fit(X, y, elimination=3.0, elimination_scale=0.3)))
    decayed = np.abs(all_weights(fit(X, y, decay=3.0)))
    assert np.mean(eliminated < 0.05) > np.mean(decayed < 0.05)
    assert np.mean(eliminated < 0.05) > 0.5
    assert eliminated.max() > 1.5 * decayed.max()


def test_early_stopping_keeps_the_best_iteration():
    X, y, _ = species(400, width=8)
    model = fit(X, y, hidden=12, early_stopping=0.25)
    assert 1 <= model.n_iter_ < 50
    cut = fit(X, y, hidden=12, early_stopping=0.25, max_iter=model.n_iter_)
    np.testing.assert_array_equal(all_weights(model), all_weights(cut))


def test_early_stopping_draws_from_rows_even_when_few_are_distinct():
    X = np.repeat([[0.0], [1.0]], 1000, axis=0)
    y = np.repeat([1, 0, 1, 0], [200, 800, 700, 300])
    assert chance(fit(X, y, early_stopping=0.2), [[0], [1]]) == pytest.approx([0.2, 0.7], abs=0.04)


@pytest.mark.parametrize(
    ("balanced", "background", "expected"),
    [(None, False, 0.1), (None, True, 0.5), (True, False, 0.5), (False, True, 0.1)],
)
def test_balancing(balanced, background, expected):
    X, y = np.ones((100, 1)), np.arange(100) < 10
    model = NeuralNetwork(balanced=balanced, random_state=0).fit(X, y, background=background)
    assert chance(model, X) == pytest.approx(expected, abs=1e-3)


@given(seed=st.integers(0, 1000))
def test_weights_are_repeated_rows_in_any_order(seed):
    X, y, _ = species(80, seed=seed)
    random = np.random.default_rng(seed)
    weights = random.integers(4, size=80)
    rows = random.permutation(np.repeat(np.arange(80), weights))
    np.testing.assert_array_equal(chance(fit(X, y, weights), X), chance(fit(X[rows], y[rows]), X))


def test_the_seed_alone_decides_the_fit_on_any_number_of_threads():
    X, y, _ = species(3000)
    one, two = (
        np.array(list(spread(lambda seed: chance(fit(X, y, random_state=seed), X), range(6), jobs)))
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one[0], one[1])


def test_categories_have_no_order_and_a_new_one_is_the_average():
    soils = pd.DataFrame({"soil": np.repeat(["clay", "loam", "sand", "unweighed"], 100)})
    y = np.arange(400) % 100 < np.repeat([20, 90, 30, 50], 100)
    weights = np.repeat([2, 1, 1, 0], 100)
    model = fit(soils, y, weights)
    found = chance(model, pd.DataFrame({"soil": ["clay", "loam", "sand", "peat", "unweighed"]}))
    assert found[:3] == pytest.approx([0.2, 0.9, 0.3], abs=2e-3)
    assert model.indicators_[0][2] == pytest.approx([0.5, 0.25, 0.25])
    nodes = expit(model.hidden_weights_[:, 0])
    average = expit(model.output_weights_[0] + nodes @ model.output_weights_[1:])
    assert found[3:] == pytest.approx([average, average])
    assert 0.2 < average < 0.9


def test_constant_predictors_are_ignored_even_when_they_vary_later():
    X, y, _ = species(200, width=2)
    table = pd.DataFrame({"a": X[:, 0], "flat": 0.1, "b": X[:, 1], "soil": "clay"})
    model = fit(table, y)
    assert model.hidden_weights_.shape == (6, 3)
    changed = table.assign(flat=1e9 * X[:, 0], soil="sand")
    np.testing.assert_array_equal(chance(model, changed), chance(model, table))


@pytest.mark.parametrize("n_rows", [2, 10, 1000])
def test_perfect_separation_on_one_predictor(n_rows):
    X = np.linspace(-1, 1, n_rows)[:, None]
    model = fit(X, X[:, 0] > 0)
    assert (model.predict(X) == (X[:, 0] > 0)).all()
    assert chance(model, [[-5], [5]]) == pytest.approx([0, 1], abs=1e-3)


@pytest.mark.parametrize("tail", ["lognormal", "outlier"])
def test_extreme_values_do_not_hide_a_predictor(tail):
    X, y, truth = species(3000, width=2)
    if tail == "lognormal":
        X[:, 0] = np.exp(4 * X[:, 0])
    else:
        X[0, 0] = -3.4e38
    model = fit(X, y)
    assert roc_auc_score(y, chance(model, X)) > roc_auc_score(y, truth) - 0.02
    assert model.notes_ == ["x0 has extreme values and was put on an asinh scale"]


@pytest.mark.filterwarnings("error")
@given(n_rows=st.integers(10, 60), far=st.sampled_from([3, 1e3, 1e300]), seed=st.integers(0, 1000))
def test_small_samples_and_far_extrapolation_stay_finite(n_rows, far, seed):
    random = np.random.default_rng(seed)
    X = 1e-10 * random.standard_cauchy((n_rows, 3))
    new = far * random.normal(size=(200, 3)) * random.choice([1e-10, 1], (200, 1))
    y = np.append([0, 1], random.poisson(2, n_rows - 2))
    found = chance(fit(X, y > 0), new)
    assert ((found > 0) & (found < 1)).all()
    assert np.isfinite(NeuralNetworkRegressor(random_state=0).fit(X, y).predict(new)).all()
    counts = NeuralNetworkRegressor(family="poisson", random_state=0).fit(X, y).predict(new)
    assert ((counts >= 0) & (counts <= 10.001 * y.max())).all()


def test_thousands_of_weights_and_more_iterations_than_the_history_holds():
    X, y, _ = species(1500, width=100)
    short, long = (fit(X, y, hidden=30, decay=0.1, max_iter=most) for most in (250, 400))
    values = [
        log_loss(y, chance(model, X), normalize=False) + 0.1 * np.sum(all_weights(model) ** 2)
        for model in (short, long)
    ]
    assert long.n_iter_ > 250
    assert values[1] < values[0]


def test_prediction_does_not_hold_rows_by_nodes():
    X, y, _ = species(200_000)
    model = fit(X[:100], y[:100], hidden=50)
    chance(model, X[:1])
    tracemalloc.start()
    chance(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 8 * len(X)


@pytest.mark.parametrize("kind", [NeuralNetwork, NeuralNetworkRegressor])
def test_the_fitted_state_is_plain(kind):
    def plain(value):
        if type(value) in (list, tuple):
            return all(map(plain, value))
        return type(value) in (np.ndarray, int, float, str, bool, type(None))

    X, y, _ = species(100)
    model = kind(categorical=[4]).fit(np.column_stack([X, np.arange(100) % 3]), y)
    assert [name for name, value in vars(model).items() if not plain(value)] == ["predictors_"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": 0}, "hidden is 0"),
        ({"hidden": 2.5}, "whole number"),
        ({"hidden": 5000}, "30,001 weights; the limit is 20,000"),
        ({"max_iter": 0}, "max_iter is 0"),
        ({"decay": -1}, "decay is -1"),
        ({"elimination": np.nan}, "elimination is nan"),
        ({"elimination_scale": 0}, "elimination_scale is 0"),
        ({"early_stopping": True}, "share of rows held out"),
        ({"early_stopping": 0.2}, "at least 2 rows of each class"),
        ({"balanced": "yes"}, "balanced is 'yes'"),
        ({"random_state": -1}, "random_state is -1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(species(20)[0], np.arange(20) == 0, **settings)


def test_weights_of_the_wrong_shape_never_reach_the_kernel():
    X, y, _ = species(50)
    model = fit(X, y)
    model.output_weights_ = model.output_weights_[:-1]
    with pytest.raises(InputError, match="do not match"):
        model.predict(X)
