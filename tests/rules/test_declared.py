"""Declared rules hold in the output, even of a network that has hardly been trained."""

import logging
import sqlite3
from decimal import ROUND_HALF_UP, Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from stages import planned

import tablekin
from tablekin.expressions.rules import count_violations
from tablekin.schema import Schema

pytestmark = pytest.mark.usefixtures("without_teachers")


def child_of(parent, column, **more):
    return {"foreign_keys": [{"columns": [column], "parent": parent, "parent_columns": ["id"]}], **more}


PARAMS = {"training.steps": 10, "planning.discover_rules": False}
PEOPLE = 200
RULES = {
    "people": [
        "id > 0",
        "email LIKE '%@%' AND email NOT LIKE 'a%'",
        "length(code) = 5 AND code NOT LIKE '%7'",
        "tier IN ('gold', 'silver', 'basic')",
        "town NOT ILIKE '%e%'",
        "18 <= age < retires <= 70",
        "stars BETWEEN 1 AND 5",
        "tier <> 'gold' OR stars >= 3",
        "COUNT(orders) <= allowed",
        "tier <> 'gold' OR COUNT(orders) >= 2",
        "SUM(orders.total) <= credit",
        "n_orders = COUNT(orders)",
    ],
    "orders": [
        "people.tier <> 'basic'",
        "placed >= people.joined",
        "shipped BETWEEN placed AND placed + INTERVAL 20 DAY",
        "(status = 'shipped' AND shipped IS NOT NULL) OR (status <> 'shipped' AND shipped IS NULL)",
        "status <> 'open' OR fee = 0",
        "contact = people.email",
        "COUNT(lines) >= 1",
        "total = SUM(lines.amount)",
        "due = total + fee",
        "total > 0",
        "SUM(lines.share) = 100",
        "COUNT(lines) FILTER (WHERE gift) <= 1",
    ],
    "lines": [
        "amount = ROUND(price * quantity * 1.07, 2)",
        "quantity <= people.age / 4",
        "size = CASE WHEN quantity > 2 THEN 'bulk' ELSE 'small' END",
        "share > 0",
        "line BETWEEN 1 AND 3",
    ],
}
KINDS = {
    "people": {"id": "id", "email": "pii", "code": "id", "town": "categorical", "stars": "categorical"},
    "orders": {"id": "id", "contact": "pii"},
    "lines": {"quantity": "numerical"},
}
SCHEMA = {
    "people": {"primary_key": ["id"], "sort_by": []},
    "orders": child_of("people", "person", primary_key=["id"], sort_by=[]),
    "lines": child_of("orders", "order_id", primary_key=["order_id", "line"]),
}
SCHEMA = {name: table | {"rules": RULES[name], "columns": KINDS[name]} for name, table in SCHEMA.items()}


def days(counts):
    return pd.to_timedelta(counts, "D")


def make_people(rng):
    people = pd.DataFrame({"id": np.arange(1, PEOPLE + 1), "age": rng.integers(18, 69, PEOPLE)})
    people["email"] = [f"real.{number}@shop.example" for number in range(PEOPLE)]
    people["code"] = [f"K{number:03}{number % 7}" for number in range(PEOPLE)]
    people["tier"] = rng.choice(["gold", "silver", "basic"], PEOPLE)
    towns = ["".join(rng.choice(list("bcdfaiou"), 6)).title() for _ in range(PEOPLE)]
    people["town"] = np.where(rng.random(PEOPLE) < 0.5, "Oslo", towns)
    people["retires"] = rng.integers(people["age"] + 1, 71)
    people["stars"] = rng.integers(np.where(people["tier"] == "gold", 3, 1), 6)
    people["joined"] = pd.Timestamp("2020-01-01") + days(rng.integers(0, 700, PEOPLE))
    people["n_orders"] = rng.integers(0, 4, PEOPLE) * (people["tier"] != "basic") + 2 * (people["tier"] == "gold")
    people["allowed"] = people["n_orders"] + rng.integers(0, 4, PEOPLE)
    return people


