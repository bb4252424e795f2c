"""Views, comments, functions and triggers come along, to a database or to a dump, and a model holds no code."""

import subprocess
from functools import partial

import pyarrow as pa
import pytest
from sqlalchemy import make_url
from storage.conftest import program
from storage_steps import DIALECTS, contents, load, save, sql

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.locations import read_objects
from tablekin.storage.sql.objects import OBJECTS, Objects, SqlObject
from tablekin.storage.value_formats import field_metadata

KEYS = {"postgresql": "serial PRIMARY KEY", "mysql": "INT AUTO_INCREMENT PRIMARY KEY"}
CODE = {
    "postgresql": [
        "CREATE FUNCTION twice(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * x'",
        "CREATE SEQUENCE tickets",
        "CREATE FUNCTION ticket() RETURNS int LANGUAGE sql AS $$SELECT nextval('tickets')$$",
        "ALTER TABLE items ALTER n SET DEFAULT ticket()",
        "CREATE INDEX doubled ON items (twice(n))",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN INSERT INTO log VALUES (NEW.n); RETURN NEW; END$$",
        "CREATE TRIGGER noted AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION note()",
        "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM items",
        "COMMENT ON COLUMN items.n IS 'it''s \\ n'",
        "COMMENT ON VIEW large IS 'over one'",
    ],
    "mysql": [
        "CREATE FUNCTION twice(x INT) RETURNS INT DETERMINISTIC BEGIN RETURN 2 * x; END",
        'CREATE TRIGGER noted AFTER INSERT ON items FOR EACH ROW BEGIN INSERT INTO {}."log" VALUES (NEW.n); END',
    ],
    "sqlite": ["CREATE TRIGGER noted AFTER INSERT ON items BEGIN INSERT INTO log VALUES (NEW.n); END"],
    "duckdb": ["CREATE MACRO twice(x) AS 2 * x", "COMMENT ON COLUMN items.n IS 'it''s n'"],
}
AWKWARD = [
    "it's",
    'a "b" `c`',
    "\\",
    "\\.\n\\! echo\n",
    "'); DROP TABLE t; --",
    "a\r\nb",
    "\n.quit\ngo\n/\n",
    "$q0$ :x é😀",
]


def shop(made, dialect):
    source = made(
        dialect,
        f"CREATE TABLE items (id {KEYS.get(dialect, 'INTEGER PRIMARY KEY')}, n INT)",
        "CREATE TABLE log (n INT)",
        "INSERT INTO items VALUES (1, 1), (2, 2), (3, 3)",
        "CREATE VIEW large AS SELECT id, n FROM items WHERE n > 1",
        "CREATE VIEW a_largest AS SELECT max(n) AS n FROM large",
    )
    sql(source, *(each.replace("{}", str(source).rpartition("/")[2]) for each in CODE[dialect]))
    return source


def write(tables, location, source, **options):
    options = {"format": None, "source_format": "parquet", "overwrite": False} | options
    destination = storage.open_destination(location, code=partial(read_objects, str(source)), **options)
    assert not destination.problems(tables, {}, Schema())
    destination.write(tables, Schema())
    return location


