"""Codecs write a column's values as a few digits, each with a small vocabulary, and draw values within limits."""

from tablekin.codecs.bins import Bins
from tablekin.codecs.calendar import Calendar
from tablekin.codecs.category import Category
from tablekin.codecs.codec import Codec, Limits
from tablekin.codecs.digits import Digits, DigitSettings, fit_written
from tablekin.codecs.number import Number
from tablekin.codecs.presence import Presence

AnyCodec = Calendar | Category | Digits | Number | Presence

__all__ = [
    "AnyCodec",
    "Bins",
    "Calendar",
    "Category",
    "Codec",
    "DigitSettings",
    "Digits",
    "Limits",
    "Number",
    "Presence",
    "fit_written",
]
