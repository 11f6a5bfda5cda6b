import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models import Maxent
from rangecast.selection.names import make_model

CASES = ["lq_rm1", "lq_rm2", "lqph_rm1", "lqph_rm2", "lq_biome_rm1"]


def niche(presences, background, width=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(presences + background, width))
    X[:presences] = X[:presences] / 2 + 0.7
    return X, np.repeat([1, 0], [presences, background])


def suitability(model, X):
    return model.predict_proba(X)[:, 1]


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_maxnet(shared, case):
    sites = pd.read_csv(shared / "reference" / "bradypus.csv")
    expected = pd.read_csv(shared / "reference" / "maxnet_cloglog.csv")[f"{case}_tight"]
    fit = json.loads((shared / "reference" / "maxnet.json").read_text())[f"{case}_tight"]
    categorical = ["biome"] if "biome" in case else None
    X = sites.filter(regex="bio" if categorical else r"bio\d")
    model = Maxent(case.split("_")[0], regularization=int(case[-1]), categorical=categorical)
    model.fit(X, sites["presence"])
    np.testing.assert_allclose(suitability(model, X), expected, atol=1e-4)
    assert model.entropy_ == pytest.approx(fit["entropy"], abs=1e-4)
    penalties = sorted(fit["penalty"][name] for name in fit["betas"])
    np.testing.assert_allclose(np.sort(model.summary()["penalty"]), penalties, rtol=1e-9)


def plain_features(X, classes):
    """Every feature as a column, with its class, straight from the definitions."""
    for j, x in enumerate(X.T):
        low, high = x.min(), x.max()
        if low == high:
            continue
        yield "l", x
        yield "q", x * x
        for other in X.T[j + 1 :]:
            if np.ptp(other):
                yield "p", x * other
        if "h" in classes:
            knots = np.linspace(low, high, 50)
            for start, end in [(k, high) for k in knots[:-1]] + [(low, k) for k in knots[1:]]:
                yield "h", ((x - start) / (end - start)).clip(0, 1)
        for knot in np.linspace(low, high, 52)[2:-1]:
            yield "t", 1.0 * (x >= knot)


def plain_penalty(kind, values, y, offered):
    n = y.sum()
    sd = values[y == 1].std(ddof=1)
    if kind == "h":
        penalty = 0.5 * max(sd, n**-0.5) / n**0.5
    elif kind == "t":
        penalty = sd * np.interp(n, [0, 100], [2, 1]) / n**0.5 if sd else 1
    elif "p" in offered:
        penalty = sd * np.interp(n, [0, 10, 17, 30, 100], [2.6, 1.6, 0.9, 0.55, 0.05]) / n**0.5
    elif "q" in offered:
        penalty = sd * np.interp(n, [0, 10, 17, 30, 100], [1.3, 0.8, 0.5, 0.25, 0.05]) / n**0.5
    else:
        penalty = sd * np.interp(n, [0, 10, 30, 100], [1, 1, 0.2, 0.05]) / n**0.5
    return max(penalty, 0.001 * np.ptp(values))


def assert_optimal(X, y, classes, multiplier):
    """Weak duality: the fit's residuals must prove that no coefficients do better."""
    model = Maxent(classes, regularization=multiplier, output="raw", clamp=False).fit(X, y)
    known = {tuple(row) for row in X[y == 0]}
    added = [row for row in X[y == 1] if tuple(row) not in known]
    X, y = np.vstack([X, *added]), np.append(y, np.zeros(len(added)))
    weights, n = np.where(y == 1, 1, 100), y.sum()
    eta = model.features_.combine(model.coefficients_, X.T, False)
    low, high = -eta.max() - 50, -eta.max() + 50
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (low, middle) if weights @ expit(eta + middle) > n else (middle, high)
    residuals = weights * (y - expit(eta + low))
    features = [(k, v) for k, v in plain_features(X, classes) if k in classes and np.ptp(v)]
    offered = {kind for kind, _ in features}
    for kind, values in features:
        limit = n * multiplier * plain_penalty(kind, values, y, offered)
        assert abs(residuals @ (values - values.mean())) <= limit * 1.001
    paid = n * model.penalties_ @ np.abs(model.coefficients_)
    assert residuals @ (eta - eta.mean()) == pytest.approx(paid, rel=1e-3, abs=1e-6)


