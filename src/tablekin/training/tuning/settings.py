"""How many trials there are, and what they may vary."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, model_validator

from tablekin.record import Record


class Range(Record):
    """An interval that is sampled log-uniformly, in whole numbers if both ends are whole."""

    low: int | PositiveFloat = Field(gt=0)
    high: int | PositiveFloat

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`")
        return self


Space = dict[str, Range | Annotated[tuple[Any, ...], Field(min_length=1)]]


class TuningSettings(Record):
    """The settings of a search."""

    trials: int = Field(12, ge=2, description="The first has the given settings.")
    space: Space = Field({}, description="Choices or a range for some `training` settings; by default the engine's.")
    tables: tuple[str, ...] = Field((), description="Those that a trial trains; by default all.")
