"""Dates and timestamps, by the calendar. A time of day is a number of seconds."""

import pyarrow as pa

from tablekin.columns.codecs import AnyCodec, Calendar
from tablekin.columns.kinds import CodecOptions, numerical
from tablekin.privacy import Statistics


def fit_codec(statistics: Statistics, options: CodecOptions) -> AnyCodec:
    if options.type and pa.types.is_time(options.type):
        return numerical.fit_codec(statistics, options)
    return Calendar.fit(statistics.capped())
