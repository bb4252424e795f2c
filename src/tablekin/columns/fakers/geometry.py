"""Points and shapes near the real ones: WKT, PostgreSQL's own geometric types, and boxes and cubes."""

import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.numbers import MAX_PLACES, Numbers, fit_numbers
from tablekin.columns.fakers.standin import Maker, StandIn, Written, mixture
from tablekin.privacy import ExampleStatistics, ValueStatistics

# The letters a to d are the corners of a rectangle, and ? is the tag of a third or fourth dimension.
RING = "(a,b,c,d,a)"
WKT = {
    "POINT": "(a)",
    "MULTIPOINT": "(a,c)",
    "TRIANGLE": "((a,b,c,a))",
    "TIN": "(((a,b,c,a)))",
    **dict.fromkeys(("LINESTRING", "CIRCULARSTRING"), "(a,b,c)"),
    **dict.fromkeys(("MULTILINESTRING", "COMPOUNDCURVE", "MULTICURVE"), "((a,b,c))"),
    **dict.fromkeys(("POLYGON", "CURVEPOLYGON"), f"({RING})"),
    **dict.fromkeys(("MULTIPOLYGON", "MULTISURFACE", "POLYHEDRALSURFACE"), f"(({RING}))"),
    **dict.fromkeys(("GEOMETRYCOLLECTION", "GEOMCOLLECTION"), "(POINT?(a),LINESTRING?(b,c))"),
    **dict.fromkeys(("BOX", "BOX3D"), "(a,c)"),
}
WKB_TYPES = """_ POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON GEOMETRYCOLLECTION CIRCULARSTRING
COMPOUNDCURVE CURVEPOLYGON MULTICURVE MULTISURFACE _ _ POLYHEDRALSURFACE TIN TRIANGLE"""
HEXADECIMAL = "0[01][0-9A-F]{16,}"
HEAD = re.compile(rf"(?:SRID=\d+;)?({'|'.join(WKT)})( ?(?:ZM|Z|M)? ?)(?=\()")
# PostgreSQL's shapes, by how they start.
SHAPES = {
    "point": {"(": "(a)"},
    "lseg": {"[": "[(a),(c)]"},
    "box": {"(": "(c),(a)"},
    "path": {"[": "[(a),(b),(c)]", "(": "((a),(b),(c))"},
    "polygon": {"(": "((a),(b),(c),(d))"},
    "circle": {"<": "<(a),r>"},
    "cube": {"(": "(a)"},
}
NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
LONGEST = 20_000  # characters of a shape that are looked at
CELL_SUBJECTS = 4  # times as many as a value needs
FEWEST_IN_A_CELL = 8  # subjects, also where nobody is protected
SPLITS = 6
GLOBE = (180, 90)

Layout = tuple[str, str, int]  # the outline, what separates coordinates, and how many a position has
Boxes = ExampleStatistics[np.ndarray]  # each [2, axes]: the lowest corner of a shape, and its size


def fit_shapes(column: FakedColumn) -> Maker:
    """Each kind of shape is drawn in the areas where enough subjects have one, at its typical size there."""
    if column.texts.mostly(HEXADECIMAL, share=1):
        column = column.pieces("text", lambda text: [_flattened(bytes.fromhex(text))], column.value_type)
    layout_of = partial(_layout, notation=column.value_type.notation)
    options = [
        (_fit_shape(column, layout, boxes), len(boxes))
        for layout, texts in column.texts.where(layout_of).layouts(layout_of).items()
        if layout
        for boxes in _areas(texts.map(partial(_box, layout=layout)), 0 if column.unique else SPLITS)
    ]
    return mixture(column, options[: 1 if column.unique else None] or [(_fit_without_shapes(column), 1)])


def _fit_without_shapes(column: FakedColumn) -> Written:
    """Where all are empty or not finite."""
    outline = next(iter(SHAPES.get(column.value_type.notation, {"": "POINT(a)"}).values()))
    layout = outline, "," if column.value_type.notation in SHAPES else " ", 2
    origin = ValueStatistics.made_up(pa.array([outline])).examples
    return _fit_shape(column, layout, origin.map(lambda _: np.array([[0.0, 0.0], [1, 1]])))


def _flattened(binary: bytes) -> str:
    """Of PostGIS's extended WKB, which is how it writes a shape inside another value: the head and all positions."""
    stream = io.BytesIO(binary)

    def read() -> tuple[str, list[str]]:
        order = "<" if stream.read(1) == b"\1" else ">"

        def unpack(kind: str, count: int = 1) -> tuple:
            return struct.unpack(f"{order}{count}{kind}", stream.read(count * struct.calcsize(f"={kind}")))

        def points(count: int) -> list[str]:
            return [" ".join(map(str, unpack("d", 2 + has_z + has_m))) for _ in range(count)]

        (code,) = unpack("I")
        has_z, has_m, has_srid = (code >> bit & 1 for bit in (31, 30, 29))
        name = WKB_TYPES.split()[code & 255]
        head = (f"SRID={unpack('I')[0]};" if has_srid else "") + name + "M" * (has_m > has_z)
        count = 1 if name == "POINT" else unpack("I")[0]
        if name in ("POINT", "LINESTRING", "CIRCULARSTRING"):
            return head, points(count)
        parts = [points(*unpack("I")) if name in ("POLYGON", "TRIANGLE") else read()[1] for _ in range(count)]
        return head, [position for part in parts for position in part]

    head, positions = read()
    return f"{head}({','.join(positions)})"


