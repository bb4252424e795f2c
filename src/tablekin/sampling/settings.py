"""The `sampling` parameters."""

from datetime import date
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from tablekin.planning.weighting.settings import Weighting
from tablekin.record import Record


class SamplingSettings(Record):
    """The size of a sample, what it is conditioned on, and how it is drawn."""

    scale: float = Field(1.0, gt=0, allow_inf_nan=False, description="The size of the output, relative to the source.")
    rows: dict[str, NonNegativeInt] = Field({}, description="Exact sizes of tables; the tables that they own follow.")
    where: tuple[str, ...] = Field((), description="Conditions that the output meets, each as `TABLE: CONDITION`.")
    given: dict[str, str] = Field({}, description="For some tables, a file of the rows that they are to have.")
    add: dict[str, str] = Field({}, description="For some tables, a file of rows to have among the drawn ones.")
    until: date | None = Field(None, description="The day on which the latest activity is to end, or `today`.")
    weights: dict[str, Weighting] = Field({}, description="For some tables, how the output's rows are rebalanced.")
    spare_rows: PositiveInt = Field(5_000_000, description="What conditions and weights may draw and throw away.")
    shard_rows: PositiveInt | None = Field(None, description="Rows drawn at a time. Default: by the longest family.")
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("until", mode="before")
    @classmethod
    def _a_day(cls, given: Any) -> Any:
        try:
            return date.today() if given == "today" else given if given is None else date.fromisoformat(str(given)[:10])
        except ValueError:
            raise ValueError("Write a day such as 2031-06-30, or today") from None

    @field_validator("where", mode="before")
    @classmethod
    def _one_or_more(cls, conditions: Any) -> Any:
        if isinstance(conditions, dict):  # which is what YAML makes of `TABLE: CONDITION` without quotes
            return [f"{table}: {sql}" for table, sql in conditions.items()]
        if isinstance(conditions, list | tuple):
            return [text for each in conditions for text in cls._one_or_more(each)]
        return [conditions]
