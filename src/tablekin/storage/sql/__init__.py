"""SQLite, DuckDB, PostgreSQL and MySQL: one way to read and write them, and a backend for each."""
