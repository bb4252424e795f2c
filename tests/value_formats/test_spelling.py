import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablekin.errors import TablekinError
from tablekin.storage import value_formats
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats import field_metadata

JUNE_23, JANUARY_2 = dt.date(2023, 6, 23), dt.date(2023, 1, 2)


def text_file(**columns):
    fields = [pa.field(name, pa.string(), metadata={field_metadata.UNTYPED: field_metadata.ANY}) for name in columns]
    return pa.table(columns, schema=pa.schema(fields))


def parse(table, kind=None, **options):
    return value_formats.parse("things", table, {"x": kind} if kind else {}, ReadSettings(**options))


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", None, "9007199254740993"], [1, None, 2**53 + 1]),
        (["18446744073709551615", "0"], [2**64 - 1, 0]),
        (["123456789012345678901234567890", "1"], [Decimal("123456789012345678901234567890"), 1]),
        (["1.0", None, "25.0"], [1, None, 25]),
        (["12.50", "-0.10"], [12.5, -0.1]),
        (["12.5", "3.0", "0.25"], [12.5, 3, 0.25]),
        (["12.5", "3", "0.0000001"], [12.5, 3, 1e-7]),
        (["1e-300", "1.5e+300"], [1e-300, 1.5e300]),
        (["1234567890123456.78", "0.10"], [Decimal("1234567890123456.78"), Decimal("0.10")]),
        (["1.234,50", "12,00"], [1234.5, 12]),
        (["1,234,567", "12"], [1234567, 12]),
        (["1\u00a0234,5", "7,25"], [1234.5, 7.25]),
        (["1'234.50", "7.25"], [1234.5, 7.25]),
        (["12,34,567", "999"], [1234567, 999]),
        (["$1,200.00", "-$5.25"], [1200, -5.25]),
        (["($5.25)", "$7.00"], [-5.25, 7]),
        (["5,25 €", "-1,00 €"], [5.25, -1]),
        (["12.5%", "7%"], [12.5, 7]),
        (["1,5 kg", "20 kg"], [1.5, 20]),
        (["64GB", "128GB"], [64, 128]),
        (["12.50-", "7.25"], [-12.5, 7.25]),
        (["+3", "-2"], [3, -2]),
        (["inf", "1.5", "-inf"], [float("inf"), 1.5, float("-inf")]),
        (["NA", "4"], [None, 4]),
        (["Y", "N"], [True, False]),
        (["TRUE", "FALSE", None], [True, False, None]),
        (["2023-06-23", "1555-01-01", "9999-12-31"], [JUNE_23, dt.date(1555, 1, 1), dt.date(9999, 12, 31)]),
        (["23/06/2023", "02/01/2023"], [JUNE_23, JANUARY_2]),
        (["6/23/23", "1/2/23"], [JUNE_23, JANUARY_2]),
        (["02.01.2023"], [JANUARY_2]),
        (["23-JUN-23", "02-JAN-23"], [JUNE_23, JANUARY_2]),
        (["June 23, 2023", "January 2, 2023"], [JUNE_23, JANUARY_2]),
        (["23rd June 2023", "2nd January 2023"], [JUNE_23, JANUARY_2]),
        (["20230623", "20230102"], [JUNE_23, JANUARY_2]),
        (["2023-06"], [dt.date(2023, 6, 1)]),
        (["20230623141500"], [dt.datetime(2023, 6, 23, 14, 15)]),
        (["6/23/2023 9:05 PM", "1/2/2023 12:00 AM"], [dt.datetime(2023, 6, 23, 21, 5), dt.datetime(2023, 1, 2)]),
        (["2023-06-23T10:00:00.250Z"], [dt.datetime(2023, 6, 23, 10, 0, 0, 250_000, dt.UTC)]),
        (["2023-06-23 10:00:00+05:30"], [dt.datetime(2023, 6, 23, 4, 30, tzinfo=dt.UTC)]),
        (["Fri, 23 Jun 2023 10:00:00 GMT"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["Fri Jun 23 10:00:00 2023"], [dt.datetime(2023, 6, 23, 10)]),
        (["Fri Jun 23 12:00:00 +0200 2023"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["23-JUN-23 09.05.00.250000 PM"], [dt.datetime(2023, 6, 23, 21, 5, 0, 250_000)]),
        (["20230623T100000Z"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["23/Jun/2023:12:00:00 +0200"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["Fri Jun 23 2023 12:00:00 GMT+0200"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["2023-06-23 06:00:00 EDT"], [dt.datetime(2023, 6, 23, 10, tzinfo=dt.UTC)]),
        (["June 23, 2023 at 10:00 AM"], [dt.datetime(2023, 6, 23, 10)]),
        (["2023-06-23", "TBD"], [JUNE_23, None]),
        (["20230623", "00000000", "20230102"], [JUNE_23, None, JANUARY_2]),
        (["1.5", "Unknown"], [1.5, None]),
        (["15", "UNKNOWN"], ["15", "UNKNOWN"]),
        (["09:05", None, "23:59"], [dt.time(9, 5), None, dt.time(23, 59)]),
        (["36:00:00", "-01:30:00"], [dt.timedelta(hours=36), dt.timedelta(hours=-1.5)]),
        (["2 days 03:00:00", "-1 days +23:00:00"], [dt.timedelta(hours=51), dt.timedelta(hours=-1)]),
    ],
)
def test_text_is_typed_and_spelled_back(texts, values):
    table = text_file(x=texts)
    typed = parse(table)
    assert typed["x"].to_pylist() == values
    assert value_formats.spell(typed).equals(table, check_metadata=True)


@pytest.mark.parametrize(
    "texts",
    [
        ["00501", "10115"],
        ["NA", "DE", ""],
        ["F", "F"],
        ["+4915112345678", "+33612345678"],
        ["555 123 456", "555 987 654"],
        ["12E3", "45E1"],
        ["192.168.100.200"],
        ["1.2.10", "1.2.11"],
        ["2023-02-30"],
        ["$5", "€5"],
        ["1234-05", "5678-11"],
    ],
)
def test_codes_stay_text(texts):
    assert parse(text_file(x=texts))["x"].to_pylist() == texts


@pytest.mark.parametrize(
    ("texts", "setting", "options", "value"),
    [
        (["02/01/2023"], "read.day_first", {"day_first": True}, JANUARY_2),
        (["01/02/2023"], "read.day_first", {"day_first": False}, JANUARY_2),
        (["1,234"], "read.decimal_mark", {"decimal_mark": ","}, 1.234),
        (["1,234"], "read.decimal_mark", {"decimal_mark": "."}, 1234),
    ],
)
def test_ambiguity_names_the_setting_that_decides(texts, setting, options, value):
    with pytest.raises(TablekinError, match=f"'things', column 'x'.*{setting}"):
        parse(text_file(x=texts))
    assert parse(text_file(x=texts), **options)["x"].to_pylist() == [value]


def test_other_columns_settle_an_ambiguity():
    typed = parse(text_file(x=["02/01/2023"], y=["23/06/2023"], a=["1.234"], b=["2,5"]))
    assert (typed["x"][0].as_py(), typed["a"][0].as_py()) == (JANUARY_2, 1234)


def test_a_late_value_settles_the_order_of_day_and_month():
    assert parse(text_file(x=["01/02/2023"] * 500 + ["06/23/2023"]))["x"][0].as_py() == JANUARY_2


def test_mixed_spellings_come_back_in_the_commonest():
    typed = parse(text_file(x=["2023-06-23", "2023-01-02", "23 Jun 2023"]))
    assert value_formats.spell(typed)["x"].to_pylist() == ["2023-06-23", "2023-01-02", "2023-06-23"]


def test_full_width_digits_are_digits():
    assert parse(text_file(x=["\uff11\uff12\uff0e\uff15", "3"]))["x"].to_pylist() == [12.5, 3]


def test_changing_offsets_keep_the_instant():
    typed = parse(text_file(x=["2023-01-02T12:00+01:00", "2023-06-23T12:00+02:00"]))
    assert [value.astimezone(dt.UTC).hour for value in typed["x"].to_pylist()] == [11, 10]


@pytest.mark.parametrize(
    ("kind", "stored", "values"),
    [
        (None, pa.array([20230623, None, 20230102], pa.int32()), [JUNE_23, None, JANUARY_2]),
        (None, pa.array([20230601, 20230602]), [20230601, 20230602]),
        (None, pa.array(["23.06.2023", "n/a"], pa.large_string()), [JUNE_23, None]),
        (None, pa.array(["29.85", " ", "108"]), [29.85, None, 108]),
        (None, pa.array(["250.0", "250.00", "250"]), ["250.0", "250.00", "250"]),
        (None, pa.array(["12", "13"]), ["12", "13"]),
        (None, pa.array([(0, 1, 5000)], pa.month_day_nano_interval()), [dt.timedelta(1, microseconds=5)]),
        ("id", pa.array([20230623, 20230102]), [20230623, 20230102]),
        ("datetime", pa.array([930101]), [dt.date(1993, 1, 1)]),
        ("datetime", pa.array([50623, 991231]), [dt.date(2005, 6, 23), dt.date(1999, 12, 31)]),
        ("datetime", pa.array([20230623.0, None]), [JUNE_23, None]),
        ("datetime", pa.array([45100, 44928]), [JUNE_23, JANUARY_2]),
        ("datetime", pa.array([45100.5]), [dt.datetime(2023, 6, 23, 12)]),
        ("datetime", pa.array([1999]), [dt.date(1999, 1, 1)]),
        ("datetime", pa.array([1687514400]), [dt.datetime(2023, 6, 23, 10)]),
        ("datetime", pa.array(["2023-06-23"]).dictionary_encode(), [JUNE_23]),
        ("boolean", pa.array([0, 1], pa.int8()), [False, True]),
        ("numerical", pa.array(["007", "120"]), [7, 120]),
        ("numerical", pa.nulls(2), [None, None]),
    ],
)
def test_typed_sources_get_their_own_type_back(kind, stored, values):
    table = pa.table({"x": stored})
    typed = parse(table, kind)
    assert typed["x"].to_pylist() == values
    assert value_formats.spell(typed).equals(table)


def test_a_table_imported_as_text_has_its_numbers_read():
    table = pa.table({"age": ["34"], "zip": ["00501"], "name": ["x"]})
    assert parse(table).to_pylist() == [{"age": 34, "zip": "00501", "name": "x"}]
    assert value_formats.spell(parse(table)).equals(table)


def test_nan_is_missing_and_comes_back():
    typed = parse(pa.table({"x": [1.5, float("nan")]}))
    assert typed["x"].to_pylist() == [1.5, None]
    assert value_formats.spell(typed)["x"].is_nan().to_pylist() == [False, True]


@pytest.mark.parametrize("kind", ["id", "categorical", "text", "pii"])
def test_labels_keep_their_zeros_and_clean_integers_are_integers(kind):
    assert parse(text_file(x=["007", "12"]), kind)["x"].to_pylist() == ["007", "12"]
    assert parse(text_file(x=["1.10", "1.1"]), kind)["x"].to_pylist() == ["1.10", "1.1"]
    assert parse(text_file(x=["7", None]), kind)["x"].to_pylist() == [7, None]


@pytest.mark.parametrize(("kind", "good"), [("numerical", "5"), ("datetime", "2023-06-23"), ("boolean", "yes")])
def test_a_value_of_another_kind_is_named_by_row_and_not_shown(kind, good):
    table = text_file(x=[good, good, None, "secret", good])
    with pytest.raises(TablekinError, match=r"column 'x'.*row 4") as error:
        parse(table, kind)
    assert "secret" not in str(error.value)
    assert parse(table, kind, missing_values=["secret"])["x"].null_count == 2


def test_a_stray_word_among_numbers_is_pointed_out(caplog):
    parse(text_file(x=[*map(str, range(100)), "secret"]))
    assert "row 101" in caplog.text
    assert "secret" not in caplog.text


def test_parse_like_follows_the_model():
    real = parse(text_file(x=["06/23/2023"], code=["007"], amount=["1,234.5"]))
    other = value_formats.parse_like(
        "t", text_file(x=["01/02/2023"], code=["12"], amount=["1,234"]), real.schema, ReadSettings()
    )
    assert other.to_pylist() == [{"x": JANUARY_2, "code": "12", "amount": 1234.0}]
    assert other.schema.types == real.schema.types


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_floats_survive_exactly(numbers):
    typed = parse(text_file(x=list(map(repr, numbers))))
    assert list(map(float, typed["x"].to_pylist())) == numbers
    assert list(map(float, value_formats.spell(typed)["x"].to_pylist())) == numbers


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.datetimes(), min_size=1, max_size=5))
def test_timestamps_of_any_year_survive(moments):
    table = text_file(x=[moment.isoformat(timespec="microseconds") for moment in moments])
    assert parse(table)["x"].to_pylist() == moments
    assert value_formats.spell(parse(table)).equals(table)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text("0129.,-+e:/ $%(", max_size=8), max_size=3), st.sampled_from([None, "numerical", "datetime"]))
