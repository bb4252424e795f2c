"""The training plan: named passes over the data, and named metrics that are taken on them."""

from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from tablekin.record import Record
from tablekin.training.metrics import find_metric

Rows = Literal["train", "validation", "holdout"]


class Every(Record):
    """Every so many epochs or batches."""

    every: PositiveInt


When = Literal["all", "last"] | tuple[PositiveInt, ...] | Every


def is_due(when: When, number: int, last: int) -> bool:
    """Epochs and batches count from 1."""
    if isinstance(when, Every):
        return number % when.every == 0
    return number in when if isinstance(when, tuple) else when == "all" or number == last


class Pass(Record):
    """A run over some of the rows, which learns from them or scores them."""

    rows: Rows
    learn: bool = Field(False, description="Otherwise it only scores.")
    epochs: When = "all"
    batches: PositiveInt | None = Field(None, description="In each epoch; by default set by the table's steps.")


class Metric(Record):
    """A function of scored batches, with when it is taken and how it is summarised."""

    function: str = Field(description="A registered name, or an import path as in `package.module:function`.")
    passes: tuple[str, ...] | None = Field(None, description="By default all.")
    epochs: When = "all"
    batches: When = "all"
    summary: Literal["mean", "median", "min", "max", "sum", "std"] = "mean"

    @field_validator("function")
    @classmethod
    def _exists(cls, name: str) -> str:
        find_metric(name)
        return name


PASSES = {"train": Pass(rows="train", learn=True), "validation": Pass(rows="validation")}
METRICS = {"loss": Metric(function="loss"), "loss_by_bin": Metric(function="loss_by_bin")}
