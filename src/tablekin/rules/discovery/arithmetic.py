"""Columns that are copied or computed from others, in every row or in most."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tablekin.dates import DAY, add_months
from tablekin.frames import same_value
from tablekin.rules.discovery.survey import EVIDENCE, Survey, Variable, shuffled
from tablekin.rules.rule import Condition, Formula, Rule
from tablekin.terms import Call, Constant, Term, call, needs

SCREENED_ROWS = 300
MAX_INPUTS = 10
MAX_FACTORS = 6  # inputs that are tried in longer formulas
MOST_ROWS = 0.5
MANY_COPIES = 0.2
MIN_LEVELS = 6  # a column with fewer values is left to the dependencies
TIME_UNITS = (1, 60, 3600, DAY)


class Expression(NamedTuple):
    term: Term
    text: str

    def combined(self, operator: str, other: "Expression | Variable | float") -> "Expression":
        if isinstance(other, float | int):
            return (
                self
                if other == 1 and operator in "*/"
                else Expression(call(operator, self.term, other), f"{self.text} {operator} {other:g}")
            )
        return Expression(
            call(operator, self.term, other.term),
            f"{self.text} {operator} {other.name if isinstance(other, Variable) else other.text}",
        )


def expression(variable: Variable) -> Expression:
    return Expression(variable.term, variable.name)


def formula_rules(survey: Survey, target: Variable, value: Expression) -> Iterator[Rule]:
    """The column is computed if the formula holds in all rows. Otherwise the network chooses where it does."""
    assert target.column
    text = f"{target.name} = {value.text}"
    if survey.always(call("is", target.term, value.term)) or _differs_only_in_ties(survey, target, value.term):
        yield Formula(text=text, column=target.column, value=value.term)
        if target.kind == "numerical" and " - " in value.text and survey.always(sign := call(">=", target.term, 0)):
            yield Condition(text=text, holds=sign)
    elif survey.always(equal := call("=", target.term, value.term)):
        yield Formula(text=text, column=target.column, value=value.term, always=False)
        yield Condition(text=text, holds=equal)
    else:
        yield Formula(text=f"OFTEN {text}", column=target.column, value=value.term, always=False)


def _differs_only_in_ties(survey: Survey, target: Variable, value: Term) -> bool:
    """Programs round an exact half up, to even, or as floating point has it."""
    if not isinstance(value, Call) or value.function != "round":
        return False
    error = call("abs", call("-", target.term, value.arguments[0]))
    is_tie = call("coalesce", call("<=", error, 0.5001 * 10.0**-target.grid.decimals), 0)
    return survey.always(call("or", call("is", target.term, value), is_tie))


def find_copies(survey: Survey) -> Iterator[Rule]:
    years = [
        survey.derived("year", each, "numerical") for each in survey.own + survey.outside if each.kind == "datetime"
    ]
    for target in reversed(survey.targets):
        inputs = [each for each in survey.inputs_for(target) + years if "link" not in (each.kind, target.kind)]
        inputs = [each for each in inputs if each.kind == target.kind or not (each.is_quantity or target.is_quantity)]
        if not inputs:
            continue
        ours, theirs = target.values[:SCREENED_ROWS], np.array([each.values[:SCREENED_ROWS] for each in inputs])
        hits, by_chance = same_value(theirs, ours).mean(1), same_value(theirs, shuffled(ours)).mean(1)
        best = int(np.argmax(hits - by_chance + (hits == 1)))
        # A parent's column of the same name needs less evidence.
        is_evident = survey.is_evident((1 - by_chance[best]) * (3 if inputs[best].name.endswith(target.name) else 1))
        if (hits[best] == 1 and is_evident and survey.always(call("is", target.term, inputs[best].term))) or (
            target.is_quantity
            and by_chance[best] < MANY_COPIES / 4
            and survey.is_evident(hits[best])
            and hits[best] > MANY_COPIES
        ):
            yield from formula_rules(survey, target, expression(inputs[best]))


def find_arithmetic(survey: Survey) -> Iterator[Rule]:
    """Of the columns in an equation, the most varied is computed: the others are easier to draw."""
    targets = [each for each in survey.targets if each.is_quantity and len(each.shares) >= MIN_LEVELS]
    targets.sort(key=lambda each: (each.shares * np.log(each.shares)).sum())
    # A column that has become an input gets a second try: a tax is part of the total, and also a rate of the price.
    for _ in range(2):
        found = {target: value for target in targets if (value := _best_formula(survey, target))}
        hits = {target: (value.term(survey.sample) == target.values).mean() for target, value in found.items()}
        targets = []
        # Solved for another column, an equation with rounding in it holds less often.
        for target in sorted(found, key=lambda each: -round(hits[each], 2)):
            if any(target.column in survey.inputs.get(name, ()) for name in needs(found[target].term)):
                targets.append(target)
            else:
                yield from formula_rules(survey, target, found[target])


def _best_formula(survey: Survey, target: Variable) -> Expression | None:
    rows = np.flatnonzero(np.nan_to_num(target.values))[:SCREENED_ROWS]
    if len(rows) < EVIDENCE or not (inputs := _likely_inputs(survey, target, rows)):
        return None
    with np.errstate(all="ignore"):
        candidates = list(_candidates(target, inputs, rows))
    rounded = [_rounded(each, target, survey, rows) for each in candidates]
    scores = [_score(each, target, inputs, survey, rows) for each in rounded]
    return rounded[int(np.argmax(scores))] if scores and max(scores) >= MOST_ROWS else None


def _likely_inputs(survey: Survey, target: Variable, rows: np.ndarray) -> list[Variable]:
    inputs = [each for each in survey.inputs_for(target, with_sums=True) if each.is_quantity]
    if len(inputs) <= MAX_INPUTS:
        return inputs
    values = np.array([each.values[rows] for each in (target, *inputs)])
    values = np.nan_to_num(
        values - np.nansum(values, 1, keepdims=True) / (~np.isnan(values)).sum(1, keepdims=True).clip(1)
    )
    strengths = np.abs(values[1:] @ values[0]) / (np.linalg.norm(values[1:], axis=1) + 1e-300)
    return [inputs[index] for index in sorted(np.argsort(-strengths)[:MAX_INPUTS])]


def _candidates(target: Variable, inputs: list[Variable], rows: np.ndarray) -> Iterator[Expression]:
    """The formulas that come within the target's precision in many of the rows."""
    wanted, values = target.values[rows], {each: each.values[rows] for each in inputs}
    slack = np.maximum(target.grid.step / 2 * 1.001, np.abs(wanted) * 1e-12)

    def fits(guess: np.ndarray) -> bool:
        hits = int(np.count_nonzero(np.abs(guess - wanted) <= slack))
        return hits >= max(MOST_ROWS * int(np.count_nonzero(guess == guess)), EVIDENCE)

    numbers = [each for each in inputs if each.kind == "numerical"]
    for a in (each for each in inputs if each.kind == target.kind):
        if (gap := round(_middle(wanted - values[a]), target.grid.decimals)) and fits(values[a] + gap):
            yield expression(a).combined("+" if gap > 0 else "-", abs(gap))
        units = TIME_UNITS if target.kind == "datetime" else (1,)
        for b, unit, (operator, sign) in itertools.product(numbers, units, (("+", 1), ("-", -1))):
            if b is not a and fits(values[a] + sign * unit * values[b]):
                yield expression(a).combined(operator, expression(b).combined("*", unit))
    if target.kind == "datetime":
        return
    products = [(expression(a), values[a]) for a in numbers]
    products += [(expression(a).combined("*", b), values[a] * values[b]) for a, b in itertools.combinations(numbers, 2)]
    products += [(expression(a).combined("/", b), values[a] / values[b]) for a, b in itertools.permutations(numbers, 2)]
    products += [
        (expression(a).combined("/", b).combined("/", b), values[a] / values[b] ** 2)
        for a, b in itertools.permutations(numbers[:MAX_FACTORS], 2)
    ]
    for product, guess in products:
        if fits(guess * (factor := _middle(wanted / guess))) or fits(guess):
            simplest = (short for digits in range(7) if fits(guess * (short := float(f"{factor:.{digits}e}"))))
            yield from (product.combined("*", short) for short in {1.0, *itertools.islice(simplest, 3)})
    for a, b in itertools.permutations(numbers[:MAX_FACTORS], 2):
        yield from _marked_up(expression(a), values[a], b, values[b], fits)
    for a, b, c in itertools.permutations(numbers[:MAX_FACTORS], 3):
        if numbers.index(a) < numbers.index(b):
            yield from _three_terms(a, b, c, values, fits)
    if target.grid.step == 1:
        yield from _ages(wanted, [each for each in inputs if each.kind == "datetime"], values, fits)
    for a, b in itertools.permutations([each for each in inputs if each.kind == "datetime"], 2):
        for unit in (unit for unit in TIME_UNITS if fits((values[a] - values[b]) / unit)):
            yield Expression(call("-", a.term, b.term), f"({a.name} - {b.name})").combined("/", unit)
    yield from _long_sum(wanted, numbers, values)


