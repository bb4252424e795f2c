"""The bars of a column's chart: the only place where values reach the report, so nothing rare may pass.

Categories and single numbers are named only if enough subjects hold them. Other numbers are cut at round steps between
the values that enough subjects reach, with both ends open. A bar that too few real subjects stand behind has no height.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from tablekin.evaluation.fidelity.distances import rounded, shares
from tablekin.evaluation.scores import Bar
from tablekin.privacy.thresholds import count_subjects

OTHER, MISSING = "(other)", "(missing)"
NAMED_CATEGORIES = 6
LONGEST_LABEL = 60
MAX_STEPS = 16
TAIL = 0.01
FILLED = 0.9
ROUND_NUMBERS = (1, 2, 5, 10)
# Each NumPy unit with its length in seconds and the multiples of it that read well.
CALENDAR_STEPS = (
    ("m", 60, (1, 5, 15)),
    ("h", 3_600, (1, 3, 12)),
    ("D", 86_400, (1, 2, 7, 14)),
    ("M", 2_629_800, (1, 3, 6)),
    ("Y", 31_557_600, (1, 2, 5, 10, 20, 50, 100, 1_000, 100_000)),
)


@dataclass(frozen=True)
class Samples:
    real: np.ndarray
    synthetic: np.ndarray
    holders: np.ndarray
    min_subjects: int


def categories(samples: Samples, common: pa.Array) -> tuple[Bar, ...]:
    labels = [str(value)[:LONGEST_LABEL] for value in common[:NAMED_CATEGORIES].to_pylist()]
    bars = _bars(samples, [*labels, OTHER], lambda values: np.minimum(values, len(labels)))
    return tuple(bar for bar in bars if bar.real is not None)


def histogram(samples: Samples, type_: pa.DataType | None = None) -> tuple[Bar, ...]:
    """Unless there is a bar for each value, a bar is labelled with its lower edge, and the first is open below."""
    is_date = type_ is not None and (pa.types.is_date(type_) or pa.types.is_timestamp(type_))
    if not is_date and len(common := _few_values(samples)):
        labels = [_spell(value, type_) for value in common]
        return _bars(samples, [*labels, OTHER], lambda values: _positions(common, values))
    span = _common_span(samples)
    if span is None:
        return ()
    if is_date:
        edges, labels = _calendar_edges(*span)
    else:
        whole = bool(np.all(np.nan_to_num(samples.real) % 1 == 0))
        edges = _round_edges(*span, whole)
        labels = [_spell(edge, type_) for edge in edges]
    if not labels:
        return ()
    return _bars(samples, [f"<{labels[0]}", *labels], lambda values: np.searchsorted(edges, values, side="right"))


def _bars(samples: Samples, labels: list[str], code: Callable[[np.ndarray], np.ndarray]) -> tuple[Bar, ...]:
    size = len(labels) + 1
    real, synthetic = (
        np.where(np.isnan(values), size - 1, code(values)).astype(np.int64)
        for values in (samples.real, samples.synthetic)
    )
    holders = count_subjects(real, samples.holders, size)
    ours, theirs = (shares(np.bincount(codes, minlength=size)) for codes in (real, synthetic))
    bars = [
        Bar(label=label, real=None, synthetic=None)
        if 0 < holders[index] < samples.min_subjects
        else Bar(label=label, real=rounded(ours[index]), synthetic=rounded(theirs[index]))
        for index, label in enumerate([*labels, MISSING])
    ]
    return tuple(bar for bar in bars if bar.real or bar.synthetic or bar.label not in (OTHER, MISSING))


def _few_values(samples: Samples) -> np.ndarray:
    """The values that enough subjects hold, if they are a handful and fill nearly the whole column."""
    present = ~np.isnan(samples.real)
    values, codes = np.unique(samples.real[present], return_inverse=True)
    common = count_subjects(codes, samples.holders[present], len(values)) >= samples.min_subjects
    return values[common] if 0 < common.sum() <= NAMED_CATEGORIES and common[codes].mean() > FILLED else values[:0]


def _positions(common: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.isin(values, common), np.searchsorted(common, values), len(common))


def _common_span(samples: Samples) -> tuple[float, float] | None:
    """A range with at least `min_subjects` subjects at or beyond each end."""
    present = np.flatnonzero(~np.isnan(samples.real))
    order = present[np.argsort(samples.real[present])]
    ends = []
    for rows in (order, order[::-1]):
        firsts = np.sort(np.unique(samples.holders[rows], return_index=True)[1])
        if len(firsts) < samples.min_subjects:
            return None
        ends.append(float(samples.real[rows[max(firsts[samples.min_subjects - 1], int(TAIL * len(rows)))]]))
    return (ends[0], ends[1]) if ends[0] <= ends[1] else None


def _round_edges(low: float, high: float, whole: bool) -> np.ndarray:
    rough = max(high / MAX_STEPS - low / MAX_STEPS, float(whole))
    if rough < 1e-300:
        return np.array([])
    magnitude = 10 ** np.floor(np.log10(rough))
    step = magnitude * next(number for number in ROUND_NUMBERS if number * magnitude >= rough or number == 10)
    first = np.floor(low / step) + 1
    return (first + np.arange(min(np.floor(high / step) - first + 1, MAX_STEPS + 1))) * step


def _calendar_edges(low: float, high: float) -> tuple[np.ndarray, list[str]]:
    steps = [(unit, each, seconds * each) for unit, seconds, multiples in CALENDAR_STEPS for each in multiples]
    unit, each, _ = next((step for step in steps if step[2] * MAX_STEPS >= high - low), steps[-1])
    first, last = np.array([low, high], np.int64).astype("M8[s]").astype(f"M8[{unit}]").astype(np.int64)
    edges = (np.arange(first // each + 1, last // each + 1) * each).astype(f"M8[{unit}]")
    labels = np.datetime_as_string(edges.astype("M8[m]") if unit == "h" else edges)
    return edges.astype("M8[s]").astype(np.float64), [str(label).replace("T", " ") for label in labels]


def _spell(number: float, type_: pa.DataType | None) -> str:
    if type_ is not None and pa.types.is_temporal(type_) and 0 <= number < 1e12:
        return str(timedelta(seconds=number))
    for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if max(unit, 10_000) <= abs(number) < 1_000 * unit and number % (unit / 10) == 0:
            return f"{number / unit:g}{suffix}"
    return f"{number + 0:.10g}"
