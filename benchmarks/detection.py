"""Hides each database's keys and counts how many of its foreign keys detection finds.

    python benchmarks/detection.py DATABASES

DATABASES holds one folder for each database: tables with a schema.yml, or a SQLite file with its own keys. Each is
read as it is stored, and again from a copy in CSV files. A key counts as found if its columns, its parent and the
parent's columns are all right.
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv

from tablekin import ingest, storage
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database


def sources(folder: Path) -> Iterator[tuple[str, Database, Schema]]:
    """Each form of the database in a folder, with its true schema."""
    for file in sorted(folder.glob("*.sqlite")):
        yield file.name, read(file), storage.open_source(file, ReadSettings()).declared_schema()
    if (folder / "schema.yml").exists():
        yield folder.name, read(folder), ingest.read_schema(folder / "schema.yml")


def read(location: Path) -> Database:
    source = storage.open_source(location, ReadSettings())
    return {name: source.read(name) for name in sorted(source.table_names())}


def through_csv(tables: Database) -> Database:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            pyarrow.csv.write_csv(table, Path(folder, f"{name}.csv"))
        return read(Path(folder))


def foreign_keys(schema: Schema) -> set[tuple[str, str, frozenset[tuple[str, str]]]]:
    return {
        (name, key.parent, frozenset(zip(key.columns, theirs, strict=True)))
        for name, table in schema.tables.items()
        for key in table.foreign_keys
        for theirs in [key.parent_columns or schema.tables[key.parent].primary_key]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", type=Path)
    folders = sorted(path for path in parser.parse_args().databases.iterdir() if path.is_dir())
    logging.disable(logging.WARNING)
    print("| Database | Read from | Declared | Found | False | CPU s |\n|---|---|---|---|---|---|")
    totals = np.zeros(3, int)
    for name, stored, truth in (source for folder in folders for source in sources(folder)):
        for form, tables in (("stored", stored), ("CSV", through_csv(stored))):
            started = time.process_time()
            _, schema, _ = ingest.prepare(tables, Schema(), Schema(), ingest.IngestSettings(), ReadSettings())
            true, guessed = foreign_keys(truth), foreign_keys(schema)
            counts = [len(true), len(true & guessed), len(guessed - true)]
            totals += counts
            print("|", " | ".join(map(str, [name, form, *counts, round(time.process_time() - started, 1)])), "|")
    declared, found, false = totals
    print(f"\nRecall {found / max(declared, 1):.1%}, precision {found / max(found + false, 1):.1%}")


if __name__ == "__main__":
    main()
