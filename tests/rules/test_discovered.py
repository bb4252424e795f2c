import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin

pytestmark = pytest.mark.usefixtures("without_teachers")
CUSTOMERS, ORDERS = 300, 1200
SCHEMA = {
    "customers": {"primary_key": ["id"], "columns": {"street": "pii", "city": "categorical", "country": "categorical"}},
    "orders": child_of(
        "customers",
        "customer",
        primary_key=["id"],
        sort_by=["placed"],
        columns={"street": "pii", "weekday": "categorical"},
    ),
    "lines": child_of("orders", "order", primary_key=[]),
    "ledger": child_of("customers", "customer", primary_key=[], sort_by=["month"]),
}


def days(counts):
    return pd.to_timedelta(counts, "D")


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    cities = np.where(rng.random(CUSTOMERS) < 0.5, rng.integers(0, 8, CUSTOMERS), rng.integers(8, 150, CUSTOMERS))
    customers = pd.DataFrame(
        {
            "id": np.arange(CUSTOMERS),
            "street": [f"{number} Long Road" for number in range(CUSTOMERS)],
            "city": [f"city {number}" for number in cities],
            "country": np.array(["DE", "FR", "PL"])[cities % 3],
            "joined": pd.Timestamp("2020-01-01") + days(rng.integers(0, 700, CUSTOMERS)),
        }
    )
    buyers = customers.iloc[np.sort(rng.integers(0, CUSTOMERS, ORDERS))].reset_index(drop=True)
    orders = pd.DataFrame({"id": np.arange(ORDERS), "customer": buyers["id"], "street": buyers["street"]})
    orders["placed"] = buyers["joined"] + days(rng.integers(0, 300, ORDERS)) + pd.offsets.BDay(0)
    orders["weekday"] = orders["placed"].dt.day_name()
    orders["status"] = rng.choice(["open", "shipped"], ORDERS)
    orders["shipped"] = (orders["placed"] + days(rng.integers(0, 40, ORDERS))).where(orders["status"] == "shipped")
    orders["postage"] = pd.Series(rng.gamma(3, 2, ORDERS).round(2)).where(orders["status"] == "shipped")
    lines = pd.DataFrame({"order": np.repeat(orders["id"], rng.integers(1, 4, ORDERS))}).reset_index(drop=True)
    lines["price"], lines["quantity"] = rng.lognormal(2, 1, len(lines)).round(2), rng.integers(1, 9, len(lines))
    lines["amount"] = (lines["price"] * lines["quantity"]).round(2)
    lines["tax"] = np.where(
        rng.random(len(lines)) < 0.7, np.floor(lines["amount"] * 19 + 0.500001) / 100, rng.random(len(lines)).round(2)
    )
    orders["total"] = lines.groupby("order")["amount"].sum().round(2)
    ledger = pd.DataFrame({"customer": np.repeat(customers["id"], 6)}).reset_index(drop=True)
    ledger["month"] = (np.repeat(rng.integers(500, 620, CUSTOMERS), 6) + np.tile(np.arange(1, 7), CUSTOMERS)).astype(
        "datetime64[M]"
    ).astype("datetime64[s]") - np.timedelta64(1, "D")
    ledger["type"] = rng.choice(["in", "out"], len(ledger))
    rents = np.repeat(rng.integers(100, 90_000, CUSTOMERS), 6)
    ledger["amount"] = np.where(ledger["type"] == "out", rents, rng.integers(100, 90_000, len(ledger)))
    ledger["balance"] = signed(ledger).groupby(ledger["customer"]).cumsum()
    return {"customers": customers, "orders": orders, "lines": lines, "ledger": ledger}


def signed(ledger):
    return ledger["amount"].where(ledger["type"] == "in", -ledger["amount"])


@pytest.fixture(scope="module")
def fake(real):
    return tablekin.fit(real, schema={"tables": SCHEMA}, params={"training.steps": 60, "training.width": 32}).sample()


def test_the_row_counts_stay(real, fake):
    for name in real:
        assert len(fake[name]) == pytest.approx(len(real[name]), rel=0.02)


def test_order_holds_in_a_row_and_against_parents_without_piling_up(fake):
    orders = fake["orders"].merge(fake["customers"], left_on="customer", right_on="id")
    for later, earlier in (("shipped", "placed"), ("placed", "joined")):
        assert not (orders[later] < orders[earlier]).any()
        assert (orders[later] == orders[earlier]).mean() < 0.1


def test_formulas_hold_always_or_at_their_real_rate(fake):
    lines = fake["lines"]
    assert np.allclose(lines["amount"], lines["price"] * lines["quantity"])
    assert ((lines["tax"] - 0.19 * lines["amount"]).abs() < 0.0051).mean() == pytest.approx(0.7, abs=0.07)


