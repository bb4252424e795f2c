"""The schema as a layered graph drawing: longest-path layers, ordered by one barycentre sweep. O(tables²)."""

from dataclasses import dataclass
from statistics import fmean

from tablekin.schema import Schema

WIDTH = 960
BOX_WIDTH, BOX_HEIGHT = 140, 46
ROW_HEIGHT = 94
WIDEST_SLOT = 230
BOXES_IN_A_ROW = 6
MARGIN = 8


@dataclass(frozen=True)
class Box:
    """A table in the diagram."""

    name: str
    x: float
    """The centre."""
    y: float
    """The top."""


@dataclass(frozen=True)
class Arrow:
    """A foreign key in the diagram."""

    path: str
    title: str
    owner: bool


@dataclass(frozen=True)
class Diagram:
    """The boxes and arrows of a schema, and their size."""

    boxes: list[Box]
    arrows: list[Arrow]
    height: float
    width: float = WIDTH
    box_width: float = BOX_WIDTH
    box_height: float = BOX_HEIGHT


def draw_schema(schema: Schema) -> Diagram:
    boxes: dict[str, Box] = {}
    top = MARGIN

    def below_its_parents(name: str) -> float:
        return fmean([boxes[key.parent].x for key in schema.tables[name].foreign_keys if key.parent in boxes] or [0])

    for layer in _layers(schema):
        layer.sort(key=below_its_parents)
        for start in range(0, len(layer), BOXES_IN_A_ROW):
            row = layer[start : start + BOXES_IN_A_ROW]
            slot = min(WIDEST_SLOT, WIDTH / len(row))
            boxes |= {name: Box(name, WIDTH / 2 + slot * (at - (len(row) - 1) / 2), top) for at, name in enumerate(row)}
            top += ROW_HEIGHT
    arrows = [
        Arrow(
            _path(boxes[name], boxes[key.parent], shift=12 * (index - (len(table.foreign_keys) - 1) / 2)),
            f"{name} ({', '.join(key.columns)}) → {key.parent}",
            owner=index == 0,
        )
        for name, table in schema.tables.items()
        for index, key in enumerate(table.foreign_keys)
    ]
    return Diagram(list(boxes.values()), arrows, height=top - ROW_HEIGHT + BOX_HEIGHT + 2 * MARGIN)


def _layers(schema: Schema) -> list[list[str]]:
    """Each table below all its parents, cycles aside, and then as near above its children as it can be."""
    parents = {name: {key.parent for key in table.foreign_keys} - {name} for name, table in schema.tables.items()}
    depths: dict[str, int] = {}
    while waiting := [name for name in parents if name not in depths]:
        for name in [name for name in waiting if parents[name] <= depths.keys()] or waiting[:1]:
            depths[name] = max((depths.get(parent, -1) for parent in parents[name]), default=-1) + 1
    for name in reversed(depths):
        below = [depths[child] for child in parents if name in parents[child] and depths[child] > depths[name]]
        if below and not parents[name]:
            depths[name] = min(below) - 1
    return [[name for name in parents if depths[name] == depth] for depth in sorted(set(depths.values()))]


def _path(child: Box, parent: Box, shift: float) -> str:
    if child is parent:
        edge, middle = child.x + BOX_WIDTH / 2, child.y + BOX_HEIGHT / 2
        return f"M{edge:.0f} {middle + 10:.0f}c26 8 26 -28 2 -20"
    upward = parent.y < child.y
    start, end = (child.y, parent.y + BOX_HEIGHT + 2) if upward else (child.y + BOX_HEIGHT, parent.y - 2)
    lean = max(-50.0, min(50.0, (parent.x - child.x) / 5))
    first, last, bend = child.x + lean + shift, parent.x - lean + shift, -30 if upward else 30
    return f"M{first:.0f} {start:.0f}C{first:.0f} {start + bend:.0f} {last:.0f} {end - bend:.0f} {last:.0f} {end:.0f}"
