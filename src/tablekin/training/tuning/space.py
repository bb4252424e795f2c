"""The settings that the trials try."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tablekin.errors import TablekinError
from tablekin.seeds import generator
from tablekin.training.tuning.settings import Range, Space, TuningSettings

SPACES: dict[str, Space] = {
    "rows": {"learning_rate": Range(low=0.004, high=0.05), "width": (32, 48, 64, 96, 128)},
    "seq2seq": {"learning_rate": Range(low=0.0005, high=0.01)},
}
DRAWS_FOR_A_TRIAL = 20

Choice = dict[str, Any]  # values by their dotted name within `training`


def candidates(settings: TuningSettings, engines: Collection[str], seed: int) -> list[Choice]:
    """Different ones, of which the first changes nothing. A small space gives fewer than were asked for."""
    if not settings.space and len(engines) > 1:
        raise TablekinError("The tables have different engines. Name those of one as `tuning.tables`.")
    space, random = settings.space or SPACES[next(iter(engines))], generator(seed, "tuning")
    found: list[Choice] = [{}]
    for _ in range(DRAWS_FOR_A_TRIAL * settings.trials):
        choice = {name: _draw(values, random) for name, values in space.items()}
        if choice not in found and len(found) < settings.trials:
            found.append(choice)
    return found


def nested(choice: Mapping[str, Any]) -> dict[str, Any]:
    """With dotted names written out, as Kedro's parameter files need them."""
    document: dict[str, Any] = {}
    for name, value in choice.items():
        *blocks, last = name.split(".")
        into = document
        for block in blocks:
            into = into.setdefault(block, {})
        into[last] = value
    return document


def _draw(values: Range | tuple[Any, ...], random: np.random.Generator) -> Any:
    if not isinstance(values, Range):
        return values[random.integers(len(values))]
    value = values.low * (values.high / values.low) ** random.random()
    is_whole = isinstance(values.low, int) and isinstance(values.high, int)
    return round(value) if is_whole else min(max(float(f"{value:.2g}"), values.low), values.high)
