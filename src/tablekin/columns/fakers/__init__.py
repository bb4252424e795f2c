"""Values that are made and not learned: ids, personal data, free text and invented labels."""

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fitting import (
    fit_free_text,
    fit_generated,
    fit_ids,
    fit_labels,
    fit_personal,
    with_whole_persons,
)
from tablekin.columns.fakers.standin import StandIn, capacity, draw_ordinals, render

__all__ = [
    "FakedColumn",
    "StandIn",
    "capacity",
    "draw_ordinals",
    "fit_free_text",
    "fit_generated",
    "fit_ids",
    "fit_labels",
    "fit_personal",
    "render",
    "with_whole_persons",
]
