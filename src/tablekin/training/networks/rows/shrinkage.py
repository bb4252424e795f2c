"""Shrinks each field's deep residual towards its mean, by a line search on rows that the network did not learn.

Small tables are overfitted in some fields, such as the day of a date, long before others are learned. It costs one
forward pass over those rows, and one pass of the heads for each strength.
"""

import torch

from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.network import RowNetwork

STRENGTHS = torch.tensor([0, 0.2, 0.4, 0.6, 0.8, 1])
TOLERANCE = 0.015  # of a field's loss: the stronger residual wins within it, as it keeps structure better


@torch.no_grad()
def shrink(network: RowNetwork, strangers: list[Batch]) -> None:
    output, slots = network.output, len(network.output.learned)
    states = [network.states(batch) for batch in strangers]
    learned = torch.cat([batch.learn[:, output.fields].T for batch in strangers], 1)[..., None]
    means = (torch.cat([each for each, _ in states], 1) * learned).sum(1, True) / learned.sum(1, True).clamp(min=1)
    strengths = STRENGTHS.to(means)
    losses = means.new_zeros(len(strengths), len(network.layout.fields))
    for at, scales in enumerate(torch.where(torch.arange(len(means)).to(means) < slots, strengths[:, None], 1)):
        for (each, parents), batch in zip(states, strangers, strict=True):
            logits = output(torch.lerp(means, each, scales[:, None, None]), parents, batch)
            losses[at] += output.losses(logits, batch).sum(1)
    gains = losses[0] - losses.min(0).values
    chosen = strengths[(losses - TOLERANCE * gains * strengths[:, None]).flip(0).argmin(0).neg() - 1, None, None]
    for at, (mean, group) in enumerate(zip(means.split(output.sizes), output.groups, strict=False)):
        output.heads[at].shrink(mean, chosen[group])
        if recall := output.recall(at):
            recall.shrink(mean, chosen[group])
