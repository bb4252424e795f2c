"""Shrinks each field's deep residual towards its mean, by a line search on held-out families.

What a network gains on its training rows beyond what it gains on strangers, it has learned by heart. A likelihood
attack tells members from strangers by that gap. Each field takes the strength with the best held-out loss plus a price
on the gap. In a table without families, the price rises until the gap is small beside the losses' spread. It costs one
forward pass over a few thousand rows, and one pass of the heads for each strength.
"""

import torch
from torch import Tensor

from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.network import RowNetwork

STRENGTHS = torch.tensor([0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.875, 1])
PRICES = (0, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)
MAX_GAP = 0.12  # standard deviations. With normal losses, that adds 0.034 to the attack's AUC
TOLERANCE = 0.015  # of a field's loss: the stronger residual wins within it, as it keeps structure better
PRICE_IN_FAMILIES = 0.3


@torch.no_grad()
def shrink(network: RowNetwork, members: list[Batch], strangers: list[Batch]) -> None:
    output, slots = network.eval().output, len(network.output.learned)
    states = [[network.states(batch) for batch in batches] for batches in (members, strangers)]
    learned = torch.cat([batch.learn[:, output.fields].T for batch in members], 1)[..., None]
    means = (torch.cat([each for each, _ in states[0]], 1) * learned).sum(1, True) / learned.sum(1, True).clamp(min=1)

    def family_losses(side: int, batches: list[Batch]) -> Tensor:
        """[strengths, fields, families]"""
        scales = torch.where(torch.arange(len(means)) < slots, STRENGTHS[:, None], 1).to(means)[..., None, None]
        pairs = list(zip(states[side], batches, strict=True))
        losses = [
            torch.cat([output(torch.lerp(means, each, scale), parents, batch) for (each, parents), batch in pairs], 1)
            for scale in scales
        ]
        return _family_means(torch.stack(losses), batches)

    seen, unseen = family_losses(0, members), family_losses(1, strangers)
    strengths = STRENGTHS[_choose(seen.cpu(), unseen.cpu(), network.layout.history)].to(means)
    sizes = [*map(len, output.groups), len(output.pointers)]
    for at, (mean, group) in enumerate(zip(means.split(sizes), output.groups, strict=False)):
        output.heads[at].shrink(mean, strengths[group, None, None])
        if recall := output.recall(at):
            recall.shrink(mean, strengths[group, None, None])


def _family_means(losses: Tensor, batches: list[Batch]) -> Tensor:
    # A batch's first row repeats the last of the batch before.
    begins = torch.cat([torch.cat([batch.follows.new_zeros(1), ~batch.follows[1:]]) for batch in batches])
    families, counted = begins.cumsum(0), torch.cat([batch.learn.any(1) for batch in batches]).to(losses)
    sizes = losses.new_zeros(int(families[-1]) + 1).index_add(0, families, counted)
    return (losses.new_zeros(*losses.shape[:2], len(sizes)).index_add(2, families, losses) / sizes)[..., sizes > 0]


def _choose(seen: Tensor, unseen: Tensor, has_history: bool) -> Tensor:
    """The place among `STRENGTHS` for each field. Gaps count from those at strength 0, which cancels noise."""
    held_out, fields = unseen.mean(2), torch.arange(seen.shape[1])
    gaps = held_out - seen.mean(2)
    gaps = (gaps - gaps[0]).cummax(0).values
    if has_history:  # sequences need a sharp network, so a field is shrunk only if it gains little on strangers
        gains = held_out[0] - held_out.min(0).values
        return (held_out + PRICE_IN_FAMILIES * gaps - gains * STRENGTHS[:, None]).argmin(0)
    for price in PRICES:
        chosen = (held_out + price * gaps - TOLERANCE * held_out[-1] * STRENGTHS[:, None]).argmin(0)
        if gaps[chosen, fields].sum() <= MAX_GAP * seen[chosen, fields].sum(0).std():
            break
    return chosen
