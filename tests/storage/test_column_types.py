"""Every type that a database lists gets valid values: each server is the judge of its own."""

import datetime as dt
import re
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import type_examples as examples
from storage_steps import DIALECTS, load, save, sql

from tablekin.columns import fakers
from tablekin.privacy import ValueStatistics
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.keys import plain

pytestmark = pytest.mark.usefixtures("without_teachers")
WIDTH = 40  # columns of a table
LENIENT = "SET sql_mode = 'ANSI_QUOTES'"  # for zero dates
POSTGRESQL_TYPES = """
SELECT format_type(t.oid, NULL) FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
WHERE typtype <> 'p' AND coalesce(relkind, 'c') = 'c' AND typnamespace <> 'information_schema'::regnamespace
AND NOT EXISTS (SELECT 1 FROM pg_type WHERE typarray = t.oid)"""
MARIADB_NAMES = """
SELECT t.name FROM mysql.help_topic t JOIN mysql.help_category c USING (help_category_id)
WHERE c.name IN ('Data Types', 'Geographic Features')
UNION SELECT plugin_name FROM information_schema.plugins WHERE plugin_type = 'DATA TYPE'"""
COLUMN_TYPES = {
    "postgresql": """SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid::regclass::text ~ '^t[0-9]+$' AND attnum > 0""",
    "mysql": """SELECT table_name, column_name, column_type, character_set_name FROM information_schema.columns
        WHERE table_schema = DATABASE()""",
    "duckdb": "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal",
    "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'table'",
}
FAMILIES = {
    "postgresql": ("postgresql", examples.POSTGRESQL, examples.POSTGRESQL_SETUP),
    "postgis": ("postgresql", examples.POSTGIS, ["CREATE EXTENSION postgis"]),
    "mariadb": ("mysql", examples.MARIADB, []),
    "duckdb": ("duckdb", examples.DUCKDB, []),
    "sqlite": ("sqlite", examples.SQLITE, []),
}


def empty(new_database, family):
    """A DuckDB file is then in the newest format, which holds every type."""
    sql(location := new_database(FAMILIES[family][0]), "SELECT 1")
    return location


def prepared(new_database, family):
    location = empty(new_database, family)
    if family == "postgis" and not sql(location, "SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed")
    sql(location, "SELECT 1", *FAMILIES[family][2])
    return location


def filled(new_database, family, numbers, arrays=True):
    """A database with a column of each type, whose values are those of these numbers in an order of its own."""
    (dialect, values, _), source = FAMILIES[family], prepared(new_database, family)
    if dialect in ("postgresql", "duckdb"):
        values = {name: f"({value})::{name}" for name, value in values.items()}
        simple = [name for name in values if arrays and not re.search(r'\]$|days|2vector|oidvector|"NULL"', name)]
        values |= {f"{name}[]": f"ARRAY[{values[name]}, {values[name].replace('#', '(201 - #)')}]" for name in simple}
    rng, statements, pairs = np.random.default_rng(0), [LENIENT] * (dialect == "mysql"), list(values.items())
    for start in range(0, len(pairs), WIDTH):
        columns = dict(enumerate(pairs[start : start + WIDTH]))
        rows = zip(range(len(numbers)), *(rng.permutation(numbers).tolist() for _ in columns), strict=True)
        chosen = ", ".join(value.replace("#", f"n{at}") for at, (_, value) in columns.items())
        statements += [
            f"CREATE TABLE numbers (id int, {', '.join(f'n{at} int' for at in columns)})",
            f"INSERT INTO numbers VALUES {', '.join(map(str, rows))}",
            f"CREATE TABLE t{start} (id int PRIMARY KEY, {', '.join(f'c{at} {c[0]}' for at, c in columns.items())})",
            f"INSERT INTO t{start} SELECT id, {chosen} FROM numbers",
            "DROP TABLE numbers",
        ]
    sql(source, *statements)
    return source


def assert_same_types(source, output, family):
    query = COLUMN_TYPES[FAMILIES[family][0]]
    assert sorted(sql(output, query)) == sorted(sql(source, query))


def bare(name):
    return re.sub(r"\(.*\)|\[.*\]", "", name)


@pytest.mark.parametrize("family", ["postgresql", "postgis"])
def test_each_postgresql_type_has_an_example(new_database, family):
    location, without_input = prepared(new_database, family), set(examples.POSTGRESQL_WITHOUT_INPUT.split())
    listed = {name for (name,) in sql(location, POSTGRESQL_TYPES)}
    assert len(listed) > 80
    assert listed - set(map(bare, examples.POSTGRESQL | examples.POSTGIS)) <= without_input
    for name in listed & without_input:
        with pytest.raises(Exception, match=r"(?i)cannot accept|not implemented"):
            sql(location, f"SELECT '1'::{name}")


