"""Several schemas in one source, and what a database's history leaves in its catalog."""

import threading

import pytest
from storage_steps import DIALECTS, contents, declared, load, problems, save, sql, user_of

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata

TWO_SCHEMAS = [
    "CREATE SCHEMA crm",
    'CREATE SCHEMA "Sales"',
    "CREATE SCHEMA types",
    "CREATE TYPE types.tier AS ENUM ('gold', 'tin')",
    "CREATE TABLE crm.people (id serial PRIMARY KEY, tier types.tier)",
    'CREATE TABLE "Sales".people (id int PRIMARY KEY, person int REFERENCES crm.people)',
    "CREATE TABLE people (x int)",
    "INSERT INTO crm.people (tier) VALUES ('gold'), ('tin')",
    'INSERT INTO "Sales".people VALUES (7, 2)',
]
CONSTRAINTS = """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
WHERE conrelid >= 16384 ORDER BY 1, 2"""
COLUMNS = """SELECT table_schema, table_name, column_name, udt_name, domain_name, column_default, is_nullable,
collation_name, identity_increment, generation_expression FROM information_schema.columns
WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2, 3"""


def test_every_schema_is_read_and_written_back(made, new_database):
    source = made("postgresql", *TWO_SCHEMAS)
    tables = load(source)
    assert set(tables) == {"crm.people", "Sales.people", "public.people"}
    assert declared(source).tables["Sales.people"].foreign_keys[0].parent == "crm.people"
    output = new_database("postgresql")
    for overwrite in (False, True):
        assert contents(load(save(tables, output, overwrite=overwrite))) == contents(tables)
    for query in (CONSTRAINTS, COLUMNS):
        assert sql(output, query) == sql(source, query)
    assert sql(output, "INSERT INTO crm.people DEFAULT VALUES RETURNING id") == [(3,)]


def test_the_url_chooses_schemas(made, new_database):
    source = made("postgresql", *TWO_SCHEMAS)
    assert list(load(f"{source}?schema=crm")) == ["people"]
    assert set(load(f"{source}?schema=crm,Sales")) == {"crm.people", "Sales.people"}
    assert len(load(f"{source}?schema=*")) == 3
    with pytest.raises(TablekinError, match=r"no schema 'sales'.*'Sales'"):
        load(f"{source}?schema=crm,sales")
    with pytest.raises(TablekinError, match="belongs in the schema"):
        save(load(source), new_database("postgresql") + "?schema=one")


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "mysql", "folder"])
def test_tables_of_one_name_stay_apart_elsewhere(made, new_database, tmp_path, target):
    tables = load(made("postgresql", *TWO_SCHEMAS))
    output = save(tables, tmp_path / "out" if target == "folder" else new_database(target))
    assert contents(load(output)) == contents(tables)


def test_files_fill_the_schemas_that_their_names_tell(made, tmp_path):
    files = save(load(made("postgresql", *TWO_SCHEMAS)), tmp_path / "files")
    output = save(load(files), made("postgresql", *TWO_SCHEMAS[:-2]))
    assert sql(output, 'SELECT * FROM "Sales".people') == [(7, 2)]


def test_a_schema_that_the_user_may_not_use_is_named(made, caplog):
    source = made("postgresql", *TWO_SCHEMAS)
    assert list(load(user_of(source, "SELECT ON people"))) == ["people"]
    assert "the schema 'crm'" in caplog.text


def test_duckdb_schemas_come_back(made, new_database):
    parent = "CREATE TABLE s.t (id INT PRIMARY KEY DEFAULT nextval('s.q'))"
    start = ["CREATE SCHEMA s", "CREATE SEQUENCE s.q", parent, "CREATE TABLE s.c (t INT REFERENCES s.t (id))"]
    source = made("duckdb", *start, "CREATE TABLE t AS SELECT 5 id", "INSERT INTO s.t VALUES (8)")
    output = save(load(source), new_database("duckdb"))
    assert contents(load(output)) == {"t": {"id": [5]}, "s.t": {"id": [8]}, "s.c": {"t": []}}
    assert declared(output) == declared(source)
    assert sql(output, "INSERT INTO s.t DEFAULT VALUES RETURNING id") == [(9,)]


def test_postgresql_constraints_come_back_whole(made, new_database, caplog):
    source = made(
        "postgresql",
        "CREATE EXTENSION btree_gist",
        'CREATE EXTENSION "uuid-ossp"',
        "CREATE DOMAIN small AS int CHECK (VALUE < 99)",
        "CREATE DOMAIN tiny AS small CHECK (VALUE < 9)",
        "CREATE TYPE pair AS (a tiny, b text)",
        "CREATE TYPE span AS RANGE (subtype = float8)",
        """CREATE TABLE p (old int, a int, b int, n tiny, u uuid DEFAULT uuid_generate_v4(), two pair, s span,
           c text COLLATE "C", i int GENERATED ALWAYS AS IDENTITY (INCREMENT BY 10),
           PRIMARY KEY (a, b), UNIQUE NULLS NOT DISTINCT (n), UNIQUE (c) DEFERRABLE, EXCLUDE USING gist (u WITH =))""",
        "CREATE TABLE c (a int, b int, FOREIGN KEY (a, b) REFERENCES p ON DELETE SET NULL (b))",
        "INSERT INTO p (a, b) VALUES (1, 1)",
        "ALTER TABLE p DROP old",
        "ALTER TABLE p ADD CHECK (a > 5) NOT VALID",
    )
    assert [rule[-4:] for rule in declared(source).tables["p"].rules] == [" > 5", " < 9", "< 99"]
    output = save(load(source), new_database("postgresql"))
    for query in (CONSTRAINTS, COLUMNS):
        assert sql(output, query) == sql(source, query)
    assert sql(output, "INSERT INTO p (a, b, n) VALUES (7, 7, 1) RETURNING i") == [(11,)]
    assert not caplog.text