def _three_terms(
    a: Variable, b: Variable, c: Variable, values: dict[Variable, np.ndarray], fits: Callable[[np.ndarray], bool]
) -> Iterator[Expression]:
    product, guess = expression(a).combined("*", b), values[a] * values[b]
    for operator, sign in (("+", 1), ("-", -1)):
        if fits(guess + sign * values[c]):
            yield product.combined(operator, c)
    if fits(guess * values[c]):
        yield product.combined("*", c)
    yield from _marked_up(product, guess, c, values[c], fits)


def _marked_up(
    base: Expression, guess: np.ndarray, rate: Variable, rates: np.ndarray, fits: Callable[[np.ndarray], bool]
) -> Iterator[Expression]:
    """A tax or a discount, as a fraction or in percent."""
    for (operator, sign), whole in itertools.product((("+", 1), ("-", -1)), (1, 100)):
        if fits(guess * (1 + sign * rates / whole)):
            share = expression(rate).combined("/", whole)
            yield base.combined("*", Expression(call(operator, 1, share.term), f"(1 {operator} {share.text})"))


def _ages(
    wanted: np.ndarray, moments: list[Variable], values: dict[Variable, np.ndarray], fits: Callable[[np.ndarray], bool]
) -> Iterator[Expression]:
    """Whole years since a date, at another one or on the day that the data was taken."""
    for birth in moments:
        birthdays = add_months(values[birth], 12 * wanted)
        if len(known := birthdays[~np.isnan(birthdays)]) < EVIDENCE:
            continue
        ends = [(expression(each), values[each]) for each in moments if each is not birth]
        if np.ptp(known) <= 367 * DAY:
            day = (known.max() + add_months(known, np.array(12)).min() - DAY) // 2 // DAY * DAY
            ends.append((Expression(Constant(value=day), f"'{np.datetime64(int(day // DAY), 'D')}'"), np.array(day)))
        for end, then in ends:
            if fits(np.where(np.isnan(birthdays + then), np.nan, wanted + (then - birthdays) // (366 * DAY))):
                months = call("-", _month_number(end.term), _month_number(birth.term))
                months = call("-", months, call("<", call("day", end.term), call("day", birth.term)))
                yield Expression(call("floor", call("/", months, 12)), f"YEARS FROM {birth.name} TO {end.text}")


def _month_number(moment: Term) -> Term:
    return call("+", call("*", call("year", moment), 12), call("month", moment))


def _long_sum(wanted: np.ndarray, numbers: list[Variable], values: dict[Variable, np.ndarray]) -> Iterator[Expression]:
    """Least squares finds a sum of any number of columns, if it holds in nearly all rows."""
    numbers = [each for each in numbers if np.isnan(values[each]).mean() < 0.2]
    if len(numbers) < 3:
        return
    matrix = np.column_stack([values[each] for each in numbers])
    whole = ~np.isnan(matrix).any(1)
    signs = np.rint(np.linalg.lstsq(matrix[whole], wanted[whole])[0])
    terms = sorted(((sign, each) for sign, each in zip(signs, numbers, strict=True) if sign), key=lambda pair: -pair[0])
    if len(terms) > 2 and np.abs(signs).max() == terms[0][0] == 1:
        total = expression(terms[0][1])
        for sign, each in terms[1:]:
            total = total.combined("+" if sign > 0 else "-", each)
        yield total


def _middle(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else np.nan


def _rounded(value: Expression, target: Variable, survey: Survey, rows: np.ndarray) -> Expression:
    guess = value.term(survey.sample.take(rows))
    if not target.grid.step or same_value(np.round(guess, target.grid.decimals), guess).all():
        return value
    return Expression(call("round", value.term, target.grid.decimals), f"ROUND({value.text}, {target.grid.decimals})")


def _score(value: Expression, target: Variable, inputs: list[Variable], survey: Survey, rows: np.ndarray) -> float:
    """The share of rows that it gets right, beyond chance, among those where it is more than a copy of an input."""
    guess, wanted = value.term(survey.sample.take(rows)), target.values[rows]
    telling = ~np.isnan(guess)
    for each in (each for each in inputs if each.name in value.text):
        telling &= guess != each.values[rows]
    if telling.sum() < EVIDENCE or not survey.is_evident(telling.mean()):
        return 0
    hits, by_chance = (guess == wanted)[telling].mean(), (guess == shuffled(wanted))[telling].mean()
    return (
        float(hits - 2 * by_chance * (hits < 1) - len(value.text) * 1e-5) if survey.is_evident(hits - by_chance) else 0
    )
