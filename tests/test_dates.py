import numpy as np

from tablekin.tables import dates


def test_months_agree_with_numpy_on_every_day_from_year_1_to_9999():
    days = np.arange("0001-01-01", "10000-01-01", dtype="datetime64[D]")
    seconds = days.astype(float) * dates.DAY + dates.DAY - 1
    assert np.array_equal(dates.months(seconds), days.astype("datetime64[M]").astype(float))


def test_what_is_no_moment_has_no_month():
    assert np.isnan(dates.months(np.array([np.nan, np.inf, -np.inf]))).all()
