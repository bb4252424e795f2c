"""The lookup tables as a model keeps them: their real rows, with the personal columns made up."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, StandIn, fit_generated, render
from tablekin.columns.fakers.nouns import fit_numbered_nouns, has_room_for_number
from tablekin.columns.kinds import fit_standin
from tablekin.ingest import subject_rows
from tablekin.kinds import Kind
from tablekin.planning.plan import Plan
from tablekin.privacy import ValueStatistics
from tablekin.seeds import derive_seed
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.frames import SUBJECT
from tablekin.tables.keys import Database, parent_rows

SECRET_ROWS = 100


def copied_tables(plan: Plan, tables: Database) -> Database:
    copies = {name: table for name, table in tables.items() if plan.parts[name].copied}
    columns = [(name, column) for name in copies for column in plan.database_schema.tables[name].made_up_in_copy]
    secret = _secret(plan, tables) if columns else 0
    for name, column in columns:
        field, values = tables[name].field(column), tables[name][column]
        if values.null_count < len(values):
            is_label = column in plan.database_schema.tables[name].keep_common
            is_kept = _is_common(name, plan, tables) if is_label else np.zeros(len(values), bool)
            made = _made_up(name, field, values, plan, derive_seed(secret, name, column))
            made = pc.if_else(is_kept, values.combine_chunks(), made) if is_kept.any() else made
            copies[name] = copies[name].set_column(tables[name].column_names.index(column), field, made)
    return copies


def _is_common(name: str, plan: Plan, tables: Database) -> np.ndarray:
    """For each row, whether enough subjects of one synthesized table refer to it."""
    is_common = np.zeros(len(tables[name]), bool)
    for child, key in plan.database_schema.references_to(name):
        if not plan.parts[child].copied:
            rows = parent_rows(tables[child], tables[name], key)
            subjects = {SUBJECT: subject_rows(plan.database_schema, tables, child)[rows >= 0]}
            is_common |= plan.parts[child].statistics(subjects, rows[rows >= 0]).is_common(len(is_common))
    return is_common


def _secret(plan: Plan, tables: Database) -> int:
    """From all tables: a seed from the column alone could be used to test guesses at its few values."""
    numbers = (
        column.numbering.numbers(table[header][:SECRET_ROWS]).tobytes().hex()
        for name, table in tables.items()
        for header, column in plan.parts[name].columns.items()
    )
    return derive_seed(0, *numbers)


def _made_up(table: str, field: pa.Field, values: pa.ChunkedArray, plan: Plan, seed: int) -> pa.Array:
    """All rows count as one subject, so no part of a value is kept, however many of them share it."""
    real = ValueStatistics(values, np.zeros(len(values), np.int64), min_subjects=2)
    column = FakedColumn.of(table, field, real, unique=True, locale=plan.locale)
    schema = plan.database_schema.tables[table]
    if field.name in schema.generate:
        is_key = any(field.name in key for key in schema.unique_keys)
        standin = fit_generated(replace(column, unique=is_key), schema.generate[field.name])
    elif field.name in schema.keep_common and is_text(field.type) and has_room_for_number(column):
        standin = StandIn.of(column, fit_numbered_nouns(column))
    else:
        standin = fit_standin(Kind.PII, column)
    rows = np.arange(len(values))
    return render(standin, rows, field.type, seed).take(pa.array(rows, mask=values.is_null().to_numpy()))
