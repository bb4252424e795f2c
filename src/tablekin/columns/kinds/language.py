"""Learned text. Its stand-in serves where the decoder has written nothing, and gives each text its own ordinal."""

from tablekin.columns.fakers import FakedColumn, StandIn, fit_free_text


def fit_standin(column: FakedColumn) -> StandIn:
    return fit_free_text(column).model_copy(update={"repeats": {}})
