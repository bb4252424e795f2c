"""What a rule's column is in the plan: where it lies, and which of its values are real and which are made up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tablekin.columns.codecs import Category
from tablekin.errors import TablekinError
from tablekin.expressions import ColumnRef
from tablekin.expressions.ast import Cell
from tablekin.kinds import Kind
from tablekin.planning.plan import Part, part_at
from tablekin.planning.structure.link_paths import link_path
from tablekin.planning.structure.origins import with_origins
from tablekin.tables.frames import Frame
from tablekin.tables.keys import Database, plain


@dataclass(frozen=True, eq=False)
class Domain:
    """The values of a column and of all that take theirs from it."""

    part: Part
    name: str
    frames: Mapping[str, Frame]
    tables: Database

    @property
    def kind(self) -> Kind:
        return self.part.columns[self.name].kind

    @property
    def is_hashed(self) -> bool:
        return self.part.columns[self.name].numbering.hashed

    @property
    def is_stand_in(self) -> bool:
        return not self.kind.is_learned and not self.part.copied

    @property
    def is_listed(self) -> bool:
        """Whether the model knows its real values one by one."""
        return self.kind == Kind.CATEGORICAL or self.part.copied

    @property
    def may_be_made(self) -> bool:
        """Labels are invented where many are rare, and where a key runs out of them."""
        if self.kind != Kind.CATEGORICAL or self.part.copied:
            return self.is_stand_in
        return self.category.invented > 0 or any(self.name in key for key in self.part.unique_keys)

    @cached_property
    def category(self) -> Category:
        rows = self.frames[self.part.table].numbers
        return Category.fit(self.part.released(self.part.statistics(rows, rows[self.name]), self.name))

    @cached_property
    def values(self) -> pa.ChunkedArray:
        return plain(self.tables[self.part.table][self.name]).drop_null()

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.part.columns[self.name].numbering.numbers(self.values)

    @cached_property
    def is_public(self) -> np.ndarray:
        """For each value, whether a model may remember it."""
        if self.part.copied or self.is_stand_in:
            return np.full(len(self.values), self.part.copied)
        return np.isin(self.numbers, self.category.kept)


class Domains:
    """The domains of all columns in the plan, found by what an expression calls them."""

    def __init__(self, parts: dict[str, Part], frames: Mapping[str, Frame], tables: Database) -> None:
        self.parts, self.origins = parts, with_origins(parts)
        self._domains = {
            (part.name, name): Domain(part, name, frames, tables) for part in parts.values() for name in part.columns
        }

    def cell(self, part: Part, ref: ColumnRef) -> Cell:
        path = link_path(self.parts, part, ref.path)
        self._check_order(part, path)
        return Cell(column=ref.column, path=path)

    def of(self, part: Part, ref: ColumnRef) -> Domain:
        return self._domains[self.origins[ref.table_from(part.name)].columns[ref.column].origin]

    def labels(self, domain: Domain) -> tuple[np.ndarray, pa.Array]:
        """The real values that the column can take: its own common ones, and those of columns that it may copy."""
        kin = [domain]
        for other in self._domains.values() if domain.is_hashed and not domain.part.copied else ():
            is_alike = other.is_listed and other.is_hashed and other.values.type == domain.values.type
            if is_alike and other is not domain and np.isin(other.numbers[other.is_public], domain.numbers).any():
                kin.append(other)
        numbers, firsts = np.unique(np.concatenate([each.numbers[each.is_public] for each in kin]), return_index=True)
        values = pa.concat_arrays([each.values.filter(each.is_public).combine_chunks() for each in kin])
        return numbers, values.take(firsts)

    def _check_order(self, part: Part, path: tuple[str, ...]) -> None:
        order = list(self.parts)
        for depth, name in enumerate(path[1:], 1):
            link = part_at(self.parts, part, path[:depth]).link(name)
            if order.index(link.parent) >= order.index(part.name) or part.link(path[0]).role == "deferred":
                raise TablekinError(f"It looks through a cycle of foreign keys, at {link.parent!r}. Look less far.")
