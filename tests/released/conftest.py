from storage.conftest import made, mysql_server, new_database, postgresql_server  # noqa: F401
