import itertools
import uuid

import numpy as np
import pyarrow as pa
import pytest
from in_pieces import both_ways
from ingest.detect import detected, links, prepared
from ingest.styles import STYLES, build


def grid(**values):
    """A row for every combination."""
    return dict(zip(values, map(list, zip(*itertools.product(*values.values()), strict=True)), strict=True))


@pytest.mark.parametrize("style", STYLES)
def test_foreign_keys_are_found_in_any_naming_style(style):
    tables, true = build(STYLES[style])
    assert {(name, *link) for name, table in detected(tables).items() for link in links(table)} == true


def test_small_integers_are_not_keys_by_accident(rng):
    tables = {
        "ratings": {"id": np.arange(1, 301)},
        "cities": {"id": np.arange(1, 41)},
        "films": {
            "id": np.arange(1, 201),
            "rating": rng.integers(1, 6, 200),
            "cities": rng.integers(1, 41, 200),
            "num_ratings": rng.integers(1, 301, 200),
            "studio_id": rng.integers(1, 20, 200),
        },
    }
    assert [links(table) for table in detected(tables).values()] == [[], [], []]


def test_keys_match_across_types():
    identifiers = [uuid.UUID(int=row).bytes for row in range(20)]
    tables = {
        "users": {"id": np.arange(20)},
        "devices": {"id": identifiers},
        "logins": {"user_id": [1.0, np.nan, 19.0, 1.0], "device_id": identifiers[:2] * 2},
        "notes": {"user_id": ["1", "1", "7"]},
    }
    schema = detected(tables)
    assert set(links(schema["logins"])) == {("user_id", "users"), ("device_id", "devices")}
    assert links(schema["notes"]) == [("user_id", "users")]


def test_tables_that_share_a_key_link_one_way():
    schema = detected({"details": {"user_id": np.arange(30)}, "users": {"user_id": np.arange(30)}})
    assert (links(schema["details"]), links(schema["users"])) == ([("user_id", "users")], [])


def test_composite_keys_and_their_overlapping_references(rng):
    teams = grid(year=range(2000, 2020), team=["ANA", "BOS", "CHA", "DET", "HOU"])
    pairs = np.array([rng.choice(teams["team"][:5], 2, replace=False) for _ in range(60)])
    finals = grid(year=range(2000, 2020), round=["a", "b", "c"]) | {"home_team": pairs[:, 0], "away_team": pairs[:, 1]}
    schema = detected({"seasons": teams, "finals": finals})
    assert (schema["seasons"].primary_key, schema["finals"].primary_key) == (("year", "team"), ("year", "round"))
    assert (schema["seasons"].entity, schema["seasons"].sort_by) == (("team",), ("year",))
    assert links(schema["finals"]) == [("year", "home_team", "seasons"), ("year", "away_team", "seasons")]
    assert schema["finals"].distinct == (("home_team", "away_team"),)
    assert schema["finals"].columns["home_team"] == "categorical"


def test_a_key_that_follows_from_a_longer_one_is_left_out():
    lines = grid(order_id=range(40), line_no=[1, 2, 3])
    returns = {name: values[::4] for name, values in lines.items()}
    schema = detected({"orders": {"id": np.arange(40)}, "lines": lines, "returns": returns})
    assert (schema["lines"].primary_key, schema["lines"].sort_by) == (("order_id", "line_no"), ("line_no",))
    assert links(schema["returns"]) == [("order_id", "line_no", "lines")]


def test_series_that_share_dates_are_siblings_and_a_further_label_makes_an_entity():
    days = [f"2024-03-{day}" for day in range(10, 30)]
    tables = {"weather": grid(store_id=range(5), day=days), "sales": grid(store_id=range(5), dept=[1, 2, 5], day=days)}
    schema = detected(tables | {"stores": {"id": np.arange(5)}})
    assert links(schema["sales"]) == links(schema["weather"]) == [("store_id", "stores")]
    assert (schema["sales"].entity, schema["sales"].sort_by) == (("store_id", "dept"), ("day",))
    assert (schema["weather"].entity, schema["weather"].sort_by) == ((), ("day",))


def test_unique_keys_need_evidence(rng):
    tables = {
        "accounts": {"id": np.arange(1000)},
        "loans": {"id": np.arange(300), "account_id": rng.permutation(1000)[:300]},
        "frauds": {"id": np.arange(12), "account_id": rng.permutation(1000)[:12]},
        "balances": {"id": np.arange(600)} | grid(account_id=range(60), year=range(2000, 2010)),
    }
    unique = [table.unique for table in detected(tables).values()]
    assert unique == [(), (("account_id",),), (), (("account_id", "year"),)]


def test_measurements_that_happen_to_be_unique_are_no_key(rng):
    table = {"income": rng.permutation(10**6)[:200], "age": rng.integers(18, 90, 200), "score": rng.random(200)}
    assert detected({"survey": table})["survey"].primary_key == ()


