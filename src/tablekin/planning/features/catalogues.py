"""The keys of a small catalogue, which are held by those who refer to its rows. One pass over each referring table.

A row that enough subjects refer to keeps its place, its key and its number of children, as a public label does.
"""

from collections.abc import Mapping

import numpy as np

from tablekin.expressions.ast import Cell, Table, call
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part, links_into
from tablekin.tables.frames import ROW, Frame, View
from tablekin.tables.subsample import subsample


def with_common_rows(part: Part, kept: tuple[str, ...], parts: dict[str, Part], frames: Mapping[str, Frame]) -> Part:
    """Of the `kept` columns, a label stays if enough subjects of one table refer to rows with it."""
    labels = {
        name: set[float]() for name in kept if name in part.columns and part.columns[name].kind == Kind.CATEGORICAL
    }
    if not labels:
        return part
    view, is_common, counts = View.whole(frames, part.name), np.zeros(part.rows, bool), dict[str, Table]()
    for child, link in links_into(parts, part.name):
        rows = subsample(frames, child.name)
        for name, found in labels.items():
            found.update(part.statistics(rows, rows.follow(link.name)[name]).frequent().values.tolist())
        uses = part.statistics(rows, rows[link.name]).present()
        is_common |= (is_used := uses.is_common(part.rows))
        # Unless a few subjects have many children in one row, which its count would tell.
        if link.count and uses.only_common_codes_are_large(view[link.count]):
            pooled = np.where(is_used, view[link.count], np.rint(uses.pooled_counts(part.rows)))
            counts[link.count] = _by_row(view[ROW], pooled, otherwise=float(pooled.mean().round()))
    part = part.model_copy(update={"common": {name: tuple(sorted(found)) for name, found in labels.items()}})
    lookups = {link.columns[0]: link.name for link in part.links_as("lookup") if len(link.columns) == 1}
    key = next((key for key in part.unique_keys if {*key} <= {*labels, *lookups} and {*key} - {*lookups}), ())
    if not key or part.owner or not is_common.any():
        return part
    places = view[ROW][is_common]
    listed = call("known", _by_row(places, np.ones(len(places))))
    given = {name: {"given": table, "when": call("known", ROW)} for name, table in counts.items()}
    for name in (lookups.get(name, name) for name in key):
        given[name] = {"given": _by_row(places, view[name][is_common]), "when": listed}
    steps = [
        step.model_copy(update=given[step.column])
        if isinstance(step, Draw) and not step.given and step.column in given
        else step
        for step in part.steps
    ]
    return part.model_copy(update={"steps": tuple(steps), "facts": tuple(counts)})


def _by_row(places: np.ndarray, values: np.ndarray, otherwise: float | None = None) -> Table:
    return Table(arguments=[Cell(column=ROW)], keys=[places.tolist()], values=values.tolist(), otherwise=otherwise)