def test_each_mariadb_type_has_an_example(new_database, mysql_server):
    """The help's topics that make a column are types, under whichever of their names."""
    location, found = filled(new_database, "mariadb", [1]), []
    cursor, probe = mysql_server[1].cursor(), location.rpartition("/")[2] + ".probe"
    for (topic,) in sql(location, MARIADB_NAMES):
        for arguments in ("", "(1)", "('a')"):
            with suppress(cursor.connection.Error):
                cursor.execute(f"CREATE OR REPLACE TABLE {probe} (c {topic.removesuffix(' Data Type')}{arguments})")
                cursor.execute(f"SHOW COLUMNS FROM {probe}")
                found.append(re.match(r"\w+", cursor.fetchone()[1])[0])
                break
    covered = sql(location, "SELECT data_type FROM information_schema.columns WHERE table_schema = DATABASE()")
    assert len(found) > 60
    assert set(found) | {"geometry"} == {name for (name,) in covered}


def test_each_duckdb_type_has_an_example(new_database):
    location = filled(new_database, "duckdb", [1])
    listed = {name for (name,) in sql(location, "SELECT logical_type FROM duckdb_types()")}
    used = {name for (name,) in sql(location, "SELECT data_type FROM duckdb_columns() WHERE NOT internal")}
    names = {"LIST" if n.endswith("[]") else "ARRAY" if n.endswith("]") else bare(n).strip('"') for n in used}
    assert listed - names == {"TYPE"}  # which no column can have


@pytest.mark.parametrize("family", FAMILIES)
def test_a_run_keeps_every_type_and_invents_labels_in_it(new_database, tablekin_command, family):
    source = filled(new_database, family, [*[1, 2, 3] * 15, *range(50, 65)], arrays=False)
    output = empty(new_database, family)
    tablekin_command("run", source, "--output", output, "--params", "training.steps=1")
    assert_same_types(source, output, family)
    for table in load(output).values():
        assert len(table) == 60
        assert all(column.null_count < 40 or pa.types.is_null(column.type) for column in table.columns)


def made_up(name, table, unique):
    """With stand-ins in every column, as many as its type has room for. None of them remembers a real value."""
    columns = [table["id"]]
    for field in list(table.schema)[1:]:
        values = plain(table[field.name])
        real = ValueStatistics(values, np.arange(len(table)), 5)
        standin = fakers.fit_free_text(fakers.FakedColumn.of(name, field, real, unique, "el_GR"))
        if "labels" not in str(field.metadata):  # which are the schema's
            alone = (
                [str(each["values"]) for each in values.value_counts() if each["counts"].as_py() == 1]
                if is_text(field.type)
                else []
            )
            assert not [
                text for text in alone if len(text) > 7 and not text.isdigit() and text in standin.model_dump_json()
            ], field.name
        ordinals = np.arange(len(table)) % (fakers.capacity(standin) or len(table))
        columns.append(fakers.render(standin, ordinals, field.type, seed=0))
    return pa.Table.from_arrays(columns, schema=table.schema)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("numbers", "unique"), [(range(1, 21), True), ((1, 2, 3), False)])
def test_stand_ins_are_valid_in_every_type_and_its_arrays(new_database, family, numbers, unique):
    source = filled(new_database, family, list(numbers))
    real = load(source)
    output = save({name: made_up(name, table, unique) for name, table in real.items()}, empty(new_database, family))
    assert_same_types(source, output, family)
    for name, table in load(output).items():
        for field in table.schema:
            ours, theirs = ([str(value) for value in each[field.name].to_pylist()] for each in (table, real[name]))
            assert ours.count("None") <= theirs.count("None"), (name, field.name)
            if unique and len(set(theirs)) == len(theirs):
                assert len(set(ours)) == len(ours), (name, field.name)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_type_goes_to_files_and_to_other_databases(new_database, tmp_path, family):
    tables = load(filled(new_database, family, [1, 2, 3, 4]))
    for format in ("parquet", "csv", "jsonl", "xlsx"):
        save(tables, tmp_path / format, format)
    for dialect in set(DIALECTS) - {FAMILIES[family][0]}:
        assert sql(save(tables, new_database(dialect)), "SELECT count(*) FROM t0") == [(4,)]


def test_an_array_may_be_a_key(new_database, tablekin_command):
    source, output = new_database("postgresql"), new_database("postgresql")
    sql(
        source,
        "CREATE TABLE t (path int[] PRIMARY KEY)",
        "INSERT INTO t SELECT ARRAY[n, 1] FROM generate_series(1, 40) n",
    )
    tablekin_command("run", source, "--output", output, "--params", "training.steps=1")
    assert sql(output, "SELECT count(*), min(cardinality(path)) FROM t") == [(40, 2)]


