"""Totals over children that another table owns."""

import numpy as np
import pandas as pd
import pytest

import tablekin

SCHEMA = {
    "players": {"primary_key": ["id"]},
    "teams": {"primary_key": ["id"]},
    "seasons": {
        "primary_key": ["player", "team"],
        "foreign_keys": [
            {"columns": ["player"], "parent": "players", "parent_columns": ["id"]},
            {"columns": ["team"], "parent": "teams", "parent_columns": ["id"]},
        ],
    },
}


@pytest.fixture(scope="module")
def league():
    """Every team has three stars and seven others."""
    rng = np.random.default_rng(0)
    runs = np.tile([80] * 3 + [0] * 7, 100) + rng.integers(10, size=1000)
    seasons = pd.DataFrame({"player": np.arange(1000) % 300, "team": np.arange(100).repeat(10), "runs": runs})
    teams = seasons.groupby("team").runs.sum().rename_axis("id").reset_index()
    return {"players": pd.DataFrame({"id": np.arange(300)}), "teams": teams, "seasons": seasons}


def test_totals_that_vary_less_than_chance_do_so_in_the_output(league):
    made = tablekin.fit(league, schema={"tables": SCHEMA}, params={"training.steps": 5}).sample()
    teams, seasons = made["teams"].set_index("id"), made["seasons"]
    assert teams.runs.to_dict() == seasons.groupby("team").runs.sum().to_dict()
    assert teams.runs.std() < 45  # the real one is 9, and chance gives 115
    assert (seasons.groupby("team").size() == 10).all()
    assert not seasons.duplicated(["player", "team"]).any()
