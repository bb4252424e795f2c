"""Partial dates, offsets from UTC, and numbers or dates among words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from ingest.detect import prepared

import tablekin
from tablekin.rewriting import find_rewrites
from tablekin.storage.value_formats import spell

ROWS = 600
rng = np.random.default_rng(0)


def round_trip(texts, **beside):
    tables, schema, _ = prepared({"t": {"x": texts, **beside}})
    rewritten, _, rewrites = find_rewrites(tables, schema, 1)
    return schema.tables["t"].columns["x"], rewritten["t"], spell(rewrites.undo(rewritten)["t"])["x"].to_pylist()


@pytest.mark.parametrize(
    "texts",
    [
        ["2021-03-05", "2021-03", "2021", None, "1969-12-31", "1969"],
        ["2021", "2021-03", "2020-11"],
        ["1845-03-27", "1898-00-00", "1921-05-00"],
        ["27.03.1845", "00.00.1898", "00.05.1921"],
        ["25 Mar 2021", "Mar 2021", "2021"],
        ["2021-03-05T10:30", "2021-03-05", "2021-03", "2021"],
        ["2024-01-05T23:00:00+09:00", "2024-01-05T09:00:00-05:00", "2024-01-05T09:00:00Z", "2024-01-05T01:00:00+05:45"],
        ["2024-01-05 10:00:00.123456+01", "2024-07-05 10:00:00.000001+02"],
        ["2024-01-05 10:00 -0800", "2024-07-05 10:00 +0530", "2024-07-05"],
        ["2024-01-05 10:00 PST", "2024-07-05 10:00 PDT", "2024-07-05 10:00 MST"],
        ["2021"] * 70 + ["2021-03-05", "2021-04"],
    ],
)
def test_each_row_keeps_its_spelling(texts):
    kind, _, written = round_trip(texts * 2)
    assert (kind, written) == ("datetime", texts * 2)


def test_a_partial_date_is_learned_in_order_with_its_neighbour():
    starts = np.datetime64("2021-01-01") + rng.integers(700, size=ROWS)
    ends = (starts + rng.integers(20, size=ROWS)).astype(str)
    cut = [
        [day[:length] for day, length in zip(days, rng.choice([4, 7, 10, 10], ROWS), strict=True)]
        for days in (starts.astype(str), ends)
    ]
    _, learned, _ = round_trip(cut[0], end=cut[1])
    assert learned["x"].type == pa.date32() and (learned["x"].to_numpy() <= learned["end"].to_numpy()).all()


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["negative", "2+", "<5"], "mixed"), (["V45.8", "E849"], "categorical"), (["12a", "7b"], "categorical")],
)
@pytest.mark.parametrize("write", ["{:.1f}".format, lambda number: f"{number:g}".replace(".", ",")])
def test_numbers_among_words_are_both_unless_they_are_codes(words, expected, write):
    texts = [*(write(number / 2) for number in range(2, 40)), *words] * 6
    kind, _, written = round_trip(texts)
    assert (kind, written) == (expected, texts)


@pytest.mark.parametrize("others", [["<now>"], ["31/02/2021", "present", None], ["2021", "2020", "1999", "ask Bo"]])
def test_dates_among_words_are_both(others):
    texts = [*(f"{day:02}/03/2021" for day in range(1, 30)), *others] * 2
    kind, learned, written = round_trip(texts)
    assert (kind, written) == ("mixed", texts) and learned["x (date)"].type == pa.date32()


def test_an_end_among_words_follows_its_start_and_a_rare_word_stays_in(tmp_path):
    starts = pd.Series(np.datetime64("2015-01-01") + rng.integers(3000, size=ROWS))
    ends = (starts + pd.to_timedelta(rng.integers(1, 30, ROWS), "D")).dt.strftime("%d/%m/%Y")
    ends[:100], ends[100] = "present", "ask Zebedee"
    pd.DataFrame({"start": starts.dt.strftime("%d/%m/%Y"), "end": ends}).to_csv(tmp_path / "t.csv", index=False)
    model = tablekin.fit(tmp_path / "t.csv", params={"training.steps": 10})
    made = model.sample()["t"]
    is_open = made.end == "present"
    start, end = (pd.to_datetime(made[name][~is_open], dayfirst=True) for name in made)
    assert 0.1 < is_open.mean() < 0.25 and (start < end).all()


def test_a_file_of_such_columns_is_learned(tmp_path):
    offsets, tests = rng.choice(["+09:00", "-05:00"], ROWS), rng.choice(["height", "smoker"], ROWS)
    days = (np.datetime64("2021-01-01") + rng.integers(700, size=ROWS)).astype(str)
    real = pd.DataFrame({"test": tests, "born": [day[: rng.choice([4, 7, 10, 10, 10])] for day in days]})
    real["at"] = [f"{day}T{rng.integers(9, 17):02}:00:00{offset}" for day, offset in zip(days, offsets, strict=True)]
    real["value"] = np.where(tests == "height", rng.normal(170, 9, ROWS).round(1).astype(str), "never")
    real.to_csv(tmp_path / "t.csv", index=False)
    model = tablekin.fit(tmp_path / "t.csv", params={"training.steps": 10})
    made = model.sample()["t"]
    assert made["at"].str.fullmatch(r".{10}T(09|1[0-6]):00:00(\+09|-05):00").mean() > 0.97
    assert set(made.born.str.len()) == {4, 7, 10}
    assert made.value[made.test == "height"].astype(float).between(140, 200).all()
    assert set(model.sample(where="value = 'never'")["t"].test) == {"smoker"}
    assert model.sample(given={"t": real[:9]})["t"].astype(str).equals(real[:9].astype(str))
    assert not tablekin.evaluate(tmp_path / "t.csv", {"t": made}).to_dict()["faults"]


FAULTS = ["Dirty floor", "Warm fridge", "Mice in the store", "No soap", "Open bins", "Broken drain"]


def test_a_phrase_is_learned_with_the_date_in_it():
    seen = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D")
    fixed = (seen + pd.to_timedelta(rng.integers(1, 9, ROWS), "D")).strftime(" [fixed on %m/%d/%Y]")
    notes = rng.choice(FAULTS, ROWS).astype(object) + np.where(rng.random(ROWS) < 0.7, fixed, "")
    notes[0] = "Quux fell over [fixed on 01/02/2021]"
    assert round_trip(notes)[::2] == ("mixed", notes.tolist())
    made = tablekin.fit(pd.DataFrame({"seen": seen, "note": notes}), params={"training.steps": 30}).sample()["table"]
    parts = made["note"].str.extract(r"^(?P<fault>[\w ]+?)(?: \[fixed on (?P<day>\d\d/\d\d/\d{4})\])?$")
    assert set(parts["fault"]) == set(FAULTS) and parts["day"].notna().mean() == pytest.approx(0.7, abs=0.08)
    assert (pd.to_datetime(parts["day"]) - made["seen"]).dt.days.dropna().between(1, 8).mean() > 0.9


@pytest.mark.parametrize("value", ["{}", "020 7946 {}", "{}.50", "{}-77-41"])
def test_phrases_around_amounts_phones_and_codes_are_made_up(value):
    notes = [f"{FAULTS[at % 6]} at {value.format(1000 + at)}" for at in range(ROWS)]
    assert round_trip(notes)[0] == "text"
