"""What is particular to one database."""

import datetime as dt
import sys

import pyarrow as pa
import pytest
from storage_steps import contents, declared, load, problems, save, sql, user_of

from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.value_formats import field_metadata

POSTGRESQL = [
    "CREATE SCHEMA shop",
    "CREATE TYPE mood AS ENUM ('sad', 'it''s ok')",
    "CREATE DOMAIN year AS integer CHECK (VALUE > 1900)",
    "CREATE FUNCTION luck() RETURNS int LANGUAGE sql AS 'SELECT 4'",
    """CREATE TABLE shop.t (id uuid PRIMARY KEY, mood mood, born year, tags text[], doc jsonb, ip inet, n numeric,
       until timestamptz, code char(3), wait interval, luck int DEFAULT luck(), cash money, bits bit(2))""",
    "CREATE INDEX recent ON shop.t (lower(code)) WHERE born > 2000",
    """INSERT INTO shop.t VALUES (gen_random_uuid(), 'sad', 1999, '{a,"b c"}', '{"a": 1}', '127.0.0.1', 1.125,
       'infinity', 'ab', '2 days', 1, 2.5, '01')""",
]


def test_sqlite_columns_hold_what_they_like(new_database):
    sql(
        source := new_database("sqlite"),
        "CREATE TABLE t (n INT, anything, price NUMERIC(4,2), day DATE, code VARCHAR(2), notes BLOB SUB_TYPE TEXT)",
        "INSERT INTO t VALUES (1, 1, 1.005, '23/06/2023', 'long', 'a'), ('', 'one', 2, NULL, '7', NULL)",
        "INSERT INTO t VALUES (3, x'00', NULL, '02/01/2023', NULL, NULL)",
    )
    before = source.read_bytes()
    tables = load(source)
    assert tables["t"]["n"].to_pylist() == [1, None, 3]
    assert tables["t"]["day"][2].as_py() == dt.date(2023, 1, 2)
    assert field_metadata.get(tables["t"].field("code"), field_metadata.MAX_LENGTH) is None
    output = save(tables, new_database("sqlite"))
    for query in ("SELECT * FROM t", "SELECT sql FROM sqlite_master"):
        assert sql(output, query) == sql(source, query)
    assert sql(save(tables, new_database("duckdb")), "SELECT n, day FROM t")[0] == (1, dt.date(2023, 6, 23))
    assert source.read_bytes() == before


def test_detected_keys_are_not_added_to_the_same_database(new_database):
    sql(source := new_database("sqlite"), "CREATE TABLE a (id INTEGER PRIMARY KEY)", "CREATE TABLE b (a INT)")
    schema = Schema(tables={"b": {"foreign_keys": [{"columns": ["a"], "parent": "a", "parent_columns": ["id"]}]}})
    assert declared(save(load(source), new_database("sqlite"), schema=schema)) == declared(source)


def test_what_another_dialect_cannot_take_is_named(new_database, caplog):
    sql(
        source := new_database("sqlite"),
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT CHECK (length(a) < 5) CHECK (zeroblob(1) <> a))",
        "CREATE INDEX partial ON t (a) WHERE id > 1",
        "CREATE TRIGGER audit AFTER INSERT ON t BEGIN SELECT 1; END",
        "INSERT INTO t VALUES (7, '1')",
    )
    output = save(load(source), new_database("postgresql"))
    assert all(word in caplog.text.lower() for word in ("zeroblob", "'partial'", "'audit'"))
    assert sql(output, "INSERT INTO t (a) VALUES ('2') RETURNING id") == [(8,)]
    with pytest.raises(Exception, match="check constraint"):
        sql(output, "INSERT INTO t (a) VALUES ('too long')")


