"""The one holder of real rows in a private run. Each public method returns a mechanism's answer, or nothing.

Every row belongs to one subject, and one subject's rows in a table weigh at most `ONE` together. Where a row is
counted depends only on its own subject's rows and on earlier answers. That bounds each question as the accountant
needs it. A question costs a pass over one table.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.differential import cells
from tablekin.differential.accountant import Accountant, Purpose
from tablekin.differential.columns import Column, loose_keys
from tablekin.differential.domains import Domain, Scale
from tablekin.differential.marginals import Feature, Marginal, Rows, clipped, places_in
from tablekin.differential.outline import COUNT, SUBJECTS, Outline, Table
from tablekin.differential.trends import Trends, shortened
from tablekin.errors import TablekinError
from tablekin.ingest.subjects import connected_rows
from tablekin.schema import ForeignKey
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables.keys import Database, first_rows, follow, incomplete, key_numbers, parent_rows, plain_type, repeats

ONE = 2**20  # the weight of a subject
ROUNDING = 2**12  # far more than floating point adds to a score


@dataclass
class _Held:
    """One table's real rows. All arrays but `kept` are about the rows that it names, in its order."""

    kept: np.ndarray  # positions in the source
    rows: Rows


class Gate:
    """The questions that may be asked of a database. Answers are in subjects."""

    def __init__(self, outline: Outline, raw: Database, reading: ReadSettings, accountant: Accountant) -> None:
        self._outline, self._raw, self._reading, self._accountant = outline, raw, reading, accountant
        self._owners: dict[str, np.ndarray] = {}
        self._subjects: dict[str, np.ndarray] = {}
        self._held: dict[str, _Held] = {}
        for name, table in outline.tables.items():
            self._find_subjects(name, table)
        while any([self._leave_out_shared_rows(name, table) for name, table in outline.tables.items()]):  # noqa: C419
            pass

    def weigh(self, table: str, usual: int) -> None:
        """Comes first. A row weighs 1/`usual` of a subject, or less if its subject has more rows than that."""
        kept = np.flatnonzero(self._subjects[table] >= 0)
        subjects = self._subjects[table][kept]
        weights = ONE // np.maximum(np.bincount(subjects)[subjects], usual)
        self._held[table] = _Held(kept, Rows(np.zeros(len(kept), int), weights, subjects))

    def total(self, table: str, rho: float) -> float:
        bins = np.zeros(len(self._held[table].kept), int)
        return float(self._counts(bins, 1, rho, Purpose(table, "", "size"))[0])

    def forms(self, table: str, column: Column, rho: float) -> dict:
        return self._frequent(cells.forms(self._texts(table, column), self._reading), rho, table, column, "forms")

    def labels(self, table: str, column: Column, rho: float) -> dict:
        return self._frequent(self._texts(table, column), rho, table, column, "labels")

    def further_labels(self, table: str, column: Column, known: Sequence[str], rho: float) -> dict:
        """Each subject counts for one of its rows with another label, however few those are."""
        among = np.flatnonzero(self._label_cells(table, column, known) == len(known) + 1)
        return self._frequent(self._texts(table, column), rho, table, column, "labels", among)

    def public_labels(self, table: str, column: Column) -> list[str]:
        """The exception: the user has declared that it is no secret which values occur, in any row at all."""
        assert column.is_public
        return sorted(self._cells(self._raw[table][column.name], column.is_loose).unique().drop_null().to_pylist())

    def label_counts(self, table: str, column: Column, labels: Sequence[str], rho: float) -> np.ndarray:
        bins = self._label_cells(table, column, labels)
        return self._counts(bins, len(labels) + 2, rho, Purpose(table, column.name, "labels"))

    def values(self, table: str, column: Column, scale: Scale, rho: float) -> dict:
        values = pa.array(self._numbers(table, column, scale), from_pandas=True)
        return self._frequent(values, rho, table, column, "values")

    def spans(self, table: str, column: Column, scale: Scale, edges: np.ndarray, known: np.ndarray, rho: float) -> dict:
        """The frequent ones of the spans between the edges, by the values that are not `known`. None has the rest."""
        bins = self._spans(table, column, scale, edges, known)
        return self._frequent(pa.array(bins, mask=bins < 0), rho, table, column, "range")

    def span_counts(
        self, table: str, column: Column, scale: Scale, edges: np.ndarray, known: np.ndarray, rho: float
    ) -> np.ndarray:
        bins = self._spans(table, column, scale, edges, known)
        return self._counts(bins + 1, len(edges), rho, Purpose(table, column.name, "bins"))[1:]

    def encode(self, name: str, domains: dict[str, Domain]) -> None:
        """Comes before the marginals. Puts each family's rows in order, and their values into the domains' cells."""
        table, held = self._outline.tables[name], self._held[name]
        found, keys = {}, {}
        for header, domain in domains.items():
            if domain.scale:
                keys[header] = values = self._numbers(name, table.columns[header], domain.scale)
                spans = np.searchsorted(domain.edges, values, "right").clip(1, len(domain.edges) - 1)
                found[header] = np.where(np.isnan(values), 0, spans)
            else:
                keys[header] = found[header] = self._label_cells(name, table.columns[header], domain.labels)
        rows, order = replace(held.rows), np.arange(len(held.kept))
        if table.parent:
            above = self._held[table.parent]
            now = np.zeros(len(self._subjects[table.parent]), int)
            now[above.kept] = np.arange(len(above.kept))
            owners = now[self._owners[name][held.kept]]
            order = np.lexsort([*(keys[header] for header in reversed(table.sort_by)), owners])
            rows = Rows(places_in(owners[order]), rows.weights[order], rows.subjects[order], above.rows, owners[order])
        rows.cells, rows.domains = {header: each[order] for header, each in found.items()}, domains
        self._held[name] = _Held(held.kept[order], rows)

    def worst(
        self,
        table: str,
        column: str,
        marginals: Sequence[Marginal],
        chances: Mapping[Feature, np.ndarray],
        penalties: np.ndarray,
        rho: float,
    ) -> int | None:
        """The marginal that is furthest from what the chances give, less its penalty. None if that is below zero.

        `chances` has those of each cell, for each value of a feature. A row adds its weight to one count, and at most
        as much to the expected ones, so one subject moves a distance by at most twice its own weight.
        """
        gaps = {}
        for feature, each in chances.items():
            sums = each.sum(1, keepdims=True, dtype=float)
            joint = self._joint(table, column, feature, each.shape) * (sums > 0)
            gaps[feature] = joint - joint.sum(1, keepdims=True) * each / np.where(sums > 0, sums, 1)
        distances = np.array([np.abs(each.tally(gaps[each.feature])).sum() for each in marginals])
        scores = np.append(distances - penalties * ONE, 0).astype(np.int64)
        best = self._accountant.best(scores, 2 * ONE + ROUNDING, rho, Purpose(table, column, "choice"))
        return best if best < len(marginals) else None

    def marginal(self, table: str, column: str, marginal: Marginal, clip: float, rho: float) -> np.ndarray:
        """Each subject's counts are cut to the Euclidean length `clip`, and rounded down. One more is for rounding."""
        rows, bound = self._held[table].rows, math.ceil(clip * ONE)
        at = np.arange(len(rows.places))
        subjects, bins, counts = marginal.by_subject(rows, column, at, marginal.feature.values(rows, at))
        sums = np.bincount(bins, np.floor(clipped(subjects, counts, bound)), marginal.size).astype(np.int64)
        return self._accountant.counts(sums, bound + 1, rho, Purpose(table, column, "marginals")) / ONE

    def trends(self, table: str, trends: Trends, axes: np.ndarray, rho: float) -> np.ndarray:
        """Each subject's slopes are cut to the Euclidean length 1, and rounded towards 0. One more is for rounding."""
        rows, sums = self._held[table].rows, np.zeros(len(axes), np.int64)
        for slopes in trends.slopes(rows, len(rows.places)):
            sums += (np.nan_to_num(shortened(slopes, axes), posinf=0, neginf=0) * ONE).astype(np.int64).sum(0)
        return self._accountant.counts(sums, ONE + 1, rho, Purpose(table, trends.chances.column, "trends")) / ONE

    def _counts(self, bins: np.ndarray, size: int, rho: float, purpose: Purpose) -> np.ndarray:
        counts = np.bincount(bins, self._held[purpose.table].rows.weights, size).astype(np.int64)
        return self._accountant.counts(counts, ONE, rho, purpose) / ONE

    def _frequent(
        self, values: pa.Array, rho: float, table: str, column: Column, purpose: str, among: np.ndarray | None = None
    ) -> dict:
        """Each subject is counted for at most one random row: of those `among`, or else as often as its rows weigh."""
        held = self._held[table]
        lots = np.random.default_rng().random((len(values), 2))
        rows = np.argsort(lots[:, 0]) if among is None else among[np.argsort(lots[among, 0])]
        _, firsts, sizes = np.unique(held.rows.subjects[rows], return_index=True, return_counts=True)
        rows = rows[firsts]
        if among is None:
            rows = rows[lots[rows, 1] * ONE < sizes * held.rows.weights[rows]]
        counted = values.take(rows).value_counts()
        counts = dict(enumerate(counted.field("counts").to_pylist()))
        noisy = self._accountant.frequent(counts, rho, Purpose(table, column.name, purpose))
        found = {counted.field("values")[key].as_py(): count for key, count in noisy.items()}
        return dict(sorted(found.items(), key=lambda each: repr(each[0])))  # so that their order tells nothing

    def _joint(self, table: str, column: str, feature: Feature, shape: tuple[int, ...]) -> np.ndarray:
        rows = self._held[table].rows
        pairs = feature.values(rows, np.arange(len(rows.places))) * shape[1] + rows.cells[column]
        joint = np.bincount(pairs, rows.weights, shape[0] * shape[1]).reshape(shape)
        return joint * (rows.domains[column].shares > 0)

    def _spans(self, table: str, column: Column, scale: Scale, edges: np.ndarray, known: np.ndarray) -> np.ndarray:
        values = self._numbers(table, column, scale)
        bins = np.searchsorted(edges, values, "right") - 1
        return np.where((bins < len(edges) - 1) & ~np.isin(values, known), bins, -1)

    def _label_cells(self, table: str, column: Column, labels: Sequence[str]) -> np.ndarray:
        texts = self._texts(table, column)
        places = pc.index_in(texts, pa.array(labels, cells.TEXT)).fill_null(len(labels)).to_numpy()
        return np.where(texts.is_null().to_numpy(zero_copy_only=False), 0, places + 1)

    def _numbers(self, table: str, column: Column, scale: Scale) -> np.ndarray:
        read = cells.moments if scale.is_moment else cells.numbers
        return np.round(read(self._texts(table, column), self._reading) / scale.unit) + 0.0  # no minus zero

    def _texts(self, table: str, column: Column) -> pa.Array:
        kept = self._held[table].kept
        if column.name.startswith(COUNT):
            child = column.name.removeprefix(COUNT)
            owners = self._owners[child][self._subjects[child] >= 0]
            return pa.array(np.bincount(owners, minlength=len(self._subjects[table]))[kept]).cast(cells.TEXT)
        if column.link:
            matches = self._matches(table, column.link)
            rows = np.where(matches[0] < 0, matches[1], matches[0])[kept]
            return pa.array(rows, mask=rows < 0).cast(cells.TEXT)
        return self._cells(self._raw[table][column.name].take(kept), column.is_loose)

    def _cells(self, values: pa.ChunkedArray, is_loose: bool) -> pa.Array:
        return cells.without_missing(cells.texts(values, is_loose), self._reading)

    def _keys(self, table: str, columns: Sequence[str], by_value: Collection[str] = ()) -> pa.Table:
        stored = self._raw[table]
        for name in (name for name in columns if cells.has_no_text(plain_type(stored[name].type))):
            raise TablekinError(f"Table {table!r}, column {name!r}: --epsilon cannot compare its type as a key.")
        loose = loose_keys(stored.schema).union(by_value)
        return pa.table({name: self._cells(stored[name], name in loose) for name in columns})

    def _links(self, table: str, key: ForeignKey) -> tuple[pa.Table, pa.Table]:
        """Both ends. A link to a declared number is read as a number."""
        loose = loose_keys(self._raw[key.parent].schema)
        by_value = [ours for ours, theirs in zip(key.columns, key.parent_columns, strict=True) if theirs in loose]
        return self._keys(table, key.columns, by_value), self._keys(key.parent, key.parent_columns)

    def _matches(self, table: str, key: ForeignKey) -> np.ndarray:
        """[2, rows]: the first parent with each key as it is written, and with 7.0 read as 7.

        An owner is found only in the first way, or a subject with the key 7.0 would take rows from another.
        """
        ours, theirs = self._links(table, key)
        return np.array([parent_rows(each, theirs, key) for each in (ours, cells.as_integers(ours))])

    def _find_subjects(self, name: str, table: Table) -> None:
        """A row's subject is a row of the table at the top, or -1 if no owner leads there."""
        if name.startswith(SUBJECTS):
            grouped = self._outline.tables[name.removeprefix(SUBJECTS)]
            ties = [_agreeing(self._keys(grouped.name, key)) for key in grouped.subject_keys]
            groups = connected_rows(ties, len(self._raw[grouped.name]))
            distinct, self._owners[grouped.name] = np.unique(groups, return_inverse=True)
            self._subjects[name] = np.arange(len(distinct))
        elif not table.parent:
            self._subjects[name] = np.arange(len(self._raw[name]))
            if table.identity:  # a declared key may be false
                self._subjects[name][repeats(self._keys(name, table.identity).columns)] = -1
        else:
            if table.owner:
                self._owners[name] = parent_rows(*self._links(name, table.owner), table.owner)
            self._subjects[name] = follow(self._owners[name], self._subjects[table.parent])

    def _leave_out_shared_rows(self, name: str, table: Table) -> bool:
        """Those with a link that leads to no row of their own subject. Says whether there were any.

        It makes no difference whether it leads to another's or nowhere, so taking a subject away lets no row in.
        """
        subjects = self._subjects[name]
        is_shared = np.zeros(len(subjects), bool)
        if table.parent:
            is_shared |= follow(self._owners[name], self._subjects[table.parent]) != subjects
        for key in table.rivals:
            # Any row with the key will do, in either spelling, so that another subject's copy of it displaces none.
            rows, size = self._matches(name, key), len(self._subjects[key.parent])
            firsts = first_rows(self._keys(key.parent, key.parent_columns).columns)
            theirs = (self._subjects[key.parent] * size + firsts)[firsts >= 0]
            is_own = ((rows >= 0) & np.isin(subjects * size + rows, theirs)).any(0)
            is_shared |= ~is_own & ~incomplete(self._links(name, key)[0], key.columns)
        is_shared &= subjects >= 0
        subjects[is_shared] = -1
        return bool(is_shared.any())


def _agreeing(keys: pa.Table) -> np.ndarray:
    """Each row's first with the same key, or -1 if all parts are missing. Two missing parts agree."""
    parts = np.array([key_numbers([each]) for each in keys.columns])
    return np.where((parts < 0).all(0), -1, first_rows([pa.chunked_array([each]) for each in parts]))
