"""Conditions on a sum or count of children. They are kept by the children: by how many there are, or by a budget."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tablekin.errors import TablekinError
from tablekin.expressions.ast import Call, Cell, Constant, Term, call, constant_value, needs, substitute
from tablekin.expressions.expression import Figure
from tablekin.expressions.rules.rule import TOTAL, Bound, Budget, Count, Rule, Sum
from tablekin.expressions.values import aggregated
from tablekin.planning.plan import Part, part_at
from tablekin.planning.rules.bounds import bounds, solve
from tablekin.planning.rules.constraints import definitions
from tablekin.tables.frames import POSITION, Frame, View
from tablekin.tables.grid import Grid

ONE = Constant(value=1)
SAMPLE_ROWS = 500
COUNTS_TRIED = 12


@dataclass(frozen=True)
class Total:
    """The sum of a term over the rows of `child` that lead to a parent by `path`. Conditions call it `TOTAL`."""

    parts: dict[str, Part]
    frames: Mapping[str, Frame]
    child: Part
    path: tuple[str, ...]
    term: Term = ONE

    @property
    def parent(self) -> Part:
        return part_at(self.parts, self.child, self.path)

    @property
    def count(self) -> "Total":
        return replace(self, term=ONE)

    @property
    def is_count(self) -> bool:
        return isinstance(self.term, Constant) and self.term.value == 1

    def real(self) -> np.ndarray:
        children = View.whole(self.frames, self.child.name)
        parents, size = children.follow(*self.path).rows + 1, len(self.frames[self.parent.name]) + 1
        return np.bincount(parents, np.nan_to_num(self.term(children)), size)[1:].round(8)

    def limits(self, text: str, clause: Term) -> Iterator[tuple[str, Rule]]:
        """Rules for the child's part. The clause is not asked of a sum over no children."""
        if self.parent.copied or self.child.copied:
            raise TablekinError("A copied table cannot follow new children. Set `synthesize: true` for it.")
        for bound in self._exact_bounds(clause):
            yield from self._count(text, bound) if self.is_count else self._budget(text, bound)

    def limits_without_children(self, text: str, clause: Term) -> Iterator[tuple[str, Rule]]:
        """Where the sum over no children counts as 0, a parent that 0 does not suit needs a child."""
        at_zero = substitute(clause, {TOTAL: Constant(value=0)})
        if constant_value(at_zero) != 1:
            yield from self.count.limits(text, call("or", call(">", TOTAL, 0), at_zero))

    def enough_children(self, text: str, clause: Term) -> Iterator[tuple[str, Rule]]:
        """For so many children to pass a filter, there must be so many."""
        for bound in (bound for bound in bounds(clause, TOTAL) if bound.side == "low"):
            yield from self._count(text, bound)

    def sums(self, text: str, clause: Term, columns: set[str]) -> list[tuple[str, Sum]]:
        """What fills in a column from the total, if the clause is an equation that can be solved for one."""
        view = View.whole(self.frames, self.parent.name).proposing({TOTAL: self.real()})
        solved = {name: value for name in sorted(needs(clause) & columns) if (value := solve(clause, name))}
        if not solved:
            return []
        column = max(solved, key=lambda name: np.nansum(np.abs(view[name])))  # the total, and not a charge in it
        real, value = view[column], solved[column]
        if not self._fits(value, real, view):
            return []
        keeps = bool(np.isnan(real).any() or not np.allclose(value(view), real))
        return self._filling(text, column, value, keeps)

    def figures(self, text: str, equation: Term, function: Figure, columns: set[str]) -> list[tuple[str, Sum]]:
        """The same for any aggregate, if a column stands alone and is in every real row just what SQL makes it."""
        if not isinstance(equation, Call) or equation.function != "=" or (function == "avg" and len(self.path) > 1):
            return []
        target, value = equation.arguments
        if not isinstance(target, Cell) or target.path or target.column not in columns - needs(value):
            return []
        children, parents = View.whole(self.frames, self.child.name), View.whole(self.frames, self.parent.name)
        real = aggregated(function, self.term(children), children.follow(*self.path).rows, len(parents))
        if not np.allclose(value(parents.proposing({TOTAL: real})), target(parents), 1e-12, 1e-8, equal_nan=True):
            return []
        if not self._fits(value, target(parents), parents):
            return []
        if function == "count":  # its term is 1 or missing, so it is a plain sum
            return self._filling(text, target.column, value, keeps=False)
        return self._filling(text, target.column, value, keeps=True, function=function)

    def _filling(
        self, text: str, column: str, value: Term, keeps: bool, function: Figure | None = None
    ) -> list[tuple[str, Sum]]:
        child, term, found = self.child, self.term, []
        for link in self.path[:-1]:  # through the child's entities
            inner = Sum(text=text, column=f"{TOTAL}:{text}", child=child.name, link=link, term=term, function=function)
            child, term = self.parts[child.parents[link]], Cell(column=inner.column)
            found.append((child.name, inner))
        total = Sum(text=text, column=column, child=child.name, link=self.path[-1], term=term, function=function)
        changes = {"value": None if isinstance(value, Cell) else value, "keeps": keeps}
        return [*found, (self.parent.name, total.model_copy(update=changes))]

    def _fits(self, value: Term, real: np.ndarray, view: View) -> bool:
        """Whether the column's precision holds the value for other totals than the real ones."""
        grid, terms = Grid.fit(real), np.nan_to_num(self.term(View.whole(self.frames, self.child.name)))
        results = value(view.proposing({TOTAL: np.resize(terms, len(view))}))
        return not grid.step or np.allclose(np.round(results, grid.decimals), results, 0, 1e-8, equal_nan=True)

    def _exact_bounds(self, clause: Term) -> list[Bound]:
        """The clause as limits. Trials show whether they say all that it does."""
        found, real, rng = list(bounds(clause, TOTAL)), self.real(), np.random.default_rng(0)
        if not len(real):
            return found
        rows = rng.integers(len(real), size=SAMPLE_ROWS)
        view = View(self.frames, self.parent.name, rows)
        beyond = 2 * np.abs(real).max() + 1
        others = range(COUNTS_TRIED) if self.is_count else (-beyond, 0, 1)
        for trial in (rng.permutation(real[rows]), real[rows] + 1, *(np.full(len(rows), n) for n in (*others, beyond))):
            within = np.ones(len(rows), bool)
            for bound in found:
                slack = (bound.limit(view) - trial) * (1 if bound.side == "high" else -1)
                within &= ~(slack < 1e-8 if bound.strict else slack < 0)
            if (within & (clause(view.proposing({TOTAL: trial.astype(float)})) == 0)).any():
                raise TablekinError("A sum or count can be set equal to a column, or be given limits, but no more.")
        return found

    def _count(self, text: str, bound: Bound) -> Iterator[tuple[str, Rule]]:
        holder, is_low = part_at(self.parts, self.child, self.path[:-1]), bound.side == "low"
        limit = call("ceil" if is_low != bound.strict else "floor", bound.limit)
        limit = call("+", limit, (1 if is_low else -1) * bound.strict)
        largest = np.nanmax(limit(View.whole(self.frames, self.parent.name)), initial=0)
        # A bound that the source bears out is still noted as a rule, since one that was only observed may give way.
        if is_low and not needs(limit) and largest <= (holder.link(self.path[-1]).low if len(self.path) > 1 else 0):
            return
        # Each entity has a row, so one entity is as good as one row.
        if len(self.path) > 1 and not (is_low and largest <= 1):
            raise TablekinError(
                f"The rows of {self.child.table!r} belong to its entities, so their number cannot be limited. "
                "Set `entity: []` for it, or remove the rule."
            )
        yield holder.name, Count(text=text, link=self.path[-1], bound=Bound(side=bound.side, limit=limit))

    def _budget(self, text: str, bound: Bound) -> Iterator[tuple[str, Rule]]:
        """A lower limit is an upper limit on the negated term."""
        seated, is_low = self.child.link(self.path[0]).role == "owner", bound.side == "low"
        if is_low and not seated:
            raise TablekinError(
                f"A least sum needs {self.parent.table!r} to own the rows of {self.child.table!r}. List that foreign "
                "key first."
            )
        if needs(substitute(self.term, definitions(self.child.steps))) <= {self.path[0], POSITION}:
            raise TablekinError(f"No column that is drawn for the rows of {self.child.table!r} decides it.")
        term, limit = (call("-", 0, each) if is_low else each for each in (self.term, bound.limit))
        yield self.budget(text, limit, bound.strict, term, self.path)

    def budget(self, text: str, limit: Term, strict: bool, term: Term, path: tuple[str, ...]) -> tuple[str, Budget]:
        children = View.whole(self.frames, self.child.name)
        costs, least, usual = np.nan_to_num(term(children)), 0.0, 0.0
        if len(costs):
            least, _ = self.child.statistics(children, costs).range()
            usual = float(f"{np.median(costs):.2g}")
        return self.child.name, Budget(
            text=text, path=path, term=term, limit=limit, strict=strict, least=least, usual=usual
        )
