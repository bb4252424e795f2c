from typing import Literal

from pydantic import Field, NonNegativeInt

from tablekin.record import Record


class SamplingSettings(Record):
    scale: float = Field(1.0, gt=0, allow_inf_nan=False, description="The size of the output, relative to the source.")
    rows: dict[str, NonNegativeInt] = Field({}, description="Exact sizes of tables; the tables that they own follow.")
    where: tuple[str, ...] = Field((), description="Conditions that the output meets, each as `TABLE: CONDITION`.")
    given: dict[str, str] = Field({}, description="For some tables, a file of the rows that they are to have.")
    device: Literal["auto", "cpu", "cuda"] = "auto"
