import numpy as np
import pytest
from ingest.detect import detected, prepared

from tablekin.ingest import subject_rows


def test_the_subject_is_the_customer_and_not_the_staff(store):
    assert {name: table.subject for name, table in detected(store).items()} == {
        "Genre": "Genre",
        "Track": "Track",
        "Employee": "Employee",
        "Customer": "Customer",
        "Invoice": "Customer",
        "InvoiceLine": "Customer",
    }


@pytest.mark.parametrize(
    ("parent", "rows", "expected"), [("store", 45, "events"), ("store", 900, "store"), ("patient", 8, "patient")]
)
def test_a_small_parent_is_the_subject_only_if_it_holds_individuals(parent, rows, expected):
    tables = {parent: {"id": np.arange(rows)}, "events": {f"{parent}_id": np.arange(2000) % rows}}
    assert detected(tables)["events"].subject == expected


def test_a_visit_belongs_to_the_person_and_not_to_the_provider(rng):
    tables = {
        "provider": {"id": np.arange(60), "year_of_birth": rng.integers(1950, 1990, 60)},
        "person": {"id": np.arange(30)},
        "visit": {"provider_id": rng.integers(0, 60, 900), "person_id": rng.integers(0, 30, 900)},
    }
    visit = detected(tables)["visit"]
    assert (visit.subject, visit.foreign_keys[0].parent) == ("person", "person")


def test_stock_is_not_about_the_manager_of_its_store():
    tables = {
        "staff": {"staff_id": [1, 2], "store_id": [1, 2]},
        "store": {"store_id": [1, 2], "manager_staff_id": [1, 2]},
        "stock": {"store_id": [1, 2] * 50},
    }
    assert [table.subject for table in detected(tables).values()] == ["staff", "store", "stock"]


def test_subjects_are_positions_in_the_subject_table(store):
    tables, schema, _ = prepared(store)
    customers = store["Invoice"]["CustomerId"] - 1
    assert subject_rows(schema, tables, "Customer").tolist() == list(range(60))
    assert subject_rows(schema, tables, "Invoice").tolist() == customers.tolist()
    lines = customers[store["InvoiceLine"]["InvoiceId"] - 1]
    assert subject_rows(schema, tables, "InvoiceLine").tolist() == lines.tolist()


def test_a_declared_subject_is_followed_however_far(store):
    tables, schema, _ = prepared(store, {"InvoiceLine": {"subject": "Employee"}})
    assert set(subject_rows(schema, tables, "InvoiceLine")) == {1, 2}


def test_a_row_with_a_null_link_is_its_own_subject_and_that_of_its_children():
    tables, schema, _ = prepared(
        {
            "users": {"id": [7, 8]},
            "orders": {"id": [1, 2, 3], "user_id": [8, None, None]},
            "items": {"order_id": [1, 2, 2, None, None]},
        }
    )
    orders, items = (subject_rows(schema, tables, name).tolist() for name in ("orders", "items"))
    assert orders[0] == 1
    assert items[:3] == [orders[0], orders[1], orders[1]]
    assert len({0, *orders, *items}) == 6


@pytest.mark.parametrize(
    ("kinds", "expected"), [({}, [0, 1, 0, 3, 4]), ({"who": "categorical"}, [0, 1, 2, 3, 4])], ids=["ids", "labels"]
)
def test_an_entity_is_the_subject_unless_it_is_a_plain_label(kinds, expected):
    tables, schema, _ = prepared(
        {"t": {"who": ["x", "y", "x", None, None]}}, {"t": {"entity": "who", "columns": kinds}}
    )
    assert subject_rows(schema, tables, "t").tolist() == expected


def test_a_table_that_is_keyed_by_households_owns_their_purchases(rng):
    tables = {
        "demographics": {"household_id": np.arange(200), "kids": rng.integers(4, size=200)},
        "products": {"product_id": np.arange(900), "price": rng.random(900)},
        "purchases": {"product_id": rng.integers(900, size=3000), "household_id": rng.integers(200, size=3000)},
    }
    purchases = detected(tables)["purchases"]
    assert (purchases.subject, purchases.foreign_keys[0].parent) == ("demographics", "demographics")


def test_the_owner_is_the_parent_that_the_key_counts_within(rng):
    calls = {"trip_id": np.arange(2000) // 10, "stop_sequence": np.arange(2000) % 10 + 1}
    tables = {
        "stops": {"stop_id": np.arange(300)},
        "trips": {"trip_id": np.arange(200)},
        "stop_times": calls | {"stop_id": rng.integers(300, size=2000)},
    }
    found = detected(tables)["stop_times"]
    assert (found.foreign_keys[0].parent, found.sort_by) == ("trips", ("stop_sequence",))


@pytest.mark.parametrize(("is_one_per_film", "entity"), [(False, ("user_id",)), (True, ())])
def test_people_with_no_table_own_their_rows_unless_each_parent_has_one(rng, is_one_per_film, entity):
    films = rng.integers(300, size=2000)
    users = films % 80 if is_one_per_film else rng.integers(80, size=2000)
    tables = {"films": {"film_id": np.arange(300)}, "ratings": {"film_id": films, "user_id": users}}
    assert detected(tables)["ratings"].entity == entity


@pytest.mark.parametrize(("customers", "kind"), [(1000, "categorical"), (30, "pii")])
def test_a_postal_code_is_learned_only_if_crowds_share_it(rng, customers, kind):
    buyers = rng.integers(customers, size=3000)
    orders = {"customer_id": buyers, "postal_code": (94_100 + buyers % 15).astype(str)}
    tables = {"customers": {"customer_id": np.arange(customers)}, "orders": orders}
    assert detected(tables)["orders"].columns["postal_code"] == kind
