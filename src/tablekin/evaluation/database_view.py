"""One database as the scores see it: in the real one's shape, with links and subjects as row numbers.

Each foreign key costs one join and each sequence one sort, the first time that it is asked for.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin import ingest
from tablekin.evaluation.casting import comparable
from tablekin.evaluation.groups import group_sizes
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.seeds import generator
from tablekin.tables import chunks, joins
from tablekin.tables.keys import Database, key_numbers, parent_rows, plain, positions

FOLDS = 16


class DatabaseView:
    """The real, the synthetic or the holdout database, with a cache of all that is derived from its keys."""

    def __init__(self, role: str, tables: Database, real: Database, schema: Schema, seed: int) -> None:
        self.schema = schema
        self.tables = {name: _conform(tables.get(name), real[name], table) for name, table in schema.tables.items()}
        self._role, self._seed = role, seed
        self._parents: dict[tuple[str, ForeignKey], np.ndarray] = {}
        self._subjects: dict[str, np.ndarray] = {}
        self._previous: dict[str, np.ndarray] = {}
        self._folds: dict[str, np.ndarray] = {}
        self._plain: dict[tuple[str, str], pa.ChunkedArray] = {}

    def size(self, name: str) -> int:
        return len(self.tables[name])

    def random(self, *purpose: str) -> np.random.Generator:
        return generator(self._seed, "evaluation", self._role, *purpose)

    def column(self, name: str, column: str, rows: np.ndarray) -> pa.ChunkedArray:
        """The values in `rows`, where row -1 gives a missing value."""
        if (name, column) not in self._plain:
            self._plain[name, column] = plain(self.tables[name][column])
        values = chunks.take_values(self._plain[name, column], rows[rows >= 0])
        return values if len(values) == len(rows) else values.take(pa.array(np.cumsum(rows >= 0) - 1, mask=rows < 0))

    def parents(self, name: str, key: ForeignKey) -> np.ndarray:
        if (name, key) not in self._parents:
            self._parents[name, key] = parent_rows(self.tables[name], self.tables[key.parent], key)
        return self._parents[name, key]

    def child_counts(self, name: str, key: ForeignKey) -> np.ndarray:
        return group_sizes(self.parents(name, key), self.size(key.parent))

    def subjects(self, name: str) -> np.ndarray:
        if name not in self._subjects:
            self._subjects[name] = np.asarray(ingest.subject_rows(self.schema, self.tables, name), np.int64)
        return self._subjects[name]

    def folds(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Random groups of whole subjects, which are independent of each other where rows are not."""
        subject = self.schema.tables[name].subject or name
        if subject not in self._folds:
            known = chunks.gather(lambda span: self.subjects(subject)[span] == positions(span), self.size(subject))
            assigned = np.resize(np.arange(FOLDS, dtype=np.uint8), known.sum())
            self._folds[subject] = np.zeros(len(known) + 1, np.uint8)
            self._folds[subject][:-1][known] = self.random("folds", subject).permutation(assigned)
        subjects, size = self.subjects(name)[rows], self.size(subject)
        return np.where(subjects < size, self._folds[subject][np.minimum(subjects, size)], subjects % FOLDS)

    def sample(self, name: str, limit: int, among: np.ndarray | None = None) -> np.ndarray:
        """At most `limit` of the table's rows, or of those in `among`, in their order."""
        size = self.size(name) if among is None else len(among)
        random = self.random("rows", name)
        chosen = np.arange(size) if size <= limit else np.sort(random.choice(size, limit, replace=False, shuffle=False))
        return chosen if among is None else among[chosen]

    def families(self, name: str) -> np.ndarray:
        """Each row's entity or owner, or -1."""
        schema = self.schema.tables[name]
        if schema.entity:
            return key_numbers([self.tables[name][column] for column in schema.entity])
        return self.parents(name, schema.foreign_keys[0]) if schema.foreign_keys else np.full(self.size(name), -1)

    def previous_rows(self, name: str) -> np.ndarray:
        """The row before each one in its family, or -1."""
        if name not in self._previous:
            order = [plain(self.tables[name][column]) for column in self.schema.tables[name].sort_by]
            predecessors = joins.predecessors if self.size(name) > chunks.ROWS else _predecessors
            self._previous[name] = predecessors(self.families(name), order)
        return self._previous[name]


def _predecessors(families: np.ndarray, sort_by: joins.Columns) -> np.ndarray:
    by = pa.table([families, *sort_by], names=list(map(str, range(1 + len(sort_by)))))
    order = np.asarray(pc.sort_indices(by, [(key, "ascending") for key in by.column_names]), np.int64)
    follows = (np.diff(families[order]) == 0) & (families[order[1:]] >= 0)
    previous = np.full(len(families), -1)
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


def _conform(table: pa.Table | None, real: pa.Table, schema: TableSchema) -> pa.Table:
    """The real table's columns, whatever `table` lacks. What it lacks is for the validity checks to say."""
    if table is real:
        return real
    if table is None:
        return real.slice(0, 0)
    found = set(table.column_names)
    kinds = {name: schema.columns.get(name, Kind.ID) for name in real.column_names}  # a hashed subject key has none
    columns = {
        field.name: comparable(table[field.name], plain(real[field.name].slice(0, 0)).type, kinds[field.name])
        if field.name in found
        else pa.nulls(len(table), field.type)
        for field in real.schema
    }
    return pa.table(columns)
