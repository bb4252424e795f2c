"""What a destination cannot take is said before training, and what it can take arrives whole."""

import pyarrow as pa
import pytest
from storage_steps import DIALECTS, contents, load, problems, save, sql, user_of

from tablekin.errors import TablekinError
from tablekin.schema import Schema

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
ONE = pa.table({"x": [1]})


def changed(table, **columns):
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names}, schema=table.schema)


def test_all_of_postgresqls_problems_come_in_one_message_before_training(made, tablekin_command, tmp_path, no_training):
    output = made(
        "postgresql",
        *(f"CREATE TABLE {name} (x int)" for name in ("closed", "audited", "filtered", "taken")),
        "CREATE TABLE counted (id serial, x int)",
        "CREATE TABLE demanding (x int, y int NOT NULL)",
        "CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "CREATE TRIGGER stamp BEFORE INSERT ON audited FOR EACH ROW EXECUTE FUNCTION audit()",
        "CREATE TRIGGER touch BEFORE UPDATE ON audited FOR EACH ROW EXECUTE FUNCTION audit()",
        "ALTER TABLE filtered ENABLE ROW LEVEL SECURITY",
        "INSERT INTO taken VALUES (1)",
    )
    rights = ["SELECT ON closed", "SELECT, INSERT ON audited, filtered, taken, counted, demanding"]
    url = user_of(output, *rights, "USAGE, SELECT ON counted_id_seq")
    for name in ("closed", "audited", "filtered", "taken", "counted", "demanding", "new"):
        (tmp_path / f"{name}.csv").write_text("x\n1\n2\n2\n")
    said = tablekin_command("run", tmp_path, "--output", url, status=2).output
    for words in (
        "'closed': this user lacks the INSERT",
        "'audited': the trigger 'stamp'",
        "'filtered': row security",
        "rows in 'taken'",
        "'counted', column 'id'",
        "'demanding', column 'y'",
        "may not create tables",
    ):
        assert words in said
    assert "touch" not in said


def test_mysqls_problems_are_listed(made):
    output = made(
        "mysql",
        "CREATE TABLE old (x INT) ENGINE=MyISAM",
        "CREATE TABLE closed (x INT)",
        "CREATE TABLE audited (x INT)",
        "CREATE TABLE narrow (x VARCHAR(2))",
        "CREATE TRIGGER stamp BEFORE INSERT ON audited FOR EACH ROW SET NEW.x = 0",
        "INSERT INTO old VALUES (7)",
    )
    long = pa.table({"x": ["a" * 900]})
    tables = {"old": ONE, "audited": ONE, "narrow": long, "keyed": long}
    schema = Schema(tables={"keyed": {"primary_key": ["x"]}})
    said = problems(tables, output, schema, overwrite=True)
    for words in ("'old': the engine MyISAM", "trigger 'stamp'", "'narrow', column 'x'", "'keyed', key ['x']"):
        assert words in said
    with pytest.raises(TablekinError, match="MyISAM"):
        save({"old": ONE}, output, overwrite=True)
    assert sql(output, "SELECT x FROM old") == [(7,)]
    said = problems({"closed": ONE, "new": ONE}, user_of(output, "SELECT ON *"))
    assert "lacks the INSERT" in said and "Grant it CREATE and DROP" in said


def test_a_failed_write_leaves_empty_tables_without_transactions_empty(made):
    output = made("mysql", "CREATE TABLE a (x INT) ENGINE=MyISAM", "CREATE TABLE b (x TINYINT) ENGINE=MyISAM")
    with pytest.raises(TablekinError):
        save({"a": ONE, "b": pa.table({"x": [1, 999]})}, output)
    assert contents(load(output)) == {"a": {"x": []}, "b": {"x": []}}


def test_a_sqlite_trigger_is_refused_only_if_it_would_fire(made):
    triggers = [f"CREATE TRIGGER on_{event} AFTER {event} ON t BEGIN SELECT 1; END" for event in ("update", "delete")]
    output = save({"t": ONE}, made("sqlite", "CREATE TABLE t (x INT)", *triggers))
    said = problems({"t": ONE}, output, overwrite=True)
    assert "on_delete" in said and "on_update" not in said


def test_a_user_who_owns_nothing_may_overwrite(made):
    output = made("postgresql", "CREATE TABLE p (x int PRIMARY KEY)", "CREATE TABLE c (x int REFERENCES p)")
    url = user_of(output, "SELECT, INSERT, TRUNCATE ON p, c")
    for overwrite in (False, True):
        save({"p": ONE, "c": ONE}, url, overwrite=overwrite)
    assert "only its owner" in problems({"p": ONE}, url, overwrite=True)


