"""The tables in which migration tools note a database's version. An application refuses to start on made-up ones."""

from tablekin.schema import split_table_name

MIGRATION_TABLES = frozenset(
    {
        "__diesel_schema_migrations",
        "__efmigrationshistory",
        "_prisma_migrations",
        "_sqlx_migrations",
        "alembic_version",
        "databasechangelog",
        "databasechangeloglock",
        "django_migrations",
        "doctrine_migration_versions",
        "flyway_schema_history",
        "goose_db_version",
        "knex_migrations",
        "knex_migrations_lock",
        "schema_migrations",
        "sequelizemeta",
    }
)


def is_migration_table(table: str) -> bool:
    return split_table_name(table)[1].lower() in MIGRATION_TABLES
