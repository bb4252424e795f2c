"""Stand-ins that follow their row: a name its sex and country, and a postal code or a phone its city."""

from typing import Annotated

from pydantic import Field

from tablekin.columns.fakers.following.calls import Phone
from tablekin.columns.fakers.following.persons import Courtesy, Localized, Sexes
from tablekin.columns.fakers.following.places import Continent, Nation, PostalCode, Region, Town
from tablekin.columns.fakers.following.traits import SPOT, Row, Trait

AnyFollower = Annotated[
    Localized | Courtesy | Sexes | Town | Region | Nation | Continent | PostalCode | Phone, Field(discriminator="form")
]

__all__ = ["SPOT", "AnyFollower", "Row", "Trait"]