def test_an_identity_keeps_the_name_of_its_sequence_unless_that_is_taken(made, new_database):
    source = made(
        "postgresql",
        'CREATE TABLE "Old people" (id int GENERATED BY DEFAULT AS IDENTITY)',
        'ALTER TABLE "Old people" RENAME TO person',
        "INSERT INTO person VALUES (7)",
    )
    query = "INSERT INTO person DEFAULT VALUES RETURNING id, pg_get_serial_sequence('person', 'id')"
    assert sql(save(load(source), new_database("postgresql")), query) == [(8, 'public."Old people_id_seq"')]
    crowded = made("postgresql", 'CREATE SEQUENCE "Old people_id_seq"')
    assert sql(save(load(source), crowded), query) == [(8, "public.person_id_seq")]


def test_inherited_rows_are_read_once_and_still_inherited(made, new_database):
    source = made(
        "postgresql",
        "CREATE SCHEMA attic",
        "CREATE TABLE logs (id serial, n int CHECK (n > 0))",
        "CREATE TABLE recent () INHERITS (logs)",
        "CREATE TABLE attic.old () INHERITS (logs)",
        *(f"INSERT INTO {table} (n) VALUES (1)" for table in ("logs", "recent", "attic.old")),
    )
    assert [len(table) for table in load(source).values()] == [1, 1, 1]
    assert [len(table) for table in load(f"{source}?schema=public").values()] == [2, 1]
    output = save(load(source), new_database("postgresql"))
    save({"public.logs": load(source)["public.logs"]}, output, overwrite=True)
    assert sql(output, "INSERT INTO recent (n) VALUES (1)", "SELECT count(DISTINCT id) FROM logs") == [(4,)]


def test_a_foreign_key_on_partitions_is_the_tables(made):
    source = made(
        "postgresql",
        "CREATE TABLE p (id int PRIMARY KEY)",
        "CREATE TABLE c (p int, year int) PARTITION BY LIST (year)",
        *(f"CREATE TABLE c{n} PARTITION OF c (FOREIGN KEY (p) REFERENCES p) FOR VALUES IN ({n})" for n in (1, 2)),
    )
    assert [key.parent for key in declared(source).tables["c"].foreign_keys] == ["p"]


def test_partitions_with_parents_of_their_own_give_the_table_no_key(made, new_database, caplog):
    source = made(
        "postgresql",
        *(f"CREATE TABLE p{n} (id int PRIMARY KEY)" for n in (1, 2)),
        "CREATE TABLE c (p int, kind int) PARTITION BY LIST (kind)",
        *(f"CREATE TABLE c{n} PARTITION OF c (FOREIGN KEY (p) REFERENCES p{n}) FOR VALUES IN ({n})" for n in (1, 2)),
    )
    assert not declared(source).tables["c"].foreign_keys
    sql(save(load(source), new_database("postgresql")), "INSERT INTO c VALUES (1, 1)")
    assert "holds in some partitions" in caplog.text


def test_a_table_without_columns_is_named_and_left_out(made, caplog):
    assert list(load(made("postgresql", "CREATE TABLE bare ()", "CREATE TABLE t (x int)"))) == ["t"]
    assert "'bare', which has no columns" in caplog.text


def test_mysql_partitions_take_no_part_in_the_output(made, new_database):
    source = made("mysql", "CREATE TABLE t (id INT) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (9))")
    assert sql(save(load(source), new_database("mysql")), "INSERT INTO t VALUES (10)", "SELECT * FROM t") == [(10,)]


def test_row_security_is_refused_and_an_excluded_table_is_not_touched(made):
    source = made("postgresql", *(f"CREATE TABLE {name} (n int)" for name in ("open", "cut", "secret")))
    sql(source, "ALTER TABLE cut ENABLE ROW LEVEL SECURITY")
    reader = storage.open_source(user_of(source, "SELECT ON open, cut"), ReadSettings())
    with pytest.raises(TablekinError, match=r"(?s)'cut': row security.*'secret'.*SELECT"):
        reader.read("open")
    reader.limit_to("open".__eq__)
    assert reader.fingerprint() and list(reader.declared_schema().tables) == ["open"]
    assert reader.read("open").column_names == ["n"]


