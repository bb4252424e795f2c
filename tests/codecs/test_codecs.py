import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablekin.columns.codecs import Calendar, Category, Limits, Number
from tablekin.expressions.ast import Cell
from tablekin.planning.rules.discovery.contingency import fit_axis
from tablekin.privacy import Statistics
from tablekin.tables import dates
from tablekin.tables.dates import DAY
from tablekin.tables.grid import Grid
from tablekin.training.networks.compute import one_thread

ROWS = 600
COLUMNS = {
    "small integers": (Number, lambda rng: rng.integers(-3, 20, ROWS)),
    "wide integers": (Number, lambda rng: rng.integers(0, 10**9, ROWS)),
    "odd hundreds": (Number, lambda rng: rng.integers(0, 900, ROWS) * 200 + 100),
    "prices": (Number, lambda rng: rng.lognormal(3, 1.5, ROWS).round(2)),
    "mostly zero": (Number, lambda rng: rng.lognormal(6, 1, ROWS).round() * (rng.random(ROWS) < 0.2)),
    "round habits": (
        Number,
        lambda rng: np.where(rng.random(ROWS) < 0.5, rng.integers(1, 900, ROWS) * 100, rng.integers(1, 90_000, ROWS)),
    ),
    "tiny": (Number, lambda rng: rng.normal(0, 1e-20, ROWS)),
    "huge": (Number, lambda rng: rng.normal(0, 1e200, ROWS)),
    "constant": (Number, lambda rng: np.full(ROWS, 2.5)),
    "one month": (Calendar, lambda rng: rng.integers(19_000, 19_030, ROWS) * DAY),
    "years": (Calendar, lambda rng: rng.integers(15_000, 17_000, ROWS) * DAY),
    "centuries": (Calendar, lambda rng: rng.integers(-150_000, 2_900_000, ROWS) * DAY),
    "weeks": (Calendar, lambda rng: (rng.integers(2000, 2400, ROWS) * 7 + 3) * DAY),
    "quarter hours": (Calendar, lambda rng: rng.integers(1_800_000, 1_830_000, ROWS) * 900),
    "milliseconds": (Calendar, lambda rng: (1.7e9 + rng.random(ROWS) * 4e7).round(3)),
    "placeholders": (Number, lambda rng: with_some(rng, rng.integers(500, 1500, ROWS), -9999, 999_998, 999_999)),
    "open ends": (Calendar, lambda rng: with_some(rng, rng.integers(19_000, 19_900, ROWS), -25_567, 2_932_896) * DAY),
    "categories": (Category, lambda rng: rng.zipf(1.5, ROWS) * 7),
}
quick = settings(max_examples=6, deadline=None, derandomize=True)


def with_some(rng, values, *placeholders):
    return np.where(rng.random(ROWS) < 0.2, rng.choice(placeholders, ROWS), values)


def column(name, seed, gaps=True):
    kind, make = COLUMNS[name]
    rng = np.random.default_rng(seed)
    values = make(rng).astype(float)
    return kind, np.where(rng.random(ROWS) < 0.1 * gaps, np.nan, values)


def fit(kind, values, min_subjects=1):
    codec = kind.fit(Statistics(values, np.arange(len(values)), min_subjects))
    return kind.model_validate_json(codec.model_dump_json())


def decode(codec, codes, limits=None):
    rng, leading, limits = np.random.default_rng(0), np.empty((len(codes), 0)), limits or Limits.none(len(codes))
    for digit, bins in enumerate(codec.digits):
        drawn = bins.draw(codes[:, digit], *codec.digit_limits(leading, limits), rng.random(len(codes)))
        leading = np.column_stack([leading, drawn])
    return codec.join(leading, limits, rng)


@pytest.mark.parametrize("name", COLUMNS)
@quick
@given(seed=st.integers(0, 999))
def test_a_decoded_value_has_its_code_its_gaps_and_its_precision(name, seed):
    kind, values = column(name, seed)
    codec = fit(kind, values)
    codes = codec.encode(values)
    decoded = decode(codec, codes)
    np.testing.assert_array_equal(np.isnan(decoded), np.isnan(values))
    np.testing.assert_array_equal(codec.encode(decoded)[:, 0], codes[:, 0])
    np.testing.assert_array_equal(codec.grid.down(decoded), decoded)


@pytest.mark.parametrize("name", ["small integers", "constant", "one month", "years", "quarter hours", "categories"])
def test_columns_with_few_values_to_a_digit_come_back_exactly(name):
    kind, values = column(name, 0)
    codec = fit(kind, values)
    np.testing.assert_array_equal(decode(codec, codec.encode(values)), values)


