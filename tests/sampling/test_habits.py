"""Habits that a reader would miss, each learned with no rule declared."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from stages import child_of, planned

import tablekin

START = pd.Timestamp("2020-01-01")


def drawn(tables, schema, steps):
    return tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": steps}).sample()


def test_a_family_does_not_have_again_what_real_ones_never_do():
    rng = np.random.default_rng(0)
    cards = np.concatenate([rng.choice(30, 8, replace=False) for _ in range(300)]).astype(object)
    cards[::400] = cards[1::400]  # so that it is no key
    hands = pd.DataFrame({"player": np.arange(300).repeat(8), "card": [f"card {each}" for each in cards]})
    schema = {"players": {"primary_key": ["id"]}, "hands": child_of("players", "player", primary_key=[], unique=[])}
    output = drawn({"players": pd.DataFrame({"id": np.arange(300)}), "hands": hands}, schema, 120)
    assert output["hands"].duplicated().mean() < 0.03  # by chance: 0.11


def test_a_label_ends_where_many_of_its_subjects_do():
    rng = np.random.default_rng(0)
    first, model = rng.integers(1850, 2000, 40), rng.integers(40, size=3000)
    cars = pd.DataFrame({"year": first[model] + rng.integers(9, size=3000), "model": model.astype(str) + "x"})
    output = drawn({"cars": cars}, {"cars": {"primary_key": []}}, 20)["cars"]
    since = output["year"] - first[output["model"].str[:-1].astype(int)]
    assert since.between(0, 8).mean() > 0.997  # by bins alone: 0.987


def test_a_goal_is_scored_by_one_of_the_two_teams():
    rng = np.random.default_rng(0)
    sides = rng.integers(60, size=(600, 2)).astype(str) + "x"
    match = rng.integers(600, size=1500)
    tables = {
        "matches": pd.DataFrame({"id": np.arange(600), "hosts": sides[:, 0], "guests": sides[:, 1]}),
        "goals": pd.DataFrame({"match": match, "team": sides[match, rng.integers(2, size=1500)]}),
    }
    schema = {"matches": {"primary_key": ["id"]}, "goals": child_of("matches", "match", primary_key=[], unique=[])}
    output = drawn(tables, schema, 20)
    goals = output["goals"].merge(output["matches"], left_on="match", right_on="id")
    assert ((goals["team"] == goals["hosts"]) | (goals["team"] == goals["guests"])).mean() > 0.99


def test_a_track_keeps_its_course():
    rng = np.random.default_rng(0)
    places = (rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 20)).cumsum(1)).cumsum(1).round(2)
    points = pd.DataFrame({"ship": np.arange(100).repeat(20), "hour": np.tile(np.arange(20), 100), "x": places.ravel()})
    schema = {"ships": {"primary_key": ["id"]}, "points": child_of("ships", "ship", primary_key=[], sort_by=["hour"])}
    output = drawn({"ships": pd.DataFrame({"id": np.arange(100)}), "points": points}, schema, 20)["points"]
    steps = output.groupby("ship")["x"].diff().astype(float)
    assert steps.corr(steps.shift()) > 0.85


@pytest.fixture(scope="module")
def census():
    """A model of towns of all sizes that grow by about 2% a year. Some counts are missing."""
    rng = np.random.default_rng(0)
    people = np.exp(rng.normal(9, 1.5, (150, 1)) + rng.normal(0.02, 0.004, (150, 10)).cumsum(1)).round().ravel()
    people[rng.random(1500) < 0.05] = np.nan
    counts = pd.DataFrame(
        {"town": np.arange(150).repeat(10), "year": np.tile(np.arange(2000, 2010), 150), "people": people}
    )
    schema = {"towns": {"primary_key": ["id"], "synthesize": False}, "counts": child_of("towns", "town")}
    tables = {"towns": pd.DataFrame({"id": np.arange(150)}), "counts": counts}
    return tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 20})


@pytest.mark.parametrize("least", [0, 20_000])
def test_small_and_large_values_move_by_the_same_ratio(census, least):
    counts = census.sample(where=[f"counts: people > {least}"] if least else [])["counts"].astype(float)
    counts = counts.sort_values("year")
    growth = np.log(counts["people"]).groupby(counts["town"]).diff().dropna()
    assert growth.between(0, 0.04).mean() > 0.95
    assert counts["people"].min() > least and (counts["people"].dropna() % 1 == 0).all()
    assert least or 0.01 < counts["people"].isna().mean() < 0.12


def test_a_series_for_each_row_of_a_lookup_table_keeps_its_level_and_its_course():
    rng, levels = np.random.default_rng(0), {"EUR": 1, "JPY": 130, "INR": 30, "BRL": 5}
    walks = np.array([*levels.values()])[:, None] * np.exp(rng.normal(0, 0.004, (4, 150)).cumsum(1))
    days = np.tile(pd.date_range("2020", periods=150), 4)
    rates = pd.DataFrame({"currency": np.repeat([*levels], 150), "day": days, "rate": walks.ravel().round(4)})
    schema = {
        "currencies": {"primary_key": ["code"], "synthesize": False},
        "rates": child_of("currencies", "currency", protect=False),
    }
    tables = {"currencies": pd.DataFrame({"code": [*levels]}), "rates": rates}
    model = tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 60})
    output = model.sample()["rates"].sort_values("day")
    logs = np.log(output["rate"].astype(float)).groupby(output["currency"])
    assert logs.diff().abs().median() < 0.005
    assert np.exp(logs.median()).to_dict() == pytest.approx(levels, rel=0.4)
    assert len(model.sample(scale=2)["rates"]) == 1200


def test_each_of_many_lookup_rows_gets_its_series():
    years = np.tile(np.arange(2000, 2004), 3000)
    prices = pd.DataFrame({"good": np.arange(3000).repeat(4), "year": years, "price": years % 7})
    schema = {"goods": {"primary_key": ["id"], "synthesize": False}, "prices": child_of("goods", "good")}
    output = drawn({"goods": pd.DataFrame({"id": np.arange(3000)}), "prices": prices}, schema, 2)["prices"]
    assert len(output) == 12_000 and output["good"].nunique() == 3000


def test_a_row_follows_the_group_of_a_lookup_row_that_few_name():
    rng = np.random.default_rng(0)
    goods = pd.DataFrame({"id": np.arange(400), "shelf": rng.choice(["cheap", "dear"], 400)})
    good = rng.integers(400, size=800)
    sales = pd.DataFrame(
        {"good": good, "paid": rng.integers(9, size=800) + 50 * (goods["shelf"].to_numpy()[good] == "dear")}
    )
    schema = {"goods": {"primary_key": ["id"], "synthesize": False}, "sales": child_of("goods", "good", primary_key=[])}
    settings = {"schema": {"tables": schema}, "params": {"training.steps": 30, "planning.discover_rules": False}}
    output = tablekin.fit({"goods": goods, "sales": sales}, **settings).sample()["sales"]
    is_dear = goods["shelf"].to_numpy()[output["good"].astype(int)] == "dear"
    assert ((output["paid"] >= 50) == is_dear).mean() > 0.9


@pytest.mark.parametrize(
    "stored", [lambda values: np.char.mod("%.7g", values), np.float32], ids=["7 digits", "32 bits"]
)
def test_logarithms_squares_and_rates_are_computed(stored):
    rng = np.random.default_rng(0)
    wage, age = rng.integers(900, 90_000, 400), rng.integers(18, 70, 400)
    derived = {"log_wage": np.log(wage), "rate": age / wage * 1000}
    derived = {name: stored(each).astype(float) for name, each in derived.items()}
    people = pd.DataFrame({"wage": wage, "age": age, "age2": age**2, **derived})
    output = drawn({"people": people}, {"people": {"primary_key": []}}, 5)["people"].astype(float)
    assert np.allclose(output["log_wage"], np.log(output["wage"]))
    assert np.allclose(output["rate"], output["age"] / output["wage"] * 1000)
    assert output["age2"].equals(output["age"] ** 2)


def test_a_total_of_rounded_parts_adds_up():
    parts = np.random.default_rng(0).lognormal(3, 1, (600, 4))
    bills = pd.DataFrame(parts, columns=["food", "drink", "room", "tips"]).assign(total=parts.sum(1)).round(2)
    bills.loc[0, "total"] = 1
    output = drawn({"bills": bills}, {"bills": {"primary_key": []}}, 5)["bills"].astype(float)
    assert np.allclose(output.drop(columns="total").sum(axis=1), output["total"])


@pytest.fixture(scope="module")
def orchestra():
    """A player stays for three years, in one section, and has one seat in a concert."""
    rng = np.random.default_rng(0)
    joined, section = np.sort(rng.uniform(-3, 20, 200)), rng.integers(20, size=200)
    years = np.sort(rng.uniform(0, 20, 300))
    casts = [rng.permutation(np.flatnonzero((joined <= year) & (year < joined + 3)))[:10] for year in years]
    players = np.concatenate(casts)
    seats = {
        "concert": np.arange(300).repeat(list(map(len, casts))),
        "player": players,
        "section": section[players],
        "seat": np.concatenate([rng.choice(14, len(cast), replace=False) for cast in casts]),
    }
    return {
        "concerts": pd.DataFrame({"id": np.arange(300), "day": START + pd.to_timedelta((365 * years).round(), "D")}),
        "players": pd.DataFrame({"id": np.arange(200)}),
        "sections": pd.DataFrame({"id": np.arange(20), "size": rng.integers(99, size=20)}),
        "seats": pd.DataFrame(seats),
    }


@pytest.mark.parametrize("links", [("concert", "player", "section"), ("player", "concert", "section")])
@pytest.mark.slow
def test_a_parent_has_its_span_and_its_partner_whichever_link_is_the_owner(orchestra, links):
    keys = [{"columns": [name], "parent": f"{name}s"} for name in links]
    schema = {name: {"primary_key": ["id"], "synthesize": True} for name in ("concerts", "players", "sections")}
    output = drawn(orchestra, schema | {"seats": {"foreign_keys": keys, "primary_key": [], "unique": []}}, 120)
    seats = output["seats"].merge(output["concerts"], left_on="concert", right_on="id")
    by_player = seats.groupby("player")
    assert (by_player["day"].max() - by_player["day"].min()).dt.days.median() < 5 * 365  # at random: 17 years
    assert by_player["section"].nunique().mean() < 2  # at random: 9
    assert seats.duplicated(["concert", "player"]).mean() < 0.01
    assert seats.duplicated(["concert", "seat"]).mean() < 0.05  # at random: 0.26


@pytest.mark.parametrize("is_synthetic", [False, True])
def test_a_row_stays_near_the_date_of_the_parent_that_it_names(is_synthetic):
    rng = np.random.default_rng(0)
    trains = pd.DataFrame({"id": np.arange(150), "leaves": rng.integers(1000, size=150)})
    tickets = pd.DataFrame({"buyer": rng.integers(500, size=1500), "train": rng.integers(150, size=1500)})
    tickets["bought"] = trains["leaves"].to_numpy()[tickets["train"]] - rng.integers(10, size=1500)
    keys = [{"columns": ["buyer"], "parent": "buyers"}, {"columns": ["train"], "parent": "trains"}]
    schema = {"trains": {"synthesize": is_synthetic}, "tickets": {"foreign_keys": keys, "sort_by": ["bought"]}}
    output = drawn({"buyers": pd.DataFrame({"id": np.arange(500)}), "trains": trains, "tickets": tickets}, schema, 100)
    joined = output["tickets"].merge(output["trains"], left_on="train", right_on="id")
    assert len(joined) > 1400
    assert (joined["leaves"] - joined["bought"]).between(0, 9).mean() > 0.9  # at random: 0.01


def test_small_steps_on_a_wide_range_keep_their_size():
    rng = np.random.default_rng(0)
    levels = (rng.uniform(0, 1000, (150, 1)) + rng.laplace(0, 0.05, (150, 12)).cumsum(1)).round(3)
    readings = pd.DataFrame(
        {"well": np.arange(150).repeat(12), "day": np.tile(np.arange(12), 150), "level": levels.ravel()}
    )
    schema = {"readings": child_of("wells", "well", sort_by=["day"])}
    output = drawn({"wells": pd.DataFrame({"id": np.arange(150)}), "readings": readings}, schema, 30)
    real, synthetic = (each.groupby("well")["level"].diff().abs().median() for each in (readings, output["readings"]))
    assert synthetic == pytest.approx(real, rel=0.3)


def test_prices_keep_their_endings_and_plain_numbers_get_none():
    rng = np.random.default_rng(0)
    wholes = rng.integers(20, 900, 1500)
    table = pd.DataFrame(
        {"price": wholes + rng.choice([0.95, 0.5], 1500, p=[0.8, 0.2]), "kilos": rng.uniform(0, 900, 1500).round(2)}
    )
    output = drawn({"goods": table}, {}, 30)["goods"]
    prices, kilos = ((output[name] * 100).round() % 100 for name in ("price", "kilos"))
    assert prices.isin([95, 50]).mean() > 0.99
    assert (prices == 95).mean() == pytest.approx(0.8, abs=0.05)
    assert kilos.value_counts(normalize=True).max() < 0.03


def test_the_network_is_shown_the_time_left_and_the_time_since_the_owners_date():
    rng = np.random.default_rng(0)
    pets = pd.DataFrame({"id": np.arange(100), "born": START + pd.to_timedelta(rng.integers(3000, size=100), "D")})
    visits = pd.DataFrame({"pet": rng.integers(100, size=400)})
    visits["day"] = pets["born"].to_numpy()[visits["pet"]] + pd.to_timedelta(rng.integers(900, size=400), "D")
    plan, _ = planned({"pets": pets, "visits": visits}, {"visits": child_of("pets", "pet", sort_by=["day"])})
    assert [step.column for step in plan.parts["visits"].steps][-3:] == ["tablekin:pace", "day", "tablekin:age:born"]


def test_a_small_table_is_learned_but_not_by_heart():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(800, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(800, 12))
    everyone = pd.DataFrame(scores.round(2)).add_prefix("score ")
    signs = list(everyone.columns[6:])
    everyone[signs] = np.where(everyone[signs] > 0, "yes", "no")
    model, likelihood = tablekin.fit(everyone[:250]), 0
    for sign in signs:
        chances = model.probabilities(everyone, sign)
        likelihood += np.log(np.where(everyone[sign] == "yes", chances["yes"], chances["no"]))
    assert roc_auc_score(np.arange(800) < 250, likelihood) <= 0.6
    real, synthetic = (each.iloc[:, :6].corr().to_numpy() for each in (everyone, model.sample(scale=4)["table"]))
    assert np.abs(real - synthetic).mean() < 0.13  # for independent columns: 0.3


def test_each_code_of_a_long_table_has_its_range_precision_and_history():
    rng = np.random.default_rng(0)
    gauges = pd.DataFrame({"mean": [900, 7, 30], "spread": [60, 0.3, 4], "decimals": [0, 2, 1]}, list("abc"))
    rows = pd.MultiIndex.from_product([range(150), range(4), list("abc")], names=["site", "week", "gauge"])
    readings = rows.to_frame(index=False)
    scale, own = gauges.loc[readings["gauge"]], rng.normal(size=(150, 1, 3))
    values = scale["mean"] + scale["spread"] * (own + rng.normal(0, 0.4, (150, 4, 3))).ravel()
    readings["value"] = ((values * 10.0 ** scale["decimals"]).round() / 10.0 ** scale["decimals"]).to_numpy()
    keys = {"primary_key": ["site", "week", "gauge"], "sort_by": ["week"]}
    schema = {"sites": {"primary_key": ["id"]}, "readings": child_of("sites", "site", **keys)}
    real = {"sites": pd.DataFrame({"id": range(150)}), "readings": readings.sample(frac=0.95, random_state=0)}
    output = drawn(real, schema, 120)["readings"].merge(gauges, left_on="gauge", right_index=True, how="left")
    z = (output["value"] - output["mean"]) / output["spread"]
    assert (z.abs() < 5).all()  # and no gauge is invented
    assert z.corr(z.groupby([output["site"], output["gauge"]]).shift()) > 0.65  # real: 0.86
    assert (output.query("gauge == 'a'")["value"] % 1 == 0).mean() > 0.99


def test_a_family_that_follows_lookup_rows_finds_all_of_them_and_is_sorted():
    rng = np.random.default_rng(0)
    stops = pd.DataFrame({"id": range(24), "line": np.repeat(list("abcd"), 6), "minute": rng.permutation(24) * 9})
    trips = pd.DataFrame({"id": range(220), "line": rng.choice(list("abcd"), 220)})
    calls = trips.merge(stops, on="line").set_axis(["trip", "line", "stop", "minute"], axis=1).drop(columns="line")
    calls["minute"] += rng.integers(3, size=len(calls))
    links = [{"columns": ["trip"], "parent": "trips"}, {"columns": ["stop"], "parent": "stops"}]
    schema = {
        "stops": {"primary_key": ["id"], "synthesize": False},
        "trips": {"primary_key": ["id"]},
        "calls": {"primary_key": ["trip", "stop"], "foreign_keys": links, "sort_by": ["minute"]},
    }
    output = drawn({"stops": stops, "trips": trips, "calls": calls}, schema, 30)
    calls = output["calls"]
    assert (stops["line"][calls["stop"]].to_numpy() == output["trips"].set_index("id")["line"][calls["trip"]]).all()
    assert (calls.groupby("trip")["minute"].diff().dropna() >= 0).all()


def test_a_family_keeps_its_label_and_a_further_parent_suits_its_owner():
    rng = np.random.default_rng(0)
    fairs = pd.DataFrame({"id": range(300), "year": rng.integers(1900, 2000, 300)})
    stalls = pd.DataFrame({"fair": np.arange(300).repeat(3), "town": rng.integers(25, size=300).repeat(3).astype(str)})
    stalls["town"], stalls["seller"] = "town " + stalls["town"], rng.permutation(900)
    born = fairs["year"].to_numpy().repeat(3) - rng.integers(20, 35, 900)
    sellers = pd.DataFrame({"id": range(1000), "born": rng.integers(1870, 1980, 1000)})
    sellers.loc[stalls["seller"], "born"] = born
    stalls.loc[::30, "seller"] = stalls["seller"][1::30].to_numpy()  # so that it is no key
    links = [{"columns": ["fair"], "parent": "fairs"}, {"columns": ["seller"], "parent": "sellers"}]
    schema = {name: {"primary_key": ["id"]} for name in ("fairs", "sellers")}
    schema["stalls"] = {"foreign_keys": links, "primary_key": [], "unique": [], "entity": []}
    output = drawn({"fairs": fairs, "sellers": sellers, "stalls": stalls}, schema, 20)
    assert (output["stalls"].groupby("fair")["town"].nunique() == 1).all()
    joined = output["stalls"].merge(output["fairs"], left_on="fair", right_on="id")
    joined = joined.merge(output["sellers"], left_on="seller", right_on="id")
    assert (joined["year"] - joined["born"]).between(0, 55).mean() > 0.97  # at random: 0.45


def test_a_public_label_keeps_to_its_own_combinations():
    rng = np.random.default_rng(0)
    seasons = pd.DataFrame({"club": np.repeat(list("abcdefghijklmnopqrstuvwxyz01234567"), 40)})
    seasons["year"] = np.tile(np.arange(40), 34)
    seasons["division"] = np.array(list("NSEW"))[(np.arange(34).repeat(40) + (rng.random(1360) < 0.3)) % 4]
    about = {"primary_key": ["club", "year"], "entity": ["club"], "sort_by": ["year"], "subject_keys": []}
    output = drawn({"seasons": seasons}, {"seasons": about | {"columns": {"club": "categorical"}}}, 5)["seasons"]
    assert len(output.merge(seasons[["club", "division"]].drop_duplicates())) > 0.99 * len(output)


@pytest.mark.parametrize(("weight", "least"), [(1, 0.85), (0.37, 0.35)])  # by chance: 0.3 and 0.23
def test_a_further_parent_has_a_level_that_its_children_keep_to(weight, least):
    rng = np.random.default_rng(0)
    quality, film = rng.normal(size=100), rng.integers(100, size=2000)
    ratings = {
        "user": rng.integers(300, size=2000),
        "film": film,
        "stars": (weight * quality[film] + rng.normal(size=2000)).round(1),
    }
    tables = {"users": {"id": np.arange(300)}, "films": {"id": np.arange(100)}, "ratings": ratings}
    keys = [{"columns": [name], "parent": f"{name}s"} for name in ("user", "film")]
    schema = {name: {"primary_key": ["id"], "synthesize": True} for name in ("users", "films")}
    schema["ratings"] = {"foreign_keys": keys, "primary_key": [], "unique": []}
    output = drawn({name: pd.DataFrame(columns) for name, columns in tables.items()}, schema, 80)
    assert output["ratings"].groupby("film")["stars"].mean().std() > least
