"""Rows whose foreign key matches no parent. They hold a placeholder, such as 0, or the id of a parent that is gone."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tablekin.schema import ForeignKey, TableSchema
from tablekin.tables import chunks
from tablekin.tables.float_encoding import as_text
from tablekin.tables.keys import first_rows, orphans, plain

COMMON_VALUES = 100
PARENTS_SEEN = 1000
LONGEST_PLACEHOLDER = 64
_NOBODY = re.compile(
    r"(?i)[\W_]*(|[a-z]{0,3}[\W0]*0|n/?a|nil|null|none|nobody|other|guest|anon(ymous)?|unknown|unassigned|undefined"
    r"|missing|deleted|removed|system|default|walk.?in|tbd|x+|gast|unbekannt|inconnu|invit[eé]|invitado|ospite)[\W_]*"
)


@dataclass(frozen=True)
class OrphanRows:
    """The orphans of one foreign key, grouped by the value that they hold."""

    rows: np.ndarray  # positions in the child
    groups: np.ndarray  # for each, the place among these rows of the first with its value
    common: dict[int, str]  # the largest groups, each with its value as text
    placeholders: list[int]  # those of them that stand for nobody

    @classmethod
    def find(cls, child: pa.Table, parent: pa.Table, key: ForeignKey, column: str | None = None) -> "OrphanRows":
        """`column` is the part of the key that tells them apart: by default, the last."""
        column = column or key.columns[-1]
        if not len(rows := np.flatnonzero(orphans(child, parent, key))):
            return cls(rows, rows, {}, [])
        values = chunks.take_values(plain(child[column]), rows)
        groups = np.asarray(first_rows([values]))
        sizes = np.bincount(groups)
        largest = np.sort(np.argsort(-sizes, kind="stable")[: min(COMMON_VALUES, np.count_nonzero(sizes))])
        common = dict(zip(largest.tolist(), as_text(chunks.take_values(values, largest)), strict=True))
        theirs = plain(parent[key.parent_columns[key.columns.index(column)]])
        spread = np.unique(np.linspace(0, len(parent) - 1, min(len(parent), PARENTS_SEEN), dtype=int))
        keys = as_text(chunks.take_values(theirs, spread).drop_null())
        return cls(rows, groups, common, [group for group, text in common.items() if is_placeholder(text, keys)])

    @property
    def dangling(self) -> np.ndarray:
        """Which of them once had a parent."""
        return ~np.isin(self.groups, self.placeholders)


def is_placeholder(text: str, keys: list[str]) -> bool:
    """Whether a value that is not among a parent's keys could never have been one. `keys` are some of those."""
    text = text.removesuffix(".0")
    if len(text) > LONGEST_PLACEHOLDER:
        return False
    if _NOBODY.fullmatch(text):
        return True
    if re.fullmatch(r"-\d+", text):
        return not any(key.startswith("-") for key in keys)
    if re.fullmatch(r"\D{0,3}9{2,}", text):
        return all(len(key.removesuffix(".0")) <= len(text) for key in keys)
    return bool(keys) and not re.search(r"[\d@]", text) and all(re.search(r"\d", key) for key in keys)


def own_columns(table: TableSchema, key: ForeignKey) -> list[str]:
    """The columns of a foreign key that no other one has, so that they can change by themselves."""
    shared = {column for other in table.foreign_keys if other != key for column in other.columns}
    return [column for column in key.columns if column not in shared]
