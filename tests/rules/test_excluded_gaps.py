"""A value that its bounds and its usual combinations leave no room for."""

import numpy as np

from tablekin.expressions.ast import Cell
from tablekin.planning.plan import Axis, Exclusion
from tablekin.tables.frames import ROW, Frame, View
from tablekin.tokenization.exclusions import ExclusionMask


def test_a_cornered_value_goes_missing_only_where_the_real_ones_are():
    """Bounds ask for an age of 30. League 0 has only younger players, and league 1 notes no ages."""
    leagues, ages = (
        Axis(term=Cell(column="league"), marks=(0, 1)),
        Axis(term=Cell(column="age"), marks=(25,), ordered=True),
    )
    avoided = np.array([[0, 1, 0], [1, 1, 0], [0, 0, 0], [0, 0, 0]], bool)
    mask = ExclusionMask("age", [Exclusion.of("", leagues, ages, avoided)])
    view = View.whole({"players": Frame({}, {ROW: np.arange(2.0), "league": np.arange(2.0)})}, "players")
    candidates, allowed = np.tile([20, 30, np.nan], (2, 1)), np.tile([False, True, True], (2, 1))
    assert mask.narrowed(allowed, view, candidates).tolist() == [[False, True, False], [False, False, True]]
