"""Phone numbers of the row's country and city, which reach nobody."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.following.places import fill
from tablekin.columns.fakers.following.traits import Follower, Row, Traits
from tablekin.columns.fakers.gazetteer import City, Country
from tablekin.columns.fakers.phones import RESERVED, Layout


class Phone(Follower):
    """A maker of the numbers that a country keeps for fiction, or else of ones whose local part starts with 0."""

    form: Literal["phone"] = "phone"
    layouts: dict[str, tuple[Layout, ...]]  # by country: those that enough subjects have, the commonest first
    is_international: bool
    is_compact: bool

    def make(self, row: Row) -> pa.Array:
        def make(layouts: tuple[str, ...], ordinals: np.ndarray) -> pa.Array:
            return fill(list(layouts), ordinals, row.column_seed)

        return row.made(self._layouts, make)

    def _layouts(self, traits: Traits) -> tuple[str, ...] | None:
        country = self.country(traits)
        if not country or not country.calling_code:
            return None
        numbers = {number for city in self.nearest_cities(traits) for number in _numbers(country, city)}
        return tuple(sorted(self._written(country, *number) for number in numbers))

    def _written(self, country: Country, area: str, local: str) -> str:
        for layout in self.layouts.get(country.code, ()):
            is_theirs = layout.country == country.calling_code
            is_alike = not layout.country and re.sub(r"\D", "", layout.prefix) == country.trunk
            if (is_theirs or is_alike) and layout.rest.count("#") == len(area + local):
                digits = iter(area + local)
                rest = "".join(next(digits) if each == "#" else each for each in layout.rest)
                return layout.prefix + rest + layout.extension
        start = f"+{country.calling_code} " if self.is_international else country.trunk + " " * (country.trunk > "0")
        if self.is_compact:
            return start.strip() + area + local
        if country.calling_code == "1" and not self.is_international:
            return f"({area}) {local[:3]}-{local[3:]}"
        groups = (
            re.findall("..", local) if country.code == "FR" else [local[:-4], local[-4:]] if len(local) > 6 else [local]
        )
        return " ".join([start + area, *groups])


def _numbers(country: Country, city: City) -> list[tuple[str, str]]:
    """Area codes, each with a layout of the local part. A city that has no reserved range gets a mobile one."""
    area = city.area_code
    if country.calling_code == "1":
        return [(area, "55501##")]
    reserved = [each.replace("N", "5") for each in RESERVED.get(country.calling_code, "").split()]
    if not reserved:
        return [(area, "0".ljust(country.digits - len(area), "#"))]
    if own := [(area, each.removeprefix(area)) for each in reserved if each.startswith(area)]:
        return own
    areas = tuple(each.area_code for each in country.cities)
    return [(each[:-7], each[-7:]) for each in reserved if not each.startswith(areas)][:1] or [("", reserved[0])]
