import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from storage_steps import load

import tablekin
from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.storage.read_settings import ReadSettings

HOURS = pd.Series(pd.to_timedelta([1, 7], "h"))
SEASONS = pd.Series(pd.to_datetime(["2023-01-01", "2023-07-01"])).dt.tz_localize("Europe/Paris")
MONTHS = pd.Series(pd.period_range("2023-01", periods=2, freq="M"))
BINS = {
    "numbers": pd.cut(pd.Series([1, 7]), [-np.inf, 5, np.inf], right=False),
    "durations": pd.cut(HOURS, 2),
    "zoned": pd.cut(SEASONS, 2),
    "seconds": pd.cut(SEASONS.dt.tz_localize(None).dt.as_unit("s"), 2),
}
RANKED = {
    "durations": HOURS,
    "zoned": SEASONS,
    "periods": MONTHS,
    "narrow": np.float32([0.1, 0.2]),
    "decimals": [Decimal("1.5"), Decimal("2.5")],
    "times": [dt.time(8), dt.time(9)],
    "bytes": [b"a", b"b"],
    "uuids": [uuid.UUID(int=1), uuid.UUID(int=2)],
}
SERIES = {
    **{f"bins of {name}": bins for name, bins in BINS.items()},
    **{f"unordered bins of {name}": bins.cat.as_unordered() for name, bins in BINS.items()},
    **{f"intervals of {name}": bins.astype(bins.cat.categories.dtype) for name, bins in BINS.items()},
    **{f"ranked {name}": pd.Series(pd.Categorical(values, ordered=True)) for name, values in RANKED.items()},
    "sparse durations": HOURS.where([True, False]).astype(pd.SparseDtype(HOURS.dtype)),
    "period category": MONTHS.astype("category"),
    "period objects": MONTHS.astype(object),
    "interval objects": BINS["durations"].astype(object),
    "nullable": pd.Series([2**60 + 1, None], dtype="Int64"),
    "whole nullable": pd.Series([1, 2], dtype="UInt8"),
    "float": pd.Series([1.5, np.nan], dtype="float32"),
    "nullable float": pd.Series([1.5, None], dtype="Float64"),
    "boolean": pd.Series([True, None], dtype="boolean"),
    "text": pd.Series(["a", None]),
    "string": pd.Series(["a", None], dtype="string[python]"),
    "arrow": pd.Series([1, None], dtype="int32[pyarrow]"),
    "text dates": pd.Series(["23/06/2023", None]),
    "category": pd.Series(["b", "a"], dtype="category"),
    "integer category": pd.Series([3, None], dtype=pd.CategoricalDtype([3])),
    "ranked": pd.Series(pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)),
    "bins": pd.cut(pd.Series([1, 7]), [0, 5, 10]),
    "zoned": pd.Series(pd.to_datetime(["2023-06-23 10:00", None])).dt.tz_localize("Europe/Paris"),
    "seconds": pd.Series(np.array(["1555-01-01", "9999-12-31"], "datetime64[s]")),
    "duration": pd.Series(pd.to_timedelta([1, None], "h")),
    "period": pd.Series(pd.period_range("2023-01", periods=2, freq="M")),
    "sparse": pd.Series([0.0, 1.5], dtype=pd.SparseDtype(float, 0.0)),
    **{
        f"objects {name}": pd.Series(values, dtype=object)
        for name, values in {
            "mixed": [1, "one"],
            "numbers and gaps": [2.5, "n/a"],
            "decimal": [Decimal("1.50"), None],
            "date": [dt.date(2023, 6, 23), None],
            "time": [dt.time(9, 5), None],
            "bool": [True, None],
            "huge": [10**30, 1],
            "bytes": [b"\0", None],
            "uuid": [uuid.UUID(int=5), None],
            "list": [[1, 2], []],
            "dict": [{"a": 1}, {"b": "x"}],
            "nothing": [None, None],
        }.items()
    },
}
FRAME = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})


@pytest.mark.parametrize(
    "frame",
    [
        *(pytest.param(series.to_frame("x"), id=name) for name, series in SERIES.items()),
        FRAME.set_axis([0, 1], axis=1),
        FRAME.set_axis([2.5, ("a", 1)], axis=1),
        FRAME.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["p", "q"]), axis=1),
        *(FRAME.set_axis(pd.Index(labels), axis=1) for labels in (HOURS, SEASONS, MONTHS)),
        FRAME.set_index("b"),
        FRAME.set_index(["a", "b"], drop=False),
        FRAME.set_axis(pd.to_datetime(["2023-06-23", "2023-06-25"])),
        FRAME[:0],
    ],
)
def test_a_frame_comes_back_as_it_went_in(frame):
    before = frame.copy()
    pd.testing.assert_frame_equal(storage.to_frames(load(frame))["table"], before)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.filterwarnings("ignore:The .future.infer_string")
def test_missing_text_stays_missing_where_str_means_pythons_own():
    tables = load(pd.DataFrame({"x": pd.Series(["a", None], dtype=pd.StringDtype(na_value=np.nan))}))
    with pd.option_context("future.infer_string", False):
        assert storage.to_frames(tables)["table"].x.isna().tolist() == [False, True]


def test_a_model_gives_back_whole_intervals(tmp_path):
    real = pd.concat([pd.DataFrame({name: SERIES[name] for name in SERIES if "of durations" in name})] * 30)
    tablekin.fit(real, params={"training.steps": 2}).save(tmp_path / "model")
    made = tablekin.load(tmp_path / "model").sample()["table"]
    assert made.dtypes.to_dict() == real.dtypes.to_dict()
    assert all(set(made[name]) <= set(real[name]) for name in real)


def test_files_give_typed_frames(tmp_path):
    (tmp_path / "t.csv").write_text("n,ok,zip\n9007199254740993,yes,007\n,no,12\n3,,1\n")
    frame = storage.to_frames(load(tmp_path))["t"]
    assert (str(frame.dtypes["n"]), str(frame.dtypes["ok"])) == ("Int64", "boolean")
    assert frame.iloc[0].tolist() == [2**53 + 1, True, "007"]


def test_metadata_holds_no_value():
    table = load(pd.DataFrame({"x": pd.Categorical(["secret"]), "y": ["secret"]}).set_index("y"))["table"]
    assert b"secret" not in table.schema.serialize().to_pybytes()


def test_the_fingerprint_follows_the_values():
    frames = [FRAME, FRAME.copy(), FRAME.assign(b=["x", "z"])]
    first, same, other = (storage.open_source({"t": frame}, ReadSettings()).fingerprint() for frame in frames)
    assert first == same != other


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({}, "at least one"),
        ({"t": [1]}, "is a list"),
        (FRAME.set_axis(["a", "a"], axis=1), "repeats"),
        (pd.DataFrame(), "no columns"),
        ({"t": pa.table({})}, "no columns"),
        (pd.DataFrame({"z": [1j]}), "column 'z'"),
    ],
)
def test_bad_frames_are_refused(frames, message):
    with pytest.raises(TablekinError, match=message):
        load(frames)


def test_a_column_cannot_take_the_name_of_an_internal_one():
    with pytest.raises(TablekinError, match="reserved"):
        load({"t": pa.table({"tablekin:subject": [1]})})


def test_a_gap_among_sparse_integers_is_missing():
    frame = pd.Series([np.nan, 2], dtype=pd.SparseDtype(int, np.nan)).to_frame("x")
    assert load(frame)["table"]["x"].to_pylist() == [None, 2]
