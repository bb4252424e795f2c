"""One trial: it trains the tables in turn, and reports the monitored metric after each epoch."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from tablekin import training
from tablekin.tokenization import Parts, TableLayout
from tablekin.training import Measurement, TrainingSettings


class TrialTable(NamedTuple):
    """A table that each trial trains."""

    layout: TableLayout
    load_examples: Callable[[], Parts]


def run_trial(
    tables: Sequence[TrialTable], settings: TrainingSettings, seed: int, report: Callable[[dict[str, Any]], None]
) -> None:
    """The score is the metric's mean over the parts that were trained so far, each weighted by its rows."""
    latest: dict[str, tuple[float, int]] = {}

    def watch(layout: TableLayout, label: str, measured: list[Measurement]) -> None:
        if values := [each.value for each in measured if f"{each.data_pass}.{each.metric}" == settings.monitor]:
            part = f"{layout.table}/{label}"
            latest[part] = fmean(values), layout.parts[label].rows
            report({"part": part, "epoch": measured[0].epoch, "score": fmean(*zip(*latest.values(), strict=True))})

    # The largest goes first: it decides most, and stopping in it saves most.
    for layout, load_examples in sorted(tables, key=lambda each: -each.layout.work):
        training.train(layout, load_examples(), settings, seed, watch=partial(watch, layout))
