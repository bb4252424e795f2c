import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest
from evaluation.shop import SCHEMA, failed, link, replaced, schema_of, score, shop

from tablekin import evaluation

REAL, OTHER = shop(1, 120), shop(2, 120)
ORDERS = len(OTHER["orders"])


def without(name, *columns):
    return {**OTHER, name: OTHER[name].drop_columns(list(columns))}


BROKEN = {
    "missing table": ({name: table for name, table in OTHER.items() if name != "customers"}, "customers", 0),
    "empty table": ({**OTHER, "lines": OTHER["lines"].slice(0, 0)}, "lines", 0),
    "missing column": (without("orders", "customer", "day", "shop"), "orders", 0),
    "type": (replaced(OTHER, "customers", age=["old"] * 120), "customers", 0),
    "missing values": (replaced(OTHER, "customers", age=[None] * 13 + [30] * 107), "customers", 13),
    "primary key": ({**OTHER, "products": OTHER["products"].take([*range(10), 0, 0])}, "products", 2),
    "unique": (replaced(OTHER, "customers", email=["a@example.com"] * 120), "customers", 119),
    "foreign key": (replaced(OTHER, "orders", customer=np.arange(ORDERS) + 500), "orders", ORDERS),
}


def test_valid_data_has_no_faults():
    assert evaluation.check_validity(REAL, OTHER, SCHEMA) == []


@pytest.mark.parametrize("kind", BROKEN)
def test_each_fault_is_a_finding_and_no_crash(kind):
    synthetic, table, rows = BROKEN[kind]
    scores = score(REAL, synthetic, holdout=shop(3, 120), target="orders.total")
    assert [(fault.kind, fault.table, fault.rows) for fault in scores.faults] == [(kind, table, rows)]
    topic = "fidelity" if kind == "empty table" else "validity"  # an empty table still loads
    assert topic in failed(scores)
    assert f"Failed on {topic}" in evaluation.render_report(scores)


def test_nothing_at_all_is_a_finding_too():
    scores = score(REAL, {}, target="age")
    assert [fault.kind for fault in scores.faults] == ["missing table"] * 4
    assert "Failed on validity" in evaluation.render_report(scores)


def test_harmless_differences_are_remarks_and_values_still_compare():
    orders = OTHER["orders"]
    other = replaced(
        OTHER,
        "orders",
        day=orders["day"].cast(pa.timestamp("ns")).combine_chunks(),
        shop=orders["shop"].combine_chunks().dictionary_encode(),
    )
    other |= {"notes": pa.table({"a": [1]}), "lines": OTHER["lines"].select([2, 1, 0])}
    scores = score(REAL, other)
    assert {fault.kind for fault in scores.faults} == {"type width", "extra table", "column order"}
    assert scores.passed
    assert scores.tables == score(REAL, OTHER).tables


def test_keys_of_another_type_still_link():
    other = replaced(OTHER, "customers", id=[f"c{number}" for number in range(120)])
    other = replaced(other, "orders", customer=[f"c{number}" for number in OTHER["orders"]["customer"].to_pylist()])
    scores = score(REAL, other)
    assert {fault.kind for fault in scores.faults} == {"type"}
    assert scores.relations == score(REAL, OTHER).relations


def test_composite_nullable_and_distinct_keys():
    schema = schema_of(
        teams={"primary_key": ["year", "id"], "columns": {"year": "numerical", "id": "id"}},
        games={
            "foreign_keys": [{"columns": ["year", "home"], "parent": "teams", "parent_columns": ["year", "id"]}],
            "distinct": [["home", "away"]],
            "unique": [["year", "away"]],
            "columns": {"year": "numerical", "home": "id", "away": "id"},
        },
    )
    teams = pa.table({"year": [1, 1, 2], "id": ["a", "b", "a"]})
    games = pa.table(
        {"year": [1, 2, 2, 2, 1], "home": ["a", "b", None, None, "b"], "away": ["a", "a", None, None, "c"]}
    )
    tables = {"teams": teams, "games": games}
    faults = evaluation.check_validity(tables, tables, schema)
    assert [(fault.kind, fault.rows) for fault in faults] == [("foreign key", 1), ("distinct", 1)]


