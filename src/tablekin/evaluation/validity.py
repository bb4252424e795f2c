"""Whether the synthetic database has the real one's shape and keeps its keys and rules.

Every row is checked, with one join or sort for each key and one pass for each rule.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError, shortened
from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.estimates import spread_out
from tablekin.evaluation.scores import Fault, FaultKind
from tablekin.expressions.rules import count_violations
from tablekin.expressions.rules.violations import broken_rows, read_rule
from tablekin.ingest import without_hashed_keys
from tablekin.ingest.stored_trees import rows_of
from tablekin.schema import PolymorphicKey, Schema, TableSchema
from tablekin.storage.value_formats import field_metadata
from tablekin.tables.keys import Database, agree, cast, incomplete, orphans, plain, repeats

CHANCE_ROWS = 10
RAREST_CHANCE = 0.001
TYPE_FAMILIES = (
    pa.types.is_integer,
    lambda type_: pa.types.is_floating(type_) or pa.types.is_decimal(type_),
    lambda type_: pa.types.is_date(type_) or pa.types.is_timestamp(type_),
    lambda type_: pa.types.is_string(type_) or pa.types.is_large_string(type_),
    lambda type_: pa.types.is_binary(type_) or pa.types.is_large_binary(type_),
    pa.types.is_time,
    pa.types.is_duration,
)


def check_validity(real: Database, synthetic: Database, schema: Schema, steered: bool = False) -> list[Fault]:
    """Every way in which `synthetic` differs in shape or breaks a key or rule. An empty list means valid."""
    faults = [Fault(kind="extra table", table=name) for name in synthetic if name not in real]
    for name in schema.tables:
        if name not in synthetic:
            faults.append(Fault(kind="missing table", table=name))
            continue
        if len(real[name]) and not len(synthetic[name]):
            faults.append(Fault(kind="empty table", table=name))
        faults += _column_faults(name, without_hashed_keys(real[name]), synthetic[name])
        faults += _key_faults(name, schema, real, synthetic, steered)
        faults += _rule_faults(name, schema, real, synthetic)
    return faults


def allowing_for_chance(comparison: Comparison, fault: Fault) -> Fault:
    """A second real sample may have a few missing values where the first has none, and none of a few rows."""
    (real, synthetic), name = comparison.views, fault.table
    if fault.kind == "empty table":
        ours, theirs = (sum(map(view.size, comparison.generated)) for view in comparison.views)
        return fault.model_copy(update={"by_chance": 0 < real.size(name) * theirs / max(ours, 1) < CHANCE_ROWS})
    if fault.kind != "missing values":
        return fault
    [column], table = fault.columns, comparison.schema.tables[name]
    rows = np.flatnonzero(incomplete(synthetic.tables[name], [column]))
    # The chance that all of so many subjects fall in the synthetic one of two samples.
    chance = (synthetic.size(name) / (real.size(name) + synthetic.size(name))) ** len(
        np.unique(synthetic.subjects(name)[rows])
    )
    may_be_missing = real.tables[name].field(column).nullable and column not in table.primary_key
    return fault.model_copy(
        update={"by_chance": may_be_missing and chance > RAREST_CHANCE, "examples": spread_out(rows)}
    )


def count_checks(schema: Schema, real: Database) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for name, table in schema.tables.items():
        counts.update(
            {
                "primary key": int(bool(table.primary_key)),
                "unique": len(table.unique_keys) - bool(table.primary_key),
                "foreign key": len(table.foreign_keys),
                "distinct": len(table.distinct),
                "rule": len(_rules(table, real[name])),
                "column": len(table.columns),
            }
        )
    return dict(counts)


def _column_faults(name: str, real: pa.Table, synthetic: pa.Table) -> Iterator[Fault]:
    wanted, found = set(real.column_names), set(synthetic.column_names)
    if missing := tuple(column for column in real.column_names if column not in found):
        yield Fault(kind="missing column", table=name, columns=missing)
    if extra := tuple(column for column in synthetic.column_names if column not in wanted):
        yield Fault(kind="extra column", table=name, columns=extra)
    if wanted == found and real.column_names != synthetic.column_names:
        yield Fault(kind="column order", table=name)
    for column in (column for column in real.column_names if column in found):
        ours, theirs = real[column], synthetic[column]
        if ours.type != theirs.type:
            kind: FaultKind = "type width" if _same_family(ours, theirs) else "type"
            yield Fault(kind=kind, table=name, columns=(column,), detail=f"{theirs.type} instead of {ours.type}")
        if theirs.null_count and len(ours) and not ours.null_count:
            yield Fault(kind="missing values", table=name, columns=(column,), rows=theirs.null_count)


def _same_family(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    if first.null_count == len(first) or second.null_count == len(second):
        return True
    types = plain(first[:0]).type, plain(second[:0]).type
    return types[0] == types[1] or any(all(map(family, types)) for family in TYPE_FAMILIES)


def _key_faults(name: str, database: Schema, real: Database, synthetic: Database, steered: bool) -> Iterator[Fault]:
    """Where the real rows may break a key, so may about as large a share of the synthetic ones."""
    schema = database.tables[name]
    unenforced = {key.columns for key in schema.foreign_keys if not key.enforced}
    unenforced |= {(key.column,) for key in schema.polymorphic_keys}
    for fault in (fault for fault in _key_checks(name, database, synthetic) if fault.rows):
        if fault.columns in unenforced if fault.kind == "foreign key" else schema.keep_invalid_rows:
            alike = [
                each
                for each in _key_checks(name, database, real)
                if (each.kind, each.columns, each.detail) == (fault.kind, fault.columns, fault.detail)
            ]
            share = sum(each.rows or 0 for each in alike) / max(len(real[name]), 1)
            if steered or (fault.rows or 0) <= min(2 * share, (1 + share) / 2) * len(synthetic[name]) + CHANCE_ROWS:
                continue
        yield fault


def _key_checks(name: str, database: Schema, tables: Database) -> Iterator[Fault]:
    """A count of broken rows for each key. One over a missing column is skipped: that is a fault already."""
    table, schema = tables[name], database.tables[name]

    def fault(kind: FaultKind, columns: tuple[str, ...], broken: np.ndarray, detail: str = "") -> Fault:
        rows = np.flatnonzero(broken)
        return Fault(kind=kind, table=name, columns=columns, rows=len(rows), detail=detail, examples=spread_out(rows))

    for key in schema.unique_keys:
        if _has(tables, name, key):
            yield fault(
                "primary key" if key == schema.primary_key else "unique", key, repeats([table[each] for each in key])
            )
    for link in schema.foreign_keys:
        if _has(tables, name, link.columns) and _has(tables, link.parent, link.parent_columns):
            yield fault("foreign key", link.columns, orphans(table, tables[link.parent], link), link.parent)
    for each in schema.polymorphic_keys:
        if _has(tables, name, (each.column, each.by)):
            yield fault(
                "foreign key", (each.column,), _dangling(table, each, tables, database), "the table of its type"
            )
    for pair in schema.distinct:
        if _has(tables, name, pair):
            yield fault("distinct", pair, agree(table, *pair))


def _dangling(table: pa.Table, key: PolymorphicKey, tables: Database, database: Schema) -> np.ndarray:
    lost, types = np.zeros(len(table), bool), cast(plain(table[key.by]), pa.string())
    for type, parent in key.parents.items():
        if _has(tables, parent, columns := database.tables[parent].primary_key):
            is_its = pc.equal(types, type).fill_null(False).to_numpy() & ~incomplete(table, [key.column])
            lost |= is_its & (rows_of(table[key.column], tables[parent][columns[0]]) < 0)
    return lost


def _rules(table: TableSchema, real: pa.Table) -> list[str]:
    """With the equation of each derived column that follows from the rest of its row."""
    computed = [
        rule for name, rule in table.equations.items() if field_metadata.get(real.field(name), field_metadata.DERIVED)
    ]
    return list(dict.fromkeys([*table.rules, *computed]))


def _rule_faults(name: str, schema: Schema, real: Database, synthetic: Database) -> Iterator[Fault]:
    """A CHECK that the real rows break, as it is read here, cannot be held against the synthetic ones."""
    table = schema.tables[name]
    own = set(table.rules) - set(table.checks)
    for rule in _rules(table, real[name]):
        try:
            rows = np.flatnonzero(broken_rows(read_rule(rule, name, schema, synthetic), name, synthetic))
            checked = not (len(rows) and rule not in own and count_violations(rule, name, schema, real))
        except TablekinError:
            checked = False
        if not checked:
            yield Fault(kind="unchecked rule", table=name, detail=shortened(rule))
        elif len(rows):
            yield Fault(kind="rule", table=name, detail=shortened(rule), rows=len(rows), examples=spread_out(rows))


def _has(tables: Database, name: str, columns: tuple[str, ...]) -> bool:
    return name in tables and set(columns) <= set(tables[name].column_names)
