"""Finds a column's domain with no range given. It sees only the gate's answers.

Labels and common values come from partition selection. So does the range, among powers of two or spans of years.
Noisy histograms then split the fuller spans, a few times over, and look for further common values within them.
"""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tablekin.differential.accountant import sigma_of
from tablekin.differential.cells import SECONDS
from tablekin.differential.columns import Column, is_moment
from tablekin.differential.denoising import denoise
from tablekin.differential.domains import Domain, Scale
from tablekin.differential.gate import Gate
from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text

logger = logging.getLogger(__name__)

SELECTIONS = 4  # the most partition selections of a column
SPLITS = 4  # the most histograms of a column
ZOOMS = 3  # and the most that look for single values
PARTS = 32  # the most that a span is split into at once
SPIKE = 3  # times the noise
SEARCH = 7  # the most that a second search for labels costs, as a multiple of the first
MOST_COST = max(1 + 2 * (2 + SEARCH), SELECTIONS + SPLITS + ZOOMS + 1)  # in measurements
MOST_VALUES = 100  # that get a cell of their own
CELLS = 128  # of about equal share
SHORT_RANGE = 200  # units, each of which gets a cell
TAIL = np.array([0.3, 0.7, 1.2, 1.8, 2.5])  # where a tail's spans end, in lengths over which it falls by a factor of e
SURE = 4  # times the noise
WORTH_A_SEARCH = 0.02  # of a column, without a known label
MOST_REPLACED = 0.3  # of a column, by known labels
LEAST_COVER = 0.1  # of a column of undeclared kind, by its labels; otherwise it is text
OCTAVES = 2.0 ** np.arange(63)
NUMBER_EDGES = np.concatenate([1 - np.flip(OCTAVES), OCTAVES])
YEARS = np.arange("0001", "9999", dtype="datetime64[Y]").astype("datetime64[s]").astype(float)


def usual_cost(column: Column) -> float:
    """In measurements."""
    if column.kind and not column.kind.is_learned:
        return 0.25 * column.field.nullable
    return 2 if column.kind and column.kind.is_nominal else 4


