"""Checkpoints: the state of a part's training, with the optimizer's tensors."""

from pathlib import Path

import safetensors.torch
from pydantic import BaseModel, ConfigDict

from tablekin.atomic_write import staged
from tablekin.training.optimizer import Optimizer
from tablekin.training.results import Ending, Measurement


class TrainState(BaseModel):
    """The progress of one part's training: all that resuming needs, besides the optimizer."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    epoch: int = 0  # how many are done
    last_epoch: int
    step: int = 0
    rate: float
    batch_rows: int
    restarts: int = 0
    ending: Ending = "finished"
    untrained_loss: float | None = None
    places: dict[str, tuple[int, int]] = {}  # each learning pass's load, and its offset in that
    measurements: list[Measurement] = []


def save_checkpoint(file: Path, state: TrainState, optimizer: Optimizer) -> None:
    tensors = {name: tensor.cpu() for name, tensor in optimizer.tensors.items()}
    with staged(file) as draft:
        about = {"state": state.model_dump_json(), "steps": str(optimizer.steps)}
        draft.write_bytes(safetensors.torch.save(tensors, about))


def load_checkpoint(file: Path, optimizer: Optimizer) -> TrainState | None:
    """None if there is none, or if a loss of power cut it short."""
    try:
        with safetensors.safe_open(file, "pt") as saved:
            for name, tensor in optimizer.tensors.items():
                tensor.copy_(saved.get_tensor(name))
            optimizer.steps = int(saved.metadata()["steps"])
            return TrainState.model_validate_json(saved.metadata()["state"])
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
