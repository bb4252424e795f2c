"""Labels. The rare ones give way to common ones, or to invented ones where they are many."""

from tablekin.columns.codecs import Category
from tablekin.columns.fakers import fit_labels as fit_standin
from tablekin.columns.kinds import CodecOptions
from tablekin.privacy import Statistics

__all__ = ["fit_codec", "fit_standin"]


def fit_codec(statistics: Statistics, options: CodecOptions) -> Category:
    return Category.fit(statistics)
