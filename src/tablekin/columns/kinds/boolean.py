"""Truth values: a category of two, with none invented."""

from tablekin.columns.codecs import Category
from tablekin.columns.kinds import CodecOptions
from tablekin.privacy import Statistics


def fit_codec(statistics: Statistics, options: CodecOptions) -> Category:
    return Category.fit(statistics, choices=2)
