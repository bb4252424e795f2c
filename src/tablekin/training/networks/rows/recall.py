"""A copy mechanism over the family: a learned bonus or penalty for each code that its latest rows have had."""

import torch
from torch import Tensor, nn

from tablekin.tables.frames import LOOK_BACK

SCALE = 3.0  # so that "never again" is within reach of a few hundred steps
FADING = 0.8


class Recall(nn.Module):
    """The bonuses of one head's lists of recalled codes. The state weighs whether, how often and how lately."""

    recency: Tensor
    lists: Tensor  # their places among all of a batch's lists
    places: Tensor  # their fields' places in the head

    def __init__(self, recalling: list[int], group: list[int], width: int, codes: int) -> None:
        """`recalling` has the field of each of a batch's lists, and `group` the head's fields."""
        super().__init__()
        lists = [at for at, field in enumerate(recalling) if field in group]
        self.fields = [recalling[at] for at in lists]
        self.register_buffer("lists", torch.tensor(lists), persistent=False)
        self.register_buffer("places", torch.tensor([*map(group.index, self.fields)]), persistent=False)
        self.register_buffer("recency", FADING ** torch.arange(LOOK_BACK), persistent=False)
        self.shape = nn.Parameter(torch.zeros(len(lists), width, 3))
        self.shape_bias = nn.Parameter(torch.zeros(len(lists), 1, 3))
        self.affinity = nn.Parameter(torch.zeros(len(lists), codes))  # some codes return, where others do not

    def of_batch(self, states: Tensor, recalled: Tensor) -> Tensor:
        """[fields, rows, width] states of the head -> [lists, rows, codes]"""
        return self._bonuses(states[self.places], _by_list(recalled.long())[self.lists], slice(None))

    def of_field(self, field: int, states: Tensor, recalled: Tensor) -> Tensor:
        """[rows, width] states, and the field's own lists -> [rows, codes]"""
        first, count = self.fields.index(field), self.fields.count(field)
        return self._bonuses(states.expand(count, -1, -1), _by_list(recalled), slice(first, first + count)).sum(0)

    @torch.no_grad()
    def shrink(self, means: Tensor, strengths: Tensor) -> None:
        """As `Head.shrink`."""
        self.shape_bias.add_(((1 - strengths) * means)[self.places] @ self.shape)
        self.shape.mul_(strengths[self.places])

    def _bonuses(self, states: Tensor, recalled: Tensor, lists: slice) -> Tensor:
        present, codes = (recalled >= 0).to(states), recalled.clamp(min=0)
        shape = (*codes.shape[:2], self.affinity.shape[1])
        counts = states.new_zeros(shape).scatter_add_(2, codes, present).gather(2, codes).clamp_(min=1)
        seen, often, lately = torch.baddbmm(self.shape_bias[lists], states, self.shape[lists]).split(1, 2)
        own = self.affinity[lists].gather(1, codes.flatten(1)).view(codes.shape)
        bonuses = (seen + own + often * counts.log()) / counts + lately * self.recency
        return states.new_zeros(shape).scatter_add_(2, codes, SCALE * bonuses * present)


def _by_list(recalled: Tensor) -> Tensor:
    return recalled.unflatten(1, (-1, LOOK_BACK)).transpose(0, 1)
