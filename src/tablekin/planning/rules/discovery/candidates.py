"""Enumerates the shapes of formula for one column, and screens them on a few rows. The cost is cubic in the inputs."""

import itertools
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from tablekin.expressions.ast import FUNCTIONS, Constant, Term, call
from tablekin.kinds import Kind
from tablekin.planning.rules.discovery.signed_sums import climbed, find_signs
from tablekin.planning.rules.discovery.survey import EVIDENCE, Variable
from tablekin.tables.dates import DAY, add_months

MAX_FACTORS = 6  # inputs that are tried in longer formulas
MOST_ROWS, EXACTLY = 0.5, 0.95
TIME_UNITS = (1, 60, 3600, DAY)
SIGNS = (("+", 1), ("-", -1))
MARKUPS = tuple(itertools.product(SIGNS, (1, 100)))  # as a fraction or in percent


class Candidate(NamedTuple):
    """A formula's right side, as a term and as people read it."""

    term: Term
    text: str

    @classmethod
    def of(cls, variable: Variable) -> "Candidate":
        return cls(variable.term, variable.name)

    def combined(self, operator: str, other: "Candidate | Variable | float") -> "Candidate":
        if isinstance(other, float | int):
            if other == 1 and operator in "*/":
                return self
            return Candidate(call(operator, self.term, other), f"{self.text} {operator} {other:.12g}")
        text = other.name if isinstance(other, Variable) else other.text
        return Candidate(call(operator, self.term, other.term), f"{self.text} {operator} {text}")


def find_candidates(
    target: Variable, inputs: list[Variable], addends: list[Variable], rows: np.ndarray
) -> list[Candidate]:
    """The formulas that come within the target's precision in many of these rows. Only a sum reads all `addends`."""
    with np.errstate(all="ignore"):
        screen = _Screen(target, inputs, rows)
        if target.kind == Kind.DATETIME:
            return list(screen.shifts())
        return [
            *screen.shifts(),
            *screen.products(),
            *screen.transforms(),
            *screen.longer_formulas(),
            *screen.ages(),
            *screen.durations(),
            *dict.fromkeys(_Screen(target, addends, rows).sums()),
        ]


