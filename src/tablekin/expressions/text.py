"""Functions of text, on Arrow arrays."""

import functools
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.expressions.expression import ColumnRef, Text
from tablekin.tables.float_encoding import is_quantity

STRING = pa.large_string()
NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def evaluate_text(text: Text, read: Callable[[ColumnRef], pa.ChunkedArray]) -> Any:
    """An array, or a scalar if no column is read."""

    def value(argument: Text | ColumnRef | str | int | None) -> Any:
        if isinstance(argument, Text):
            return evaluate_text(argument, read)
        if isinstance(argument, ColumnRef):
            column = read(argument)
            return column.cast(STRING) if is_quantity(column.type) or column.type == pa.string() else column
        return pa.scalar(argument, pa.int64() if isinstance(argument, int) else STRING)

    return FUNCTIONS[text.function](*map(value, text.arguments))


def _with_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """For kernels that take all but their first argument as plain values."""
    return lambda text, *options: function(text, *(option.as_py() for option in options))


def _join(*texts: Any, missing: str) -> Any:
    return pc.binary_join_element_wise(*texts, pa.scalar("", STRING), null_handling=missing)


def _position(text: Any, part: str) -> Any:
    before = pc.list_element(pc.split_pattern(text, part, max_splits=1), 0)
    return pc.if_else(pc.match_substring(text, part), pc.add(pc.utf8_length(before), 1), 0)


def _substring(text: Any, start: int, length: int | None = None) -> Any:
    if start < 0:
        text, start = pc.utf8_slice_codeunits(text, start), 1
    return pc.utf8_slice_codeunits(text, max(start - 1, 0), None if length is None else max(start - 1 + length, 0))


def _number(text: Any) -> Any:
    digits = pc.replace_substring_regex(text, r"^\s*\+?|\s+$", "")
    return pc.if_else(pc.match_substring_regex(text, NUMBER), digits, None).cast(pa.float64())


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "=": pc.equal,
    "<>": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
    "in": _with_options(
        lambda text, *values: pc.if_else(pc.is_valid(text), pc.is_in(text, pa.array(values, STRING)), None)
    ),
    "known": pc.is_valid,
    "number": _number,
    "length": lambda text: pc.utf8_length(text) if text.type == STRING else pc.binary_length(text),
    "bytes": pc.binary_length,
    "position": _with_options(_position),
    "like": _with_options(pc.match_like),
    "ilike": _with_options(functools.partial(pc.match_like, ignore_case=True)),
    "matches": _with_options(pc.match_substring_regex),
    "starts": _with_options(pc.starts_with),
    "ends": _with_options(pc.ends_with),
    "contains": _with_options(pc.match_substring),
    "lower": pc.utf8_lower,
    "upper": pc.utf8_upper,
    "trim": _with_options(pc.utf8_trim),
    "ltrim": _with_options(pc.utf8_ltrim),
    "rtrim": _with_options(pc.utf8_rtrim),
    "substring": _with_options(_substring),
    "left": _with_options(lambda text, count: pc.utf8_slice_codeunits(text, 0, count)),
    "right": _with_options(lambda text, count: pc.utf8_slice_codeunits(text, -count, None if count else 0)),
    "replace": _with_options(lambda text, old, new: pc.replace_substring(text, old, new) if old else text),
    "||": functools.partial(_join, missing="emit_null"),
    "concat": functools.partial(_join, missing="replace"),
    "coalesce": pc.coalesce,
}