def test_any_text_is_read_or_clearly_refused(texts, kind):
    try:
        typed = parse(text_file(x=texts), kind)
    except TablekinError:
        return
    again = value_formats.parse_like("things", value_formats.spell(typed), typed.schema, ReadSettings())
    assert again["x"].to_pylist() == typed["x"].to_pylist()


@pytest.mark.parametrize("texts", [["5 kg", "7 g"], ["5 kg", "7"], ["1990s", "2000s"]])
def test_numbers_without_one_common_unit_are_text(texts):
    assert parse(text_file(x=texts))["x"].to_pylist() == texts


def test_numbers_with_an_exponent_keep_their_significant_digits():
    typed = parse(text_file(x=["4.118e-30", "8.5e-30"]))
    drawn = pa.table({"x": [2.537448624875191e-30]}, schema=typed.schema)
    assert value_formats.spell(drawn)["x"].to_pylist() == ["2.537e-30"]


@pytest.mark.parametrize("kind", [None, "datetime"])
def test_zero_among_dates_stored_as_integers_is_missing(kind):
    stored = pa.table({"x": [20230623, 0, 20230102]})
    typed = parse(stored, kind)
    assert typed["x"].to_pylist() == [JUNE_23, None, JANUARY_2]
    assert value_formats.spell(typed)["x"].equals(stored["x"])