@pytest.mark.parametrize(
    ("dialect", "kind", "start"),
    [
        ("sqlite", "TEXT COLLATE NOCASE", []),
        ("mysql", "VARCHAR(9) COLLATE utf8mb4_general_ci", []),
        ("postgresql", "citext", ["CREATE EXTENSION citext"]),
        (
            "postgresql",
            "text COLLATE loose",
            ["CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"],
        ),
    ],
)
def test_keys_compare_by_their_collation(made, new_database, dialect, kind, start):
    source = made(
        dialect,
        *start,
        f"CREATE TABLE p (code {kind} PRIMARY KEY)",
        f"CREATE TABLE c (n INT, code {kind}, tag {kind}, UNIQUE (n, tag), FOREIGN KEY (code) REFERENCES p (code))",
        "INSERT INTO p VALUES ('Ab1')",
        "INSERT INTO c VALUES (1, 'aB1', 'RED'), (2, 'AB1', 'red'), (3, NULL, 'tan')",
    )
    tables = load(source)
    assert tables["c"].sort_by("n").to_pydict() == {
        "n": [1, 2, 3],
        "code": ["Ab1", "Ab1", None],
        "tag": ["RED", "RED", "tan"],
    }
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        sql(save(tables, new_database(dialect)), "INSERT INTO p VALUES ('ab1')")


def test_mysql_prefix_keys_are_keys(made):
    source = made("mysql", "CREATE TABLE t (k TEXT, e VARCHAR(255), PRIMARY KEY (k(10)), UNIQUE (e(191)))")
    table = declared(source).tables["t"]
    assert (table.primary_key, table.unique) == (("k",), (("e",),))
    assert field_metadata.get(load(source)["t"].field("k"), field_metadata.MAX_LENGTH) == b"10"


@pytest.mark.parametrize("dialect", ["sqlite", "mysql"])
def test_a_foreign_key_that_names_no_key_is_left_out(made, new_database, caplog, dialect):
    source = made(
        dialect,
        "CREATE TABLE p (a INT, b INT, PRIMARY KEY (a, b))",
        "INSERT INTO p VALUES (1, 1), (1, 2)",
        "SET @allowed = 1 /*!80400 , restrict_fk_on_non_standard_key = OFF */" if dialect == "mysql" else "SELECT 1",
        "CREATE TABLE c (a INT, FOREIGN KEY (a) REFERENCES p (a))",
    )
    assert not declared(source).tables["c"].foreign_keys
    sql(save(load(source), new_database(dialect)), "INSERT INTO c VALUES (5)")
    assert "names no key" in caplog.text


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mysql", "mysql ENGINE=MyISAM"])
def test_a_live_database_is_read_at_one_moment(made, kind):
    dialect, _, engine = kind.partition(" ")
    source = made(dialect, *(f"CREATE TABLE t{number} (n INT) {engine}" for number in range(6)))
    if dialect == "sqlite":
        sql(source, "PRAGMA journal_mode = WAL")
    stop, inserts = threading.Event(), [f"INSERT INTO t{number} VALUES (1)" for number in range(6)]

    def write():
        while not stop.is_set():
            sql(source, *inserts * 3)

    (writer := threading.Thread(target=write)).start()
    try:
        readings = [[len(table) for table in load(source).values()] for _ in range(4)]
    finally:
        stop.set()
        writer.join()
    # The tables gain their rows in turn, so at no moment does a later one have more.
    assert all(sizes == sorted(sizes, reverse=True) for sizes in readings)
    assert readings[-1][0] > 0


def test_reading_sqlite_leaves_no_log_beside_it(made, tmp_path):
    source = made("sqlite", "PRAGMA journal_mode = WAL", "CREATE TABLE t AS SELECT 1 x")
    before = source.read_bytes()
    assert contents(load(source)) == {"t": {"x": [1]}}
    assert (list(tmp_path.iterdir()), source.read_bytes()) == ([source], before)


def test_a_sqlite_file_on_a_network_share_has_no_host_in_its_uri():
    from pathlib import PureWindowsPath

    from tablekin.storage.sql.sqlite import file_uri

    assert file_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nothing_stays_of_the_trial_before_training(made, new_database, dialect):
    tables = load(made(dialect, "CREATE TABLE t (id INT PRIMARY KEY)"))
    output = made(dialect, "CREATE TABLE other (x INT)")
    assert not problems(tables, output)
    assert list(load(output)) == ["other"]


def test_a_strict_read_lets_no_row_choose_the_scale_of_a_domain_or_the_shape_of_an_array(new_database):
    source = new_database("postgresql")
    sql(source, "CREATE DOMAIN no AS numeric", "CREATE DOMAIN list AS text[]", "CREATE TABLE t (a no, b list, c int[])")
    firsts = []
    for row in ("(7, '{a,b}', '{1}')", "(1.5, '{{a},{b}}', '{{1},{2}}')"):
        sql(source, f"INSERT INTO t VALUES {row}")
        firsts.append(storage.open_source(source, ReadSettings(strict=True)).read("t").to_pylist()[0])
    assert firsts == [{"a": "7", "b": "{a,b}", "c": "{1}"}] * 2
