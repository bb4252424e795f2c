"""The geometry of the report's charts, as SVG paths. One path holds many bars or cells, which keeps the page small."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tablekin.evaluation.scores import Bar

WIDTH, HEIGHT = 220, 96
AXIS = 82
LETTER_WIDTH = 5.2
SHADES = 12


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    y: float
    anchor: str


@dataclass(frozen=True)
class Chart:
    real: str
    synthetic: str
    labels: list[Label]
    axis: float | None = None
    width: float = WIDTH
    height: float = HEIGHT


def histogram(bars: Sequence[Bar]) -> Chart:
    """Upright bars, with as many of their edges written below as there is room for."""
    slot, tallest = WIDTH / len(bars), _tallest(bars)

    def path(side: str, offset: float) -> str:
        heights = (-(AXIS - 4) * (getattr(bar, side) or 0) / tallest for bar in bars)
        return "".join(
            _box(slot * (at + offset), AXIS, slot * 0.4, height) for at, height in enumerate(heights) if height
        )

    labels, right = [], float(WIDTH)
    if bars[-1].label == "(missing)":
        labels.append(Label("missing", WIDTH, HEIGHT - 3, "end"))
        right -= LETTER_WIDTH * len("missing ")
    edges = {at: bar.label for at, bar in enumerate(bars) if at and bar.label != "(missing)"}
    half = LETTER_WIDTH * max(map(len, edges.values()), default=0) / 2
    fitting = [at for at in edges if half <= slot * (at + 0.5) <= right - half]
    labels += [
        Label(edges[at], slot * (at + 0.5), HEIGHT - 3, "middle") for at in fitting[:: int((2 * half + 12) / slot) + 1]
    ]
    return Chart(path("real", 0.08), path("synthetic", 0.5), labels, AXIS)


def ranking(bars: Sequence[Bar]) -> Chart:
    """Lying bars, each beside its category's name."""
    slot, tallest = min(HEIGHT / len(bars), 22), _tallest(bars)
    names = [shorten(bar.label, 17) for bar in bars]
    left = LETTER_WIDTH * max(map(len, names)) + 14

    def path(side: str, offset: float) -> str:
        lengths = ((WIDTH - left) * (getattr(bar, side) or 0) / tallest for bar in bars)
        return "".join(
            _box(left, slot * (at + offset), length, slot * 0.38) for at, length in enumerate(lengths) if length
        )

    labels = [Label(name, left - 5, slot * (at + 0.5) + 3, "end") for at, name in enumerate(names)]
    return Chart(path("real", 0.1), path("synthetic", 0.5), labels)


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


def _tallest(bars: Sequence[Bar]) -> float:
    return max(max(bar.real or 0, bar.synthetic or 0) for bar in bars) or 1


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z"
