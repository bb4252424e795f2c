from typing import Literal

from pydantic import PositiveInt

from tablekin.record import Record


class RunnerSettings(Record):
    """How nodes are run. None of these changes the output."""

    executor: Literal["threads", "processes", "isolated"] = "threads"
    workers: PositiveInt | None = None  # one per available core
    skip_unchanged: bool = False
