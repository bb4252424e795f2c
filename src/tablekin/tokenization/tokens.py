"""Token tables: a part's frame as Arrow, with the codes of each drawn column beside its numbers."""

import numpy as np
import pyarrow as pa

from tablekin.frames import HELD_OUT, Frame
from tablekin.keys import Database
from tablekin.planning.arrangement import arrange_frames
from tablekin.planning.plan import Part, Plan
from tablekin.tokenization.fitting import SOURCE, PartCodecs, TableCodecs

Parts = dict[str, pa.Table]


def arrange(plan: Plan, tables: Database, seed: int) -> dict[str, Parts]:
    frames, source_rows = arrange_frames(plan.parts, plan.database_schema, tables, seed)
    return {
        name: {part.label: pa.table(frames[part.name].numbers) for part in plan.parts_of(name)}
        | {SOURCE: table.take(source_rows[name])}
        for name, table in tables.items()
    }


def encode(name: str, plan: Plan, codecs: TableCodecs, arranged: Parts) -> Parts:
    tokens = {}
    for part in plan.parts_of(name):
        numbers = arranged[part.label]
        codes = {
            _code_column(column, digit): digits
            for column, codec in codecs.parts[part.name].codecs.items()
            for digit, digits in enumerate(codec.encode(numbers[column].to_numpy()).T)
        }
        tokens[part.label] = pa.table(dict(zip(numbers.column_names, numbers.columns, strict=True)) | codes)
    return tokens


def as_frame(part: Part, codecs: PartCodecs, tokens: pa.Table) -> Frame:
    columns = dict(zip(tokens.column_names, (column.to_numpy() for column in tokens.columns), strict=True))
    codes = {
        column: np.column_stack([columns.pop(_code_column(column, digit)) for digit in range(len(codec.digits))])
        for column, codec in codecs.codecs.items()
    }
    return Frame(part.parents, columns, codes)


def copied_tables(plan: Plan, tables: Database) -> Database:
    return {name: table for name, table in tables.items() if plan.parts[name].copied}


def held_out_rows(plan: Plan, tables: Database, seed: int) -> dict[str, np.ndarray]:
    """Which rows of each table only validate, and are never learned from."""
    frames, source_rows = arrange_frames(plan.parts, plan.database_schema, tables, seed)
    return {name: frames[name].numbers[HELD_OUT][np.argsort(source_rows[name])] > 0 for name in tables}


def _code_column(column: str, digit: int) -> str:
    return f"tablekin:code {digit}:{column}"