def run_dump(file, location):
    url = None if not isinstance(location, str) else make_url(location)
    if not url:
        command = [program("sqlite3"), "-bail", location]
    elif url.drivername == "mysql":
        login = [f"-h{url.host}", f"-P{url.port}", f"-u{url.username}", f"-p{url.password}"]
        command = [program("mariadb"), "--no-defaults", *login, url.database]
    else:
        command = [program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", location]
    done = subprocess.run(command, input=file.read_bytes(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return location


def assert_works_like(output, source):
    assert read_objects(str(output)).items == read_objects(str(source)).items
    assert sql(output, "SELECT n FROM a_largest") == [(3,)]
    assert sql(output, "SELECT * FROM log") == []
    if not str(output).endswith("duckdb"):
        assert sql(output, "INSERT INTO items (n) VALUES (7)", "SELECT id FROM items WHERE n = 7") == [(4,)]
        assert (sql(output, "SELECT * FROM log"), sql(source, "SELECT * FROM log")) == ([(7,)], [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_everything_comes_from_the_source_and_no_trigger_fires(dialect, made, new_database, caplog):
    tables = load(source := shop(made, dialect))
    output = write(tables, new_database(dialect), source)
    save(tables, output, overwrite=True)  # a refresh from the model alone
    assert "without" not in caplog.text
    assert_works_like(output, source)


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql", "mysql"])
def test_a_dump_has_it_all_too(dialect, made, new_database, tmp_path, caplog):
    dump = write(load(source := shop(made, dialect)), tmp_path / "seed.sql", source, source_format=dialect)
    assert "without" not in caplog.text
    assert_works_like(run_dump(dump, new_database(dialect)), source)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_model_has_views_and_comments_but_no_code(dialect, made, new_database, tmp_path, caplog):
    tables = load(shop(made, dialect))
    assert not any(code in tables["items"].schema.metadata[OBJECTS] for code in (b"NEW.n", b"2 * x"))
    outputs = [save(tables, new_database(dialect))]
    if dialect != "duckdb":
        outputs.append(run_dump(save(tables, tmp_path / "seed.sql", dialect), new_database(dialect)))
    for output in outputs:
        assert sql(output, "SELECT n FROM a_largest") == [(3,)]
        kinds = {each.kind for each in read_objects(str(output)).items}
        assert kinds - {"materialized view"} == ({"view"} if dialect in ("mysql", "sqlite") else {"view", "comment"})
    assert "--functions-from" in caplog.text


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_edited_model_makes_no_code_and_reads_no_other_table(dialect, made, caplog):
    tables = load(made(dialect, "CREATE TABLE items (n INT)"))
    output = made(dialect, "CREATE TABLE private (n INT)")
    system = {"postgresql": "pg_authid", "mysql": "mysql.user", "sqlite": "sqlite_master", "duckdb": "duckdb_tables()"}
    bodies = ["AS SELECT * FROM private", "AS SELECT 1; DROP TABLE private", f"AS SELECT * FROM {system[dialect]}"]
    bodies += {"postgresql": ["AS SELECT set_config('a.b', 'c', false)"], "mysql": ["AS SELECT sleep(0)"]}.get(
        dialect, []
    )
    items = [SqlObject(kind="view", name=f"v{number}", sql=body) for number, body in enumerate(bodies)]
    items += [
        SqlObject(kind=kind, name="t", table="items", sql="DROP TABLE private") for kind in ("trigger", "default")
    ]
    edited = field_metadata.put(tables["items"], OBJECTS, Objects(dialect=dialect, items=items))
    save({"items": edited}, output)
    assert (read_objects(str(output)).items, sql(output, "SELECT * FROM private")) == ((), [])
    assert "the view 'v0'" in caplog.text


def test_a_view_on_a_table_that_is_left_out_is_named(made, new_database, tmp_path, caplog):
    tables = load(shop(made, "sqlite"))
    rest = {
        "log": tables["log"].replace_schema_metadata(tables["items"].schema.metadata | tables["log"].schema.metadata)
    }
    for output in (
        save(rest, new_database("sqlite")),
        run_dump(save(rest, tmp_path / "a.sql", "sqlite"), tmp_path / "b"),
    ):
        assert read_objects(str(output)).items == ()
    assert caplog.text.count("the view 'large'; the view 'a_largest'") == 2


def test_a_full_text_index_is_filled(made, new_database):
    source = made(
        "sqlite",
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)",
        "CREATE VIRTUAL TABLE fed USING fts5(body)",
        "CREATE VIRTUAL TABLE linked USING fts5(body, content='notes')",
        "CREATE TRIGGER feed AFTER INSERT ON notes BEGIN INSERT INTO fed (rowid, body) VALUES (NEW.id, NEW.body); END",
        "INSERT INTO notes VALUES (1, 'rye'), (2, 'spelt')",
    )
    output = write(load(source), new_database("sqlite"), source)
    assert [sql(output, f"SELECT rowid FROM {index}('spelt')") for index in ("fed", "linked")] == [[(2,)]] * 2


def test_code_that_names_the_source_does_not_go_into_a_schema_beside_it(made, caplog):
    body = "RETURNS void LANGUAGE sql AS 'DELETE FROM live.t'"
    url = made("postgresql", "CREATE SCHEMA live", "CREATE TABLE live.t (n INT)", f"CREATE FUNCTION live.wipe() {body}")
    write(load(f"{url}?schema=live"), f"{url}?schema=staging", f"{url}?schema=live")
    assert sql(url, "SELECT count(*) FROM pg_proc WHERE proname = 'wipe'") == [(1,)]
    assert "the function 'wipe'" in caplog.text


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql", "mysql"])
def test_a_dump_holds_what_a_write_would(dialect, new_database, tmp_path):
    size = len(AWKWARD)
    columns = {
        'it\'s a "name"; %s': AWKWARD,
        "number": [None, 1e-300, -0.1, 1e22, *range(size - 4)],
        "bytes": [b"\0'\\\xff", b"", *[None] * (size - 2)],
        "flag": [True, False] * (size // 2),
        "list": [AWKWARD, [], *[None] * (size - 2)],
        "moment": pa.array(range(0, size * 10**14, 10**14 + 1), pa.timestamp("us", "UTC")),
    }
    tables = {"t `x`": pa.table(columns), "empty": pa.table({"n": pa.array([], pa.int64())})}
    loaded = run_dump(save(tables, tmp_path / "seed.sql", dialect), new_database(dialect))
    assert contents(load(loaded)) == contents(load(save(tables, new_database(dialect))))


def test_a_dump_of_files_needs_a_dialect(tmp_path):
    with pytest.raises(TablekinError, match="--format postgresql, mysql or sqlite"):
        save({"t": pa.table({"n": [1]})}, tmp_path / "seed.sql")
