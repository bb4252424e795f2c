"""Sources and destinations too large for memory read and write what small ones do."""

import datetime as dt
import json

import numpy as np
import pyarrow as pa
import pytest
from in_pieces import both_ways, in_pieces
from storage_steps import contents, load, save, sql

from tablekin.errors import TablekinError
from tablekin.parameters import ReadSettings
from tablekin.storage import value_formats
from tablekin.storage.value_formats import field_metadata

ROWS = 130
TABLE = pa.table(
    {
        "id": np.arange(ROWS),
        "note": [f'line {number},\n"é"' for number in range(ROWS)],
        "late": [None] * (ROWS - 1) + [2.5],
        "moment": [dt.datetime(2024, 1, 1, 0, 0, 0, 1000 * (number == ROWS - 1)) for number in range(ROWS)],
    }
)


@pytest.mark.parametrize("format", ["csv", "csv.gz", "jsonl", "json", "parquet", "sqlite", "duckdb"])
def test_a_large_table_comes_back(format, tmp_path):
    with in_pieces():
        back = load(save({"t": TABLE}, tmp_path / "out", format))
    assert contents(back) == {"t": TABLE.to_pydict()}


@pytest.mark.parametrize(
    ("values", "late"),
    [
        (range(ROWS), 0.5),
        (range(ROWS), "x"),
        (range(ROWS), {"a": 1}),
        ([*range(ROWS), 2**60 + 1], 0.5),
        ([None] * ROWS, True),
        ([[]] * ROWS, [1]),
        ([{"a": None}] * ROWS, {"a": "b"}),
        ([{"a": 1}] * ROWS, {"b": 1}),
    ],
)
def test_the_last_record_can_change_a_columns_type(values, late, tmp_path):
    records = [*({"v": value} for value in values), *[{}] * 30, {"v": late, "new": 1}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    with in_pieces():
        table = load(tmp_path)["t"]
        save({"t": table}, tmp_path / "out", "jsonl")
    written = list(map(json.loads, (tmp_path / "out" / "t.jsonl").read_text().splitlines()))
    assert [{"v": None} | each for each in written] == [{"v": None} | record for record in records]


def test_the_last_row_of_a_database_can_change_a_columns_type(tmp_path):
    rows = ", ".join(f"({number})" for number in range(ROWS))
    sql(tmp_path / "a.sqlite", "CREATE TABLE t (v)", f"INSERT INTO t VALUES {rows}, ('x')")
    with in_pieces():
        save(load(tmp_path / "a.sqlite"), tmp_path / "b.sqlite")
    assert sql(tmp_path / "b.sqlite", "SELECT v FROM t") == [(value,) for value in (*range(ROWS), "x")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "a,b\n" + "1,x\n" * ROWS + "1\n", "line 132: the row has 1 cells"),
        ("t.csv", "a,b\n" + '1,"x"\n' * ROWS + '1,"x\n', "line 132: a quoted cell is not closed"),
        ("t.jsonl", '{"a": 1}\n' * ROWS + '{"a": }\n' + '{"a": 1}\n' * ROWS, "line 131: not valid JSON"),
        ("t.json", "[" + '{"a": 1},\n' * ROWS + '{"a": 1}', "line 131: not valid JSON"),
        ("t.jsonl", '{"a": 1}\n' * ROWS + "7\n", "record 131 is not a JSON object"),
    ],
    ids=lambda each: each[:12],
)
def test_a_late_fault_is_found_by_its_line(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with in_pieces(), pytest.raises(TablekinError, match=message):
        load(tmp_path / name)


def parsed(texts, kind=None):
    field = pa.field("v", pa.string(), metadata={field_metadata.UNTYPED: field_metadata.ANY})
    return value_formats.parse(
        "t", pa.table([texts], schema=pa.schema([field])), {"v": kind} if kind else {}, ReadSettings()
    )


DAYS = [f"0{number % 9 + 1}/0{number // 20 + 1}/2024 10:{number % 60:02}" for number in range(ROWS)]
NUMBERS = [f"{number + 100}.00" for number in range(ROWS)]


@pytest.mark.parametrize(
    ("texts", "odd"),
    [
        (NUMBERS, "111.25"),
        (NUMBERS, "7.125"),
        (NUMBERS, "(12.00)"),
        (NUMBERS, "012.00"),
        (NUMBERS, "NA"),
        (NUMBERS, "twelve"),
        (DAYS, "13/01/2024 10:00"),
        (DAYS, "01/13/2024 10:00"),
        (DAYS, "31/02/2024 10:00"),
        ([f"2024-01-01 {hour % 24:02}:{hour // 24:02}+0{1 + (hour > 99)}:00" for hour in range(ROWS)], None),
    ],
)
def test_one_text_outside_the_sample_decides_as_it_would_in_a_short_column(texts, odd):
    whole, pieces = both_ways(lambda: parsed([*texts[:100], odd, *texts[100:]]))
    assert pieces.equals(whole, check_metadata=True)


def test_a_long_column_is_refused_as_a_short_one_is():
    with in_pieces():
        with pytest.raises(TablekinError, match="may have the day or the month first"):
            parsed(DAYS)
        with pytest.raises(TablekinError, match="row 101 is not a number"):
            parsed([*NUMBERS[:100], "twelve", *NUMBERS[100:]], "numerical")