@pytest.mark.parametrize(
    ("numbers", "markers", "values"),
    [
        ([f"{n},5" for n in range(5, 105)], ["<5", "> 200"], [4.9, 200.1]),
        ([f"{n} mg" for n in range(1, 101)], ["<0.5 mg", "≥200 mg"], [0, 201]),
    ],
)
def test_a_measure_beyond_a_limit_is_the_next_number_and_comes_back_as_its_marker(numbers, markers, values):
    table = text_file(x=[*numbers, None, *markers * 5])
    typed = parse(table)
    assert typed["x"][-2:].to_pylist() == values
    assert value_formats.spell(typed)["x"] == value_formats.spell_typed(typed)["x"] == table["x"]
    assert value_formats.parse_like("things", table[-4:], typed.schema, ReadSettings())["x"].type == typed["x"].type


def test_a_marker_is_written_again_and_a_short_scale_stays_labels():
    typed = parse(text_file(x=[*map(str, range(30)), ">213"]))
    assert value_formats.spell(typed)["x"][-1].as_py() == ">213"
    assert parse(text_file(x=["1", "2", "3", ">3"] * 10))["x"].type == pa.string()


def test_the_marker_of_a_files_numbers_is_missing_among_its_words_too():
    columns = {
        "height": ["1.5", "NA", "2.5", "3.5"],
        "guide": ["Ann", "NA", "NA", "Bo"],
        "country": ["NA", "ZA", "NA", "BW"],
        "region": ["NA", "EMEA", "APAC", "LATAM"],
        "remark": ["NA", None, "NA", "late"],
    }
    typed = parse(text_file(**columns))
    assert [column.null_count for column in typed.columns] == [1, 2, 0, 0, 1]
    assert value_formats.spell(typed).to_pydict() == columns
    alike = value_formats.parse_like("things", text_file(guide=["NA", "Cy"]), typed.schema, ReadSettings())
    assert alike["guide"].to_pylist() == [None, "Cy"]
    assert parse(text_file(guide=columns["guide"], height=["1", "2", "3", None]))["guide"].null_count == 0
