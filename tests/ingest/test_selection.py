"""Filters, fractions, dropped columns and derived ones, as ingest applies them."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
import yaml
from in_pieces import both_ways
from ingest.detect import prepared

from tablekin import ingest
from tablekin.errors import TablekinError
from tablekin.evaluation import check_validity
from tablekin.parameters import ReadSettings, parse_assignments, resolve


def key(column, parent):
    return {"columns": column, "parent": parent}


def table(*keys, **more):
    return {"primary_key": "id", "foreign_keys": list(keys), **more}


FIRM = {
    "units": {"id": [1, 2, 3], "head": [1, 3, None], "city": ["Oslo", "Rome", "Rome"]},
    "staff": {
        "id": [1, 2, 3, 4, 5],
        "unit": [1, 1, 2, 2, 3],
        "boss": [None, 1, 1, 3, 3],
        "age": [60, 30, 45, None, 20],
        "hired": [dt.date(2020, 1, day) for day in (1, 11, 21, 21, 31)],
    },
    "tasks": {
        "id": [1, 2, 3, 4, 5],
        "owner": [1, 2, 3, 4, None],
        "helper": [3, None, 2, 5, 1],
        "hours": [1.5, 2, 3, 4, 5],
    },
}
FIRM_SCHEMA = {
    "units": table(key("head", "staff")),
    "staff": table(key("unit", "units"), key("boss", "staff")),
    "tasks": table(key("owner", "staff"), key("helper", "staff")),
}


def firm(schema=FIRM_SCHEMA, data=FIRM, **settings):
    tables, found, _ = prepared(data, schema, **settings)
    assert not check_validity(tables, tables, found)
    return {name: each.to_pydict() for name, each in tables.items()}


def ids(tables, name, column):
    return set(tables[name][column].to_pylist())


def test_rows_go_with_their_owner_and_optional_keys_are_emptied():
    left = firm(where={"staff": "age <> 45"})  # an unknown age does not meet it
    assert left["staff"]["id"] == [1, 2, 5]
    assert left["staff"]["boss"] == [None, 1, None]
    assert left["units"]["head"] == [1, None, None]
    assert (left["tasks"]["id"], left["tasks"]["helper"]) == ([1, 2, 5], [None, None, 1])


def test_a_filter_carries_down_through_several_levels():
    left = firm(where={"units": "city = 'Rome'"})
    assert (left["staff"]["id"], left["tasks"]["id"]) == ([3, 4, 5], [3, 4, 5])


def test_required_keys_in_a_cycle_take_their_rows_along():
    data = FIRM | {"units": FIRM["units"] | {"head": [1, 3, 4]}}
    left = firm(data=data, where={"staff": "id <> 3"})
    assert (left["units"]["id"], left["staff"]["id"]) == ([1], [1, 2])


def test_filters_read_parents_children_and_dropped_and_derived_columns():
    assert firm(where={"tasks": "owner.units.city = 'Oslo'"})["tasks"]["id"] == [1, 2]
    assert firm(where={"units": "COUNT(staff) = 1"})["units"]["id"] == [3]
    left = firm(where={"staff": "twice > 80"}, derive={"staff": {"twice": "age * 2"}}, drop={"staff": "age"})
    assert (left["staff"]["twice"], "age" in left["staff"]) == ([120, 90], False)


def test_the_files_filter_and_the_parameters_filter_both_hold():
    schema = FIRM_SCHEMA | {"staff": FIRM_SCHEMA["staff"] | {"where": "age > 25"}}
    assert firm(schema, where={"staff": "age < 50"})["staff"]["id"] == [2, 3]


def test_a_filter_can_remove_faulty_rows_and_faults_keep_their_row_numbers():
    data = {"a": {"id": [1, 1, 2, 2], "old": [True, False, False, False]}, "b": {"id": [1, 2], "to": [1, 2]}}
    schema = {"a": table(), "b": table(key("to", "a"))}
    assert firm(schema, data, where={"a": "id = 1 AND NOT old"})["b"]["id"] == [1]
    with pytest.raises(TablekinError, match=r"repeat of the primary key .* \(row 4\)"):
        firm(schema, data, where={"a": "NOT old"})


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("age + 1", [61, 31, 46, None, 21]),
        ("age / 4", [15, 7.5, 11.25, None, 5]),
        ("age >= 45", [True, False, True, None, False]),
        ("CASE WHEN age > 40 THEN 'old' WHEN age > 25 THEN 'mid' END", ["old", "mid", "old", None, None]),
        ("upper(units.city) || '!'", ["OSLO!", "OSLO!", "ROME!", "ROME!", "ROME!"]),
        ("boss.age", [None, 60, 60, 45, 45]),
        ("hired - DATE '2020-01-01'", [0, 10, 20, 20, 30]),
        ("hired + INTERVAL 1 MONTH", [dt.date(2020, 2, day) for day in (1, 11, 21, 21, 29)]),
        ("SUM(tasks.hours) FILTER (WHERE owner IS NOT NULL)", [1.5, 2, 3, 4, None]),
        ("'x'", ["x"] * 5),
    ],
)
def test_derived_values(sql, values):
    derived = firm(derive={"staff": {"new": sql}})["staff"]["new"]
    assert derived == values
    assert type(derived[1]) is type(values[1]) or any(isinstance(value, float) for value in values)


def test_derived_columns_read_each_other_and_only_the_selected_rows():
    derive = {"units": {"pay": "SUM(staff.pay)"}, "staff": {"pay": "base + 1", "base": "age * 2"}}
    assert firm(derive=derive, where={"staff": "age < 50"})["units"]["pay"] == [61, 91, 41]


def test_a_dropped_column_takes_its_keys_and_rules_along_and_is_not_read(caplog):
    data = FIRM | {"tasks": FIRM["tasks"] | {"due": ["01/02/2024"] * 5}}
    schema = FIRM_SCHEMA | {"tasks": FIRM_SCHEMA["tasks"] | {"rules": ["helper.age > 0", "hours > 0"]}}
    tables, found, _ = prepared(data, schema, drop={"tasks": "id,due", "staff": ["age", "boss"]})
    assert tables["tasks"].column_names == ["owner", "helper", "hours"]
    assert (found.tables["tasks"].primary_key, found.tables["tasks"].rules) == ((), ("hours > 0",))
    assert len(found.tables["staff"].foreign_keys) == 1
    assert "`helper.age > 0` is not kept" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": {"staf": "age > 1"}}, "ingest.where.*Did you mean 'staff'"),
        ({"where": "age > 1"}, "several tables, so name one"),
        ({"where": {"staff": "agee > 1"}}, "Table 'staff', where: Unknown column 'agee'. Did you mean 'age'"),
        ({"where": {"staff": "age > 1; DROP TABLE staff"}}, "one expression"),
        ({"where": {"staff": "age + 1"}}, "not true or false"),
        ({"where": {"staff": "age > 99"}}, "leaves none of the 5 rows of table 'staff'"),
        ({"drop": {"staff": "id"}}, "column 'id' cannot be dropped, as table 'units' refers to it"),
        ({"drop": {"staff": "agee"}}, "Did you mean 'age'"),
        ({"drop": {"tasks": "id,owner,helper,hours"}}, "leaves no stored column"),
        ({"derive": {"staff": {"Age": "1"}}}, "has a column 'Age' already"),
        ({"derive": {"staff": {"a": "b + 1", "b": "a + 1"}}}, "derived column 'a': Unknown column 'b'"),
        ({"derive": {"staff": {"a": "b + 1", "b": "age +"}}}, "derived column 'b': It is not valid SQL"),
        ({"derive": {"staff": {"a": "b + 1", "b": "agee"}}}, "derived column 'b': Unknown column 'agee'"),
    ],
)
def test_bad_selections_are_refused(settings, message):
    with pytest.raises(TablekinError, match=message):
        firm(**settings)


@pytest.mark.parametrize("fraction", ["0", "2", "0.5:0.5", "half", "[0, 0.1, 0.2]"])
def test_bad_fractions_are_refused(fraction):
    with pytest.raises(TablekinError, match=r"range within 0 to 1"):
        resolve(parse_assignments(f"ingest.fraction={fraction}"))


def test_fractions_are_disjoint_whole_families_whatever_the_order(store):
    whole = prepared(store)[0]
    first, second = (prepared(store, fraction=fraction)[0] for fraction in (0.4, "0.4:1"))
    assert 15 <= len(first["Customer"]) <= 33
    for name, column in (("Customer", "CustomerId"), ("Invoice", "InvoiceId"), ("InvoiceLine", "InvoiceLineId")):
        assert ids(first, name, column) == ids(whole, name, column) - ids(second, name, column)
    assert first["Track"].equals(whole["Track"])
    backwards = store | {"Customer": {name: values[::-1] for name, values in store["Customer"].items()}}
    assert prepared(backwards, fraction=0.4)[0]["Invoice"].equals(first["Invoice"])
    assert prepared(store, fraction={"Invoice": 0.4})[0]["Invoice"].equals(first["Invoice"])


def test_rows_without_a_subject_are_divided_too():
    data = {"users": {"id": range(50)}, "visits": {"id": range(400), "user": [None, 1, None, 2] * 100}}
    schema = {"users": table(), "visits": table(key("user", "users"))}
    first, second = (prepared(data, schema, fraction=fraction)[0] for fraction in (0.5, [0.5, 1]))
    assert 70 < first["visits"]["user"].null_count == 200 - second["visits"]["user"].null_count < 130


def test_a_table_that_only_the_subjects_lead_to_follows_them():
    data = {
        "clients": {"id": range(200)},
        "accounts": {"id": range(200)},
        "holdings": {"id": range(200), "client": range(200), "account": range(200)},
        "payments": {"id": range(600), "account": [*range(200)] * 3},
    }
    schema = {"holdings": table(key("account", "accounts"), key("client", "clients"))}
    left = prepared(data, schema | {"payments": table(key("account", "accounts"))}, fraction=0.25)[0]
    assert ids(left, "payments", "account") == ids(left, "accounts", "id") == ids(left, "clients", "id")
    assert 30 < len(left["clients"]) < 70


def test_a_fraction_survives_a_required_self_reference(caplog):
    data = {"staff": {"id": range(200), "boss": np.arange(200) // 50}}
    left = firm({"staff": table(key("boss", "staff"))}, data, fraction="0.5:0.75")
    assert 30 < len(left["staff"]["id"]) < 70
    assert "from outside the fraction" in caplog.text


SELECTION = {
    "where": {"Invoice": "InvoiceDate >= '2021-01-01'", "Track": "Bytes > 1000000"},
    "drop": {"Track": "Bytes", "Invoice": "InvoiceDate"},
    "derive": {"Invoice": {"items": "SUM(InvoiceLine.Quantity)", "year": "year(InvoiceDate)"}},
}


def test_the_printed_schema_selects_the_same(store):
    tables, schema, profile = prepared(store, fraction=0.5, **SELECTION)
    again, schema_again, _ = prepared(store, yaml.safe_load(ingest.schema_yaml(schema, profile))["tables"])
    assert (again, schema_again) == (tables, schema)


def test_a_large_database_is_selected_alike(store):
    whole, in_pieces = both_ways(lambda: prepared(store, fraction=0.9, **SELECTION)[:2], rows=800)
    assert whole == in_pieces


def test_a_holdout_gets_the_filters_and_columns_but_its_own_fraction(store):
    raw = {name: pa.table(columns) for name, columns in store.items()}
    real, schema, _ = prepared(store, fraction=0.5, **SELECTION)

    def holdout(tables, **settings):
        return ingest.select_holdout(tables, real, schema, ingest.IngestSettings(**settings), ReadSettings())

    assert holdout(raw) == prepared(store, **SELECTION)[0]
    assert holdout(raw, holdout_fraction="0.5:1") == prepared(store, fraction="0.5:1", **SELECTION)[0]
    with pytest.raises(TablekinError, match="'Track' of the holdout lacks column 'GenreId'"):
        holdout(raw | {"Track": raw["Track"].drop_columns("GenreId")})
    with pytest.raises(TablekinError, match="The holdout: Table 'Track', where: Unknown column 'Bytes'"):
        holdout(raw | {"Track": raw["Track"].drop_columns("Bytes")})