def test_a_broken_rule_fails():
    schema = schema_of(parts={"rules": ["weight < 5"], "columns": {"weight": "numerical"}})
    real, synthetic = ({"parts": pa.table({"weight": np.arange(60) % limit})} for limit in (5, 6))
    assert "1 rule and 1 column checked, no faults" in evaluation.summary(score(real, real, schema))
    scores = score(real, synthetic, schema)
    assert [(fault.kind, fault.rows) for fault in scores.faults] == [("rule", 10)]
    assert "validity" in failed(scores)


def test_a_rule_that_was_not_checked_is_not_counted_as_kept():
    table = {"parts": pa.table({"weight": np.arange(50) % 5})}
    scores = score(table, table, schema_of(parts={"rules": ["no_such_column > 0"], "columns": {"weight": "numerical"}}))
    assert [fault.kind for fault in scores.faults] == ["unchecked rule"]
    assert "rule" not in evaluation.summary(scores)
    assert "was not checked" in evaluation.render_report(scores)


def odd_database(seed, size):
    random = np.random.default_rng(seed)
    whole = random.integers(0, 1_000, size)
    some = pa.array(random.integers(0, max(size, 1), size), mask=random.random(size) < 0.3)
    values = {
        "money": (pa.array([decimal.Decimal(int(each)) / 100 for each in whole], pa.decimal128(9, 2)), "numerical"),
        "huge": (pa.array(whole.astype(np.uint64) << np.uint64(54)), "numerical"),
        "infinite": (pa.array(np.where(whole < 200, np.inf, whole * 1e300)), "numerical"),
        "half": (pa.array(whole.astype(np.float16)), "numerical"),
        "wait": (pa.array(whole - 500, pa.duration("ms")), "numerical"),
        "clock": (pa.array((whole * 80).astype(np.int32), pa.time32("s")), "datetime"),
        "moment": (pa.array(whole * 10**15, pa.timestamp("ns", "Europe/Vienna")), "datetime"),
        "ancient": (pa.array([datetime.date(1 + 10 * int(each), 1, 1) for each in whole], pa.date64()), "datetime"),
        "label": (pa.array((whole % 3).astype(str), pa.string()).dictionary_encode(), "categorical"),
        "view": (pa.array((whole % 3).astype(str).tolist(), pa.string_view()), "categorical"),
        "constant": (pa.array(np.ones(size)), "numerical"),
        "nothing": (pa.nulls(size), "categorical"),
        "no number": (pa.nulls(size, pa.float64()), "numerical"),
        "blob": (pa.array([random.bytes(8) for _ in whole], pa.binary()), "text"),
        "list": (pa.array([[int(each)] for each in whole], pa.list_(pa.int64())), "text"),
        "phone": (pa.array(random.integers(10**9, 10**10, size)), "pii"),
    }
    ids = np.arange(size)
    tables = {
        "staff": pa.table({"id": ids, "boss": some, "unit": some} | {name: each for name, (each, _) in values.items()}),
        "units": pa.table({"id": ids, "head": some, "floor": whole % 5}),
        "pairs": pa.table({"a": ids, "b": ids}),
        "empty": pa.table({"staff": ids[:0], "x": whole[:0]}),
        "events": pa.table({"who": whole % 30, "at": whole, "x": random.random(size)}),
    }
    schema = schema_of(
        staff={
            "primary_key": ["id"],
            "foreign_keys": [link("unit", "units"), link("boss", "staff")],
            "sort_by": ["moment"],
            "columns": {"id": "id", "boss": "id", "unit": "id"} | {name: kind for name, (_, kind) in values.items()},
        },
        units={"foreign_keys": [link("head", "staff")], "columns": {"id": "id", "head": "id", "floor": "categorical"}},
        pairs={
            "foreign_keys": [link("a", "staff"), link("b", "units")],
            "subject": "staff",
            "columns": {"a": "id", "b": "id"},
        },
        empty={
            "foreign_keys": [link("staff", "staff")],
            "subject": "staff",
            "columns": {"staff": "id", "x": "numerical"},
        },
        events={"entity": ["who"], "sort_by": ["at"], "columns": {"who": "id", "at": "numerical", "x": "numerical"}},
    )
    return tables, schema


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [0, 1, 7, 400])
def test_odd_shapes_and_types_are_scored_and_drawn(size):
    (real, schema), (synthetic, _), (holdout, _) = (odd_database(seed, size) for seed in (1, 2, 3))
    scores = score(real, synthetic, schema, holdout, target="staff.money")
    assert failed(scores) <= ({"validity"} if size < 10 else set())
    assert "NaN" not in scores.model_dump_json()
    assert "nan" not in evaluation.render_report(scores)
