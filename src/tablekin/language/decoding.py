"""Ancestral sampling of a table's texts, many rows side by side. It costs one step of the decoder for each token."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from tablekin.language.model import END, WINDOW, TextTable, progress_steps
from tablekin.language.network import Network, Tally

BATCH_WIDTH = 256 * 128  # rows times the decoder's width, on a CPU
RECALLED = 64  # tokens with which a new window begins
IDLE = 0.2  # the share of finished rows at which they leave the batch


class Prompts(NamedTuple):
    """What is asked of some rows."""

    conditions: np.ndarray  # [rows, conditions]
    wanted: np.ndarray  # [rows, columns]
    slots: np.ndarray  # tokens that are not drawn...
    lacking: np.ndarray  # ...where a row has no value for them: [rows, slots]

    def take(self, rows: slice) -> "Prompts":
        return Prompts(self.conditions[rows], self.wanted[rows], self.slots, self.lacking[rows])


def batch_rows(network: Network) -> int:
    return max(BATCH_WIDTH // network.columns.shape[1], 1) * (1 if network.bias.device.type == "cpu" else 16)


@torch.no_grad()
def draw_tokens(
    network: Network, table: TextTable, prompts: Prompts, rng: np.random.Generator, tally: Tally | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each token's cell among the `wanted` ones, in rising order, and the tokens."""

    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=network.bias.device)

    count, first = len(table.columns), network.lexicon.columns.index((table.name, table.columns[0].name))
    following, sizes = _next_columns(prompts.wanted), network.lexicon.sizes
    longest = np.array([column.longest for column in table.columns])
    rows, column = np.arange(len(following)), following[:, 0].copy()
    previous, characters = np.full(len(rows), END), np.zeros(len(rows), np.int64)
    history, cache, drawn = list[np.ndarray](), DynamicCache(), [np.zeros((2, 0), np.int64)]
    while (is_open := column[rows] < count).any():
        if is_open.mean() < 1 - IDLE and history:
            cache.batch_select_indices(tensor(np.flatnonzero(is_open)))
            rows, is_open = rows[is_open], is_open[is_open]
        at, live = np.minimum(column, count - 1), rows[is_open]
        history = [*history[-RECALLED:], np.stack([previous, first + at, progress_steps(characters)])]
        cache, seen = (DynamicCache(), history) if cache.get_seq_length() == WINDOW else (cache, history[-1:])
        inputs, columns, progress = tensor(np.stack(seen, -1)[:, rows])
        states = network.states(inputs, columns, progress, tensor(prompts.conditions[rows]), cache)
        lots = (1 - rng.random((len(live), 2))).astype(np.float32)
        asked = map(tensor, (history[-1][:, live], prompts.slots, prompts.lacking[live], lots))
        tokens = network.draw(states[tensor(is_open), -1], *asked, tally=tally).cpu().numpy()
        is_cut = (characters[live] + sizes[tokens] > longest[at[live]] + 1) & (tokens != END)
        tokens[is_cut] = END
        if tally:
            tally.tokens[:, END] += tensor(np.bincount(first + at[live][is_cut], minlength=len(tally.tokens)))
        ends = tokens == END
        drawn.append(np.stack([live * count + at[live], tokens])[:, ~ends])
        previous[live], characters[live] = tokens, (characters[live] + sizes[tokens]) * ~ends
        column[live[ends]] = following[live[ends], column[live[ends]] + 1]
    cells, ids = np.concatenate(drawn, axis=1)
    order = np.argsort(cells, kind="stable")
    return cells[order], ids[order]


def _next_columns(wanted: np.ndarray) -> np.ndarray:
    """For each row and column, the first wanted one from there on, or the number of columns."""
    count = wanted.shape[1]
    places = np.where(np.c_[wanted, np.ones(len(wanted), bool)], np.arange(count + 1), count)
    return np.minimum.accumulate(places[:, ::-1], axis=1)[:, ::-1]
