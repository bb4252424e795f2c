"""Where a part's training stands. With the optimizer's tensors, that is a checkpoint."""

from pathlib import Path

import safetensors.torch
from pydantic import BaseModel, ConfigDict

from tablekin.atomic_write import staged
from tablekin.training.optimizer import Optimizer
from tablekin.training.results import Ending, Measurement


class Schedule(BaseModel):
    """The learning rate falls in a line to zero at step `end`, from `height` at `start`."""

    end: int
    start: int = 0
    height: float = 1

    def __call__(self, step: int) -> float:
        return self.height * (self.end - step) / max(self.end - self.start, 1)


class Course(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    epoch: int = 0  # how many are done
    last_epoch: int
    step: int = 0
    schedule: Schedule
    rate: float
    batch_rows: int
    restarts: int = 0
    ending: Ending = "finished"
    untrained_loss: float | None = None
    places: dict[str, tuple[int, int]] = {}  # each learning pass's load, and its offset in that
    measurements: list[Measurement] = []


def save_checkpoint(file: Path, course: Course, optimizer: Optimizer) -> None:
    tensors = {name: tensor.cpu() for name, tensor in optimizer.tensors.items()}
    with staged(file) as draft:
        about = {"course": course.model_dump_json(), "steps": str(optimizer.steps)}
        draft.write_bytes(safetensors.torch.save(tensors, about))


def load_checkpoint(file: Path, optimizer: Optimizer) -> Course | None:
    """None if there is none, or if a loss of power cut it short."""
    try:
        with safetensors.safe_open(file, "pt") as saved:
            for name, tensor in optimizer.tensors.items():
                tensor.copy_(saved.get_tensor(name))
            optimizer.steps = int(saved.metadata()["steps"])
            return Course.model_validate_json(saved.metadata()["course"])
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
