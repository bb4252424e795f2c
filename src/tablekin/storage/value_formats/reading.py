"""What the readers of all types take and give."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from tablekin.record import Record
from tablekin.storage.value_formats.centuries import Tense


@dataclass(frozen=True)
class Conventions:
    """The habits of whoever wrote a table, as far as they are known. None is unknown."""

    day_first: bool | None = None
    decimal_mark: str | None = None
    latest_date: dt.date | None = None
    tense: Tense | None = None


@dataclass(frozen=True)
class Reading:
    """The typed values of some texts, with the style that spells them again and the conventions that they prove."""

    values: pa.Array
    style: Record
    proves: Conventions = Conventions()


class AmbiguousError(Exception):
    """The text can be read in two ways. The message says which, and the setting that decides."""


# Takes distinct texts, the known conventions, and whether the kind is declared. Gives None unless it reads them all.
Reader = Callable[[pa.Array, Conventions, bool], Reading | None]
