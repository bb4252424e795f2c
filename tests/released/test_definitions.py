"""The models of databases that the release saved write their tables as the source defined them."""

import re

import pandas as pd
import pytest
from released import databases, saved
from storage_steps import sql

SERVERS = list(databases.DEFINITIONS)
CATALOGS = {
    "sqlite": ["SELECT name, replace(sql, '\"', '') FROM sqlite_master ORDER BY name"],
    "duckdb": [
        # The release saved neither the collation of `greeting` nor that `total` is generated.
        """SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE NOT internal
           ORDER BY table_name, column_index""",
        "SELECT table_name, constraint_text FROM duckdb_constraints() ORDER BY ALL",
        "SELECT sql FROM duckdb_indexes() ORDER BY sql",
    ],
    "postgresql": [
        """SELECT table_name, column_name, udt_name, domain_name, character_maximum_length, numeric_scale, is_nullable,
                  column_default, collation_name, identity_generation, generation_expression
           FROM information_schema.columns WHERE table_schema = 'public' ORDER BY table_name, ordinal_position""",
        """SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
           WHERE connamespace = 'public'::regnamespace ORDER BY conname""",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY indexname",
        "SELECT enum_range(NULL::tier)::text",
    ],
    "mysql": ["SHOW CREATE TABLE customers", "SHOW CREATE TABLE orders"],
}
BREACHES = [
    "INSERT INTO customers (id, email, age) VALUES (9001, 'minor@shop.example', 17)",
    "INSERT INTO customers (id, email, tier) VALUES (9002, 'tin@shop.example', 'tin')",
    "INSERT INTO customers (id, email) VALUES (9003, 'new@shop.example')",
    "UPDATE orders SET customer_id = 999999 WHERE shipped IS NOT NULL",
    "UPDATE orders SET shipped = '2000-01-01'",
]


def dialect_of(server):
    return "mysql" if server == "mariadb" else server


def catalog(location, dialect):
    """The definitions as the database prints them, but for the next id."""
    texts = [str(row) for query in CATALOGS[dialect] for row in sql(location, query)]
    return [re.sub(r" AUTO_INCREMENT=\d+", "", text) for text in texts]


def is_refused(location, statement):
    try:
        sql(location, statement)
    except Exception as error:  # each driver has its own classes
        return bool(re.search("constraint|enum|convert|truncated|duplicate", str(error), re.IGNORECASE))
    return False


def check_shop(server, location, customers):
    """The rows keep the keys, and the database fills in its defaults and refuses what the source would."""
    tables = {
        name: pd.DataFrame(sql(location, f"SELECT {', '.join(schema.names)} FROM {name}"), columns=schema.names)
        for name, schema in saved.arrow_schemas(server).items()
    }
    saved.check_keys(server, tables)
    assert len(tables["customers"]) == customers
    assert set(tables["customers"].tier) == {"basic", "gold", "it's new"}
    assert not tables["customers"].email.str.startswith("real").any()
    assert sql(location, "SELECT id FROM orders WHERE abs(total - quantity * price) > 0.006 * quantity") == []

    sql(location, "INSERT INTO customers (id, email) VALUES (9000, 'new@shop.example')")
    defaults = sql(location, "SELECT tier, greeting, note, badge FROM customers WHERE id = 9000")
    assert defaults == [("basic", "it's me", "it's blank", "it's me's tag")]
    assert [statement for statement in BREACHES if not is_refused(location, statement)] == []


@pytest.mark.parametrize("is_updated", [False, True], ids=["as saved", "updated"])
@pytest.mark.parametrize("server", SERVERS)
def test_a_database_of_its_dialect_gets_the_definitions(
    server, is_updated, made, new_database, tablekin_command, tmp_path
):
    dialect, model = dialect_of(server), saved.MODELS / server
    source, output = made(dialect, *databases.statements(server, batch=1)), new_database(dialect)
    if is_updated:
        tablekin_command(
            "update", model, source, "--model", model := tmp_path / "model", "--params", "training.steps=5"
        )
    tablekin_command("sample", model, "--output", output)
    # MariaDB and MySQL stand in for each other here, but print definitions differently.
    if dialect != "mysql" or ("MariaDB" in sql(output, "SELECT version()")[0][0]) == (server == "mariadb"):
        assert catalog(output, dialect) == catalog(source, dialect)
    check_shop(server, output, 120 if is_updated else 60)


@pytest.mark.parametrize("server", ["sqlite", "duckdb", *SERVERS[2:]])
def test_new_rows_get_the_next_id(server, new_database, tablekin_command):
    tablekin_command("sample", saved.MODELS / server, "--output", output := new_database(dialect_of(server)))
    sql(output, "INSERT INTO customers (email) VALUES ('new@shop.example')")
    assert sql(output, "SELECT email FROM customers ORDER BY id DESC LIMIT 1") == [("new@shop.example",)]


@pytest.mark.parametrize(
    ("server", "dialect"),
    [
        ("sqlite", "duckdb"),
        ("duckdb", "sqlite"),
        ("postgresql", "duckdb"),
        ("postgresql", "sqlite"),
        ("mariadb", "sqlite"),
        ("mysql", "postgresql"),
    ],
)
def test_another_dialect_gets_them_translated(server, dialect, new_database, tablekin_command):
    tablekin_command("sample", saved.MODELS / server, "--output", output := new_database(dialect))
    check_shop(server, output, 60)
