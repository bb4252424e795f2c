"""The geometry of the report's charts, as SVG paths. One path holds many bars or cells, which keeps the page small."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tablekin.evaluation.report.bars import MISSING, OTHER
from tablekin.evaluation.scores import Bar

WIDTH, HEIGHT = 220, 96
AXIS = 82
WIDEST_SLOT = 55
LETTER_WIDTH = 5.2
WIDE_EXTRA = 1.2  # for capitals and digits
SHADES = 20
DOT = "m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0"


@dataclass(frozen=True)
class Label:
    """A text at a place in a chart."""

    text: str
    x: float
    y: float
    anchor: str


@dataclass(frozen=True)
class Chart:
    """A bar chart, with one path for the real bars and one for the synthetic ones."""

    real: str
    synthetic: str
    labels: list[Label]
    axis: float | None = None
    width: float = WIDTH
    height: float = HEIGHT


@dataclass(frozen=True)
class Curves:
    """A line chart, with one path for each line."""

    paths: dict[str, str]
    labels: list[Label]
    axes: str
    width: float = WIDTH
    height: float = HEIGHT


def curves(lines: Mapping[str, Mapping[int, float]]) -> Curves:
    """Losses by step. Each path ends in a dot, so that a single point shows too."""
    values = [value for line in lines.values() for value in line.values()]
    low, high, last = min(values), max(values), max(max(max(line) for line in lines.values()), 1)
    ticks = {AXIS - 4: f"{low:.2f}", 6: f"{high:.2f}"} if high > low else {AXIS - 4: f"{low:.2f}"}
    left = max(map(_width, ticks.values())) + 6

    def point(step: int, value: float) -> str:
        x, y = left + (WIDTH - left - 3) * step / last, AXIS - 4 - (AXIS - 10) * (value - low) / (high - low or 1)
        return f"{x:.1f} {y:.1f}"

    paths = {name: "M" + "L".join(point(*each) for each in line.items()) + DOT for name, line in lines.items()}
    labels = [Label(text, left - 4, y + 3, "end") for y, text in ticks.items()]
    labels += [Label("0", left, HEIGHT - 3, "middle"), Label(f"step {last:,}", WIDTH, HEIGHT - 3, "end")]
    return Curves(paths, labels, f"M{left:.1f} 0V{AXIS}H{WIDTH}")


def histogram(bars: Sequence[Bar]) -> Chart:
    """Upright bars, with as many of their edges written below as there is room for."""
    slot, tallest = min(WIDTH / len(bars), WIDEST_SLOT), _tallest(bars)

    def path(source: str, offset: float) -> str:
        heights = (-(AXIS - 4) * (getattr(bar, source) or 0) / tallest for bar in bars)
        return "".join(
            _box(slot * (at + offset), AXIS, slot * 0.4, height) for at, height in enumerate(heights) if height
        )

    labels, right = [], float(WIDTH)
    if bars[-1].label == MISSING:
        labels.append(Label("missing", slot * len(bars), HEIGHT - 3, "end"))
        right = slot * len(bars) - _width("missing ")
    edges = {slot * (at + 0.5): bar.label for at, bar in enumerate(bars) if bar.label != MISSING}
    half = max(map(_width, list(edges.values())[1:]), default=0) / 2
    fitting = [x for x, text in edges.items() if _width(text) / 2 <= min(x, right - x)]
    labels += [Label(edges[x], x, HEIGHT - 3, "middle") for x in fitting[:: int((2 * half + 14) / slot) + 1]]
    return Chart(path("real", 0.08), path("synthetic", 0.5), labels, AXIS)


def ranking(bars: Sequence[Bar]) -> Chart:
    """Lying bars, each beside its category's name. Where the others would dwarf them, those are given in figures."""
    named = [bar for bar in bars if bar.label != OTHER] or bars
    tallest = _tallest(bars) if _tallest(bars) < 2 * _tallest(named) else _tallest(named)
    slot, names = min(HEIGHT / len(bars), 22), [shorten(bar.label, 17) for bar in bars]
    left = max(map(_width, names)) + 12
    labels, real, synthetic = [], "", ""
    for at, (name, bar) in enumerate(zip(names, bars, strict=True)):
        ours, theirs, baseline = bar.real or 0, bar.synthetic or 0, slot * (at + 0.5) + 3
        labels.append(Label(name, left - 5, baseline, "end"))
        if max(ours, theirs) > tallest:
            labels.append(Label(f"{ours:.0%} real, {theirs:.0%} synthetic", left, baseline, "start"))
        else:
            real += _box(left, slot * (at + 0.1), (WIDTH - left) * ours / tallest, slot * 0.38)
            synthetic += _box(left, slot * (at + 0.5), (WIDTH - left) * theirs / tallest, slot * 0.38)
    return Chart(real, synthetic, labels)


def shades(matrix: Sequence[Sequence[float]]) -> dict[float, str]:
    """For each opacity, the unit squares of a heat map that have it. The diagonal tells nothing and is left out."""
    paths: dict[float, str] = defaultdict(str)
    for y, row in enumerate(matrix):
        for x, value in enumerate(row):
            if x != y and (shade := round(value * SHADES)):
                paths[round(shade / SHADES, 2)] += f"M{x} {y}h1v1h-1z"
    return paths


def differences(first: Sequence[Sequence[float]], second: Sequence[Sequence[float]]) -> list[list[float]]:
    return [
        [abs(ours - theirs) for ours, theirs in zip(*rows, strict=True)] for rows in zip(first, second, strict=True)
    ]


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _width(text: str) -> float:
    return LETTER_WIDTH * len(text) + WIDE_EXTRA * sum(letter.isupper() or letter.isdigit() for letter in text)


def _tallest(bars: Sequence[Bar]) -> float:
    return max(max(bar.real or 0, bar.synthetic or 0) for bar in bars) or 1


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z"
