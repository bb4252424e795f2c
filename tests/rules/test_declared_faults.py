"""A rule that cannot hold is reported before training."""

import logging
import sqlite3

import numpy as np
import pandas as pd
import pytest
from stages import child_of, examples_of, planned

import tablekin
from tablekin.errors import TablekinError

SIZE = 120


def make_tables():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": np.arange(SIZE), "age": rng.integers(20, 60, SIZE)})
    people["email"] = [f"secret{number}@corp.example" for number in range(SIZE)]
    people["backup"] = "old." + people["email"]
    people["tier"] = rng.choice(["gold", "basic"], SIZE)
    people["code"] = [f"{number:0{5 if tier == 'gold' else 7}}X" for number, tier in enumerate(people["tier"])]
    orders = pd.DataFrame({"person": np.repeat(people["id"].to_numpy(), 2), "low": rng.integers(0, 50, 2 * SIZE)})
    orders["high"] = orders["low"] + rng.integers(1, 9, len(orders))
    orders.loc[[4, 17], "high"] = -4321
    people["total"] = orders.groupby("person")["low"].sum()
    return {"people": people, "orders": orders}


def refusal(people=(), orders=()):
    kinds = {"id": "id", "email": "pii", "backup": "pii", "code": "id"}
    schema = {
        "people": {"primary_key": ["id"], "columns": kinds, "rules": list(people)},
        "orders": child_of("people", "person", rules=list(orders)),
    }
    with pytest.raises(TablekinError) as error:
        examples_of(make_tables(), schema)
    return str(error.value)


def test_a_misspelt_column_gets_the_nearest_name(no_training):
    with pytest.raises(TablekinError, match=r"`agee > 0` of table 'people' cannot be read.*Did you mean 'age'"):
        tablekin.fit(make_tables(), schema={"tables": {"people": {"rules": ["agee > 0"]}}})


def test_a_rule_that_the_source_breaks_is_told_by_row_numbers_and_no_values():
    message = refusal(orders=["low < high"])
    assert "`low < high`" in message
    assert "2 of 240 rows (counting from 1: 5, 18)" in message
    assert "4321" not in message


@pytest.mark.parametrize(
    ("people", "orders"),
    [
        (["age >= 20", "age < 20"], []),
        (["tier IN ('gold', 'basic')", "tier LIKE 'plat%'"], []),
        (["COUNT(orders) >= 2", "COUNT(orders) <= 1"], []),
        (["age >= 20"], ["low >= 0", "people.age + low < 10"]),
        ([], ["low < high", "high + 1 < 2 * people.age", "2 * people.age <= low"]),
        (["age BETWEEN 60 AND 20"], []),
    ],
)
def test_rules_that_contradict_each_other_are_all_named(people, orders):
    message = refusal([*people, "total >= 0"], orders)
    assert "contradicts" in message
    assert all(f"`{rule}`" in message for rule in (*people, *orders))
    assert "total" not in message


@pytest.mark.parametrize(
    ("people", "orders", "reason"),
    [
        (["right(email, 7) = 'example'"], [], "'email' are made up"),
        (["email <> backup"], [], "can only be tested on their own"),
        (["length(code) = CASE WHEN tier = 'gold' THEN 6 ELSE 8 END"], [], "can only be tested on their own"),
        (["(tier = 'gold') = (length(code) = 6)"], [], "different made-up values in different rows"),
        (["age::TEXT LIKE '__'"], [], "as text"),
        (["COUNT(orders) <> 3"], [], "but no more"),
        (["AVG(orders.low) < 99"], [], "only as a column's value"),
        (["SUM(orders.low) < COUNT(orders) * 99"], [], "several sums"),
        (["total = SUM(orders.low)"], ["low <= people.total"], "only known once its children are drawn"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_never_ignored(people, orders, reason):
    message = refusal(people, orders)
    assert "cannot be kept" in message
    assert reason in message
    assert all(rule in message for rule in (*people, *orders))


def test_the_checks_of_a_database_only_warn(tmp_path, caplog):
    with sqlite3.connect(tmp_path / "real.sqlite") as source:
        source.execute("PRAGMA ignore_check_constraints = ON")
        source.execute("CREATE TABLE t (n INTEGER CHECK (n > 0), email TEXT CHECK (substr(email, -7) = 'example'))")
        source.executemany("INSERT INTO t VALUES (?, ?)", [(n % 30, f"secret{n}@corp.example") for n in range(60)])
    with caplog.at_level(logging.WARNING):
        made = tablekin.fit(tmp_path / "real.sqlite", params={"training.steps": 2}).sample()
    broken, unkept = (record.getMessage() for record in caplog.records if "CHECK" in record.getMessage())
    assert '"n" > 0' in broken
    assert "2 of 60 rows" in broken
    assert "example" in unkept
    assert len(made["t"]) == 60


def test_a_rule_that_tests_nothing_is_pointed_out(caplog):
    planned({"people": make_tables()["people"]}, {"people": {"rules": ["tier = 3", "age > 3"]}})
    assert [text.split("`")[1] for text in caplog.messages if "unknown in every" in text] == ["tier = 3"]


@pytest.mark.parametrize("last", ["agee > 0", "age > 30", "age >", f"AGE_OF({'age + ' * 80}1) > 0"])
def test_the_reason_is_not_lost_behind_a_long_rule(last):
    rule = f"age NOT IN ({', '.join(map(str, range(1000, 1300)))}) AND {last}"
    with pytest.raises(
        TablekinError, match=r"The rule `age NOT IN \(1000, .* \[\.\.\.\] .*` of table 'people'"
    ) as raised:
        planned(make_tables(), {"people": {"rules": [rule]}})
    assert len(str(raised.value)) < 600
