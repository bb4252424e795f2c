"""In a private run, no subject changes how another is read, or anything that is public.

Each subject has odd keys and values. It must reach the gate alone just as it does among others, in every format.
"""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from differential.clinic import STRICT, read
from in_pieces import in_pieces
from storage_steps import sql

from tablekin import storage
from tablekin.differential import cells
from tablekin.differential.gate import Gate
from tablekin.differential.outline import make_outline
from tablekin.ingest.settings import IngestSettings
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.sql.sqlite_values import with_types

# Each subject's key, and its rows' link. The fourth's leads nowhere, whether or not the third is there.
KEYS = [("7", "7"), ("7.0", "7.0"), ("8", "8"), ("07", "8.0"), ("true", "true"), ("1", "1"), ("\ufeff7", "\ufeff7")]
LINK = {"columns": "patient_id", "parent": "patients"}
SCHEMA = {"tables": {"patients": {"primary_key": "id"}, "visits": {"foreign_keys": [LINK]}}}
TEXTS = ["DUCK", "1,5", ' "a;b" ', "\ufeffx", "a\r\n\n" * 40, "M\xfcller", "x\x1a", "", "NA", "01/02/2024", "1e999"]
MOMENTS = [0, 1, -(2**63) + 1, 2**63 - 1, None, 86_400 * 10**6]
TYPED = {
    **dict.fromkeys((pa.timestamp("us"), pa.timestamp("us", "Europe/Paris"), pa.duration("us"), pa.int64()), MOMENTS),
    pa.date32(): [0, 2**31 - 1, -(2**31), None],
    pa.float64(): [1.0, 0.1, np.nan, np.inf, -0.0, 1e300, None],
    pa.string(): TEXTS,
    pa.binary(): [b"a", b"\xff", None],
    pa.list_(pa.int8()): [[1], [], None],
}
OBJECTS = [1, 1.5, "a", dt.datetime(2020, 1, 1), None, Decimal("1.10"), pd.Period("2020-01"), b"a", (1, 2), True]
NUMBERS = ["1", "1.50", "0.0000001", "1234567890123456789", "NULL"]
DATES = ["'2020-01-02 00:00:00'", "'2020-01-02 03:04:05.5'", "NULL"]
SQL = {
    "sqlite": dict.fromkeys(("INTEGER", "DECIMAL(8, 2)", "BOOLEAN", "DATE", ""), (*NUMBERS, "'n/a'", "x'61'")),
    "duckdb": {
        "HUGEINT": ["1", "'170141183460469231731687303715884105727'"],
        "TIMESTAMP": [*DATES, "'infinity'", "'20000-01-01'"],
        "INTERVAL": ["'1 hour'", "'1 month'"],
        "TIME": ["'01:00:00'", "'24:00:00'"],
    },
    "postgresql": {
        "numeric": [*NUMBERS, "'NaN'", "1e90"],
        "timestamptz": [*DATES, "'infinity'", "'20000-01-01'"],
        "interval": ["'1 hour'", "'1 month'", "'400000 years'"],
        "int[]": ["'{1}'", "'{{1}}'"],
        "date[]": ["'{2020-01-01}'", "'{infinity}'"],
    },
    "mysql": {
        "tinyint(1)": ["0", "1", "5"],
        "datetime(3)": [*DATES, "'0000-00-00'", "'2020-00-05'"],
        "date": ["'2020-01-02'", "'0000-00-00'"],
        "decimal(40, 9)": NUMBERS,
    },
}


def rows_of(subjects):
    """By table: each row's key and subject. A subject has two visits, which lie apart."""
    return {
        "patients": ("id", [KEYS[at][0] for at in subjects], subjects),
        "visits": ("patient_id", [KEYS[at][1] for at in subjects * 2], subjects * 2),
    }


def picked(values, subjects, shift=0):
    return [values[(at + shift) % len(values)] for at in subjects]


def as_csv(folder, subjects):
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if set(text) & set('",\n') else text

    for (name, (key, keys, tags)), suffix in zip(rows_of(subjects).items(), ("csv", "txt"), strict=True):
        rows = zip(keys, map(str, tags), picked(TEXTS, tags, 7), picked(TEXTS, tags), strict=True)
        lines = [",".join(map(cell, row)) for row in [(key, "tag", "a", "b"), *rows]]
        (folder / f"{name}.{suffix}").write_bytes("\n".join(lines).encode())
    return folder


def as_arrow(_, subjects):
    tables = {}
    for name, (key, keys, tags) in rows_of(subjects).items():
        columns = {f"c{at}": pa.array(picked(values, tags), kind) for at, (kind, values) in enumerate(TYPED.items())}
        tables[name] = pa.table({key: pa.array(keys, pa.string()), "tag": pa.array(tags, pa.int8()), **columns})
    return tables