def test_postgresql_types_and_schemas_come_back(new_database, caplog):
    source, output = new_database("postgresql"), new_database("postgresql")
    sql(source, *POSTGRESQL)
    assert list(load(source)) == ["shop.t"]
    tables = load(f"{source}?schema=shop")
    assert field_metadata.get(tables["t"].field("doc"), field_metadata.JSON)
    assert declared(f"{source}?schema=shop").tables["t"].rules == ("\"mood\" IN ('sad', 'it''s ok')", '"born" > 1900')
    save(tables, f"{output}?schema=fake")
    assert "the default of 'luck'" in caplog.text
    assert contents(load(f"{output}?options=-csearch_path%3Dfake")) == contents(tables)
    kinds = "SELECT udt_name, domain_name FROM information_schema.columns WHERE table_name = 't' ORDER BY column_name"
    assert sql(output, kinds) == sql(source, kinds)
    assert sql(output, "SELECT count(*) FROM pg_indexes WHERE indexname = 'recent'") == [(1,)]
    for dialect in ("sqlite", "duckdb", "mysql"):
        assert sql(save(tables, new_database(dialect)), "SELECT mood, born FROM t") == [("sad", 1999)]


def test_duckdb_types_come_back(new_database):
    sql(
        source := new_database("duckdb"),
        """CREATE TABLE t AS SELECT 'a'::ENUM('a', 'b') e, {'x': [1]} s, MAP {'k': 1} m, 5::HUGEINT h, uuid() u,
           '{"a": 1}'::JSON j, INTERVAL 3 DAY i, '2023-06-23 10:00:00.000000001'::TIMESTAMP_NS n, [1, 2]::INT[2] f""",
    )
    output = save(load(source), new_database("duckdb"))
    assert sql(output, "DESCRIBE t") == sql(source, "DESCRIBE t")
    assert load(output)["t"].equals(load(source)["t"])


def test_mysql_types_come_back(new_database):
    sql(
        source := new_database("mysql"),
        """CREATE TABLE t (e ENUM('a', 'b'), s SET('x', 'y'), u BIGINT UNSIGNED, ok BOOLEAN, y YEAR, b BIT(3), j JSON,
           d DATE, f FLOAT, t TIME)""",
        "INSERT INTO t VALUES ('b', 'x,y', 18446744073709551615, 1, 2006, 5, '[1]', '0000-00-00', 0.1, '10:00')",
        "INSERT INTO t (d) VALUES ('2023-06-23')",
    )
    tables = load(source)
    assert tables["t"]["d"].to_pylist() == [None, dt.date(2023, 6, 23)]
    assert field_metadata.get(tables["t"].field("j"), field_metadata.JSON)
    output = save(tables, new_database("mysql"))
    for query in ("SELECT * FROM t", "SHOW CREATE TABLE t"):
        assert sql(output, query) == sql(source, query)


def test_text_dates_fill_a_date_column(new_database):
    sql(output := new_database("postgresql"), "CREATE TABLE t (day date, added int DEFAULT 1)")
    save(load({"t": pa.table({"day": ["02.01.2023"]})}), output)
    assert sql(output, "SELECT * FROM t") == [(dt.date(2023, 1, 2), 1)]


@pytest.mark.parametrize(("dialect", "variable"), [("postgresql", "PGPASSWORD"), ("mysql", "MYSQL_PWD")])
def test_passwords(new_database, monkeypatch, dialect, variable):
    url = save({"t": pa.table({"x": [1]})}, new_database(dialect))
    password = url.split(":")[2].split("@")[0]
    assert password.encode() not in load(url)["t"].schema.serialize().to_pybytes()
    with pytest.raises(TablekinError, match=variable) as error:
        load(url.replace(password, "wrong-word"))
    assert "wrong-word" not in str(error.value)
    monkeypatch.setenv(variable, password)
    assert list(load(url.replace(f":{password}", ""))) == ["t"]


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "tablekin.storage.sql.postgresql", raising=False)
    with pytest.raises(TablekinError, match=r"tablekin\[postgres\]"):
        load("postgresql://127.0.0.1/never_reached")


