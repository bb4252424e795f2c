"""Settings of the planning stage."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tablekin.columns.codecs import DigitSettings
from tablekin.record import Record

EngineName = Literal["rows", "seq2seq"]


class PlanningSettings(Record):
    """The parameters under `planning`."""

    engine: EngineName = Field("rows", description="The kind of codec and network.")
    engines: dict[str, EngineName] = Field({}, description="The same for single tables.")
    digits: DigitSettings = Field(DigitSettings(), description="How the seq2seq engine writes numbers.")
    discover_rules: bool = Field(True, description="Whether to find and keep the rules that the real rows obey.")
    context_columns: int = Field(48, ge=0, description="The most columns of other tables that a row is drawn from.")

    @property
    def uses_seq2seq(self) -> bool:
        return "seq2seq" in (self.engine, *self.engines.values())

    @model_validator(mode="after")
    def _digits_apply(self) -> Self:
        if self.digits != DigitSettings() and not self.uses_seq2seq:
            raise ValueError("`digits` is for the seq2seq engine, which no table has. Add --engine seq2seq")
        return self
