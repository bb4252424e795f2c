"""What holds for every column: type, purity, uniqueness and privacy."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablekin.columns import fakers

KINDS = ["id", "pii", "text", "categorical"]
COLUMNS = [
    pa.array([5, 90, None, 17], pa.uint16()),
    pa.array([-(2**63), 0, 2**63 - 1]),
    pa.array([1.5, float("nan"), float("inf"), -1e300]),
    pa.array([1, 2, 3], pa.float16()),
    pa.array([0.1234567, 12345.678], pa.float32()),
    pa.array([Decimal("12.50"), Decimal("999.99")], pa.decimal128(5, 2)),
    pa.array([date(1555, 1, 1), date(9999, 12, 31)]),
    pa.array([date(1990, 1, 1)], pa.date64()),
    pa.array([datetime(2020, 1, 1, 5, 6, 7, 8, UTC)], pa.timestamp("ns", "Europe/Paris")),
    pa.array([time(8), time(23, 59)], pa.time32("s")),
    pa.array([timedelta(seconds=-90), timedelta(hours=2)]),
    pa.array(["a b", "Ünï-1", None], pa.large_string()),
    pa.array(["x1", "y2", "x1"]).dictionary_encode(),
    pa.array(["--", "?"], pa.string_view()),
    pa.array([b"\xff\x00", b""]),
    pa.array([b"abc"], pa.binary(3)),
    pa.array([b"abc"], pa.binary_view()),
    pa.array([[1, 2], [], None]),
    pa.array([["a", None]], pa.large_list(pa.string())),
    pa.array([[1, 2]], pa.list_view(pa.int32())),
    pa.array([[0.5, 0.25]], pa.list_(pa.float32(), 2)),
    pa.array([{"ok": True, "none": None, "at": {"city": "Oslo", "codes": [[1]]}}, None]),
    pa.array([[("k", [1.5])]], pa.map_(pa.string(), pa.list_(pa.float64()))),
]
PATTERNS = st.lists(st.text("Aa9-_ é", min_size=1, max_size=6), min_size=1, max_size=4)
ORDINALS = st.lists(st.integers(0, 2**60), max_size=20)


def assert_pure_and_unique(standin, ordinals, type):
    ordinals = np.unique(np.asarray(ordinals, np.int64) % (fakers.capacity(standin) or 2**40))
    values = fakers.render(standin, ordinals, type, 3)
    values.validate(full=True)
    assert values.type == type and not values.null_count
    texts = [repr(value) for value in values]
    assert len(set(texts)) == len(ordinals) or not standin.unique
    some = np.random.default_rng(0).integers(len(ordinals), size=7)
    assert [repr(value) for value in fakers.render(standin, ordinals[some], type, 3)] == [texts[row] for row in some]
    assert len(fakers.render(standin, ordinals[:0], type, 3)) == 0
    return values


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
@pytest.mark.parametrize("kind", ["id", "pii", "text"])
def test_every_type_full_missing_or_empty(fit, column, kind):
    for values in (pa.concat_arrays([column] * 6), pa.nulls(3, column.type), column[:0]):
        for unique in (False, True):
            standin = fit(values, kind, unique=unique)
            assert_pure_and_unique(standin, range(40), column.type)
            assert len(fakers.draw_ordinals(standin, 7, np.random.default_rng(0))) == 7


def test_flags_and_columns_without_a_type(fit, made):
    assert sorted(made([True, False], "categorical", 2)) == [False, True]
    assert made(pa.nulls(3), "pii", 2) == [None, None]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(PATTERNS, st.sampled_from(KINDS), st.sampled_from([None, 6, 9]), ORDINALS)
def test_any_mix_of_patterns(fit, patterns, kind, length, ordinals):
    rng = np.random.default_rng(0)
    alphabets = {"A": "ABCXYZ", "a": "abcxyz", "9": "0123456789"}
    values = ["".join(rng.choice(list(alphabets.get(c, c))) for c in pattern) for pattern in patterns * 25]
    standin = fit(values, kind, unique=True, metadata=length and {"tablekin.max_length": str(length)})
    texts = assert_pure_and_unique(standin, [*range(1500), *ordinals], pa.string()).to_pylist()
    assert not length or max(map(len, texts)) <= length


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text(max_size=12), max_size=30), st.sampled_from(KINDS), st.booleans(), ORDINALS)
def test_any_text(fit, values, kind, unique, ordinals):
    assert_pure_and_unique(fit(values, kind, type=pa.string(), unique=unique), [0, 1, *ordinals], pa.string())


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.data(), st.sampled_from(["int8", "uint8", "int16", "int32", "int64", "uint64"]), st.booleans(), ORDINALS)
def test_any_integers(fit, data, name, ascending, ordinals):
    limits, type = np.iinfo(name), pa.type_for_alias(name)
    values = data.draw(st.lists(st.integers(limits.min, limits.max), unique=True, max_size=40))
    standin = fit(sorted(values) if ascending else values, type=type)
    assert_pure_and_unique(standin, [*range(300), *ordinals], type)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("others", [0, 3, 60])
@pytest.mark.parametrize(
    ("common", "planted", "secrets"),
    [
        ("CUST-{:05}".format, "QZXW-{:05}".format, ["QZXW"]),
        ("ann{}@corp.io".format, "quux{}@secret.io".format, ["quux", "secret", "corp"]),
        ("+1 555 01{:02}".format, "+7 913 77{:02}".format, ["913"]),
        ("A plain note {}.".format, lambda n: "Xylophone " * 77 + "qzxwvut", ["Xylophone", "777"]),
        ('{{"a": {}}}'.format, '{{"qzxw": "vutsr", "a": 9876543{}}}'.format, ["qzxw", "vutsr", "9876"]),
        (lambda n: 1000 + n, lambda n: 987654321, ["9876"]),
        (lambda n: [n], lambda n: [987654321] * 777, ["9876", "777"]),
    ],
)
def test_what_one_subject_holds_is_not_in_the_model(fit, kind, others, common, planted, secrets):
    values = [common(n) for n in range(others)] + [planted(n) for n in range(90)]
    saved = fit(values, kind, unique=False, subjects=np.arange(len(values)).clip(max=others)).model_dump_json()
    spelt_out = saved.replace('","', "")  # a pattern is saved letter by letter
    assert not [secret for secret in secrets if secret in spelt_out]


@pytest.mark.parametrize("common", [[0] * 50, range(8), range(5), range(4), range(2)])
def test_an_outlier_does_not_stretch_the_range(made, common):
    assert max(made([*common, 987654321], "pii")) <= 10
