import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tablekin.tables.bucketize import MANY_VALUES, Bucketizer

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9).map(float)


@settings(derandomize=True, deadline=None)
@given(st.lists(NUMBERS, unique=True, max_size=30), st.lists(NUMBERS))
def test_a_ruler_finds_what_a_binary_search_does(borders, others):
    borders = np.sort(borders)
    with np.errstate(over="ignore"):
        values = np.r_[borders, np.nextafter(borders, -np.inf), others, np.inf, -np.inf].repeat(MANY_VALUES)
    assert np.array_equal(Bucketizer(borders)(values), np.searchsorted(borders, values, side="right"))
