"""Frames too long for memory: estimates come from a subsample, and exact results from a pass over the pieces.

The subsample is stratified: one run of neighbouring rows, at a random start, from each of many equal stretches.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import numpy.typing as npt

from tablekin.tables import chunks
from tablekin.tables.frames import Frame, View, as_rows

RUN = 8  # rows that a subsample takes together, so that it shows how neighbours repeat each other


def subsample_rows(rows: int) -> np.ndarray:
    """All rows, or as many as are worked on at once, from all over."""
    if rows <= chunks.ROWS:
        return np.arange(rows)
    edges = np.linspace(0, rows, chunks.ROWS // RUN + 1).astype(np.int64)
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - RUN, endpoint=True)
    return (starts[:, None] + np.arange(RUN)).ravel()


def subsample(frames: Mapping[str, Frame], name: str) -> View:
    return View(frames, name, subsample_rows(len(frames[name])))


def pieces(frames: Mapping[str, Frame], name: str) -> Iterator[View]:
    return (View(frames, name, np.arange(span.start, span.stop)) for span in chunks.spans(len(frames[name])))


def sum_by_parent(size: int, parts: Iterable[tuple[np.ndarray, np.ndarray | float]]) -> np.ndarray:
    """For each of `size` parents, the sum over pairs of links and amounts. A missing link or amount adds nothing."""
    sums = np.zeros(size + 1)
    for links, amounts in parts:
        np.add.at(sums, as_rows(links), np.nan_to_num(amounts))
    return sums[:-1]


def blank_columns(names: Sequence[str], rows: int, dtype: npt.DTypeLike = float) -> dict[str, np.ndarray]:
    """Large ones share one file, as each mapping keeps a file open."""
    make = chunks.zeros if chunks.relative_size(rows, len(names)) > 1 else np.zeros
    return dict(zip(names, make(len(names) * rows, dtype).reshape(len(names), rows), strict=True))
