"""What an expression means, with DuckDB as the referee."""

import datetime as dt

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablekin.errors import TablekinError
from tablekin.expressions import TableRows, evaluate, parse_condition
from tablekin.expressions.rules import count_violations
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.storage.sql.transpile import translate

ROWS = 80
ONE_TABLE = Schema(tables={"t": TableSchema()})


def make_table():
    random = np.random.default_rng(0)
    start = np.datetime64("2023-12-25")
    words = ["", "a", "A", "ab", "a_b", "a%", " ab ", "Ärger", "b\\a", "it's", "12", "a\nb"]
    columns = {
        "a": random.integers(-3, 6, ROWS),
        "b": random.integers(0, 4, ROWS),
        "Unit Price": random.integers(-20, 20, ROWS) / 4,
        "flag": random.random(ROWS) < 0.5,
        "s": random.choice(words, ROWS),
        "u": random.choice(words, ROWS),
        "d": start + random.integers(0, 70, ROWS),
        "e": start + random.integers(0, 500, ROWS),
        "ts": start + random.integers(0, 70 * 86_400, ROWS).astype("timedelta64[s]"),
    }
    return pa.table({name: pa.array(values, mask=random.random(ROWS) < 0.15) for name, values in columns.items()})


TABLE = make_table()
REFEREE = duckdb.connect(config={"threads": 1, "enable_external_access": False})
REFEREE.register("rows", TABLE)
REFEREE.execute("CREATE TABLE t AS SELECT * FROM rows")


def assert_agrees(sql):
    ours = evaluate(parse_condition(sql, "t", ONE_TABLE, {"t": TABLE}, exact_times=True), TableRows("t", {"t": TABLE}))
    theirs = np.array([value for (value,) in REFEREE.execute(f"SELECT {sql} FROM t").fetchall()], float)
    np.testing.assert_array_equal(ours, theirs, err_msg=sql)
    return ours


