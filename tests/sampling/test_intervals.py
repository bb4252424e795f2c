"""Dates that are drawn as the time from another date."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin

START, DAY = pd.Timestamp("2020-01-01"), pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def loans():
    """A film is due after 3 days and a book after 28. A loan's visit lasts minutes, and it is returned by daylight."""
    rng, rows = np.random.default_rng(0), 1500
    kind, lent = rng.choice(["film", "book"], rows), START + DAY * rng.integers(1500, size=rows)
    entered = lent + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, rows), "min")
    returned = lent + DAY * rng.integers(2, 20, rows) + pd.to_timedelta(rng.integers(9 * 60, 12 * 60, rows), "min")
    return pd.DataFrame(
        {
            "kind": kind,
            "due": (lent + DAY * (np.where(kind == "film", 3, 28) + rng.integers(3, size=rows))),
            "entered": entered,
            "left": entered + pd.to_timedelta(rng.integers(4, 12, rows), "min"),
            "returned": returned.where(rng.random(rows) < 0.7),
        }
    )


@pytest.fixture(scope="module")
def model(loans):
    return tablekin.fit(loans, params={"training.steps": 80, "ordering.first": {"table": ["kind", "entered"]}})


def test_an_interval_keeps_its_length_under_its_label(model):
    rows = model.sample()["table"]
    days = (rows["due"] - rows["entered"].dt.normalize()).dt.days - np.where(rows["kind"] == "film", 3, 28)
    assert days.between(0, 2).mean() > 0.97
    assert (rows["left"] - rows["entered"]).dt.total_seconds().between(4 * 60, 11 * 60).mean() > 0.99


def test_a_later_day_has_its_own_hours_and_missing_values(model):
    returned = model.sample()["table"]["returned"]
    assert returned.isna().mean() == pytest.approx(0.3, abs=0.05)
    assert returned.dropna().dt.hour.between(9, 11).mean() > 0.97


def test_a_condition_on_the_later_date_keeps_the_interval(model):
    rows = model.sample(rows={"table": 200}, where={"table": "due >= '2023-01-01'"})["table"]
    assert len(rows) == 200 and (rows["due"] >= "2023-01-01").all()
    assert (rows["due"] - rows["entered"]).dt.days.between(2, 30).mean() > 0.97


def test_a_gap_in_a_given_row_is_filled_from_its_base(model, loans):
    filled = model.fill(loans[:100].assign(left=pd.NaT), columns=["left"])
    assert (filled["left"] - filled["entered"]).dt.total_seconds().between(4 * 60, 11 * 60).mean() > 0.95


def test_dates_that_gather_at_the_ends_of_months_stay_with_the_calendar(loans):
    plan, _ = planned({"loans": loans[["entered"]].assign(billed=loans["due"] + pd.offsets.MonthEnd(0))})
    assert not next(step for step in plan.parts["loans"].steps if step.column == "billed").interval


def test_a_date_lies_in_the_year_and_the_season_that_its_row_names():
    rng, rows = np.random.default_rng(0), 900
    year, is_spring = rng.integers(2012, 2020, rows), rng.random(rows) < 0.5
    start = pd.to_datetime(year.astype(str)) + DAY * (np.where(is_spring, 60, 245) + rng.integers(85, size=rows))
    trips = pd.DataFrame({"peak": rng.integers(60, size=rows), "year": year, "start": start})
    trips["season"] = np.where(is_spring, "spring", "autumn")
    trips.loc[::100, "start"] += 130 * DAY  # so that no rule holds
    schema = {"tables": {"peaks": {"primary_key": "id"}, "trips": child_of("peaks", "peak", sort_by="year")}}
    frames = {"peaks": pd.DataFrame({"id": range(60)}), "trips": trips}
    made = tablekin.fit(frames, schema=schema, params={"training.steps": 40}).sample()["trips"]
    assert (made["start"].dt.year == made["year"]).mean() > 0.95
    assert made["start"][made["season"] == "spring"].dt.month.between(3, 5).mean() > 0.9
