"""Columns that a business derives: totals upon totals, ages, bands, ledgers and periods."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin

CUSTOMERS, ORDERS, TERMS = 200, 500, 3
SCHEMA = {
    "customers": {"primary_key": ["id"]},
    "orders": child_of("customers", "customer", primary_key=["id"], sort_by=["placed"]),
    "lines": child_of("orders", "order", primary_key=[], sort_by=[]),
    "terms": child_of("customers", "customer", primary_key=[], sort_by=["start"]),
}


def days(counts):
    return pd.to_timedelta(counts, "D")


def age(born):
    return 2024 - born.dt.year - (born.dt.month > 6)


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(
        {"id": range(CUSTOMERS), "born": pd.Timestamp("1950") + days(rng.integers(0, 18_000, CUSTOMERS))}
    )
    customers["age"] = age(customers["born"])
    customers["group"] = np.where(customers["age"] < 40, "young", "old")
    orders = pd.DataFrame({"id": range(ORDERS), "customer": rng.integers(0, CUSTOMERS, ORDERS)})
    orders["placed"] = pd.Timestamp("2022") + pd.to_timedelta(rng.integers(0, 10**6, ORDERS), "min")
    orders["shipped"] = orders["placed"].dt.normalize() + days(rng.integers(0, 5, ORDERS))
    lines = pd.DataFrame({"order": np.repeat(orders["id"].to_numpy(), rng.integers(1, 4, ORDERS))})
    lines["price"], lines["quantity"] = rng.lognormal(2, 1, len(lines)).round(2), rng.integers(1, 9, len(lines))
    lines["percent"] = rng.choice([5, 10, 50], len(lines))
    lines["amount"] = (lines["price"] * lines["quantity"] * (1 - lines["percent"] / 100)).round(2)  # halves go to even
    orders["net"] = lines.groupby("order")["amount"].sum().round(2)
    orders["tax"] = (orders["net"] * 0.19).round(2)
    orders["voucher"] = (orders["net"].clip(upper=30) * rng.random(ORDERS)).round(2)
    orders["total"] = (orders["net"] + orders["tax"] - orders["voucher"]).round(2)
    customers["spent"] = orders.groupby("customer")["total"].sum().round(2)
    customers["latest"] = orders.groupby("customer")["placed"].max()
    terms = pd.DataFrame({"customer": np.repeat(range(CUSTOMERS), TERMS)})
    ends = rng.integers(20, 200, (CUSTOMERS, TERMS + 1)).cumsum(1)
    terms["start"], terms["end"] = (pd.Timestamp("2021") + days(each.ravel()) for each in (ends[:, :-1], ends[:, 1:]))
    terms["end"] = terms["end"].where(terms.duplicated("customer", keep="last"))
    terms["credit"], terms["debit"] = rng.integers(0, 900, (2, len(terms)))
    terms["balance"] = (terms["credit"] - terms["debit"]).groupby(terms["customer"]).cumsum()
    terms["mileage"] = rng.integers(1, 5000, (CUSTOMERS, TERMS)).cumsum(1).ravel()
    return {"customers": customers, "orders": orders, "lines": lines, "terms": terms}


@pytest.fixture(scope="module")
def fake(real):
    return tablekin.fit(real, schema={"tables": SCHEMA}, params={"training.steps": 5, "training.width": 32}).sample()


def test_formulas_follow_the_totals_that_they_read(fake):
    orders, lines = fake["orders"].set_index("id").sort_index(), fake["lines"]
    assert np.allclose(lines["amount"], lines["price"] * lines["quantity"] * (1 - lines["percent"] / 100), 0, 0.0051)
    assert np.allclose(orders["net"], lines.groupby("order")["amount"].sum())
    assert np.allclose(orders["tax"], 0.19 * orders["net"], 0, 0.0051)
    assert np.allclose(orders["total"], orders["net"] + orders["tax"] - orders["voucher"])
    assert orders["total"].min() >= 0


def test_aggregates_are_missing_without_children(fake):
    customers, orders = fake["customers"].set_index("id"), fake["orders"].groupby("customer")
    assert customers["spent"].isna().any()
    assert np.allclose(customers["spent"], orders["total"].sum().reindex(customers.index), equal_nan=True)
    assert customers["latest"].equals(orders["placed"].max().reindex(customers.index))


def test_a_date_follows_a_timestamp_from_the_same_day_on_and_soon(fake):
    assert set((fake["orders"]["shipped"] - fake["orders"]["placed"].dt.normalize()).dt.days) == set(range(5))


def test_an_age_follows_from_the_birthday_and_its_group_from_the_age(fake):
    customers = fake["customers"]
    assert (customers["age"] == age(customers["born"])).mean() > 0.98  # the day itself is known only roughly
    assert ((customers["group"] == "young") == (customers["age"] < 40)).all()


def test_periods_join_up_and_a_balance_moves_by_two_columns(fake):
    terms = fake["terms"]
    later = terms.duplicated("customer")
    assert (terms["start"] == terms["end"].shift())[later].all()
    assert (terms["balance"] == (terms["credit"] - terms["debit"]).groupby(terms["customer"]).cumsum()).all()


def test_a_reading_never_falls(fake):
    assert fake["terms"].groupby("customer")["mileage"].diff().min() >= 0


def test_a_dropped_formula_does_not_return_in_another_form():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 99, (300, 2)), columns=["a", "b"]).eval("c = a + b")
    rules = planned({"t": table})[0].discovered_rules["t"]
    (formula,) = (rule for rule in rules if " = " in rule)
    assert set(planned({"t": table}, {"t": {"ignore_rules": [formula]}})[0].discovered_rules["t"]) == set(rules) - {
        formula
    }


def test_an_owner_that_starts_after_the_last_row_has_no_children():
    rng = np.random.default_rng(0)
    accounts = pd.DataFrame({"id": range(300), "opened": pd.Timestamp("2020") + days(rng.integers(0, 1400, 300))})
    moves = pd.DataFrame({"account": np.repeat(accounts["id"].to_numpy(), 4)})
    moves["day"] = accounts["opened"].to_numpy().repeat(4) + days(np.tile([0, 7, 20, 50], 300))
    real = {"accounts": accounts, "moves": moves[moves["day"] < "2022"]}
    schema = {"accounts": {"primary_key": ["id"]}, "moves": child_of("accounts", "account", sort_by=["day"])}
    fake = tablekin.fit(real, schema={"tables": schema}, params={"training.steps": 5}).sample()
    assert fake["moves"]["day"].max() < pd.Timestamp("2022-03")


def test_a_declared_rule_on_a_total_costs_a_formula_and_not_the_sum(real, caplog):
    rules = planned(real, SCHEMA | {"orders": SCHEMA["orders"] | {"rules": ["total >= 0"]}})[0].discovered_rules
    assert {"net = SUM(lines.amount)", "total = net + tax - voucher"} <= set(rules["orders"])
    assert "`tax = ROUND(net * 0.19, 2)`, found in table 'orders', is not kept" in caplog.text


def test_a_holiday_follows_the_date_and_not_the_sales_that_show_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.Timestamp("2020") + days(rng.integers(0, 20, 400))})
    table["holiday"] = table["day"].dt.day.isin([1, 3, 6, 11, 17])
    table["sales"] = rng.integers(0, 500, 400) + 1000 * table["holiday"]
    rules = planned({"t": table})[0].discovered_rules["t"]
    assert [rule for rule in rules if "GIVES" in rule] == ["DATE(day) GIVES holiday"]


def test_a_frequent_copy_is_found_though_one_parent_has_many_of_the_rows():
    rng = np.random.default_rng(0)
    peaks = pd.DataFrame({"id": range(100), "height": rng.integers(6000, 8800, 100)})
    peak = np.where(rng.random(800) < 0.4, 0, rng.integers(100, size=800))
    reached = peaks["height"].to_numpy()[peak] - rng.integers(1, 900, 800) * (rng.random(800) < 0.4)
    frames = {"peaks": peaks, "trips": pd.DataFrame({"peak": peak, "reached": reached})}
    schema = {"peaks": {"primary_key": ["id"]}, "trips": child_of("peaks", "peak", primary_key=[], sort_by=[])}
    assert "OFTEN reached = peaks.height" in planned(frames, schema)[0].parts["trips"].rules


def test_parents_of_a_kind_that_never_has_children_get_none():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(400), "role": rng.choice(["batter", "bowler", "umpire"], 400)})
    players = people["id"][(people["role"] != "umpire") & (rng.random(400) < 0.7)]
    innings = pd.DataFrame({"player": players.repeat(rng.integers(1, 4, len(players)))}).reset_index(drop=True)
    innings["runs"] = rng.integers(100, size=len(innings))
    schema = {"people": {"primary_key": "id"}, "innings": child_of("people", "player", sort_by=[])}
    model = tablekin.fit(
        {"people": people, "innings": innings}, schema={"tables": schema}, params={"training.steps": 2}
    )
    made = model.sample(scale=5)
    roles = made["innings"]["player"].map(made["people"].set_index("id")["role"])
    assert set(roles) == {"batter", "bowler"}


def test_totals_of_counts_and_of_their_amounts_both_hold():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.integers(400, size=(600, 3)), columns=["plain", "gloss", "poster"])
    amounts = (counts * [4.99, 7.49, 8.12]).round(2).add_suffix(" amount")
    real = pd.concat([counts, amounts], axis=1).assign(sheets=counts.sum(axis=1), paid=amounts.sum(axis=1).round(2))
    made = tablekin.fit(real, params={"training.steps": 2}).sample()["table"]
    assert made["sheets"].equals(made[list(counts)].sum(axis=1))
    assert np.allclose(made["paid"], made[list(amounts)].sum(axis=1))


def test_a_factor_has_the_digits_that_the_column_needs_and_may_scale_a_square():
    rng = np.random.default_rng(0)
    plots = pd.DataFrame({"trees": rng.geometric(0.2, 400), "diameter": rng.uniform(1, 30, 400).round(1)})
    plots["per_acre"], plots["area"] = (plots["trees"] * 74.96528247).round(6), plots["diameter"] ** 2 * 0.005454
    drawn = tablekin.fit({"plots": plots}, params={"training.steps": 10}).sample()["plots"]
    assert np.allclose(drawn["per_acre"], drawn["trees"] * 74.96528247, rtol=0, atol=2e-6)
    assert np.allclose(drawn["area"], drawn["diameter"] ** 2 * 0.005454)