@given(
    seed=st.integers(0, 10**6),
    presences=st.sampled_from([2, 3, 5, 12, 40, 150]),
    background=st.sampled_from([5, 50, 400, 6000]),
    width=st.integers(1, 4),
    classes=st.sampled_from(["l", "lq", "h", "t", "lqh", "lqph", "lqpht"]),
    multiplier=st.sampled_from([0.001, 0.05, 1, 4]),
    shape=st.sampled_from(["plain", "separable", "rounded", "copies", "skewed", "far", "binary"]),
)
def test_reaches_the_optimum(seed, presences, background, width, classes, multiplier, shape):
    X, y = niche(presences, background, width, seed)
    shapes = {
        "plain": X,
        "separable": X + 8 * y[:, None],
        "rounded": X.round(),
        "copies": np.column_stack([X, X[:, 0], np.full(len(X), 3.0)]),
        "skewed": np.exp(3 * X),
        "far": X + 1e4,
        "binary": 1.0 * (X > 0),
    }
    assert_optimal(shapes[shape], y, classes, multiplier)


@pytest.mark.parametrize(
    ("presences", "classes"),
    [(9, "l"), (10, "lq"), (14, "lq"), (15, "lqh"), (79, "lqh"), (80, "lqph")],
)
def test_classes_follow_the_number_of_presences(presences, classes):
    assert Maxent().fit(*niche(presences, 50)).feature_classes_ == classes


@pytest.mark.parametrize("clamp", [True, False])
def test_the_summary_gives_the_prediction_far_outside_the_training_range(clamp):
    X, y = niche(200, 500)
    X[:, 1] += X[:, 0] * np.where(y, -1, 1)
    X = pd.DataFrame(X, columns=list("abc"))
    model = Maxent("lqpht", regularization=0.2, output="raw", clamp=clamp).fit(X, y)
    new = pd.DataFrame(np.random.default_rng(1).normal(0, 3, (5000, 3)), columns=list("abc"))
    held = new.clip(X.min(), X.max(), axis=1) if clamp else new
    eta = model.intercept_
    for row in model.summary().itertuples():
        if row.kind == "hinge":
            values = ((held[row.feature[6]] - row.low) / (row.high - row.low)).clip(0, 1)
        elif row.kind == "threshold":
            values = held[row.feature[0]] >= row.low
        else:
            values = held.eval(row.feature.replace("^", "**"))
            values = values.clip(row.low, row.high) if clamp else values
        eta = eta + row.coefficient * values
    assert {"product", "hinge", "threshold"} <= set(model.summary()["kind"])
    np.testing.assert_allclose(suitability(model, new), np.exp(eta.clip(upper=300)), atol=1e-300)


def test_outputs_and_aicc_follow_from_raw():
    X, y = niche(40, 300)
    model = Maxent("lq", output="raw").fit(X, y)
    raw, k = suitability(model, X), len(model.summary())
    assert raw.sum() == pytest.approx(1)
    assert model.aicc_ == pytest.approx(
        2 * k - 2 * np.log(raw[:40]).sum() + 2 * k * (k + 1) / (39 - k)
    )
    scaled = raw * np.exp(-raw @ np.log(raw))
    for output, expected in [("logistic", scaled / (1 + scaled)), ("cloglog", -np.expm1(-scaled))]:
        np.testing.assert_allclose(suitability(Maxent("lq", output=output).fit(X, y), X), expected)


def test_aicc_is_withheld_with_its_reason():
    model = Maxent("h", regularization=0.05).fit(*niche(8, 300))
    assert np.isnan(model.aicc_)
    assert f"for {model.n_coefficients_} coefficients, but there are 8" in model.aicc_note_


def test_weights_count_as_rows_and_the_background_flag_changes_nothing():
    X, y = niche(30, 200)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = Maxent().fit(X, y, counts, background=True)
    repeated = Maxent().fit(X.repeat(counts, axis=0)[::-1], y.repeat(counts)[::-1])
    np.testing.assert_allclose(suitability(weighted, X), suitability(repeated, X))
    assert weighted.aicc_ == pytest.approx(repeated.aicc_)