def filled(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


relations = st.sampled_from(["=", "<>", "<", "<=", ">", ">="])
texts = st.recursive(
    st.sampled_from(["s", "u", "S", "'a'", "'ab'", "'it''s'"]),
    lambda inner: filled(
        [
            *("lower({0})", "upper({0})", "trim({0})", "substr({0}, 2, 2)", "left({0}, 1)", "right({0}, 2)"),
            *("({0} || {1})", "concat({0}, {1})", "coalesce({0}, {1})", "nullif({0}, {1})", "replace({0}, 'a', 'b')"),
            "CASE WHEN a > b THEN {0} WHEN flag THEN {1} END",
        ],
        inner,
        inner,
    ),
    max_leaves=3,
)
dates = filled(
    ["{0}", "({0} + 3)", "({0} - INTERVAL 1 MONTH)", "({0} + INTERVAL (b) DAY)", "date_trunc('week', {0})"],
    st.sampled_from(["d", "e", "DATE '2024-01-31'", "ts::DATE", "last_day(d)"]),
)
numbers = st.recursive(
    st.sampled_from(["a", "B", '"Unit Price"', "0", "2", "1.5", "(d - e)"])
    | filled(["length({})", "strpos({}, 'b')"], texts)
    | filled(["year({0})", "dayofweek({0})", "date_diff('month', {0}, {1})", "extract(doy FROM {0})"], dates, dates),
    lambda inner: filled(
        [
            *("({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} / 4)", "({0} % 3)", "(- {0})", "abs({0})"),
            *("round({0})", "floor({0})", "coalesce({0}, {1})", "nullif({0}, {1})", "least({0}, {1})", "sign({0})"),
            *("CASE WHEN flag THEN {0} ELSE {1} END", "CASE b WHEN 1 THEN {0} WHEN 2 THEN {1} END"),
        ],
        inner,
        inner,
    ),
    max_leaves=4,
)
TESTS = [
    *("{0} {3} {1}", "{0} BETWEEN {1} AND {2}", "{0} IN ({1}, {2})", "{0} NOT IN ({1}, NULL)"),
    *("{0} IS NULL", "{0} IS NOT NULL", "{0} IS DISTINCT FROM {1}"),
]
conditions = st.recursive(
    st.one_of(filled(TESTS, values, values, values, relations) for values in (numbers, texts, dates))
    | filled(["{} LIKE '{}'", "{} NOT LIKE '{}'", "{} ILIKE '{}'"], texts, st.text("abA%_\\", max_size=3))
    | st.sampled_from(["flag", "TRUE"]),
    lambda inner: filled(
        ["({0}) AND ({1})", "({0}) OR ({1})", "NOT ({0})", "({0}) = ({1})", "({0}) IS NOT TRUE"], inner, inner
    ),
    max_leaves=3,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(conditions)
def test_any_condition_means_what_it_means_in_duckdb(sql):
    assert_agrees(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "s = ANY (ARRAY['a'::text, 'ab'::varchar])",
        "a <> ALL (ARRAY[1, 2])",
        '("Unit Price")::numeric(6, 2) > (0)::numeric',
        "s LIKE 'a!_%' ESCAPE '!' OR s NOT LIKE '%!%' ESCAPE '!' AND s GLOB '[a-b]?*'",
        "regexp_matches(s, '^[a-z]+$') OR s SIMILAR TO '[0-9]+' OR starts_with(s, 'A') OR ends_with(s, ' ')",
        "ts < TIMESTAMP '2024-01-20 12:30' + INTERVAL '2 days 3 hours'",
        "ts > d",
        "ts - d::TIMESTAMP > INTERVAL 36 HOUR",
        "ts::TIME BETWEEN '08:00' AND '17:30:00'",
        "hour(ts) + minute(ts) + second(ts) > 70",
        "date_part('quarter', e) = isodow(d)",
        "date_trunc('month', ts) = date_trunc('quarter', d)",
        "date_diff('hour', ts, d) % 2 = 0",
        "date_add(d, INTERVAL 1 YEAR) > e",
        "e > '2024-06-30'",
        "a // 2 = b",
        "pow(a, 2) > sqrt(b) + exp(1)",
        "flag = 't'",
        "flag::INT + (a > 0)::INT = 1",
        "a::VARCHAR LIKE '-%'",
        "if(flag, a, b) > 1",
    ],
)
def test_spellings_mean_what_they_mean_in_duckdb(sql):
    assert {0, 1} <= set(assert_agrees(sql))


def broken(rule, **columns):
    return count_violations(rule, "t", ONE_TABLE, {"t": pa.table(columns)})


def test_chains_compare_neighbours_and_missing_values_pass():
    assert broken("a <= b < c", a=[1, 3, 1, None, None], b=[2, 2, 2, 2, 2], c=[3, 3, 2, 3, 1]) == 3


def test_a_date_and_a_timestamp_compare_as_dates():
    columns = {
        "placed": [dt.datetime(2024, 5, 1, 15)] * 3,
        "shipped": [dt.date(2024, 5, 1), dt.date(2024, 4, 30), None],
    }
    assert broken("shipped >= placed", **columns) == 1
    assert broken("shipped > placed", **columns) == 2
    assert broken("placed <= '2024-05-01'", **columns) == 0
    assert broken("shipped - placed >= 0", **columns) == 1


def test_rounding_errors_break_no_rule_but_a_cent_does():
    assert broken("total = price * 3", price=[0.1] * 3, total=[0.3, 0.1 * 3, 0.31]) == 1
    assert broken("gap = a - b", a=[1_000_000.1] * 2, b=[1e6] * 2, gap=[0.1, 1_000_000.1 - 1e6]) == 0
    assert broken("price % 0.05 = 0", price=[0.15, 0.3, 0.16]) == 1


def test_a_long_list_is_read():
    assert broken(f"a IN ({', '.join(map(str, range(1500)))})", a=[0, 1499, 1500]) == 1


FAMILY = Schema(
    tables={
        "shops": TableSchema(),
        "Orders": TableSchema(foreign_keys=[ForeignKey(columns=["shop"], parent="shops", parent_columns=["id"])]),
        "lines": TableSchema(foreign_keys=[ForeignKey(columns=["of"], parent="Orders", parent_columns=["id"])]),
        "moves": TableSchema(
            foreign_keys=[ForeignKey(columns=[end], parent="shops", parent_columns=["id"]) for end in ("src", "dst")]
        ),
    }
)
TABLES = {
    "shops": pa.table({"id": ["x", "y"], "cap": [5, 50]}),
    "Orders": pa.table({"id": [1, 2, 3], "shop": ["x", "y", None], "total": [10, 7, 4]}),
    "lines": pa.table({"of": [1, 1, 2, 2], "amount": [4, 6, 8, None]}),
    "moves": pa.table({"src": ["x", "y", "y"], "dst": ["y", "x", "x"]}),
}


@pytest.mark.parametrize(
    ("table", "rule", "count"),
    [
        ("lines", "amount <= orders.total", 1),
        ("lines", "lines.amount <= SHOPS.cap", 1),
        ("moves", "src.cap < dst.cap", 2),
        ("Orders", "total = SUM(lines.amount)", 1),
        ("Orders", "total = COALESCE(SUM(lines.amount), 0)", 2),
        ("Orders", "COUNT(lines) >= 1", 1),
        ("Orders", "COUNT(lines.*) = COUNT(lines.amount)", 1),
        ("Orders", "COUNT(lines) FILTER (WHERE amount > 5) = 1", 1),
        ("Orders", "MAX(lines.amount) <= total AND AVG(lines.amount) > MIN(lines.amount)", 1),
        ("shops", "COUNT(moves.src) = 1", 1),
    ],
)
def test_rules_reach_ancestors_and_children(table, rule, count):
    assert count_violations(rule, table, FAMILY, TABLES) == count


@pytest.mark.parametrize(
    ("table", "rule", "message"),
    [
        ("lines", "amuont > 0", "Did you mean 'amount'"),
        ("lines", "amount < order.total", "Did you mean 'Orders'"),
        ("Orders", "SUM(line.amount) > 0", "Did you mean 'lines'"),
        ("Orders", "SUM(total) > 0", "must name a child table"),
        ("moves", "shops.cap > 0", "Several foreign keys"),
        ("shops", "COUNT(moves) > 0", "several keys"),
        ("lines", "amount >", "not valid SQL"),
        ("lines", "amount = 'open", "not valid SQL"),
        ("lines", "", "one expression"),
        ("lines", "amount > 0; DROP TABLE lines", "one expression"),
        ("lines", "amount IN (SELECT 1)", "one expression"),
        ("lines", "__import__('os') IS NULL", "not supported"),
        ("lines", "amount + 1", "not true or false"),
        ("lines", "amount > 'many'", "not a number"),
        ("lines", "amount > DATE '2020-01-01'", "compares a number with a date"),
        ("lines", "year(amount) > 0", "number as a date"),
        ("shops", "regexp_matches(id, '(')", "regular expression is invalid"),
        ("lines", "amount + " * 2000 + "1 > 0", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_is_one_clear_error(table, rule, message):
    with pytest.raises(TablekinError, match=message):
        count_violations(rule, table, FAMILY, TABLES)


@pytest.mark.parametrize(
    ("check", "meaning"),
    [
        ("((s)::text = ANY ((ARRAY['a'::character varying, 'ab'::character varying])::text[]))", "s IN ('a', 'ab')"),
        ("((s)::text <> ALL (ARRAY['a'::text, 'A'::text]))", "s NOT IN ('a', 'A')"),
        ("(((s)::text ~~ 'a%'::text) OR (s !~~* '%B%'::text))", "s LIKE 'a%' OR s NOT ILIKE '%b%'"),
        ("((s)::text ~ '^[a-z]+$'::text)", "regexp_matches(s, '^[a-z]+$')"),
        ("(char_length(btrim(s)) > 1)", "length(trim(s)) > 1"),
        ("((a)::numeric > (1)::numeric)", "a > 1"),
        ("(a >= '-1'::integer)", "a >= -1"),
        ("(e > (d + '1 mon'::interval))", "e > d + INTERVAL 1 MONTH"),
        ("(d >= '2024-01-15'::date)", "d >= DATE '2024-01-15'"),
        ("(ts < '2024-01-20 12:00:00'::timestamp without time zone)", "ts < TIMESTAMP '2024-01-20 12:00'"),
        ("(EXTRACT(month FROM d) = (1)::numeric)", "month(d) = 1"),
    ],
)
def test_checks_as_postgresql_stores_them(check, meaning):
    rule = translate(check, "postgresql", "duckdb", {name: name for name in TABLE.column_names})
    assert count_violations(rule, "t", ONE_TABLE, {"t": TABLE}) == (assert_agrees(meaning) == 0).sum() > 0