def make_shop():
    rng = np.random.default_rng(0)
    people = make_people(rng)
    buyers = people.loc[people.index.repeat(people["n_orders"])].reset_index(drop=True)
    size = len(buyers)
    orders = pd.DataFrame({"id": np.arange(1, size + 1), "person": buyers["id"], "contact": buyers["email"]})
    orders["placed"] = buyers["joined"] + pd.to_timedelta(rng.integers(0, 200 * 24, size), "h")
    orders["status"] = rng.choice(["open", "shipped", "lost"], size)
    shipped = orders["placed"].dt.normalize() + days(rng.integers(0, 21, size))
    orders["shipped"] = shipped.where(orders["status"] == "shipped")
    orders["fee"] = rng.integers(100, 900, size) / 100 * (orders["status"] != "open")
    lines = pd.DataFrame({"order_id": np.repeat(orders["id"].to_numpy(), rng.integers(1, 4, size))})
    family = lines.groupby("order_id")
    lines["line"] = family.cumcount() + 1
    lines["price"], lines["quantity"] = rng.integers(1, 30, len(lines)) * 1.0, rng.integers(1, 5, len(lines))
    lines["amount"] = (lines["price"] * lines["quantity"] * 1.07).round(2)
    lines["size"] = np.where(lines["quantity"] > 2, "bulk", "small")
    lines["gift"] = (lines["line"] == 1) & (rng.random(len(lines)) < 0.7)
    later = pd.Series(rng.integers(5, 45, len(lines))) * (lines["line"] > 1)
    lines["share"] = later.where(lines["line"] > 1, 100 - later.groupby(lines["order_id"]).transform("sum"))
    orders["total"] = lines.groupby("order_id")["amount"].sum().round(2).to_numpy()
    orders["due"] = (orders["total"] + orders["fee"]).round(2)
    spent = orders.groupby("person")["total"].sum().reindex(people["id"], fill_value=0).to_numpy()
    people["credit"] = np.ceil(spent) + rng.integers(50, 500, PEOPLE)
    return {"people": people, "orders": orders, "lines": lines}


def broken_rules(frames, schema):
    tables = {name: pa.Table.from_pandas(frame) for name, frame in frames.items()}
    schema = Schema(tables=schema)
    counts = {
        rule: count_violations(rule, name, schema, tables)
        for name, table in schema.tables.items()
        for rule in table.rules
    }
    return {rule: count for rule, count in counts.items() if count}


def synthesize(frames, schema, scale=3, **params):
    return tablekin.fit(frames, schema={"tables": schema}, params=PARAMS | params).sample(scale=scale)


@pytest.fixture(scope="module")
def real():
    return make_shop()


