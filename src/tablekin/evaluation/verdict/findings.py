"""What the findings of every topic are made with."""

from collections.abc import Sequence
from typing import NamedTuple

from tablekin.evaluation.scores import Area, ExampleRows, Finding, Level


class Ranked(NamedTuple):
    """A finding, with its kind of cause and how bad it is, from 0 to about 1."""

    cause: str
    size: float
    finding: Finding


def found(
    cause: str,
    size: float,
    area: Area,
    level: Level,
    where: str,
    problem: str,
    advice: str,
    examples: ExampleRows | None = None,
    in_the_data: bool = True,
) -> Ranked:
    """A failure of validity or privacy stops delivery, unless it is in the model and not `in_the_data`."""
    stops = level == "fail" and area in ("validity", "privacy") and in_the_data
    finding = Finding(
        area=area, level=level, where=where, problem=problem, advice=advice, examples=examples, stops_delivery=stops
    )
    return Ranked(cause, size, finding)


def level_of(figure: float, thresholds: tuple[float, float]) -> Level | None:
    """The thresholds are where a remark begins and where a failure does."""
    return "fail" if figure > thresholds[1] else "remark" if figure > thresholds[0] else None


def place(table: str, columns: Sequence[str]) -> str:
    if len(columns) <= 1:
        return ".".join([table, *columns])
    return f"{table} ({', '.join(columns[:4])}{', …' if len(columns) > 4 else ''})"
