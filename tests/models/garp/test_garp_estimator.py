import re
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from rangecast.errors import InputError
from rangecast.models.garp import GARP, tally
from rangecast.models.garp.scale import fill_edges, fill_levels
from rangecast.storage.encoding import decode, encode


def landscape(seed=0, n=3000):
    """Whole degrees, heavy-tailed rain and soils, of which the species takes every third."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "temp": rng.integers(-100, 153, n).astype(float),
            "soil": rng.choice([f"s{k}" for k in range(9)], n),
            "rain": rng.lognormal(0, 3, n),
            "slope": rng.random(n),
        }
    )
    suits = X.temp.between(0, 100) & X.soil.isin(["s0", "s3", "s6"]) & (X.rain > 0.1)
    return X, (suits & (rng.random(n) < 0.8)).to_numpy(int)


def with_background(world, suitable, n_presences):
    presences = world[suitable][:n_presences]
    return np.vstack([presences, world]), np.repeat([1, 0], [len(presences), len(world)])


def skill(predicted, truth):
    return predicted[truth].mean() - predicted[~truth].mean()


def applies(text, X):
    """Read a printed rule with pandas and NumPy alone."""
    if text.startswith("not ("):
        return ~applies(text[5:-1], X)
    if "clip(" in text or "rank(" in text:
        functions = {"clip": np.clip, "rank": lambda x, at: np.interp(x, at, range(len(at)))}
        return np.asarray(eval(text.replace("^", "**"), functions, dict(X.items())))
    text = re.sub(r"\{(.*?)\}", lambda found: repr(found[1].split(", ")), text)
    return X.eval(text, engine="python").to_numpy()


def alone(model, position, X):
    """The rows that one of a model's rules applies to."""
    single = copy(model)
    single.rules_ = model.rules_[[position]]
    return single.decide(X) >= 0


def test_scikit_learn_accepts_it():
    check_estimator(GARP(random_state=0), on_skip=None)


@pytest.mark.parametrize("seed", range(4))
def test_the_printed_rules_are_the_model(seed):
    X, y = landscape(seed)
    model = GARP(random_state=seed).fit(X, y)
    rules, scale = model.rules(), model.scale()
    new = landscape(99, 6000)[0]
    new.loc[::7, "soil"] = "unseen"
    new.loc[::11, "temp"] *= 3
    rng = np.random.default_rng(seed)
    for name in scale:  # Values on and just under the bounds.
        edges = rng.choice(scale[name].iloc[1:], 1000)
        new.loc[:1999, name] = np.concatenate([edges, np.nextafter(edges, -np.inf)])

    expected, graded = np.full(len(new), -1), np.full(len(new), 0.5)
    for rule in rules[::-1].itertuples():
        rows = alone(model, rule.Index, new) if rule.type == "logit" else applies(rule.rule, new)
        present = rule.conclusion == "present"
        expected[rows], graded[rows] = present, rule.accuracy if present else 1 - rule.accuracy
    decided = model.decide(new)
    assert decided.dtype == np.int8
    np.testing.assert_array_equal(decided, expected)
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], graded)
    np.testing.assert_array_equal(model.predict(new), decided == 1)
    np.testing.assert_array_equal(graded > 0.5, decided == 1)


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-7, 0), (-1e5, 0), (1, 1e9)])
def test_printed_logit_rules_decide_as_the_model_apart_from_its_levels(factor, shift):
    X, y = landscape()
    new = landscape(99, 4000)[0]
    new.loc[::11, "temp"] *= 3
    for table in (X, new):
        table["temp"] = table["temp"] * factor + shift
    texts, wrong, wrong_at_middles = "", [], []
    for seed in range(5):
        model = GARP(random_state=seed).fit(X, y)
        middles = new.copy()
        for name, edges in model.scale().items():
            lows = np.concatenate([[X[name].min()], edges.iloc[1:]])
            levels = np.searchsorted(edges, new[name], "right").clip(max=252)
            middles[name] = (lows[levels - 1] + lows[levels]) / 2
        for rule in model.rules().query("type == 'logit'").itertuples():
            texts += rule.rule
            for rows, shares in ((new, wrong), (middles, wrong_at_middles)):
                shares.append(np.mean(applies(rule.rule, rows) != alone(model, rule.Index, rows)))
    assert "clip(temp, " in texts
    assert "rank(rain, [" in texts
    # A rule's border crosses a few of the 253 levels, and takes half of each on the wrong side.
    assert max(wrong) < 0.015
    assert np.mean(wrong) < 0.005
    assert np.mean(wrong_at_middles) < 0.0005


