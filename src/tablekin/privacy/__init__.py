"""The gate between real rows and all that is stored or shown."""

from pydantic import Field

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


class PrivacySettings(Record):
    """What is hidden, and what takes its place."""

    min_subjects: int = Field(5, ge=1, description="A value held by fewer subjects is not kept; 1 keeps every value.")
    locale: str = Field("en_US", description="The Faker locale of made-up personal data.")
