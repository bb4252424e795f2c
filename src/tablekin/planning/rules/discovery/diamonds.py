"""Finds lookup rows that always share an ancestor with their row: a student sits the exams of their own course.

Each pair of paths costs a comparison of the sample, and one that passes a pass over all rows. A pointer keeps its
diamonds by its scope.
"""

from collections.abc import Iterator

from tablekin.expressions.ast import Cell, call
from tablekin.expressions.rules.rule import Condition
from tablekin.planning.plan import part_at
from tablekin.planning.rules.discovery.survey import Survey, shuffled
from tablekin.planning.structure.link_paths import Path, meeting_paths
from tablekin.tables.frames import ROW
from tablekin.tables.name_words import quoted


def find_diamonds(survey: Survey) -> Iterator[Condition]:
    part, found = survey.part, set[frozenset[Path]]()
    for link in part.links_as("lookup"):
        others = {each.name for each in part.links_as("owner", "lookup", "pointer")} - {link.name}
        for up, across in meeting_paths(link, others, part, survey.parts):
            paths = (link.name, *across), up
            if frozenset(paths) in found or frozenset(path[:-1] for path in paths) in found:
                found.add(frozenset(paths))  # it follows from a nearer ancestor
            elif across and _always_meet(survey, *paths):
                found.add(frozenset(paths))
                holds = call("=", *(Cell(column=ROW, path=path) for path in paths))
                yield Condition(text=" = ".join(_name(survey, path) for path in paths), holds=holds)


def _always_meet(survey: Survey, *paths: Path) -> bool:
    first, second = (Cell(column=ROW, path=path) for path in paths)
    apart_by_chance = (abs(first(survey.sample) - shuffled(second(survey.sample))) > 0).mean()
    return survey.is_evident(apart_by_chance) and survey.always(call("=", first, second))


def _name(survey: Survey, path: Path) -> str:
    """The last link's columns, behind the table that has them."""
    holder = part_at(survey.parts, survey.part, path[:-1])
    table = f"{quoted(holder.table)}." * (holder.table != survey.part.table)
    return ", ".join(table + quoted(column) for column in holder.link(path[-1]).columns)
