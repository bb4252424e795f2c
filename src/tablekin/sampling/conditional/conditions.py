"""`TABLE: CONDITION`, read against a model and tested on frames."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError, shortened, unknown_name
from tablekin.expressions import Aggregate, ColumnRef, Expression, evaluate, parse_condition, recompute
from tablekin.expressions.ast import Call, Cell, Constant, Term, constant_value, joined, needs, rewrite, substitute
from tablekin.expressions.expression import leaves
from tablekin.expressions.values import aggregated
from tablekin.planning.plan import Derive, Part, Plan, learned_part, part_at
from tablekin.planning.rules.bounds import bounds
from tablekin.planning.structure.link_paths import link_path
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.conditional.guides import Guide, code_values
from tablekin.schema import ForeignKey
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import Frame, View
from tablekin.tables.grid import Grid
from tablekin.tables.keys import plain
from tablekin.tokenization import TableCodecs

Reader = Callable[[np.ndarray, Part, str], pa.Array]  # a column's numbers as its values


def parse_conditions(texts: Sequence[str], plan: Plan, codecs: Mapping[str, TableCodecs]) -> list["Condition"]:
    """One for each operand of an outermost AND."""
    empty = {name: table.arrow_schema.empty_table() for name, table in codecs.items()}
    conditions = []
    for text in texts:
        table, sql = _split(text, list(plan.database_schema.tables), list(plan.source_schema.tables))
        part = learned_part(plan.parts, table)
        try:
            whole = parse_condition(sql, table, plan.database_schema, empty, exact_times=True)
            for term in joined(whole.term, "and"):
                conditions.append(Condition(sql, part, whole.with_term(term), plan, codecs))
                conditions[-1].check_stand_ins()
        except TablekinError as error:
            raise TablekinError(
                f"The condition `{shortened(sql)}` on table {table!r} cannot be used. {error}"
            ) from None
    return conditions


def _split(text: str, tables: list[str], of_source: list[str]) -> tuple[str, str]:
    for table in sorted(tables, key=len, reverse=True):
        if text.lstrip().startswith(table) and (rest := text.lstrip()[len(table) :].lstrip()).startswith(":"):
            return table, rest[1:].strip()
    name, colon, rest = text.partition(":")
    if colon and not rest.startswith(":") and not set(name) & set("'=<>("):
        raise unknown_name("table", name.strip(), tables)
    if len(of_source) > 1:
        raise TablekinError(f'A condition starts with its table, as in "{tables[0]}: {text.strip()}".')
    return tables[0], text.strip()


@dataclass(frozen=True)
class Condition:
    """One operand of a `where` condition, bound to the part whose rows it tests."""

    text: str
    part: Part
    expression: Expression
    plan: Plan
    codecs: Mapping[str, TableCodecs]

    def holds(self, rows: View, read: Reader) -> np.ndarray:
        """As in SQL's WHERE, what is unknown does not."""
        return evaluate(self.expression, _DrawnRows(self.plan, self.codecs, rows, read)) == 1

    @cached_property
    def cells(self) -> list[tuple[Part, Cell]]:
        """All that it reads, each from the part that it starts at: the table itself, or a child."""
        return list(self._cells(self.expression, self.part))

    def check_stand_ins(self) -> None:
        for part, cell in self._cells(_without_presence(self.expression), self.part):
            holder = part_at(self.plan.parts, part, cell.path)
            if cell.column in holder.columns and is_made_up(self.plan, holder.columns[cell.column].origin):
                raise TablekinError(
                    f"The values of column {cell.column!r} are made up, so only IS NULL can test them. "
                    "To choose them yourself, use --given."
                )

    def guide(self, frames: Mapping[str, Frame], read: Reader) -> tuple[str, Guide] | None:
        """For a condition that one drawn column decides. It is refused if no value of that column meets it."""
        copies = {step.column: step.value for step in self.part.steps if isinstance(step, Derive)}
        terms = [substitute(cell, copies) for _, cell in self.cells]
        codecs = self.codecs[self.part.table].parts[self.part.name].codecs
        columns, sums = needs(*terms), {total.column for total in self.part.sums}
        if self.expression.aggregates or len(columns) != 1 or not columns <= codecs.keys() - sums:
            return None
        if any(_is_derived(self.codecs[ref.table_from(self.part.table)], ref.column) for ref in self.expression.refs):
            return None
        [column] = columns
        codec = codecs[column]
        values, is_single = code_values(codec)
        rows = View(frames, self.part.name, np.full(len(values), -1), {column: values})
        copied = {name: term(rows) for name, term in copies.items() if needs(term) == columns}
        holds = self.holds(rows.proposing(copied), read)
        guide = Guide((holds | ~is_single).astype(float), *self._limits(column, codec.grid))
        factors = guide.of(codec, np.empty((1, 0)))[0] * codec.digits[0].possible
        if isinstance(codec, Category) and self._refuses_invented(column, codec, frames, read):
            factors[-2] = guide.factors[-2] = 0
        if not factors.any() or guide.low > guide.high or guide.low > codec.span[1] or guide.high < codec.span[0]:
            raise self._impossible(column)
        return column, guide

    def _refuses_invented(self, column: str, codec: Category, frames: Mapping[str, Frame], read: Reader) -> bool:
        """Whether labels are invented for the column, and none of them meets the condition."""
        if not codec.invented or column not in self.part.columns or codec.choices is not None:
            return False
        invented = codec.beyond(np.arange(-codec.invented, 0), np.random.default_rng(0))
        return not self.holds(View(frames, self.part.name, np.full(len(invented), -1), {column: invented}), read).any()

    def _limits(self, column: str, grid: Grid) -> tuple[float, float]:
        about, low, high = self.part.columns.get(column), -np.inf, np.inf
        names = [name for name, each in self.expression.inputs.items() if each == ColumnRef(column=column)]
        if names and about and about.kind.is_ordered and about.numbering == FloatEncoding():
            for bound in bounds(self.expression.term, names[0]):
                if (limit := constant_value(bound.limit)) is not None and bound.side == "low":
                    low = max(low, float(grid.above(np.array(limit))) if bound.strict else limit)
                elif limit is not None:
                    high = min(high, float(grid.below(np.array(limit))) if bound.strict else limit)
        return low, high

    def _impossible(self, column: str) -> TablekinError:
        labels = self.codecs[self.part.table].parts[self.part.name].labels.get(column)
        known = {text.casefold(): text for text in labels.texts} if labels else {}
        written = [leaf for each in self.expression.inputs.values() for leaf in leaves(each) if isinstance(leaf, str)]
        near = [match for text in written for match in difflib.get_close_matches(text.casefold(), known, n=1)]
        hint = f"Did you mean {known[near[0]]!r}?" if near else "Values that few subjects have are not learned."
        return TablekinError(
            f"The condition `{shortened(self.text)}` on table {self.part.table!r} has an estimated probability of 0: "
            f"no value that the model knows for column {self.expression.refs[0].column!r} meets it. {hint}"
        )

    def _cells(self, expression: Expression, part: Part) -> Iterator[tuple[Part, Cell]]:
        for ref in expression.refs:
            yield part, Cell(column=ref.column, path=link_path(self.plan.parts, part, ref.path))
        for aggregate in expression.aggregates.values():
            child = self.plan.parts[aggregate.child]
            *path, last = link_path(self.plan.parts, child, [aggregate.key])
            yield child, Cell(column=last, path=path)
            yield from self._cells(aggregate.of, child)


