from typing import Literal

from pydantic import Field

from tablekin.record import Record

EngineName = Literal["rows", "seq2seq"]


class PlanningSettings(Record):
    engine: EngineName = Field("rows", description="The kind of codec and network.")
    engines: dict[str, EngineName] = Field({}, description="The same for single tables.")
    discover_rules: bool = Field(True, description="Whether to find and keep the rules that the real rows obey.")
    context_columns: int = Field(48, ge=0, description="The most columns of other tables that a row is drawn from.")
