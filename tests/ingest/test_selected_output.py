"""A selection from source to output."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import tablekin

LINES = "Order Lines"
PARAMS = {
    "ingest.where.customers": "age >= 25 AND email <> 'real.person7@shop.example'",
    "ingest.drop": {LINES: "gift"},
    "ingest.derive.customers": {
        "band": "CASE WHEN age >= 50 THEN 'older' ELSE 'younger' END",
        "shout": "upper(email)",
        "orders": f'COUNT("{LINES}")',
        "spent": f'SUM("{LINES}".amount)',
        "least": f'MIN("{LINES}".amount)',
        "usual": f'round(AVG("{LINES}".amount), 1)',
        "active": f'COUNT("{LINES}") FILTER (WHERE amount > 30) > 0',
    },
    "ingest.derive": {LINES: {"per_year": "round(amount / customers.age, 2)", "cents": "amount * 100"}},
    "training.steps": 3,
}


@pytest.fixture(scope="module")
def model(shop_folder):
    return tablekin.fit(shop_folder, params=PARAMS)


def test_derived_columns_obey_their_expressions(model):
    made = model.sample(scale=3)
    customers, lines = made["customers"].set_index("id"), made[LINES]
    assert list(lines) == ["id", "customer", "amount", "per_year", "cents"]
    assert customers.age.min() >= 25
    assert ((customers.band == "older") == (customers.age >= 50)).all()
    assert (customers.shout == customers.email.str.upper()).all()
    assert (customers.orders == lines.customer.value_counts().reindex(customers.index, fill_value=0)).all()
    amounts = lines.groupby("customer").amount.agg(["sum", "min", "max", "mean"]).reindex(customers.index)
    np.testing.assert_allclose(customers[["spent", "least"]], amounts[["sum", "min"]])
    np.testing.assert_allclose(customers.usual, amounts["mean"], atol=0.0501)
    assert (customers.active == (amounts["max"] > 30)).all()
    assert (lines.cents == (lines.amount * 100).round()).all()
    assert (lines.per_year - lines.amount / lines.customer.map(customers.age)).abs().max() < 0.00501


def test_neither_model_nor_report_quotes_a_filter(model, shop_folder, tmp_path):
    model.save(tmp_path / "model")
    params = {name: value for name, value in PARAMS.items() if name.startswith("ingest")}
    params |= {"ingest.fraction": 0.6, "ingest.holdout_fraction": "0.6:1", "evaluation.full": False}
    made = model.sample()
    made["customers"]["shout"] = made["customers"].email
    scores = tablekin.evaluate(shop_folder, made, params=params).to_dict()
    assert [fault["detail"] for fault in scores["faults"]] == ['"shout" = (upper(email))']
    assert 15 < scores["privacy"]["subjects"]["customers"] < 40
    assert "person7" not in json.dumps(scores)
    assert not any(b"person7" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_holdout_from_the_source_may_not_overlap(shop_folder, tablekin_command, tmp_path, no_training):
    overlapping = "ingest.fraction=0.7,ingest.holdout_fraction=0.6:1"
    result = tablekin_command("run", shop_folder, "--output", tmp_path / "out", "--params", overlapping, status=2)
    assert "would share subjects" in result.output


def test_a_databases_definition_loses_and_gains_columns(tablekin_command, tmp_path):
    with closing(sqlite3.connect(tmp_path / "real.sqlite")) as source, source:
        source.execute(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, a SMALLINT NOT NULL CHECK (a > 0), "
            "secret TEXT NOT NULL UNIQUE CHECK (length(secret) > 1))"
        )
        source.execute("CREATE INDEX lowered ON t (lower(secret))")
        source.executemany("INSERT INTO t VALUES (?, ?, ?)", [(i, i % 4 + 1, f"s{i}") for i in range(40)])
    params = "ingest.drop=secret,ingest.derive.half=a / 2,ingest.where=a IN (1, 3),training.steps=2"
    tablekin_command("run", tmp_path / "real.sqlite", "--output", tmp_path / "fake.sqlite", "--params", params)
    with closing(sqlite3.connect(tmp_path / "fake.sqlite")) as output:
        rows = pd.read_sql("SELECT * FROM t", output)
        [(statement,)] = output.execute("SELECT sql FROM sqlite_master").fetchall()
    assert list(rows) == ["id", "a", "half"]
    assert len(rows) == 20
    assert (rows.half == rows.a / 2).all()
    assert "SMALLINT NOT NULL" in statement
    assert "a > 0" in statement
