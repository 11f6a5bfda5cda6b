import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import rangecast as rc
from rangecast.errors import InputError
from rangecast.metrics import auc, r2
from rangecast.models import GLM, GLMRegressor, Maxent, RandomForest
from rangecast.models.base import Training
from rangecast.selection import Ensemble, EnsembleRegressor
from rangecast.selection.names import make_model
from rangecast.selection.scales import Calibration, best_threshold
from rangecast.storage.encoding import decode, encode

METHODS = ["mean", "geometric", "median", "weighted", "committee"]
QUICK = "glm:linear+rf:20+bioclim"


class Broken(GLM):
    def _predict(self, X):
        return np.full(len(X), np.nan)


def simulated(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    chance = expit(-1 + 1.5 * X[:, 0] - X[:, 1] ** 2)
    return X, (rng.random(n) < chance).astype(int), chance


def rows_of(y, weights=None, background=False):
    weights = np.ones(len(y)) if weights is None else weights
    return Training(np.zeros((len(y), 1)), y.astype(float), weights, None, background)


@pytest.mark.parametrize(
    "model", [Ensemble(), EnsembleRegressor(), Ensemble("rf:5+bioclim", method="weighted")]
)
def test_scikit_learns_contract(model):
    check_estimator(model)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_a_row_is_predicted_alike_in_any_company(method, background):
    X, y, _ = simulated(300)
    model = Ensemble(QUICK, method=method, random_state=0).fit(X, y, background=background)
    together = model.predict_proba(np.vstack([X[:9], 50 * X]))[:9]
    alone = np.vstack([model.predict_proba(row[None]) for row in X[:9]])
    np.testing.assert_allclose(together, alone, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_combines_the_members_predictions(method):
    X, y, _ = simulated(300)
    model = Ensemble(QUICK, method=method, random_state=0).fit(X, y)
    each = model.member_predictions(X)
    assert list(each) == list(model.members_) == ["glm:linear", "rf:20", "bioclim"]
    expected = {
        "mean": lambda: each.mean(axis=1),
        "geometric": lambda: gmean(each + 0.001, axis=1) - 0.001,
        "median": lambda: each.median(axis=1),
        "weighted": lambda: np.average(each, axis=1, weights=model.weights_),
        "committee": lambda: (each > model.thresholds_).mean(axis=1),
    }[method]()
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-12)


def test_the_default_gives_the_true_probability_on_surveys():
    (X, y, _), (new, _, chance) = simulated(3000), simulated(3000, seed=1)
    predicted = Ensemble(random_state=0).fit(X, y).predict_proba(new)[:, 1]
    assert np.abs(predicted - chance).mean() < 0.03
    assert np.polyfit(predicted, chance, 1) == pytest.approx([1, 0], abs=0.1)


@pytest.mark.parametrize(
    "member",
    ["maxent", "bioclim", "garp", "rf:50,balanced=true", "brt,balanced=true", LinearSVC()],
    ids=str,
)
def test_a_suitability_becomes_a_probability_on_surveys(member):
    (X, y, _), (new, _, chance) = simulated(2000), simulated(3000, seed=1)
    predicted = Ensemble([member], random_state=0).fit(X, y).predict_proba(new)[:, 1]
    assert predicted.mean() == pytest.approx(chance.mean(), abs=0.025)
    assert np.polyfit(predicted, chance, 1)[0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("member", [LogisticRegression(), RandomForestClassifier(20)], ids=str)
def test_an_unweighted_member_is_not_drowned_against_background(member):
    rng = np.random.default_rng(0)
    y = np.arange(2060) < 60
    X = rng.normal(size=(2060, 2)) + 1.5 * y[:, None]
    model = Ensemble({"own": "glm", "other": member}, random_state=0).fit(X, y, background=True)
    means = model.member_predictions(rng.normal(1.5, 1, (500, 2))).mean()
    assert means["other"] == pytest.approx(means["own"], abs=0.15)


def test_memorising_the_training_rows_earns_no_weight():
    X, y, _ = simulated(600)
    members = {"smooth": "glm:quadratic", "memory": KNeighborsClassifier(1)}
    model = Ensemble(members, method="weighted", random_state=0).fit(X, y)
    assert auc(y, model.member_predictions(X)["memory"]) == 1
    assert model.weights_[0] > 1.5 * model.weights_[1] > 0


def test_a_member_without_skill_is_named():
    X, _, _ = simulated(300)
    members = {"mean": GLMRegressor("x1"), "line": "glm:linear"}
    model = EnsembleRegressor(members, method="weighted").fit(X, X[:, 0] + X[:, 2])
    assert model.weights_.tolist() == [0, 1]
    assert "mean has no held-out skill, so it has no weight" in model.notes_


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_amounts_and_counts(family):
    (X, _, chance), (new, _, truth) = simulated(1500), simulated(1500, seed=1)
    counts = np.random.default_rng(0).poisson(20 * chance)
    model = make_model("ensemble", family, False, {}).set_params(random_state=0).fit(X, counts)
    assert {member.family for member in model.members_.values()} == {family}
    assert r2(20 * truth, model.predict(new)) > 0.95


@pytest.mark.parametrize(("n_presences", "n_background"), [(5, 5000), (5, 50), (200, 50)])
def test_rare_species_and_small_target_groups(n_presences, n_background):
    rng = np.random.default_rng(0)

    def draw(presences, background):
        y = np.arange(presences + background) < presences
        X = rng.normal(size=(len(y), 6))
        X[y, :2] = 1 + X[y, :2] / 2
        return X, y

    model = Ensemble(random_state=0).fit(*draw(n_presences, n_background), background=True)
    new, present = draw(500, 500)
    assert auc(present, model.predict_proba(new)[:, 1]) > 0.8


@pytest.mark.parametrize("output", ["cloglog", "logistic", "raw"])
def test_maxent_is_put_on_the_scale_of_the_density_ratio(output):
    # Maxent adds the presences to its background, so they must be a small part of it.
    y = np.arange(50_000) < 500
    X = np.random.default_rng(0).normal(size=(50_000, 1)) + y[:, None]
    model = Ensemble([Maxent("l", output=output)]).fit(X, y, background=True)
    # The log ratio of the two normal densities is x - 1/2.
    new = np.linspace(-1, 2, 30)
    np.testing.assert_allclose(model.predict_proba(new[:, None])[:, 1], expit(new - 0.5), atol=0.05)


def test_the_default_method_follows_the_kind_of_zeros():
    X, y, _ = simulated(200)
    methods = [Ensemble("glm").fit(X, y, background=kind).method_ for kind in (False, True)]
    assert methods == ["mean", "geometric"]


@pytest.mark.parametrize(("n_presences", "n_places"), [(14, 100), (15, 99), (15, 100)])
def test_a_small_sample_is_told_to_the_user(n_presences, n_places):
    table = pd.DataFrame(simulated(n_presences + n_places)[0], columns=["a", "b", "c"])
    repeated = pd.concat([table[:n_presences]] * 2)
    sites = rc.read_sites(repeated, predictors="a,b,c", background=table[n_presences:])
    result = rc.fit(sites)
    assert ("gam" in result.model.estimator.members_) == (n_presences == 15)
    assert ("left out its GAM" in repr(result)) == (n_presences == 14)
    assert ("fewer than 100 distinct background" in repr(result)) == (n_places == 99)


def test_chosen_members_are_kept_for_a_rare_species():
    model = Ensemble("gam").fit(simulated(200)[0], np.arange(200) < 5, background=True)
    assert list(model.members_) == ["gam"]
    assert model.notes_[0] == "fewer than 15 distinct presences give only a rough model"


def test_a_single_presence_is_not_held_out():
    model = Ensemble(QUICK, method="weighted").fit(simulated(50)[0], np.arange(50) < 1)
    assert sum("cannot be held out" in note for note in model.notes_) == 1


@pytest.mark.parametrize("damage", ["wider member", "unchecked member", "weights", "method"])
def test_a_damaged_state_is_refused(damage):
    X, y, _ = simulated(100)
    model = Ensemble(QUICK).fit(X, y)
    decode(encode(model, arrays := []), arrays)
    if damage == "wider member":
        model.members_["rf:20"] = RandomForest(5).fit(np.hstack([X, X]), y)
    elif damage == "unchecked member":
        del model.members_["rf:20"].predictors_
    elif damage == "weights":
        model.weights_ = model.weights_[:1]
    else:
        model.method_ = "best"
    with pytest.raises(ValueError, match="members do not match"):
        decode(encode(model, arrays := []), arrays)


def test_the_seed_alone_fixes_the_fit():
    X, y, _ = simulated(200)
    first, again, other = (
        Ensemble([RandomForest(10), RandomForest(10)], random_state=seed)
        .fit(X, y)
        .member_predictions(X)
        for seed in (1, 1, 2)
    )
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)
    assert not first.iloc[:, 0].equals(first.iloc[:, 1])


def test_members_from_a_spec():
    model = make_model("ensemble:maxent+rf:50+brt,method=median", "binomial", False, {})
    specs = model.member_specs(background=True)
    assert (list(specs), model.method) == (["maxent", "rf:50", "brt"], "median")
    assert specs["rf:50"].n_estimators == 50
    assert "maxent" in Ensemble().member_specs(True).keys() - Ensemble().member_specs(False).keys()


def test_a_failing_member_fails_the_fit_by_name():
    X, y, _ = simulated(100)
    with pytest.raises(InputError, match="member rf:0: n_estimators is 0"):
        Ensemble("glm+rf:0").fit(X, y)
    with pytest.raises(RuntimeError, match="member Broken failed: it predicted NaN"):
        Ensemble(["glm", Broken()]).fit(X, y).predict_proba(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ensemble([]), "must list some models"),
        (Ensemble(3), "must list some models"),
        (Ensemble("glm+forest"), "no model 'forest'"),
        (Ensemble([GLM]), "is not a model"),
        (Ensemble([GLMRegressor()]), "cannot be a member"),
        (Ensemble(method="best"), "method is 'best'"),
        (EnsembleRegressor(method="committee"), "method is 'committee'"),
        (EnsembleRegressor("maxent"), "maxent models presence"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*simulated(50)[:2])


@given(st.integers(0, 10_000))
def test_the_threshold_is_the_best_point_of_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(40) % 3 == 0, rng.uniform(0.1, 2, 40)
    scores = (rng.normal(size=40) + y).round(1)
    above = scores > best_threshold(scores, rows_of(y, weights))
    gain = np.average(above[y], weights=weights[y]) - np.average(above[~y], weights=weights[~y])
    false, true, _ = roc_curve(y, scores, sample_weight=weights)
    assert gain == pytest.approx((true - false).max())


def test_calibration_recovers_a_known_curve_and_never_reverses():
    rng = np.random.default_rng(0)
    scores = rng.normal(100, 10, 20_000)
    chance = expit((scores - 110) / 8)
    rows = rows_of(rng.random(20_000) < chance)
    np.testing.assert_allclose(Calibration.learn(scores, rows).apply(scores), chance, atol=0.02)
    assert Calibration.learn(-scores, rows).slope == 0


def test_thresholds_are_not_raised_by_a_forests_memory_of_its_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4000, 3)), columns=[*"abc"])
    table["seen"] = table["a"] + rng.logistic(size=4000) > 0
    sites = rc.read_sites(table[:2000], response="seen", predictors="a,b,c")
    model, new = rc.fit(sites, "ensemble:glm+rf").model, table[2000:].query("seen")
    assert (model.predict(new) < model.thresholds["p10"]).mean() == pytest.approx(0.1, abs=0.03)
