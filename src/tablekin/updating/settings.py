"""Which model a run updates."""

from pydantic import Field

from tablekin.record import Record


class UpdateSettings(Record):
    """The settings of an update."""

    model: str | None = Field(None, description="The folder of a model to update. The source then holds new rows.")