def test_a_logit_rule_reads_as_centres_and_widths():
    X = pd.DataFrame({"temp": np.arange(253.0), "rain": np.arange(253.0)[::-1] * 10})
    model = GARP(random_state=0).fit(X, X.temp > 100)
    # 8/4 + (254 l - l^2) / (4 * 254^2) - 2 m / (4 * 254), with l = temp + 0.5, m = rain/10 + 0.5.
    model.rules_, model.counts_ = np.array([[3, 1, 8, 1, -1, -2, 0]]), np.array([[9, 9]])
    assert model.rules()["rule"][0] == (
        "0 < 2.06152 - ((clip(temp, 0, 252) - 126.5) / 508)^2 - (clip(rain, 0, 2520) - 0) / 5080"
    )


@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e9), st.booleans())
def test_levels_are_those_of_a_plain_search(low, span, even):
    edges, shares = np.empty(256), np.linspace(0, 1, 22) ** (1 if even else 5)
    fill_edges(low + span * shares, edges)
    near = edges[2:254]
    values = np.concatenate(
        [near, np.nextafter(near, -np.inf), low + span * np.linspace(-1, 2, 999), [-1e308, 1e308]]
    )
    values.flags.writeable = False
    levels = np.empty(len(values), np.uint8)
    fill_levels(values, edges, levels)
    np.testing.assert_array_equal(levels, np.searchsorted(edges, values, "right") - 1)


def _with(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("rules_", lambda rules: _with(rules, (rules[:, 0] == 0, 4), 256)),
        ("rules_", lambda rules: _with(rules, (rules[:, 0] == 0, 3), -1)),
        ("rules_", lambda rules: _with(rules, (0, 0), 4)),
        ("rules_", lambda rules: _with(rules, (0, 1), 2)),
        ("rules_", lambda rules: rules[:, :-2]),
        ("rules_", lambda rules: rules.astype(float)),
        ("counts_", lambda counts: counts[1:]),
        ("counts_", lambda counts: _with(counts, (0, 0), 0)),
        ("knots_", lambda knots: knots[:, 1:]),
        ("knots_", lambda knots: _with(knots, (0, 3), np.nan)),
        ("category_levels_", lambda levels: levels[:, :2]),
        ("category_levels_", lambda levels: levels.astype(int) * 999),
        ("predictors_", lambda known: replace(known, categories=known.categories[:3])),
    ],
)
def test_a_damaged_model_does_not_load(mixed_models, part, damage):
    def reloaded(model):
        arrays = []
        return decode(encode(model, arrays), arrays)

    model = reloaded(mixed_models[0])
    setattr(model, part, damage(getattr(model, part)))
    with pytest.raises(ValueError, match="GARP's"):
        reloaded(model)


def test_measures_of_the_sample_are_those_of_the_weighted_rows():
    X, y = landscape()
    weights = np.where(X.slope > 0.5, 9.0, 1.0)
    model = GARP(random_state=0).fit(X, y, weights)
    shares = np.array([weights * (y == label) / weights[y == label].sum() for label in (1, 0)])
    outcomes = model.decide(X)[:, None] == [1, 0, -1]
    assert model.confusion_.sum(axis=1).tolist() == [1250, 1250]
    # Four standard errors of a share of 1,250 draws are at most 0.057.
    np.testing.assert_allclose(model.confusion_ / 1250, shares @ outcomes, atol=0.057)
    for rule in model.rules().itertuples():
        covered = shares @ applies(rule.rule, X) / 2
        assert rule.coverage == pytest.approx(covered.sum(), abs=0.04)
        correct = covered[int(rule.conclusion == "absent")]
        assert rule.coverage * rule.accuracy == pytest.approx(correct, abs=0.04)
        assert rule.z == pytest.approx((2 * rule.accuracy - 1) * np.sqrt(2500 * rule.coverage))
        assert rule.z >= 2.7


