from dataclasses import replace

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rangecast import read_sites
from rangecast.data.target import read_target
from rangecast.evaluation.plan import draw_folds
from rangecast.folds import audit as auditing
from rangecast.folds.names import make_design

USUAL = ["random:5", "bands:10", "bands:5", "bands:2"]


def audited(sites, specs, target=None, repeats=1):
    target = read_target(target, sites, 0)
    designs = {spec: make_design(spec)[1].aimed_at(target) for spec in specs}
    draws = draw_folds(sites, designs, repeats, 0)
    audit = auditing.audit_folds(sites, draws, target)
    assert not audit.failure
    assert all(audit.findings())
    assert audit.facts()
    return audit, draws


def region(seed, n=1500, south=40, north=50, warming=0):
    """Sites where it grows colder to the north."""
    rng = np.random.default_rng(seed)
    lon, lat = rng.uniform((0, south), (10, north), (n, 2)).T
    columns = {"temp": 55 - lat + rng.normal(0, 0.5, n) + warming, "rain": rng.normal(size=n)}
    return pd.DataFrame({"lon": lon, "lat": lat, "seen": rng.integers(2, size=n), **columns})


def read(table, predictors=("temp", "rain"), **options):
    return read_sites(table, response="seen", predictors=list(predictors), **options)


def verdicts(audit):
    return dict(zip(audit.distances["design"], audit.distances["verdict"], strict=True))


@pytest.mark.parametrize(
    "spec", ["random:3", "bands:4,buffer=30km", "forward:year", "environment:3", "group:soil"]
)
def test_every_figure_is_what_the_rows_of_each_fold_give(spec, survey):
    audit, draws = audited(read(survey, ["temp", "rain", "soil"]), [spec], repeats=2)
    i, j = np.indices((240, 240))
    lon, lat = survey["lon"].to_numpy(), survey["lat"].to_numpy()
    metres = pyproj.Geod(ellps="WGS84").inv(lon[i], lat[i], lon[j], lat[j])[2]
    numbers = survey[["temp", "rain"]]
    deviations = cdist(numbers, numbers, "seuclidean", V=numbers.var(ddof=0))
    counts = audit.counts.set_index(["repeat", "fold"])
    coverage = audit.coverage.set_index(["fold", "predictor"])
    ground, conditions = [], []
    for repeat, draw in enumerate(draws[spec], 1):
        for fold in draw.folds:
            test, train = survey.iloc[fold.test], survey.iloc[draw.train(fold)]
            row = counts.loc[repeat, fold.name]
            for part, rows in (("test", test), ("train", train)):
                assert row[f"{part}_presences"] == (rows["seen"] == 1).sum()
                assert row[f"{part}_absences"] == (rows["seen"] == 0).sum()
            assert row["withheld"] == 240 - len(test) - len(train)
            if repeat > 1:
                continue
            temp, soil = coverage.loc[fold.name, "temp"], coverage.loc[fold.name, "soil"]
            inside = test["temp"].between(train["temp"].min(), train["temp"].max())
            assert temp["covered"] == pytest.approx(np.ptp(train["temp"]) / np.ptp(survey["temp"]))
            assert temp["outside"] == pytest.approx(1 - inside.mean())
            assert soil["covered"] == train["soil"].nunique() / 3
            assert soil["outside"] == (~test["soil"].isin(train["soil"])).mean()
            assert soil["lacking"] == ", ".join(set(test["soil"]) - set(train["soil"]))
            ground += list(metres[np.ix_(test.index, train.index)].min(axis=1))
            conditions += list(deviations[np.ix_(test.index, train.index)].min(axis=1))
    for steps, expected in zip(audit.steps, (ground, conditions), strict=True):
        np.testing.assert_allclose(np.sort(steps.designs[spec]), np.sort(expected), rtol=1e-4)


def test_the_targets_step_and_extrapolation_are_measured_against_all_sites():
    table, target = region(0, 300), region(1, 200, 48, 53)
    audit, _ = audited(read(table), ["bands:2"], target)
    scale = table[["temp", "rain"]].var(ddof=0)
    steps = cdist(target[["temp", "rain"]], table[["temp", "rain"]], "seuclidean", V=scale)
    np.testing.assert_allclose(audit.steps[1].target, steps.min(axis=1))
    outside = (target["temp"] < table["temp"].min()).mean()
    assert f"{outside:.0%} in temp" in " ".join(audit.findings())


@pytest.mark.parametrize("seed", range(3))
def test_random_folds_suit_a_map_of_the_sampled_area(seed):
    audit, _ = audited(read(region(seed)), USUAL, region(seed + 10))
    assert audit.advice.startswith("random:5 suits")
    assert verdicts(audit)["bands:5"] == verdicts(audit)["bands:2"] == "harder"


