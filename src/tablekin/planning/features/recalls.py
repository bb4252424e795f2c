"""What a row recalls of its family: the values that came before, which may then come never, often or always again.

A permutation test on a sample finds the columns whose repeats are not chance, at a cost of columns * sample * 32.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.columns.codecs.bins import MAX_POINTS
from tablekin.expressions.ast import Cell
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part, Point, Step, Unique
from tablekin.seeds import generator
from tablekin.tables.frames import PLACE, View, fingerprints
from tablekin.tables.subsample import subsample

MAX_RECALLS = 8  # of one part
MIN_GAP = 0.02  # of the rows, between the repeats and those of chance
MIN_REPEATS = 30  # by chance, where the rows have none
AVOIDED = 0.15  # a parent that returns less often than this, as a share of chance, is avoided


def with_recalls(part: Part, sample: View) -> Part:
    sample = sample.take(np.flatnonzero(sample[PLACE] > 0))
    if part.engine != "rows" or not len(sample):
        return part
    rated = sorted(_candidates(part, sample), reverse=True)[:MAX_RECALLS]
    steps: list[Step] = []
    for step in part.steps:
        if isinstance(step, Point) and part.link(step.column).role == "pointer":
            step = step.model_copy(update={"avoids_repeats": _is_avoided(step.column, sample)})
        elif isinstance(step, Draw):
            step = step.model_copy(update={"recalls": tuple(same for _, name, same in rated if name == step.column)})
            keys = _keys_under_pointers(step, steps, part, subsample(sample.frames, part.name))
            step = step.model_copy(update={"constraints": (*step.constraints, *keys)})
        steps.append(step)
    return part.model_copy(update={"steps": tuple(steps)})


def _candidates(part: Part, sample: View) -> Iterator[tuple[float, str, tuple[str, ...]]]:
    """The evidence for each column, over its whole family and over the rows that are tied in the sort column."""
    tied: tuple[str, ...] = ()
    for step in part.steps:
        if isinstance(step, Draw) and (step.when or not step.given) and _has_few_values(step.column, part, sample):
            for same in dict.fromkeys([(), tied]):
                repeats, by_chance = _repeats(step.column, same, sample)
                gap = abs(repeats - by_chance)
                if gap > MIN_GAP * len(sample) + 3 * np.sqrt(repeats + by_chance):
                    yield gap / np.sqrt(repeats + by_chance), step.column, same
        tied = (step.column,) if (step.column,) == part.sort_by[:1] else tied


def _keys_under_pointers(step: Draw, before: list[Step], part: Part, view: View) -> Iterator[Unique]:
    """A further parent's children lie in many families, so what never repeats among them is kept as a key."""
    kind = part.columns[step.column].kind if step.column in part.columns else None
    if (
        kind not in (Kind.NUMERICAL, Kind.CATEGORICAL)
        or step.given
        or any(isinstance(each, Unique) for each in step.constraints)
    ):
        return
    for link in (part.link(each.column) for each in before if isinstance(each, Point)):
        rows = view.take(np.flatnonzero(~np.isnan(view[link.name] + view[step.column])))
        values = rows[step.column], generator(0, "chance").permutation(rows[step.column])
        repeats, by_chance = (
            len(rows) - len(np.unique(fingerprints([rows[link.name], each], len(rows)))) for each in values
        )
        if link.role == "pointer" and not repeats and by_chance > max(MIN_GAP * len(rows), MIN_REPEATS):
            yield Unique(
                key=[Cell(column=link.name), Cell(column=step.column)],
                text=f"UNIQUE ({', '.join(link.columns)}, {step.column})",
            )


def _has_few_values(name: str, part: Part, sample: View) -> bool:
    """Whether a code of its first digit tends to stand for one value."""
    if name not in part.columns or name in part.sort_by[:1]:
        return name in part.parents
    kind = part.columns[name].kind
    return kind.is_nominal or (kind.is_learned and len(np.unique(sample[name])) <= MAX_POINTS)


def _repeats(column: str, same: tuple[str, ...], sample: View) -> tuple[int, int]:
    """How many rows have a value that they recall, and how many would with another row's value."""
    earlier, values = sample.recalled(same), sample[column]
    recalled = np.where(earlier < 0, np.nan, sample.frame.numbers[column][earlier])
    repeats, by_chance = (int((recalled == each[:, None]).any(1).sum()) for each in (values, values[::-1]))
    return repeats, by_chance


def _is_avoided(link: str, sample: View) -> bool:
    repeats, by_chance = _repeats(link, (), sample)
    return repeats + 3 < AVOIDED * by_chance