def test_postgresql_tables_fit_within_mysqls_limits(made, new_database, caplog):
    wide = ", ".join(f"w{number} varchar(255), n{number} varchar(40)" for number in range(70))
    source = made(
        "postgresql",
        "CREATE TABLE p (id serial PRIMARY KEY CHECK (id > 0), url varchar(1024), body text UNIQUE, doc jsonb)",
        "CREATE INDEX ON p (url, id)",
        "CREATE INDEX ON p (doc)",
        f"CREATE TABLE c (k varchar(2000) PRIMARY KEY, p int CHECK (p > 0) REFERENCES p ON DELETE SET NULL, {wide})",
        "INSERT INTO p VALUES (1, 'u', repeat('b', 900), '{}')",
        "INSERT INTO c (k, p) VALUES ('a', 1), ('a ', 1), ('A', 1)",
    )
    output = save(load(source), new_database("mysql"))
    assert sql(output, "SELECT count(DISTINCT k), max(length(body)) FROM c JOIN p ON p.id = c.p") == [(3, 900)]
    with pytest.raises(Exception, match="Duplicate"):
        sql(output, "INSERT INTO p (body) VALUES (repeat('b', 900))")
    assert "CHECK" in caplog.text


def test_mysql_keeps_all_else_when_a_column_or_a_parent_goes(made, new_database):
    table = """CREATE TABLE t (k CHAR(3) COLLATE latin1_swedish_ci PRIMARY KEY, {}a VARCHAR(9) DEFAULT '007',
        both_ TEXT AS (concat(a, ' ', k)) VIRTUAL, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP,
        FULLTEXT KEY words (a){})"""
    gone = ("secret INT, p INT, ", ", KEY s (secret), CHECK (secret > 0), FOREIGN KEY (p) REFERENCES p (id)")
    source = made("mysql", "CREATE TABLE p (id INT PRIMARY KEY)", table.format(*gone))
    output = save({"t": load(source)["t"].drop_columns(["secret", "p"])}, new_database("mysql"))
    assert sql(output, "SHOW CREATE TABLE t") == sql(made("mysql", table.format("", "")), "SHOW CREATE TABLE t")
    output = save(load(source), new_database("sqlite"))
    assert sql(output, "INSERT INTO t (k) VALUES ('x')", "SELECT a, both_ FROM t") == [("007", "007 x")]


@pytest.mark.parametrize("target", DIALECTS)
@every_dialect
def test_generated_columns_stay_generated_beside_a_dropped_one(made, new_database, dialect, target):
    storing = "" if dialect == "duckdb" else "STORED"
    create = f"CREATE TABLE t (a INT, secret INT, b INT GENERATED ALWAYS AS (a * 2) {storing})"
    table = load(made(dialect, create, "INSERT INTO t (a) VALUES (1)"))["t"]
    output = save({"t": table.drop_columns(["secret"])}, new_database(target))
    assert sql(output, "UPDATE t SET a = 4", "SELECT * FROM t") == [(4, 8)]
    output = save({"t": table.drop_columns(["a"])}, new_database(target))
    assert sql(output, "SELECT * FROM t") == [(None, 2)]


@every_dialect
def test_a_check_that_the_new_rows_break_is_given_up_and_the_others_stay(made, new_database, caplog, dialect):
    source = made(dialect, "CREATE TABLE t (a INT CHECK (a < 5), b INT CHECK (b < 6))", "INSERT INTO t VALUES (1, 1)")
    output = save({"t": changed(load(source)["t"], a=[9])}, new_database(dialect))
    assert sql(output, "SELECT * FROM t") == [(9, 1)]
    assert "< 5" in caplog.text and "< 6" not in caplog.text
    with pytest.raises(Exception, match=r"(?i)constraint"):
        sql(output, "INSERT INTO t VALUES (1, 9)")


@pytest.mark.parametrize("dialect", ["duckdb", "mysql"])
def test_an_indirect_unique_index_that_the_new_rows_break_is_given_up(made, new_database, caplog, dialect):
    column, key = (", g INT AS (abs(a)) STORED", "g") if dialect == "mysql" else ("", "abs(a)")
    start = [f"CREATE TABLE t (a INT{column})", f"CREATE UNIQUE INDEX size ON t ({key})"]
    table = load(made(dialect, *start, "INSERT INTO t (a) VALUES (1), (2)"))["t"]
    assert len(sql(save({"t": changed(table, a=[1, -1])}, new_database(dialect)), "SELECT a FROM t")) == 2
    assert "without the unique index 'size'" in caplog.text


def test_a_definition_that_the_server_refuses_is_translated(made, new_database, caplog):
    source = made("sqlite", "CREATE TABLE t (a TEXT COLLATE NOCASE PRIMARY KEY)", "INSERT INTO t VALUES ('x')")
    table = load(source)["t"]
    metadata = {key: value.replace(b"NOCASE", b"LOCALIZED") for key, value in table.schema.metadata.items()}
    assert sql(save({"t": table.replace_schema_metadata(metadata)}, new_database("sqlite")), "SELECT a FROM t") == [
        ("x",)
    ]
    assert "its own types and collations" in caplog.text