def test_totals_add_up(fake):
    assert np.allclose(
        fake["orders"].set_index("id")["total"].sort_index(), fake["lines"].groupby("order")["amount"].sum()
    )
    ledger = fake["ledger"]
    assert (signed(ledger).groupby(ledger["customer"]).cumsum() == ledger["balance"]).all()


def test_a_parents_personal_data_is_copied_to_its_children(fake):
    assert (
        fake["orders"]["street"] == fake["orders"]["customer"].map(fake["customers"].set_index("id")["street"])
    ).all()


def test_dependencies_hold_also_for_invented_labels(real, fake):
    assert fake["customers"].groupby("city")["country"].nunique().max() == 1
    assert not fake["customers"]["city"].isin(real["customers"]["city"]).all()
    assert (fake["orders"]["weekday"] == fake["orders"]["placed"].dt.day_name()).all()


def test_gaps_go_together_and_weekends_stay_free(fake):
    orders = fake["orders"]
    assert (orders["shipped"].isna() == orders["postage"].isna()).all()
    assert (orders["shipped"].isna() == (orders["status"] == "open")).all()
    assert orders["placed"].dt.day_of_week.max() == 4


def test_families_come_in_order_and_a_monthly_grid_stays_regular(fake):
    assert (fake["orders"].groupby("customer")["placed"].diff().dropna() >= days(0)).all()
    months = fake["ledger"]["month"]
    assert set((months.dt.year * 12 + months.dt.month).groupby(fake["ledger"]["customer"]).diff().dropna()) == {1}
    assert months.dt.is_month_end.all()


def test_a_family_repeats_its_own_values_at_the_real_rate(real, fake):
    rates = [tables["ledger"].duplicated(["customer", "amount"]).mean() for tables in (real, fake)]
    assert rates[1] == pytest.approx(rates[0], abs=0.05)


def test_a_rule_can_be_removed_and_a_misspelt_one_is_pointed_out(real, caplog):
    assert (
        "shipped >= placed" in (rules := planned(real, SCHEMA)[0].discovered_rules["orders"])
        or "placed <= shipped" in rules
    )
    ignored = SCHEMA | {
        "orders": SCHEMA["orders"] | {"ignore_rules": ["street = customers.street", "street = customer.street"]}
    }
    assert set(rules) - set(planned(real, ignored)[0].discovered_rules["orders"]) == {"street = customers.street"}
    assert "Did you mean 'street = customers.street'" in caplog.text