class _Screen:
    """The values of a column and its inputs in a few rows, which each shape of formula is tried on."""

    def __init__(self, target: Variable, inputs: list[Variable], rows: np.ndarray) -> None:
        self.target, self.wanted = target, target.values[rows]
        self.slack = _slack(target, self.wanted)
        self.values = {each: each.values[rows] for each in inputs}
        self.numbers = [each for each in inputs if each.kind == Kind.NUMERICAL]
        self.moments = [each for each in inputs if each.kind == Kind.DATETIME]

    def fits(self, guesses: np.ndarray) -> np.ndarray:
        """For each guess along the last axis."""
        hits = np.count_nonzero(np.abs(guesses - self.wanted) <= self.slack, -1)
        return hits >= np.maximum(MOST_ROWS * np.count_nonzero(guesses == guesses, -1), EVIDENCE)

    def shifts(self) -> Iterator[Candidate]:
        """An input, plus or minus a constant or another input."""
        target, values = self.target, self.values
        starts, units = (self.moments, TIME_UNITS) if target.kind == Kind.DATETIME else (self.numbers, (1,))
        ways = list(itertools.product(self.numbers, units, SIGNS))
        added = self._stacked(sign * unit * values[b] for b, unit, (_, sign) in ways)
        for a, middle in zip(starts, _middles(self.wanted - self._stacked(values[a] for a in starts)), strict=True):
            if (gap := round(middle, target.grid.decimals)) and self.fits(values[a] + gap):
                yield Candidate.of(a).combined("+" if gap > 0 else "-", abs(gap))
            for b, unit, (operator, _) in itertools.compress(ways, self.fits(values[a] + added)):
                if b is not a:
                    yield Candidate.of(a).combined(operator, Candidate.of(b).combined("*", unit))
            for b in self.numbers if target.kind == Kind.DATETIME else ():
                if self.fits(values[a] + DAY * (values[b] - 1)):  # the first day counts as one
                    days = Candidate(call("-", b.term, 1), f"({b.name} - 1)")
                    yield Candidate.of(a).combined("+", days.combined("*", DAY))

    def products(self) -> Iterator[Candidate]:
        """An input, a product or a ratio, times a constant with few digits."""
        shapes = list(self._unscaled())
        guesses = self._stacked(guess for _, _, guess in shapes)
        factors = _middles(self.wanted / guesses)
        for at in np.flatnonzero(self.fits(guesses * np.array(factors)[:, None]) | self.fits(guesses)):
            first, others, guess = shapes[at]
            product = reduce(lambda so_far, other: so_far.combined(*other), others, Candidate.of(first))
            shortened = (float(f"{factors[at]:.{digits}e}") for digits in range(7))
            simplest = itertools.islice((short for short in shortened if self.fits(guess * short)), 3)
            yield from (product.combined("*", short) for short in {1.0, *simplest, *self._exact_factor(guess)})

    def _exact_factor(self, guess: np.ndarray) -> list[float]:
        """The shortest that gives nearly all rows to their last digit, if any does."""
        rows, grid = np.isfinite(self.wanted / guess), self.target.grid
        ratios, slacks = self.wanted[rows] / guess[rows], grid.step / 2 / np.abs(guess[rows])
        middle = (np.quantile(ratios - slacks, 0.97) + np.quantile(ratios + slacks, 0.03)) / 2
        shortened = np.array([float(f"{middle:.{digits}e}") for digits in range(12)])
        found = shortened[:, None] * guess[rows]
        hits = FUNCTIONS["near"](found.round(grid.decimals) if grid.step else found, self.wanted[rows]).mean(1)
        return shortened[hits >= max(hits.max(), EXACTLY)].tolist()[:1]

    def transforms(self) -> Iterator[Candidate]:
        """The logarithms and roots that statisticians keep beside a column."""
        for a in self.numbers:
            value, logarithm = self.values[a], call("ln", a.term)
            shapes = {
                Candidate(logarithm, f"LN({a.name})"): np.log(value),
                Candidate(call("ln", call("+", a.term, 1)), f"LN({a.name} + 1)"): np.log1p(value),
                Candidate(call("float /", logarithm, np.log(10)), f"LN({a.name}) / LN(10)"): np.log10(value),
            }
            if self.target.grid.step < 1:  # or else the square is computed
                shapes[Candidate(call("power", a.term, 0.5), f"SQRT({a.name})")] = value**0.5
            yield from itertools.compress(shapes, self.fits(self._stacked(shapes.values())))

    def longer_formulas(self) -> Iterator[Candidate]:
        """An input or a product with a tax or a discount, or a product with a third term."""
        factors = self.numbers[:MAX_FACTORS]
        values = self._stacked(self.values[each] for each in factors)
        markups = np.stack([1 + sign * values / whole for (_, sign), whole in MARKUPS], 1)  # [factors, markups, rows]
        for a, rate, markup in np.argwhere(self.fits(values[:, None, None] * markups)):
            if a != rate:
                yield _marked_up(Candidate.of(factors[a]), factors[rate], markup)
        for a, b in itertools.combinations(range(len(factors)), 2):
            guess = values[a] * values[b]
            plain = np.stack([guess + values, guess - values, guess * values], 1)
            for c, way in np.argwhere(self.fits(np.concatenate([plain, guess * markups], 1))):
                if c not in (a, b):
                    product = Candidate.of(factors[a]).combined("*", factors[b])
                    yield (
                        product.combined("+-*"[way], factors[c])
                        if way < 3
                        else _marked_up(product, factors[c], way - 3)
                    )

    def ages(self) -> Iterator[Candidate]:
        """Whole years since a date, at another one or on the day that the data was taken."""
        if self.target.grid.step != 1:
            return
        for birth in self.moments:
            birthdays = add_months(self.values[birth], 12 * self.wanted)
            if len(known := birthdays[~np.isnan(birthdays)]) < EVIDENCE:
                continue
            ends = [(Candidate.of(each), self.values[each]) for each in self.moments if each is not birth]
            if np.ptp(known) <= 367 * DAY:
                day = (known.max() + add_months(known, np.array(12)).min() - DAY) // 2 // DAY * DAY
                taken = Candidate(Constant(value=day), f"'{np.datetime64(int(day // DAY), 'D')}'")
                ends.append((taken, np.array(day)))
            for end, then in ends:
                years = self.wanted + (then - birthdays) // (366 * DAY)
                if self.fits(np.where(np.isnan(birthdays + then), np.nan, years)):
                    yield Candidate(_whole_years(birth.term, end.term), f"YEARS FROM {birth.name} TO {end.text}")

    def durations(self) -> Iterator[Candidate]:
        for (a, b), unit in itertools.product(itertools.permutations(self.moments, 2), TIME_UNITS):
            duration = Candidate(call("-", a.term, b.term), f"({a.name} - {b.name})").combined("/", unit)
            if self.fits(guess := (self.values[a] - self.values[b]) / unit):
                yield duration
            elif unit == DAY and self.fits(guess + 1):
                yield duration.combined("+", 1)

    def sums(self) -> Iterator[Candidate]:
        """Of any number of inputs. Where some are missing, also as a spreadsheet adds them: with 0 in their place."""
        addends = self._stacked(self.values[each] for each in self.numbers)
        for signs in find_signs(addends, self.wanted, self.slack) if len(addends) > 1 else ():
            if np.count_nonzero(signs) < 2:
                continue
            signs = self._completed(signs) if self.fits(signs @ np.nan_to_num(addends)) else signs
            terms = [(sign, self.numbers[at]) for sign in (1, -1) for at in np.flatnonzero(signs == sign)]
            if len(terms) < 2 or terms[0][0] < 0:
                continue
            guess = np.array([sign * self.values[each] for sign, each in terms])
            for spelled, total in ((Candidate.of, guess.sum(0)), (self._or_zero, np.nansum(guess, 0))):
                yield from [_added([(sign, spelled(each)) for sign, each in terms])] if self.fits(total) else ()

    def _completed(self, signs: np.ndarray) -> np.ndarray:
        """By the whole sample, as these few rows may lack a term that is seldom there."""
        known = ~np.isnan(totals := self.target.values)
        addends = np.array([each.values[known] for each in self.numbers])
        return climbed(signs, addends, totals[known], _slack(self.target, totals[known]))

    def _or_zero(self, addend: Variable) -> Candidate:
        if not (np.isnan(addend.values) & ~np.isnan(self.target.values)).any():
            return Candidate.of(addend)
        return Candidate(call("coalesce", addend.term, 0), f"COALESCE({addend.name}, 0)")

    def _unscaled(self) -> Iterator[tuple[Variable, list[tuple[str, Variable]], np.ndarray]]:
        """An input, what is done to it, and the result."""
        values = self.values
        for a in self.numbers:
            yield a, [], values[a]
        for a, b in itertools.combinations_with_replacement(self.numbers, 2):
            yield a, [("*", b)], values[a] * values[b]
        for a, b in itertools.permutations(self.numbers, 2):
            yield a, [("/", b)], values[a] / values[b]
        for a, b in itertools.permutations(self.numbers[:MAX_FACTORS], 2):
            yield a, [("/", b), ("/", b)], values[a] / values[b] ** 2

    def _stacked(self, guesses: Iterable[np.ndarray]) -> np.ndarray:
        return np.array(list(guesses), float).reshape(-1, len(self.wanted))


