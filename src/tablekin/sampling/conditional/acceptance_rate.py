"""Estimates the acceptance rate of rejection sampling, for the error that says that too few rows were found."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tablekin.errors import TablekinError
from tablekin.planning.plan import Part
from tablekin.sampling.conditional.resample_to_weights import WeightResampler


@dataclass
class AcceptanceRate:
    """The numbers of rows that were tested and that passed, by table and stage."""

    tested: dict[tuple[str, bool], float] = field(default_factory=dict)
    passed: dict[tuple[str, bool], float] = field(default_factory=dict)

    def add(self, key: tuple[str, bool], tested: float, passed: float) -> None:
        self.tested[key], self.passed[key] = self.tested.get(key, 0) + tested, self.passed.get(key, 0) + passed

    def __str__(self) -> str:
        """A test that no row passed has, with 95% confidence, a chance under 3 / tested (rule of three)."""
        chances = [self.passed[key] / tested or min(3 / tested, 1) for key, tested in self.tested.items() if tested]
        return f"{'' if all(self.passed.values()) else 'under '}{math.prod(chances):.2g}"


def too_few_rows(
    unit: Part, aims: str, acceptance: AcceptanceRate, resamplers: Iterable[WeightResampler], possible: int
) -> TablekinError:
    """`possible` is about how many rows of the unit could be had."""
    chance = str(acceptance)
    for resampler in (each for each in resamplers if each.histogram and each.natural.any()):
        share = _scarcest_share(resampler)
        chance = (
            f"{chance}, and that of the scarcest bin {share}" if acceptance.tested else f"{share} for the scarcest bin"
        )
    remedy = (
        f"About {possible:,} {unit.label} of {unit.table!r} can be had: ask for fewer, raise "
        "`sampling.spare_rows`, or put the column first when fitting, with `ordering.first`."
    )
    return TablekinError(
        f"Too few rows meet {aims}: the estimated probability is {chance}. "
        + (remedy if possible else "None was drawn. Check the values, or ask for less.")
    )


def _scarcest_share(resampler: WeightResampler) -> str:
    found = resampler.natural / resampler.natural.sum()
    scarcest = found[np.argmax(resampler.shares / found.clip(1e-12))]
    return f"{scarcest:.2g}" if scarcest else f"under {min(3 / resampler.seen, 1):.2g}"
