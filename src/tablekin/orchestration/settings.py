from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from tablekin.record import Record


class RunnerSettings(Record):
    """How nodes are run. None of these changes the output."""

    executor: Literal["threads", "processes", "isolated", "ray"] = "threads"
    workers: PositiveInt | None = None  # one per available core, or per core of the cluster
    address: str | None = None  # of a Ray cluster; by default RAY_ADDRESS, or else a private one on this machine
    skip_unchanged: bool = False

    @model_validator(mode="before")
    @classmethod
    def _an_address_means_ray(cls, given: object) -> object:
        return {"executor": "ray"} | given if isinstance(given, dict) and given.get("address") else given

    @model_validator(mode="after")
    def _only_ray_has_an_address(self) -> Self:
        if self.address and self.executor != "ray":
            raise ValueError("`address` is that of a Ray cluster, so `executor` must be ray")
        return self
