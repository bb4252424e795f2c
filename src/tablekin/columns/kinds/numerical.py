"""Numbers and durations: in bins, or digit by digit."""

from tablekin.columns.codecs import Digits, Number, fit_written
from tablekin.columns.kinds import CodecOptions
from tablekin.privacy import Statistics


def fit_codec(statistics: Statistics, options: CodecOptions) -> Digits | Number:
    return fit_written(statistics.capped(), options.digits) if options.digits else Number.fit(statistics.capped())
