"""Which model a run updates."""

from pydantic import ConfigDict, Field

from tablekin.record import Record


class UpdateSettings(Record):
    """The settings of an update."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = Field(None, description="The folder of a model to update. The source then holds new rows.")
