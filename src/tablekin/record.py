"""The base of all settings and fitted state."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, typed data that is saved as JSON and refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")
