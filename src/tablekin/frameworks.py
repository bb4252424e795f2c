"""All that is known of particular frameworks: their tables whose rows an application needs as they are."""

from tablekin.schema import split_table_name

MIGRATIONS, CATALOG = "a migration tool's notes", "a framework's own data"

TABLES = {
    **dict.fromkeys(
        (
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
        ),
        MIGRATIONS,
    ),
    **dict.fromkeys(
        (
            "ar_internal_metadata",
            "aspnetroleclaims",
            "aspnetroles",
            "auth_group",
            "auth_group_permissions",
            "auth_permission",
            "django_content_type",
            "django_site",
            "role_has_permissions",
        ),
        CATALOG,
    ),
}


def framework_role(table: str) -> str | None:
    return TABLES.get(split_table_name(table)[1].lower())


def is_migration_table(table: str) -> bool:
    return framework_role(table) == MIGRATIONS
