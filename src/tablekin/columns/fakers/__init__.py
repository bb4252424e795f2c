"""Values that are made and not learned: ids, personal data, free text and invented labels."""

from tablekin.columns.fakers.fitting import fit_labels, fit_standin, with_whole_persons
from tablekin.columns.fakers.labels import with_listed_labels
from tablekin.columns.fakers.standin import StandIn, capacity, draw_ordinals, render

__all__ = [
    "StandIn",
    "capacity",
    "draw_ordinals",
    "fit_labels",
    "fit_standin",
    "render",
    "with_listed_labels",
    "with_whole_persons",
]
