"""Weights on frames of real rows."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from stages import planned

from tablekin import TablekinError
from tablekin.planning.structure.arrangement import arrange_frames
from tablekin.planning.weighting.settings import Weighting
from tablekin.planning.weighting.weights import row_weights
from tablekin.tables.frames import View

RNG = np.random.default_rng(0)
REAL = pd.DataFrame(
    {
        "kind": RNG.choice(["a", "b", "c"], 2000, p=[0.7, 0.25, 0.05]),
        "flag": RNG.random(2000) < 0.1,
        "size": RNG.exponential(10, 2000).round(1),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 400, 2000), "D"),
        "note": [f"note number {number}" for number in range(2000)],
    }
)


@pytest.fixture(scope="module")
def weigh():
    plan, tables = planned({"t": REAL}, {"t": {"columns": {"note": "text"}}})
    rows = View.whole(arrange_frames(plan.parts, plan.database_schema, tables, 0).frames, "t")
    return lambda **asked: pd.Series(row_weights(Weighting(**asked), plan, rows))


def shares(weights, *by):
    return (weights.groupby(list(by), observed=True).sum() / len(weights)).round(6).tolist()


def test_labels_get_their_shares_and_the_others_keep_their_proportions(weigh):
    weights = weigh(by="kind", shares={"c": 0.4})
    assert shares(weights, REAL.kind)[2] == 0.4
    assert weights[REAL.kind != "c"].nunique() == 1
    assert shares(weigh(by="flag", shares={True: 0.5}), REAL.flag) == [0.5, 0.5]
    assert shares(weigh(by="kind"), REAL.kind) == pytest.approx([1 / 3] * 3, abs=1e-5)


def test_histograms_over_two_columns_and_over_dates(weigh):
    weights = weigh(by=["size", "flag"], bins={"size": [0, 5, 999], "flag": [False, True]}, histogram=[[1, 2], [3, 4]])
    assert shares(weights, REAL["size"] >= 5, REAL.flag) == [0.1, 0.2, 0.3, 0.4]
    assert shares(weigh(by="day", bins=["2020-01-01", "2021-01-01", "2022-01-01"]), REAL.day.dt.year) == [0.5, 0.5]


def test_values_outside_the_bins_stay_go_or_join_the_nearest(weigh):
    beyond, asked = REAL["size"] > 20, {"by": "size", "bins": [0, 5, 20]}
    assert np.allclose(weigh(**asked)[beyond], 1)
    assert not weigh(**asked, outside="drop")[beyond].any()
    assert shares(weigh(**asked, outside="nearest"), REAL["size"] >= 5) == [0.5, 0.5]


def test_no_row_is_boosted_beyond_the_cap(weigh):
    assert weigh(by="kind", shares={"c": 0.9}, cap=3).max() == pytest.approx(3)
    assert weigh(column="size", cap=2).max() == pytest.approx(2)
    assert np.allclose(weigh(column="size"), REAL["size"] / REAL["size"].mean())


def test_smoothing_evens_out_the_weights_of_neighbouring_bins(weigh):
    order = REAL["size"].argsort()
    rough, smooth, root = (
        weigh(by="size", bins=50, **more)[order]
        for more in ({}, {"smoothing": 2}, {"smoothing": 2, "strength": "sqrt"})
    )
    assert (rough.diff() < -0.1).sum() > (smooth.diff() < -0.1).sum()
    assert smooth.iloc[-1] > root.iloc[-1] > 1 > root.iloc[0]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "knd"}, "Did you mean 'kind'"),
        ({"by": "note"}, "of kind text"),
        ({"column": "kind"}, "a column of numbers"),
        ({"by": "size", "bins": [5, 1]}, "rising edges"),
        ({"by": "size", "bins": 3, "histogram": [1, 2]}, "needs 3 heights"),
        ({"by": "kind", "smoothing": 1}, "numbers and dates"),
        ({"by": "kind", "shares": {"z": 1}}, "leave no row"),
        ({"by": "kind", "shares": {"a": 0.7, "b": 0.7}}, "1 at most"),
        ({"column": "size", "bins": 3}, "does not go with `bins`"),
    ],
)
def test_bad_weights_are_refused(weigh, asked, message):
    with pytest.raises((TablekinError, ValidationError), match=message):
        weigh(**asked)
