"""Shrinks each field's deep residual towards its mean, by a line search on rows that the network did not learn.

Small tables are overfitted in some fields, such as the day of a date, long before others are learned. One label may
still be predictable among many that are not, and then gets a strength of its own. It costs one forward pass over those
rows, and one pass of the heads for each strength.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.network import RowNetwork

STRENGTHS = torch.tensor([0, 0.2, 0.4, 0.6, 0.8, 1])
TOLERANCE = 0.015  # of a field's gain: the stronger residual wins within it, as it keeps structure better
ROUNDS = 3
EVIDENCE = 3.0  # nats that a label must gain by a strength of its own


@torch.no_grad()
def shrink(network: RowNetwork, strangers: list[Batch]) -> None:
    output = network.output
    states = [network.states(batch) for batch in strangers]
    learned = torch.cat([batch.learn[:, output.fields].T for batch in strangers], 1)[..., None]
    means = (torch.cat([each for each, _ in states], 1) * learned).sum(1, True) / learned.sum(1, True).clamp(min=1)
    rows, strengths = Batch.merge(strangers), STRENGTHS.to(means)

    def logits_at(strength: Tensor) -> list[Tensor]:
        pairs = zip(states, strangers, strict=True)
        found = [output(torch.lerp(means, each, strength), parents, batch) for (each, parents), batch in pairs]
        return [torch.cat([each[at] for each in found], 1) for at in range(len(output.heads))]

    losses = []
    for strength in strengths:
        before = logits_at(strength)
        losses.append([_losses_by_code(*each, rows) for each in zip(before, output.groups, strict=True)])
    for at, (head, mean) in enumerate(zip(output.heads, means.split(output.sizes), strict=False)):
        of_fields, of_codes = _choose(torch.stack([each[at] for each in losses]), strengths)
        head.shrink(mean, of_fields, torch.where(head.ordered_codes, of_fields, of_codes))
        if recall := output.recall(at):
            recall.shrink(mean, of_fields)
    for head, group, old, new in zip(output.heads, output.groups, before, logits_at(strengths[-1]), strict=True):
        head.bias.add_(_keeping_shares(old, new, rows.learn.T[group, None].to(old), ~head.ordered_codes))


def _keeping_shares(old: Tensor, new: Tensor, is_learned: Tensor, is_label: Tensor) -> Tensor:
    """The biases that give each label its old share again, by iterative proportional fitting."""
    wanted, biases = is_learned @ old.softmax(-1) + 1e-3, torch.zeros_like(old[:, :1])
    for _ in range(ROUNDS):
        biases += is_label * (wanted / (is_learned @ (new + biases).softmax(-1) + 1e-3)).log()
    return biases


def _losses_by_code(logits: Tensor, fields: list[int], rows: Batch) -> Tensor:
    """[fields, 1, codes] Poisson losses, which add up to the cross-entropy and a constant."""
    logs, seen = logits.log_softmax(-1), F.one_hot(rows.codes.T[fields].long(), logits.shape[-1])
    return rows.learn.T[fields, None].to(logs) @ (logs.exp() - seen * logs)


def _choose(losses: Tensor, strengths: Tensor) -> tuple[Tensor, Tensor]:
    """From [strengths, fields, 1, codes] losses, the best strength of each field and of each code."""
    totals = losses.sum(-1, keepdim=True)
    favour = TOLERANCE * (totals[0] - totals.min(0).values) + 1e-3
    best = (totals - favour * strengths.view(-1, 1, 1, 1)).argmin(0)
    is_other = torch.arange(len(strengths)).to(best).view(-1, 1, 1, 1) != best
    return strengths[best], strengths[(losses + EVIDENCE * is_other).argmin(0)]
