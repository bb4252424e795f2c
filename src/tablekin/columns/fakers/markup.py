"""The structure that a column's XML documents have in common."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import quoteattr

import pyarrow as pa
from defusedxml import ElementTree

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.documents import MAX_DEPTH, common_members
from tablekin.privacy import ExampleStatistics, ValueStatistics

MOST_ELEMENTS = 200  # of one document's children that are looked at


def outline(column: FakedColumn) -> list[str | FakedColumn]:
    """The commonest document: its literal text, and a column in the place of each text and attribute."""
    for tag, roots in list(column.texts.map(_parsed).frequent(lambda root: root.tag).items())[:1]:
        pieces = list(_pieces(column, tag, roots.per_subject(), "", MAX_DEPTH))
        if any(isinstance(piece, FakedColumn) for piece in pieces):
            return pieces
    return ["<item>", column.part("item").holding(ValueStatistics.made_up(pa.nulls(0))), "</item>"]


def _parsed(text: str) -> Element | None:
    try:
        return ElementTree.fromstring(text)
    except (ParseError, ValueError):  # a fragment, or a document that defines entities
        return None


def _pieces(
    column: FakedColumn, tag: str, elements: ExampleStatistics[Element], outer_namespace: str, depth: int
) -> Iterator[str | FakedColumn]:
    namespace, _, name = tag.lstrip("{").rpartition("}")
    column = column.part(name)
    yield f"<{name}" + f" xmlns={quoteattr(namespace)}" * (namespace != outer_namespace)
    for key, values in common_members(elements.map(lambda element: element.attrib)):
        if re.fullmatch(r"[\w.-]+", key):
            yield from (f' {key}="', column.part(key).holding(values), '"')
    yield ">"
    children = elements.map(lambda element: {child.tag: child for child in element[:MOST_ELEMENTS]})
    for child_tag, members in common_members(children) if depth else ():
        yield from _pieces(column, child_tag, members, namespace, depth - 1)
    texts = elements.map(lambda element: (element.text or "").strip() or None)
    if 2 * len(texts) > len(elements):
        yield column.holding(texts)
    yield f"</{name}>"
