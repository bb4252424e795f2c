"""Spends the budget: table by table, owners first, it finds the domains and then draws proxy rows column by column.

What a column leaves of its share goes to the later ones.
"""

import logging
from collections import Counter

import numpy as np

from tablekin.differential import discovery, model
from tablekin.differential.accountant import Accountant
from tablekin.differential.columns import Column
from tablekin.differential.gate import Gate
from tablekin.differential.marginals import Rows, places_in
from tablekin.differential.outline import COUNT, SUBJECTS, Outline, Table
from tablekin.differential.values import numbers_of
from tablekin.errors import TablekinError

logger = logging.getLogger(__name__)

SURVEY = 0.55  # the cost of a measurement of a domain, beside that of a marginal
FULL_WEIGHT = 0.67  # the share of subjects whose rows are not weighed down
FAMILY = 1.5  # further marginals for each column of a table with an owner
TRENDS = 1.0  # the cost of an ordered column's trends, in a table with an owner
KEPT = 0.8  # of their shares, for the later steps, however much a column would take
AMPLE = 3  # times the subjects that a table needs; with fewer, a run warns
FEWEST_THRESHOLDS = 3  # so many labels must be able to pass the threshold


class Measuring:
    """One run through the protected tables."""

    def __init__(self, outline: Outline, gate: Gate, accountant: Accountant, random: np.random.Generator) -> None:
        self._outline, self._gate, self._accountant, self._random = outline, gate, accountant, random
        # In measurements. One is spare, for rounding.
        self._planned = 1 + sum(
            1 + sum(SURVEY * discovery.usual_cost(each) + _linking(table, each) for each in table.columns.values())
            for table in outline.tables.values()
        )
        self.drawn: dict[str, Rows] = {}
        self._fewest = 0.0  # subjects that a table needs

    def run(self, delta: float) -> None:
        roots = [name for name, table in self._outline.tables.items() if not table.parent]
        sizes = {name: self._total(name, 1) for name in roots}
        self._check_sizes(sizes, delta)
        for name, table in self._outline.tables.items():
            if table.parent:
                usual = self._lay_out(table, table.parent)
                self._draw(table, self._total(name, usual))
            else:
                count = round(sizes[name])
                self.drawn[name] = Rows(np.zeros(count, int), np.ones(count), np.arange(count))
                self._draw(table, sizes[name])

    def _share(self, usual: float, most: float) -> float:
        """The rho of one measurement, for a step that usually takes so many, and at most so many."""
        rho = self._accountant.left / max(self._planned, most + 0.01)
        self._planned -= usual
        return rho

    def _total(self, name: str, usual: int) -> float:
        self._gate.weigh(name, usual)
        return max(self._gate.total(name, self._share(1, 1)), 0)

    def _check_sizes(self, sizes: dict[str, float], delta: float) -> None:
        self._fewest = fewest = FEWEST_THRESHOLDS * self._accountant.threshold(self._share(0, 0))
        if small := [repr(name.removeprefix(SUBJECTS)) for name, size in sizes.items() if size < fewest]:
            raise TablekinError(
                f"Too few subjects for this epsilon in {', '.join(small)}: with these columns, a table needs about "
                f"{float(f'{fewest:.2g}'):,.0f}. Raise --epsilon, or learn fewer tables and columns. If a table is "
                "public, give it `protect: false`; if its rows belong to somebody, name their `subject`."
            )
        if delta * max(sizes.values()) > 1:
            logger.warning("So many subjects need a smaller --delta, or one subject's rare labels may be kept.")

    def _lay_out(self, table: Table, parent: str) -> int:
        """Gives each drawn owner its rows, weighed as the gate weighs real ones. Says how many count in full."""
        above = self.drawn[parent]
        counts = numbers_of(above.domains[COUNT + table.name], above.cells[COUNT + table.name], self._random)
        owners = np.repeat(np.arange(len(counts)), np.nan_to_num(counts).astype(int))
        subjects = above.subjects[owners]
        if not len(subjects):
            logger.warning(
                "Table %r is left empty: too few subjects have rows in it for this epsilon, or its links are not "
                "written as their keys are, such as 7.0 for 7.",
                table.name,
            )
        sizes = np.bincount(subjects)
        usual = int(np.quantile(sizes[sizes > 0], FULL_WEIGHT)) if len(subjects) else 1
        self.drawn[table.name] = Rows(
            places_in(owners), 1 / np.maximum(sizes[subjects], usual), subjects, above, owners
        )
        return usual

    def _draw(self, table: Table, total: float) -> None:
        rows, uses = self.drawn[table.name], Counter[tuple]()
        if 0 < len(np.unique(rows.subjects)) < AMPLE * self._fewest and not table.name.startswith(SUBJECTS):
            logger.warning("Table %r may be poor: few subjects have rows in it for this epsilon.", table.name)
        for name, column in table.columns.items():
            rho = SURVEY * self._share(SURVEY * discovery.usual_cost(column), discovery.MOST_COST)
            rows.domains[name] = discovery.Survey(self._gate, table.name, column, total, rho).domain()
        self._gate.encode(table.name, rows.domains)
        sort_by = next((name for name in table.sort_by[:1] if rows.domains[name].scale), "")
        for name, column in table.columns.items():
            domain = rows.domains[name]
            trends = TRENDS * bool(domain.scale and table.parent)
            rho = self._share(_linking(table, column), 1 + model.CHOICE + trends)
            if not domain.varies or not len(rows.places):
                rows.cells[name] = np.full(len(rows.places), domain.shares.argmax())
                continue
            drawing = model.ColumnModel(rows, name, sort_by, uses, self._random)
            spare = self._accountant.left / rho - KEPT * self._planned - trends
            drawing.learn(self._gate, table.name, rho, 0.999 * max(spare, 1 + model.CHOICE))
            drawing.finish(self._gate, table.name, 0.999 * trends * rho)


def _linking(table: Table, column: Column) -> float:
    """What a column's marginals usually cost. The first columns have few others to go with."""
    if column.kind and not column.kind.is_learned:
        return 0.5 * column.field.nullable
    before = list(table.columns).index(column.name)
    trends = TRENDS * bool(table.parent and not (column.kind and column.kind.is_nominal))
    return (1 + model.CHOICE) * (min(before**0.5, model.USUAL_MARGINALS) + FAMILY * bool(table.parent)) + trends
