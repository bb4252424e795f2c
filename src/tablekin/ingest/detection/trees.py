"""Finding stored trees: materialised paths, nested sets, depths, counts and closure tables.

The tree comes from a self-reference, or else from a column or a table that is named like one of these. Each other
column is then computed from it in every way that its values suggest, and counts if nearly all rows agree.
"""

import re
import string
from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import vocabulary
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.stored_trees import computed, parents_by_nesting, parents_by_path, read_forest, rows_of
from tablekin.kinds import Kind
from tablekin.schema import Closure, Tree, TreeColumn
from tablekin.tables.keys import plain
from tablekin.tables.trees import TEXT, Forest

NEARLY_ALL = 0.95  # real trees have a few stale rows
FEWEST_CHILDREN = 3
PATHS = vocabulary("path mpath ancestry ancestor lineage tree hierarchy")
LEFTS, RIGHTS = vocabulary("lft left"), vocabulary("rgt rght right")
ALPHABETS = (string.digits, string.digits + string.ascii_uppercase, string.digits + string.ascii_lowercase)
SEPARATORS = (" > ", " / ", "::", "/", ".", ",", "-", "|", ":", ">", "\\", ";")
WIDEST_STEP = 10


def find_tree(state: DetectionState, table: str) -> None:
    schema = state.tables[table]
    if len(schema.primary_key) != 1 or state.rows(table) <= FEWEST_CHILDREN:
        return
    for tree in _candidates(state, table, schema.primary_key[0]):
        forest = read_forest(tree, table, state.data)
        if not forest or forest.has_loops or (forest.parents >= 0).sum() < FEWEST_CHILDREN:
            continue
        columns, closure = _columns(state, table, tree, forest), _closure(state, table, forest)
        shows_it = {column.name for column in tree.columns} <= {column.name for column in columns}
        if (columns or closure) and shows_it and (closure or not tree.closure):
            found = tree.model_copy(update={"columns": tuple(columns), "closure": closure})
            state.update(table, tree=found)
            for name in (name for each in columns if each.form == "path" and (name := each.of)):
                _keep_apart_among_siblings(state, table, name, forest)
            return


def _candidates(state: DetectionState, table: str, key: str) -> Iterator[Tree]:
    for link in state.tables[table].foreign_keys:
        if (link.parent, link.parent_columns) == (table, (key,)):
            yield Tree(key=key, parent=link.columns[0])
    columns, rows = list(state.columns[table].values()), state.data[table]
    for column in columns:
        is_parent = column.name.joined == "parent" and column.name.marker and column.present
        if is_parent and column.header not in (key, *state.linked(table)):  # a self-reference that nobody declared
            yield Tree(key=key, parent=column.header)
    for column in (each for each in columns if each.form == "text" and each.name.has(PATHS) and each.sample):
        for way in (*_steps(column), *_separated(column, key)):
            if _may_stand_alone(way, column, parents_by_path(way, rows, key)):
                yield Tree(key=key, columns=(way,))
    for left, right in _ends(columns):
        for scope in (None, *(each.header for each in columns if each.name.marker and each.repeats and each.complete)):
            if _nests(rows, left, right, scope, Forest(parents_by_nesting(rows, left, right, scope))):
                ends = TreeColumn(name=left, form="left", of=scope), TreeColumn(name=right, form="right", of=scope)
                yield Tree(key=key, columns=ends)
    yield from (Tree(key=key, closure=closure) for closure in _closures(state, table))


def _may_stand_alone(way: TreeColumn, column: SourceColumn, parents: np.ndarray) -> bool:
    """Whether every path of several steps has its parent."""
    if way.form == "steps":
        is_long = pc.greater(pc.utf8_length(column.values), way.width)
    else:
        inner = pc.utf8_trim(column.values, way.prefix + way.separator + way.suffix)
        is_long = pc.match_substring(inner, way.separator) if way.has_own_step else pc.not_equal(inner, "")
    has_parent = parents[is_long.fill_null(False).to_numpy()] >= 0
    return len(has_parent) > 0 and has_parent.mean() >= NEARLY_ALL


