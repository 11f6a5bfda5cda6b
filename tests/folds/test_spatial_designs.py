import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from rangecast import InputError, read_sites
from rangecast.data.sites import Sites
from rangecast.evaluation.plan import draw_folds
from rangecast.folds import Blocks, Buffered, Checkerboard, Clusters, Knndm, Quadrants
from rangecast.folds.autocorrelation import autocorrelation_ranges
from rangecast.folds.names import make_design

VARIABLE = [
    "bands:4",
    "blocks:4",
    "blocks:3,size=150km",
    "quadrants",
    "checkerboard",
    "checkerboard,levels=2",
    "clusters:4",
    "environment:4",
    "knndm:4",
    "knndm:2,space=environment",
]
FIXED = [
    *VARIABLE,
    *("loo", "buffer:60km", "clusters:3,buffer=40km", "bands:3,along=30", "bands:2,whole=zone"),
    *("group:zone", "group:zone,k=3"),
]


def sites_at(places, response=None, crs=None, background=False, **predictors):
    n = len(places)
    response = np.arange(n) % 2 if response is None else response
    sources = np.where(background & (response == 0), "background", "records").astype(object)
    return Sites(
        pd.DataFrame(predictors),
        response.astype(float),
        "binomial",
        np.arange(1, n + 1),
        sources,
        np.asarray(places, float),
        crs,
        background=background,
    )