@pytest.mark.parametrize("name", [name for name in COLUMNS if name != "categories"])
@quick
@given(seed=st.integers(0, 999))
def test_values_are_drawn_within_their_limits(name, seed):
    kind, values = column(name, seed, gaps=False)
    codec, others = fit(kind, values), np.roll(values, 1)
    limits = Limits(np.minimum(values, others), np.maximum(values, others))
    decoded = decode(codec, codec.encode(np.roll(values, 2)), limits)
    assert ((decoded >= limits.low) & (decoded <= limits.high)).all()


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("rows", [0, 1, ROWS])
def test_unseen_values_get_a_code(name, rows):
    kind, values = column(name, 0)
    for known in (values[:rows], np.full(rows, np.nan)):
        codec = fit(kind, known, min_subjects=5)
        codes = codec.encode(np.array([-1e11, 0.123, 1e11, np.nan]))
        assert ((codes >= 0) & (codes <= [bins.missing for bins in codec.digits])).all()


def test_the_habit_of_round_numbers_is_kept():
    kind, values = column("round habits", 0, gaps=False)
    codec = fit(kind, values, min_subjects=5)
    assert np.mean(decode(codec, codec.encode(values)) % 100 == 0) == pytest.approx(
        np.mean(values % 100 == 0), abs=0.03
    )


def test_the_end_of_any_month_is_one_code():
    ends = dates.month_start(np.arange(600, 700.0)) - DAY
    assert len(set(fit(Calendar, ends).encode(ends)[:, 1])) == 1


def test_one_subject_with_many_rows_leaves_no_trace():
    subjects = np.r_[np.arange(ROWS), np.full(500, ROWS)]
    values = np.r_[column("prices", 0, gaps=False)[1], np.full(500, 987_654.32)]
    assert Number.fit(Statistics(values, subjects, 5)).span[1] < np.sort(values[:ROWS])[-4]
    assert 987_654.32 not in Category.fit(Statistics(values.round(-1) + 4.32, subjects, 5)).kept


def test_rare_numbers_are_drawn_and_common_ones_recur():
    values = np.r_[np.random.default_rng(0).integers(0, 10**7, 100), np.full(5, 5_000_001.0)]
    codec = fit(Number, values, min_subjects=5)
    assert set(decode(codec, codec.encode(values))) & set(values) == {5_000_001}


@pytest.mark.parametrize(("name", "low", "high"), [("placeholders", 500, 1500), ("open ends", 19_000, 19_900)])
def test_any_codes_give_a_placeholder_or_an_ordinary_value_and_nothing_between(name, low, high):
    kind, values = column(name, 0, gaps=False)
    codec, unit = fit(kind, values, min_subjects=5), DAY if kind is Calendar else 1
    drawn = decode(codec, np.random.default_rng(0).permuted(codec.encode(values), axis=0)) / unit
    real = values / unit
    assert sorted(drawn[(drawn < low) | (drawn > high)]) == sorted(real[(real < low) | (real > high)])


def test_the_last_microsecond_of_9999_stays_in_that_year():
    end = 2_932_897 * DAY
    values = with_some(rng := np.random.default_rng(0), rng.integers(1.6e9, 1.7e9, ROWS), end - 1e-6)
    codec = fit(Calendar, values)
    assert end - 1 < decode(codec, codec.encode(values)).max() < end


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cut_tail_keeps_its_mass_but_not_its_outlier(sign):
    prices = np.r_[np.linspace(3, 60, 72), 62, 81, 97, 124, 263].round(2)
    bins = fit(Number, sign * prices, min_subjects=5).digits[0]
    codes = np.random.default_rng(0).choice(len(bins.shares), 50_000, p=bins.shares)
    drawn = sign * bins.draw(codes, *Limits.none(len(codes)), np.random.default_rng(1).random(len(codes)))
    assert drawn.mean() == pytest.approx(prices.mean(), rel=0.04)  # cut off: 11% less
    assert drawn.max() < 150
    spans = [fit(Number, sign * np.append(prices[:-1], outlier), min_subjects=5).span for outlier in (1e4, 1e9)]
    assert spans[0] == spans[1]


def test_zero_keeps_its_code_where_torch_flushes_denormals():
    values = np.r_[np.zeros(200), np.random.default_rng(0).random(200)]
    codec, axis = fit(Number, values), fit_axis(Cell(column="x"), True, Statistics(values, np.arange(400), 5))
    with one_thread():
        flushed = codec.encode(values), axis.cells_of(values)
    assert all(map(np.array_equal, flushed, (fit(Number, values).encode(values), axis.cells_of(values))))


@pytest.mark.parametrize("decimals", [3, 6])
def test_a_strict_bound_moves_a_timestamp_by_one_step(decimals):
    moments = np.random.default_rng(0).uniform(1e9, 2e9, 2000).round(decimals)
    grid = Grid.fit(moments)
    assert (grid.down(moments) == moments).all() and (grid.up(moments) == moments).all()
    assert (grid.above(moments) > moments).all() and (grid.below(moments) < moments).all()