def _columns(state: DetectionState, table: str, tree: Tree, forest: Forest) -> list[TreeColumn]:
    rows, schema = state.data[table], state.tables[table]
    own = {name for key in schema.foreign_keys if key.parent != table for name in key.columns}
    stay = {*state.schema.identifying_columns(table), *own, tree.parent, *schema.generate}
    free = [column for column in state.columns[table].values() if column.header not in stay and column.present]
    found: dict[str, TreeColumn] = {}
    for column in free:
        ways = _ways(state, column, tree, forest)
        if way := next((way for way in ways if _agrees(way, column, forest, rows)), None):
            found[column.header] = way
    others = [each for each in state.columns[table].values() if each.header not in found and each.name.marker]
    scopes = [each.header for each in others if each.repeats and _is_inherited(each, forest)]
    by_root = any(each.form in ("root", "tree number") for each in found.values())
    for left, right in _ends(free):
        if _nests(rows, left, right, None, forest):
            lefts = plain(rows[left]).to_numpy()
            tops = lefts[forest.levels[0]]
            restarts = len(np.unique(tops)) < len(tops) or (by_root and len(tops) == 1)
            scope = None if by_root or not restarts or np.ptp(tops) == 0 else next(iter(scopes), None)
            said = {"start": int(lefts.min() > 0), "of": scope, "by_root": restarts and not scope}
            found |= {left: TreeColumn(name=left, form="left", **said)}
            found |= {right: TreeColumn(name=right, form="right", **said)}
    return [way for way in found.values() if way.of not in found]


def _ways(state: DetectionState, column: SourceColumn, tree: Tree, forest: Forest) -> Iterator[TreeColumn]:
    name = column.header
    if column.form == "integer":
        yield from (TreeColumn(name=name, form="depths", start=start) for start in (0, 1))
        yield from (TreeColumn(name=name, form=form) for form in ("children", "descendants"))
    if column.name.marker and column.complete and column.name.has(vocabulary("root tree thread top")):
        yield TreeColumn(name=name, form="root", of=tree.key)
        if column.form == "integer":
            yield TreeColumn(name=name, form="tree number", start=1)
    if column.form == "text" and column.sample:
        for other in state.columns[column.table].values():
            if other is not column and other.complete and (other.form == "text" or other.header == tree.key):
                yield from _separated(column, other.header) if _may_be_made_of(column, other, forest) else ()
        yield from _steps(column)


def _agrees(way: TreeColumn, column: SourceColumn, forest: Forest, rows: pa.Table) -> bool:
    if way.form == "tree number":
        return _is_inherited(column, forest) and len(column.distinct) == len(forest.levels[0])
    if way.form == "steps":
        parents = parents_by_path(way, rows, "")
        return not column.repeats and bool((parents == forest.parents).mean() >= NEARLY_ALL)
    ours, theirs = (each.cast(TEXT).fill_null("\0") for each in (computed(way, forest, rows), column.values))
    same = pc.equal(ours, theirs).to_numpy()
    # In a flat tree, most rows are roots without children, and any constant agrees with those.
    telling = forest.children > 0 if way.form in ("children", "descendants") else forest.parents >= 0
    is_varied = len(column.distinct) > 1 or column.form == "text" or way.form == "root"
    return is_varied and min(same.mean(), same[telling].mean() + 1 - NEARLY_ALL) >= NEARLY_ALL


def _is_inherited(column: SourceColumn, forest: Forest) -> bool:
    firsts = rows_of(column.values, column.values)
    return bool((firsts == firsts[forest.roots]).mean() >= NEARLY_ALL)


def _may_be_made_of(path: SourceColumn, other: SourceColumn, forest: Forest) -> bool:
    """A glance at one deep row, which spares computing most paths."""
    row = int(forest.levels[-1][0])
    text = path.values[row].as_py() or ""
    return any(str(other.values[each].as_py()) in text for each in (row, int(forest.parents[row])))


def _steps(column: SourceColumn) -> Iterator[TreeColumn]:
    """Paths of counters of one width, such as `00010003` or `01.03`."""
    shortest = pc.min(pc.utf8_length(column.values)).as_py()
    if column.complete and 0 < shortest <= WIDEST_STEP:
        for separator, alphabet in product(("", ".", "/", "-"), ALPHABETS):
            step = f"[{alphabet}]{{{shortest}}}"
            if column.share(f"{step}({re.escape(separator)}{step})*") == 1:
                # Ten siblings would show a letter, and without one there is no telling.
                counts_in_tens = separator or column.holds(f"^({step})*0*[1-9]0({step})*$") or alphabet != ALPHABETS[0]
                said = {
                    "width": shortest,
                    "separator": separator,
                    "alphabet": alphabet if counts_in_tens else ALPHABETS[1],
                }
                yield TreeColumn(name=column.header, form="steps", start=1, **said)
                return