def test_objects_that_the_output_lacks_are_not_named(new_database, caplog):
    sql(source := new_database("postgresql"), "CREATE VIEW v AS SELECT 1", "CREATE TABLE t (of regclass)")
    sql(source, "INSERT INTO t VALUES ('v'), ('t'), ('pg_class')")
    output = save(load(source), new_database("postgresql"))
    assert sql(output, "SELECT of::text FROM t") == [("-",), ("t",), ("pg_class",)]
    assert "column 'of' names objects" in caplog.text


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
@pytest.mark.parametrize(
    "values",
    [
        ("1 year", "2 years", "30 days", "90 days"),
        ("1 month", "18 months", "-1 year", "45 days", "02:30:00"),
        ("1 year 2 months 3 days 04:05:06.5", "3 days", "0 seconds"),
        ("2 days", "00:10:00"),
    ],
)
def test_intervals_keep_their_units(new_database, tmp_path, dialect, values):
    rows = ", ".join(f"({position}, '{value}')" for position, value in enumerate(values))
    sql(
        source := new_database(dialect), "CREATE TABLE t (n int, i interval)", f"INSERT INTO t VALUES {rows}, (9, NULL)"
    )
    tables, query = load(source), "SELECT i::text FROM t ORDER BY n"
    assert sql(save(tables, new_database(dialect)), query) == sql(source, query)
    assert load(save(tables, tmp_path / "t.parquet"))["t"]["i"] == tables["t"]["i"]


@pytest.mark.parametrize(("dialect", "ancient"), [("postgresql", "0044-03-15 BC"), ("duckdb", "0044-03-15 (BC)")])
def test_moments_outside_the_calendar_are_read_as_its_ends(new_database, caplog, dialect, ancient):
    sql(
        source := new_database(dialect),
        "CREATE TABLE t (day date, until timestamp, closes time, open_end date)",
        f"INSERT INTO t VALUES ('{ancient}', '12023-01-01', '24:00:00', 'infinity')",
    )
    row = (dt.date.min, dt.datetime(9999, 12, 31), dt.time(23, 59, 59), dt.date.max)
    assert tuple(load(source)["t"].to_pylist()[0].values()) == row
    assert re.findall(r"Table 't', column '(\w+)'", caplog.text) == ["day", "until", "closes"]


def test_mysql_gets_types_that_hold_the_values(new_database):
    sql(
        source := new_database("postgresql"),
        "CREATE TABLE t (long interval, short interval, fine numeric(38,35), round numeric(38,35), x float8 NOT NULL)",
        f"INSERT INTO t VALUES ('90 days', '2 days', 0.{'3' * 35}, 1.5, 'NaN'), (NULL, NULL, NULL, NULL, 'Infinity')",
    )
    assert sql(save(load(source), new_database("mysql")), "SELECT * FROM t") == [
        ("90 days", dt.timedelta(2), f"0.{'3' * 35}", Decimal("1.5"), "nan"),
        (None, None, None, None, "inf"),
    ]


def test_a_number_that_is_none_stays_so_where_one_is_required(new_database):
    sql(
        source := new_database("postgresql"), "CREATE TABLE t (n numeric NOT NULL)", "INSERT INTO t VALUES ('NaN'), (1)"
    )
    assert sql(save(load(source), new_database("postgresql")), "SELECT n::text FROM t") == [("NaN",), ("1",)]


def test_text_that_a_check_calls_json_gets_json(new_database, tablekin_command):
    source, output = new_database("sqlite"), new_database("sqlite")
    sql(source, "CREATE TABLE t (v TEXT CHECK (json_valid(v)))", """INSERT INTO t VALUES ('"a b"'), ('"c d"'), ('7')""")
    tablekin_command("run", source, "--output", output, "--params", "training.steps=1")
    assert sql(output, "SELECT count(*) FROM t WHERE json_valid(v)") == [(3,)]


def test_ranges_keep_an_exclusion_constraint(new_database, tablekin_command):
    source, output = new_database("postgresql"), new_database("postgresql")
    sql(source, "CREATE TABLE t (during int4range, EXCLUDE USING gist (during WITH &&))")
    sql(source, "INSERT INTO t SELECT int4range(10 * n, 10 * n + 5 + n % 5) FROM generate_series(1, 60) n")
    tablekin_command("run", source, "--output", output, "--scale", 2, "--params", "training.steps=1")
    assert sql(output, "SELECT count(*) FROM t, pg_constraint WHERE contype = 'x'") == [(120,)]


def test_a_few_empty_values_stay_empty(new_database, tablekin_command):
    source, output = new_database("postgresql"), new_database("postgresql")
    sql(source, "CREATE TABLE t (n int, a text, b varbit, c int4range, d tsvector)")
    sql(source, "INSERT INTO t SELECT n, '', '', 'empty', '' FROM generate_series(1, 3) n")
    tablekin_command("run", source, "--output", output, "--params", "training.steps=1")
    assert sql(output, "SELECT DISTINCT concat(a, b, c, d) FROM t") == [("empty",)]
