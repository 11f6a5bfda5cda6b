import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rangecast as rc
from rangecast.data.bands import StoredLayer
from rangecast.report import overview


@pytest.fixture
def surveyed(island):
    """Surveys of the north alone, so that the south is warmer than any site."""
    rng = np.random.default_rng(1)
    row, column = rng.integers(0, 30, 200), rng.integers(10, 80, 200)
    table = island.records.iloc[:0].reindex(range(200))
    table = table.assign(lon=10.25 + column / 2, lat=49.75 - row / 2)
    table["seen"] = island.niche[row, column].astype(int)
    return lambda **more: rc.read_sites(
        table, response="seen", layers=island.folder, categorical="biome", **more
    )


@pytest.mark.parametrize(("across", "step"), [(300, 1), (30, 3)])
def test_the_small_map_is_every_so_many_cells_of_the_real_one(
    surveyed, island, monkeypatch, across, step
):
    monkeypatch.setattr(overview, "CELLS_ACROSS", across)
    overview._sample.cache_clear()
    result = rc.fit(surveyed(), "glm")
    small, real = result._page._reach.overview, rc.predict_map(result.model, island.folder)
    np.testing.assert_allclose(small.prediction, real.read()[::step, ::step], atol=1e-6)
    np.testing.assert_array_equal(small.beyond > 0, real.read("outside_range")[::step, ::step] > 0)
    assert small.grid.centres(np.array([1])) == pytest.approx(np.array([[10.25 + step / 2, 49.75]]))
    if step == 1:
        areas = real.areas.iloc[0]
        share = areas["outside_range"] / areas["mapped"]
        assert f"That is {share:.0%} of the mapped area" in result.findings[-1]
        assert "(temp " in result.findings[-1]
    overview._sample.cache_clear()


def test_an_assessment_maps_another_librarys_best_model(surveyed, island):
    sites = surveyed()
    result = rc.assess(sites, LogisticRegression(max_iter=2000), "bands:2", repeats=1)
    rows, columns = np.divmod(sites.layers.grid.cells_at(sites.coordinates), 80)
    own = result.models[result.best].predict_proba(pd.get_dummies(sites.predictors))[:, 1]
    np.testing.assert_allclose(result._page._reach.overview.prediction[rows, columns], own)


def test_a_study_area_limits_the_map(island):
    sites = rc.read_sites(island.records, layers=island.folder, categorical="biome", area="150km")
    small = rc.fit(sites, "bioclim")._page._reach.overview
    (window,) = sites.layers.windows()
    assert small.prediction.size < 60 * 80
    assert np.isfinite(small.prediction).sum() == len(sites.layers.valid_cells(window)[0])


def test_layers_are_read_once_for_many_species(surveyed, monkeypatch):
    results = [rc.fit(surveyed(), "glm:linear") for _ in range(2)]
    assert results[0]._page._reach.overview
    monkeypatch.delattr(StoredLayer, "read")
    assert results[1]._page._reach.overview


def test_lost_layers_cost_the_map_and_not_the_report(surveyed, island, tmp_path):
    result = rc.fit(surveyed(), "glm:linear")
    shutil.rmtree(island.folder)
    assert "The map could not be drawn" in result.report(tmp_path / "r.html").read_text("utf-8")
