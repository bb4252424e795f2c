"""The inverse transform: sampled numbers become labels, ids, stand-ins and the source's types."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tablekin.errors import TablekinError
from tablekin.expressions import recompute
from tablekin.frames import find
from tablekin.keys import Database, key_numbers, plain
from tablekin.numbering import EXACT, from_text
from tablekin.planning.arrangement import sort_order
from tablekin.planning.plan import Column, Part, Plan
from tablekin.rules.demands import Obedient
from tablekin.schema import LEARNED_KINDS
from tablekin.standins import capacity
from tablekin.tokenization.fitting import PartCodecs, TableCodecs, by_part
from tablekin.tokenization.types import in_order

FAMILY = "tablekin:family"


def restore(
    name: str, sampled: pa.Table, plan: Plan, codecs: dict[str, TableCodecs], copied: Database, seed: int
) -> pa.Table:
    if name in copied:
        return copied[name]
    inverse, schema = _Inverse(plan, codecs, seed), codecs[name].arrow_schema
    columns = [
        inverse.column(sampled[field.name].to_numpy(), plan.parts[name].columns[field.name], field.type)
        for field in schema
    ]
    for column, ranking in codecs[name].rankings.items():
        columns[schema.names.index(column)] = in_order(columns[schema.names.index(column)], ranking)
    table = recompute(name, pa.Table.from_arrays(columns, schema=schema))
    _check_keys(plan.parts[name], table)
    if not (sort_by := plan.database_schema.tables[name].sort_by):
        return table
    order = sort_order(table, sort_by)
    return table.take(order[np.argsort(sampled[FAMILY].to_numpy()[order].astype(np.uint64), kind="stable")])


def check_capacity(plan: Plan, codecs: Mapping[str, PartCodecs], rows: Mapping[str, int]) -> None:
    for part in plan.parts.values():
        for name, standin in codecs[part.name].standins.items():
            if part.columns[name].unique and rows[part.name] > (most := capacity(standin) or rows[part.name]):
                raise TablekinError(
                    f"Table {part.table!r} cannot have {rows[part.name]:,} rows: the type of column {name!r} holds "
                    f"{most:,} different values. Ask for fewer rows, or widen the type in the source."
                )


def _check_keys(part: Part, table: pa.Table) -> None:
    """Keys that were different as numbers can meet again at the end of a narrow type."""
    for key in part.unique_keys:
        if not any(part.columns[name].unique for name in key):
            numbers = key_numbers([table[name] for name in key])
            if (different := numbers.max(initial=-1) + 1) < (numbers >= 0).sum():
                raise TablekinError(
                    f"Table {part.table!r} cannot have {len(table):,} rows: its key {list(key)} ran out after "
                    f"{different:,} values. Ask for fewer rows, or widen the key's type in the source."
                )


class _Inverse:
    def __init__(self, plan: Plan, codecs: dict[str, TableCodecs], seed: int) -> None:
        self.plan, self.codecs, self.fitted, self.seed = plan, codecs, by_part(codecs), seed
        # A label has the same number everywhere, and a column may have been handed one by any other.
        labels = [labels for part in self.fitted.values() for labels in part.labels.values()]
        self.numbers, firsts = np.unique([number for each in labels for number in each.numbers], return_index=True)
        self.texts = np.array([text for each in labels for text in each.texts], object)[firsts]

    def column(self, numbers: np.ndarray, about: Column, type: pa.DataType) -> pa.Array:
        if np.isnan(numbers).all():
            return pa.nulls(len(numbers), type)
        part = self.plan.parts[about.origin[0]]
        origin, known = part.columns[about.origin[1]], ~np.isnan(numbers)
        is_made = origin.kind not in LEARNED_KINDS and not part.copied
        if not (is_made or origin.numbering.hashed or origin.kind == "categorical"):
            stored = _plain_type(type) if origin.numbering == about.numbering else self._stored(origin)
            return _as_type(origin.numbering.values(numbers, stored), type)
        distinct, inverse = np.unique(numbers[known], return_inverse=True)
        values = self._made(distinct, origin) if is_made else self._labels(distinct, origin)
        places = np.zeros(len(numbers), np.int64)
        places[known] = inverse
        return _as_type(values.take(pa.array(places, mask=~known)), type)

    def _stored(self, origin: Column) -> pa.DataType:
        field = self.codecs[self.plan.parts[origin.origin[0]].table].arrow_schema.field(origin.origin[1])
        return _plain_type(field.type)

    def _made(self, ordinals: np.ndarray, origin: Column, kept: pa.Array | tuple[()] = ()) -> pa.Array:
        standin = self.fitted[origin.origin[0]].standins[origin.origin[1]]
        maker = Obedient(self.plan, origin.origin, standin, self._stored(origin), self.seed, kept)
        return maker.render(ordinals.astype(np.int64))

    def _labels(self, distinct: np.ndarray, origin: Column) -> pa.Array:
        """The numbers are sorted, so those of invented labels come first."""
        invented = distinct <= -EXACT
        real = self._real_labels(distinct[~invented], origin)
        if not invented.any():
            return real
        part, name = self.fitted[origin.origin[0]], origin.origin[1]
        kept = self._real_labels(np.array(getattr(part.codecs.get(name), "kept", ())), origin)
        return pa.concat_arrays([self._made(-distinct[invented] - EXACT, origin, kept), real])

    def _real_labels(self, numbers: np.ndarray, origin: Column) -> pa.Array:
        if not origin.numbering.hashed:
            return origin.numbering.values(numbers, self._stored(origin))
        return from_text(self.texts[find(self.numbers, numbers)].tolist(), self._stored(origin))


def _plain_type(type: pa.DataType) -> pa.DataType:
    return plain(pa.chunked_array([], type)).type


def _as_type(values: pa.Array, type: pa.DataType) -> pa.Array:
    if isinstance(type, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(type, _as_type(values, type.storage_type))
    if pa.types.is_dictionary(type):
        return values.cast(type.value_type).dictionary_encode().cast(type)
    return values if values.type == type else values.cast(type)
