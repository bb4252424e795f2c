"""A small SQLite database with most of what a private run has to deal with, and a way to measure it."""

import sqlite3
from contextlib import closing

import numpy as np

from tablekin import ingest, storage
from tablekin.differential.outline import make_outline
from tablekin.differential.release import release
from tablekin.origin import Declarations, Origin
from tablekin.storage.read_settings import ReadSettings

STRICT = ReadSettings(strict=True)
SECRET, PLANTED = "Zyzzyva", 987_654
SCHEMA = {
    "tables": {
        "wards": {"synthesize": False},
        "visits": {"sort_by": ["day"], "rules": ["day >= patients.born", "total = fee + 10"]},
    }
}
DDL = """
CREATE TABLE wards (code TEXT PRIMARY KEY, label TEXT);
CREATE TABLE patients (
    id INTEGER PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE, born DATE NOT NULL, smokes BOOLEAN, height,
    plan TEXT NOT NULL CHECK (plan <> 'none'), referred_by INTEGER REFERENCES patients, photo BLOB);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, patient_id INTEGER REFERENCES patients, ward TEXT NOT NULL REFERENCES wards,
    day DATE NOT NULL, fee DECIMAL(8, 2) NOT NULL CHECK (fee > 0), total DECIMAL(8, 2));
CREATE TABLE payments (
    patient_id INTEGER NOT NULL REFERENCES patients, visit_id INTEGER REFERENCES visits, method TEXT);
INSERT INTO wards VALUES ('a', 'First'), ('b', 'Second'), ('c', 'Third');
"""


def write_clinic(path, patients=400, seed=0, planted=False):
    """The planted patient is unlike all others, changes the types that SQLite gives, and has rows with others."""
    random = np.random.default_rng(seed)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(DDL)

        def add(table, *row):
            return database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid

        for id in range(1, patients + 1):
            smokes, born = int(random.random() < 0.4), f"19{random.integers(50, 90)}-03-1{id % 9}"
            plan = "basic" if smokes else "full"
            add(
                "patients",
                id,
                f"p{id}@real.test",
                born,
                smokes,
                int(random.normal(170, 8)),
                plan,
                id // 2 or None,
                None,
            )
            for day in np.sort(random.integers(10, 29, random.integers(1, 4))):
                fee = float(random.integers(20, 90)) + 0.5
                visit = add("visits", None, id, "ab"[smokes], f"2024-05-{day}", fee, fee + 10)
                add("payments", id, visit, "card")
        if planted:
            add("patients", PLANTED, f"{SECRET}@real.test", "1801-01-01 10:11:12", "maybe", 1.5, SECRET, 1, b"1")
            for number in range(60):
                visit = add("visits", None, PLANTED, "c", SECRET if number else "9999-12-31", PLANTED, SECRET)
                add("payments", PLANTED, visit, SECRET)
                add("payments", number + 1, visit, SECRET)
                add("payments", PLANTED, number + 1, SECRET)
    return path


def read(source, schema):
    opened = storage.open_source(source, STRICT)
    raw = {name: opened.read(name) for name in opened.table_names()}
    origin = Origin(tables=tuple(raw), format=opened.format)
    return raw, Declarations(origin, ingest.read_schema(schema), opened.declared_schema())


def outline_of(source, schema=None, owners=None):
    raw, declared = read(source, schema)
    return make_outline(
        {name: each.schema for name, each in raw.items()}, declared, ingest.IngestSettings(), owners or {}
    )


def released(source, schema=None, epsilon=30.0, owners=None):
    return release(*read(source, schema), epsilon, 1e-6, owners or {}, ingest.IngestSettings(), STRICT)
