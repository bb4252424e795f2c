"""The bars of a column's chart: the only place where values reach the report, so nothing rare may pass.

Categories and single numbers are named only if enough subjects hold them. Other numbers are cut at round steps between
the values that enough subjects reach, with both ends open. A bar that too few real subjects stand behind has no height.
"""

from collections.abc import Callable
from datetime import timedelta

import numpy as np
import pyarrow as pa

from tablekin.evaluation.fidelity.distances import rounded, shares
from tablekin.evaluation.scores import Bar
from tablekin.privacy import Statistics
from tablekin.tables.frames import find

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


def categories(real: Statistics, synthetic: np.ndarray, common: pa.Array) -> tuple[Bar, ...]:
    labels = [str(value)[:LONGEST_LABEL] for value in common[:NAMED_CATEGORIES].to_pylist()]
    bars = _bars(real, synthetic, [*labels, OTHER], lambda values: np.minimum(values, len(labels)))
    return tuple(bar for bar in bars if bar.real is not None)


def histogram(real: Statistics, synthetic: np.ndarray, type_: pa.DataType | None = None) -> tuple[Bar, ...]:
    """Unless there is a bar for each value, a bar is labelled with its lower edge, and the first is open below."""
    common, rows, _, rare_rows = real.frequent()
    if not is_date(type_) and 0 < len(common) <= NAMED_CATEGORIES and rows.sum() > FILLED * (rows.sum() + rare_rows):
        labels = [spell(value, type_) for value in common]
        return _bars(real, synthetic, [*labels, OTHER], lambda values: find(common, values) % (len(common) + 1))
    if (span := real.central_range(TAIL)) is None:
        return ()
    if is_date(type_):
        edges, labels = _calendar_edges(*span)
    else:
        edges = _round_edges(*span, whole=not real.share(lambda values: values % 1 > 0))
        labels = [spell(edge, type_) for edge in edges]
    if not labels:
        return ()
    return _bars(real, synthetic, [f"<{labels[0]}", *labels], lambda values: np.searchsorted(edges, values, "right"))


def _bars(
    real: Statistics, synthetic: np.ndarray, labels: list[str], position: Callable[[np.ndarray], np.ndarray]
) -> tuple[Bar, ...]:
    def code(values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), len(labels), position(values)).astype(np.int64)

    coded, size = real.map(code), len(labels) + 1
    ours, theirs = shares(coded.counts(size)), shares(np.bincount(code(synthetic), minlength=size))
    withheld = (ours > 0) & ~coded.is_common(size)
    bars = [
        Bar(label=label, real=None, synthetic=None)
        if withheld[index]
        else Bar(label=label, real=rounded(ours[index]), synthetic=rounded(theirs[index]))
        for index, label in enumerate([*labels, MISSING])
    ]
    return tuple(bar for bar in bars if bar.real or bar.synthetic or bar.label not in (OTHER, MISSING))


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


def is_date(type_: pa.DataType | None) -> bool:
    return type_ is not None and (pa.types.is_date(type_) or pa.types.is_timestamp(type_))


def spell(number: float, type_: pa.DataType | None) -> str:
    if type_ is not None and pa.types.is_temporal(type_) and 0 <= number < 1e12:
        return str(timedelta(seconds=number))
    for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if max(unit, 10_000) <= abs(number) < 1_000 * unit and number % (unit / 10) == 0:
            return f"{number / unit:g}{suffix}"
    return f"{number + 0:.10g}"
