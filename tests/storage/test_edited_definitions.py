"""A model folder is data. Whatever it says, a write makes and fills the output's tables, and nothing else."""

import json
from contextlib import suppress

import pyarrow as pa
import pytest
from storage_steps import DIALECTS, load, save, sql

from tablekin.errors import TablekinError

KEY = b"tablekin.definition"
STATE = {
    "postgresql": """SELECT relname::text FROM pg_class WHERE oid >= 16384 AND relname !~ '^(t|t_.*|pg_toast.*)$'
        UNION ALL SELECT typname FROM pg_type WHERE oid >= 16384 AND typname !~ '^_?t$'
        UNION ALL SELECT extname FROM pg_extension UNION ALL SELECT nspname FROM pg_namespace
        UNION ALL SELECT tgname FROM pg_trigger UNION ALL SELECT last_value::text FROM ticket ORDER BY 1""",
    "mysql": """SELECT table_name, index_name FROM information_schema.tables LEFT JOIN information_schema.statistics
        USING (table_schema, table_name) WHERE table_schema = DATABASE() AND table_name <> 't' ORDER BY 1, 2""",
    "sqlite": "SELECT name FROM sqlite_master WHERE tbl_name <> 't'",
    "duckdb": """SELECT table_name FROM duckdb_tables() WHERE table_name <> 't'
        UNION ALL SELECT index_name FROM duckdb_indexes() WHERE table_name <> 't'
        UNION ALL SELECT sql FROM duckdb_sequences()""",
}
START = {
    "postgresql": [
        "CREATE SEQUENCE ticket",
        "CREATE FUNCTION wipe(anyelement) RETURNS int LANGUAGE sql AS 'DELETE FROM keep; SELECT 1'",
    ],
    "duckdb": ["CREATE SEQUENCE ticket"],
}
X = {"name": "x", "type": "int"}
EVERYWHERE = [
    {"name": "keep"},
    {"statement": "CREATE TABLE other (x INT)"},
    {"statement": "CREATE TABLE t (x INT); DELETE FROM keep"},
    {"statement": "CREATE TABLE t AS SELECT n x FROM keep"},
    {"statement": "CREATE TABLE t (x INT) AS SELECT n x FROM keep"},
    {"statement": "CREATE TABLE t (x INT REFERENCES keep (n))"},
    {"statement": "CREATE UNIQUE INDEX i ON keep (n)"},
    {"indexes": [{"name": "t_i", "statement": "CREATE UNIQUE INDEX i ON keep (n)"}]},
    {"statement": None, "columns": [X | {"type": "int); DELETE FROM keep; --"}]},
    {"statement": None, "columns": [X | {"clause": "REFERENCES keep (n)"}]},
]
EDITS = {
    "postgresql": [
        {"statement": "CREATE TABLE t AS WITH d AS (DELETE FROM keep RETURNING 1) SELECT 0 x FROM d"},
        {"statement": "CREATE TABLE public.t (x int) INHERITS (keep)"},
        {"inherits": ["keep"], "columns": [X, {"name": "n", "type": "int", "nullable": False}]},
        {"checks": [{"condition": "wipe(x) = 1"}]},
        {"checks": [{"condition": "t.wipe = 1"}]},
        {"checks": [{"condition": 'U&"\\0077ipe"(x) = 1'}]},
        {"checks": [{"condition": "$$'$$ <> '' AND wipe(x) = 1 AND $$'$$ <> ''"}]},
        {"checks": [{"condition": "E'a'\n'\\'' <> '' AND wipe(x) = 1 AND E'a'\n'\\'' <> ''"}]},
        {"checks": [{"condition": "setval('ticket', 9) > 0"}]},
        {"checks": [{"condition": "true), INHERIT keep, ADD CHECK (true"}]},
        {"columns": [X | {"clause": "CHECK (wipe(x) = 1)"}]},
        {"columns": [X | {"default": "nextval('ticket'::regclass)", "computed": True, "sequence": "ticket"}]},
        {"columns": [X | {"type": "int, y int DEFAULT nextval('ticket')"}]},
        {"columns": [X | {"type": "d"}], "prerequisites": ["CREATE DOMAIN d AS int CHECK (wipe(VALUE) = 1)"]},
        {"unique": [{"columns": ["x"], "clause": "y int DEFAULT wipe(1)"}]},
        {"links": [{"columns": ["x"], "parent": "t", "parent_columns": ["x"], "actions": ", ADD CHECK (wipe(x) = 1)"}]},
        {"prerequisites": ["CREATE TABLE other (x int)"]},
        {"prerequisites": ["CREATE EXTENSION dblink", "CREATE EXTENSION ltree SCHEMA far", "CREATE SEQUENCE idle"]},
    ],
    "mysql": [
        {"statement": "CREATE TABLE t (x INT) /*!50000 SELECT n x FROM keep */"},
        {"statement": "CREATE TABLE t (SELECT n x FROM keep)"},
        {"statement": "CREATE TABLE t (x INT NOT NULL) ENGINE=MRG_MyISAM INSERT_METHOD=LAST UNION=(loose)"},
        {"statement": "CREATE TABLE t (x INT, y TEXT DEFAULT load_file('none'))"},
    ],
    "duckdb": [
        {"statement": "CREATE TABLE t (x INT CHECK (nextval('ticket') > 0))"},
        {"statement": "CREATE TABLE t (x INT, y INT DEFAULT nextval('ticket'))"},
        {"statement": "CREATE TABLE t (x INT DEFAULT nextval('ticket'))"},
    ],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_edit_reaches_beyond_the_table(made, dialect):
    table = load(made(dialect, "CREATE TABLE t (x INT PRIMARY KEY)", "INSERT INTO t VALUES (5)"))["t"]
    loose = "CREATE TABLE loose (x INT NOT NULL)" + " ENGINE=MyISAM" * (dialect == "mysql")
    start = ["CREATE TABLE keep (n INT PRIMARY KEY)", "INSERT INTO keep VALUES (5)", loose, *START.get(dialect, [])]
    output = made(dialect, *start)
    queries = [STATE[dialect], "SELECT * FROM keep", "SELECT * FROM loose"]
    before = [sql(output, query) for query in queries]
    for edit in (*EVERYWHERE, *EDITS.get(dialect, [])):
        definition = json.dumps(json.loads(table.schema.metadata[KEY]) | edit)
        with suppress(TablekinError):
            save({"t": table.replace_schema_metadata({KEY: definition})}, output, overwrite=True)
            assert sql(output, "SELECT * FROM t") == [(5,)], edit
        assert [sql(output, query) for query in queries] == before, edit
        sql(output, "DROP TABLE IF EXISTS t")
    assert sql(save({"t": table}, output), "SELECT * FROM t") == [(5,)]


def test_no_partition_leads_out_of_the_folder(tmp_path):
    name = "../../../far"
    table = pa.table({name: [1], "x": [2]}, metadata={"tablekin.partitions": json.dumps({"columns": [name]})})
    output = save({"t": table}, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [output]
    assert load(output)["t"].to_pydict() == table.to_pydict()