@dataclass(frozen=True)
class _DrawnRows:
    """A resolver for rows of a frame, with the values that the output will have."""

    plan: Plan
    codecs: Mapping[str, TableCodecs]
    view: View
    read: Reader

    def __len__(self) -> int:
        return len(self.view)

    def column(self, ref: ColumnRef) -> pa.ChunkedArray:
        rows = self._follow(self.view, ref.path)
        holder, name = self.plan.parts[rows.name], ref.column
        if is_made_up(self.plan, holder.columns[name].origin):
            return pa.chunked_array([pa.array(0 * rows[name], from_pandas=True)])
        if not _is_derived(codecs := self.codecs[holder.table], name):
            return plain(pa.chunked_array(self.read(rows[name], holder, name)))
        # The output will have it computed anew from the rest of its row.
        columns = [self.read(rows[each], holder, each) for each in codecs.arrow_schema.names]
        return plain(recompute(holder.table, pa.Table.from_arrays(columns, schema=codecs.arrow_schema))[name])

    def aggregate(self, aggregate: Aggregate) -> np.ndarray:
        children = View.whole(self.view.frames, aggregate.child)
        values, parents = evaluate(aggregate.of, replace(self, view=children)), self._follow(children, [aggregate.key])
        return aggregated(aggregate.function, values, parents.rows, len(self.view.frame))[self.view.rows]

    def _follow(self, view: View, keys: Sequence[ForeignKey]) -> View:
        return view.follow(*link_path(self.plan.parts, self.plan.parts[view.name], keys))


def _is_derived(codecs: TableCodecs, column: str) -> bool:
    return bool(field_metadata.get(codecs.arrow_schema.field(column), field_metadata.DERIVED))


def _without_presence(expression: Expression) -> Expression:
    """Without the tests of whether a column is missing."""

    def blank(term: Term) -> Term:
        tested = term.arguments[0] if isinstance(term, Call) and term.function == "known" else None
        is_bare = isinstance(tested, Cell) and isinstance(expression.inputs[tested.column], ColumnRef)
        return Constant(value=None) if is_bare else term

    rest = expression.with_term(rewrite(expression.term, blank))
    inner = {name: each.model_copy(update={"of": _without_presence(each.of)}) for name, each in rest.aggregates.items()}
    return Expression(term=rest.term, inputs=rest.inputs | inner)
