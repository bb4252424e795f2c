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
        ("x", [[row] for row in ROWS], "text"),
        ("x", [{"a": row} for row in ROWS], "text"),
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


def test_json_is_text():
    schema = pa.schema([pa.field("x", pa.string(), metadata={"tablekin.json": "1"})])
    assert detected({"t": pa.table({"x": ["{}"] * 50}, schema)})["t"].columns == {"x": "text"}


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