def test_duckdb_files_are_in_a_format_that_older_versions_read(new_database):
    output = save({"t": ONE}, new_database("duckdb"))
    assert int.from_bytes(output.read_bytes()[12:20], "little") == 64


def test_overwriting_in_duckdb_keeps_collations_and_comments(made):
    output = made(
        "duckdb",
        "CREATE TABLE t (x TEXT COLLATE NOCASE)",
        "COMMENT ON TABLE t IS 'it''s ours'",
        "COMMENT ON COLUMN t.x IS 'a label'",
        "INSERT INTO t VALUES ('old')",
    )
    save({"t": pa.table({"x": ["new"]})}, output, overwrite=True)
    assert sql(output, "SELECT x FROM t WHERE x = 'NEW'") == [("new",)]
    comments = "SELECT comment FROM duckdb_tables() UNION ALL SELECT comment FROM duckdb_columns() WHERE NOT internal"
    assert sql(output, comments) == [("it's ours",), ("a label",)]


def test_mysqls_own_spelling_of_tls_options(new_database):
    url = save({"t": ONE}, new_database("mysql"))
    assert list(load(f"{url}?ssl-mode=DISABLED")) == ["t"]
    with pytest.raises(TablekinError, match=r"(?i)ssl"):  # nobody has signed a certificate for the server
        load(f"{url}?ssl-mode=VERIFY_IDENTITY")
    with pytest.raises(TablekinError, match="VERIFY_CA"):
        load(f"{url}?ssl-mode=always")


def test_a_collation_that_the_server_lacks_gives_way_to_its_nearest(made, new_database, caplog):
    table = load(made("mysql", "CREATE TABLE t (a TINYTEXT) COLLATE utf8mb4_danish_ci", "INSERT INTO t VALUES ('x')"))[
        "t"
    ]
    metadata = {key: value.replace(b"danish", b"9000_ai") for key, value in table.schema.metadata.items()}
    output = save({"t": table.replace_schema_metadata(metadata)}, new_database("mysql"))
    assert "tinytext" in sql(output, "SHOW CREATE TABLE t")[0][1]
    assert sql(output, "SELECT a FROM t WHERE a = 'X'") == [("x",)]
    assert "utf8mb4_unicode_ci takes its place" in caplog.text


def test_postgresqls_patterns_are_kept_by_made_up_text(made, new_database, tablekin_command):
    checks = "CHECK (code ~* '^[a-z]{3}-[0-9]+$'), CHECK (tag SIMILAR TO 'x_[0-9]+%'), CHECK (octet_length(note) < 12)"
    rows = "SELECT 'Abc-' || g, 'x.' || g || 'z', left(md5(g::text), 11) FROM generate_series(1, 60) g"
    source = made("postgresql", f"CREATE TABLE t (code text, tag text, note text, {checks})", f"INSERT INTO t {rows}")
    said = tablekin_command("run", source, "--output", new_database("postgresql"), "--params", "training.steps=3")
    assert "CHECK" not in said.output


def test_a_duckdb_type_of_a_newer_format_stays(made, new_database):
    source = made("duckdb", "CREATE TABLE t (a TUPLE(INT, INT), b ENUM('x'))")
    assert sql(save(load(source), new_database("duckdb")), "DESCRIBE t") == sql(source, "DESCRIBE t")


def test_zero_dates_go_into_a_table_that_exists(made):
    table = "CREATE TABLE t (a DATETIME NOT NULL, b DATE)"
    rows = "INSERT INTO t VALUES ('0000-00-00 00:00:00', '0000-00-00'), ('2023-06-23 10:00:00', '2023-06-23')"
    source = made("mysql", table, rows)
    assert sql(save(load(source), made("mysql", table)), "SELECT * FROM t") == sql(source, "SELECT * FROM t")


@every_dialect
def test_an_unsigned_key_goes_on_counting(made, new_database, dialect):
    parent = "CREATE TABLE t (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, x INT)"
    child = "CREATE TABLE c (t BIGINT UNSIGNED, FOREIGN KEY (t) REFERENCES t (id))"
    output = save(load(made("mysql", parent, child, "INSERT INTO t VALUES (7, 0)")), new_database(dialect))
    assert sql(output, "INSERT INTO t (x) VALUES (1)", "SELECT id FROM t WHERE x = 1") == [(8,)]


@every_dialect
def test_a_table_that_refuses_its_rows_is_named_without_their_values(made, dialect):
    output = made(dialect, "CREATE TABLE strict (x INT CHECK (x < 5))")
    with pytest.raises(TablekinError, match=r"'strict' refuses.*schema file") as error:
        save({"strict": pa.table({"x": [4711]})}, output)
    assert "4711" not in str(error.value)
