"""Example synthetic rows for the worst findings.

The synthetic data may be a copy, so a value is shown only as far as enough real subjects share it: exactly, rounded, or
not at all. Where privacy fails, only the rows' numbers are.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.estimates import spread_out
from tablekin.evaluation.fidelity.distances import shares
from tablekin.evaluation.joined_columns import JoinedColumn, own_columns, parent_columns
from tablekin.evaluation.report.bars import LONGEST_LABEL, MISSING, is_date, spell
from tablekin.evaluation.scales import CODES, MAX_BINS, Categories
from tablekin.evaluation.scores import ExampleRows, Scores
from tablekin.evaluation.structure import is_sequence

LISTED_FINDINGS = 5
MAX_COLUMNS = 4
SAMPLED_ROWS = 20_000
ALL_COLUMNS = 10**6
RARE = "(rare)"


def with_examples(comparison: Comparison, scores: Scores) -> Scores:
    findings = list(scores.findings)
    for at, finding in enumerate(findings):
        if finding.examples:
            listed = at < LISTED_FINDINGS and comparison.settings.full
            examples = _filled(comparison, finding.examples, scores.verdicts["privacy"] != "fail") if listed else None
            findings[at] = finding.model_copy(update={"examples": examples})
    return scores.model_copy(update={"findings": tuple(findings)})


def _filled(comparison: Comparison, wanted: ExampleRows, with_values: bool) -> ExampleRows | None:
    name, table = wanted.table, comparison.schema.tables[wanted.table]
    own = own_columns(comparison, name, ALL_COLUMNS)
    known = [*own, *parent_columns(comparison, name, table.foreign_keys, ALL_COLUMNS)]
    by_label = {each.label: each for each in (*known, *(each.previous for each in own if is_sequence(table)))}
    columns = [by_label[label] for label in dict.fromkeys(wanted.columns) if label in by_label][:MAX_COLUMNS]
    if not (rows := wanted.rows or _overrepresented(comparison, name, columns[:2])):
        return None
    columns = columns if with_values else []
    cells = tuple(zip(*(_cells(comparison, each, np.array(rows)) for each in columns), strict=True))
    return ExampleRows(table=name, columns=tuple(each.label for each in columns), rows=rows, cells=cells)


def _overrepresented(comparison: Comparison, name: str, columns: list[JoinedColumn]) -> tuple[int, ...]:
    """Rows from the combination of bins that the synthetic data has most in excess."""
    if not columns:
        return ()
    scales, cells = comparison.scales, []
    for view in comparison.views:
        rows = view.sample(name, SAMPLED_ROWS)
        bins = [each.scale(scales).bins(each.values(scales, view, rows), MAX_BINS) for each in columns]
        cells.append(np.ravel_multi_index(bins, [CODES] * len(bins)))
    real, synthetic = (shares(np.bincount(each, minlength=CODES**2)) for each in cells)
    return spread_out(rows[cells[1] == np.argmax(synthetic - real)])


def _cells(comparison: Comparison, column: JoinedColumn, rows: np.ndarray) -> list[str]:
    scales, real = comparison.scales, comparison.real
    scale, values = column.scale(scales), column.values(scales, comparison.synthetic, rows)
    if isinstance(scale, Categories):
        labels = [*(str(label)[:LONGEST_LABEL] for label in scale.common.to_pylist()), RARE]
        return [MISSING if np.isnan(value) else labels[int(value)] for value in values]
    some = real.sample(column.table, SAMPLED_ROWS)
    statistics = scales.statistics(column.table, some, scales.values(real, column.table, column.column, some))
    low, high = statistics.central_range(0) or (-np.inf, np.inf)
    cells = np.select(
        [np.isnan(values), values < low, values > high], [MISSING, "(very low)", "(very high)"], RARE
    ).tolist()
    for rounding, write in _roundings(real.column(column.table, column.column, some[:0]).type):
        for at in np.flatnonzero(np.isin(rounding(values), statistics.map(rounding).frequent().values)):
            cells[at] = write(rounding(values)[at], values[at])
    return cells


def _roundings(type_: pa.DataType) -> list[tuple[Callable, Callable[[float, float], str]]]:
    """Ways to round a value, coarsest first, each with the way to write the rounded value."""
    if is_date(type_):
        return [(partial(_start_of, unit), partial(_write_date, unit)) for unit in "YMD"]
    return [(partial(_to_digits, digits), partial(_write_number, type_)) for digits in (1, 2, 3, 15)]


def _write_date(unit: str, rounded: float, value: float) -> str:
    return str(np.datetime64(int(rounded), "s").astype(f"M8[{unit}]"))


def _write_number(type_: pa.DataType, rounded: float, value: float) -> str:
    return "≈ " * (not np.isclose(rounded, value, 1e-12, 0)) + spell(rounded, type_)


def _start_of(unit: str, seconds: np.ndarray) -> np.ndarray:
    starts = np.nan_to_num(np.floor(seconds)).astype(np.int64).astype("M8[s]").astype(f"M8[{unit}]").astype("M8[s]")
    return np.where(np.isnan(seconds), np.nan, starts.astype(np.int64))


def _to_digits(digits: int, values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # what overflows is shown at no precision
        unit = 10 ** (np.floor(np.log10(np.abs(values) + (values == 0))) - digits + 1)
        return np.round(values / unit) * unit
