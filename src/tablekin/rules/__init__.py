"""Rules that rows obey: declared in SQL, or discovered in the data."""

from tablekin.rules.judging import count_violations

__all__ = ["count_violations"]
