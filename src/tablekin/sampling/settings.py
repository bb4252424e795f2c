from pydantic import Field, NonNegativeInt

from tablekin.record import Record


class SamplingSettings(Record):
    scale: float = Field(1.0, gt=0, allow_inf_nan=False, description="The size of the output, relative to the source.")
    rows: dict[str, NonNegativeInt] = Field({}, description="Exact sizes of tables; the tables that they own follow.")
