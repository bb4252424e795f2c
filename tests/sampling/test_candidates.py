"""Of several draws of a family, the kept one brings families nearer to the real ones, and breaks no key."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from stages import child_of

import tablekin
from tablekin.sampling.decoding import candidates

PEOPLE, VISITS = 300, 8


@pytest.fixture(scope="module")
def visits():
    """Some people's readings are steady and others' are not, which a few steps of training do not teach."""
    rng = np.random.default_rng(0)
    person = np.arange(PEOPLE).repeat(VISITS)
    rows = pd.DataFrame({"id": np.arange(len(person)), "person": person, "number": np.arange(len(person)) % VISITS})
    rows["reading"] = (100 + rng.lognormal(1.5, 0.8, PEOPLE)[person] * rng.normal(size=len(rows))).round(1)
    rows["room"], rows["slot"] = np.divmod(rng.choice(4000, len(rows), replace=False), 100)
    rows["ticket"] = [f"T-{each:06x}" for each in rng.choice(16**6, len(rows), replace=False)]
    return rows


@pytest.fixture(scope="module")
def model(visits):
    about = child_of("people", "person", primary_key=["id"], sort_by=["number"], unique=[["room", "slot"], ["ticket"]])
    frames = {"people": pd.DataFrame({"id": range(PEOPLE), "age": np.arange(PEOPLE) * 7 % 60}), "visits": visits}
    schema = {"tables": {"people": {"primary_key": ["id"]}, "visits": about}}
    return tablekin.fit(frames, schema=schema, params={"training.steps": 20})


def test_keys_hold_within_and_across_families(model):
    rows = model.sample()["visits"]
    assert len(rows) == PEOPLE * VISITS
    for key in (["id"], ["ticket"], ["room", "slot"], ["person", "number"]):
        assert not rows.duplicated(key).any()


def test_the_spreads_of_families_come_nearer_to_the_real_ones(visits, monkeypatch):
    frames = {"people": pd.DataFrame({"id": range(PEOPLE)}), "visits": visits[["person", "number", "reading"]]}
    schema = {"people": {"primary_key": ["id"]}, "visits": child_of("people", "person", sort_by=["number"])}
    model = tablekin.fit(frames, schema={"tables": schema}, params={"training.steps": 20})

    def distance():
        real, drawn = (each.groupby("person")["reading"].std() for each in (visits, model.sample()["visits"]))
        return ks_2samp(real, drawn).statistic

    chosen = distance()
    monkeypatch.setattr(candidates, "CANDIDATES", 1)
    assert chosen < 0.7 * distance()
