"""Importance weights in training, on the fields after the columns that the weights depend on.

Given those columns, all rows weigh the same. So the network spends more of itself on rare regions, and still learns the
real distribution.
"""

import numpy as np

from tablekin.planning.weighting.settings import Weighting
from tablekin.planning.weighting.weights import row_weights
from tablekin.tables.frames import Frame, View
from tablekin.tokenization.encoder import RowEncoder


def training_weights(weighting: Weighting, encoder: RowEncoder, frames: dict[str, Frame]) -> tuple[np.ndarray, int]:
    """Each row's weight, and the first field that it applies to."""
    weights = row_weights(weighting, encoder.plan, View.whole(frames, encoder.part.name)).astype(np.float32)
    steps = [step.column for step in encoder.part.steps]
    known = steps[: max(map(steps.index, weighted_columns(weighting))) + 1]
    return weights, sum(len(encoder.steps[column].fields) for column in known if column in encoder.steps)


def weighted_columns(weighting: Weighting) -> tuple[str, ...]:
    return (weighting.column,) if weighting.column else weighting.by
