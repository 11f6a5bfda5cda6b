import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score

from rangecast import InputError
from rangecast.folds import Bands, Forward, Groups, InSample, LeaveOneOut, RandomFolds
from rangecast.folds.names import make_design


def labels(design, places, y=None):
    """The fold of each row, from 0, checking that train and test are each other's complement."""
    found = np.full(len(places), -1)
    for number, (train, test) in enumerate(design.split(np.zeros((len(places), 1)), y, places)):
        assert sorted([*train, *test]) == list(range(len(places)))
        assert (found[test] == -1).all()
        found[test] = number
    assert found.min() == 0
    return found


@pytest.mark.parametrize("k", [2, 5, 10])
def test_bands_are_those_made_in_r(swiss, k):
    assert (labels(Bands(k), swiss[["x", "y"]]) + 1 == swiss[f"band{k}"]).all()


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60), st.integers(2, 6), st.randoms())
def test_bands_are_ordered_never_empty_and_blind_to_row_order(latitudes, k, random):
    assume(len(set(latitudes)) >= k)
    latitudes = np.array(latitudes, dtype=float)
    bands = labels(Bands(k), latitudes)
    assert set(bands) == set(range(k))
    assert (np.diff(bands[np.argsort(latitudes)]) >= 0).all()
    assert pd.Series(bands).groupby(latitudes).nunique().max() == 1
    order = random.sample(range(len(bands)), len(bands))
    assert (labels(Bands(k), latitudes[order]) == bands[order]).all()


@pytest.mark.parametrize("bearing", [0, 30, 90, 135, 180, 270, -45])
def test_bands_advance_along_the_bearing_with_equal_counts(bearing):
    places = np.random.default_rng(0).normal(size=(100, 2))
    position = places @ [np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]
    expected = position.argsort().argsort() // 25
    assert (labels(Bands(4, along=bearing), places) == expected).all()


def test_a_bearing_in_degrees_allows_for_short_degrees_of_longitude():
    # At 60°N, 1.5° east is a shorter step than 1° north, so the second place is further north-east.
    places = pd.DataFrame({"lon": [11.5, 10.0], "lat": [60.0, 61.0]})
    assert list(labels(Bands(2, along=45), places)) == [0, 1]


def test_turned_bands_stay_straight_on_a_map_of_the_world():
    rng = np.random.default_rng(0)
    places = pd.DataFrame({"lon": rng.uniform(-170, 170, 400), "lat": rng.uniform(-50, 75, 400)})
    assert (labels(Bands(5, along=0.5), places) == labels(Bands(5), places)).mean() > 0.9


def test_bands_of_longitude_cross_the_date_line():
    places = pd.DataFrame({"lon": [170, 179, -179, -170], "lat": [0.5] * 4})
    assert list(labels(Bands(4, along="longitude"), places)) == [0, 1, 2, 3]


def test_groups_can_be_kept_whole(swiss):
    bands = labels(Bands(5, whole="group"), swiss[["x", "y", "group"]])
    assert pd.Series(bands).groupby(swiss["group"]).nunique().max() == 1
    assert np.abs(np.bincount(bands) / len(bands) - 0.2).max() < 0.02
    assert swiss["y"].groupby(bands).mean().is_monotonic_increasing


def test_groups_that_share_a_place_stay_together():
    places = pd.DataFrame({"x": 0.5, "y": [1, 2, 2, 3, 8, 9], "g": list("aabbcd")})
    assert list(labels(Bands(3, whole="g"), places)) == [0, 0, 0, 0, 1, 2]


def test_random_folds_share_out_rare_presences():
    y = np.r_[np.ones(5), np.zeros(98)]
    folds = labels(RandomFolds(5, random_state=1), y, y)
    assert sorted(folds[:5]) == [0, 1, 2, 3, 4]
    assert np.ptp(np.bincount(folds)) == 1


def test_leave_one_out_and_in_sample():
    assert list(labels(LeaveOneOut(), np.arange(6))) == list(range(6))
    ((train, test),) = InSample().split(np.zeros((3, 1)))
    assert list(train) == list(test) == [0, 1, 2]


def test_groups_score_as_scikit_learns_splitter_does(survey):
    arguments = LogisticRegression(), survey[["temp"]], survey["seen"]
    ours = cross_val_score(*arguments, groups=survey["basin"], cv=Groups())
    theirs = cross_val_score(*arguments, groups=survey["basin"], cv=LeaveOneGroupOut())
    assert list(ours) == list(theirs)


def test_groups_are_dealt_whole_into_fewer_folds(survey):
    folds = labels(Groups("basin", 3), survey)
    assert pd.Series(folds).groupby(survey["basin"]).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) <= survey["basin"].value_counts().max()


def test_coordinates_travel_apart_from_predictors_in_a_grid_search(survey):
    search = GridSearchCV(
        LogisticRegression(), {"C": [1e-3, 1]}, cv=Bands(3), scoring="neg_log_loss"
    )
    search.fit(survey[["temp"]], survey["seen"], groups=survey[["lon", "lat"]])
    assert search.best_params_ == {"C": 1}
    assert search.n_splits_ == 3


@pytest.mark.parametrize(
    "times",
    [
        [2010, 998, 2010, 2003],
        ["2010-05-01", "1998-01-02", "2010-01-01T23:00:00+02:00", "2003-12-31"],
        ["01/05/2010", "02/01/1998", "01/01/2010", "03/04/2003"],
        pd.to_datetime(["2010-05-01", "1998-01-02", "2010-01-01", "2003-12-31"]),
    ],
)
def test_forward_trains_on_the_past_only(times):
    splits = Forward().split(np.zeros((4, 1)), groups=times)
    assert [(list(train), list(test)) for train, test in splits] == [([1], [3]), ([1, 3], [0, 2])]


@pytest.mark.parametrize(
    ("design", "places", "message"),
    [
        (Bands(5), [1, 1, 2, 3], "5 folds were asked for, but there are only 3 distinct places"),
        (RandomFolds(5), [1, 2, 3, 4], "only 4 sites. Give a design of at most 4"),
        (Bands(1), [1, 2, 3, 4], "number of bands is 1; it must be a whole number of at least 2"),
        (Bands(2), None, "needs coordinates"),
        (Bands(2, along="up"), [1, 2, 3, 4], "latitude, longitude or a bearing"),
        (Groups(), ["a"] * 4, "only 1 values"),
        (Forward(), [2001] * 4, "needs two periods"),
        (Forward(), [36951, 36952, 37500, 37501], "date stored as a number"),
        (Forward(period="month"), ["01/02/2020", "03/04/2020"] * 2, "day or the month"),
    ],
)
def test_an_impossible_design_says_why(design, places, message):
    with pytest.raises(InputError, match=message):
        list(design.split(np.zeros((4, 1)), groups=places))


def test_specs_and_classes_are_one_thing():
    label, design = make_design("bands:3,along=45,whole=007")
    assert vars(design) == vars(Bands(3, along=45, whole="007"))
    assert make_design(design)[0] == label
    assert vars(make_design("bands")[1]) == vars(Bands())
    assert make_design("group:site, plot")[1].column == "site, plot"
    with pytest.raises(InputError, match="Did you mean 'bands'"):
        make_design("band:5")
    with pytest.raises(InputError, match="no setting 'alon'"):
        make_design("bands:5,alon=x")