def test_every_type_of_rule_decides_some_rows():
    rng = np.random.default_rng(0)
    world = rng.integers(0, 7, (4000, 3)).astype(float)
    suitable = (world[:, 0] + world[:, 1] > 8) | ((world[:, 0] == 2) & (world[:, 2] == 3))
    X, y = with_background(world, suitable, 300)
    deciding = set()
    for seed in range(20):
        model = GARP(random_state=seed).fit(X, y)
        first = model._deciding_rules(world)
        deciding |= set(model.rules()["type"].iloc[first[first >= 0]])
    assert deciding == {"range", "negated range", "atomic", "logit"}


def test_a_niche_in_two_parts_beats_an_envelope():
    world = np.random.default_rng(0).random((6000, 2))
    suitable = np.minimum(*(np.linalg.norm(world - at, axis=1) for at in (0.25, 0.75))) < 0.15
    X, y = with_background(world, suitable, 200)
    envelope = ((world >= X[:200].min(axis=0)) & (world <= X[:200].max(axis=0))).all(axis=1)
    skills = [skill(GARP(random_state=s).fit(X, y).predict(world), suitable) for s in range(20)]
    assert np.mean(skills) > skill(envelope, suitable) + 0.25


def test_an_oblique_limit_is_found_by_logit_rules():
    world = np.random.default_rng(0).normal(size=(6000, 6))
    suitable = world.sum(axis=1) > 3
    model = GARP(random_state=0).fit(world, suitable)
    assert model.rules()["type"][0] == "logit"
    assert skill(model.predict(world), suitable) > 0.7


def test_the_search_improves_and_then_stops():
    X, y = landscape()

    def mean_of(measure, **settings):
        return np.mean([measure(GARP(random_state=s, **settings).fit(X, y)) for s in range(20)])

    def fit(model):
        return skill(model.predict(X), y == 1)

    def length(model):
        return model.n_generations_

    assert mean_of(fit) > mean_of(fit, max_generations=1) + 0.05
    assert mean_of(length, max_generations=7) == 7
    assert mean_of(length, convergence=0.2) < mean_of(length) < mean_of(length, convergence=0)


@pytest.mark.parametrize(
    "shape", [lambda x: x, lambda x: np.exp(5 * x), lambda x: x * 1e-30, lambda x: x * 1e30]
)
def test_one_predictor_of_any_shape(shape):
    x = np.random.default_rng(0).normal(size=(4000, 1))
    suitable = np.abs(x[:, 0] + 0.5) < 0.3
    X, y = with_background(shape(x), suitable, 200)
    for seed in range(5):
        model = GARP(random_state=seed).fit(X, y, background=True)
        assert skill(model.predict(shape(x)), suitable) > 0.8


def test_a_wild_value_does_not_flatten_the_scale():
    world = np.random.default_rng(0).random((4000, 1))
    world[-1] = -3.4e38
    suitable = np.abs(world[:, 0] - 0.5) < 0.1
    assert skill(GARP(random_state=0).fit(world, suitable).predict(world), suitable) > 0.9


def test_five_presences():
    world = np.random.default_rng(0).random((3000, 4))
    suitable = (world[:, :2] < 0.3).all(axis=1)
    X, y = with_background(world, suitable, 5)
    models = [GARP(random_state=seed).fit(X, y, background=True) for seed in range(20)]
    assert np.mean([model.predict(X[:5]) for model in models]) > 0.95
    assert np.mean([skill(model.predict(world), suitable) for model in models]) > 0.3


def test_a_constant_predictor_has_no_say():
    X, y = landscape()
    model = GARP(random_state=0).fit(X.assign(flat=3.0), y)
    for value in (-50.0, 50.0):
        assert (model.decide(X.assign(flat=value)) == model.decide(X.assign(flat=3.0))).all()
    assert not model.rules()["rule"].str.contains("flat").any()


def test_nothing_to_learn_leaves_all_undecided_and_says_so():
    model = GARP(random_state=0).fit(np.ones((20, 1)), np.arange(20) % 2)
    assert model.decide([[0.0], [1.0]]).tolist() == [-1, -1]
    assert model.predict_proba([[1.0]]).tolist() == [[0.5, 0.5]]
    assert model.confusion_.tolist() == [[0, 0, 1250]] * 2
    assert model.rules().empty
    assert "no significant rule" in model.notes_[-1]


