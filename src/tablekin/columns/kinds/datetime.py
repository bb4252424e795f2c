"""Dates and timestamps, by the calendar. A time of day is a number of seconds."""

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import AnyCodec, Calendar, Number
from tablekin.columns.codecs.bins import Bins
from tablekin.columns.codecs.calendar import LAST_MOMENT, moment_grid
from tablekin.columns.kinds import CodecOptions, numerical
from tablekin.privacy import Statistics
from tablekin.tables.dates import FIRST_MOMENT, YEAR


def fit_codec(statistics: Statistics, options: CodecOptions) -> AnyCodec:
    if options.type and pa.types.is_time(options.type):
        return numerical.fit_codec(statistics, options)
    statistics = statistics.without_lone_values().capped()
    if (present := statistics.present()).rows and not present.has_enough_subjects():
        first, last = present.range(YEAR)  # a calendar's digits would spell out their dates
        ends = max(first, FIRST_MOMENT), min(last, LAST_MOMENT)
        return Number(digits=(Bins.even(*ends, moment_grid(present), statistics.share(np.isnan)),))
    return Calendar.fit(statistics)