def as_parquet(folder, subjects):
    tables = as_arrow(folder, subjects)
    pq.write_table(tables["patients"], folder / "patients.parquet")
    for place, site in enumerate(picked(["1", "01", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"], subjects or [0])):
        (part := folder / "visits" / f"site={site}").mkdir(parents=True, exist_ok=True)
        pq.write_table(as_arrow(folder, subjects[place : place + 1])["visits"], part / f"{place}.parquet")
    return folder


def as_frames(_, subjects):
    def level(values, dtype):
        series = pd.Series(values, dtype=object)
        return pd.Index(series.dropna().unique(), dtype=dtype), pd.factorize(series)[0]

    frames = {}
    for name, (key, keys, tags) in rows_of(subjects).items():
        objects = pd.Series(picked(OBJECTS, tags), dtype=object)
        labels, codes = level(picked(OBJECTS, tags), object)
        columns = {key: pd.Series(keys, dtype=object), "tag": np.array(tags, int), "objects": objects}
        columns["ranked"] = pd.Categorical.from_codes(codes, labels, ordered=True)
        levels = [(labels, codes), level(picked([2020, None], tags), int), level(picked([True, None], tags), bool)]
        index = pd.MultiIndex(*zip(*levels, strict=True)) if name == "visits" else pd.Index(objects, dtype=object)
        frames[name] = pd.DataFrame(columns).set_axis(index)
    return frames


def in_database(location, dialect, subjects):
    statements = []
    for name, (key, keys, tags) in rows_of(subjects).items():
        columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(SQL[dialect]))
        statements += [f"CREATE TABLE IF NOT EXISTS {name} ({key} TEXT, tag INTEGER, {columns})", f"DELETE FROM {name}"]
        rows = zip(
            [f"'{each}'" for each in keys],
            map(str, tags),
            *(picked(each, tags) for each in SQL[dialect].values()),
            strict=True,
        )
        statements += [f"INSERT INTO {name} VALUES ({', '.join(row)})" for row in rows]
    sql(
        location,
        *[f"ALTER DATABASE {str(location).rpartition('/')[2]} CHARSET utf8mb4"] * (dialect == "mysql"),
        *statements,
    )
    return location


def seen(source, caplog):
    """All that is public, and each row as the gate has it, by table and subject."""
    caplog.clear()
    raw, declared = read(source, SCHEMA)
    outline = make_outline({name: each.schema for name, each in raw.items()}, declared, IngestSettings(), {})
    gate, rows = Gate(outline, raw, STRICT, None), {}
    for name, table in outline.tables.items():
        gate.weigh(name, 1)
        texts = {header: gate._texts(name, column) for header, column in table.columns.items()}
        parsed = [reader(each, STRICT) for reader in (cells.numbers, cells.moments) for each in texts.values()]
        held = gate._held[name].rows
        whose = raw["patients"]["tag"].take(held.subjects)
        for tag, *row in zip(
            *(pa.array(each).to_pylist() for each in (texts["tag"], whose, held.weights, *texts.values(), *parsed)),
            strict=True,
        ):
            rows.setdefault((name, int(tag)), []).append(repr(row))
    fields = [table.fields.serialize().to_pybytes() for table in outline.tables.values()]
    types = [table.schema.types for table in raw.values()]
    return (declared, outline, list(outline.terms()), fields, types, caplog.messages), rows


@pytest.mark.parametrize("form", [as_csv, as_arrow, as_parquet, as_frames, *SQL])
def test_a_subject_is_read_among_others_as_it_is_alone(form, new_database, tmp_path, caplog):
    location, numbers = form in SQL and new_database(form), itertools.count()

    def source(subjects):
        (folder := tmp_path / str(next(numbers))).mkdir()
        return in_database(location, form, subjects) if location else form(folder, subjects)

    random, everybody = np.random.default_rng(0), list(range(len(KEYS)))
    with in_pieces():
        public, whole = seen(source(everybody), caplog)
    assert len(whole) == 2 * len(KEYS) - 1
    alone = [[each] for each in everybody[: 1 if location else None]]  # a database is slow to open
    for subjects in ([], *alone, random.permutation(everybody)[:4].tolist()):
        same, rows = seen(source(subjects), caplog)
        assert same == public and rows == {key: each for key, each in whole.items() if key[1] in subjects}, subjects


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_a_public_table_on_a_server_gets_its_types_back(dialect, made):
    kind, value = ("numeric", 1.5) if dialect == "postgresql" else ("date", "'2020-01-02'")
    location = made(dialect, f"CREATE TABLE t (a {kind} NOT NULL)", f"INSERT INTO t VALUES ({value})")
    usual = storage.open_source(location, ReadSettings()).read("t")
    assert with_types(read(location, None)[0]["t"]).equals(usual, check_metadata=True)


def test_rows_of_an_heir_that_repeat_a_key_come_in_an_order_of_their_own(made):
    states = "SELECT i, (i + {}) % 2 FROM generate_series(1, 500) i ORDER BY md5(i::text)"
    location = made(
        "postgresql",
        "CREATE TABLE t (id int PRIMARY KEY, state int)",
        "CREATE SCHEMA old",
        "CREATE TABLE old.t () INHERITS (public.t)",
        f"INSERT INTO t {states.format(0)}",
        f"INSERT INTO old.t {states.format(1)}",
    )
    rows = storage.open_source(f"{location}{'&' if '?' in location else '?'}schema=public", ReadSettings()).read("t")
    assert rows["state"].to_pylist() == [0, 1] * 500
