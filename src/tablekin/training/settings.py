"""How the networks are trained."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tablekin.errors import unknown_name
from tablekin.planning.validation.coverage import Coverage
from tablekin.planning.weighting.settings import Weighting
from tablekin.record import Record
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings
from tablekin.training.plan import METRICS, PASSES, Metric, Pass

MONITOR = "validation.loss"


class LoaderSettings(Record):
    """The settings of reading examples."""

    memory_mb: int | None = Field(None, ge=0, description="Larger examples are streamed. By default suits the device.")
    shards: Literal["mix", "whole"] = Field("mix", description="Read a fraction of every shard, or one at a time.")
    workers: int = Field(1, ge=1, description="Threads that read ahead, each from its own shards.")


class TrainingSettings(Record):
    """The settings of training."""

    effort: Literal["draft", "standard", "best"] = "standard"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    steps: int | None = Field(None, ge=1, description="For each table; by default set by the effort and the rows.")
    width: int | None = Field(None, ge=8, description="Of the network. By default suits the engine and the device.")
    history: Literal["scan", "gpt2"] = Field("scan", description="How a row sees its family's earlier rows.")
    batch_rows: int | None = Field(None, ge=8, description="By default suits the engine, the table and the device.")
    learning_rate: float | None = Field(None, gt=0, description="AdamW's; Muon's is in proportion. 0.015 for `rows`.")
    epochs: int | None = Field(None, ge=1, description="That the steps are cut into; by default up to 12.")
    passes: dict[str, Pass] = PASSES
    metrics: dict[str, Metric] = METRICS
    monitor: str | None = Field(MONITOR, description="The `pass.metric` whose plateau ends training; lower is better.")
    weights: dict[str, Weighting] = Field({}, description="By table: the rows to learn better.")
    validation: dict[str, Coverage] = Field({}, description="By table: a column whose range validation covers.")
    text_model: str | None = Field(None, description="A pretrained decoder for learned text, by its name or folder.")
    text_steps: int | None = Field(
        None, ge=1, description="For learned text; by default `steps`, or set by the effort."
    )
    loader: LoaderSettings = LoaderSettings()
    seq2seq: Seq2SeqSettings = Seq2SeqSettings()

    @field_validator("passes", "metrics", mode="before")
    @classmethod
    def _beside_defaults(cls, given: Any, info: ValidationInfo) -> Any:
        """An entry changes the default of its name or adds to them, and null removes it."""
        if not isinstance(given, dict):
            return given
        merged = {name: dict(entry) for name, entry in cls.model_fields[str(info.field_name)].default.items()}
        for name, entry in given.items():
            merged[name] = merged.get(name, {}) | entry if isinstance(entry, dict) else entry
        return {name: entry for name, entry in merged.items() if entry is not None}

    @model_validator(mode="after")
    def _is_a_plan(self) -> Self:
        if not (learning := [each for each in self.passes.values() if each.learn]):
            raise ValueError("no pass learns. Set `learn: true` for one")
        if all(each.batches for each in learning) and (self.steps or self.effort != "standard"):
            raise ValueError("every pass that learns has its `batches`, so leave out `steps` and `effort`")
        for metric in self.metrics.values():
            for name in set(metric.passes or ()) - set(self.passes):
                raise unknown_name("pass", name, self.passes)
        taken = [f"{on}.{name}" for name, metric in self.metrics.items() for on in metric.passes or self.passes]
        if self.monitor not in (None, MONITOR, *taken):
            raise unknown_name("monitor", self.monitor, taken)
        for name, epochs in [(name, each.epochs) for of in (self.passes, self.metrics) for name, each in of.items()]:
            if isinstance(epochs, tuple) and max(epochs, default=0) > (self.epochs or 0):
                raise ValueError(f"{name!r} lists its epochs, so set `training.epochs` to the last of them or more")
        return self
