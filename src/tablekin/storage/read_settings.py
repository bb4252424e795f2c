"""What decides how a source is read, where the source itself does not say."""

import datetime as dt
from typing import Literal

from pydantic import Field, NonNegativeInt

from tablekin.record import Record


class ReadSettings(Record):
    """The `read.` parameters."""

    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February, where no value says.")
    latest_date: dt.date | None = Field(None, description="The last day that a two-digit year may stand for.")
    decimal_mark: Literal[".", ","] | None = Field(None, description="What 1.234 and 1,234 mean, where no value says.")
    missing_values: tuple[str, ...] = Field((), description="More words that mean 'missing', in every text column.")
    encoding: str | None = Field(None, description="Of text files that have no byte-order mark and are not UTF-8.")
    delimiter: str | None = Field(None, min_length=1, max_length=1, description="Between the cells of a text file.")
    header_row: NonNegativeInt | dict[str, NonNegativeInt] | None = Field(
        None, description="The row of column names, from 1; 0 when there is none. For all tables, or by table."
    )
    strict: bool = Field(False, description="No row decides how another is read. On with `privacy.epsilon`.")
    max_columns: int = Field(20_000, gt=0)
    max_cell_bytes: int = Field(16 * 2**20, gt=0)
    max_expansion: int = Field(250, gt=0, description="How many times its size a large compressed file may unpack to.")