def _slack(target: Variable, values: np.ndarray) -> np.ndarray:
    """How far a right guess may lie from each of its values."""
    return np.maximum(target.grid.step / 2 * 1.001, np.abs(values) * target.precision)


def _added(terms: list[tuple[int, Candidate]]) -> Candidate:
    """The first sign is a plus."""
    return reduce(lambda total, term: total.combined("+" if term[0] > 0 else "-", term[1]), terms[1:], terms[0][1])


def _marked_up(base: Candidate, rate: Variable, markup: int) -> Candidate:
    (operator, _), whole = MARKUPS[markup]
    share = Candidate.of(rate).combined("/", whole)
    return base.combined("*", Candidate(call(operator, 1, share.term), f"(1 {operator} {share.text})"))


def _whole_years(start: Term, end: Term) -> Term:
    months = call("-", _month_number(end), _month_number(start))
    months = call("-", months, call("<", call("day", end), call("day", start)))
    return call("floor", call("/", months, 12))


def _month_number(moment: Term) -> Term:
    return call("+", call("*", call("year", moment), 12), call("month", moment))


def _middles(values: np.ndarray) -> list[float]:
    """The middle one of each row's finite values, or NaN."""
    ordered = np.sort(np.where(is_finite := np.isfinite(values), values, np.nan))
    return ordered[np.arange(len(values)), is_finite.sum(1) // 2].tolist()
