"""The structure that a column's XML documents have in common."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
from defusedxml import ElementTree

from tablekin.columns.fakers.column import Column
from tablekin.columns.fakers.documents import MAX_DEPTH, Held, common_members

MOST_ELEMENTS = 200  # of one document's children that are looked at


def outline(column: Column) -> list[str | Column]:
    """The commonest document: its literal text, and a column in the place of each text and attribute."""
    roots = {text: root for text in column.examples if (root := _parsed(text)) is not None}
    texts = next(iter(column.shared(roots, lambda text: roots[text].tag).values()), [])
    held = [(roots[text], subject) for text in texts for subject in sorted(column.examples[text])]
    pieces = list(_pieces(column, held, "", MAX_DEPTH)) if held else []
    if any(isinstance(piece, Column) for piece in pieces):
        return pieces
    return ["<item>", _leaf(column.part("item"), []), "</item>"]


def _parsed(text: str) -> Element | None:
    try:
        return ElementTree.fromstring(text)
    except (ParseError, ValueError):  # a fragment, or a document that defines entities
        return None


def _pieces(column: Column, held: Held, outer_namespace: str, depth: int) -> Iterator[str | Column]:
    namespace, _, name = held[0][0].tag.lstrip("{").rpartition("}")
    column = column.part(name)
    yield f"<{name}" + f" xmlns={quoteattr(namespace)}" * (namespace != outer_namespace)
    for key, values in common_members([(element.attrib, subject) for element, subject in held], column.min_subjects):
        if re.fullmatch(r"[\w.-]+", key):
            yield from (f' {key}="', _leaf(column.part(key), values), '"')
    yield ">"
    children = [({child.tag: child for child in element[:MOST_ELEMENTS]}, subject) for element, subject in held]
    for _, members in common_members(children if depth else [], column.min_subjects):
        yield from _pieces(column, members, namespace, depth - 1)
    texts = [(text, subject) for element, subject in held if (text := (element.text or "").strip())]
    if 2 * len(texts) > len(held):
        yield _leaf(column, texts)
    yield f"</{name}>"


def _leaf(column: Column, held: Held) -> Column:
    subjects = np.array([subject for _, subject in held], np.int64)
    return replace(column, subjects=subjects).holding(pa.array([text for text, _ in held], pa.string()))
