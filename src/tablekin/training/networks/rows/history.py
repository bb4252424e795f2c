"""What a row knows of the rows before it: a gated linear recurrence.

It trains as a parallel scan of at most six rounds, and samples in constant time and memory for each row.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LONGEST_SCAN = 64


class History(nn.Module):
    """The memory of a family's earlier rows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.size = 3 * width
        self.read = nn.Parameter(torch.empty(width, 2 * width))
        self.write = nn.Parameter(torch.empty(2 * width, 5 * width))
        self.patience = nn.Parameter(torch.linspace(-1, 3, 2 * width))
        self.out = nn.Parameter(torch.empty(self.size, width))

    def forward(self, rows: Tensor, follows: Tensor) -> Tensor:
        """[rows, width] summaries -> what each row recalls of those before it."""
        keep, added, latest = self._gates(rows)
        keep = keep * follows[:, None]
        reach = 1
        while reach < min(len(rows), LONGEST_SCAN) and (not keep.is_cpu or keep.any()):  # a GPU is not waited for
            added = torch.addcmul(added, keep, shifted(added, reach))
            keep = keep * shifted(keep, reach)
            reach *= 2
        return shifted(self.recall(torch.cat([added, latest], 1))) * follows[:, None]

    def recall(self, memory: Tensor) -> Tensor:
        return memory @ self.out

    def step(self, rows: Tensor, memory: Tensor) -> Tensor:
        keep, added, latest = self._gates(rows)
        return torch.cat([added + keep * memory[:, : keep.shape[1]], latest], 1)

    def _gates(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        width = rows.shape[1]
        gate, value, latest = (F.gelu(F.layer_norm(rows, (width,)) @ self.read) @ self.write).split(2 * width, 1)
        keep = torch.sigmoid(gate + self.patience)
        return keep, (1 - keep) * value, latest


def shifted(tensor: Tensor, by: int = 1) -> Tensor:
    """Each row's predecessor along the second-last axis, with zeros at the start."""
    return F.pad(tensor, (0, 0, by, -by))
