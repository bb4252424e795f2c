"""What families have in common, and how far their rows stray."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin
from tablekin.tables.frames import Frame, View, family_columns

SCHEMA = {"planes": {"primary_key": ["id"]}, "trips": child_of("planes", "plane", sort_by=["day"], primary_key=[])}


@pytest.fixture(scope="module")
def fleet():
    rng = np.random.default_rng(0)
    planes = pd.DataFrame({"id": np.arange(400), "built": rng.integers(1900, 2000, 400)})
    plane = planes["id"].to_numpy().repeat(rng.integers(5, 15, 400))
    trips = pd.DataFrame({"plane": plane, "day": rng.integers(100, size=len(plane))})
    trips["airline"] = rng.choice(list("ABCDE"), 400)[plane]
    trips["gate"] = rng.choice(list("VWXYZ"), len(plane))
    trips["checked"] = planes["built"].to_numpy()[plane] + rng.integers(-4, 5, len(plane))
    return {"planes": planes, "trips": trips}


@pytest.fixture(scope="module")
def barely_trained(fleet):
    params = {"training.steps": 5, "planning.discover_rules": False}
    return tablekin.fit(fleet, schema={"tables": SCHEMA}, params=params)


def test_a_value_strays_no_further_from_its_reference_than_real_ones_do(barely_trained):
    drawn = barely_trained.sample()
    trips = drawn["trips"].merge(drawn["planes"], left_on="plane", right_on="id")
    assert (trips["checked"] - trips["built"]).abs().max() <= 4


def test_given_families_keep_their_labels(fleet, barely_trained):
    given = {name: rows[rows.iloc[:, 0] < 20] for name, rows in fleet.items()}
    assert barely_trained.sample(given=given)["trips"]["airline"].tolist() == given["trips"]["airline"].tolist()


def test_recent_values_are_different_ones_of_the_same_family():
    numbers = family_columns(np.array([0, 0, 0, 0, 0, 0, 1, 1]), None)
    numbers["x"] = np.array([7, 8, np.nan, 8, 9, 7, 5, 5])
    view = View.whole({"t": Frame({}, numbers)}, "t")
    found = np.nan_to_num([view.recent_value("x", nth) for nth in (2, 3)])
    assert found.tolist() == [[0, 0, 7, 7, 7, 8, 0, 0], [0, 0, 0, 0, 0, 7, 0, 0]]


def test_few_subjects_still_keep_to_what_all_share_on_a_date():
    rng = np.random.default_rng(0)
    seasons = pd.DataFrame({"team": np.arange(30).repeat(40), "year": np.tile(np.arange(1980, 2020), 30)})
    usual = pd.Series(rng.integers(60, 160, 40), range(1980, 2020))
    seasons["games"] = usual[seasons["year"]].to_numpy() + rng.integers(-1, 2, 1200)
    seasons.loc[[5, 50, 100, 150], "games"] += [3, 3, -3, -3]  # too few teams stray so far for it to be safe
    seasons["gate"] = (usual[seasons["year"]].to_numpy() ** 2 * rng.uniform(0.7, 1.3, 1200)).round()
    schema = {"teams": {"primary_key": ["id"]}, "seasons": child_of("teams", "team", sort_by=["year"], primary_key=[])}
    tables = {"teams": pd.DataFrame({"id": np.arange(30)}), "seasons": seasons}
    drawn = tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 5}).sample()["seasons"]
    assert (drawn["games"] - drawn["year"].map(usual)).abs().max() <= 7
    assert (drawn["gate"] / drawn["year"].map(usual) ** 2).max() < 1.8


@pytest.mark.parametrize(("length", "levels"), [(28, ("sales",)), (14, ())])
def test_long_families_get_a_level_even_under_a_weekly_cycle(length, levels):
    rng = np.random.default_rng(0)
    days = pd.DataFrame({"shop": np.arange(60).repeat(length), "day": np.tile(np.arange(length), 60)})
    days["sales"] = rng.normal(size=60)[days["shop"]] + 2 * np.cos(2 * np.pi * days["day"] / 7)
    schema = {"shops": {"primary_key": ["id"]}, "days": child_of("shops", "shop", sort_by=["day"], primary_key=[])}
    plan, _ = planned({"shops": pd.DataFrame({"id": np.arange(60)}), "days": days}, schema)
    assert plan.parts["days"].levels == levels
