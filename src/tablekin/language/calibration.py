"""Gives tokens and common pairs of tokens their real shares, by iterative proportional fitting to drawn texts.

A decoder's own texts drift from those that it learned, and sharpened chances favour the common words. The chances of
each draw are tallied and not its outcome, so that a few hundred texts a round are enough.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tablekin.language.decoding import Prompts, batch_rows, draw_tokens
from tablekin.language.model import END, FREQUENT, RARE, TextTable
from tablekin.language.network import Network, Tally
from tablekin.seeds import generator

STEPS = (0.7, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)  # of the way, in each round
TOKENS = 20_000  # in each half of a round
LARGEST_STEP = 1.0


class Targets(NamedTuple):
    """What the real texts have."""

    conditions: dict[str, np.ndarray]  # by table
    tokens: np.ndarray  # [columns, tokens] counts
    pairs: np.ndarray  # [FREQUENT, FREQUENT] shares of a token after another, or 0 where the pair is rare


def calibrate(network: Network, real: Targets, helper: Executor, seed: int) -> None:
    tokens, pairs = (torch.tensor(each, dtype=torch.float32, device=network.bias.device) for each in real[1:])
    tokens[:, RARE] = tokens[:, network.frequent :].sum(1)

    def tallied(round: int, half: int) -> Tally:
        tally = Tally(torch.zeros_like(tokens), torch.zeros_like(pairs), torch.zeros_like(pairs[0]))
        for table in network.lexicon.tables:
            rng = generator(seed, table.name, "calibration", round, half)
            draw_tokens(network, table, _prompts(network, table, real, rng), rng, tally)
        return tally

    for round, step in enumerate(STEPS):
        theirs = helper.submit(tallied, round, 1)
        drawn = Tally(*map(torch.add, tallied(round, 0), theirs.result()))
        for some in (slice(network.frequent), slice(network.frequent, None)):
            made, wanted = drawn.tokens[:, some], tokens[:, some]
            wanted = wanted * made.sum(1, keepdim=True) / wanted.sum(1, keepdim=True).clamp(min=1)
            network.bias.data[:, some] += step * _correction(wanted, made)
        network.pairs.data += step * _correction(pairs * drawn.firsts[:, None], drawn.pairs) * (pairs > 0)


def pair_shares(
    previous: np.ndarray, targets: np.ndarray, weights: np.ndarray, common: np.ndarray, size: int
) -> np.ndarray:
    """`common` says of each token whether enough subjects have it after the one before."""
    size = min(size, FREQUENT)
    firsts = np.bincount(previous, weights, size)[:size]
    kept = common & (np.maximum(previous, targets) < size) & (previous != RARE) & (previous != END)
    counts = np.bincount(previous[kept].astype(np.int64) * size + targets[kept], weights[kept], size**2)
    return counts.reshape(size, size) / firsts.clip(1)[:, None]


def _prompts(network: Network, table: TextTable, real: Targets, rng: np.random.Generator) -> Prompts:
    """The table's share of a round."""
    own = real.tokens[[name == table.name for name, _ in network.lexicon.columns]]
    rows = own[:, END].max() * min(TOKENS / real.tokens.sum(), 0.25)
    size = int(np.clip(rows, 4, batch_rows(network)))
    wanted = rng.random((size, len(own))) * own[:, END].max() <= own[:, END]
    return Prompts(rng.choice(real.conditions[table.name], size), wanted, np.zeros(0, np.int64), wanted[:, :0])


def _correction(wanted: Tensor, made: Tensor) -> Tensor:
    return ((wanted + 0.5) / (made + 0.5)).log().clamp(-LARGEST_STEP, LARGEST_STEP)
