import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rangecast import InputError, assess, read_sites
from rangecast.workflows.folds import assign_folds


@pytest.fixture
def sites(survey):
    survey.loc[3, "temp"] = np.nan
    return read_sites(survey, response="seen", predictors=["temp", "rain", "soil"])


def test_the_folds_are_those_that_assess_draws(island):
    sites = read_sites(island.records, layers=island.folder, categorical="biome", background=200)
    designs = ["random:3", "blocks:3,vary=true", "knndm:3"]
    scored = assess(sites, "bioclim", designs, repeats=2, seed=7, jobs=1)
    pd.testing.assert_frame_equal(
        assign_folds(sites, designs, repeats=2, seed=7).folds, scored.folds
    )


def test_a_run_writes_its_tables_and_is_not_overwritten_by_another_target(sites, survey, tmp_path):
    north = survey.assign(lat=survey["lat"] + 1)
    result = assign_folds(sites, target=north, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        *("folds.csv", "audit.csv", "coverage.csv", "distances.csv", "dropped.csv"),
        *("run.json", "report.html", "figures"),
    }
    folds, audit = pd.read_csv(tmp_path / "folds.csv"), pd.read_csv(tmp_path / "audit.csv")
    assert sorted([*folds["row"], *pd.read_csv(tmp_path / "dropped.csv")["row"]]) == list(
        range(1, 241)
    )
    for design in ("random:5", "bands:5", "blocks:5", "knndm:5"):
        presences = audit[audit["design"] == design]["test_presences"]
        assert list(presences) == list(folds.groupby(design)["observed"].sum())
    assert result.findings[0] in (tmp_path / "report.html").read_text()
    assert "239 points" in json.loads((tmp_path / "run.json").read_text())["inputs"]["target"]
    with pytest.raises(InputError, match="different run"):
        assign_folds(sites, target=survey, out=tmp_path)


@pytest.mark.parametrize("design", ["random:12", "blocks:4,size=80km", "quadrants,along=45"])
def test_our_own_folds_come_back_as_a_column(design, sites, survey, tmp_path):
    first = assign_folds(sites, design)
    first.folds.to_csv(tmp_path / "folds.csv", index=False)
    column = pd.read_csv(tmp_path / "folds.csv")[["row", design]]
    survey.assign(row=survey.index + 1).merge(column, how="left").to_csv(tmp_path / "joined.csv")
    again = read_sites(tmp_path / "joined.csv", response="seen", predictors="rain")
    second = assign_folds(again, f"group:{design}")
    assert list(second.folds[f"group:{design}"]) == list(first.folds[design])
    assert list(second.sites.dropped["row"]) == [4]


def test_a_native_range_trains_for_an_invaded_one_by_a_column_or_a_file(survey):
    survey["range"] = np.where(survey["lon"] < 8, "native", "invaded")
    native = int((survey["range"] == "native").sum())
    options = {"response": "seen", "predictors": "temp"}
    by_column = assign_folds(read_sites(survey, **options), "group:range").audit.counts
    by_file = assign_folds(
        read_sites(survey[survey["lon"] < 8], **options), test=survey[survey["lon"] >= 8]
    ).audit.counts
    for row in by_column.set_index("fold").loc["invaded"], by_file.set_index("design").loc["test"]:
        assert (row["train"], row["test"]) == (native, 240 - native)


def test_default_designs_that_cannot_be_drawn_are_named_but_asked_ones_are_refused(sites, survey):
    placeless = replace(sites, coordinates=None)
    result = assign_folds(placeless, target=survey)
    assert list(result.audit.kinds) == ["random:5", "environment:5", "knndm:5,space=environment"]
    assert "bands:2; blocks:5; knndm:5. This design needs coordinates" in " ".join(result.findings)
    with pytest.raises(InputError, match="needs coordinates"):
        assign_folds(placeless, "bands:5")


@pytest.mark.parametrize("designs", [None, "in-sample", "loo"])
def test_sites_need_no_predictors(designs, sites, survey, tmp_path):
    bare = replace(sites, predictors=sites.predictors[[]])
    target = None if designs else survey[::-1][:50]
    result = assign_folds(bare, designs, target=target, out=tmp_path)
    assert not result.audit.failure
    assert len(pd.read_csv(tmp_path / "folds.csv")) == 239
    assert result.audit.coverage.empty


def test_counts_show_their_means(survey):
    sites = read_sites(survey, response="year", family="poisson", predictors="temp")
    cells = assign_folds(sites, "group:soil").sheets()[0].cells
    assert list(cells["test"]) == [str(n) for n in survey.groupby("soil").size()]
    assert "test mean" in cells


def test_bare_presences_get_folds(island):
    sites = read_sites(island.records, for_folds=True)
    assert list(
        assign_folds(sites, "quadrants").folds["quadrants"].value_counts().index.sort_values()
    ) == [*"1234"]