def scattered(seed, background=False, centre=(179, 60), n=130):
    """Clustered sites with repeated places, by default across the date line."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(-6, 6, (12, 2))[rng.integers(12, size=n)] + rng.normal(0, 0.4, (n, 2))
    north = places[:, 1] + rng.normal(0, 1, n)
    places = (places + centre).round(1)
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    sites = sites_at(
        places, rng.random(n) < 0.4, "EPSG:4326", background, a=north, b=rng.normal(size=n)
    )
    columns = {
        "zone": (places[:, 1] // 0.5).astype(str),
        "year": rng.integers(2001, 2005, n).astype(str),
    }
    return replace(
        sites, columns=pd.DataFrame(columns).where(pd.Series(sites.sources == "records"), axis=0)
    )


def folds_of(spec, sites, seed=0):
    target = scattered(999, centre=(178, 61), n=200)
    return make_design(spec)[1].aimed_at(target).folds(sites, np.random.default_rng(seed))


def labels_of(folds):
    labels = np.empty(sum(len(fold.test) for fold in folds), int)
    for number, fold in enumerate(folds):
        labels[fold.test] = number
    return labels


def by_row(folds, sites):
    return {(frozenset(sites.rows[f.test]), frozenset(sites.rows[f.withheld])) for f in folds}


@pytest.mark.parametrize("spec", [*FIXED, "random:4", *(f"{spec},vary=true" for spec in VARIABLE)])
@settings(max_examples=6)
@given(seed=st.integers(0, 900), background=st.booleans())
def test_every_row_is_tested_once_and_never_trains_its_own_fold(spec, seed, background):
    sites = scattered(seed, background)
    folds = folds_of(spec, sites, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(sites)))
    assert len(folds) == (getattr(make_design(spec)[1], "n_splits", None) or len(folds))
    for fold in folds:
        assert not set(fold.test) & set(fold.train(len(sites)))
        assert not background or sites.response[fold.test].any()


@settings(max_examples=6)
@given(seed=st.integers(0, 900), background=st.booleans())
def test_forward_tests_every_later_record_once_and_trains_on_the_past(seed, background):
    sites = scattered(seed, background)
    years = sites.columns["year"].astype(float).to_numpy()
    folds = folds_of("forward:year", sites)
    times = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=len(sites))
    assert times.max() == 1
    assert (times == (years > 2001))[np.isfinite(years)].all()
    for fold in folds:
        assert not set(fold.test) & set(train := fold.train(len(sites)))
        assert np.nanmax(years[train]) < int(fold.name)


@pytest.mark.parametrize("spec", [*FIXED, "forward:year"])
@settings(max_examples=6)
@given(seed=st.integers(0, 900), background=st.booleans())
def test_fixed_designs_ignore_the_seed_and_the_order_of_rows(spec, seed, background):
    sites = scattered(seed, background)
    shuffled = sites.take(np.random.default_rng(seed).permutation(len(sites)))
    assert not make_design(spec)[1].redrawn
    assert by_row(folds_of(spec, sites, 1), sites) == by_row(folds_of(spec, shuffled, 2), shuffled)


@pytest.mark.parametrize("spec", VARIABLE)
def test_varied_designs_differ_between_repeats_but_follow_the_seed(spec):
    sites, spec = scattered(1), f"{spec},vary=true"
    draws = [frozenset(by_row(folds_of(spec, sites, seed), sites)) for seed in (0, *range(8))]
    assert make_design(spec)[1].redrawn
    assert draws[0] == draws[1]
    assert len(set(draws)) > 1


@pytest.mark.parametrize(
    "spec", ["buffer:{}", "loo,buffer={}", "bands:4,buffer={}", "clusters:9,buffer={}"]
)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 900),
    km=st.integers(5, 300),
    latitude=st.sampled_from([-80, 0, 60]),
    projected=st.booleans(),
)
def test_buffers_hold_on_the_ellipsoid_and_take_no_more(spec, seed, km, latitude, projected):
    sites = scattered(
        seed, spec.startswith(("buffer", "clusters")) and seed % 2 == 1, (179, latitude)
    )
    i, j = np.indices((len(sites), len(sites)))
    lon, lat = sites.coordinates.T
    metres = pyproj.Geod(ellps="WGS84").inv(lon[i], lat[i], lon[j], lat[j])[2]
    if projected:
        mercator = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform(lon, lat)
        sites = replace(sites, coordinates=np.column_stack(mercator), crs="EPSG:3857")
    for fold in folds_of(spec.format(f"{km}km"), sites):
        nearest = metres[fold.test].min(axis=0)
        assert (nearest[fold.train(len(sites))] > 1000 * km).all()
        assert (nearest[fold.withheld] < 1000.1 * km).all()


def test_a_buffer_keeps_what_its_design_withholds(survey):
    sites = read_sites(survey, response="seen", predictors=["temp"])
    for fold in folds_of("forward:year,buffer=5km", sites):
        assert survey["year"][fold.train(len(sites))].max() < int(fold.name)


def test_a_buffer_goes_around_any_splitter():
    sites = scattered(0)
    label, design = make_design(Buffered(KFold(3), "20km"))
    assert label.endswith(",buffer=20km")
    assert all(len(fold.withheld) > len(fold.test) for fold in design.folds(sites, None))


def test_groups_without_presences_are_shared_among_the_folds():
    zones = np.r_[[0, 1], np.arange(2, 10).repeat(5)]
    sites = sites_at(np.zeros((42, 2)), np.arange(42) < 2, background=True)
    sites = replace(sites, columns=pd.DataFrame({"zone": zones.astype(str)}))
    assert [len(fold.test) for fold in folds_of("group:zone,k=2", sites)] == [21, 21]


def test_a_buffer_guards_independent_records(survey):
    sites = read_sites(survey[:200], response="seen", predictors=["temp"])
    near = read_sites(survey[:20].assign(temp=1.5), response="seen", predictors=["temp"])
    designs = dict([make_design("test,buffer=1m")])
    (draw,) = draw_folds(sites.with_test(near), designs, 1, 0)["test,buffer=1m"]
    assert list(draw.train(draw.folds[0])) == list(range(20, 200))


@pytest.mark.parametrize("presences", [1, 2, 60])
def test_training_means_of_small_folds_match_the_training_rows(presences):
    sites = replace(
        scattered(3), response=1.0 * (np.arange(130) < presences), weights=np.linspace(0.5, 2, 130)
    )
    for (draw,) in draw_folds(sites, dict(map(make_design, ["loo", "buffer:20km"])), 1, 0).values():
        means = [
            np.average(sites.response[t], weights=sites.weights[t])
            for t in map(draw.train, draw.folds)
        ]
        np.testing.assert_allclose(draw.training_means, [mean or np.nan for mean in means])


def test_background_is_held_out_with_its_region():
    sites = scattered(2, background=True)
    for spec in ("bands:2", "quadrants", "blocks:2,size=400km", "clusters:2", "knndm:3"):
        assert all(set(sites.response[fold.test]) == {0, 1} for fold in folds_of(spec, sites))


def test_blocks_spread_twelve_presences_in_one_corner_over_five_folds():
    rng = np.random.default_rng(0)
    places = np.vstack([rng.uniform(0, 10, (12, 2)), rng.uniform(0, 100, (400, 2))])
    sites = sites_at(places, np.arange(412) < 12, a=places[:, 0])
    assert min(sites.response[fold.test].sum() for fold in folds_of("blocks:5", sites)) >= 1
    assert {sites.response[f.test].sum() for f in folds_of("blocks:5,size=1", sites)} == {2, 3}


def test_points_on_grid_lines_belong_to_the_square_that_starts_there():
    column, row = np.indices((6, 6)).reshape(2, -1)
    sites = sites_at(np.column_stack([column, row]) * 0.1 + 0.7)
    labels = labels_of(folds_of("blocks:9,size=0.2", sites))
    assert len(set(zip(labels, column // 2, row // 2, strict=True))) == len(set(labels)) == 9
    assert (labels_of(folds_of("checkerboard,size=0.1", sites)) == (column + row) % 2).all()
    four = (column + row) % 2 + 2 * ((column // 2 + row // 2) % 2)
    assert (labels_of(folds_of("checkerboard,levels=2,size=0.1", sites)) == four).all()


def test_too_few_blocks_gives_both_counts_and_a_size_that_works():
    corners = np.array([[0, 0], [0, 15], [15, 0], [15, 15]]).repeat(10, axis=0)
    sites = sites_at(corners + np.random.default_rng(0).uniform(0, 3, (40, 2)))
    with pytest.raises(InputError, match=r"5 folds were asked for.* only 4 blocks") as refusal:
        folds_of("blocks:5,size=10", sites)
    size = re.search(r"(size=\S+) works", str(refusal.value))[1]
    assert len(folds_of(f"blocks:5,{size}", sites)) == 5


def test_a_block_spans_the_date_line():
    places = [[179.9, 10], [-179.9, 10], [179.8, 10], [179.9, 20], [-179.9, 20]]
    labels = labels_of(folds_of("blocks:2,size=100km", sites_at(places, crs="EPSG:4326")))
    assert labels[0] == labels[1] == labels[2] != labels[3] == labels[4]


def test_a_pure_gradient_over_one_degree_has_no_sill_and_a_bounded_size():
    places = np.random.default_rng(0).uniform((10, 45), (11, 46), (500, 2))
    folds = folds_of("blocks:5", sites_at(places, crs="EPSG:4326", north=places[:, 1]))
    assert "no sill for north" in folds[0].note
    assert 20 < float(re.search(r"are ([\d.]+)km wide", folds[0].note)[1]) < 50


@pytest.mark.filterwarnings("error")
def test_predictors_without_autocorrelation_give_small_blocks_and_say_so(survey):
    folds = folds_of("blocks:5", read_sites(survey, response="seen", predictors=["temp", "rain"]))
    assert "little autocorrelation" in folds[0].note


@pytest.mark.parametrize("truth", [10, 20])
def test_the_range_of_a_known_field_is_recovered(truth):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 100, (600, 2))
    reach = np.minimum(cdist(places, places) / truth, 1)
    fields = np.linalg.cholesky(1 - 1.5 * reach + 0.5 * reach**3) @ rng.normal(size=(600, 15))
    sites = sites_at(
        places, noise=rng.normal(size=600), **{f"f{j}": f for j, f in enumerate(fields.T)}
    )
    ranges, _ = autocorrelation_ranges(sites, places)
    assert ranges.pop("noise") < truth / 3
    assert np.median(list(ranges.values())) == pytest.approx(truth, rel=0.2)


def test_quadrants_halve_by_rank_with_the_odd_one_south_and_west():
    places = np.random.default_rng(0).random((37, 2))
    expected = 2 * (places[:, 1].argsort().argsort() >= 19)
    for half in (expected == 0, expected == 2):
        expected[half] += places[half, 0].argsort().argsort() >= (half.sum() + 1) // 2
    assert (labels_of(folds_of("quadrants", sites_at(places))) == expected).all()


def test_clusters_find_groups_on_the_ground_or_in_predictors_of_any_unit():
    rng = np.random.default_rng(0)
    region, climate = rng.integers(3, size=(2, 300))
    places = 10 * region[:, None] + rng.random((300, 2))
    sites = sites_at(
        places, a=1e-3 * (climate == 1), b=1e4 * ((climate == 2) + rng.random(300) / 9)
    )
    for spec, truth in (("clusters:3", region), ("environment:3", climate)):
        assert len(set(zip(labels_of(folds_of(spec, sites)), truth, strict=True))) == 3


@pytest.mark.parametrize("n", [300, 2500])
def test_knndm_matches_the_step_to_the_target_far_better_than_random_folds(n):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 100, (25, 2))[rng.integers(25, size=n)] + rng.normal(0, 1, (n, 2))
    area, between = rng.uniform(0, 100, (1000, 2)), cdist(places, places)

    def mismatch(design):
        splits = design.split(places, groups=places)
        steps = np.concatenate([between[np.ix_(test, train)].min(axis=1) for train, test in splits])
        return wasserstein_distance(steps, cdist(area, places).min(axis=1))

    assert mismatch(Knndm(5, target=area)) < mismatch(make_design("random:5,seed=0")[1]) / 4


def test_knndm_gives_random_folds_where_the_target_is_the_sites():
    sites = scattered(0)
    folds = Knndm(5, target=sites).folds(sites, np.random.default_rng())
    assert "folds are random" in folds[0].note
    assert {len(fold.test) for fold in folds} == {26}


def test_knndm_takes_the_layers_or_a_target_and_keeps_a_short_name(island):
    sites = read_sites(island.records, layers=island.folder, categorical="biome", background=300)
    design, rng = Knndm(4), np.random.default_rng()
    assert len(design.folds(sites, rng)) == 4
    with pytest.raises(InputError, match="Give --target"):
        design.folds(replace(sites, layers=None), rng)
    aimed = design.aimed_at(sites)
    assert design.target is None
    assert aimed.aimed_at(scattered(0)) is aimed
    assert make_design(Buffered(aimed, "5km"))[0] == "knndm:4,buffer=5km"
    assert len(repr(aimed)) < 120
    assert repr(aimed) == repr(design.aimed_at(sites)) != repr(design.aimed_at(scattered(0)))


@pytest.mark.parametrize(
    "design", [Blocks(3), Quadrants(), Checkerboard(), Buffered(Clusters(3), "9km")]
)
def test_designs_serve_a_grid_search_with_places_apart_from_predictors(design, survey):
    X = np.column_stack([survey["temp"], np.random.default_rng(0).normal(size=(240, 4))])
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, cv=design)
    search.fit(X, survey["seen"], groups=survey[["lon", "lat"]])
    assert search.best_params_ == {"C": 1}
    assert search.n_splits_ == design.get_n_splits()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("blocks:5,size=50", "needs a size and a unit"),
        ("blocks:500", "500 folds were asked for"),
        ("clusters:500", "500 folds were asked for"),
        ("checkerboard,levels=3", "levels is 3"),
        ("buffer", "needs a distance"),
        ("buffer:9000km", "leaves no site to train on"),
        ("in-sample,buffer=1km", "takes no buffer"),
        ("bands:5,seed=1", "does nothing to a fixed design"),
        ("bands:5,vary=often", "vary is 'often'"),
        ("knndm:5,target=grid.csv", "use --target"),
    ],
)
def test_bad_settings_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        folds_of(spec, scattered(0))
