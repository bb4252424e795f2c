"""`TABLE: CONDITION`, read against a model and tested on frames."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError, shortened, unknown_name
from tablekin.expressions import Aggregate, Expression, Source, evaluate_on, parse_condition, recompute
from tablekin.expressions.ast import Call, Cell, Constant, Term, constant_value, joined, needs, rewrite, substitute
from tablekin.expressions.expression import leaves
from tablekin.expressions.values import aggregated
from tablekin.planning.plan import Derive, Part, Plan, learned_part, part_at
from tablekin.planning.rules.bounds import bounds
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.conditional.guides import Guide, code_values
from tablekin.schema import ForeignKey
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.float_encoding import FloatEncoding
from tablekin.tables.frames import Frame, View
from tablekin.tables.grid import Grid
from tablekin.tokenization import TableCodecs

Reader = Callable[[np.ndarray, Part, str], pa.Array]  # a column's numbers as its values


def parse_conditions(texts: Sequence[str], plan: Plan, codecs: Mapping[str, TableCodecs]) -> list["Condition"]:
    """One for each operand of an outermost AND."""
    empty = {name: table.arrow_schema.empty_table() for name, table in codecs.items()}
    conditions = []
    for text in texts:
        table, sql = _split(text, list(plan.database_schema.tables))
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


def _split(text: str, tables: list[str]) -> tuple[str, str]:
    for table in sorted(tables, key=len, reverse=True):
        if text.lstrip().startswith(table) and (rest := text.lstrip()[len(table) :].lstrip()).startswith(":"):
            return table, rest[1:].strip()
    name, colon, rest = text.partition(":")
    if colon and not rest.startswith(":") and not set(name) & set("'=<>("):
        raise unknown_name("table", name.strip(), tables)
    if len(tables) > 1:
        raise TablekinError(f'A condition starts with its table, as in "{tables[0]}: {text.strip()}".')
    return tables[0], text.strip()


@dataclass(frozen=True)
class Condition:
    text: str
    part: Part
    expression: Expression
    plan: Plan
    codecs: Mapping[str, TableCodecs]

    def holds(self, rows: View, read: Reader) -> np.ndarray:
        """As in SQL's WHERE, what is unknown does not."""
        return self._numbers(self.expression, self.part, rows, read) == 1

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
        if any(self._is_derived(source, self.part) for source in self.expression.sources):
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
        names = [name for name, each in self.expression.inputs.items() if each == Source(column=column)]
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
            f"no value that the model knows for column {self.expression.sources[0].column!r} meets it. {hint}"
        )

    def _numbers(self, expression: Expression, part: Part, rows: View, read: Reader) -> np.ndarray:
        columns = {source: self._values(source, part, rows, read) for source in expression.sources}
        inputs = {
            name: self._aggregate(each, rows, read)
            if isinstance(each, Aggregate)
            else evaluate_on(
                expression.with_term(Cell(column=name)), columns or {Source(column=""): pa.nulls(len(rows))}
            )
            for name, each in expression.inputs.items()
        }
        return expression.term(View({}, "", np.arange(len(rows)), inputs))

    def _values(self, source: Source, part: Part, rows: View, read: Reader) -> pa.Array | pa.ChunkedArray:
        path = self._path(part, source.path)
        holder, rows = part_at(self.plan.parts, part, path), rows.follow(*path)
        if is_made_up(self.plan, holder.columns[source.column].origin):
            return pa.array(0 * rows[source.column], from_pandas=True)
        if not self._is_derived(source, part):
            return read(rows[source.column], holder, source.column)
        # The output will have it computed anew from the rest of its row.
        schema = self.codecs[holder.table].arrow_schema
        columns = [read(rows[name], holder, name) for name in schema.names]
        return recompute(holder.table, pa.Table.from_arrays(columns, schema=schema))[source.column]

    def _is_derived(self, source: Source, part: Part) -> bool:
        field = self.codecs[source.table_from(part.table)].arrow_schema.field(source.column)
        return bool(field_metadata.get(field, field_metadata.DERIVED))

    def _aggregate(self, aggregate: Aggregate, rows: View, read: Reader) -> np.ndarray:
        child, children = self.plan.parts[aggregate.child], View.whole(rows.frames, aggregate.child)
        parents = children.follow(*self._path(child, [aggregate.key])).rows
        values = self._numbers(aggregate.of, child, children, read)
        return aggregated(aggregate.function, values, parents, len(rows.frame))[rows.rows]

    def _cells(self, expression: Expression, part: Part) -> Iterator[tuple[Part, Cell]]:
        for source in expression.sources:
            yield part, Cell(column=source.column, path=self._path(part, source.path))
        for aggregate in expression.aggregates.values():
            child = self.plan.parts[aggregate.child]
            *path, last = self._path(child, [aggregate.key])
            yield child, Cell(column=last, path=path)
            yield from self._cells(aggregate.of, child)

    def _path(self, part: Part, keys: Sequence[ForeignKey]) -> tuple[str, ...]:
        """The links of these keys. A table's entities may hold one."""
        if not keys:
            return ()
        for link in (link for link in part.links if link.role != "anchor"):
            if link.key == keys[0]:
                return (link.name, *self._path(self.plan.parts[link.parent], keys[1:]))
        assert part.owner
        return (part.owner.name, *self._path(self.plan.parts[part.owner.parent], keys))


def _without_presence(expression: Expression) -> Expression:
    """Without the tests of whether a column is missing."""

    def blank(term: Term) -> Term:
        tested = term.arguments[0] if isinstance(term, Call) and term.function == "known" else None
        is_bare = isinstance(tested, Cell) and isinstance(expression.inputs[tested.column], Source)
        return Constant(value=None) if is_bare else term

    rest = expression.with_term(rewrite(expression.term, blank))
    inner = {name: each.model_copy(update={"of": _without_presence(each.of)}) for name, each in rest.aggregates.items()}
    return Expression(term=rest.term, inputs=rest.inputs | inner)
