"""Steps that follow from a row's type: which of a polymorphic key's links it has, and where it stands in a tree."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tablekin.expressions.ast import Cell, Term, balanced, call
from tablekin.ingest.stored_trees import rows_of
from tablekin.planning.plan import Choice, Holds, Link, Part, Point, Step
from tablekin.planning.rules.constraints import with_constraints
from tablekin.rewriting import Rewrites
from tablekin.rewriting.polymorphic import Branch, Branches
from tablekin.schema import TableSchema
from tablekin.tables.frames import DEPTH, POSITION, ROW
from tablekin.tables.keys import Database, plain
from tablekin.tables.trees import Forest

MOST_PAIRS = 200
SHAPE = "types and depths go together as in the source"


def with_branches(part: Part, rewrites: Rewrites, tables: Database) -> Part:
    """The type is drawn first, and each link only in the rows of its types."""
    steps = {step.column: step for step in part.steps}
    for key in _keys(part, rewrites):
        for branch in key.branches:
            link = _link(part, branch)
            step, is_its = steps[link.name], _is_among(*type_codes(part, key.by, branch.types, tables))
            assert isinstance(step, Choice)
            if link.name in part.upward and DEPTH in steps and len(part.upward) == 1:
                steps[DEPTH] = _holding(steps[DEPTH], [call("=", call(">", DEPTH, 0), is_its)])
            is_other = call("not", is_its)
            changes: dict[str, object] = {
                "given": call("+", ROW, None),
                "when": call("or", is_other, step.when) if step.when else is_other,
            }
            if link.role == "pointer":  # or a repair might give a childless parent a row of another type
                apart = call("or", is_its, call("not", call("known", link.name)))
                only = Holds(condition=apart, text=f"only its types name a row of {branch.parent}")
                step = step.model_copy(update={"constraints": (*step.constraints, only)})
            if isinstance(step, Point) and branch.is_complete:
                # Rows that wait for their parents can no longer be dropped, so there it gives way.
                text, is_soft = f"{key.by} names a row of {branch.parent}", link.role == "deferred"
                linked = Holds(condition=call("or", is_other, call("known", link.name)), text=text, discovered=is_soft)
                changes |= {"optional": False, "constraints": (*step.constraints, linked)}
            steps[link.name] = step.model_copy(update=changes)
    return part.model_copy(update={"steps": tuple(steps.values())})


def has_diamond(part: Part, parts: dict[str, Part], rewrites: Rewrites) -> bool:
    """Then a row has few parents to choose from, and a time that is drawn before the parent may leave it none."""
    links = (_link(part, branch) for key in _keys(part, rewrites) for branch in key.branches)
    owners = (parts[link.parent].owner for link in links if link.role == "pointer")
    return any(each and part.owner and each.parent == part.owner.parent for each in owners)


def with_diamonds(part: Part, parts: dict[str, Part], rewrites: Rewrites, tables: Database) -> Part:
    """If a parent always has the row's owner, a row takes that parent's type only where its owner has such a parent."""
    added = []
    for key in _keys(part, rewrites):
        for branch in key.branches:
            link, owner = _link(part, branch), part.owner
            step, theirs = next(each for each in part.steps if each.column == link.name), parts[link.parent].owner
            if not (owner and theirs and theirs.count and isinstance(step, Point) and link.role == "pointer"):
                continue
            if (Cell(column=ROW, path=(owner.name,)), Cell(column=ROW, path=(theirs.name,))) in step.always.pairs:
                column, codes = type_codes(part, key.by, branch.types, tables)
                room = call("*", Cell(column=theirs.count, path=(owner.name,)), link.high or 1)
                has_room = call(">", room, POSITION if link.high else 0)
                condition = call("or", call("not", _is_among(column, codes)), has_room)
                added.append((column, Holds(condition=condition, discovered=True)))
    return part.model_copy(update={"steps": with_constraints(part.steps, added)}) if added else part


def _keys(part: Part, rewrites: Rewrites) -> list[Branches]:
    return [step for step in rewrites.steps if isinstance(step, Branches) and step.table == part.name]


def _link(part: Part, branch: Branch) -> Link:
    return next(link for link in part.links if link.columns == branch.key.columns)


def shape_conditions(part: Part, schema: TableSchema, tables: Database) -> dict[str, tuple[Holds, ...]]:
    """By step, what keeps a small set of types and the top of a tree as an application expects them.

    The first rows are the levels at the top that have one row each, and then one row of every other type. A type that
    one real row has stays so. A row's parent has a type that the parents of such rows have.
    """
    table, found = tables[part.name], dict[str, list[Term]]()
    link = next((each for each in part.links if schema.tree and each.columns == (schema.tree.parent,)), None)
    if not link and not part.owner and len(part.upward) == 1 and len(part.link(part.upward[0]).columns) == 1:
        link = part.link(part.upward[0])  # such as the staff under one head
    has_tree = link and any(step.column == DEPTH for step in part.steps)
    forest = Forest(rows_of(table[link.columns[0]], table[link.parent_columns[0]])) if link and has_tree else None
    levels = forest.levels if forest else []
    trunk = [int(level[0]) for level in levels[: next((at for at, each in enumerate(levels) if len(each) > 1), 0)]]
    if trunk:
        found[DEPTH] = [call("if", call("<", ROW, len(trunk)), call("=", DEPTH, ROW), call(">=", DEPTH, len(trunk)))]
    if schema.subtypes and not table[schema.subtypes.by].null_count and schema.subtypes.by in part.first:
        column, codes = type_codes(part, schema.subtypes.by, table[schema.subtypes.by], tables)
        found[column] = list(
            _first_types(column, codes, trunk) if schema.subtypes.tables else _no_built_in(column, codes)
        )
        if forest and link and len(np.unique(codes)) * len(levels) <= MOST_PAIRS:
            below = forest.parents >= 0
            found.setdefault(DEPTH, []).append(_pairs(column, codes, DEPTH, forest.depths))
            found[link.name] = [
                _pairs(column, codes[below], Cell(column=column, path=(link.name,)), codes[forest.parents[below]])
            ]
    return {
        name: tuple(Holds(condition=each, text=SHAPE, discovered=True) for each in terms)
        for name, terms in found.items()
    }


def type_codes(part: Part, by: str, types: Sequence[str] | pa.ChunkedArray, tables: Database) -> tuple[str, np.ndarray]:
    """The step that draws the type, and its numbers for these types."""
    values = types if isinstance(types, pa.ChunkedArray) else pa.chunked_array([pa.array(types, pa.string())])
    for link in part.links_as("lookup"):
        if link.columns == (by,):
            return link.name, rows_of(values, tables[link.parent][link.parent_columns[0]]).astype(float)
    return by, part.columns[by].numbering.numbers(plain(values).cast(plain(tables[part.table][by][:0]).type))


def _first_types(column: str, codes: np.ndarray, trunk: list[int]) -> Iterator[Term]:
    distinct, counts = np.unique(codes, return_counts=True)
    firsts = [
        *codes[trunk].tolist(),
        *(code for code in distinct[np.argsort(counts)].tolist() if code not in codes[trunk]),
    ]
    yield balanced("and", [call("or", call("<>", ROW, at), call("=", column, code)) for at, code in enumerate(firsts)])
    if (counts == 1).any() and (counts > 1).any():
        yield call("or", call("<", ROW, len(firsts)), call("not", _is_among(column, distinct[counts == 1])))


def _no_built_in(column: str, codes: np.ndarray) -> Iterator[Term]:
    """A class of one row is built in, as an anonymous user is. An application would miss its real values."""
    distinct, counts = np.unique(codes, return_counts=True)
    if (counts == 1).any() and (counts > 1).any():
        yield call("not", _is_among(column, distinct[counts == 1]))


def _pairs(first: str, ours: np.ndarray, second: str | Cell, theirs: np.ndarray) -> Term:
    """That the two hold one of these pairs of values, if both are known."""
    options = [
        call(
            "or",
            call("<>", first, code),
            balanced("or", [call("=", second, float(each)) for each in np.unique(theirs[ours == code])]),
        )
        for code in np.unique(ours).tolist()
    ]
    return balanced("and", options)


def _is_among(column: str, codes: np.ndarray) -> Term:
    return call("is", balanced("or", [call("=", column, code) for code in codes.tolist()]), 1)


def _holding(step: Step, conditions: list[Term]) -> Step:
    assert isinstance(step, Choice)
    added = (Holds(condition=each, discovered=True) for each in conditions)
    return step.model_copy(update={"constraints": (*step.constraints, *added)})