@pytest.mark.parametrize(("last", "expected"), [(1, (("from_user_id", "to_user_id"),)), (4, ())])
def test_two_keys_to_one_parent_are_distinct_only_if_they_never_agree(last, expected):
    messages = {"id": np.arange(5), "from_user_id": [0, 1, 1, 3, 4], "to_user_id": [1, 2, 0, 0, last]}
    assert detected({"users": {"id": np.arange(5)}, "messages": messages})["messages"].distinct == expected


def test_owner_order_and_lookups_in_a_store(store, caplog):
    schema = detected(store)
    assert links(schema["InvoiceLine"]) == [("InvoiceId", "Invoice"), ("TrackId", "Track")]
    assert (schema["Invoice"].sort_by, schema["Customer"].unique) == (("InvoiceDate",), (("Email",),))
    assert schema["Employee"].distinct == (("EmployeeId", "ReportsTo"),)
    assert [name for name, table in schema.items() if not table.synthesize] == ["Genre"]
    assert "has their real rows: 'Genre'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "copied"),
    [
        ("status", {"label": ["new", "paid", "sent"]}, True),
        ("status", {"label": ["new", "paid", "sent"], "email": ["a@b.org"] * 3}, True),
        ("status", {"email": ["a@b.org"] * 3}, False),
        ("status", {"label": ["Mary Smith", "John Brown", "Anna Meier"]}, False),
        ("status", {"label": ["new", "paid", "sent"], "user_id": [0, 1, 1]}, False),
        ("region", {"label": ["north", "south", "west"], "revenue": [1.5, 2.5, 9.1]}, False),
        ("project", {"label": ["Apollo", "Zeus", "Hera"]}, False),
        ("barber", {"name": ["王伟", "李娜", "张敏"]}, False),
        ("doctor", {"grade": ["a", "b", "c"]}, False),
    ],
)
def test_only_plain_code_lists_are_copied(name, content, copied):
    tables = {
        "users": {"id": np.arange(5)},
        name: {"id": [1, 2, 3]} | content,
        "orders": {f"{name}_id": pa.array([1, 2, 3] * 40)},
    }
    schema = detected(tables)
    assert (links(schema["orders"]), schema[name].synthesize) == ([(f"{name}_id", name)], not copied)


def test_a_table_of_events_gets_an_entity_and_an_order(rng):
    events = {
        "category_id": rng.integers(0, 9, 600),
        "updated_at": rng.integers(0, 10**9, 600).astype("datetime64[s]"),
        "user_id": rng.integers(0, 20, 600),
        "seen": rng.integers(0, 10**9, 600).astype("datetime64[s]"),
    }
    table = detected({"events": events})["events"]
    assert (table.entity, table.sort_by, table.columns["user_id"]) == (("user_id",), ("seen",), "id")


def test_a_migration_tools_notes_are_copied_without_the_people_whom_they_name():
    tables = detected(
        {
            "alembic_version": {"version_num": ["ab12cd34ef56"]},
            "django_migrations": {"id": [1, 2], "app": ["auth", "shop"], "name": ["0001_initial", "0002_add_price"]},
            "DATABASECHANGELOG": {"id": [1, 2], "author": ["ann@example.com", "bo@example.com"]},
        }
    )
    assert not any(table.synthesize for table in tables.values())
    assert [table.made_up_in_copy for table in tables.values()] == [[], [], ["author"]]


def test_a_large_database_is_detected_and_described_as_a_small_one(store):
    whole, pieces = both_ways(lambda: prepared(store), rows=390)
    assert pieces == whole


def test_a_name_points_at_the_table_that_it_ends_in():
    rows = range(90)
    matches = {
        "id": list(rows),
        "home_team": [1 + row % 20 for row in rows],
        "points_team": [1 + row % 9 for row in rows],
        "team_type_id": [1 + row % 3 for row in rows],
        "match_status_id": [1 + row % 4 for row in rows],
    }
    assert links(detected({"teams": {"team_id": list(range(1, 21))}, "matches": matches})["matches"]) == [
        ("home_team", "teams")
    ]


def test_numbers_that_lead_two_tables_are_a_key_of_the_one_and_a_link_of_the_other(rng):
    names, places = ("year", "season", "plot", "square"), np.indices((10, 2, 12, 9)).reshape(4, -1)[:, ::2]
    visits = dict(zip(names, places + np.c_[[2000, 0, 3, 11]], strict=True))
    visits["season"] = np.array(["winter", "summer"])[visits["season"]]
    seen = rng.integers(places.shape[1], size=3000)
    found = detected({"visits": visits, "plants": {name: values[seen] for name, values in visits.items()}})
    assert [(key.columns, key.parent) for key in found["plants"].foreign_keys] == [(names, "visits")]
