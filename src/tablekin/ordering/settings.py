"""Settings of the ordering stage."""

from typing import Literal

from pydantic import Field

from tablekin.record import Record


class OrderingSettings(Record):
    order: Literal["importance", "file"] = "importance"
    sample_rows: int = Field(default=10_000, ge=10)
    near_duplicate: float = Field(default=0.95, gt=0, le=1)
    """Columns at least this strongly associated are generated one after the other."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
