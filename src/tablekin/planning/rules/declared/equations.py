"""Turns an equation into a formula. It is solved for each column, and the results are scored on shuffled real rows."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from tablekin.expressions.ast import Call, Cell, Term, balanced, call, joined, needs
from tablekin.expressions.rules.rule import Formula, Rule
from tablekin.planning.plan import Draw, Part
from tablekin.planning.rules.bounds import solve
from tablekin.tables.frames import View, same_value
from tablekin.tables.grid import Grid

SAMPLE_ROWS = 2000
STANDS_ALONE = 0.1  # in favour of the column that the equation was written for


def free_columns(part: Part) -> set[str]:
    """Those that a formula may compute: keys and sort columns must stay free to meet their constraints."""
    keyed = {name for key in (*part.unique_keys, *(link.columns for link in part.links), part.sort_by) for name in key}
    drawn = {step.column for step in part.steps if isinstance(step, Draw) and step.given is None}
    return (drawn & set(part.columns)) - keyed


def computed(rules: Iterable[Rule]) -> dict[str, Term]:
    """The columns that these rules compute in every row."""
    return {rule.column: rule.value for rule in rules if isinstance(rule, Formula) and rule.always and not rule.when}


def sign_of(formula: Formula, view: View) -> Iterator[Term]:
    """A column that is never negative is kept so, if its formula alone would not see to that."""
    if not (view[formula.column] < 0).any() and (formula.value(_mixed(view, formula.value)) < 0).any():
        yield call(">=", formula.column, 0)


def formulas(text: str, clause: Term, view: View, columns: Collection[str]) -> Iterator[Formula]:
    """Formulas that would make the clause true, the best first."""
    options = joined(clause, "or")
    equations = [each for each in options if isinstance(each, Call) and each.function == "="]
    if len(equations) > 2:
        return
    found = []
    for equation in equations:
        exceptions = [each for each in options if each is not equation]
        for column in sorted((needs(equation) & set(columns)) - needs(*exceptions)):
            if (value := solve(equation, column)) is not None:
                value, merit = _fitted(equation, column, value, view)
                when = call("coalesce", call("not", balanced("or", exceptions)), 0) if exceptions else None
                found.append((merit, _formula(text, column, value, when, view)))
    yield from (formula for _, formula in sorted(found, key=lambda pair: -pair[0]))


def _mixed(view: View, term: Term) -> View:
    """Rows in which each of the term's inputs comes from another real row."""
    rng = np.random.default_rng(0)
    rows = rng.integers(len(view), size=SAMPLE_ROWS)
    return view.take(rows).proposing({name: rng.permutation(view[name][rows]) for name in sorted(needs(term))})


def _fitted(equation: Call, column: str, value: Term, view: View) -> tuple[Term, float]:
    """The value at the column's precision, and how often it is a likely one when its inputs are mixed anew."""
    real, mixed = view[column], _mixed(view, value)
    grid, results = Grid.fit(real), value(mixed)
    if grid.step and not same_value(np.round(results, grid.decimals), results).all():
        value = call("round", value, grid.decimals)
        results = value(mixed)
    is_met = equation(mixed.proposing({column: results})) == 1
    in_range = (results >= np.nanmin(real, initial=np.inf)) & (results <= np.nanmax(real, initial=-np.inf))
    alone = [isinstance(side, Cell) and side == Cell(column=column) for side in equation.arguments]
    likely = (2 * is_met + (is_met & in_range)).sum() / max((~np.isnan(results)).sum(), 1)
    return value, likely + STANDS_ALONE * (2 * alone[0] + alone[1]) + 3 * STANDS_ALONE * any(alone)


def _formula(text: str, column: str, value: Term, when: Term | None, view: View) -> Formula:
    """A missing value passes, so the formula only takes over where the source has a value too."""
    is_missing, has_no_value = np.isnan(view[column]), np.isnan(value(view))
    applies = when(view) == 1 if when else np.ones(len(view), bool)
    if (applies & is_missing & ~has_no_value).any():
        return Formula(text=text, column=column, value=value, always=False)
    if (applies & has_no_value & ~is_missing).any():
        when = call("and", when, call("known", value)) if when else call("known", value)
    return Formula(text=text, column=column, value=value, when=when)
