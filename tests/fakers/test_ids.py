import hashlib
import re
import uuid
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tablekin.columns import fakers
from tablekin.errors import TablekinError

rng = np.random.default_rng(0)
EIGHT_DIGITS = (10**7 + rng.choice(9 * 10**7, 500, replace=False)).tolist()
UUIDS = [uuid.UUID(bytes=rng.bytes(16), version=4) for _ in range(50)]


def letters(count, alphabet="ABCDEFGHIJKLMNOPQRSTUVWXYZ"):
    return "".join(rng.choice(list(alphabet), count))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("count", [1, 3, 7, 500])
def test_counted_ids_are_counted_again(made, first, count):
    assert made(rng.permutation(count) + first, count=1000) == list(range(first, first + 1000))


def test_one_subjects_many_rows_do_not_move_the_first_id(made):
    assert made(range(1, 601), subjects=np.arange(600) // 100, count=3) == [1, 2, 3]


@pytest.mark.parametrize("ascending", [False, True])
def test_sparse_ids_keep_their_digits_and_order_at_any_scale(made, ascending):
    ids = made(sorted(EIGHT_DIGITS) if ascending else EIGHT_DIGITS, count=50_000)
    assert len(set(ids)) == len(ids)
    assert {len(str(number)) for number in ids} == {8}
    assert (ids == sorted(ids)) == ascending
    assert np.ptp(ids[:500]) > 4 * 10**7


@pytest.mark.parametrize(
    ("base", "type"),
    [(2**60, pa.int64()), (2**64 - 10**6, pa.uint64()), (10**30, pa.decimal128(38, 0)), (-(10**9), pa.int64())],
)
def test_huge_ids_stay_exact(made, base, type):
    ids = made([Decimal(base + 3 * n) if pa.types.is_decimal(type) else base + 3 * n for n in range(300)], type=type)
    assert len(set(ids)) == len(ids)
    assert all(abs(int(number) - base) < 10**4 for number in ids)


@pytest.mark.parametrize("type", [pa.float32(), pa.float64(), pa.decimal128(9, 2), pa.string(), pa.string_view()])
def test_whole_ids_in_other_types(made, type):
    assert [float(number) for number in made(pa.array(range(1, 99), pa.int16()).cast(type), count=3)] == [1, 2, 3]


def test_a_foreign_key_of_another_type_gets_the_same_ids(fit):
    standin, ordinals = fit(EIGHT_DIGITS), np.array([5, 0, 5])
    ids = fakers.render(standin, ordinals, pa.int64(), 1)
    for type in (pa.float64(), pa.int32(), pa.string()):
        assert fakers.render(standin, ordinals, type, 1).cast(pa.int64()) == ids


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (range(100, 120), {"type": pa.int8()}, 127),
        ([f"C{n:02}" for n in range(1, 40)], {"metadata": {"tablekin.max_length": "3"}}, 99),
        ([letters(2) for _ in range(60)], {"metadata": {"tablekin.max_length": "2"}}, 36**2 - 1),
        ([bytes([n]) for n in range(9)], {"type": pa.binary(1)}, 256),
    ],
)
def test_a_narrow_type_is_filled_and_then_refuses(fit, made, values, options, expected):
    assert fakers.capacity(fit(values, **options)) == expected
    assert len(set(made(values, count=expected, **options))) == expected
    with pytest.raises(TablekinError, match=r"Column 'c' of table 't'.*fewer rows"):
        made(values, count=expected + 1, **options)


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_uuids_as_text(made, case):
    ids = made([case(str(each)) for each in UUIDS])
    assert all(uuid.UUID(text).version == 4 and case(str(uuid.UUID(text))) == text for text in ids)


def test_uuids_as_bytes(made):
    raw = pa.array([each.bytes for each in UUIDS], pa.binary(16))
    assert {uuid.UUID(bytes=each).version for each in made(raw) + made(raw.cast(pa.binary()))} == {4}
    assert {each.version for each in made(pa.ExtensionArray.from_storage(pa.uuid(), raw))} == {4}


@pytest.mark.parametrize(
    ("values", "pattern"),
    [
        ([f"CUST-{n:06}" for n in range(1, 300)], r"CUST-000\d{3}"),
        ([f"user_{n}" for n in range(1, 300)], r"user_[1-9]\d*"),
        ([f"{n:010}" for n in EIGHT_DIGITS], r"00\d{8}"),
        ([f"N{rng.integers(100, 999)}{letters(2)}" for _ in range(300)], r"N[1-9]\d\d[A-Z]{2}"),
        ([letters(7).lower() + "01" for _ in range(300)], r"[a-z]{7}01"),
        ([hashlib.sha1(bytes(n)).hexdigest() for n in range(300)], r"[0-9a-f]{40}"),
        ([f"cus_{letters(14, 'abcxyzABCXYZ0189')}" for _ in range(300)], r"cus_[0-9A-Za-z]{14}"),
        ([f"Заказ-{letters(2)}{n:03}" for n in range(300)], r"Заказ-[A-Z]{2}\d{3}"),
        ([f"{2020 + n % 3}/{letters(4)}" for n in range(300)], r"202[012]/[A-Z]{4}"),
    ],
)
def test_patterns_are_kept(made, values, pattern):
    ids = made(values, count=600)
    assert len(set(ids)) == 600
    assert all(re.fullmatch(pattern, text) for text in ids)


def test_several_patterns_keep_their_shares(made):
    values = [f"{'WEB' if n % 4 else 'POS'}-{n:05}" for n in range(800)] + [letters(6) for _ in range(200)]
    shares = Counter(text[:4] if "-" in text else "other" for text in made(values, count=1000))
    assert shares == {"WEB-": 600, "POS-": 200, "other": 200}


def test_an_exhausted_pattern_gives_way_to_the_others_and_then_widens(made):
    ids = made([letters(1) + str(n % 10) for n in range(99)] + [letters(2) for _ in range(99)], count=3000)
    assert len(set(ids)) == 3000
    assert [len(text) for text in ids] == sorted(len(text) for text in ids)
    assert sum(len(text) == 2 for text in ids) == 26 * 36 - 1  # without NA


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_an_id_that_is_no_key_repeats_as_in_the_source(fit, scale):
    values = np.repeat(np.arange(1300), [1] * 1000 + [10] * 300)
    ordinals = fakers.draw_ordinals(fit(values, unique=False), int(4000 * scale), np.random.default_rng(0))
    assert Counter(np.bincount(ordinals).tolist()) == {1: 1000 * scale, 10: 300 * scale}


def test_one_subjects_many_repeats_are_not_revealed(fit):
    values = np.repeat(np.arange(101), [2] * 100 + [500])
    assert fit(values, unique=False, subjects=values).repeats == {2: 1}


def test_blank_ids_keep_their_rate(fit):
    standin = fit([f"R{n}" if n % 4 else "" for n in range(2000)], unique=False)
    ids = fakers.render(standin, fakers.draw_ordinals(standin, 4000, np.random.default_rng(0)), pa.string(), 0)
    counts = Counter(ids.to_pylist())
    assert counts.pop("") == pytest.approx(1000, abs=100)
    assert set(counts.values()) == {1}


@pytest.mark.parametrize("real", [["QX", "ZB", "KD", "WJ"], ["qxa", "zbe", "kdo", "wju"], ["Qxa", "zbE", "KdO", "wJu"]])
def test_no_key_is_a_text_that_readers_take_as_missing(made, real):
    keys = made(real, count=26 ** len(real[0]) + 50)
    assert len(set(keys)) == len(keys) and {"NA", "nan", "NaN"}.isdisjoint(keys)