def test_the_background_alone_sets_the_scale():
    world = np.random.default_rng(0).lognormal(0, [0.1, 3], (2000, 2))
    y = np.repeat([1, 0], [30, 2000])
    one, other = (np.vstack([world[:30] * factor, world]) for factor in (1, 9))
    scales = [GARP().fit(X, y, background=True).scale() for X in (one, other)]
    assert scales[0].equals(scales[1])
    assert not GARP().fit(other, y).scale().equals(scales[0])


def test_a_layer_may_vary_among_the_presences_only():
    X, y = np.repeat([[5.0], [0.0]], [20, 200], axis=0), np.repeat([1, 0], [20, 200])
    assert (GARP(random_state=0).fit(X, y, background=True).predict(X) == y).all()


def test_a_thousand_categories_are_sets_whatever_their_codes():
    codes = np.arange(10_000.0)[:, None] % 1000
    suitable = codes[:, 0] % 10 == 3
    model = GARP(categorical=[0], random_state=0).fit(codes, suitable)
    assert skill(model.predict(codes), suitable) > 0.95
    assert not model.predict([[3.5], [5000.0]]).any()
    with pytest.raises(InputError, match="at most 1,000 categories, but 'x0' has 1,001"):
        GARP(categorical=[0]).fit(np.vstack([codes, [[1000.0]]]), [*suitable, False])


@given(st.integers(0, 2**32 - 1))
def test_a_fit_depends_on_the_seed_and_the_weighted_rows_alone(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, [0.2, 3], (400, 2)).round(1)
    y, weights = X[:, 0] > 1, rng.integers(0, 3, 400)
    rows = rng.permutation(np.repeat(np.arange(400), weights))
    weighted = GARP(random_state=seed).fit(X, y, weights)
    repeated = GARP(random_state=seed).fit(X[rows], y[rows])
    np.testing.assert_array_equal(weighted.knots_, repeated.knots_)
    np.testing.assert_array_equal(weighted.rules_, repeated.rules_)
    assert not np.array_equal(
        weighted.rules_, GARP(random_state=seed ^ 1).fit(X, y, weights).rules_
    )


@pytest.mark.parametrize(
    "setting", [{"max_generations": 0}, {"convergence": -1}, {"random_state": -1}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        GARP(**setting).fit(*landscape(n=300))


@pytest.fixture(scope="module")
def mixed_models():
    """Models that share a scale, differ in scale, lack a category or order columns otherwise."""
    X, y = landscape()
    fewer = (X.soil != "s1").to_numpy()
    tables = [(X, y), (X[:900], y[:900]), (X[fewer], y[fewer]), (X.iloc[:, ::-1], y)]
    tables.append((X.assign(slope=X.slope * 2), y))
    return [GARP(random_state=seed).fit(*tables[seed % 5]) for seed in range(10)]


@pytest.mark.parametrize("n_rows", [1, 63, 2560, 2561, 7000])
@pytest.mark.parametrize("stretch", [1, 100])
def test_the_tally_agrees_with_decide(mixed_models, n_rows, stretch):
    rng = np.random.default_rng(n_rows)
    X = landscape(5, n_rows)[0].sort_values("soil", ignore_index=True)
    X.loc[::9, "soil"] = "unseen"
    weights = np.repeat(rng.random(n_rows), stretch)[:n_rows]
    chosen = np.arange(10) % 3 == 0
    decided = np.array([model.decide(X) for model in mixed_models])
    votes_all, votes_chosen, present, undecided = tally(mixed_models, X, weights, chosen)
    np.testing.assert_array_equal(votes_all, (decided == 1).sum(axis=0))
    np.testing.assert_array_equal(votes_chosen, (decided[chosen] == 1).sum(axis=0))
    np.testing.assert_allclose(present, (decided == 1) @ weights)
    np.testing.assert_allclose(undecided, (decided == -1) @ weights)


def test_the_tally_refuses_what_does_not_fit(mixed_models):
    X = landscape(n=5)[0]
    with pytest.raises(InputError, match="one weight a row"):
        tally(mixed_models, X, np.ones(4), np.ones(10, bool))
    with pytest.raises(NotFittedError):
        tally([GARP()], X, np.ones(5), [True])
