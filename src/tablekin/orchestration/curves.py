"""A table's training metrics, which kedro-viz shows as curves."""

import html
from collections import defaultdict
from typing import Any

from kedro_datasets._typing import PlotlyPreview

from tablekin.orchestration.datasets import RecordDataset
from tablekin.training import TrainingMetrics

MAIN_METRIC = "loss"


class MetricsDataset(RecordDataset):
    """A table's training metrics as JSON."""

    def __init__(self, **options: Any) -> None:
        super().__init__(record="tablekin.training.TrainingMetrics", **options)

    def preview(self) -> PlotlyPreview:
        """The loss of each pass. Other metrics appear on a click in the legend."""
        metrics: TrainingMetrics = self.load()
        curves: dict[tuple[str, ...], dict[int, float]] = defaultdict(dict)
        for part, about in metrics.parts.items():
            for at in about.measurements:
                curves[at.metric, part if len(metrics.parts) > 1 else "", at.data_pass, at.label][at.step] = at.value
        lines = [
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": html.escape(" ".join(filter(None, [*rest, metric]))),  # Plotly reads some tags
                "x": list(values),
                "y": list(values.values()),
                "visible": metric == MAIN_METRIC or "legendonly",
            }
            for (metric, *rest), values in curves.items()
        ]
        axes = {"xaxis": {"title": {"text": "step"}}, "yaxis": {"title": {"text": "nats a row"}}}
        return PlotlyPreview({"data": lines, "layout": axes | {"showlegend": True}})
