"""Numbers and durations: in bins, or digit by digit."""

from tablekin.columns.codecs import AnyCodec, Number, fit_written
from tablekin.columns.kinds import CodecOptions
from tablekin.privacy import Statistics


def fit_codec(statistics: Statistics, options: CodecOptions) -> AnyCodec:
    statistics = statistics.without_lone_values().capped()
    if options.digits and statistics.present().has_enough_subjects():  # or the digits would spell out their values
        return fit_written(statistics, options.digits)
    return Number.fit(statistics)
