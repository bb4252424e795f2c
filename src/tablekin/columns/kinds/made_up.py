"""Ids, personal data and free text. Only their presence is learned, and `columns/fakers` makes the values."""

from tablekin.columns.codecs import Presence
from tablekin.columns.kinds import CodecOptions
from tablekin.privacy import Statistics


def fit_codec(statistics: Statistics, options: CodecOptions) -> Presence:
    return Presence.fit(statistics.capped())
