"""The gate between real rows and all that is stored or shown."""

from typing import Self

from pydantic import Field, model_validator

from tablekin.privacy.examples import MOST, ExampleStatistics
from tablekin.privacy.placeholders import Extent
from tablekin.privacy.statistics import Statistics
from tablekin.privacy.thresholds import FEW
from tablekin.privacy.values import ArrowRowWise, ValueStatistics
from tablekin.record import Record

__all__ = [
    "FEW",
    "MOST",
    "ArrowRowWise",
    "ExampleStatistics",
    "Extent",
    "PrivacySettings",
    "Statistics",
    "ValueStatistics",
]

DELTA = 1e-5


class PrivacySettings(Record):
    """What is hidden, and what takes its place."""

    min_subjects: int = Field(5, ge=1, description="A value held by fewer subjects is not kept; 1 keeps every value.")
    locale: str = Field("en_US", description="The Faker locale of made-up personal data.")
    epsilon: float | None = Field(None, ge=0.01, le=1000, description="Turns differential privacy on.")
    delta: float = Field(DELTA, ge=1e-12, le=0.01, description="The chance that the bound of `epsilon` fails.")
    owners: dict[str, str] = Field({}, description="By table, the column of the link that alone says whose a row is.")

    @model_validator(mode="after")
    def _has_an_epsilon(self) -> Self:
        if self.epsilon is None and (self.delta != DELTA or self.owners):
            raise ValueError("`delta` and `owners` are for differential privacy, so give `epsilon` too")
        return self
