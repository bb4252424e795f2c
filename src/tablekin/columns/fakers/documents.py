"""The structure that a column's JSON documents have in common."""

import json
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.privacy import ExampleStatistics

MAX_DEPTH = 6
MAX_KEYS = 50
RARE_KEY = 0.1
LARGEST = 10**15  # every JSON reader holds such numbers exactly


def holds_documents(column: FakedColumn) -> bool:
    return column.texts.mostly(r"\s*[\[{].*", share=1) and column.texts.mostly(_parsed, share=1)


def outline(column: FakedColumn) -> list[str | FakedColumn]:
    """The commonest document: its literal text, and a column in the place of each value."""
    return list(_pieces(column, column.texts.flat_map(_parsed).per_subject(), MAX_DEPTH))


def _parsed(text: str) -> list[Any]:
    """The one document, if the text is one."""
    try:
        return [json.loads(text)]
    except (ValueError, RecursionError):
        return []


def _pieces(column: FakedColumn, values: ExampleStatistics, depth: int) -> Iterator[str | FakedColumn]:
    kind = values.where(lambda value: value is not None).commonest(_kind, default=dict)
    values = values.where(lambda value: _kind(value) is kind)
    if kind is dict:
        yield "{"
        for index, (key, members) in enumerate(common_members(values) if depth else ()):
            yield f"{', ' * bool(index)}{json.dumps(key)}: "
            yield from _pieces(column.part(json.dumps(key)[1:-1]), members, depth - 1)
        yield "}"
    elif kind is list:
        items = values.flat_map(lambda items: items[:MAX_KEYS])
        yield from ("[", *(_pieces(column, items, depth - 1) if items and depth and _keep_keys(items) else ()), "]")
    else:
        quote = '"' if kind is str else ""
        yield from (quote, column.holding(values.map(_storable)), quote)


def _keep_keys(items: ExampleStatistics) -> bool:
    """An application takes an empty list, and fails on an item without its keys."""
    objects = items.where(lambda item: isinstance(item, dict) and item)
    return not objects or bool(common_members(objects))


def _kind(value: object) -> Any:
    return float if type(value) is int else type(value)


def common_members(documents: ExampleStatistics[dict]) -> list[tuple[str, ExampleStatistics]]:
    """Keys with their values. A key can be data too, such as a user's name, so enough subjects must have it."""
    keys = documents.flat_map(dict.items).frequent(itemgetter(0), by_size=False).items()
    common = [(key, pairs) for key, pairs in keys if len(pairs) >= RARE_KEY * len(documents)]
    return [(key, pairs.map(itemgetter(1))) for key, pairs in common if not may_be_personal(key)][:MAX_KEYS]


def _storable(value: str | float) -> str | float:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON allows lone surrogates and Arrow does not
    return value if abs(value) < LARGEST else LARGEST
