"""History by attention: a two-layer GPT-2 with one position for each earlier row. Slower, and kept for comparison."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2Model

from tablekin.training.networks.rows.history import shifted

WINDOW = 32


class AttendedHistory(nn.Module):
    """The memory is the latest summaries, each with a flag that it is there, followed by what GPT-2 makes of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.size = width, WINDOW * (width + 1) + width
        heads = 4 if width % 4 == 0 else 1
        unused: dict[str, Any] = {"vocab_size": 1, "n_positions": 1, "bos_token_id": None, "eos_token_id": None}
        no_dropout: dict[str, Any] = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
        self.gpt2 = GPT2Model(
            GPT2Config(n_embd=width, n_layer=2, n_head=heads, use_cache=False, **unused, **no_dropout)
        )

    def forward(self, rows: Tensor, follows: Tensor) -> Tensor:
        family = (~follows).cumsum(0)
        return shifted(self._attend(rows[None], (family == family[:, None])[None])[0]) * follows[:, None]

    def recall(self, memory: Tensor) -> Tensor:
        return memory[:, -self.width :]

    def step(self, rows: Tensor, memory: Tensor) -> Tensor:
        latest = torch.cat([rows, rows.new_ones(len(rows), 1)], 1)
        window = torch.cat([memory[:, self.width + 1 : -self.width], latest], 1).view(len(rows), WINDOW, -1)
        present = window[:, :, -1]
        attended = self._attend(window[:, :, :-1], present[:, None] == present[:, :, None])
        return torch.cat([window.flatten(1), attended[:, -1]], 1)

    def _attend(self, rows: Tensor, together: Tensor) -> Tensor:
        """A row's position is part of its summary, so GPT-2's own positions are all zero."""
        mask = torch.zeros(together.shape, device=rows.device).masked_fill(~together.tril(), -torch.inf)
        positions = torch.zeros(rows.shape[:2], dtype=torch.long, device=rows.device)
        return self.gpt2(inputs_embeds=rows, attention_mask=mask[:, None], position_ids=positions).last_hidden_state
