import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from storage_steps import load

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.read_settings import ReadSettings

SERIES = {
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
