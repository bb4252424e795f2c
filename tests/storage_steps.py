"""What the storage tests do again and again: load, save, and query a database with its own driver."""

import sqlite3
from contextlib import closing

from sqlalchemy import make_url

from tablekin import storage
from tablekin.schema import Schema
from tablekin.storage import value_formats
from tablekin.storage.read_settings import ReadSettings

DIALECTS = ["sqlite", "duckdb", "postgresql", "mysql"]


def load(location, kinds=None, **settings):
    settings = ReadSettings(**settings)
    source = storage.open_source(location, settings)
    return {name: value_formats.parse(name, source.read(name), kinds or {}, settings) for name in source.table_names()}


def save(tables, location, format=None, schema=None, overwrite=False, source_format="parquet"):
    storage.open_destination(location, format, source_format, overwrite).write(tables, schema or Schema())
    return location


def problems(tables, location, schema=None, overwrite=False):
    """What is said before training, as one text."""
    destination = storage.open_destination(location, None, "parquet", overwrite)
    return "\n".join(
        destination.problems(tables, {name: len(rows) for name, rows in tables.items()}, schema or Schema())
    )


def declared(location):
    return storage.open_source(location, ReadSettings()).declared_schema()


def contents(tables):
    return {name: table.to_pydict() for name, table in tables.items()}


def sql(location, *statements):
    """The rows of the last statement. Names are in double quotes in every dialect, and foreign keys are enforced."""
    with closing(_connect(str(location))) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else None


def user_of(url, *rights):
    """The URL for a new user of a server's database, who has only these rights."""
    scheme, _, rest = url.partition("://")
    user = "user_" + url.rpartition("/")[2]
    if scheme == "mysql":
        start, named = [f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY 'guest'"], f"{user}@'127.0.0.1'"
    else:
        start, named = [f"CREATE USER {user} PASSWORD 'guest'", "REVOKE CREATE ON SCHEMA public FROM PUBLIC"], user
    sql(url, *start, *(f"GRANT {right} TO {named}" for right in rights))
    return f"{scheme}://{user}:guest@{rest.partition('@')[2]}"


def _connect(location):
    if location.startswith("postgresql"):
        import psycopg

        return psycopg.connect(location, autocommit=True)
    if location.startswith("mysql"):
        import pymysql

        address = make_url(location).translate_connect_args(username="user")
        return pymysql.connect(**address, autocommit=True, sql_mode="ANSI_QUOTES,STRICT_ALL_TABLES")
    if location.endswith("duckdb"):
        import duckdb

        return duckdb.connect(location)
    connection = sqlite3.connect(location, isolation_level=None)
    connection.execute("PRAGMA foreign_keys = ON")
    return connection