@dataclass(frozen=True)
class Survey:
    """The search for one column's domain. Each measurement costs `rho`, and the table weighs about `total`."""

    gate: Gate
    table: str
    column: Column
    total: float
    rho: float

    @property
    def sigma(self) -> float:
        return sigma_of(self.rho)

    def domain(self) -> Domain:
        kind = self.column.kind
        if kind and not kind.is_learned:
            return self._presence(kind)
        if (not kind or kind.is_ordered) and (scale := self._scale()):
            return self._numbers(scale)
        domain = self._labels(kind or Kind.CATEGORICAL)
        if not kind and domain.shares[1:-1].sum() < LEAST_COVER * domain.shares[1:].sum():
            return Domain(Kind.TEXT, np.array([domain.shares[0], 1 - domain.shares[0]]))
        return domain

    def _presence(self, kind: Kind) -> Domain:
        if not self.column.field.nullable:
            return Domain(kind, np.array([0.0, 1.0]))
        counts = self.gate.label_counts(self.table, self.column, (), self.rho / 4)
        return Domain(kind, _shares(counts * (counts > SURE * 2 * self.sigma)))

    def _labels(self, kind: Kind) -> Domain:
        column, rho = self.column, 2 * self.rho
        if labels := list(column.choices) or (self.gate.public_labels(self.table, column) if column.is_public else []):
            counts = self.gate.label_counts(self.table, column, labels, rho)
            counts[0] *= counts[0] > SURE * sigma_of(rho) and column.field.nullable
            return Domain(kind, _shares(np.array([counts[0], *np.maximum(counts[1:-1], 1), 0])), tuple(labels))
        found = self.gate.labels(self.table, column, rho)
        missing, labels, counts = found.pop(None, 0), list(found), np.array(list(found.values()))
        rest = self.total - missing - sum(counts)
        if rest > max(WORTH_A_SEARCH * self.total, 2 * sigma_of(rho) * np.sqrt(len(found) + 2)):
            more = rho * min(rest / self.total / WORTH_A_SEARCH * 2, SEARCH)
            if further := list(self.gate.further_labels(self.table, column, labels, more)):
                _, *again, rest = self.gate.label_counts(self.table, column, labels + further, rho)
                counts = np.maximum([*np.add(counts, again[: len(labels)]) / 2, *again[len(labels) :]], self.sigma / 2)
                labels += further
        rest *= rest > MOST_REPLACED * self.total  # fewer take the known labels
        return Domain(kind, _shares(np.array([missing, *counts, rest])), tuple(labels))

    def _scale(self) -> Scale | None:
        """The finest precision that is common. None if the column is not one of numbers or moments."""
        field, kind = self.column.field, self.column.kind
        stored, is_open = field.type, field_metadata.get(field, field_metadata.UNTYPED)
        if pa.types.is_date(stored):
            return Scale(SECONDS["day"], is_moment=True)
        if pa.types.is_integer(stored) or (pa.types.is_temporal(stored) and not is_moment(stored)):
            return Scale(1)
        forms = self.gate.forms(self.table, self.column, self.rho)
        places = {int(form): count for form, count in forms.items() if form and form.isdigit() and (kind or is_open)}
        seconds = {SECONDS[form]: count for form, count in forms.items() if form in SECONDS}
        least = forms.get("text", 0) * (1 if kind else 10)
        if is_moment(stored) or (kind != Kind.NUMERICAL and sum(seconds.values()) > least):
            return Scale(min(seconds, default=SECONDS["day"]), is_moment=True)
        if not is_text(stored) or (kind != Kind.DATETIME and sum(places.values()) > least):
            return Scale(10.0 ** -max(places, default=0))
        if kind and forms.keys() - {None}:
            raise TablekinError(
                f"Table {self.table!r}, column {field.name!r} is declared {kind}, but with --epsilon only plain "
                "numbers and dates are read. Convert it, or set read.day_first or read.decimal_mark."
            )
        return {Kind.DATETIME: Scale(SECONDS["day"], is_moment=True), Kind.NUMERICAL: Scale(1), None: None}[kind]

    def _numbers(self, scale: Scale) -> Domain:
        found = self.gate.values(self.table, self.column, scale, self.rho)
        missing = found.pop(None, 0)
        known = np.sort(np.array(sorted(found, key=found.__getitem__)[-MOST_VALUES:], float))
        known = known[np.abs(known) < 2**52]  # beyond that, a float has no next whole number
        counts = np.array([found[value] for value in known], float)
        rest = self.total - missing - counts.sum()
        edges, masses = self._range(scale, known, rest) if rest > SURE * self.sigma else (np.zeros(0), np.zeros(0))
        for _ in range(SPLITS if len(masses) else 0):
            if not (split := self._split(scale, known, edges, masses)):
                break
            edges, masses = split
        if len(masses) and (~np.isin(known + 1, known) & ~np.isin(known - 1, known)).any():
            edges, masses = self._with_spikes(scale, known, edges, masses)
        edges, masses = _with_values(edges, masses, known, counts)
        if len(masses) and rest > 0:
            edges, masses = self._with_tails(scale, edges, masses)
        edges, masses = _as_cells(edges, masses, scale)
        kind = self.column.kind or (Kind.DATETIME if scale.is_moment else Kind.NUMERICAL)
        if not len(masses):
            return self._unknown(kind, scale, is_empty=rest < missing)
        return Domain(kind, _shares(np.append(missing, masses)), scale=scale, edges=edges)

    def _unknown(self, kind: Kind, scale: Scale, is_empty: bool) -> Domain:
        if not is_empty:
            logger.warning(
                "Table %r, column %r: too few subjects have a value for this epsilon, so the values are invented.",
                *(self.table, self.column.name),
            )
        shares = np.array([is_empty, not is_empty], float)
        return Domain(kind, shares, scale=scale, edges=np.array([0.0, 2]))

    def _range(self, scale: Scale, known: np.ndarray, rest: float) -> tuple[np.ndarray, np.ndarray]:
        """Among narrow spans, or among wide ones if that misses much."""
        grid, best = YEARS[::16] // scale.unit if scale.is_moment else NUMBER_EDGES, (np.zeros(0), np.zeros(0))
        for edges in (grid, grid[2::4]):
            found = self.gate.spans(self.table, self.column, scale, edges, known, self.rho)
            found.pop(None, 0)
            if found and sum(found.values()) > best[1].sum():
                bounds = np.union1d(list(found), np.add(list(found), 1))
                best = edges[bounds], np.array([found.get(start, self.sigma) for start in bounds[:-1]], float)
            if rest - sum(found.values()) < max(0.1 * rest, 2 * SURE * self.sigma):
                break
        return best

    def _split(
        self, scale: Scale, known: np.ndarray, edges: np.ndarray, masses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Narrower spans, without the empty ones at each end. None if no wide span is full, or at an end and sure."""
        least, widths = max(6 * self.sigma, self.total / CELLS), np.diff(edges)
        needs = np.full(len(masses), max(3 * least, self.total / 8))
        needs[[0, -1]] = 6 * self.sigma
        if not ((masses > needs) & (widths > 1)).any():
            return None
        finer, parents = _divided(
            edges, np.where(masses > np.minimum(least, needs), np.clip(masses // least, 4, PARTS), 1)
        )
        expected = _smoothly(edges, masses, finer, known)
        noisy = self.gate.span_counts(self.table, self.column, scale, finer, known, self.rho)
        parts = np.bincount(parents)
        masses = (masses * parts + np.bincount(parents, noisy)) / (parts + 1)
        masses = _spread(np.maximum(masses, 0), parents, denoise(noisy, expected, self.sigma))
        if not len(sure := np.flatnonzero(np.minimum(masses, noisy) > 2.5 * self.sigma)):
            return None
        gains = np.append(0, np.cumsum(noisy - self.sigma))
        start, stop = gains[: sure[0] + 1].argmin(), sure[-1] + 1 + gains[sure[-1] + 1 :].argmax()
        return finer[start : stop + 1], masses[start:stop]

    def _with_tails(self, scale: Scale, edges: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Counts once more, and also what lies beyond each end. That goes into a tail which falls exponentially."""
        for _ in range(2):  # the lower end is the upper one of the mirror image
            edges, masses = 1 - np.flip(_tightened(edges, masses, self.sigma)), np.flip(masses)
        slots = (np.cumsum(masses) - masses / 2) // max(6 * self.sigma, self.total / CELLS)
        starts = np.flatnonzero(np.diff(slots, prepend=-1))
        bounds = np.concatenate([[-np.inf], edges[starts], edges[-1:], [np.inf]])
        below, *noisy, above = self.gate.span_counts(self.table, self.column, scale, bounds, np.zeros(0), self.rho)
        parents = np.searchsorted(starts, np.arange(len(masses)), "right") - 1
        sums, parts = np.bincount(parents, masses), np.bincount(parents).clip(1, 3)
        masses = _spread(np.maximum((sums + parts * noisy) / (1 + parts), sums / 4), parents, masses)
        for beyond in (above, below):
            edges, masses = _with_tail(edges, masses, beyond, self.sigma)
            edges, masses = 1 - np.flip(edges), np.flip(masses)
        return edges, masses

    def _with_spikes(
        self, scale: Scale, known: np.ndarray, edges: np.ndarray, masses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Beside common values, others may lie just under the threshold. A histogram finds those sooner."""
        is_open = masses > SPIKE * self.sigma
        for _ in range(ZOOMS):
            if not (is_open := is_open & (np.diff(edges) > 1)).any():
                break
            finer, parents = _divided(edges, np.where(is_open, PARTS, 1))
            widths = _free_widths(finer, known)
            noisy = self.gate.span_counts(self.table, self.column, scale, finer, known, self.rho)
            is_spike = is_open[parents] & (noisy > 1.5 * _spread(masses, parents, widths) + SPIKE * self.sigma)
            left = np.maximum(masses - np.bincount(parents, noisy * is_spike), masses / 10)
            masses = np.where(is_spike, noisy, _spread(left, parents, widths * ~is_spike))
            starts = np.flatnonzero(np.isin(finer[:-1], edges) | is_spike | np.roll(is_spike, 1))
            edges, masses, is_open = (
                np.append(finer[starts], finer[-1]),
                np.add.reduceat(masses, starts),
                is_spike[starts],
            )
        return edges, masses


def _with_values(
    edges: np.ndarray, masses: np.ndarray, known: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With a span for each common value."""
    finer = np.unique(np.concatenate([edges, known, known + 1]))
    if len(finer) < 2:
        return finer, np.zeros(0)
    masses = _smoothly(edges, masses, finer, known) if len(masses) else np.zeros(len(finer) - 1)
    masses[np.searchsorted(finer, known)] += counts
    return finer, masses


def _tightened(edges: np.ndarray, masses: np.ndarray, sigma: float) -> np.ndarray:
    """A last span that is far thinner than what comes before it is taken to end early."""
    if len(masses) < 3 or masses[-1] > 8 * sigma:
        return edges
    sums = np.append(0, np.cumsum(masses[:-1]))
    near = min(6 * sigma, sums[-1] / 2)
    density = near / (edges[-2] - np.interp(sums[-1] - near, sums, edges[:-1]))
    return np.append(edges[:-1], min(edges[-1], edges[-2] + max(np.ceil(2 * masses[-1] / density), 1)))


def _with_tail(edges: np.ndarray, masses: np.ndarray, beyond: float, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """It starts at the density of the upper end, and keeps the sign. An end that is still dense is likelier a limit."""
    sums = np.append(0, np.cumsum(masses))
    near = min(max(3 * sigma, beyond), sums[-1] / 2)
    low, high, inner = np.interp(sums[-1] * np.array([0.02, 0.98, 1]) - [0, 0, near], sums, edges)
    density = near / (edges[-1] - inner)
    is_dense = density * (high - low) >= sums[-1] / 2
    if beyond < (2.5 if is_dense else 0.7) * sigma:
        return edges, masses
    further = np.ceil(
        edges[-1] + (TAIL[:1] / TAIL[0] if is_dense else TAIL) * min(beyond / density, edges[-1] - edges[0])
    )
    further = np.unique(np.minimum(further, 0) if edges[-1] <= 1 else further)
    further = further[(further > edges[-1]) & (np.abs(further) < 2**52)]
    if not len(further):
        return edges, masses
    shares = -np.diff(np.exp(np.append(0, edges[-1] - further) / max(beyond / density, 0.5)))
    return np.append(edges, further), np.append(masses, beyond * shares / shares.sum())


def _as_cells(edges: np.ndarray, masses: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """The spans cut into cells of about equal share, or into units if those are few."""
    if not len(masses):
        return edges, masses
    parts = np.diff(edges) if edges[-1] - edges[0] <= SHORT_RANGE else np.round(masses / masses.sum() * CELLS)
    years = YEARS[(edges[0] * scale.unit < YEARS) & (edges[-1] * scale.unit > YEARS)] // scale.unit
    if scale.is_moment and len(years) <= SHORT_RANGE:  # so that it can go with a column of years
        by_year = np.union1d(edges, years)
        edges, masses = by_year, _smoothly(edges, masses, by_year, np.zeros(0))
        parts = np.round(masses / masses.sum() * CELLS)
    finer, _ = _divided(edges, parts)
    return finer, _smoothly(edges, masses, finer, np.zeros(0))


def _smoothly(edges: np.ndarray, masses: np.ndarray, finer: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The masses of the finer spans, by a monotone cubic through the running sum. Known values take no room."""
    from scipy.interpolate import PchipInterpolator  # slow to import

    old, new = (each - np.searchsorted(known, each) for each in (edges, finer))
    places, firsts = np.unique(old, return_index=True)
    if len(places) < 2:
        return np.zeros(len(finer) - 1)
    sums = PchipInterpolator(places, np.append(0, np.cumsum(masses))[firsts])(new.clip(places[0], places[-1]))
    return np.diff(sums).clip(0)


def _divided(edges: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges with each span in so many parts, and the old span of each new one."""
    cuts = [
        np.linspace(low, high, max(int(each), 1) + 1) for low, high, each in zip(edges, edges[1:], parts, strict=False)
    ]
    finer = np.unique(np.round(np.concatenate(cuts)))
    return finer, np.searchsorted(edges, finer[:-1], "right") - 1


def _free_widths(edges: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.diff(edges) - np.diff(np.searchsorted(known, edges))


def _spread(masses: np.ndarray, parents: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each parent's mass, shared out by weight."""
    return masses[parents] * weights / np.maximum(np.bincount(parents, weights)[parents], 1e-12)


def _shares(counts: np.ndarray) -> np.ndarray:
    """With no count at all, the last cell has everything."""
    return counts / counts.sum() if counts.any() else np.eye(len(counts))[-1]
