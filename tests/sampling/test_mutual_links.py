"""A table that holds its pairs both ways round does so in the output."""

import numpy as np
import pandas as pd
import pytest

import tablekin

USERS = 150


def friendships(mutual):
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame(np.sort((USERS * rng.random((700, 2)) ** 1.5).astype(int)), columns=["user", "friend"])
    pairs = pairs.query("user != friend").drop_duplicates().assign(since=lambda rows: rng.integers(900, size=len(rows)))
    back = pairs.sample(frac=mutual, random_state=0).rename(columns={"user": "friend", "friend": "user"})
    return pd.concat([pairs, back], ignore_index=True).assign(starred=lambda rows: rng.random(len(rows)) < 0.5)


def model_of(rows, rules=()):
    links = [{"columns": name, "parent": "users"} for name in ("user", "friend")]
    schema = {"users": {"primary_key": "id"}, "friends": {"primary_key": ["user", "friend"], "foreign_keys": links}}
    schema["friends"]["rules"] = list(rules)
    users = pd.DataFrame({"id": range(USERS), "age": np.arange(USERS) * 7 % 50 + 18})
    users["friend_count"] = np.bincount(rows["user"], minlength=USERS)
    return tablekin.fit({"users": users, "friends": rows}, schema={"tables": schema}, params={"training.steps": 20})


def with_reverses(rows):
    return rows.merge(rows, left_on=["user", "friend"], right_on=["friend", "user"])


@pytest.fixture(scope="module")
def model():
    return model_of(friendships(mutual=1), rules=["user <> friend"])


@pytest.mark.parametrize(
    "request_", [{}, {"scale": 3, "seed": 1}, {"scale": 0.3, "seed": 2}, {"where": "users: age > 30"}]
)
def test_every_pair_has_its_reverse_with_the_same_date(model, request_):
    drawn = model.sample(**request_)
    rows, both = drawn["friends"], with_reverses(drawn["friends"])
    assert len(both) == len(rows) > 100
    assert (both["since_x"] == both["since_y"]).all() and (both["starred_x"] != both["starred_y"]).any()
    assert not rows.duplicated(["user", "friend"]).any() and (rows["user"] != rows["friend"]).all()
    assert (drawn["users"]["id"].map(rows["user"].value_counts()).fillna(0) == drawn["users"]["friend_count"]).all()


def test_given_parents_get_mutual_rows(model):
    users = pd.DataFrame({"id": np.arange(80) * 3 + 9000, "age": 30})
    rows = model.sample(given={"users": users})["friends"]
    assert len(with_reverses(rows)) == len(rows) > 100 and rows["friend"].isin(users["id"]).all()


def test_an_even_number_of_rows_is_met(model):
    assert len(model.sample(rows={"friends": 1000})["friends"]) == 1000


@pytest.mark.parametrize("mutual", [0, 0.3])
def test_as_many_pairs_are_mutual_as_in_the_source(mutual):
    real = friendships(mutual)
    drawn = model_of(real).sample()["friends"]
    assert len(with_reverses(drawn)) / len(drawn) == pytest.approx(len(with_reverses(real)) / len(real), abs=0.12)
    assert not drawn.duplicated(["user", "friend"]).any()
