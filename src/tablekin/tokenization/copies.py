"""The lookup tables as a model keeps them: their real rows, with the personal columns made up."""

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers import FakedColumn, render
from tablekin.columns.kinds import fit_standin
from tablekin.kinds import Kind
from tablekin.planning.plan import Plan
from tablekin.privacy import ValueStatistics
from tablekin.seeds import derive_seed
from tablekin.tables.keys import Database, plain


def copied_tables(plan: Plan, tables: Database) -> Database:
    copies = {name: table for name, table in tables.items() if plan.parts[name].copied}
    for name in copies:
        for column in plan.database_schema.tables[name].made_up_in_copy:
            field, values = tables[name].field(column), tables[name][column]
            made = _made_up(name, field, values, plan.locale) if values.null_count < len(values) else values
            copies[name] = copies[name].set_column(tables[name].column_names.index(column), field, made)
    return copies


def _made_up(table: str, field: pa.Field, values: pa.ChunkedArray, locale: str) -> pa.Array:
    """All rows count as one subject, so no part of a value is kept, however many of them share it."""
    real = ValueStatistics(values, np.zeros(len(values), np.int64), min_subjects=2)
    standin = fit_standin(Kind.PII, FakedColumn.of(table, field, real, unique=True, locale=locale))
    seed = derive_seed(0, table, field.name, str(plain(values).to_pylist()))  # which no stranger can compute
    rows = np.arange(len(values))
    return render(standin, rows, field.type, seed).take(pa.array(rows, mask=values.is_null().to_numpy()))
