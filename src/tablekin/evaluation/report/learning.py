"""What the report keeps of the training metrics: the losses."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from tablekin.evaluation.fidelity.distances import rounded
from tablekin.evaluation.scores import LossCurves

if TYPE_CHECKING:
    from tablekin.training.results import PartMetrics, TrainingMetrics

MAX_POINTS = 60


def loss_curves(metrics: "Mapping[str, TrainingMetrics]") -> Iterator[LossCurves]:
    for table, of_table in metrics.items():
        for part, measured in of_table.parts.items():
            passes = dict.fromkeys(each.data_pass for each in measured.measurements)
            if losses := {name: curve for name in passes if (curve := _thinned(measured.curve(name)))}:
                yield LossCurves(
                    table=table, part=part, ending=measured.ending, losses=losses, by_bin=_by_bin(measured)
                )


def _thinned(curve: dict[int, float]) -> dict[int, float]:
    """Evenly, counting back from the last point."""
    points = [(step, rounded(loss)) for step, loss in curve.items() if math.isfinite(loss)]
    return dict(points[:: -(len(points) // MAX_POINTS + 1)][::-1])


def _by_bin(measured: "PartMetrics") -> dict[str, float]:
    found = [each for each in measured.measurements if each.metric == "loss_by_bin" and math.isfinite(each.value)]
    return {each.label: rounded(each.value) for each in found if each.data_pass == "validation"}
