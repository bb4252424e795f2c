"""What follows from a family's earlier rows: regular steps, running totals, and values that come again."""

from collections.abc import Iterator

import numpy as np

from tablekin import dates
from tablekin.codecs.bins import MAX_POINTS, POINT_SHARE
from tablekin.frames import PLACE, ROW
from tablekin.rules.discovery.dependencies import lookup
from tablekin.rules.discovery.survey import EVIDENCE, Survey, Variable, quoted, shuffled
from tablekin.rules.rule import Formula
from tablekin.terms import Term, call, previous

MANY_ROWS = 0.3
MAX_COLUMNS = 12
MAX_REPEATS = 10
MIN_REPEATS, MIN_REPEAT_SHARE = 0.015, 0.003  # of the rows, for the first way of repeating and for each further one


def find_steps(survey: Survey) -> Iterator[Formula]:
    part = survey.part
    keyed = {name for key in (*part.unique_keys, part.sort_by) for name in key}
    linked = {name for link in part.links for name in link.columns}
    for column in (each for each in survey.free if each.is_quantity and each.column not in linked):
        if not part.owner:
            yield from _one_grid(survey, column) if column.column in keyed else ()
        elif part.ordered and not (found := list(_counter(survey, column))):
            yield from _family_grid(survey, column)
        elif part.ordered:
            yield from found


def _one_grid(survey: Survey, column: Variable) -> Iterator[Formula]:
    """A table that is one series, with a row for each step."""
    values = np.sort(column.term(survey.whole))
    if len(values) <= EVIDENCE or np.isnan(values).any() or values[0] == values[1]:
        return
    gap, months = float(values[1] - values[0]), float(np.diff(dates.months(values[:2]))[0])
    steps = [(call("+", float(values[0]), call("*", ROW, gap)), _span(gap, column))]
    if column.kind == "datetime":
        steps.append((call("add months", float(values[0]), call("*", ROW, months)), f"{months:g} months"))
    for term, text in steps:
        if np.array_equal(term(survey.whole), values):
            yield Formula(text=f"{column.name} STEPS BY {text}", column=str(column.column), value=term)
            return


def _family_grid(survey: Survey, column: Variable) -> Iterator[Formula]:
    before = previous(str(column.column))
    earlier = before(survey.sample)
    if (known := ~np.isnan(earlier + column.values)).sum() < EVIDENCE:
        return
    gap = _commonest((column.values - earlier)[known].round(6))
    steps: list[tuple[Term, str]] = [(call("+", before, gap), _span(gap, column))]
    if column.kind == "datetime" and (
        months := _commonest((dates.months(column.values) - dates.months(earlier))[known])
    ):
        steps.append((call("add months", before, months), f"{months:g} months"))
    term, text = max(steps, key=lambda step: (step[0](survey.sample) == column.values).sum())
    hits, by_chance = (
        np.mean((term(survey.sample) == values)[known]) for values in (column.values, shuffled(column.values))
    )
    text = f"{column.name} STEPS BY {text}" if gap else f"{column.name} NEVER CHANGES"
    rule = Formula(text=text, column=str(column.column), value=term, when=call("known", before))
    if (
        survey.always(call("or", call("not", rule.when), call("is", column.term, term)))
        and (1 - by_chance) * known.sum() >= EVIDENCE
    ):
        yield rule
    elif (
        gap and hits > MANY_ROWS + by_chance and len(column.shares) > MAX_POINTS
    ):  # fewer values are points near a reference
        yield Formula(text=f"OFTEN {rule.text}", column=rule.column, value=term, always=False)


def _counter(survey: Survey, column: Variable) -> Iterator[Formula]:
    """A running number among the rows that share the rest of a key: a season's first, second and third stint."""
    assert survey.part.owner and column.column
    for key in (key for key in survey.part.unique_keys if column.column in key):
        same = tuple(name for name in key if name != column.column and name not in survey.part.owner.columns)
        term = call("coalesce", call("+", previous(column.column, same), 1), _commonest(column.values))
        if same and survey.is_evident(1 - column.shares.max()) and survey.always(call("is", column.term, term)):
            yield Formula(
                text=f"{column.name} COUNTS WITHIN {', '.join(map(quoted, same))}", column=column.column, value=term
            )
            return


