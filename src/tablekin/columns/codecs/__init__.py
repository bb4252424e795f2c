"""Codecs write a column's values as a few digits, each with a small vocabulary, and draw values within limits."""

from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.calendar import Calendar
from tablekin.columns.codecs.category import Category
from tablekin.columns.codecs.codec import Codec, Limits
from tablekin.columns.codecs.digits import Digits, DigitSettings, fit_written
from tablekin.columns.codecs.ending import Ending
from tablekin.columns.codecs.number import Number
from tablekin.columns.codecs.presence import Presence

AnyCodec = Calendar | Category | Digits | Ending | Number | Presence

__all__ = [
    "AnyCodec",
    "Bins",
    "Calendar",
    "Category",
    "Codec",
    "DigitSettings",
    "Digits",
    "Ending",
    "Limits",
    "Number",
    "Presence",
    "fit_written",
]