def test_sqlite_full_text_indexes_are_no_tables(new_database):
    sql(source := new_database("sqlite"), "CREATE TABLE find_log (x)", "CREATE VIRTUAL TABLE find USING fts5(x)")
    assert list(load(source)) == ["find_log"]


def test_a_user_without_rights_fills_tables_but_is_told_early_that_it_cannot_make_them(new_database):
    url = new_database("postgresql")
    sql(url, "CREATE TABLE t (x int)")
    output = user_of(url, "SELECT, INSERT ON t")
    assert "may not create" in problems({"t": pa.table({"x": [1]}), "new": pa.table({"x": [1]})}, output)
    assert sql(save({"t": pa.table({"x": [1]})}, output), "SELECT x FROM t") == [(1,)]


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_unique_indexes_on_expressions_or_some_rows(new_database, caplog, dialect):
    sql(
        source := new_database(dialect),
        "CREATE TABLE t (nick text CHECK (length(nick) > 1), home int, main boolean)",
        "CREATE UNIQUE INDEX folded ON t (lower(nick))",
        "CREATE UNIQUE INDEX one_main ON t (home) WHERE main",
        "INSERT INTO t VALUES ('ann', 1, true), ('bob', 1, false)",
    )
    table = declared(source).tables["t"]
    assert (table.unique, table.rules) == ((("nick",),), ('LENGTH("nick") > 1',))
    assert [key.text for key in table.partial_keys] == ['UNIQUE (home) WHERE "main"']
    real = load(source)["t"]
    output = save({"t": real.set_column(2, real.field(2), [[True, True]])}, new_database(dialect))
    assert "without the unique index 'one_main'" in caplog.text
    with pytest.raises(Exception, match="folded"):
        sql(output, "INSERT INTO t VALUES ('ANN', 2, false)")


def test_a_column_whose_values_are_not_in_its_notation_becomes_text(new_database, caplog):
    sql(source := new_database("postgresql"), "CREATE TABLE t (a box, b point)", "INSERT INTO t (b) VALUES ('1,2')")
    real = load(source)["t"]
    output = save({"t": real.set_column(0, real.field(0), [["some words"]])}, new_database("postgresql"))
    assert sql(output, "SELECT a, pg_typeof(b)::text FROM t") == [("some words", "point")]
    assert "without the type box of 'a'" in caplog.text


def test_partial_keys_are_kept_in_a_migrated_database(made, tablekin_command):
    tables = [
        "CREATE TABLE people (id int PRIMARY KEY, age int)",
        "CREATE TABLE homes (person int REFERENCES people, main boolean, kind text, floor int, shut date)",
        "CREATE UNIQUE INDEX one_main ON homes (person) WHERE main",
        "CREATE UNIQUE INDEX one_open ON homes (person, kind) WHERE shut IS NULL AND kind <> 'tent'",
        "ALTER TABLE homes ADD UNIQUE NULLS NOT DISTINCT (person, floor)",
    ]
    people = "INSERT INTO people SELECT g, 20 + g % 50 FROM generate_series(1, 100) g"
    homes = """INSERT INTO homes SELECT p, n = p % 4, (ARRAY['flat', 'flat', 'tent', 'tent'])[n + 1], nullif(n, 0),
        CASE WHEN n = p % 2 THEN DATE '2020-01-01' + p END FROM generate_series(1, 100) p, generate_series(0, 3) n"""
    source, output = made("postgresql", *tables, people, homes), made("postgresql", *tables)
    quick = ["--params", "training.steps=3", "--params", "planning.discover_rules=false"]
    tablekin_command("run", source, "--output", output, *quick)
    ((rows, mains, open_flats, grounds),) = sql(
        output,
        """SELECT count(*), sum(main::int), sum((shut IS NULL AND kind = 'flat')::int), sum((floor IS NULL)::int)
        FROM homes""",
    )
    assert rows == 400 and min(mains, open_flats, grounds) > 40
