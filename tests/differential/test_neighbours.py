"""Sources that differ in one subject, which must not change how the others are read or whose rows they are."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from differential.clinic import SECRET, STRICT, outline_of, read, released, write_clinic

from tablekin import storage
from tablekin.differential import cells
from tablekin.differential.gate import Gate
from tablekin.differential.outline import make_outline
from tablekin.errors import TablekinError
from tablekin.ingest.settings import IngestSettings
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.sql import mysql_catalog
from tablekin.storage.sql.sqlite_values import with_types

LONG = 1234567890123456789
TO_PATIENTS = {"columns": "patient_id", "parent": "patients"}
TO_VISITS = {"columns": "visit_id", "parent": "visits"}
PATIENTS = {"patients": {"primary_key": "id"}}


class Noiseless:
    def counts(self, counts, *_):
        return counts

    frequent = counts


def gate_of(source, tables=None, reading=STRICT):
    schema = tables and {"tables": tables}
    outline = outline_of(source, schema)
    gate = Gate(outline, read(source, schema)[0], reading, Noiseless())
    for name in outline.tables:
        gate.weigh(name, 1)
    return gate, outline


def total(source, name, tables=None, reading=STRICT):
    """The subjects that have rows in a table."""
    return round(gate_of(source, tables, reading)[0].total(name, 1))


def frames(**tables):
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def database(path, ddl, **tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(ddl)
        for name, rows in tables.items():
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path


def test_public_labels_come_from_rows_that_are_not_learned_too():
    source = frames(patients={"id": [1]}, visits={"patient_id": [1, -5], "dx": ["flu", "rare"]})
    gate, outline = gate_of(source, PATIENTS | {"visits": {"foreign_keys": [TO_PATIENTS], "public": ["dx"]}})
    assert gate.public_labels("visits", outline.tables["visits"].columns["dx"]) == ["flu", "rare"]


@pytest.mark.parametrize("kind", ["TEXT", ""])
def test_keys_that_only_look_like_one_number_stay_apart(kind, tmp_path):
    keys = [("7.0",), ("7",), ("1e5",), ("100000",), ("1.10",), ("1.1",), ("true",), ("1",)]
    ddl = f"CREATE TABLE patients (id {kind} PRIMARY KEY); CREATE TABLE visits (patient_id {kind} REFERENCES patients)"
    assert total(database(tmp_path / "a.sqlite", ddl, patients=keys, visits=keys), "visits") == len(keys)


@pytest.mark.parametrize(
    ("ids", "links"),
    [
        ([7, 8], ["7.0", "8.0"]),
        ([7, 10**15], [7.0, 1e15]),
        ([LONG, LONG + 1], [Decimal(f"{LONG}.00"), Decimal(f"{LONG + 1}.00")]),
    ],
)
def test_a_link_of_another_type_finds_its_parent(ids, links):
    source = {"patients": pa.table({"id": ids}), "visits": pa.table({"patient_id": links})}
    assert total(source, "visits", PATIENTS | {"visits": {"foreign_keys": [TO_PATIENTS]}}) == 2


def test_a_copy_of_a_key_displaces_no_other_subjects_rows():
    source = frames(
        patients={"id": [1, 2, 9]},
        visits={"id": [1, 2, 3, 1, 2], "patient_id": [9, 9, 9, 1, 2]},
        payments={"patient_id": [1, 2, 2], "visit_id": [1, 2, 3]},
    )
    visits = {"primary_key": "id", "foreign_keys": [TO_PATIENTS]}
    gate, _ = gate_of(source, PATIENTS | {"visits": visits, "payments": {"foreign_keys": [TO_PATIENTS, TO_VISITS]}})
    assert gate._held["payments"].kept.tolist() == [0, 1]


def test_another_spelling_of_a_key_displaces_no_other_subjects_rows():
    visits = {"primary_key": "id", "foreign_keys": [TO_PATIENTS]}
    tables = PATIENTS | {"visits": visits, "payments": {"foreign_keys": [TO_PATIENTS, TO_VISITS]}}
    source = frames(
        patients={"id": [1, 2, 9]},
        visits={"id": ["1", "2", "1.0", "2.0"], "patient_id": [1, 2, 9, 9]},
        payments={"patient_id": [1, 2], "visit_id": ["1.0", "2.0"]},
    )
    assert total(source, "payments", tables) == 2


def test_taking_a_subject_away_lets_no_row_of_another_in():
    visits = {"primary_key": "id", "foreign_keys": [TO_PATIENTS]}
    tables = PATIENTS | {"visits": visits, "payments": {"foreign_keys": [TO_PATIENTS, TO_VISITS]}}
    for ids in ([1, 2, 3, 9], [1, 2, 3]):
        payments = {"patient_id": [1, 2, 3], "visit_id": [9, 2, None]}
        source = frames(patients={"id": ids}, visits={"id": ids, "patient_id": ids}, payments=payments)
        assert total(source, "payments", tables) == 2


def test_no_sqlite_value_changes_how_another_is_read(tmp_path):
    kinds = ["DECIMAL(22, 2)", "INTEGER", "REAL", "JSON", "BOOLEAN", "TEXT", "BLOB", ""]
    ddl = f"CREATE TABLE t ({', '.join(f'c{at} {kind}' for at, kind in enumerate(kinds))})"
    for place, value in enumerate([LONG, 2**53, 10**15, 1e-7, 1, "1.10"]):
        seen = set()
        for at, other in enumerate([None, 1.5, "n/a", b"a"]):
            path = database(tmp_path / f"{place}-{at}.sqlite", ddl, t=[[each] * len(kinds) for each in (value, other)])
            seen.add(tuple(cells.texts(column)[0].as_py() for column in read(path, None)[0]["t"].columns))
        assert len(seen) == 1, value


def test_public_sqlite_tables_keep_their_types(tmp_path):
    ddl = """CREATE TABLE patients (age INTEGER);
    CREATE TABLE t (a INTEGER, b REAL, c DECIMAL(8, 2), d BOOLEAN, e BLOB, f, g, h DATE, i INTEGER)"""
    rows = [(1, 2.0, 1.5, 1, b"a", "12", 1, "2020-01-02", None), (LONG, 9e999, 2, 0, None, "1.10", "x", None, None)]
    path = database(tmp_path / "a.sqlite", ddl, patients=[(30,)] * 100, t=rows)
    usual = storage.open_source(path, ReadSettings()).read("t")
    tables = released(path, {"tables": {"t": {"synthesize": False}, "patients": {"subject": "patients"}}})[0]
    assert tables["t"].equals(usual, check_metadata=True)
    empty = write_clinic(tmp_path / "empty.sqlite", 0)
    assert with_types(read(empty, None)[0]["visits"]).equals(storage.open_source(empty, ReadSettings()).read("visits"))


def test_the_scale_of_a_number_changes_no_label():
    values = [Decimal(LONG), Decimal("1.5"), Decimal(0), Decimal(100), Decimal("1e-7")]
    for column in (pa.array(values, pa.decimal128(38, 12)), pa.array(map(str, values))):
        assert cells.texts(pa.chunked_array([column]), True).to_pylist() == [str(LONG), "1.5", "0", "100", "1E-7"]


def test_a_key_that_cannot_be_compared_is_refused():
    with pytest.raises(TablekinError, match="column 'id': --epsilon cannot compare"):
        gate_of({"patients": pa.table({"id": [[1], [2]]})}, PATIENTS)


@pytest.mark.parametrize("options", ["ENGINE=InnoDB", "/*!50100 TABLESPACE `ts` */ ENGINE=InnoDB"])
def test_a_mysql_definition_does_not_count_the_rows(options):
    statement = f"CREATE TABLE `t` (\n  `id` int AUTO_INCREMENT\n) {options} AUTO_INCREMENT=4711 COMMENT='a'"
    kept = mysql_catalog.describe("t", statement, [], lambda *_: []).statement
    assert "4711" not in kept and "int AUTO_INCREMENT" in kept and kept.endswith("ENGINE=InnoDB COMMENT='a'")


@pytest.mark.parametrize("said", [{"subject_keys": ["ssn"]}, {"entity": "ssn"}])
def test_subject_keys_that_cut_across_owners_are_refused(said):
    source = frames(patients={"id": [1, 2]}, visits={"patient_id": [1, 2], "ssn": "x"})
    visits = {"foreign_keys": [TO_PATIENTS]}
    with pytest.raises(TablekinError, match="subject: visits"):
        gate_of(source, PATIENTS | {"visits": visits | said})
    assert total(source, "visits", PATIENTS | {"visits": visits | said | {"subject": "visits"}}) == 1
    assert total(source, "visits", PATIENTS | {"visits": visits | {"entity": "patient_id"}}) == 2


@pytest.mark.parametrize("subject", ["patients", "visits"])
def test_a_subject_that_the_chosen_owner_overrules_is_refused(subject):
    source = frames(patients={"id": [1]}, wards={"id": [1]}, visits={"patient_id": [1], "ward": [1]})
    visits = {"foreign_keys": [TO_PATIENTS, {"columns": "ward", "parent": "wards"}], "subject": subject}
    with pytest.raises(TablekinError, match="leads elsewhere"):
        outline_of(
            source, {"tables": PATIENTS | {"wards": {"primary_key": "id"}, "visits": visits}}, {"visits": "ward"}
        )


def test_a_subject_that_is_left_out_is_refused():
    raw, declared = read(frames(visits={"dose": [1]}), {"tables": {"visits": {"subject": "patients"}}})
    with pytest.raises(TablekinError, match="'patients' is left out"):
        make_outline({"visits": raw["visits"].schema}, declared, IngestSettings(exclude=["patients"]), {})


@pytest.mark.parametrize("said", [{"primary_key": "patient_id"}, {"primary_key": "id", "unique": ["patient_id"]}])
def test_rows_that_repeat_a_declared_key_are_one_subject(said):
    source = frames(patients={"id": range(202), "patient_id": [1, 2] + [9] * 200})
    assert total(source, "patients", {"patients": said}) == 3


def test_names_never_chain_subjects_together_and_declared_chains_are_stated():
    source = frames(events={"email": list("abcabc"), "patient_id": [1, 2, 3, 9, 9, 9]})
    assert total(source, "events") == 4
    _, outline = gate_of(source, {"events": {"subject_keys": ["email", "patient_id"]}})
    assert any("chain" in term for term in outline.terms())


def test_a_float_that_is_no_number_is_no_key(tmp_path):
    rows = pa.table({"id": [1, 2, 3], "patient_id": [float("nan"), float("nan"), 7]})
    pq.write_table(rows, tmp_path / "patients.parquet")
    assert total(tmp_path, "patients", {"patients": {"primary_key": "id", "unique": ["patient_id"]}}) == 3


def test_a_missing_part_of_a_key_does_not_split_a_subject():
    source = frames(visits={"first": ["Ann"] * 3 + ["Bo", None, None], "middle": [None] * 6})
    assert total(source, "visits", {"visits": {"subject_keys": [["first", "middle"]]}}) == 4


def test_no_parquet_part_puts_its_notes_into_a_nested_type(tmp_path):
    (folder := tmp_path / "people").mkdir()
    for part, note in enumerate([SECRET, "plain"]):
        kind = pa.struct([pa.field("a", pa.int64(), metadata={"note": note})])
        pq.write_table(pa.table({"s": pa.array([{"a": 1}], kind)}), folder / f"part-{part}.parquet")
    with pytest.raises(TablekinError, match="differ in their columns"):
        read(tmp_path, None)


def test_a_word_for_missing_is_no_key():
    source = frames(events={"patient_id": ["1", "?", "?"]})
    assert total(source, "events", reading=STRICT.model_copy(update={"missing_values": ("?",)})) == 3


@pytest.mark.parametrize(
    ("folder", "columns"),
    [("site=b", {"age": [30.5]}), ("site=b", {"age": [30], SECRET: [1]}), (f"site=b/{SECRET}=1", {"age": [30]})],
)
def test_no_parquet_part_changes_the_columns_of_the_others(folder, columns, tmp_path):
    for place, part in (("site=a", {"age": [30]}), (folder, columns)):
        (tmp_path / place).mkdir(parents=True)
        pq.write_table(pa.table(part), tmp_path / place / "0.parquet")
    with pytest.raises(TablekinError, match="files differ") as refusal:
        read(tmp_path, None)
    assert SECRET not in str(refusal.value)


def test_no_row_decides_whether_a_json_file_is_a_table(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    for rows in (1, 2):
        (tmp_path / "b.json").write_text('{"x": 1}\n' * rows)
        with pytest.raises(TablekinError, match="--exclude"):
            read(tmp_path, None)


def test_no_first_row_makes_a_database_of_a_text_file(tmp_path):
    (tmp_path / "a.csv").write_text("name,id\nDUCK,1\n")
    assert read(tmp_path / "a.csv", None)[0]["a"].num_rows == 1


def test_no_row_decides_whether_a_text_file_is_a_table(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    for rows in ("", "1,2\n"):
        (tmp_path / "b.txt").write_text("x,y\n" + rows)
        assert list(read(tmp_path, None)[0]) == ["a", "b"]


def test_no_row_decides_whether_an_index_is_a_column():
    frame = pd.DataFrame({"x": [1]}, index=["a"])
    assert len({tuple(read({"t": each}, None)[0]["t"].column_names) for each in (frame, frame[:0])}) == 1


def test_no_row_decides_the_type_of_an_index_level():
    keys = [(2020, True, "a"), (2021, False, "b"), (None, None, "a")]
    frame = pd.DataFrame({"x": range(3)}, pd.MultiIndex.from_tuples(keys, names=["year", "paid", "site"]))
    smaller, whole = (read({"t": each}, None)[0]["t"].schema for each in (frame[:2], frame))
    assert smaller.equals(whole, check_metadata=True)
