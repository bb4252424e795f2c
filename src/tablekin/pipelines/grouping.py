"""Kedro gives a node a flat list of inputs, so one for the whole database gets its tables' datasets end to end."""

from collections.abc import Sequence
from typing import Any


def by_table(names: Sequence[str], *values: Any) -> list[dict[str, Any]]:
    """Runs of one value per table become dictionaries by table name."""
    starts = range(0, len(values), len(names))
    return [dict(zip(names, values[start : start + len(names)], strict=True)) for start in starts]
