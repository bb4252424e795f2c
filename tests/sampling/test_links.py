"""What links say: how many children, which rows have none, how deep, and who goes with whom."""

import numpy as np
import pandas as pd
import pytest
from sampling.key_checks import child_counts, depths, fit, link, parent_positions, valid_sample
from stages import child_of

import tablekin

pytestmark = pytest.mark.usefixtures("without_teachers")
STEPS = 80


def identified(name, *foreign_keys, **more):
    """The schema of a drawn table whose primary key is an id."""
    keys = {"primary_key": [name], "foreign_keys": list(foreign_keys)}
    return {**keys, "synthesize": True, "columns": {name: "id"}, **more}


@pytest.fixture(scope="module")
def school():
    """Large schools have 8 pupils and small ones 2; a desk seats two; boarders alone have a house and no school."""
    rng = np.random.default_rng(0)
    large = rng.permutation(228) < 114
    schools = np.r_[np.arange(228).repeat(np.where(large, 8, 2)), np.full(260, -1)]
    boards = schools < 0
    pupils = {
        "pupil": range(1400),
        "school": pd.array(np.where(boards, None, schools), "Int64"),
        "desk": rng.permutation(1400) // 2,
        "club": rng.permutation(np.arange(60).repeat(np.tile([5, 15, 50], 20))),
        "house": pd.array(np.where(boards, rng.integers(20, size=1400), None), "Int64"),
        "boards": boards,
    }
    tables = {
        "schools": {"school": range(228), "large": large},
        "desks": {"desk": range(700)},
        "clubs": {"club": range(60), "big": np.tile([False, False, True], 20)},
        "houses": {"house": range(20)},
        "pupils": pupils,
    }
    schema = {name: identified(name[:-1]) for name in tables}
    schema["pupils"] = identified("pupil", *(link(name[:-1], name) for name in tables if name != "pupils"))
    model = fit(tables, {"tables": schema}, steps=STEPS)
    return valid_sample(model)


def counts(made, child, parent):
    return child_counts(made[child], made[parent], [parent[:-1]], [parent[:-1]])


def test_an_owners_children_follow_the_real_counts_and_its_values(school):
    found, large = counts(school, "pupils", "schools"), school["schools"].large.to_numpy(bool)
    assert np.isin(found, [2, 8]).mean() > 0.9
    assert found[large].mean() > 7.5 > 2.5 > found[~large].mean()


def test_a_further_parents_children_follow_the_real_counts_and_its_values(school):
    found, big = counts(school, "pupils", "clubs"), school["clubs"].big.to_numpy(bool)
    assert np.quantile(found, [1 / 6, 1 / 2, 5 / 6]) == pytest.approx([5, 15, 50], abs=2)
    assert found[big].mean() > 2 * found[~big].mean()


def test_exactly_two_stays_exactly_two(school):
    assert set(counts(school, "pupils", "desks")) == {2}


def test_keys_are_null_at_the_real_rate_and_in_the_same_kind_of_row(school):
    pupils = school["pupils"]
    assert pupils.school.isna().mean() == pytest.approx(260 / 1400, abs=0.01)
    assert (pupils.school.isna() == pupils.boards).mean() > 0.97
    assert (pupils.house.notna() == pupils.boards).mean() > 0.97


def staff(bosses):
    table = {"id": range(len(bosses)), "boss": pd.array(np.where(bosses < 0, None, bosses), "Int64")}
    return fit({"staff": table}, {"tables": {"staff": identified("id", link("boss", "staff"))}}, steps=20)


