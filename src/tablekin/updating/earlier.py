"""What an update starts from."""

from typing import NamedTuple

from tablekin.model_folder import Fitted
from tablekin.schema import Schema


class Earlier(NamedTuple):
    model: Fitted
    schema: Schema  # with its row filters where the workspace has them, which a model does not
    is_real: bool  # whether the replay is of the real old rows
    sources: dict[str, str]  # for each table that has new rows, its name in the new source