@pytest.mark.parametrize(("north", "suited"), [(55, "bands:2"), (51.4, "bands:5")])
def test_a_wider_new_region_needs_fewer_bands(north, suited):
    audit, _ = audited(read(region(0)), USUAL, region(1, 500, 50, north)[["lon", "lat"]])
    assert audit.advice.startswith(f"{suited} suits")
    assert verdicts(audit)["random:5"] == "easier"


def test_a_far_target_is_beyond_every_design():
    audit, _ = audited(read(region(0)), USUAL, region(1, 500, 70, 75))
    assert audit.nearest == "bands:2"
    assert "expect a model to do worse" in audit.advice
    assert "same units" in " ".join(audit.findings())


@pytest.mark.parametrize("warming", [0.5, 3])
def test_a_warmer_climate_at_the_same_places_is_not_left_to_random_folds(warming):
    table = region(0)
    audit, _ = audited(read(table), [*USUAL, "loo"], table.assign(temp=table["temp"] + warming))
    assert verdicts(audit)["random:5"] == verdicts(audit)["loo"] == "easier"
    shift = warming / table["temp"].std(ddof=0)
    assert f"temp differs by {shift:.2f} SD" in " ".join(audit.findings())


def test_without_a_target_each_design_says_what_it_imitates(survey):
    audit, _ = audited(read(survey), ["in-sample", "random:5", "forward:year", "loo,buffer=20km"])
    text = " ".join(audit.findings())
    assert audit.nearest is None
    assert "--target" in audit.facts()["Advice"]
    assert "random:5 imitates more sites among those sampled" in text
    assert "forward:year imitates the next period" in text
    assert "loo,buffer=20km imitates places that the sites do not cover" in text
    assert "in-sample" not in text


def test_folds_of_one_class_are_named_before_any_fit():
    table = region(0, 400)
    table["seen"] = (table["lat"].rank() <= 12).astype(int)
    line = audited(read(table), ["bands:5", "loo"])[0].facts()["Folds"]
    assert "no presences to train on, no model can be fitted in 1 of 5 folds of bands:5." in line
    assert "no presences to test on, there is no AUC in 4 of 5 folds of bands:5." in line
    assert "loo" not in line


def test_the_layers_are_the_target_and_background_is_counted_with_its_fold(island):
    sites = read_sites(island.records, layers=island.folder, categorical="biome", background=300)
    audit, _ = audited(sites, ["bands:2"])
    assert "own layers" in audit.facts()["Target"]
    assert list(audit.counts["test_background"]) == list(audit.counts["train_background"][::-1])
    assert audit.counts["test_background"].sum() == 300
    assert len(audit.steps[0].designs["bands:2"]) == 60


def test_independent_records_are_measured_even_without_coordinates():
    sites, later = read(region(0, 200)), region(1, 50, 52, 53)
    audit, _ = audited(sites.with_test(read(later)), ["test", "random:5"])
    assert audit.steps[0].designs["test"].min() > 2 * 111_000
    assert audit.steps[0].designs["random:5"].max() < 2 * 111_000
    assert audit.counts.loc[0, ["test", "train", "withheld"]].tolist() == [50, 200, 0]
    blind, _ = audited(sites.with_test(read(later.drop(columns=["lon", "lat"]))), ["test"])
    assert [list(steps.designs) for steps in blind.steps] == [[], ["test"]]


def test_leave_one_out_is_audited_by_a_sample_of_folds():
    audit, _ = audited(read(region(0)), ["buffer:50km"])
    assert len(audit.counts) == 1000
    assert set(audit.counts["folds_total"]) == {1500}
    assert audit.steps[0].designs["buffer:50km"].min() > 50_000


@settings(max_examples=25)
@given(
    n=st.integers(4, 30),
    places=st.sampled_from(["none", "one", "many"]),
    predictors=st.sets(st.sampled_from(["temp", "flat", "kind"])),
    family=st.sampled_from(["binomial", "gaussian"]),
    aimed=st.booleans(),
)
def test_tiny_and_degenerate_sites_are_audited(n, places, predictors, family, aimed):
    table = region(n, n).assign(flat=1.0, kind=list("ab" * n)[:n], seen=np.arange(n) % 2)
    sites = read(table, ["temp", "flat", "kind"], family=family)
    coordinates = {"none": None, "one": np.ones((n, 2)), "many": sites.coordinates}[places]
    sites = replace(sites, predictors=sites.predictors[sorted(predictors)], coordinates=coordinates)
    target = region(0, 1).assign(flat=2.0, kind="c")
    usable = aimed and (predictors or coordinates is not None)
    audited(sites, ["random:2", "loo", "group:kind"], target if usable else None)


def test_an_error_in_the_audit_is_reported_and_stops_nothing(survey, monkeypatch):
    sites = read(survey)
    draws = draw_folds(sites, dict([make_design("bands:2")]), 1, 0)
    monkeypatch.setattr(auditing, "coverage_table", lambda *_: 1 / 0)
    audit = auditing.audit_folds(sites, draws)
    assert "could not be audited: ZeroDivisionError" in audit.facts()["Audit"]
    assert audit.tables() == {}
