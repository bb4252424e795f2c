"""Shapes of keys, and the sizes that can be asked for."""

import numpy as np
import pandas as pd
import pytest
from sampling.key_checks import fit, link, valid_sample

from tablekin import sampling
from tablekin.errors import TablekinError


@pytest.fixture(scope="module")
def tenants():
    """Every customer buys, every product sells, and each customer has one login, all within their tenant."""
    rng = np.random.default_rng(0)
    customers, products, sales = [], [], []
    for tenant in range(12):
        people, goods = rng.integers(2, 9, 2)
        customers += [(tenant, number) for number in range(people)]
        products += [(tenant, number) for number in range(goods)]
        sales += [(tenant, number % people, number % goods) for number in range(max(people, goods) + 1)]
    tables = {
        "tenants": {"tenant": range(12), "admin": [0] * 12},
        "customers": pd.DataFrame(customers, columns=["tenant", "customer"]),
        "logins": pd.DataFrame(customers, columns=["tenant", "login"]),
        "products": pd.DataFrame(products, columns=["tenant", "product"]),
        "sales": pd.DataFrame(sales, columns=["tenant", "customer", "product"]),
        "access": pd.DataFrame(customers, columns=["tenant", "customer"]).assign(login=lambda rows: rows.customer),
    }
    scoped = {name: ["tenant", name[:-1]] for name in ("customers", "logins", "products")}
    schema = {name: {"primary_key": key, "foreign_keys": [link("tenant", "tenants")]} for name, key in scoped.items()}
    schema["tenants"] = {"primary_key": ["tenant"], "foreign_keys": [link(["tenant", "admin"], "logins")]}
    schema["sales"] = {"foreign_keys": [link(scoped[name], name) for name in ("customers", "products")]}
    schema["access"] = {
        "primary_key": scoped["customers"],
        "unique": [scoped["logins"]],
        "foreign_keys": [link(scoped[name], name) for name in ("customers", "logins")],
    }
    for name, table in schema.items():
        table |= {"synthesize": True, "columns": dict.fromkeys(tables[name], "id")}
    return fit(tables, {"tables": schema})


@pytest.mark.parametrize("settings", [{"scale": 0.01}, {"scale": 1}, {"scale": 8}, {"rows": {"sales": 300}}])
def test_every_tenant_adds_up_alone(tenants, settings):
    made = valid_sample(tenants, **settings)
    assert len(made["access"]) == len(made["customers"]) == len(made["logins"])


@pytest.fixture(scope="module")
def league():
    """Teams have a natural key, play each other within a year, and take players whose rows are sorted by year."""
    rng = np.random.default_rng(0)
    teams = pd.DataFrame(
        [(2000 + year, f"T{team}") for team in range(6) for year in range(8)], columns=["year", "team"]
    )
    seasons = [(player, 2000 + (player + n) % 8, f"T{player // 8 % 6}") for player in range(60) for n in range(3)]
    finals = [(2000 + year, *(f"T{team}" for team in rng.permutation(6)[:2])) for year in range(8)]
    tables = {
        "teams": teams,
        "players": {"player": range(60)},
        "seasons": pd.DataFrame(seasons, columns=["player", "year", "team"]),
        "finals": pd.DataFrame(finals, columns=["year", "winner", "loser"]),
    }
    kinds = {"year": "numerical", "team": "categorical"}
    schema = {
        "teams": {"primary_key": ["year", "team"], "synthesize": True, "columns": kinds},
        "players": {"primary_key": ["player"], "columns": {"player": "id"}},
        "seasons": {
            "primary_key": ["player", "year"],
            "foreign_keys": [link("player", "players"), link(["year", "team"], "teams")],
            "sort_by": ["year"],
        },
        "finals": {
            "foreign_keys": [link(["year", "winner"], "teams"), link(["year", "loser"], "teams")],
            "distinct": [["winner", "loser"]],
        },
    }
    return fit(tables, {"tables": schema})


@pytest.mark.parametrize("scale", [0.01, 0.4, 1])
def test_overlapping_keys_hold_with_a_part_drawn_ahead(league, scale):
    valid_sample(league, scale=scale)


def test_a_natural_key_that_runs_out_gets_new_labels(league):
    teams = valid_sample(league, scale=10)["teams"]
    assert len(teams) == pytest.approx(480, rel=0.03)
    assert teams.team.nunique() == 60
    assert set(league.real["teams"].team) < set(teams.team)
    assert (teams.year.between(2000, 2007)).mean() > 0.9


@pytest.fixture(scope="module")
def library():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"reader": np.arange(30).repeat(6), "book": np.tile(np.arange(6), 30)})
    loans["book"] = (loans.book + loans.reader) % 10
    tables = {
        "towns": {"town": list("abcd")},
        "branches": {"town": list("abc")},
        "readers": {"reader": range(30), "town": rng.choice(list("abcd"), 30)},
        "cards": {"reader": range(0, 30, 2)},
        "books": {"book": range(10)},
        "loans": loans.iloc[1:],
        "fines": {"reader": np.array([], int)},
    }
    schema = {
        "towns": {"primary_key": ["town"], "synthesize": False},
        "branches": {"primary_key": ["town"], "foreign_keys": [link("town", "towns")], "synthesize": True},
        "readers": {"primary_key": ["reader"], "foreign_keys": [link("town", "towns")]},
        "cards": {"primary_key": ["reader"], "foreign_keys": [link("reader", "readers")]},
        "books": {"primary_key": ["book"], "synthesize": True, "columns": {"book": "id"}},
        "loans": {
            "primary_key": ["reader", "book"],
            "foreign_keys": [link("reader", "readers"), link("book", "books")],
        },
        "fines": {"foreign_keys": [link("reader", "readers")]},
    }
    return fit(tables, {"tables": schema})


