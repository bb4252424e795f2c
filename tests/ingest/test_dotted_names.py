"""Tables from several schemas of a database are named `schema.table`."""

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected, links
from stages import planned

from tablekin import parameters


def shop(schema, customers):
    rng = np.random.default_rng(0)
    lines = pd.DataFrame({"order_id": np.arange(1, 101).repeat(3), "line_no": [1, 2, 3] * 100})
    tables = {
        "customers": {"id": np.arange(1, customers + 1), "age": rng.integers(18, 80, customers)},
        "order_statuses": {"id": [1, 2], "name": ["open", "paid"]},
        "orders": {"id": np.arange(1, 101), "customer_id": rng.integers(1, 41, 100), "order_status_id": [1, 2] * 50},
        "lines": lines.assign(amount=rng.integers(1, 90, 300)),
        "returns": lines[::2],
        "schema_migrations": {"version": ["20240101", "20240202"]},
    }
    return {f"{schema}.{name}".lstrip("."): pd.DataFrame(table) for name, table in tables.items()}


def test_each_schema_is_read_as_it_would_be_alone():
    alone, both = detected(shop("", 40)), detected(shop("east", 40) | shop("west", 60))
    assert not alone["schema_migrations"].synthesize
    for name, table in both.items():
        schema, _, bare = name.partition(".")
        assert links(table) == [(*columns, f"{schema}.{parent}") for *columns, parent in links(alone[bare])]
        assert (table.primary_key, table.synthesize) == (alone[bare].primary_key, alone[bare].synthesize)
        assert table.subject == f"{schema}.{alone[bare].subject}"


def test_a_parent_is_found_in_another_schema():
    tables = {"crm.customers": shop("", 40)["customers"], "sales.orders": shop("", 40)["orders"]}
    assert links(detected(tables)["sales.orders"]) == [("customer_id", "crm.customers")]


@pytest.mark.parametrize("prefix", ["east.{}", '"east.{}"', "{}", "EAST.{}"])
def test_a_rule_names_a_table_with_or_without_its_schema(prefix):
    lines, customers = prefix.format("lines"), prefix.format("customers")
    rules = [f"COUNT({lines}) <= 3", f"SUM({lines}.amount) <= 300 + {customers}.age"]
    plan, _ = planned(shop("east", 40) | shop("west", 60), {"east.orders": {"rules": rules}})
    assert [count.text for count in plan.parts["east.lines"].owner.limits] == rules[:1]
    assert rules[1] in plan.parts["east.lines"].model_dump_json().replace('\\"', '"')


def test_a_dotted_parameter_names_such_a_table():
    given = "ingest.drop.sales.orders=x,ingest.derive.sales.orders.y=x + 1,ingest.derive.plain.y=1 + x"
    given += ",sampling.rows.sales.orders=5,sampling.weights.sales.orders.by=x,sampling.weights.sales.orders.shares.a=1"
    resolved = parameters.resolve(parameters.usable("run", parameters.parse_assignments(given)))
    assert resolved.ingest.drop == {"sales.orders": ("x",)}
    assert resolved.ingest.derive == {"sales.orders": {"y": "x + 1"}, "plain": {"y": "1 + x"}}
    assert resolved.sampling.rows == {"sales.orders": 5}
    assert resolved.sampling.weights["sales.orders"].shares == {"a": 1}


def test_options_name_such_tables(tablekin_command, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name, frame in shop("east", 40).items():
        frame.to_csv(source / f"{name}.csv", index=False)
    pd.DataFrame({"id": [7, 8, 9], "age": 30}).to_csv(tmp_path / "mine.csv", index=False)
    options = ["--tables", "east.customers,east.orders", "--given", f"east.customers={tmp_path / 'mine.csv'}"]
    options += ["--rows", "east.orders=12", "--params", "training.steps=5,ingest.drop.east.orders=order_status_id"]
    tablekin_command("run", source, "--output", tmp_path / "out", *options)
    orders = pd.read_csv(tmp_path / "out" / "east.orders.csv")
    assert orders.shape == (12, 2)
    assert orders.customer_id.isin([7, 8, 9]).all()
    options = ["--where", "east.orders: east.customers.age > 50", "--params", "training.steps=5"]
    tablekin_command("run", source, "--output", tmp_path / "old", "--tables", "east.customers,east.orders", *options)
    assert (pd.read_csv(tmp_path / "old" / "east.customers.csv").age > 50).all()
