import datetime
import decimal
import uuid

import numpy as np
import pyarrow as pa
import pytest
from faker import Faker
from ingest.detect import detected, prepared

from tablekin.ingest import schema_yaml
from tablekin.planning.column_order import OrderingSettings, measure_associations

ROWS = range(120)
WORDS = [f"w{chr(97 + row % 26)}{chr(97 + row // 26)}" for row in ROWS]
PERSONAL_NAMES = """
    FirstName last_name nameLast Nachname prénom apellido_1 E-Mail Telefonnummer teléfono BillingAddress Straße
    dirección CodePostal PLZ iban ip_address password_hash customer_name фамилия 電話番号
"""


def kind(name, values, table="things"):
    return detected({table: {"id": np.arange(len(values)), name: values}})[table].columns[name]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("age", [20 + row % 50 for row in ROWS], "numerical"),
        ("period", [202_001 + row // 12 * 100 + row % 12 for row in ROWS], "datetime"),
        ("price", [202_001 + row * 7 for row in ROWS], "numerical"),
        ("MRN", [1_000_003 + row * 7919 for row in ROWS], "pii"),
        ("mcc", [(5411, 5812, 4121)[row % 3] for row in ROWS], "categorical"),
        ("rating", [row % 5 for row in ROWS], "numerical"),
        ("number_of_children", [row % 5 for row in ROWS], "numerical"),
        ("prepaid", [row * 7 for row in ROWS], "numerical"),
        ("yearID", [1990 + row % 5 for row in ROWS], "numerical"),
        ("phone_calls", [row % 30 for row in ROWS], "numerical"),
        ("last_login", [1_700_000_000 + row for row in ROWS], "numerical"),
        ("category", ["books", "toys", "food", "garden", "toys"], "categorical"),
        ("nom", WORDS, "text"),
        ("status", [row % 4 for row in ROWS], "categorical"),
        ("open", [row % 2 for row in ROWS], "categorical"),
        ("region_code", [100 + row % 20 for row in ROWS], "categorical"),
        ("city", WORDS, "categorical"),
        ("mobile", ["yes please"[: 3 + row % 2] for row in ROWS], "categorical"),
        ("email_status", WORDS[:6] * 20, "categorical"),
        ("month", ["April", "May", "June", "July", "March", "October"] * 20, "categorical"),
        ("session_id", [row // 2 for row in ROWS], "id"),
        ("address_id", [row * 3 for row in ROWS], "id"),
        ("patient", [row // 4 for row in ROWS], "id"),
        ("x", [f"INV-{row:05}" for row in ROWS], "id"),
        ("x", [str(uuid.UUID(int=row % 4)) for row in ROWS], "id"),
        ("x", [f"we rang twice and nobody came to {word}" for word in WORDS], "text"),
        ("x", [b"\x00\x01"] * 120, "text"),
        ("x", [[row] for row in ROWS], "json"),
        ("x", [{"a": row} for row in ROWS], "json"),
        ("x", [f'{{"a": {row}}}' for row in ROWS], "json"),
        ("x", [f"2024-01-{1 + row % 28:02}" for row in ROWS], "datetime"),
        ("x", [row % 2 == 0 for row in ROWS], "boolean"),
        ("zip", [10_000 + row % 9 for row in ROWS], "pii"),
        ("tax_id", [10**8 + row for row in ROWS], "pii"),
    ],
)
def test_kinds(name, values, expected):
    assert kind(name, values) == expected


@pytest.mark.parametrize("name", PERSONAL_NAMES.split())
def test_personal_data_is_known_by_name(name):
    assert kind(name, WORDS) == "pii"


@pytest.mark.parametrize(
    "what", ["name", "first_name", "email", "phone_number", "ipv4", "ipv6", "iban", "credit_card_number", "ssn"]
)
def test_personal_data_is_known_by_values(what):
    fake = Faker()
    fake.seed_instance(0)
    assert kind("x", [getattr(fake, what)() for _ in ROWS]) == "pii"


def test_a_bare_name_is_personal_only_for_individuals():
    assert (kind("name", WORDS, "patients"), kind("name", WORDS, "products")) == ("pii", "text")
    assert detected({"dossiers": {"nom": WORDS, "prénom": WORDS}})["dossiers"].columns["nom"] == "pii"


def test_handles_and_titled_surnames_are_personal():
    assert (kind("handle", WORDS, "users"), kind("handle", WORDS, "products")) == ("pii", "text")
    assert kind("x", [f"Dr. {word.title()}" for word in WORDS]) == "pii"


def test_json_by_its_type():
    schema = pa.schema([pa.field("x", pa.string(), metadata={"tablekin.json": "1"})])
    assert detected({"t": pa.table({"x": ["{}"] * 50}, schema)})["t"].columns == {"x": "json"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("rows", [0, 1, 60])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([2**64 - 1 - row for row in ROWS], pa.uint64()),
        pa.array([(-1) ** row * (2**63 - 1 - row) for row in ROWS]),
        pa.array([1e300 * row if row % 7 else np.inf for row in ROWS]),
        pa.array([decimal.Decimal(row) * 10**25 for row in ROWS], pa.decimal256(50)),
        pa.array(WORDS, pa.string_view()),
        pa.array(WORDS).dictionary_encode(),
        pa.array([""] * 120),
        pa.array([uuid.UUID(int=row).bytes for row in ROWS], pa.uuid()),
        pa.array([datetime.date(9999 - row, 1, 1) for row in ROWS]),
        pa.array(ROWS, pa.timestamp("ns", "Europe/Paris")),
        pa.array(ROWS, pa.duration("s")),
        pa.nulls(120),
    ],
    ids=lambda values: str(values.type),
)
def test_unusual_types_pass_through_under_any_name(values, rows):
    names = ["date", "id", "user_id", "email", "line"]
    tables = {"users": dict.fromkeys(names, values[:rows]), "events": dict.fromkeys(names[::2], values[: rows // 2])}
    typed, schema, profile = prepared(tables)
    assert list(schema.tables["users"].columns) == names
    assert f"# {rows} row{'s' * (rows != 1)}\n" in schema_yaml(schema, profile)
    assert np.isfinite(measure_associations(typed["users"], schema.tables["users"], OrderingSettings(), 0).matrix).all()


def long_tail(labels, rows=1200):
    weights = 1 / np.arange(3, len(labels) + 3)
    return np.random.default_rng(0).choice(labels, rows, p=weights / weights.sum()).tolist()


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ip_rating", ["IP67", "IP54"] * 60, "categorical"),
        ("ip_protection", ["IP67", "IP54"] * 60, "categorical"),
        ("zip_volume", [3000 + 7 * row for row in ROWS], "numerical"),
        ("mobile", ["Android phone", "Apple phone", "Feature phone", "No phone"] * 30, "categorical"),
        ("Street", ["Paved", "Gravel", "Cobbles", "Unmade"] * 30, "categorical"),
        ("login_result", ["success", "wrong password", "locked", "expired"] * 30, "categorical"),
        ("email_campaign", ["spring", "summer", "autumn", "winter"] * 30, "categorical"),
        ("zip_billing", [10_000 + row for row in ROWS], "pii"),
        ("plz", [8000 + row % 9 for row in ROWS], "pii"),
        ("phone_of_parent", [f"0171 55{row % 3}1234" for row in ROWS], "pii"),
        ("street", ["Long Acre", "Mill Close", "High Row"] * 40, "pii"),
        ("surname", ["Okonjo-Iweala", "Nguyen", "Mensah"] * 40, "pii"),
    ],
)
def test_a_name_makes_personal_data_only_of_values_that_fit_it(name, values, expected):
    assert kind(name, values) == expected


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("term", "PAIN IN {} AND IN THE REST OF THE ARM".format, "categorical"),
        ("description", "Fracture of bone {}".format, "categorical"),
        ("icd9", lambda number: 140 + number * 2.3, "categorical"),
        ("diag_1", lambda number: 140 + number, "categorical"),
        ("price", lambda number: 140 + number * 2.3, "numerical"),
        ("num_diagnoses", int, "numerical"),
    ],
)
def test_codes_with_a_long_tail_are_labels(name, write, expected):
    assert kind(name, long_tail(list(map(write, range(400))))) == expected


@pytest.mark.parametrize("write", ["reader{}@mail.test".format, "+1 212 867 {:04}".format])
@pytest.mark.parametrize("known", [300, 220])
def test_tables_join_by_a_contact(write, known):
    people = {"id": range(known), "reach_at": list(map(write, range(known)))}
    orders = {"id": range(900), "buyer": list(map(write, np.random.default_rng(0).integers(300, size=900)))}
    [key] = detected({"contacts": people, "orders": orders})["orders"].foreign_keys
    assert (key.columns, key.parent_columns, key.enforced) == (("buyer",), ("reach_at",), known == 300)


def test_a_second_address_of_the_same_person_is_no_key():
    emails = [f"reader{row}@mail.test" for row in ROWS]
    people = {"id": ROWS, "email": emails, "billing_email": [*emails[:80], *[None] * 40]}
    assert not detected({"contacts": people})["contacts"].foreign_keys


@pytest.mark.parametrize("strays", [0, 300])
def test_an_id_that_keeps_to_one_family_is_its_entity(strays):
    visits = np.arange(400).repeat(3)
    patients = np.r_[np.arange(strays) % 100, visits[strays:] // 4]
    days = np.datetime64("2022-01-01") + visits * 37 % 365
    findings = {"patient_id": patients, "encounter_id": [f"V{each}" for each in visits], "day": days}
    found = detected({"patients": {"patient_id": range(100)}, "findings": findings})["findings"]
    assert (found.entity, found.sort_by) == (() if strays else ("encounter_id",), ("day",))
