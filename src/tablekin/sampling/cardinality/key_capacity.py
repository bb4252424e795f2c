"""In a key made of lookups and flags, the first value must leave room for the others."""

import math
from collections.abc import Iterator

import numpy as np

from tablekin.planning.plan import Part, Plan
from tablekin.sampling.cardinality.key_space import finite_keys
from tablekin.sampling.decoding.checks import Check
from tablekin.tables.frames import View, as_rows, occurrence


class Crowding(Check):
    def __init__(self, column: str, values: int, most: int) -> None:
        self.column, self.room = column, np.append(np.full(values, most), np.inf)  # missing is never full

    def admits(self, view: View) -> np.ndarray:
        return self.room[as_rows(view[self.column])] > 0

    def claim(self, view: View) -> np.ndarray:
        values = as_rows(view[self.column])
        won = occurrence(values) < self.room[values]
        np.subtract.at(self.room, values[won], 1)
        return won

    def release(self, view: View) -> None:
        np.add.at(self.room, as_rows(view[self.column]), 1)


def crowding_checks(part: Part, plan: Plan) -> Iterator[Crowding]:
    for key in finite_keys(part):
        sizes = {link.name: plan.parts[link.parent].rows for link in key.links}
        sizes |= {name: 2 for name in key.columns if not any(name in link.columns for link in key.links)}
        if len(sizes) > 1 and all(link.role == "lookup" for link in key.links):
            first = next(step.column for step in part.steps if step.column in sizes)
            yield Crowding(first, sizes.pop(first), math.prod(sizes.values()))
