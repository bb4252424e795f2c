"""Who a subject is, what is refused, and which columns can be measured, all without training."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from differential.clinic import SCHEMA, SECRET, outline_of, read, released, write_clinic

from tablekin.errors import TablekinError
from tablekin.kinds import Kind


def frames(**tables):
    return {name: pd.DataFrame(dict.fromkeys(columns.split(), [1])) for name, columns in tables.items()}  # noqa: RUF024


def keyed(**links):
    """Each table has the key `id`, and links that are written as `column>parent`."""
    keys = {
        name: [dict(zip(("columns", "parent"), each.split(">"), strict=True)) for each in text.split()]
        for name, text in links.items()
    }
    return {"tables": {name: {"primary_key": "id", "foreign_keys": each} for name, each in keys.items()}}


def subjects(outline):
    return [term for term in outline.terms() if term.startswith("A subject")]


def test_the_terms_name_the_subjects_and_what_is_not_covered(tmp_path):
    terms = list(outline_of(write_clinic(tmp_path / "a.sqlite", 3), SCHEMA).terms())
    assert terms[0] == "A subject: one row of patients, with all that it owns in visits, payments."
    assert any("patients (referred_by)" in term for term in terms)
    assert any("leads to no row of their own subject" in term for term in terms)
    assert terms[-1] == "Public, with all their rows: wards."


def test_rows_belong_to_people_before_things():
    tables = frames(shops="id", customers="id shop", orders="id shop buyer")
    outline = outline_of(tables, keyed(shops="", customers="shop>shops", orders="shop>shops buyer>customers"))
    assert outline.root("orders") == outline.root("customers") == "customers"


@pytest.mark.parametrize(("column", "schema"), [("patient_id", None), ("who", {"tables": {"t": {"entity": "who"}}})])
def test_the_rows_of_one_person_in_a_flat_table_are_one_subject(column, schema):
    table = pd.DataFrame({column: np.arange(4000) // 400, "dose": 1})
    assert subjects(outline_of({"t": table}, schema)) == [f"A subject: the rows of t that agree in {column}."]
    with pytest.raises(TablekinError, match="Too few subjects"):
        released({"t": table}, schema, epsilon=1)
    proxies = released({"t": table.assign(**{column: np.arange(4000) // 4})}, schema)[0]["t"].to_pandas()
    assert proxies[column].value_counts().median() == 4


USERS = keyed(users="", mail="a>users b>users")


@pytest.mark.parametrize(
    ("tables", "schema", "message"),
    [
        (frames(users="id", mail="id a b"), USERS, "'mail' links two subjects"),
        (frames(users="id", mail="id a"), None, "no foreign keys are declared"),
        (frames(users="id", a="id u", b="id user_id"), keyed(users="", a="u>users", b=""), "looks like a link"),
        (frames(users="id", donors="id", t="id a b"), keyed(users="", donors="", t="a>users b>donors"), "leads to"),
        (frames(t="a"), {"tables": {"t": {"where": "a > 0"}}}, "`where` and `fraction`"),
        (frames(t="a"), {"tables": {"t": {"protect": False}}}, "would protect nobody"),
        ({"t": pd.DataFrame({"a": ["x"]})}, {"tables": {"t": {"columns": {"a": "language"}}}}, "learned text"),
    ],
)
def test_what_cannot_be_covered_is_refused(tables, schema, message):
    with pytest.raises(TablekinError, match=message):
        outline_of(tables, schema)


def test_the_user_can_say_whose_a_shared_row_is():
    outline = outline_of(frames(users="id", mail="id a b"), USERS, {"mail": "b"})
    assert outline.tables["mail"].owner.columns == ("b",)
    assert "Not learned: the link mail (a). Its rows are not protected as part of their users." in outline.terms()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"a": 1}', "follow from its rows"),
        ("t.csv", b"a,b\nM\xfcller,1\n", "read.encoding"),
        ("t.csv", b"Ann,1\nBo,2\n", "looks like data"),
        ("t.csv", b'a,b\n"x\\"y",1\n', "stray quotes"),
        ("t.csv", b'a,b\n"open,1\nx,2\n5",3\n6",4\n', "stray quotes"),
    ],
)
def test_no_row_decides_how_a_file_is_read(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TablekinError, match=message):
        read(tmp_path / name, None)


def test_kinds_and_ranges_of_text_are_measured(tmp_path):
    random, count = np.random.default_rng(0), 1500
    real = pd.DataFrame(
        {
            "price": random.normal(-500, 20, count).round(2),
            "when": pd.Timestamp("2031-07-01") + pd.to_timedelta(random.integers(0, 300, count), "D"),
            "code": random.choice(["007", "008"], count),
            "remark": [f"{SECRET} {number}" for number in range(count)],
        }
    )
    real.astype(str).replace({str(real.price[0]): SECRET}).to_csv(tmp_path / "t.csv", index=False, sep=";")
    tables, schema = released(tmp_path / "t.csv", epsilon=10)
    proxies = tables["t"].to_pandas()
    assert list(schema.tables["t"].columns.values()) == [Kind.NUMERICAL, Kind.DATETIME, Kind.CATEGORICAL, Kind.TEXT]
    assert abs(proxies.price.astype(float).median() + 500) < 8 and proxies.price.str.fullmatch(r"-\d+(\.\d\d?)?").all()
    assert proxies.when.between("2031-06", "2032-06").mean() > 0.9
    assert set(proxies.code) == {"007", "008"} and SECRET not in proxies.to_csv()


def test_proxies_have_the_stored_types_and_no_stored_labels():
    cells = {
        pa.int8(): 127,
        pa.uint64(): 2**40,
        pa.float32(): 0.1,
        pa.decimal128(4, 2): Decimal("99.99"),
        pa.date32(): dt.date(1400, 2, 3),
        pa.timestamp("ns", "Europe/Paris"): dt.datetime(2020, 1, 1, 12, tzinfo=dt.UTC),
        pa.time32("s"): dt.time(9, 30),
        pa.duration("ms"): dt.timedelta(hours=2),
        pa.bool_(): True,
    }
    table = pa.table({f"c{at}": pa.array([value] * 300, kind) for at, (kind, value) in enumerate(cells.items())})
    ranked = pd.Categorical(["a"] * 299 + [SECRET], ordered=True)
    frame = pd.DataFrame({"ranked": ranked, "objects": pd.Series([1] * 299 + [SECRET], dtype=object)})
    schema = {"tables": {name: {"subject": name} for name in "tu"}}
    tables = released({"t": table.replace_schema_metadata({"note": SECRET}), "u": frame}, schema)[0]
    assert tables["t"][:1].equals(table[:1]) and tables["u"][:1].to_pylist() == [{"ranked": "a", "objects": "1"}]
    assert all(SECRET.encode() not in each.schema.serialize().to_pybytes() for each in tables.values())


def test_a_table_that_few_subjects_have_rows_in_is_warned_of(caplog):
    people, loans = pd.DataFrame({"id": range(5000)}), pd.DataFrame({"person": range(120), "rate": 3})
    links = [{"columns": "person", "parent": "people"}]
    schema = {"tables": {"people": {"primary_key": "id"}, "loans": {"foreign_keys": links}}}
    released({"people": people, "loans": loans}, schema, epsilon=1.5)
    assert re.search("'loans' (may be poor|is left empty)", caplog.text)
    assert "'people' may be poor" not in caplog.text
