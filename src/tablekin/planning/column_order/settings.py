"""Settings of the ordering stage."""

from typing import Any, Literal

from pydantic import Field, field_validator

from tablekin.record import Record


class OrderingSettings(Record):
    """The parameters under `ordering`."""

    order: Literal["importance", "file"] = "importance"
    sample_rows: int = Field(default=10_000, ge=10)
    near_duplicate: float = Field(default=0.95, gt=0, le=1)
    """Columns at least this strongly associated are generated one after the other."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    first: dict[str, tuple[str, ...]] = {}
    """By table, columns that come before all others, such as a prediction target."""

    @field_validator("first", mode="before")
    @classmethod
    def _one_or_more(cls, first: Any) -> Any:
        if not isinstance(first, dict):
            return first
        return {table: (names,) if isinstance(names, str) else names for table, names in first.items()}