def _layout(text: str, notation: str) -> Layout | None:
    if head := HEAD.match(text):
        outline, separator = head[0] + WKT[head[1]].replace("?", head[2]), " "
    elif shape := SHAPES.get(notation, {}).get(text[0]):
        outline, separator = "(a),(c)" if notation == "cube" and "),(" in text else shape, ","
    else:
        return None
    first = next(_positions(text, separator), None)
    return (outline, separator, len(first)) if first else None


def _positions(text: str, separator: str) -> Iterator[list[float]]:
    start = r"\(" if separator == "," else "[(,] ?"
    for found in re.finditer(rf"{start}({NUMBER}(?:{separator} ?{NUMBER})*)(?=[,)])", text[:LONGEST]):
        yield list(map(float, found[1].split(separator)))


def _box(text: str, layout: Layout) -> np.ndarray:
    outline, separator, axes = layout
    positions = np.array([each for each in _positions(text, separator) if len(each) == axes])
    radius = re.search(rf"({NUMBER})>$", text) if "r" in outline else None
    return np.array([positions.min(0), np.full(axes, float(radius[1])) if radius else np.ptp(positions, 0)])


def _areas(boxes: Boxes, splits: int) -> Iterator[Boxes]:
    """A k-d tree's leaves: halves the longer side for as long as both halves have many subjects."""
    if splits:
        corners = [boxes.numbers(partial(_corner, axis=axis)) for axis in (0, 1)]
        ends = [each.quantiles([0.02, 0.5, 0.98]) for each in corners]
        axis = int(np.argmax(np.ptp(ends, axis=1)))
        for middle in ((ends[axis][0] + ends[axis][2]) / 2, ends[axis][1]):
            sides = boxes.frequent(partial(_is_before, axis=axis, middle=middle))
            halves = [sides[side] for side in (True, False) if side in sides]
            if (
                sum(half.has_enough_subjects(CELL_SUBJECTS) and half.subjects >= FEWEST_IN_A_CELL for half in halves)
                > 1
            ):
                for half in halves:
                    yield from _areas(half, splits - 1)
                return
    yield boxes


def _corner(box: np.ndarray, axis: int) -> float:
    """In units of the last decimal place. A box of one dimension has it for both."""
    return (box[0, min(axis, box.shape[1] - 1)] * 10**MAX_PLACES).round()


def _is_before(box: np.ndarray, axis: int, middle: float) -> bool:
    return bool(_corner(box, axis) < middle)


def _fit_shape(column: FakedColumn, layout: Layout, boxes: Boxes) -> Written:
    outline, separator, axes = layout
    on_globe = axes > 1 and boxes.mostly(lambda box: (np.abs([box[0, :2], box.sum(0)[:2]]) <= GLOBE).all(), share=1)
    sides = [
        _fit_side(column.part(str(axis)), boxes, axis, GLOBE[axis] if on_globe and axis < 2 else None)
        for axis in range(axes)
    ]
    pieces: list[str | StandIn] = []
    for piece in filter(None, re.split(r"\b([a-dr])\b", outline)):
        if piece == "r":
            radius = boxes.numbers(lambda box: round(box[1, 0] * 10**MAX_PLACES, 0)).typical()
            pieces.append(f"{radius / 10**MAX_PLACES:g}")
        elif piece in "abcd":
            far = (piece in "bc", piece in "cd", *[False] * axes)
            pieces += [each for side, is_far in zip(sides, far, strict=False) for each in (separator, side[is_far])][1:]
        else:
            pieces.append(piece)
    return Written(pieces=tuple(pieces))


def _fit_side(column: FakedColumn, boxes: Boxes, axis: int, limit: int | None) -> tuple[StandIn, StandIn]:
    """The near and the far coordinate on one axis. The first axis keeps shapes apart."""
    spans = boxes.map(lambda box: box[:, axis])
    column = replace(column, unique=column.unique and not axis).holding(spans.map(lambda span: span[0]))
    is_whole = spans.mostly(lambda span: (span == span.round()).all(), share=1) and not column.unique
    _, digits = spans.numbers(lambda span: math.ceil(math.log10(np.abs(span).max() + 1))).extremes()
    places = 0 if is_whole else max(min(MAX_PLACES, 14 - digits), 0)
    near: Numbers = fit_numbers(column, shuffled=True, places=places)
    size = max(spans.numbers(lambda span: round(span[1] * 10**places, 0)).typical(), 1)
    if limit:
        size = min(size, limit * 10**places)
        near = near.within(1 - limit * 10**places, limit * 10**places - size)
    return StandIn.of(column, near), StandIn.of(column, near.shifted(size))
