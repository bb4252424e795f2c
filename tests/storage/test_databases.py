"""What holds on every database, with the database's own enforcement as the judge."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from storage_steps import DIALECTS, contents, declared, load, problems, save, sql

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata

pytestmark = pytest.mark.usefixtures("without_teachers")
SHOP = [
    """CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES staff (id),
       email VARCHAR(20) NOT NULL UNIQUE, grade VARCHAR(1) DEFAULT 'a', CHECK (grade IN ('a', 'b')))""",
    """CREATE TABLE sale (staff INTEGER NOT NULL, line INTEGER NOT NULL, price DECIMAL(6,2), sold DATE,
       PRIMARY KEY (staff, line), FOREIGN KEY (staff) REFERENCES staff (id), CHECK (price >= 0))""",
    "CREATE UNIQUE INDEX sale_day ON sale (staff, sold)",
]
ROWS = [
    "INSERT INTO staff VALUES (2, NULL, 'b@example.org', 'b')",
    "INSERT INTO staff VALUES (1, 2, 'a@example.org', 'a')",
    "INSERT INTO sale VALUES (1, 1, 12.50, '2023-06-23'), (2, 1, NULL, NULL)",
]
BREACHES = [
    "INSERT INTO staff VALUES (1, NULL, 'c', 'a')",
    "INSERT INTO staff VALUES (3, NULL, 'a@example.org', 'a')",
    "INSERT INTO staff VALUES (3, NULL, NULL, 'a')",
    "INSERT INTO staff VALUES (3, NULL, 'c', 'z')",
    "INSERT INTO sale VALUES (9, 1, 1, NULL)",
    "INSERT INTO sale VALUES (1, 2, -1, NULL)",
    "INSERT INTO sale VALUES (1, 2, 1, '2023-06-23')",
]
FAMILY = {"parent": pa.table({"id": [1, 2]}), "child": pa.table({"id": ["a", "A"], "parent": [1.0, None]})}
FAMILY_SCHEMA = Schema(
    tables={
        "parent": {"primary_key": ["id"]},
        "child": {"primary_key": ["id"], "foreign_keys": [{"columns": ["parent"], "parent": "parent"}]},
    }
)
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def in_order(tables):
    return {name: sorted(table.to_pylist(), key=repr) for name, table in tables.items()}


def assert_refused(database, statement):
    with pytest.raises(Exception, match=r"(?i)constraint|duplicate|cannot be null"):
        sql(database, statement)


@pytest.fixture
def shop(new_database):
    def make(dialect, rows=ROWS):
        sql(location := new_database(dialect), *SHOP, *rows)
        return location

    return make


@every_dialect
def test_keys_rules_and_limits_are_read(shop, dialect):
    source = shop(dialect)
    staff, sale = (declared(source).tables[name] for name in ("staff", "sale"))
    assert (staff.primary_key, staff.unique, staff.rules) == (("id",), (("email",),), ("\"grade\" IN ('a', 'b')",))
    assert (sale.primary_key, sale.unique, sale.rules) == (("staff", "line"), (("staff", "sold"),), ('"price" >= 0',))
    assert [(key.columns, key.parent, key.parent_columns) for key in sale.foreign_keys] == [
        (("staff",), "staff", ("id",))
    ]
    tables = load(source)
    assert tables["sale"].schema.types[2:] == [pa.decimal128(6, 2), pa.date32()]
    email = tables["staff"].field("email")
    assert not email.nullable
    assert dialect == "duckdb" or field_metadata.get(email, field_metadata.MAX_LENGTH) == b"20"
    assert b"example.org" not in tables["staff"].schema.serialize().to_pybytes()


@pytest.mark.parametrize("target", DIALECTS)
@every_dialect
def test_any_database_to_any_with_every_constraint_enforced(shop, new_database, dialect, target, caplog):
    tables = load(shop(dialect))
    output = save(tables, new_database(target))
    assert in_order(load(output)) == in_order(tables)
    assert not caplog.text
    for statement in BREACHES:
        assert_refused(output, statement)
    assert sql(output, "INSERT INTO staff (id, email) VALUES (3, 'c')", "SELECT grade FROM staff WHERE id = 3") == [
        ("a",)
    ]


@every_dialect
def test_files_get_the_keys_of_the_schema(new_database, dialect):
    output = save(FAMILY, new_database(dialect), schema=FAMILY_SCHEMA)
    assert sql(output, "SELECT c.id FROM child c JOIN parent p ON p.id = c.parent") == [("a",)]
    assert_refused(output, "INSERT INTO child VALUES ('b', 7)")
    assert_refused(output, "INSERT INTO parent VALUES (1)")


@every_dialect
def test_values_survive(new_database, dialect):
    columns = {
        "big": pa.array([2**62 + 1, None]),
        "tiny": pa.array([1e-300, 1e300]),
        "money": pa.array([Decimal("0.00000010"), None], pa.decimal128(12, 8)),
        "text": pa.array(["", 'a "b"\n\\. 顧客 %s']),
        "zip": pa.array(["00501", None]),
        "ok": pa.array([True, False]),
        "day": pa.array([dt.date(1555, 1, 1), dt.date(9999, 12, 31)]),
        "moment": pa.array([dt.datetime(2023, 6, 23, 10, 0, 0, 5), None]),
        "span": pa.array([dt.timedelta(hours=-36, seconds=1), None]),
        "bytes": pa.array([b"\0\xff", b""]),
    }
    if dialect != "mysql":
        columns["time"] = pa.array([dt.time(9, 5), None])
        columns["zoned"] = pa.array([10**15, None], pa.timestamp("us", "Asia/Tokyo"))
    if dialect in ("duckdb", "postgresql"):
        columns["uuid"] = pa.array([uuid.UUID(int=5).bytes, None], pa.uuid())
        columns["list"] = pa.array([['a"', None], []])
    tables = {"t": pa.table(columns), "empty": pa.table(columns)[:0]}
    assert contents(load(save(tables, new_database(dialect)))) == contents(tables)


@every_dialect
def test_a_struct_is_kept_or_becomes_json(new_database, dialect):
    (value,) = load(save({"t": pa.table({"x": [{"a": 1}]})}, new_database(dialect)))["t"]["x"].to_pylist()
    assert (value if dialect == "duckdb" else json.loads(value)) == {"a": 1}


@every_dialect
def test_no_name_steers_a_query(new_database, dialect):
    names = ['a"; DROP TABLE b; --', "select", "a.b", "顧客", "1", "50%s", "`x'", "?", "(a)"]
    tables = {name: pa.table({column: [1] for column in names}) for name in names}
    link = {"columns": names[1:2], "parent": names[0], "parent_columns": names[:1]}
    schema = Schema(tables={name: {"primary_key": names[:1], "foreign_keys": [link]} for name in names[1:]})
    first = load(save(tables, new_database(dialect), schema=schema))
    assert contents(first) == contents(load(save(first, new_database(dialect)))) == contents(tables)


@every_dialect
def test_names_that_differ_only_in_case_stay_apart(new_database, dialect):
    table = pa.table({"a": [1], "A": [2]})
    written = load(save({"t": table, "T": table}, new_database(dialect)))
    assert [list(each.to_pylist()[0].values()) for each in written.values()] == [[1, 2], [1, 2]]


@every_dialect
def test_empty_tables_from_migrations_are_filled_and_overwrite_touches_only_ours(shop, dialect):
    tables, output = load(shop("sqlite")), shop(dialect, rows=[])
    sql(
        output,
        "CREATE TABLE other (x INTEGER)",
        "INSERT INTO other VALUES (7)",
        "CREATE VIEW v AS SELECT id FROM staff",
    )
    save(tables, output)
    assert "--overwrite" in problems(tables, output)
    save({**tables, "sale": tables["sale"][:1]}, output, overwrite=True)
    counts = "SELECT (SELECT count(*) FROM sale), (SELECT count(*) FROM v), (SELECT x FROM other)"
    assert sql(output, counts) == [(1, 2, 7)]
    assert_refused(output, BREACHES[-1])


@every_dialect
def test_a_failed_write_changes_nothing(new_database, dialect):
    output = save({"parent": pa.table({"id": [5]})}, new_database(dialect), schema=FAMILY_SCHEMA)
    orphans = {**FAMILY, "parent": pa.table({"id": [8]})}
    with pytest.raises(TablekinError, match=r"(?i)child|foreign key"):
        save(orphans, output, schema=FAMILY_SCHEMA, overwrite=True)
    assert contents(load(output)) == {"parent": {"id": [5]}}


@every_dialect
def test_overwrite_does_not_orphan_or_empty_another_table(new_database, dialect):
    output = save(FAMILY, new_database(dialect), schema=FAMILY_SCHEMA)
    before = in_order(load(output))
    with pytest.raises(TablekinError):
        save({"parent": pa.table({"id": [8]})}, output, overwrite=True)
    assert in_order(load(output)) == before


@every_dialect
def test_foreign_keys_in_a_cycle_load(new_database, dialect):
    source, output = new_database("sqlite"), new_database(dialect)
    for name, other in ("ab", "ba"):
        sql(source, f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, other INT NOT NULL REFERENCES {other})")
    sql(source, "PRAGMA foreign_keys = OFF", "INSERT INTO a VALUES (1, 2)", "INSERT INTO b VALUES (2, 1)")
    for overwrite in (False, True):
        assert contents(load(save(load(source), output, overwrite=overwrite))) == contents(load(source))
    links = sum(len(table.foreign_keys) for table in declared(output).tables.values())
    assert links == (1 if dialect == "duckdb" else 2)


@every_dialect
def test_a_table_left_out_takes_its_foreign_keys_along(shop, new_database, dialect, caplog):
    output = save({"sale": load(shop(dialect))["sale"]}, new_database(dialect))
    assert "foreign key to 'staff'" in caplog.text
    sql(output, "INSERT INTO sale VALUES (9, 1, 1, NULL)")
    assert_refused(output, BREACHES[-2])
    assert_refused(output, BREACHES[-1])


@pytest.mark.parametrize(
    ("dialect", "statements"),
    [
        ("sqlite", ["CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, x INT)"]),
        ("duckdb", ["CREATE SEQUENCE s", "CREATE TABLE t (id INT PRIMARY KEY DEFAULT nextval('s'), x INT)"]),
        ("postgresql", ["CREATE TABLE t (id serial PRIMARY KEY, x int)"]),
        ("postgresql", ["CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, x int)"]),
        ("postgresql", ['CREATE SEQUENCE "S"', """CREATE TABLE t (id int DEFAULT nextval('"S"'), x int)"""]),
        ("mysql", ["CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, x INT)"]),
        ("mysql", ["CREATE SEQUENCE s", "CREATE TABLE t (id INT PRIMARY KEY DEFAULT nextval(s), x INT)"]),
    ],
)
def test_sequences_continue_past_the_new_keys(new_database, dialect, statements):
    sql(source := new_database(dialect), *statements)
    tables = {"t": pa.table({"id": [40, 41], "x": [0, 0]}, schema=load(source)["t"].schema)}
    for output in (new_database(dialect), source):
        save(tables, output)
        assert sql(output, "INSERT INTO t (x) VALUES (1)", "SELECT id FROM t WHERE x = 1") == [(42,)]


@every_dialect
def test_generated_columns_are_left_to_the_database(new_database, dialect):
    storing = "" if dialect == "duckdb" else "STORED"
    create = f"CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a * 2) {storing})"
    sql(source := new_database(dialect), create, "INSERT INTO t (a) VALUES (1)")
    output = save(load(source), new_database(dialect))
    assert sql(output, "INSERT INTO t (a) VALUES (2)", "SELECT b FROM t ORDER BY a") == [(2,), (4,)]


@every_dialect
def test_the_fingerprint_follows_the_rows(shop, dialect):
    source = storage.open_source(location := shop(dialect), ReadSettings())
    before = source.fingerprint()
    load(location)
    assert source.fingerprint() == before
    sql(location, "UPDATE sale SET price = 1")
    assert source.fingerprint() != before


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_migrated_database_is_filled_and_keeps_its_own_version(new_database, dialect, overwrite):
    location = new_database(dialect)
    made = ["CREATE TABLE alembic_version (version_num VARCHAR(32))", "CREATE TABLE item (id INTEGER)"]
    sql(location, *made, "INSERT INTO alembic_version VALUES ('newer')")
    tables = {"alembic_version": pa.table({"version_num": ["older"]}), "item": pa.table({"id": [7]})}
    save(tables, location, overwrite=overwrite)
    assert sql(location, "SELECT * FROM alembic_version, item") == [("newer", 7)]
