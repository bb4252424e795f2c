import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import centuries, field_metadata, parse, parse_like, spell
from tablekin.storage.value_formats.spelling import Spelling
from tablekin.tables import chunks


@pytest.fixture(autouse=True)
def in_2026(monkeypatch):
    monkeypatch.setattr(centuries, "today", lambda: dt.date(2026, 3, 15))


def spread(first, last, count=400):
    ends = np.array([first, last], "datetime64[D]").astype(int)
    return np.linspace(*ends, count).astype(int).astype("datetime64[D]").tolist()


def written(name, dates, form="%d/%m/%y"):
    return pa.table({name: [date.strftime(form) for date in dates]})


def read(table, **settings):
    return parse("t", table, {}, ReadSettings(**settings))


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y 10:30", "%d-%b-%y"])
@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("birth_date", "1935", "1995"),
        ("DOB", "1927", "1945"),
        ("Geburtsdatum", "1905", "1960"),
        ("dateOfBirth", "1926-03-20", "2026-03-10"),
        ("born", "2015", "2026"),
        ("column_3", "1935", "1995"),
        ("column_3", "1950", "2020"),
        ("column_3", "1940", "1950"),
        ("column_3", "1990", "2031"),
        ("column_3", "2028", "2035"),
        ("card_expiry", "2024", "2031"),
        ("due", "2030-01-13", "2030-12-20"),
        ("maturity_date", "2027", "2075"),
        ("due_date", "1975", "1999"),
    ],
)
def test_two_digit_years_fall_in_the_century_that_fits(name, first, last, form):
    dates = spread(first, last)
    typed = read(table := written(name, dates, form))
    assert typed[0].cast(pa.date32()).to_pylist() == dates
    assert spell(typed).to_pydict() == table.to_pydict()


def test_full_years_among_them_stay_as_they_are():
    typed = read(pa.table({"dob": ["23/06/35", "24/06/1885", "25/06/80"]}))
    assert [date.year for date in typed[0].to_pylist()] == [1935, 1885, 1980]


def test_a_long_column_gets_one_century(monkeypatch):
    monkeypatch.setattr(chunks, "ROWS", 400)
    dates = spread("1931", "2024", 3000)
    assert read(written("day", dates))[0].to_pylist() == dates


def test_a_doubtful_century_is_told_and_can_be_set(caplog):
    dates = spread("2040", "2050")
    assert read(written("day", dates), latest_date="2099-12-31")[0].to_pylist() == dates
    assert not caplog.text
    assert read(written("day", dates))[0].to_pylist() == [date.replace(date.year - 100) for date in dates]
    assert "read.latest_date" in caplog.text


def test_other_rows_are_read_in_the_models_century_whatever_the_day(monkeypatch):
    model = read(written("day", spread("1935", "1995"))).schema
    monkeypatch.setattr(centuries, "today", lambda: dt.date(2060, 1, 1))
    for dates in ([dt.date(1936, 1, 20)], [dt.date(1930, 1, 20), dt.date(2004, 1, 20)]):
        assert parse_like("t", written("day", dates), model, ReadSettings())[0].to_pylist() == dates


def test_a_model_that_kept_no_century_reads_as_it_was_fitted():
    field = read(written("dob", spread("1935", "1995"))).field(0)
    spelling = field_metadata.load(field, field_metadata.SPELLING, Spelling).model_dump()
    del spelling["style"]["calendar"]["latest_date"]
    model = pa.schema([field_metadata.put(field, field_metadata.SPELLING, Spelling.model_validate(spelling))])
    assert parse_like("t", pa.table({"dob": ["20/01/36"]}), model, ReadSettings())[0][0].as_py().year == 2036


def test_the_stored_century_tells_no_rows_date():
    schemas = [read(written("dob", spread(*ends))).schema for ends in (("1936", "1995"), ("1935-05-05", "1994"))]
    assert schemas[0].equals(schemas[1], check_metadata=True)
