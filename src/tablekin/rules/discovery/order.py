"""Order between two quantities, in a row or against its parents: `H <= AB`."""

from collections.abc import Iterator

import numpy as np

from tablekin.rules.discovery.survey import Survey, Variable, shuffled
from tablekin.rules.rule import Condition
from tablekin.terms import call

SCREENED_ROWS = (64, 1000)
MAX_PER_SIDE = 4


def find_orders(survey: Survey) -> Iterator[Condition]:
    outside = [variable for variable in survey.outside if variable.is_quantity]
    own = [each for each in survey.own if each.is_quantity and each.column not in survey.summed]
    for kind in ("numerical", "datetime"):
        years = [
            survey.derived("year", each, kind) for each in outside if (each.kind, kind) == ("datetime", "numerical")
        ]
        variables = [*years, *(variable for variable in outside + own if variable.kind == kind)]
        values = np.array([variable.values[: SCREENED_ROWS[-1]] for variable in variables])
        for place, later in enumerate(variables):
            if later.column:
                for sign, relation in ((1, "<"), (-1, ">")):
                    candidates = _screen(sign * values[place], sign * values[:place], survey)
                    yield from _tightest(survey, later, relation, [variables[index] for index in candidates])


def _screen(lower: np.ndarray, uppers: np.ndarray, survey: Survey) -> np.ndarray:
    """The rows of `uppers` that are never below `lower`, though often below a stranger's; the closest first."""
    left = np.flatnonzero(~(uppers[:, : SCREENED_ROWS[0]] < lower[: SCREENED_ROWS[0]]).any(1))
    left = left[~(uppers[left] < lower).any(1)]
    known = ~np.isnan(uppers[left] + lower)
    by_chance = ((uppers[left] < shuffled(lower)) & known & shuffled(known)).sum(1) / (known.sum(1) + 1)
    order = np.argsort(-by_chance, kind="stable")
    return np.array([left[index] for index in order if survey.is_evident(by_chance[index])], int)


def _tightest(survey: Survey, column: Variable, relation: str, candidates: list[Variable]) -> Iterator[Condition]:
    """A limit that follows from a tighter one is left out: the tighter one is drawn earlier, and obeys it."""
    found: list[Variable] = []
    for other in candidates[: 3 * MAX_PER_SIDE]:
        implied = (
            not np.isnan(tighter.values).any()
            and bool(tighter.column)
            and survey.always(call(relation + "=", tighter.term, other.term))
            for tighter in found
        )
        if len(found) == MAX_PER_SIDE or any(implied):
            continue
        for sign in (relation, relation + "="):
            if survey.always(holds := call(sign, column.term, other.term)):
                found.append(other)
                yield Condition(text=f"{column.name} {sign} {other.name}", holds=holds)
                break
