import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tablekin.columns.codecs import Digits, DigitSettings, Limits, fit_written
from tablekin.privacy import Statistics

quick = settings(max_examples=60, deadline=None, derandomize=True)
parts = st.integers(1, 3)


def decimals(digits, powers):
    return st.builds(
        lambda mantissa, power: float(f"{mantissa}e{power}"), st.integers(1 - 10**digits, 10**digits - 1), powers
    )


columns = st.sampled_from(
    [
        decimals(15, st.integers(-300, 290)),
        decimals(1, st.integers(-323, 307)),
        decimals(15, st.just(0)),
        decimals(4, st.just(-2)),
        decimals(3, st.integers(-7, 5)),
        decimals(6, st.just(200)),
    ]
).flatmap(lambda values: st.lists(values | st.sampled_from([0.0, np.nan]), min_size=1, max_size=30))


def fit(values, min_subjects=1, subjects=None, **options):
    subjects = np.arange(len(values)) if subjects is None else subjects
    codec = Digits.fit(Statistics(np.array(values, float), subjects, min_subjects), DigitSettings(**options))
    return Digits.model_validate_json(codec.model_dump_json())


def round_trip(codec, values):
    codes = codec.encode(np.array(values, float))
    tokens = np.column_stack([bins.lows[codes[:, digit]] for digit, bins in enumerate(codec.digits)])
    return codec.join(tokens, Limits.none(len(codes)), np.random.default_rng(0))


def drawn(codec, limits):
    """Values from tokens that are chosen evenly among those allowed, and what the tokens spell by themselves."""
    rng, leading = np.random.default_rng(0), np.empty((len(limits.low), 0))
    for bins in codec.digits:
        low, high = codec.digit_limits(leading, limits)
        codes = (bins.allowed(low, high) * rng.random((len(low), bins.missing + 1))).argmax(1)
        leading = np.column_stack([leading, bins.draw(codes, low, high, rng.random(len(low)))])
    return codec.join(leading, limits, rng), codec.notation.read(leading)


@quick
@given(columns, parts)
@example([100, 1000, 10, 1], 1)
@example([1e-5, 0.5], 2)
@example([-0.001, 0, 99.999, -100, np.nan], 2)
@example([5e-324, -1e308, 1e23, 1e22, 9.99999999999999e22], 3)
@example([np.nan], 1)
def test_every_value_comes_back_exactly(values, part):
    np.testing.assert_array_equal(round_trip(fit(values, part=part), values), values)


@quick
@given(columns, parts)
def test_the_tokens_themselves_keep_within_limits(values, part):
    values = np.nan_to_num(values)
    pairs = np.random.default_rng(0).choice(values, (2, 50))
    limits = Limits(pairs.min(0), pairs.max(0))
    for each in drawn(fit(values, part=part), limits):
        assert ((each >= limits.low) & (each <= limits.high)).all()


def test_every_value_within_the_limits_can_be_drawn():
    values, _ = drawn(fit(np.arange(-300, 300), part=1), Limits(np.full(4000, -112.0), np.full(4000, 9.5)))
    assert set(values) == set(range(-112, 10))


def test_limits_win_over_the_learned_range():
    limits = Limits(np.array([1e300, -np.inf]), np.array([np.inf, -7.0]))
    assert drawn(fit(np.arange(100)), limits)[0].tolist() == [1e300, -7]


def test_precision_length_and_part_can_be_set():
    values = [1234.5678, -0.04, 99999.996, 7]
    assert round_trip(fit(values, precision=1), values).tolist() == [1234.6, 0, 100_000, 7]
    assert round_trip(fit(values, length=3), values).tolist() == [1230, -0.04, 100_000, 7]
    assert fit([1234.5, 99999.9, 3], part=2).split(np.array([1234.5])).tolist() == [[1, 23, 45]]
    assert [len(fit(np.arange(10**6, step=7), part=part).digits) for part in (1, 2, 3)] == [6, 3, 2]


def test_computed_floats_keep_fifteen_digits():
    values = np.random.default_rng(0).normal(size=500)
    np.testing.assert_allclose(round_trip(fit(values), values), values, rtol=6e-15)


def test_extremes_and_rare_values_leave_no_trace():
    usual = np.random.default_rng(0).choice([10, 200, 500, 900], 400)
    subjects = np.r_[np.arange(401), np.full(9, 401)]
    first, second = (fit([*usual, rare, *[top] * 9], 5, subjects, part=3) for rare, top in [(333, 1e7), (777, 2e4)])
    assert first == second
    assert first.span == (10, 900)


@pytest.mark.parametrize("values", [[], [3.5], [np.nan] * 9, [0] * 9, [1e-9, 1e9]])
def test_unseen_values_get_a_code(values):
    codec = fit(values, 5)
    codes = codec.encode(np.array([-1e300, 0.123, 1e300, np.nan]))
    assert ((codes >= 0) & (codes <= [bins.missing for bins in codec.digits])).all()


def test_k_means_bins_follow_the_clusters_of_a_column_with_many_values():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 1, 900), rng.normal(50, 1, 60), rng.normal(100, 1, 40), 1e9, np.nan].round(3)
    subjects, settings = np.arange(len(values)), DigitSettings(bins=3)
    codec = fit_written(Statistics(values, subjects, 5), settings)
    assert np.bincount(codec.encode(values).ravel()).tolist() == [900, 60, 41, 1]
    assert codec.span[1] < 103
    assert isinstance(fit_written(Statistics(np.sign(values), subjects, 5), settings), Digits)


def test_training_sees_common_values_exactly_and_rare_ones_blurred():
    rng = np.random.default_rng(0)
    rare = np.r_[rng.uniform(100, 2000, 200).round(2), rng.integers(100, 2000, 200), np.full(20, 741.37)]
    values, subjects = np.r_[np.full(5, 999.99), np.nan, rare], np.arange(426).clip(max=406)
    seen = fit(values, 5, subjects).training_values(values, Statistics(values, subjects, 5))
    np.testing.assert_array_equal(seen[:6], values[:6])
    assert len(set(seen[-20:])) > 15 and np.isin(seen[6:206], values).mean() < 0.05
    assert np.abs(seen[6:] - rare).mean() < 10 and (seen[206:406] % 1 == 0).mean() > 0.9
    np.testing.assert_array_equal(fit(values).training_values(values, Statistics(values, subjects, 1)), values)


@quick
@given(columns)
def test_any_column_can_be_blurred(values):
    codec, values = fit(values, 5), np.array(values)
    seen = codec.training_values(values, Statistics(values, np.arange(len(values)), 5))
    np.testing.assert_array_equal(np.isfinite(seen), np.isfinite(values))