def find_running_totals(survey: Survey) -> Iterator[Formula]:
    numbers = [each for each in survey.own if each.kind == "numerical"][:MAX_COLUMNS]
    for total in (each for each in survey.targets if each in numbers and survey.part.ordered):
        before = previous(str(total.column))
        change = call("-", total.term, before)(survey.sample)
        for amount in (each for each in survey.inputs_for(total) if each in numbers):
            telling = np.abs(amount.values) > 0 * change
            hits, by_chance = (
                (np.abs(change) == np.abs(values))[telling].sum() for values in (amount.values, shuffled(amount.values))
            )
            if hits >= max(MANY_ROWS * telling.sum(), EVIDENCE) and by_chance < 0.1 * hits:
                yield from _running_total(survey, total, amount)
                break


def _running_total(survey: Survey, total: Variable, amount: Variable) -> Iterator[Formula]:
    column, whole = str(total.column), survey.whole
    before, text = previous(column), f"{total.name} MOVES BY {amount.name}"
    signs = call("/", call("-", total.term, before), amount.term)(whole).round(6)
    moved = np.flatnonzero(np.abs(signs) == 1)
    so_far = call("coalesce", before, 0)
    terms = [
        call(operator, so_far, amount.term) for operator, sign in (("+", 1), ("-", -1)) if (signs == sign).mean() > 0.01
    ]
    for cause in (each for each in survey.inputs_for(total) if each.is_category and len(terms) > 1):
        sign = lookup([cause.term], whole.take(moved), signs[moved], survey.subjects[moved], survey.part.min_subjects)
        if (sign(whole) == signs)[moved].mean() > 0.98:
            terms, text = [call("+", so_far, call("*", sign, amount.term))], f"{text}, SIGNED BY {cause.name}"
            break
    if len(terms) == 1 and survey.always(
        call("or", call("not", call("known", before)), call("is", total.term, terms[0]))
    ):
        starts_at_zero = survey.always(call("is", total.term, terms[0]))
        when = call("and", call("known", terms[0]), 1 if starts_at_zero else call("known", before))
        yield Formula(text=text, column=column, value=terms[0], when=when)
    else:
        yield from (Formula(text=f"OFTEN {text}", column=column, value=term, always=False) for term in terms)


def find_repeats(survey: Survey) -> Iterator[Formula]:
    """An exact value that a family has had before, such as a monthly rent, perhaps in a row of the same kind."""
    if not survey.sample[PLACE].any():
        return
    varied = [
        each
        for each in survey.targets
        if len(each.shares) > MAX_POINTS and each.kind in ("numerical", "id", "pii", "text")
    ]
    for column in [each for each in varied if each.column not in survey.inputs][:MAX_COLUMNS]:
        name = str(column.column)
        kinds = [each.column for each in survey.inputs_for(column) if each.column and each.is_category][:3]
        alike = dict.fromkeys([(), *((kind,) for kind in kinds), tuple(kinds)])
        left = (column.shares[column.levels] < POINT_SHARE) | (column.kind != "numerical")
        hits = {
            cell: cell(survey.sample) == column.values
            for same in alike
            for nth in range(1, 6)
            if (cell := previous(name, same, nth))
        }
        by_chance = (shuffled(column.values) == column.values)[left].sum()
        for share in (MIN_REPEATS, *[MIN_REPEAT_SHARE] * (MAX_REPEATS - 1)):
            best = max(hits, key=lambda cell: (hits[cell] & left).sum())
            if (hits[best] & left).sum() < max(share * len(left), EVIDENCE) + 3 * by_chance:
                break
            left &= ~hits[best]
            yield Formula(text=f"OFTEN {column.name} REPEATS", column=name, value=best, always=False)


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _span(gap: float, column: Variable) -> str:
    if column.kind != "datetime":
        return f"{gap:g}"
    return f"{gap:g} seconds" if gap % dates.DAY else f"{gap / dates.DAY:g} days"
