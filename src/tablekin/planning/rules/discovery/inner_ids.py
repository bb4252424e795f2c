"""Ids that have no table and group some rows of one family, as a visit's does among a patient's findings.

A row repeats a recent id of its family or gets a new one, and a repeated id brings the columns that it fixes. Each id
costs a sort of the rows, and each further column a comparison.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Cell, call, previous
from tablekin.expressions.rules.rule import Condition, Formula, Rule
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable
from tablekin.tables.frames import PLACE, POSITION, ROW, same_value

NEARLY_ALL = 0.98
RECENT_IDS = 3
MOST_IDS = 3


def find_inner_ids(survey: Survey) -> Iterator[Formula]:
    for each in _inner_ids(survey):
        name, text = str(each.column), f"{each.name} STAYS IN ITS FAMILY"
        for nth in range(1, RECENT_IDS + 1):
            recent = Cell(column=name, earlier=(), nth=nth, distinct=True)
            if (recent(survey.sample) == each.values).sum() >= (EVIDENCE if nth > 1 else 1):
                yield Formula(text=text, column=name, value=recent, always=False, confines=True)


def find_fixed_columns(survey: Survey) -> Iterator[Rule]:
    """A column that has to be drawn freely, such as the sort column, decides instead whether the id may repeat."""
    for group in _inner_ids(survey):
        name = str(group.column)
        is_repeat = call("and", call("known", name), call("known", previous(ROW, (name,))))
        repeats, targets = is_repeat(survey.sample) == 1, survey.targets
        news = ~repeats & (survey.sample[PLACE] > 0)
        for fixed in (each for each in survey.own if each.column not in (name, *survey.summed)):
            column, text = str(fixed.column), f"{group.name} FIXES {fixed.name}"
            before, changes = previous(column, (name,)), ~same_value(previous(column)(survey.sample), fixed.values)
            holds = call("or", call("not", is_repeat), call("is", column, before))
            if repeats.sum() * (changes[news].mean() if news.any() else 1) >= EVIDENCE and survey.always(holds):
                is_free = fixed in targets or column in survey.settled
                yield (
                    Formula(text=text, column=column, value=before, when=is_repeat)
                    if is_free
                    else Condition(text=text, holds=holds)
                )


def _inner_ids(survey: Survey) -> list[Variable]:
    """Those that repeat, and nearly always within one family."""
    if not survey.sample[PLACE].any():
        return []
    families, found = survey.whole[ROW] - survey.whole[POSITION], []
    for each in (each for each in survey.targets if each.kind == Kind.ID):
        known = ~np.isnan(values := each.term(survey.whole))
        _, firsts, groups = np.unique(values[known], return_index=True, return_inverse=True)
        repeats, strays = known.sum() - len(firsts), (families[known] != families[known][firsts][groups]).sum()
        found += [each] if repeats >= EVIDENCE and strays <= (1 - NEARLY_ALL) * repeats else []
    return found[:MOST_IDS]
