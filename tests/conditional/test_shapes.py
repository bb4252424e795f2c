"""Steering where tables are tied row for row, point at themselves, or have children only now and then."""

import numpy as np
import pandas as pd
import pytest
from sampling.key_checks import link

import tablekin


@pytest.fixture(scope="module")
def bank():
    """Each client holds one account, alone or with another. An account has an adviser, and seldom a loan."""
    rng, accounts = np.random.default_rng(0), np.arange(200)
    held = np.r_[accounts, accounts[:40]]
    tables = {
        "advisers": {"adviser": range(12), "boss": pd.array([None, 0, 0, *[1, 2, 2] * 3], "Int64")},
        "clients": {"client": range(240), "sex": rng.choice(["F", "M"], 240)},
        "accounts": {"account": accounts, "adviser": accounts % 12, "plan": rng.choice(["free", "paid"], 200)},
        "holders": {"account": held, "client": range(240), "online": rng.random(240) < 0.5},
        "loans": {"account": accounts[::4], "status": ["bad"] * 10 + ["good"] * 40},
    }
    schema = {
        "advisers": {
            "primary_key": ["adviser"],
            "foreign_keys": [link("boss", "advisers") | {"parent_columns": ["adviser"]}],
        },
        "clients": {"primary_key": ["client"]},
        "accounts": {"primary_key": ["account"], "foreign_keys": [link("adviser", "advisers")]},
        "holders": {
            "primary_key": ["client"],
            "foreign_keys": [link("account", "accounts"), link("client", "clients")],
        },
        "loans": {"primary_key": ["account"], "foreign_keys": [link("account", "accounts")]},
    }
    return tablekin.fit(
        {name: pd.DataFrame(columns) for name, columns in tables.items()},
        schema={"tables": {name: table | {"synthesize": True} for name, table in schema.items()}},
        params={"training.steps": 1, "training.width": 16},
    )


@pytest.mark.parametrize(
    "asked",
    [
        {"rows": {"clients": 24}},
        {"given": {"clients": pd.DataFrame({"sex": ["F"] * 24})}},
        {"given": {"holders": pd.DataFrame({"online": [True] * 24})}},
        {"where": ["clients: sex = 'M'", "holders: online"], "rows": {"clients": 24}},
    ],
)
def test_tables_that_are_tied_row_for_row_stay_so(bank, asked):
    made = bank.sample(**asked)
    assert len(made["clients"]) == 24
    assert sorted(made["holders"].client) == sorted(made["clients"].client)
    assert set(made["holders"].account) == set(made["accounts"].account)


def test_a_hierarchy_above_a_condition_keeps_its_size(bank):
    advisers = bank.sample(where="accounts: plan = 'paid'")["advisers"]
    assert len(advisers) == 12
    assert advisers.boss.notna().any()
    assert set(advisers.boss.dropna()) < set(advisers.adviser)


def test_weights_on_a_child_keep_the_owners_that_have_none(bank):
    made = bank.sample(weights={"loans": {"by": "status", "shares": {"bad": 0.3}}}, scale=3)
    assert (made["loans"].status == "bad").mean() == pytest.approx(0.3, abs=0.03)  # six rows
    assert len(made["loans"]) / len(made["accounts"]) == pytest.approx(0.25, abs=0.1)


def test_a_scale_that_given_rows_leave_no_room_for_is_refused(club_model, club):
    with pytest.raises(tablekin.TablekinError, match="Leave out --scale"):
        club_model.sample(given={"people": club["people"][:5]}, scale=2)


def test_a_condition_holds_on_a_sum_of_sums_that_share_one_name():
    rng = np.random.default_rng(0)
    shop = np.arange(60).repeat(rng.integers(1, 4, 60))
    order = np.arange(len(shop)).repeat(rng.integers(1, 4, len(shop)))
    lines = pd.DataFrame({"order_id": order, "total": rng.integers(1, 50, len(order))})
    orders = pd.DataFrame(
        {"id": range(len(shop)), "shop_id": shop, "total": lines.groupby("order_id").total.sum().to_numpy()}
    )
    shops = pd.DataFrame({"id": range(60), "total": orders.groupby("shop_id").total.sum().to_numpy()})
    tables = {
        "shops": {"primary_key": ["id"], "rules": ["total = SUM(orders.total)"]},
        "orders": {
            "primary_key": ["id"],
            "foreign_keys": [{"columns": ["shop_id"], "parent": "shops", "parent_columns": ["id"]}],
            "rules": ["total = SUM(lines.total)"],
        },
        "lines": {"foreign_keys": [{"columns": ["order_id"], "parent": "orders", "parent_columns": ["id"]}]},
    }
    source = {"shops": shops, "orders": orders, "lines": lines}
    model = tablekin.fit(source, schema={"tables": tables}, params={"training.steps": 2})
    assert model.sample(where="shops: total > 100")["shops"].total.min() > 100