def test_cell_areas_in_any_large_unit_give_one_map():
    X, y = niche(30, 500)
    areas = np.random.default_rng(0).uniform(1, 2, len(y))
    maps = [suitability(Maxent().fit(X, y, np.where(y, 1, areas * unit)), X) for unit in (1e6, 1e9)]
    np.testing.assert_allclose(*maps, atol=0.01)


def test_a_background_of_little_weight_is_noted():
    X, y = niche(30, 500)
    assert not Maxent().fit(X, y).notes_
    assert "weighs so little" in Maxent().fit(X, y, np.where(y, 1, 1 / 500)).notes_[0]


def test_categories_without_rows_or_unseen_have_no_effect_of_their_own(survey):
    survey.loc[survey.index[survey["seen"] == 1][::2], "soil"] = "clay"
    X = survey[["temp", "soil"]]
    model = Maxent("l", output="raw").fit(X, survey["seen"], survey["soil"] != "loam")
    effects = model.summary().set_index("feature")["coefficient"]
    loam, peat, clay, sand = np.log(
        suitability(model, pd.DataFrame({"temp": 12.0, "soil": ["loam", "peat", "clay", "sand"]}))
    )
    assert loam == peat == pytest.approx(model.intercept_ + 12 * effects["temp"])
    assert clay - peat == pytest.approx(effects.get("soil = clay", 0))
    assert clay > sand + 0.3


@pytest.mark.parametrize("values", [[0.3], [0.3, 0.1 + 0.2], [0.3, 0.3 + 1e-12]])
def test_a_constant_predictor_is_ignored_and_noted(values):
    X, y = niche(100, 200)
    wider = np.column_stack([X, np.resize(values, len(y))])
    model = Maxent().fit(wider, y)
    assert "x3" in model.notes_[0]
    np.testing.assert_allclose(
        suitability(model, wider), suitability(Maxent().fit(X, y), X), atol=1e-6
    )
    alone = Maxent().fit(wider[:, 3:], y)
    np.testing.assert_allclose(suitability(alone, wider[:, 3:]), 1 - np.exp(-1))


def test_one_presence():
    X, y = niche(1, 50)
    scores = suitability(Maxent().fit(X, y), X)
    assert scores[0] > np.median(scores)


@pytest.mark.parametrize(
    ("settings", "scale", "message"),
    [
        ({"features": "lx"}, 1, "features is 'lx'"),
        ({"features": 2}, 1, "features is 2"),
        ({"regularization": 0}, 1, "regularization is 0"),
        ({"output": "cumulative"}, 1, "output is 'cumulative'"),
        ({"clamp": "off"}, 1, "clamp is 'off'"),
        ({}, 1e200, "x0 reaches"),
        ({}, 1e-310, "x0 reaches only"),
    ],
)
def test_bad_input_is_refused(settings, scale, message):
    X, y = niche(20, 50)
    with pytest.raises(InputError, match=message):
        Maxent(**settings).fit(X * scale, y)


def test_too_many_products_are_refused():
    with pytest.raises(InputError, match="at most 200 predictors, but there are 201"):
        Maxent("lp").fit(*niche(5, 5, 201))


@pytest.mark.parametrize(("column", "value"), [(0, 6), (1, 3), (1, -1), (2, 49), (2, -1)])
def test_a_damaged_state_is_refused(column, value):
    model = Maxent("h").fit(*niche(30, 100))
    model.check_state()
    table = model.features_.table.copy()
    table[0, column] = value
    model.features_ = replace(model.features_, table=table)
    with pytest.raises(ValueError, match="do not match"):
        model.check_state()


@pytest.mark.parametrize("name", ["regularization", "rm", "regmult"])
def test_spec(name):
    model = make_model(f"maxent:lq,{name}=2", "binomial", False, {})
    assert (model.features, model.regularization) == ("lq", 2)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_contract():
    check_estimator(Maxent())
