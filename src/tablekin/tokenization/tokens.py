"""Token tables: a part's frame as Arrow, with the codes of each drawn column beside its numbers."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tablekin.ingest import without_hashed_keys
from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.arrangement import arrange_frames, inverse
from tablekin.planning.validation.coverage import Coverage
from tablekin.tables import chunks
from tablekin.tables.frames import HELD_OUT, SUBJECT, Frame
from tablekin.tables.keys import Database
from tablekin.tables.subsample import blank_columns, subsample_rows
from tablekin.tokenization.fitting import PartCodecs, TableCodecs, by_part, by_table, source_label

Parts = dict[str, pa.Table]

SOURCE_ROW = "tablekin:source row"


def arrange(
    plan: Plan, tables: Database, seed: int, coverage: Mapping[str, Coverage] | None = None
) -> dict[str, Parts]:
    """The rewritten tables, by the source's table."""
    frames, source_rows = arrange_frames(plan.parts, plan.database_schema, tables, seed, coverage)
    arranged: dict[str, Parts] = {
        name: {
            part.label: pa.table(frames[part.name].numbers | {SOURCE_ROW: source_rows[part.name]})
            for part in plan.parts_of(name)
        }
        for name in plan.source_schema.tables
    }
    for name, table in tables.items():
        part = plan.parts[name]
        fitted = source_rows[name] if part.copied else source_rows[name][subsample_rows(len(table))]
        arranged[part.source_table][source_label(part)] = chunks.take(without_hashed_keys(table), fitted)
    return arranged


def held_out_rows(arranged: Parts, label: str = "rows") -> np.ndarray:
    """Which rows of a table, in the source's order, only validate and are never learned from."""
    places, held_out = inverse(arranged[label][SOURCE_ROW].to_numpy()), arranged[label][HELD_OUT].to_numpy()
    return chunks.gather(lambda span: held_out[places[span]] > 0, len(places))


def encode(name: str, plan: Plan, codecs: TableCodecs, arranged: Parts) -> Parts:
    fitted = by_part(by_table({name: codecs}))
    return {
        part.label: chunks.spool(
            _encoded(piece, part, fitted[part.name]) for piece in chunks.pieces(arranged[part.label])
        )
        for part in plan.parts_of(name)
    }


def as_frame(part: Part, codecs: PartCodecs, tokens: pa.Table) -> Frame:
    digits = {column: len(codec.digits) for column, codec in codecs.codecs.items()}
    coded = [_code_column(column, digit) for column, count in digits.items() for digit in range(count)]
    numbers = blank_columns([name for name in tokens.column_names if name not in coded], len(tokens))
    codes = chunks.zeros(len(coded) * len(tokens), np.int16).reshape(len(coded), len(tokens))
    for span in chunks.spans(*tokens.shape):
        for name, column in (numbers | dict(zip(coded, codes, strict=True))).items():
            column[span] = tokens[name][span].to_numpy()
    by_column = np.split(codes.T, np.cumsum(list(digits.values()), dtype=int), axis=1)
    return Frame(part.parents, numbers, dict(zip(digits, by_column, strict=False)))


def _encoded(numbers: pa.Table, part: Part, codecs: PartCodecs) -> pa.Table:
    rows, codes = {SUBJECT: numbers[SUBJECT].to_numpy()}, dict[str, np.ndarray]()
    for column, codec in codecs.codecs.items():
        values = codec.training_values(values := numbers[column].to_numpy(), part.statistics(rows, values))
        codes |= {_code_column(column, digit): digits for digit, digits in enumerate(codec.encode(values).T)}
    return pa.table({name: numbers[name] for name in numbers.column_names if name != SOURCE_ROW} | codes)


def _code_column(column: str, digit: int) -> str:
    return f"tablekin:code {digit}:{column}"
