"""What follows from a row's place in its family, and from its owner's other tables. The networks hardly train."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin

ORDERS = {"orders": {"primary_key": ["id"]}}


def days(counts):
    return pd.to_timedelta(np.asarray(counts), "D")


def fit(real, schema=None):
    return tablekin.fit(real, schema={"tables": schema or {}}, params={"training.steps": 3})


def orders(count):
    return pd.DataFrame({"id": range(count), "channel": np.resize(["web", "shop", "app"], count)})


def test_a_history_makes_only_the_changes_of_state_that_real_ones_do():
    rng, states = np.random.default_rng(0), np.array(["open", "assigned", "waiting", "solved", "checked", "closed"])
    history = pd.DataFrame({"order": np.arange(1000).repeat(8), "step": np.tile(range(8), 1000)})
    history["state"] = states[rng.integers(1, 3, 8000).cumsum() % 6]
    real = {"orders": orders(1000), "history": history}
    schema = ORDERS | {"history": child_of("orders", "order", primary_key=["order", "step"], sort_by=["step"])}
    ours, theirs = (
        (each["history"].groupby("order")["state"].shift() + " to " + each["history"]["state"]).dropna()
        for each in (fit(real, schema).sample(), real)
    )
    assert ours.isin(theirs).all()


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    paid = pd.Timestamp("2020-01-01") + days(rng.integers(1000, size=500))
    payments = pd.DataFrame({"order": range(500), "paid": paid})
    scans = pd.DataFrame({"order": np.arange(500).repeat(3)})
    scans["scanned"] = paid.repeat(3) + days(rng.integers(1, 4, (500, 3)).cumsum(1).ravel())
    reviews = pd.DataFrame({"order": range(500), "written": scans["scanned"][2::3].to_numpy()})
    reviews["written"] += days(rng.integers(1, 20, 500))
    schema = ORDERS | {
        "payments": child_of("orders", "order", primary_key=["order"]),
        "scans": child_of("orders", "order", primary_key=[], sort_by=["scanned"]),
        "reviews": child_of("orders", "order", primary_key=["order"]),
    }
    return fit({"orders": orders(500), "payments": payments, "scans": scans, "reviews": reviews}, schema)


@pytest.mark.parametrize("options", [{}, {"where": {"orders": "channel = 'web'"}}])
def test_the_tables_of_an_order_follow_each_other_in_time(shop, options):
    made = shop.sample(**options)
    scans = made["scans"].groupby("order")["scanned"].agg(["min", "max"])
    joined = made["payments"].merge(made["reviews"]).join(scans, on="order")
    assert len(joined) > 100
    assert (joined["min"] - joined["paid"]).dt.days.between(1, 6).mean() > 0.95
    assert (joined["written"] - joined["max"]).dt.days.between(1, 40).mean() > 0.95


def test_a_date_that_most_rows_take_from_a_sibling_has_its_rules_in_the_others():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(300), "born": pd.Timestamp("1950-01-01") + days(rng.integers(20_000, size=300))})
    plans = pd.DataFrame({"person": np.arange(300).repeat(4)})
    plans["start"] = people["born"].to_numpy().repeat(4) + days(rng.integers(1, 5000, 1200))
    others = pd.DataFrame({"person": np.arange(300).repeat(2)})
    others["start"] = people["born"].to_numpy().repeat(2) + days(rng.integers(1, 5000, 600))
    conditions = pd.concat([plans, others], ignore_index=True)
    conditions["reason"] = np.where((conditions["start"].dt.year > 1990) & (rng.random(1800) < 0.5), "new", "old")
    conditions = conditions[conditions["person"] % 10 > 0]
    child = child_of("people", "person", primary_key=[], sort_by=["start"])
    schema = {"people": {"primary_key": ["id"]}, "plans": child, "conditions": child}
    real = {"people": people, "plans": plans, "conditions": conditions}
    assert planned(real, schema)[0].parts["conditions"].anchor
    rows = (made := fit(real, schema).sample())["conditions"].merge(made["people"], left_on="person", right_on="id")
    assert (rows["start"] >= rows["born"]).all()
    assert (rows["start"].dt.year < 1988)[rows["reason"] == "new"].mean() < 0.01


def test_columns_that_few_rows_have_keep_their_order():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"amount": rng.uniform(10, 100, 12_000).round(2)})
    real["refunded"] = (real["amount"] * rng.uniform(0.3, 1, 12_000)).round(2).where(np.arange(12_000) % 60 == 0)
    made = fit({"orders": real}).sample()["orders"].dropna()
    assert len(made) > 100
    assert (made["refunded"] <= made["amount"]).all()


def test_periods_that_a_number_sorts_do_not_overlap():
    rng = np.random.default_rng(0)
    lengths, pauses = rng.integers(5, 200, (2, 300, 4))
    ends = rng.integers(1000, size=(300, 1)) + (lengths + pauses // 20).cumsum(1)
    leases = pd.DataFrame({"order": np.arange(300).repeat(4), "number": np.tile(range(4), 300)})
    leases["begins"], leases["ends"] = (
        pd.Timestamp("2015-01-01") + days(each.ravel()) for each in (ends - lengths, ends)
    )
    schema = ORDERS | {"leases": child_of("orders", "order", primary_key=["order", "number"], sort_by=["number"])}
    made = fit({"orders": orders(300), "leases": leases}, schema).sample()["leases"]
    assert (made["begins"] < made.groupby("order")["ends"].shift()).mean() < 0.01


def test_a_family_starts_before_an_event_that_its_later_rows_may_follow():
    rng = np.random.default_rng(0)
    sent = pd.Timestamp("2020-01-01") + days(rng.integers(1000, size=400))
    appeals = pd.DataFrame({"order": range(400), "lodged": sent + days(rng.integers(1, 60, 400))})
    notices = pd.DataFrame({"order": np.arange(400).repeat(2), "sent": sent.repeat(2)})
    notices["sent"] += days(np.tile([0, 1], 400) * rng.integers(1, 90, 800))
    schema = ORDERS | {
        "appeals": child_of("orders", "order", primary_key=["order"]),
        "notices": child_of("orders", "order", primary_key=[], sort_by=["sent"]),
    }
    made = fit({"orders": orders(400), "appeals": appeals, "notices": notices}, schema).sample()
    joined = made["appeals"].join(made["notices"].groupby("order")["sent"].min(), on="order")
    assert (joined["sent"] > joined["lodged"]).mean() < 0.01
