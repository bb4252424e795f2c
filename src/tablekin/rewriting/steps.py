"""The steps from the source's tables to those that are learned, and back. Each takes a column piece by piece."""

from typing import Annotated, Literal

import pyarrow as pa
from pydantic import Field

from tablekin.kinds import Kind
from tablekin.record import Record
from tablekin.rewriting.blanks import Blanks
from tablekin.rewriting.containers import Members, Positions
from tablekin.rewriting.documents import Document
from tablekin.rewriting.mixed import Dated, Mixed
from tablekin.rewriting.moments import Moments
from tablekin.rewriting.nesting import Nesting
from tablekin.rewriting.phrased import Phrased
from tablekin.rewriting.polymorphic import Branches
from tablekin.rewriting.restructuring import AnyStructure
from tablekin.rewriting.rewrite import SAME
from tablekin.rewriting.spelled import Spelled
from tablekin.rewriting.stored import as_type, field_of, plain_like, spliced
from tablekin.rewriting.structure import StructureStep
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.tables.keys import Database

# Every rewrite, in the order in which a column is offered to them.
AnyRewrite = Document | Members | Positions | Spelled | Moments | Phrased | Dated | Mixed | Blanks


class Replacement(Record):
    """A step that puts a rewrite's parts in the place of a column."""

    form: Literal["replacement"] = "replacement"
    table: str
    column: str
    position: int
    field: str
    names: dict[str, str]  # of the parts, by suffix
    rewrite: Annotated[AnyRewrite, Field(discriminator="form")]

    def apply(self, tables: Database) -> Database:
        table, field = tables[self.table], field_of(self.field)
        if not {self.column, *self.rewrite.reads} <= set(table.column_names):
            return tables
        pieces = chunks.pieces(table.select([self.column, *self.rewrite.reads]))
        parts = chunks.spool(self.rewrite.forward(plain_like(rows[self.column], field), rows) for rows in pieces)
        named = [(parts.field(suffix).with_name(name), parts[suffix]) for suffix, name in self.names.items()]
        return tables | {self.table: spliced(table, self.position, [self.column, *self.names.values()], named)}

    def undo(self, tables: Database) -> Database:
        table, field = tables[self.table], field_of(self.field)
        pieces = chunks.pieces(table.select([*self.names.values(), *self.rewrite.reads]))
        values = chunks.spool_column(as_type(self._inverse(rows, field), field.type) for rows in pieces)
        return tables | {self.table: spliced(table, self.position, self.names.values(), [(field, values)])}

    def _inverse(self, rows: pa.Table, field: pa.Field) -> pa.Array:
        parts = rows.select(list(self.names.values())).rename_columns(list(self.names))
        return self.rewrite.inverse(parts, field, rows)


class Rewrites(Record):
    """All steps of a database in order, and the schema that it had before them."""

    steps: tuple[Annotated[Replacement | Nesting | AnyStructure, Field(discriminator="form")], ...] = ()
    source_schema: Schema | None = None
    leaves: dict[str, dict[str, Kind]] = {}  # by table of the source, the parts whose kinds a schema file may give

    @property
    def tables(self) -> list[str]:
        """Those that the steps change or make."""
        made = [step.child for step in self.steps if isinstance(step, Nesting)]
        return list(dict.fromkeys([*(step.table for step in self.steps), *made]))

    def apply(self, tables: Database) -> Database:
        """Of any of the source's tables, with any of their columns."""
        for step in self.steps:
            tables = step.apply(tables) if step.table in tables else tables
        return tables

    def undo(self, tables: Database) -> Database:
        """Of any of the rewritten tables, each with all the child tables that were made of it."""
        for step in reversed(self.steps):
            needs = step.needs if isinstance(step, StructureStep) else ()
            tables = step.undo(tables) if tables.keys() >= {step.table, *needs} else tables
        return tables

    def needs(self, table: str) -> list[str]:
        """The other tables of the source without which this one cannot be undone."""
        return [
            name
            for step in self.steps
            if isinstance(step, StructureStep) and step.table == table
            for name in step.needs
        ]

    def deciding(self, table: str) -> list[str]:
        """The columns of types, which must be drawn before the table's links and depths."""
        about = self.source_schema.tables.get(table) if self.source_schema else None
        types = [about.subtypes.by] if about and about.subtypes else []
        return types + [step.by for step in self.steps if isinstance(step, Branches) and step.table == table]

    def fields_of(self, table: str) -> list[pa.Field]:
        """Those of a table of the source that are rewritten."""
        source = self.source_schema.tables[table].columns if self.source_schema else {}
        firsts = {
            field.name: field
            for step in reversed(self.steps)
            if step.table == table
            for field in (step.fields if isinstance(step, StructureStep) else [field_of(step.field)])
        }
        return [firsts[column] for column in source if column in firsts]

    def ordered(self, table: str, columns: list[str]) -> list[str]:
        """The same columns, with each part that keeps its column's name moved before the other parts."""
        columns = list(columns)
        for step in reversed(self.steps):
            if isinstance(step, Replacement) and step.table == table and step.names.get(SAME) in columns:
                first = min(columns.index(name) for name in step.names.values() if name in columns)
                columns.insert(first, columns.pop(columns.index(step.column)))
        return columns
