"""Finds order constraints between two quantities, in a row or against its parents: `H <= AB`.

All pairs are screened on 64 rows, and those that pass on 1,000. A limit that follows from a tighter one is left out, as
in a transitive reduction.
"""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from tablekin.columns.fakers.column import words_of
from tablekin.expressions.ast import Term, call
from tablekin.expressions.rules.rule import Condition
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.regular_steps import span_text
from tablekin.planning.rules.discovery.survey import Survey, Variable, shuffled
from tablekin.tables.dates import DAY

GLANCED_ROWS, SCREENED_ROWS = 64, 1000
MAX_PER_SIDE = 4
MIN_EXCLUDED = 0.1  # of the gaps to an unrelated row's limit, for a longest gap to be worth a rule
MOSTLY_APART = 0.1
ENDS = (("min", "max"), ("minimum", "maximum"), ("low", "high"), ("lower", "upper"), ("start", "end"), ("from", "to"))
LEEWAY = 2  # times the longest gap that enough subjects reach, where a few go further


def find_orders(survey: Survey) -> Iterator[Condition]:
    outside = [variable for variable in survey.outside if variable.is_quantity]
    own = [each for each in survey.own if each.is_quantity and each.column not in survey.summed]
    # Totals come last, so that no other rule is left out as following from one on them.
    own += [
        each for each in survey.own if each.kind == Kind.NUMERICAL and each.column in survey.summed - set(survey.inputs)
    ]
    for kind in (Kind.NUMERICAL, Kind.DATETIME):
        dated = [each for each in outside if each.kind == Kind.DATETIME and kind == Kind.NUMERICAL]
        years = [survey.derived("year", each, kind) for each in dated]
        yield from _orders(survey, [*years, *(each for each in outside + survey.beside + own if each.kind == kind)])


def _orders(survey: Survey, variables: list[Variable]) -> Iterator[Condition]:
    """Each drawn column against the variables before it."""
    starts = np.array([each.values for each in variables])
    ends = np.array([_end_of_day(each) for each in variables])
    negated = -starts
    for place, later in enumerate(variables):
        if not later.column:
            continue
        limits: dict[str, list[tuple[Variable, Condition]]] = {}
        for relation, lower, uppers in (("<", starts[place], ends[:place]), (">", -ends[place], negated[:place])):
            candidates = [variables[at] for at in _screen(lower, uppers, survey, later.needed_for_order)]
            pairs = ((each, (later, each) if relation == "<" else (each, later)) for each in variables[:place])
            candidates += [each for each, pair in pairs if each not in candidates and _are_ends(*pair)]
            limits[relation] = list(_tightest(survey, later, relation, candidates))
            yield from (rule for _, rule in limits[relation])
        if later.kind == Kind.DATETIME and later in survey.targets:
            # One side only, so that the column always has some value left.
            spans = [span for side, found in limits.items() if (span := _span(survey, later, side, found))]
            yield from (rule for _, rule in sorted(spans, key=lambda span: span[0])[:1])


def _end_of_day(variable: Variable) -> np.ndarray:
    return variable.values // DAY * DAY + (DAY - 1e-6) if variable.kind == Kind.DATETIME else variable.values


def _are_ends(low: Variable, high: Variable) -> bool:
    """Names such as `min_age` and `max_age` are evidence enough."""
    ours, theirs = (words_of(each.column or "") for each in (low, high))
    return len(ours) == len(theirs) and [pair for pair in zip(ours, theirs, strict=True) if len(set(pair)) > 1] in [
        [each] for each in ENDS
    ]


def _screen(lower: np.ndarray, uppers: np.ndarray, survey: Survey, needed: int) -> np.ndarray:
    """The rows of `uppers` that are never below `lower`, though often below another row's; the closest first."""
    present = np.flatnonzero(~np.isnan(lower))  # of a sparse column, the first rows would show nothing
    glanced, rows = present[:GLANCED_ROWS], present[:SCREENED_ROWS]
    left = np.flatnonzero(~(uppers[:, glanced] < lower[glanced]).any(1))
    uppers, share, lower = uppers[np.ix_(left, rows)], len(present) / len(lower), lower[rows]
    is_kept = ~(uppers < lower).any(1)
    left, by_chance = left[is_kept], (uppers[is_kept] < shuffled(lower)).sum(1) / (len(rows) + 1) * share
    order = np.argsort(-by_chance, kind="stable")
    return np.array([left[index] for index in order if survey.is_evident(by_chance[index], needed)], int)


def _tightest(
    survey: Survey, column: Variable, relation: str, candidates: list[Variable]
) -> Iterator[tuple[Variable, Condition]]:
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
        if column.column in survey.summed and (column.values == other.values).mean() > MOSTLY_APART:
            continue  # the children would have to hit the limit, and would overshoot it
        if survey.always(equal := call("=", column.term, other.term)):
            if relation == "<" and not {column.column, other.column} & survey.settled:  # or it is a copy already
                yield other, Condition(text=f"{column.name} = {other.name}", holds=equal)
            continue
        trials = [(column, relation, other), (column, relation + "=", other)]
        if column.kind == Kind.DATETIME and not (column.is_date and other.is_date):  # shipped on the day of the order
            left, right = (
                each if each.is_date else survey.derived("date", each, each.kind) for each in (column, other)
            )
            trials.append((left, relation + "=", right))
        for left, sign, right in trials:
            if survey.always(holds := call(sign, left.term, right.term)):
                found.append(other)
                yield other, Condition(text=f"{left.name} {sign} {right.name}", holds=holds)
                break


def _span(
    survey: Survey, column: Variable, relation: str, limits: list[tuple[Variable, Condition]]
) -> tuple[float, Condition] | None:
    """How far a time lies from the nearest of its limits at most: no parcel leaves a year after its order."""
    if not limits:
        return None
    terms: list[Term] = [call("date", other.term) if column.is_date else other.term for other, _ in limits]
    nearest = reduce(partial(call, "least" if relation == "<" else "greatest"), terms)
    gaps = np.abs(column.term(survey.whole) - nearest(survey.whole))
    if not (known := ~np.isnan(gaps)).any():
        return None
    _, most = survey.statistics(gaps).range()
    most *= LEEWAY if most < gaps[known].max() else 1
    unit = DAY if most > DAY or column.is_date else 60
    if not (most := float(np.ceil(most / unit) * unit)):
        return None
    holds = (
        call(">=", column.term, call("-", nearest, most))
        if relation == "<"
        else call("<=", column.term, call("+", nearest, most))
    )
    by_chance = np.abs(shuffled(column.values) - nearest(survey.sample)) > most
    if by_chance.mean() < MIN_EXCLUDED or not survey.is_evident(by_chance.mean()) or not survey.always(holds):
        return None
    side, names = "BEFORE" if relation == "<" else "AFTER", " OR ".join(other.name for other, _ in limits)
    return most, Condition(text=f"{column.name} IS AT MOST {span_text(most, column)} {side} {names}", holds=holds)
