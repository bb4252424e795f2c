from pydantic import Field

from tablekin.record import Record


class PlanningSettings(Record):
    discover_rules: bool = Field(True, description="Whether to find and keep the rules that the real rows obey.")
    context_columns: int = Field(48, ge=0, description="The most columns of other tables that a row is drawn from.")
