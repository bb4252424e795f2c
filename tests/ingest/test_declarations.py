import datetime

import pytest
from ingest.detect import detected, links, prepared

from tablekin.errors import TablekinError
from tablekin.ingest import IngestSettings, select_tables

TO_CUSTOMER = {"columns": "CustomerId", "parent": "Customer"}
REFUSED = {
    "Did you mean 'Invoice'": {"Invoise": {}},
    "sort_by.*Did you mean 'InvoiceDate'": {"Invoice": {"sort_by": "Invoice_Date"}},
    "foreign_keys.*Did you mean 'Customer'": {"Invoice": {"foreign_keys": TO_CUSTOMER | {"parent": "customers"}}},
    "Did you mean 'CustomerId'": {"Invoice": {"foreign_keys": TO_CUSTOMER | {"parent_columns": "CustId"}}},
    "not unique in the parent": {"Invoice": {"foreign_keys": TO_CUSTOMER | {"parent_columns": "SupportRepId"}}},
    "as many columns": {"Invoice": {"foreign_keys": TO_CUSTOMER | {"columns": ["CustomerId", "InvoiceId"]}}},
    "no primary key": {"Invoice": {"foreign_keys": TO_CUSTOMER}, "Customer": {"primary_key": []}},
    "cannot be compared": {"Customer": {"foreign_keys": {"columns": "Email", "parent": "Genre"}}},
    "holds dates": {"Invoice": {"distinct": ["InvoiceDate", "CustomerId"]}},
    "refers to itself": {"Customer": {"foreign_keys": TO_CUSTOMER}},
    "cannot refer to a synthesized one": {"Invoice": {"foreign_keys": TO_CUSTOMER, "synthesize": False}},
    "describes people": {"Employee": {"synthesize": False}},
    "its key 'GenreId' is personal": {"Genre": {"synthesize": False, "columns": {"GenreId": "pii"}}},
    "have no order": {"Customer": {"sort_by": "Email"}},
    "no foreign keys lead there": {"Track": {"subject": "Customer"}},
}


@pytest.mark.parametrize("message", REFUSED)
def test_misspellings_and_contradictions_are_refused(store, message):
    with pytest.raises(TablekinError, match=message):
        detected(store, REFUSED[message])


def test_lists_cannot_be_keys():
    with pytest.raises(TablekinError, match="'tags' holds lists"):
        detected({"t": {"tags": [[1], [2]]}}, {"t": {"primary_key": "tags"}})


def test_parent_columns_default_to_the_primary_key(store):
    invoice = detected(store, {"Invoice": {"foreign_keys": TO_CUSTOMER}})["Invoice"]
    assert invoice.foreign_keys[0].parent_columns == ("CustomerId",)


def test_a_column_that_is_referred_to_becomes_unique_and_lends_its_kind():
    tables = {"a": {"id": [1, 2], "mail": ["x@y.org", "z@y.org"]}, "b": {"to": ["x@y.org", "x@y.org"]}}
    key = {"columns": "to", "parent": "a", "parent_columns": "mail"}
    schema = detected(tables, {"b": {"foreign_keys": key, "columns": {"to": "categorical"}}})
    assert (schema["a"].unique, schema["b"].columns) == ((("mail",),), {"to": "pii"})


def test_a_child_is_read_as_its_parent_is():
    tables = {"a": {"day": [datetime.date(2023, 6, 1), datetime.date(2023, 6, 2)]}, "b": {"day": [20230601, 20230602]}}
    declared = {"a": {"primary_key": "day"}, "b": {"foreign_keys": {"columns": "day", "parent": "a"}}}
    typed, _, _ = prepared(tables, declared)
    assert typed["b"]["day"].to_pylist() == tables["a"]["day"]


def test_empty_lists_switch_detection_off(store):
    off = dict.fromkeys(("primary_key", "foreign_keys", "entity", "sort_by", "unique", "distinct"), ())
    schema = detected(store, {name: off | {"synthesize": True} for name in store})
    assert all(getattr(table, key) == () and table.synthesize for table in schema.values() for key in off)


def test_declared_kinds_stand_and_all_columns_get_one_in_table_order(store):
    columns = detected(store, {"Customer": {"columns": {"Email": "categorical"}}})["Customer"].columns
    assert list(columns.items()) == [("CustomerId", "id"), ("Email", "categorical"), ("SupportRepId", "id")]


def test_a_table_with_all_kinds_declared_gains_only_unmistakable_keys(store):
    kinds = {name: {"columns": table.columns} for name, table in detected(store).items()}
    schema = detected(store, kinds)
    assert links(schema["Invoice"]) == [("CustomerId", "Customer")]
    assert (links(schema["Customer"]), schema["Customer"].unique, schema["Genre"].synthesize) == ([], (), True)


def test_the_owner_is_chosen_among_a_databases_keys_but_a_files_order_stands(store):
    keys = [{"columns": "TrackId", "parent": "Track"}, {"columns": "InvoiceId", "parent": "Invoice"}]
    said = {"InvoiceLine": {"foreign_keys": keys}}
    assert detected(store, from_source=said)["InvoiceLine"].foreign_keys[0].parent == "Invoice"
    assert detected(store, declared=said)["InvoiceLine"].foreign_keys[0].parent == "Track"


def test_a_file_replaces_a_databases_keys_with_a_warning_and_adds_to_its_rules(store, caplog):
    from_source = {"Invoice": {"foreign_keys": TO_CUSTOMER, "rules": "a > 0"}}
    invoice = detected(store, {"Invoice": {"foreign_keys": [], "rules": "b > 0"}}, from_source)["Invoice"]
    assert (invoice.foreign_keys, invoice.rules) == ((), ("b > 0", "a > 0"))
    assert "leaves out the source's key ['CustomerId']" in caplog.text


def test_keys_to_tables_that_are_left_out_become_ids(store, caplog):
    declared = {
        "Customer": {"primary_key": "CustomerId"},
        "Invoice": {"foreign_keys": TO_CUSTOMER, "subject": "Customer"},
    }
    schema = detected(store, declared, exclude="Customer")
    assert "Customer" not in schema
    assert (links(schema["Invoice"]), schema["Invoice"].columns["CustomerId"]) == ([], "id")
    assert (schema["Invoice"].entity, schema["InvoiceLine"].subject) == (("CustomerId",), "Invoice")
    assert "'Customer' is left out" in caplog.text


def test_tables_are_selected_by_name():
    assert select_tables(["a", "b", "2020"], IngestSettings(tables="2020, a,b", exclude=["b"])) == ["a", "2020"]
    with pytest.raises(TablekinError, match="Did you mean 'orders'"):
        select_tables(["orders"], IngestSettings(exclude="order"))
    with pytest.raises(TablekinError, match="No table is left"):
        select_tables(["orders"], IngestSettings(exclude="orders"))
