"""Takes the plan's metrics during one pass."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from tablekin.errors import TablekinError
from tablekin.training.metrics import Scored, find_metric
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.plan import Metric, is_due


class Recorder:
    """The metrics' values in one pass. They stay on the device until it is over."""

    def __init__(self, metrics: Mapping[str, Metric], batches: int) -> None:
        self.metrics, self.batches, self.seen = metrics, batches, 0
        self.functions = {name: find_metric(metric.function) for name, metric in metrics.items()}
        self.taken: dict[tuple[str, str], list[Tensor]] = defaultdict(list)

    def take(self, batch: Batch, losses: Tensor) -> None:
        self.seen += 1
        fields = tuple(field.name for field in batch.layout.fields)
        scored = Scored(losses.masked_fill(~batch.learn.T, torch.nan), fields, batch.bins, batch.layout.bins)
        for name, metric in self.metrics.items():
            if not is_due(metric.batches, self.seen, self.batches):
                continue
            try:
                result = self.functions[name](scored)
                for label, values in (result if isinstance(result, Mapping) else {"": result}).items():
                    self.taken[name, str(label)].append(torch.as_tensor(values).float().flatten())
            except Exception as error:
                raise TablekinError(f"The metric {name!r} failed with {error!r}. Mend it, or leave it out.") from error

    def summaries(self) -> Iterator[tuple[str, str, float]]:
        """Each metric's name, label and value."""
        for (name, label), taken in self.taken.items():
            values = torch.cat(taken).cpu().double().numpy()
            if len(values := values[~np.isnan(values)]):
                yield name, label, float(getattr(np, self.metrics[name].summary)(values))
