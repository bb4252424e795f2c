"""Small tables keep their shares, though the sampler refuses some of what a network would draw."""

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from stages import child_of

import tablekin

QUICK = {"training.steps": 40}


def synthesize(rows, sort_by, **others):
    people = pd.DataFrame({"id": range(rows["person"].max() + 1)}).assign(size=lambda people: people["id"] * 7 % 40)
    links = child_of("people", "person", sort_by=[sort_by], primary_key=[])
    links["foreign_keys"] += [{"columns": name.removesuffix("s"), "parent": name} for name in others]
    schema = {"people": {"primary_key": ["id"]}, "rows": links}
    schema |= {name: {"primary_key": ["id"], "synthesize": False} for name in others}
    return tablekin.fit({"people": people, **others, "rows": rows}, schema={"tables": schema}, params=QUICK).sample()[
        "rows"
    ]


def test_a_family_repeats_its_own_rare_labels():
    rng = np.random.default_rng(0)
    complaints = np.where(rng.random(600) < 0.5, rng.integers(5, size=600), np.arange(600) + 5)
    rows = pd.DataFrame({"person": np.arange(1200) // 4, "complaint": [f"C{each}" for each in complaints.repeat(2)]})
    rows = rows.assign(complaint=rows["complaint"].astype("category"), day=rng.integers(1, 9, 1200).cumsum() % 1000)
    drawn = synthesize(rows, "day")
    rare = drawn[~drawn["complaint"].isin([f"C{each}" for each in range(5)])]
    assert len(rare) > 400
    assert rare.duplicated(["person", "complaint"]).mean() > 0.3  # real: 0.5


def test_sorted_values_do_not_pile_up_at_the_end():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"person": np.arange(150).repeat(rng.integers(2, 30, 150))})
    rows["day"] = pd.Timestamp("2021-01-01") - pd.to_timedelta((rng.random(len(rows)) ** 3 * 20_000).round(), "D")
    real, drawn = (each["day"].astype("datetime64[s]").astype(int) for each in (rows, synthesize(rows, "day")))
    assert ks_2samp(real, drawn).statistic < 0.09


def test_a_link_that_gives_the_sort_column_does_not_run_ahead_beside_a_repeated_value():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"id": range(200), "held": pd.date_range("2020-01-06", periods=200, freq="7D")})
    rows = pd.DataFrame({"person": np.arange(150).repeat(6), "event": rng.integers(200, size=900)}).loc[
        np.arange(900).repeat(2)
    ]
    rows = rows.assign(held=events["held"].to_numpy()[rows["event"]], fee=rng.uniform(1, 900, 900).round(2).repeat(2))
    drawn = synthesize(rows.reset_index(drop=True), "held", events=events)
    assert 0.4 < (drawn["held"] < events["held"].median()).mean() < 0.6


def test_busy_families_spread_their_rows_over_the_year_as_quiet_ones_do():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"person": np.arange(500).repeat(np.where(np.arange(500) % 25, rng.integers(1, 6, 500), 80))})
    pairs = rows.assign(
        day=pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(365 * 1440, size=len(rows)), "min")
    )
    soon = pairs[::3].assign(day=lambda some: some["day"] + pd.to_timedelta(rng.integers(1, 9, len(some)), "min"))
    drawn = synthesize(pd.concat([pairs, soon], ignore_index=True), "day")
    busy = drawn[drawn.groupby("person")["day"].transform("size") > 50]
    assert 0.42 < (busy["day"] < "2021-07-01").mean() < 0.58
    assert (busy["day"] > "2021-12-01").mean() < 0.12  # real: 0.085


def test_a_family_repeats_a_number_that_too_few_others_have_for_a_code_of_its_own():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"person": np.arange(600) // 4, "step": np.arange(600) % 4})
    drawn = synthesize(rows.assign(day=rng.integers(150, size=300).repeat(2)), "step")
    assert drawn.duplicated(["person", "day"]).mean() > 0.4  # real: 0.5