def _separated(column: SourceColumn, of: str) -> Iterator[TreeColumn]:
    """Paths of another column's values, such as `/1/4/` or `Food > Bread`."""
    longest = max(column.sample, key=len)
    prefix, suffix = (found[0] if (found := re.search(end, longest)) else "" for end in (r"^\W{1,2}", r"\W{1,2}$"))
    inner, blanks = longest.removeprefix(prefix).removesuffix(suffix), ("", prefix, prefix + suffix)
    empty = next((text for text in blanks if pc.any(pc.equal(column.values, text)).as_py()), None)
    for separator in [each for each in SEPARATORS if each in inner][:2] or [prefix or suffix or "/"]:
        first = inner.split(separator)[0]
        said = {"separator": separator, "empty": empty, "width": len(first) * first.startswith("0")}
        ends = dict.fromkeys([(prefix, suffix), (prefix, ""), ("", suffix), ("", "")])
        for (before, after), (has_own, skipped) in product(ends, ((False, 0), (True, 0), (True, 1))):
            yield TreeColumn(
                name=column.header,
                form="path",
                of=of,
                prefix=before,
                suffix=after,
                has_own_step=has_own,
                start=skipped,
                **said,
            )


def _ends(columns: list[SourceColumn]) -> Iterator[tuple[str, str]]:
    whole = [each for each in columns if each.form == "integer" and each.complete]
    lefts, rights = ([each.header for each in whole if each.name.has(words)] for words in (LEFTS, RIGHTS))
    return product(lefts, rights)


def _nests(rows: pa.Table, left: str, right: str, scope: str | None, forest: Forest) -> bool:
    """Whether each set lies within its parent's, and is as wide as its rows need. Deleted rows may leave gaps."""
    lefts, rights = (plain(rows[name]).to_numpy() for name in (left, right))
    is_inside = (forest.parents < 0) | ((lefts[forest.parents] < lefts) & (rights < rights[forest.parents]))
    is_tight = (rights - lefts)[forest.children == 0] == 1
    return bool((is_inside & (rights - lefts > 2 * forest.descendants)).mean() >= NEARLY_ALL and is_tight.mean() > 0.5)


def _closures(state: DetectionState, table: str) -> Iterator[Closure]:
    """Tables of nothing but two links to this one, a distance and an id."""
    for other, schema in state.tables.items():
        columns = state.columns[other]
        linked = {key.columns[0] for key in schema.foreign_keys if key.parent == table and len(key.columns) == 1}
        named = {name for name, each in columns.items() if each.name.has(vocabulary("ancestor descendant"))}
        links = sorted(linked | (named - state.linked(other)))
        rest = [name for name in columns if name not in links and (name,) != schema.primary_key]
        is_bare = len(rest) <= 1 and all(columns[name].form == "integer" and columns[name].complete for name in rest)
        if (
            other != table
            and len(links) == 2
            and is_bare
            and state.rows(other)
            and not state.schema.references_to(other)
        ):
            for above, below in permutations(links):
                yield Closure(table=other, ancestor=above, descendant=below, distance=next(iter(rest), None))


def _closure(state: DetectionState, table: str, forest: Forest) -> Closure | None:
    keys, size = state.data[table][state.tables[table].primary_key[0]], state.rows(table)
    for closure in _closures(state, table):
        pairs = state.data[closure.table]
        above, below = (rows_of(pairs[name], keys) for name in (closure.ancestor, closure.descendant))
        has_own = bool((above == below).any())
        expected = forest.depths.sum() + size * has_own
        if abs(len(pairs) - expected) > (1 - NEARLY_ALL) * expected or not (has_own or len(forest.levels) > 2):
            continue
        ancestors, descendants, _ = forest.pairs()
        if np.isin(above * size + below, ancestors * size + descendants).mean() < NEARLY_ALL:
            continue
        stored = plain(pairs[closure.distance]).to_numpy() if closure.distance else None
        for start in (0, 1):
            if stored is None or (stored == forest.depths[below] - forest.depths[above] + start).mean() >= NEARLY_ALL:
                return closure.model_copy(update={"has_own": has_own, "start": start})
    return None


def _keep_apart_among_siblings(state: DetectionState, table: str, name: str, forest: Forest) -> None:
    """A path names one row, so its last step does among the siblings."""
    column, schema = state.columns[table][name], state.tables[table]
    pairs = forest.parents * (len(forest.rows) + 1) + rows_of(column.values, column.values)
    is_open = (
        (name,) not in schema.unique_keys and len(np.unique(pairs)) == len(pairs) and state.kind(column) != Kind.ID
    )
    if schema.tree and is_open:
        state.update(table, tree=schema.tree.model_copy(update={"names": (*schema.tree.names, name)}))