@pytest.mark.parametrize("rows", [5, 12, 40, 200, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_independent_columns_have_no_rules(rows, seed):
    rng = np.random.default_rng(seed)

    def noise(count):
        columns = {f"n{top}": rng.integers(0, top, count) for top in (2, 3, 10, 11, 1000)}
        columns |= {
            f"c{top}": rng.zipf(1.7, count).clip(max=top).astype(str).astype(object) + "x" for top in (2, 5, 50)
        }
        columns |= {
            f"x{at}": np.where(rng.random(count) < 0.2, np.nan, rng.normal(at, 1, count).round(1)) for at in range(4)
        }
        columns |= {f"d{at}": pd.Timestamp("2020-01-01") + days(rng.integers(0, 400, count)) for at in range(2)}
        return pd.DataFrame(columns)

    tables = {
        "a": noise(rows).assign(id=np.arange(rows)),
        "b": noise(3 * rows).assign(a=rng.integers(0, rows, 3 * rows)),
    }
    schema = {"a": {"primary_key": ["id"], "synthesize": True}, "b": child_of("a", "a", primary_key=[], sort_by=["d0"])}
    assert planned(tables, schema)[0].discovered_rules == {"a": [], "b": []}


def test_a_unique_key_is_never_a_closed_combination():
    pairs = pd.DataFrame(
        [(f"a{a}", b) for a in range(10) for b in range(200) if a // 5 == b // 100], columns=["a", "b"]
    )
    kinds = {"columns": {"a": "categorical", "b": "numerical"}, "protect": False, "entity": []}
    assert planned({"t": pairs}, {"t": kinds | {"primary_key": ["a", "b"]}})[0].discovered_rules["t"] == []
    assert planned({"t": pairs}, {"t": kinds | {"primary_key": [], "unique": []}})[0].discovered_rules["t"]


def test_a_family_starts_on_its_owners_date_and_a_late_one_is_short():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": np.arange(400), "debut": pd.Timestamp("1980") + days(rng.integers(0, 14_000, 400))})
    seasons = pd.DataFrame({"person": np.repeat(people["id"], rng.integers(1, 12, 400))})
    seasons["year"] = people["debut"].dt.year[seasons["person"]] + seasons.groupby("person").cumcount()
    schema = {"people": {"primary_key": ["id"]}, "seasons": child_of("people", "person", sort_by=["year"])}
    real = {"people": people, "seasons": seasons[seasons["year"] <= 2018]}
    fake = tablekin.fit(real, schema={"tables": schema}, params={"training.steps": 10}).sample()
    years = fake["seasons"].groupby("person")["year"].agg(["min", "max", "size"])
    assert (years["min"] == fake["people"].set_index("id")["debut"].dt.year[years.index]).all()
    assert (years["max"] - years["min"] + 1 == years["size"]).all()
    assert years["max"].max() <= 2018
    assert len(fake["seasons"]) == pytest.approx(len(real["seasons"]), rel=0.05)


def test_a_label_keeps_its_span_and_what_its_rows_share():
    rng = np.random.default_rng(0)
    starts, sizes = rng.integers(1950, 2000, 20), rng.integers(5, 25, 20)
    seasons = pd.DataFrame({"team": np.repeat([f"T{number}" for number in range(20)], sizes)})
    seasons["year"] = np.repeat(starts, sizes) + seasons.groupby("team").cumcount()
    seasons["league"], seasons["wins"] = np.repeat(rng.choice(list("abc"), 20), sizes), rng.poisson(50, len(seasons))
    schema = {"primary_key": ["team", "year"], "entity": ["team"], "columns": {"team": "categorical"}}
    model = tablekin.fit({"seasons": seasons}, schema={"tables": {"seasons": schema}}, params={"training.steps": 10})

    def facts(table):
        return set(table[["team", "year", "league"]].itertuples(index=False))

    assert facts(model.sample()["seasons"]) == facts(seasons)
    assert len(model.sample(scale=3)["seasons"]) == pytest.approx(3 * len(seasons), rel=0.1)


def test_a_holiday_lifts_every_family_on_its_day():
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(
        {"shop": np.arange(40).repeat(30), "day": np.tile(pd.date_range("2024-01-01", periods=30), 40)}
    )
    sales["sold"] = rng.normal(100, 10, len(sales)).round(1) + 60 * (sales.day == "2024-01-17")
    schema = {"entity": ["shop"], "sort_by": ["day"], "columns": {"shop": "id"}}
    made = tablekin.fit({"sales": sales}, schema={"tables": {"sales": schema}}).sample()["sales"]
    by_day = made.groupby("day").sold.mean()
    assert by_day["2024-01-17"] > 140
    assert by_day.drop("2024-01-17").max() < 112


@pytest.mark.parametrize(
    ("opened", "protect", "is_found"),
    [([0, 1, 2], True, False), ([0, 1, 2], False, True), ([0, 400, 800], True, True)],
)
def test_no_rule_reads_a_date_of_few_subjects_that_is_drawn_far_from_the_real_ones(opened, protect, is_found):
    rng = np.random.default_rng(0)
    shops = pd.DataFrame({"id": [1, 2, 3], "opened": pd.Timestamp("2021-03-01") + days(opened)})
    sales = pd.DataFrame({"id": np.arange(300), "shop": rng.integers(1, 4, 300)})
    sales["listed"] = shops["opened"].to_numpy()[sales["shop"] - 1]
    schema = {
        "shops": {"primary_key": ["id"], "protect": protect},
        "sales": child_of("shops", "shop", primary_key=["id"], subject="sales"),
    }
    plan, _ = planned({"shops": shops, "sales": sales}, schema)
    assert ("listed = shops.opened" in plan.parts["sales"].rules) == is_found


def test_a_formula_is_found_among_more_columns_than_are_tried():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.random((200, 110)) < 0.5).add_prefix("flag ")
    wide["price"], wide["quantity"] = rng.lognormal(2, 1, 200).round(2), rng.integers(1, 9, 200)
    wide["amount"] = (wide["price"] * wide["quantity"]).round(2)
    assert {"amount = price * quantity", "amount = ROUND(price * quantity, 2)"} & {
        *planned({"wide": wide})[0].parts["wide"].rules
    }


def test_a_day_that_counts_from_one_is_computed_and_never_missing_for_want_of_its_start():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=200), "D")
    patients = pd.DataFrame({"id": np.arange(200), "start": start.where(np.arange(200) < 150)})
    doses = pd.DataFrame({"patient": np.arange(150).repeat(3), "day": rng.integers(1, 60, 450)})
    doses["given"] = start[doses["patient"]] + pd.to_timedelta(doses["day"].to_numpy() - 1, "D")
    schema = {
        "patients": {"primary_key": ["id"]},
        "doses": {"foreign_keys": [{"columns": ["patient"], "parent": "patients"}]},
    }
    model = tablekin.fit(
        {"patients": patients, "doses": doses}, schema={"tables": schema}, params={"training.steps": 2}
    )
    fake = model.sample()
    rows = fake["doses"].merge(fake["patients"], left_on="patient", right_on="id")
    assert rows[["day", "given"]].notna().all().all()
    assert ((rows["given"] - rows["start"]).dt.days + 1 == rows["day"])[rows["start"].notna()].mean() > 0.95
