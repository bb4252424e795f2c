"""Finds labels that each family has exactly once, as a team has one owner. Each column costs a few sorts."""

from collections.abc import Iterator

import numpy as np

from tablekin.expressions.ast import Constant, Term, balanced, call
from tablekin.expressions.rules.rule import Budget
from tablekin.planning.plan import Link
from tablekin.planning.rules.discovery.survey import EVIDENCE, Survey, Variable
from tablekin.tables.frames import FAMILY_SIZE, POSITION
from tablekin.tables.subsample import pieces, sum_by_parent

MAX_LABELS = 4
TOLERANCE = 0.1  # between the numbers of a label's rows and of families, in a subsample


def find_singletons(survey: Survey) -> Iterator[Budget]:
    """Each label may be spent once, and all of them must be. Their sum tells a row how many are still due."""
    if not (owner := survey.part.owner) or owner.high == 1:
        return
    labelled = [each for each in survey.targets if each.is_category or len(each.shares) == 2]
    for column in (each for each in labelled if each.column not in {*survey.ruled, *survey.inputs}):
        if labels := _singletons(survey, column, owner):
            text, tests = f"{column.name} MARKS ONE ROW IN EACH FAMILY", [call("is", column.term, at) for at in labels]
            due = call("-", 0, call("least", len(labels), owner.count))
            yield from (_budget(text, owner, test, Constant(value=1), 0) for test in tests)
            yield _budget(text, owner, call("-", 0, balanced("+", tests)), due, -1)


def _singletons(survey: Survey, column: Variable, owner: Link) -> list[float]:
    whole = survey.whole
    values, sizes = column.term(whole), whole[FAMILY_SIZE][whole[POSITION] == 0]
    frequent = survey.statistics(values).frequent()
    share = len(sizes) / len(whole)
    by_chance = 1 - sizes * share * (1 - share) ** (sizes - 1)  # that a family has the label no or several times
    likely = frequent.values[np.abs(frequent.rows - len(sizes)) <= TOLERANCE * len(sizes)]
    if by_chance.sum() < EVIDENCE or len(likely) > MAX_LABELS:
        return []
    labels = [float(label) for label in likely if _is_once(survey, call("is", column.term, float(label)), owner)]
    has_others = len(frequent.values) > len(labels) or np.isnan(values).any()  # or a further row would find no value
    return labels if has_others or owner.high == len(labels) else []


def _is_once(survey: Survey, test: Term, owner: Link) -> bool:
    frames, name = survey.whole.frames, survey.part.name
    rows, marked = (
        sum_by_parent(len(frames[owner.parent]), ((view[owner.name], term(view)) for view in pieces(frames, name)))
        for term in (Constant(value=1), test)
    )
    return bool((marked == rows.clip(max=1)).all())


def _budget(text: str, owner: Link, term: Term, limit: Term, least: float) -> Budget:
    return Budget(text=text, path=(owner.name,), term=term, limit=limit, strict=False, least=least, usual=0)
