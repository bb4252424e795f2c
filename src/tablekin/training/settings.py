from typing import Literal

from pydantic import Field

from tablekin.record import Record


class TrainingSettings(Record):
    effort: Literal["draft", "standard", "best"] = "standard"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    steps: int | None = Field(None, ge=1, description="For each table; by default set by the effort and the rows.")
    width: int = Field(64, ge=8, description="Of the network.")
    history: Literal["scan", "gpt2"] = Field("scan", description="How a row sees its family's earlier rows.")
    batch_rows: int | None = Field(None, ge=8, description="By default 256, and fewer for small or wide tables.")
    learning_rate: float = Field(0.015, gt=0, description="AdamW's; Muon's is in proportion.")