@pytest.fixture(scope="module")
def model_folder(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules") / "model"
    tablekin.fit(real, schema={"tables": SCHEMA}, params=PARAMS).save(folder)
    return folder


@pytest.fixture(scope="module")
def synthetic(model_folder):
    return tablekin.load(model_folder).sample(scale=5)


def test_every_rule_holds_and_the_row_count_stays(real, synthetic):
    assert broken_rules(synthetic, SCHEMA) == {}
    assert len(synthetic["people"]) == 5 * PEOPLE
    for name in ("orders", "lines"):
        assert len(synthetic[name]) == pytest.approx(5 * len(real[name]), rel=0.03)


def test_rules_hold_in_a_tiny_sample(model_folder):
    assert broken_rules(tablekin.load(model_folder).sample(scale=0.03), SCHEMA) == {}


def test_a_database_agrees_that_the_rules_hold(synthetic):
    people, orders, lines = synthetic.values()  # noqa: RUF059 (DuckDB finds them by name)
    assert duckdb.sql(
        """SELECT bool_and(abs(total - amounts) < 0.001 AND shares = 100 AND contact = email AND placed >= joined)
        FROM orders JOIN people ON person = people.id
        JOIN (SELECT order_id, sum(amount) amounts, sum(share) shares FROM lines GROUP BY 1) ON order_id = orders.id"""
    ).fetchall() == [(True,)]


def test_nothing_piles_up_at_a_boundary(real, synthetic):
    def at_boundaries(tables):
        people, orders, lines = tables.values()
        waits = (orders["shipped"] - orders["placed"].dt.normalize()).dt.days.dropna()
        spent = orders.groupby("person")["total"].sum()
        credit = people.set_index("id")["credit"][spent.index]
        edges = (people["retires"] == people["age"] + 1, waits == 0, waits == 20, lines["share"] <= 5)
        return np.array([each.mean() for each in (*edges, spent > credit - 1)])

    assert (at_boundaries(synthetic) < at_boundaries(real) + 0.07).all()


def test_made_values_stay_varied_and_missing_values_stay(real, synthetic):
    people = synthetic["people"]
    assert people["code"].is_unique
    assert people["email"].nunique() > 0.9 * len(people)
    assert people["town"].nunique() > 50
    assert not set(people["town"]) & set(real["people"]["town"]) - {"Oslo"}
    assert synthetic["orders"]["shipped"].isna().mean() == pytest.approx(2 / 3, abs=0.15)
    assert synthetic["lines"]["quantity"].min() == 1


def test_the_model_holds_no_hash_of_a_rare_label(real, model_folder):
    saved = "".join(path.read_text() for path in model_folder.rglob("*.json"))
    towns = real["people"]["town"].unique()
    hashes = pd.util.hash_array(np.array(towns, object), categorize=False) >> np.uint64(12)
    assert [town for town, number in zip(towns, hashes, strict=True) if str(number) in saved] == ["Oslo"]


def test_discovered_rules_give_way_to_declared_ones(real):
    rules = {"people": [], "orders": ["total > 0", "total <= people.credit", "tier <> 'basic'"], "lines": []}
    schema = {name: table | {"rules": rules[name]} for name, table in SCHEMA.items()}
    tier = real["orders"]["person"].map(real["people"].set_index("id")["tier"])
    made = synthesize(
        real | {"orders": real["orders"].assign(tier=tier)}, schema, 2, **{"planning.discover_rules": True}
    )
    assert broken_rules(made, schema) == {}
    sums = made["lines"].groupby("order_id")["amount"].sum()
    assert np.allclose(made["orders"].set_index("id")["total"], sums)


def test_rules_on_entities_and_on_pointers():
    rng = np.random.default_rng(1)
    sites = pd.DataFrame({"id": range(1, 41), "open": np.arange(40) % 4 > 0, "room": rng.integers(30, 90, 40)})
    patient = np.repeat(np.arange(60), 5)
    visits = pd.DataFrame({"patient": patient, "born": rng.integers(1950, 2000, 60)[patient]})
    visits["adult"] = visits["born"] + rng.integers(18, 22, 60)[patient]
    visits["year"] = visits["adult"] + rng.integers(0, 9, 300)
    visits["site"] = rng.choice(sites["id"][sites["open"]], 300)
    visits["hours"] = rng.integers(1, 3, 300)
    rules = ["18 <= adult - born <= 21", "year >= adult", "sites.open"]
    schema = {
        "sites": {"primary_key": ["id"], "synthesize": True, "rules": ["SUM(visits.hours) <= room"]},
        "visits": child_of("sites", "site", entity=["patient"], rules=rules, columns={"hours": "numerical"}),
    }
    made = synthesize({"sites": sites, "visits": visits}, schema)
    assert broken_rules(made, schema) == {}
    assert len(made["visits"]) == pytest.approx(900, rel=0.03)


def test_rules_hold_where_privacy_clips_ranges_and_invents_every_label():
    rng = np.random.default_rng(2)
    low = np.r_[rng.integers(0, 50, 12), 900, 950]
    frame = pd.DataFrame({"low": low, "high": np.r_[low[:12] + 1, np.nan, np.nan], "pack": [1, 6, 24, 96] * 3 + [1, 6]})
    frame["kind"] = ["red", "green", "blue", "grey"] * 3 + ["red", "blue"]
    rules = ["low < high", "pack IN (1, 6, 24, 96)", "kind IN ('red', 'green', 'blue', 'grey')"]
    schema = {"t": {"rules": rules, "columns": {"low": "numerical", "pack": "numerical", "kind": "categorical"}}}
    made = synthesize({"t": frame}, schema, scale=40)
    assert broken_rules(made, schema) == {}
    assert len(made["t"]) == 560


def test_a_database_takes_the_output_under_its_own_checks(tmp_path, tablekin_command, caplog):
    rng = np.random.default_rng(3)
    with sqlite3.connect(tmp_path / "real.sqlite") as source:
        source.execute(
            """CREATE TABLE t (id INTEGER PRIMARY KEY CHECK (id > 0), "the kind" TEXT CHECK ("the kind" IN ('a', 'b')),
            price REAL CHECK (price > 0), n INTEGER, total REAL, start DATETIME CHECK (start > '2024-01-01'),
            CHECK (total = price * n), CHECK ("the kind" = 'a' OR n > 4), CHECK (hex(n) <> ''))"""
        )
        numbers = zip(rng.integers(1, 999, 200).tolist(), rng.integers(1, 20, 200).tolist(), strict=True)
        rows = [
            ("ab"[n > 8], cents / 100, n, cents / 100 * n, f"2024-01-0{n % 3 + 1} 10:{cents % 60:02}:00")
            for cents, n in numbers
        ]
        source.executemany("INSERT INTO t VALUES (NULL, ?, ?, ?, ?, ?)", rows)
    with caplog.at_level(logging.WARNING):
        tablekin.fit(tmp_path / "real.sqlite", params=PARAMS).save(tmp_path / "model")
    [warning] = [record.getMessage() for record in caplog.records if "CHECK" in record.getMessage()]
    assert "HEX" in warning
    tablekin_command("sample", tmp_path / "model", "--scale", 3, "--output", tmp_path / "new.sqlite")
    with sqlite3.connect(tmp_path / "new.sqlite") as output:
        assert "price" in output.execute("SELECT sql FROM sqlite_master").fetchone()[0].partition("CHECK")[2]
        assert output.execute("SELECT count(*), sum(total = price * n) FROM t").fetchone() == (600, 600)


def assert_kept(frames, schema):
    made = synthesize(frames, schema, **{"training.steps": 3})
    assert broken_rules(made, schema) == {}
    for name, frame in frames.items():
        assert len(made[name]) == pytest.approx(
            len(frame) * (3 if schema[name].get("synthesize", True) else 1), rel=0.03
        )
    return made


def test_rules_on_times_decimals_and_empty_columns():
    rng = np.random.default_rng(4)
    minutes = rng.integers(0, 400, 100) * 1440 + rng.integers(9 * 60, 16 * 60, 100)
    frame = pd.DataFrame(
        {"start": pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(minutes, "min"), "none": None}
    )
    frame["minutes"], frame["day"] = rng.integers(1, 120, 100), frame["start"].dt.date
    frame["end"] = frame["start"] + pd.to_timedelta(frame["minutes"], "min")
    frame["price"] = [Decimal(int(cents)) / 100 for cents in rng.integers(100, 9999, 100)]
    frame["tax"] = [(price * Decimal("0.19")).quantize(Decimal("0.01"), ROUND_HALF_UP) for price in frame["price"]]
    rules = ["minutes = date_diff('minute', start, \"end\")", "day = start", "hour(start) BETWEEN 9 AND 15"]
    frame["label"] = pd.Series([None] * 100, dtype="string")
    rules += ["tax = round(price * 0.19, 2)", "none <> 'a'", "label LIKE '_a_'"]
    assert_kept(
        {"t": frame},
        {"t": {"primary_key": [], "unique": [], "sort_by": [], "rules": rules, "columns": {"label": "categorical"}}},
    )


def test_rules_between_labels_and_on_what_is_missing():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"a": rng.integers(0, 50, 150), "b": rng.integers(0, 30, 150)})
    frame["c"], frame["pair"] = 100 - frame["a"] - frame["b"], (frame["a"] + frame["b"]).where(rng.random(150) < 0.5)
    frame["zip"], frame["src"] = rng.choice([10115, 20095], 150), rng.choice(["AA", "BB", "CC"], 150)
    frame["dst"] = np.where(frame["src"] == "AA", "BB", [f"Z{n}" if n % 2 else "AA" for n in range(150)])
    frame["email"] = pd.Series([f"u{n}@shop.example" for n in range(150)]).where(frame["a"] > 20)
    frame["phone"] = pd.Series([f"+49 30 1000{n:03}" for n in range(150)]).where(frame["a"] <= 20)
    rules = ["a + b + c = 100", "pair = a + b", "length(zip) = 5", "lower(src) <> lower(dst)"]
    rules += ["num_nonnulls(email, phone) < 2", "coalesce(email, phone) IS NOT NULL"]
    kinds = {"zip": "categorical", "dst": "categorical", "email": "pii", "phone": "pii"}
    made = assert_kept({"t": frame}, {"t": {"primary_key": [], "rules": rules, "columns": kinds}})
    assert 0.3 < made["t"]["pair"].isna().mean() < 0.7