@pytest.mark.parametrize(
    "bosses",
    [
        (np.arange(400) - 1) // 3,
        np.where(np.arange(400) % 40, np.arange(400) - 1, -1),
        np.maximum(np.arange(400) - 1, 0) // 5,
    ],
    ids=["tree", "chains", "root is its own boss"],
)
def test_a_hierarchy_has_no_loop_and_a_similar_depth(bosses):
    model, real = staff(bosses), depths(bosses)
    made = valid_sample(model)["staff"]
    depth = depths(parent_positions(made, made, ["boss"], ["id"]))
    assert depth.mean() == pytest.approx(real.mean(), rel=0.3)  # two chains fewer are a quarter longer
    assert (depth == 0).mean() == pytest.approx((real == 0).mean(), abs=0.02)
    valid_sample(model, scale=0.02)


@pytest.mark.parametrize("shape", ["threads", "chains", "tree"])
def test_a_reply_follows_what_it_answers_and_roots_keep_their_share(shape):
    rng, rows = np.random.default_rng(0), np.arange(400)
    earlier = {
        "threads": np.where(rng.random(400) < 0.7, rows - 1 - (rng.random(400) * (rows % 5)).astype(int), -1),
        "chains": rows - 1,
        "tree": (rows - 1) // 3,
    }[shape]
    earlier = earlier if shape == "tree" else np.where(rows % 5, earlier, -1)
    posts = {"id": rows, "to": pd.array(np.where(earlier < 0, None, earlier), "Int64"), "at": rows + rng.random(400)}
    tables, schema = {"posts": posts}, {"posts": identified("id", link("to", "posts"))}
    if shape == "threads":
        tables = {"threads": {"thread": range(80)}, "posts": posts | {"thread": rows // 5}}
        keys = link("thread", "threads"), link("to", "posts")
        schema = {"threads": identified("thread"), "posts": identified("id", *keys, sort_by=["at"])}
    model = fit(tables, {"tables": schema}, steps=2 * STEPS)
    for scale in (0.02, 1):
        made = valid_sample(model, scale=scale)["posts"]
        above = parent_positions(made, made, ["to"], ["id"])
        assert (made["at"].to_numpy() > made["at"].to_numpy()[above])[above >= 0].all()
    assert len(made) == pytest.approx(400, rel=0.05)
    roots = valid_sample(model, scale=5)["posts"]["to"].isna()
    assert roots.mean() == pytest.approx((earlier < 0).mean(), abs=0.05)
    assert depths(above).mean() == pytest.approx(depths(earlier).mean(), rel=0.25)


def test_two_self_references_share_one_hierarchy():
    rng = np.random.default_rng(0)
    generation = np.arange(200) // 40
    elders = {
        role: pd.array(np.where(generation, 40 * generation - 40 + 2 * rng.integers(20, size=200) + odd, None), "Int64")
        for odd, role in enumerate(["sire", "dam"])
    }
    schema = identified("id", link("sire", "horses"), link("dam", "horses"), distinct=[["sire", "dam"]])
    model = fit({"horses": {"id": range(200), **elders}}, {"tables": {"horses": schema}}, steps=20)
    valid_sample(model, scale=0.02)
    assert valid_sample(model)["horses"].sire.isna().mean() == pytest.approx(0.2, abs=0.05)


def test_a_self_reference_that_leads_back_leaves_the_hierarchy_without_loops():
    rows = np.arange(200)
    topic, last = np.where(rows % 4, rows - rows % 4, None), np.where(rows % 4, None, rows + 3)
    posts = {"id": rows, "last": pd.array(last, "Int64"), "topic": pd.array(topic, "Int64")}
    schema = identified("id", link("last", "posts"), link("topic", "posts"))
    made = valid_sample(fit({"posts": posts}, {"tables": {"posts": schema}}, steps=10))["posts"]
    assert depths(parent_positions(made, made, ["topic"], ["id"])).max() == 1
    topics = made.dropna(subset="last")
    assert len(topics) > 10 and made.set_index("id").topic[topics["last"]].tolist() == topics.id.tolist()


def shop(agreeing):
    """An order's line goes into a shipment of the same customer, this often. Some customers have neither."""
    rng = np.random.default_rng(0)
    buyers = np.arange(120).repeat(rng.integers(1, 4, 120))
    orders = np.arange(len(buyers)).repeat(rng.integers(2, 5, len(buyers)))
    shipments = 2 * buyers[orders] + np.arange(len(orders)) % 2
    strays = np.flatnonzero(rng.random(len(orders)) > agreeing)
    shipments[strays] = shipments[rng.permutation(strays)]
    tables = {
        "customers": {"customer": range(160)},
        "orders": {"order": range(len(buyers)), "customer": buyers},
        "shipments": {"shipment": range(240), "customer": np.arange(240) // 2},
        "lines": {"line": range(len(orders)), "order": orders, "shipment": shipments},
    }
    schema = {name: identified(name[:-1], link("customer", "customers")) for name in ("orders", "shipments")}
    schema |= {
        "customers": identified("customer"),
        "lines": identified("line", link("order", "orders"), link("shipment", "shipments")),
    }
    return fit(tables, {"tables": schema}, steps=STEPS if agreeing < 1 else 1)


def agreement(tables):
    lines = tables["lines"].merge(tables["orders"], on="order").merge(tables["shipments"], on="shipment")
    return (lines.customer_x == lines.customer_y).mean()


def test_a_diamond_that_always_agrees_always_does():
    model = shop(agreeing=1)
    assert [agreement(valid_sample(model, scale=scale)) for scale in (0.1, 1, 3)] == [1, 1, 1]


def test_a_diamond_agrees_as_often_as_in_the_source():
    model = shop(agreeing=0.7)
    assert agreement(valid_sample(model, scale=2)) == pytest.approx(agreement(model.real), abs=0.06)


def test_a_store_is_managed_by_one_of_its_own_staff():
    tables = {
        "stores": {"store": range(30), "manager": np.arange(30) * 4},
        "staff": {"id": range(120), "store": np.arange(120) // 4},
    }
    schema = {
        "stores": identified("store", link("manager", "staff")),
        "staff": identified("id", link("store", "stores")),
    }
    made = valid_sample(fit(tables, {"tables": schema}), scale=2)
    managed = made["stores"].merge(made["staff"], left_on="manager", right_on="id")
    assert (managed.store_x == managed.store_y).all()


def test_events_of_an_entity_are_a_sequence():
    rng = np.random.default_rng(0)
    sensors, days = np.divmod(np.arange(60 * 12), 12)
    events = {
        "sensor": [f"S{number:03}" for number in sensors],
        "day": days,
        "model": np.array(["old", "new"])[sensors % 2],
        "level": (rng.integers(0, 30, 60)[sensors] + rng.integers(0, 2, len(days))),
    }
    schema = {"events": {"entity": ["sensor"], "sort_by": ["day"], "columns": {"sensor": "id", "level": "numerical"}}}
    made = valid_sample(fit({"events": events}, {"tables": schema}, steps=STEPS))["events"]
    by_sensor = made.groupby("sensor")
    assert set(by_sensor.size()) == {12}
    assert set(by_sensor.model.nunique()) == {1}
    assert (by_sensor.day.diff().dropna() > 0).all()
    assert by_sensor["level"].diff().abs().median() <= 2


def test_a_row_echoes_its_siblings_key():
    """Most seasons have a wage, for the same year and club, and every player has one."""
    rng = np.random.default_rng(0)
    players, years = np.divmod(np.arange(400), 4)
    seasons = pd.DataFrame({"player": players, "year": years + players % 7, "club": rng.integers(20, size=400)})
    keys = {"primary_key": ["player", "year"], "foreign_keys": [link("player", "players"), link("club", "clubs")]}
    schema = {"players": identified("player"), "clubs": identified("club"), "seasons": keys, "wages": keys}
    wages = seasons[(years == 0) | (rng.random(400) < 0.6)]
    tables = {"players": {"player": range(100)}, "clubs": {"club": range(20)}, "seasons": seasons, "wages": wages}
    made = valid_sample(fit(tables, {"tables": schema}))
    assert len(made["wages"].merge(made["seasons"])) > 0.85 * len(made["wages"])


def test_overlapping_keys_to_lookups_keep_their_popularity():
    cities = pd.DataFrame({"land": list("aabb"), "city": [1, 2, 1, 2]})
    tables = {
        "lands": {"land": list("ab")},
        "cities": cities,
        "homes": cities.iloc[np.arange(4).repeat([200, 20, 60, 20])],
    }
    schema = {
        "lands": {"primary_key": ["land"], "synthesize": False},
        "cities": {"primary_key": ["land", "city"], "synthesize": False},
        "homes": {"foreign_keys": [link("land", "lands"), link(["land", "city"], "cities")], "entity": []},
    }
    homes = valid_sample(fit(tables, {"tables": schema}))["homes"]
    assert homes.value_counts().sort_index().tolist() == pytest.approx([200, 20, 60, 20], abs=5)


def test_a_wide_parent_shows_its_child_the_columns_that_matter():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.integers(9, size=(150, 70))).add_prefix("x").assign(id=range(150))
    owners = np.arange(300) // 2
    tables = {"wide": wide, "child": {"id": owners, "y": 3 * wide.x61.to_numpy()[owners] + rng.integers(5, size=300)}}
    model = fit(tables, {"tables": {"wide": identified("id"), "child": {"foreign_keys": [link("id", "wide")]}}})
    seen = [cell.column for cell in model.plan.parts["child"].context]
    assert "x61" in seen
    assert len(seen) < 70


def test_twelve_levels_keep_their_keys():
    tables = {f"t{level}": {"id": range(20 + level), "up": np.arange(20 + level) % 19} for level in range(12)}
    schema = {f"t{level}": identified("id", *[link("up", f"t{level - 1}")] * bool(level)) for level in range(12)}
    model = fit(tables, {"tables": schema})
    assert len(valid_sample(model, scale=3)["t11"]) == pytest.approx(93, rel=0.2)
    valid_sample(model, scale=0.01)


def test_a_few_small_families_keep_the_tables_shares():
    staff = pd.DataFrame({"id": [1, 2, 3], "age": [30, 40, 50]})
    customers = pd.DataFrame({"id": range(60), "agent": np.arange(60) % 3 + 1, "tier": [*"aaaaabbbbb"] * 6})
    schema = {"staff": {"primary_key": ["id"], "synthesize": True}, "customers": child_of("staff", "agent")}
    schema["customers"] |= {"subject": "customers"}
    model = tablekin.fit({"staff": staff, "customers": customers}, schema={"tables": schema}, effort="draft")
    shares = [(model.sample(seed=seed)["customers"].tier == "a").mean() for seed in range(4)]
    assert np.ptp(shares) < 0.12


@pytest.mark.parametrize("languages", [1, 3])
@pytest.mark.parametrize("has_language_table", [False, True])
def test_a_column_matches_the_id_of_a_table_of_translations(languages, has_language_table):
    ids, spoken = np.repeat([7, 8, 5, 6], languages), np.tile(np.arange(1, languages + 1), 4)
    tables = {
        "stock_status": {"stock_status_id": ids, "language_id": spoken, "name": [f"Text {n}" for n in ids * spoken]},
        "product": {"product_id": np.arange(19), "stock_status_id": np.resize([5, 6, 5, 7], 19)},
    }
    if has_language_table:
        tables["language"] = {"language_id": spoken[:languages], "sort_order": spoken[:languages] * 1.5}
    keys = {"stock_status": {"primary_key": ["stock_status_id", "language_id"]}}
    model = fit(tables, None, from_source={"tables": keys})
    for scale in (1, 3):
        made = valid_sample(model, scale=scale)
        assert len(made["product"]) == pytest.approx(19 * scale, abs=1)
        assert set(made["product"].stock_status_id) <= set(made["stock_status"].stock_status_id)
