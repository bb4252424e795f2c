"""The columns that store a table's tree, computed from the tree, and the tree read from them. O(rows log rows)."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.errors import TablekinError
from tablekin.schema import Closure, ForeignKey, Tree, TreeColumn
from tablekin.storage.rendering import bare
from tablekin.tables.keys import Database, key_numbers, parent_rows, plain
from tablekin.tables.trees import TEXT, Forest


def computed(column: TreeColumn, forest: Forest, table: pa.Table) -> pa.Array:
    match column.form:
        case "root":
            return plain(table[str(column.of)]).combine_chunks().take(forest.roots)
        case "steps" | "path":
            return _paths(column, forest, table)
        case "left" | "right":
            groups = key_numbers([table[column.of]]) + 1 if column.of else forest.roots if column.by_root else None
            numbers = forest.lefts(groups) + (2 * forest.descendants + 1) * (column.form == "right")
        case "tree number":
            numbers = forest.before(np.ones(len(table), np.int64))[forest.roots]
        case _:
            numbers = getattr(forest, column.form)
    return pa.array(numbers + column.start)


def read_forest(tree: Tree, name: str, tables: Database) -> Forest | None:
    """From the parent's key, or else from the first column or table that shows it. None if those are not there."""
    table = tables[name]
    if tree.key not in table.column_names:
        return None
    if tree.parent in table.column_names:
        return Forest(rows_of(table[tree.parent], table[tree.key]))
    if tree.closure and tree.closure.table in tables:
        return Forest(_from_closure(tree.closure, tables[tree.closure.table], table[tree.key]))
    columns = {column.form: column for column in tree.columns if column.name in table.column_names}
    if path := columns.get("steps") or columns.get("path"):
        return Forest(parents_by_path(path, table, tree.key))
    if "left" in columns and "right" in columns:
        scope = columns["left"].of or next(
            (columns[each].name for each in ("tree number", "root") if each in columns), None
        )
        return Forest(parents_by_nesting(table, columns["left"].name, columns["right"].name, scope))
    return None


def rows_of(values: pa.Array | pa.ChunkedArray, keys: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The position of each value among the keys, or -1."""
    if (values.type == pa.uuid()) != (keys.type == pa.uuid()):  # the other is text
        values, keys = bare(values), bare(keys)
    link = ForeignKey(columns=("key",), parent="", parent_columns=("key",))
    return np.array(parent_rows(pa.table({"key": values}), pa.table({"key": keys}), link))


def parents_by_path(column: TreeColumn, table: pa.Table, key: str) -> np.ndarray:
    """A path that ends with its own row is its parent's and one more step. Any other ends with the parent's key."""
    paths, separator = plain(table[column.name]).cast(TEXT), re.escape(column.separator)
    if column.form == "steps":
        return rows_of(pc.utf8_slice_codeunits(paths, 0, -column.width - len(column.separator)), paths)
    paths = pc.utf8_trim(paths, column.prefix + column.separator + column.suffix)
    if column.has_own_step:
        above = pc.replace_substring_regex(paths, f"(^|{separator})[^{separator}]*$", "")
        return rows_of(above, paths)
    return rows_of(pc.replace_substring_regex(paths, f"^.*{separator}", ""), _steps(column, table[key]))


def parents_by_nesting(table: pa.Table, left: str, right: str, scope: str | None) -> np.ndarray:
    """A row's depth is the number of sets that are open at its left end, and its parent the last to open above it."""
    groups = key_numbers([table[scope]]) + 1 if scope else np.zeros(len(table), np.int64)
    ends = [plain(table[name]).fill_null(0).to_numpy().astype(np.int64) for name in (left, right)]
    lefts, rights = (each + groups * (2 * np.abs(ends).max(initial=0) + 1) for each in ends)
    places = np.argsort(np.argsort(lefts, kind="stable"))
    depths = places - np.searchsorted(np.sort(rights), lefts)
    order = np.argsort(ranks := depths * len(table) + places)
    found = order[np.searchsorted(ranks[order], ranks - len(table)) - 1]
    return np.where((depths > 0) & (depths[found] == depths - 1), found, -1)


def _from_closure(closure: Closure, pairs: pa.Table, keys: pa.ChunkedArray) -> np.ndarray:
    """The parent is the ancestor that has the most ancestors itself."""
    above, below = (rows_of(pairs[name], keys) for name in (closure.ancestor, closure.descendant))
    is_proper = (above != below) & (above >= 0) & (below >= 0)
    above, below, parents = above[is_proper], below[is_proper], np.full(len(keys), -1)
    order = np.argsort(np.bincount(below, minlength=len(keys))[above], kind="stable")
    parents[below[order]] = above[order]
    return parents


def _paths(column: TreeColumn, forest: Forest, table: pa.Table) -> pa.Array:
    steps = _counted(column, forest) if column.form == "steps" else _steps(column, table[str(column.of)])
    paths = forest.paths(steps, column.separator, column.start * (column.form == "path"))
    if not column.has_own_step:
        paths = paths.take(pa.array(forest.parents, mask=forest.parents < 0))
    prefix, suffix, nothing = (pa.scalar(text, TEXT) for text in (column.prefix, column.suffix, ""))
    return pc.coalesce(pc.binary_join_element_wise(prefix, paths, suffix, nothing), pa.scalar(column.empty, TEXT))


def _steps(column: TreeColumn, values: pa.ChunkedArray) -> pa.Array:
    return pc.utf8_lpad(plain(values).cast(TEXT).combine_chunks(), column.width, "0")


def _counted(column: TreeColumn, forest: Forest) -> pa.Array:
    """Each row's place among its siblings, in so many digits of the alphabet."""
    places, base = forest.before(np.ones(len(forest.rows), np.int64)) + column.start, len(column.alphabet)
    if int(places.max(initial=0)) >= base**column.width:
        raise TablekinError(
            f"A row has more children than the steps of its path {column.name!r} count. Ask for fewer rows."
        )
    digits, alphabet = [], pa.array(list(column.alphabet), TEXT)
    for _ in range(column.width):
        places, digit = np.divmod(places, base)
        digits.append(alphabet.take(digit))
    return pc.binary_join_element_wise(*digits[::-1], pa.scalar("", TEXT))