@pytest.mark.parametrize("rows", [{"loans": 30}, {"loans": 300}, {"cards": 30}, {"readers": 7, "loans": 41}])
def test_rows_are_exact_up_to_the_limit(library, rows):
    made = valid_sample(library, rows=rows)
    assert {name: len(made[name]) for name in rows} == rows


def test_the_tables_that_a_named_one_owns_follow_it(library):
    made = valid_sample(library, rows={"readers": 300})
    assert len(made["cards"]) == pytest.approx(150, rel=0.05)
    assert (len(made["books"]), len(made["fines"])) == (10, 0)


def test_scaling_down_caps_a_family_at_the_partners_there_are(library):
    made = valid_sample(library, scale=0.2)
    assert (len(made["readers"]), len(made["books"]), len(made["loans"])) == (6, 2, 12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": {"loans": 301}}, "'loans' cannot have 301 rows.*at most 300"),
        ({"rows": {"loans": 29}}, "'loans' cannot have 29 rows.*at least 30"),
        ({"rows": {"cards": 31}}, "'cards' cannot have 31 rows.*at most 30"),
        ({"rows": {"branches": 6}}, "'branches' cannot have 6 rows.*at most 4"),
        ({"rows": {"towns": 9}}, "'towns' is copied, so it has 4 rows"),
        ({"rows": {"fines": 1}}, "'fines' is empty in the source"),
        ({"rows": {"raeders": 1}}, "Did you mean 'readers'"),
        ({"rows": {"books": 10**10}}, "the limit is 2,147,483,647"),
        ({"rows": {"books": 10**400}}, "the limit is 2,147,483,647"),
        ({"scale": 1e308}, "the limit is 2,147,483,647"),
    ],
)
def test_what_cannot_be_met_is_refused_with_its_limit(library, settings, message):
    with pytest.raises(TablekinError, match=message):
        sampling.check_sizes(library.plan, sampling.SamplingSettings(**settings))


def test_a_full_grid_of_two_lookups_is_filled():
    grid = pd.DataFrame([(row, column) for row in range(25) for column in range(8)], columns=["a", "b"])
    lookups = {name: {"primary_key": [name], "synthesize": False} for name in "ab"}
    schema = {"grid": {"primary_key": ["a", "b"], "foreign_keys": [link("a", "a"), link("b", "b")], "synthesize": True}}
    model = fit({"a": {"a": range(25)}, "b": {"b": range(8)}, "grid": grid}, {"tables": lookups | schema})
    assert len(valid_sample(model)["grid"]) == 200


def test_a_unique_column_keeps_its_share_of_nulls():
    numbers = [None if row % 5 == 0 else 1000 + row for row in range(300)]
    schema = {"desks": {"unique": [["number"]], "columns": {"number": "numerical"}}}
    made = valid_sample(fit({"desks": {"number": numbers}}, {"tables": schema}), scale=3)
    assert made["desks"].number.isna().mean() == pytest.approx(0.2, abs=0.05)


def test_a_key_that_outgrows_its_type_is_refused():
    schema = {"bays": {"primary_key": ["bay"], "synthesize": True, "columns": {"bay": "numerical"}}}
    model = fit({"bays": {"bay": np.arange(60, dtype=np.int8)}}, {"tables": schema})
    with pytest.raises(TablekinError, match=r"'bays'.*'bay'.*type"):
        model.sample(scale=10)


def test_entities_keep_their_links_where_some_rows_have_no_entity():
    sensors = [None if row % 9 == 0 else f"S{row // 10}" for row in range(120)]
    events = {"sensor": sensors, "site": np.arange(120) // 20, "hour": np.arange(120) % 10}
    schema = {
        "sites": {"primary_key": ["site"], "synthesize": True, "columns": {"site": "id"}},
        "events": {"entity": ["sensor"], "foreign_keys": [link("site", "sites")], "sort_by": ["hour"]},
    }
    valid_sample(fit({"sites": {"site": range(6)}, "events": events}, {"tables": schema}), scale=2)


@pytest.mark.parametrize("second", ["currency", "peak"])
def test_a_key_of_a_date_and_a_lookup_or_flag_goes_on_to_new_dates(second):
    days = pd.date_range("2024-01-01", periods=40).repeat(2)
    rates = {"day": days, second: np.tile(["EUR", "USD"] if second == "currency" else [True, False], 40)}
    links = [link("currency", "currencies")] * (second == "currency")
    schema = {
        "currencies": {"primary_key": ["currency"], "synthesize": False},
        "rates": {"primary_key": ["day", second], "foreign_keys": links, "sort_by": ["day"], "entity": []},
    }
    model = fit({"currencies": {"currency": ["EUR", "USD"]}, "rates": rates}, {"tables": schema})
    assert len(valid_sample(model, scale=3)["rates"]) == 240