def test_rules_through_lookup_tables_and_hierarchies():
    rng = np.random.default_rng(6)
    grades = pd.DataFrame({"id": list("xyz"), "name": ["Junior", "Senior", "Unused"], "cap": [5, 20, 40]})
    staff = pd.DataFrame(
        {"id": np.arange(100), "grade": rng.choice(["x", "y"], 100), "pay": 9000 - 40 * np.arange(100)}
    )
    staff["boss"] = pd.array([None, *rng.integers(0, np.arange(3, 102) // 3)], "Int64")
    staff["leave"] = rng.integers(1, np.where(staff["grade"] == "x", 6, 21))
    keys = [key for pair in (("grades", "grade"), ("staff", "boss")) for key in child_of(*pair)["foreign_keys"]]
    rules = ["boss <> id", "pay <= boss.pay", "leave <= grades.cap", "grades.name = 'Senior' OR leave < 6"]
    schema = {
        "grades": {"primary_key": ["id"], "synthesize": False, "rules": ["cap > 0"]},
        "staff": {"primary_key": ["id"], "foreign_keys": keys, "rules": rules},
    }
    assert_kept({"grades": grades, "staff": staff}, schema)


def test_sums_with_gaps_charges_and_limits_of_their_own():
    rng = np.random.default_rng(7)
    items = pd.DataFrame({"cart": rng.integers(0, 100, 160), "cost": rng.integers(1, 20, 160)})
    carts = pd.DataFrame({"id": np.arange(100), "fee": rng.integers(1, 30, 100)})
    carts["net"] = items.groupby("cart")["cost"].sum()
    carts["gross"] = carts["net"].fillna(0) + carts["fee"]
    items["fee"] = items["cart"].map(carts["fee"])
    limit = f"gross = COALESCE(SUM(items.cost), 0) + fee AND gross <= {carts['gross'].max()}"
    schema = {
        "carts": {"primary_key": ["id"], "rules": ["net = SUM(items.cost)", limit]},
        "items": child_of("carts", "cart", rules=["fee = carts.fee", "fee <= 29"]),
    }
    made = assert_kept({"carts": carts, "items": items}, schema)
    assert made["carts"]["net"].isna().mean() == pytest.approx(carts["net"].isna().mean(), abs=0.1)


def test_a_tight_limit_on_a_sum_of_sums_leaves_ordinary_values():
    rng = np.random.default_rng(8)
    sizes = rng.permuted(np.tile([1, 2, 9], (40, 1)), axis=1).ravel()
    lines = pd.DataFrame({"bill": np.arange(120).repeat(sizes), "units": 1})
    lines["price"] = np.where(rng.random(len(lines)) < 0.1, 2, 1)
    bills = pd.DataFrame({"id": np.arange(120), "client": np.arange(120) // 3})
    bills["total"] = lines.groupby("bill")["price"].sum()
    most = bills.groupby("client")["total"].sum().max()
    schema = {
        "clients": {"primary_key": ["id"], "synthesize": True, "rules": [f"SUM(bills.total) <= {most}"]},
        "bills": child_of("clients", "client", rules=["total = SUM(lines.price * lines.units)", "total > 0"]),
        "lines": child_of("bills", "bill", columns={"units": "numerical", "price": "numerical"}),
    }
    made = assert_kept({"clients": pd.DataFrame({"id": np.arange(40)}), "bills": bills, "lines": lines}, schema)
    assert set(made["lines"]["units"]) == {1}
    assert set(made["lines"]["price"]) == {1, 2}


def test_totals_over_children_with_entities_or_anchors():
    rng = np.random.default_rng(9)
    sales = pd.DataFrame({"shop": np.arange(60).repeat(6), "aisle": np.tile(np.repeat(["a", "b"], 3), 60)})
    sales["week"], sales["sold"] = np.tile([1, 2, 3], 120), rng.integers(1, 99, 360)
    shops = pd.DataFrame({"id": np.arange(60), "sold": sales.groupby("shop")["sold"].sum()}).reset_index(drop=True)
    years = pd.DataFrame({"shop": np.arange(60).repeat(5), "year": np.tile(np.arange(2000, 2005), 60)})
    audits = years[rng.random(300) < 0.5].groupby("shop").head(3).assign(score=lambda rows: rows["year"] % 7)
    rules = ["sold = SUM(sales.sold)", "sold < 600", "COUNT(sales) > 0", "COUNT(audits) <= 3"]
    schema = {
        "shops": {"primary_key": ["id"], "synthesize": True, "rules": rules},
        "sales": child_of("shops", "shop", entity=["shop", "aisle"], sort_by=["week"]),
        **{name: child_of("shops", "shop", primary_key=["shop", "year"]) for name in ("years", "audits")},
    }
    frames = {"shops": shops, "sales": sales, "years": years, "audits": audits}
    plan, _ = planned(frames, schema)
    assert plan.parts["audits"].anchor
    assert len(plan.parts_of("sales")) == 2
    assert_kept(frames, schema)


def test_the_evaluation_counts_the_rows_that_break_a_rule():
    real = pd.DataFrame({"low": np.arange(60) % 9, "high": np.arange(60) % 9 + 1})
    other = real.assign(high=real["high"].where(real.index > 2, -1))
    scores = tablekin.evaluate({"t": real}, {"t": other}, schema={"tables": {"t": {"rules": ["low < high"]}}})
    assert [(fault["kind"], fault["rows"]) for fault in scores.to_dict()["faults"]] == [("rule", 3)]
    assert not scores.passed
