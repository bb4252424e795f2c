"""The structure that a column's JSON documents have in common."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.column import Column

MAX_DEPTH = 6
MAX_KEYS = 50
RARE_KEY = 0.1
LARGEST = 10**15  # every JSON reader holds such numbers exactly

Held = list[tuple[Any, int]]  # JSON values, each with its subject


def holds_documents(column: Column) -> bool:
    return column.mostly(r"\s*[\[{].*", share=1) and len(_parsed(column)) == len(column.examples)


def outline(column: Column) -> list[str | Column]:
    """The commonest document: its literal text, and a column in the place of each value."""
    held = [(value, subject) for text, value in _parsed(column).items() for subject in sorted(column.examples[text])]
    return list(_pieces(column, held, MAX_DEPTH))


def _parsed(column: Column) -> dict[str, Any]:
    documents = {}
    for text in column.examples:
        try:
            documents[text] = json.loads(text)
        except (ValueError, RecursionError):
            continue
    return documents


def _pieces(column: Column, held: Held, depth: int) -> Iterator[str | Column]:
    kinds = [float if type(value) is int else type(value) for value, _ in held]
    kind = max(dict.fromkeys(kind for kind in kinds if kind is not type(None)), key=kinds.count, default=dict)
    held = [pair for pair, its_kind in zip(held, kinds, strict=True) if its_kind is kind]
    if kind is dict:
        yield "{"
        for index, (key, members) in enumerate(common_members(held if depth else [], column.min_subjects)):
            yield f"{', ' * bool(index)}{json.dumps(key)}: "
            yield from _pieces(column.part(json.dumps(key)[1:-1]), members, depth - 1)
        yield "}"
    elif kind is list:
        items = [(item, subject) for items, subject in held for item in items[:MAX_KEYS]]
        yield from ("[", *(_pieces(column, items, depth - 1) if items and depth else ()), "]")
    else:
        values = pa.array([_storable(value) for value, _ in held])
        quote = '"' if kind is str else ""
        yield from (quote, replace(column, subjects=np.array([subject for _, subject in held])).holding(values), quote)


def common_members(held: Held, min_subjects: int) -> list[tuple[str, Held]]:
    """A key can be data too, such as a user's name, so it is kept only if enough subjects have it."""
    members: dict[str, Held] = {}
    for document, subject in held:
        for key, value in document.items():
            members.setdefault(key, []).append((value, subject))
    return [
        (key, values)
        for key, values in members.items()
        if len(values) >= RARE_KEY * len(held) and len({subject for _, subject in values}) >= min_subjects
    ][:MAX_KEYS]


def _storable(value: str | float) -> str | float:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON allows lone surrogates and Arrow does not
    return value if abs(value) < LARGEST else LARGEST
