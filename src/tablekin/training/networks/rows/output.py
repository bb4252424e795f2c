"""From states to choices: a softmax for each field, and for each pointer a contrastive loss with in-batch negatives."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import median_filter, uniform_filter1d
from torch import Tensor, nn

from tablekin.tokenization.layout import Layout
from tablekin.tokenization.priors import STEPS_PER_NAT
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.corrections import Corrections
from tablekin.training.networks.rows.embedding import Embedding
from tablekin.training.networks.rows.head import NEVER, Head, group_fields
from tablekin.training.networks.rows.linear import LinearPath
from tablekin.training.networks.rows.recall import Recall

KEY_WIDTH = 32
FITTING_ROUNDS = 3  # with more, biases grow wild under narrow bounds, to explain what the references should
NEIGHBOURS, BEYOND_CHANCE = 9, 3  # bins, and standard deviations


class Pointing(nn.Module):
    """The scorer of one pointer's parents: the product of the row's query and the parent's key."""

    def __init__(self, embedding: Embedding, width: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.read = nn.Parameter(torch.empty(width, width))
        self.key = nn.Parameter(torch.empty(width, KEY_WIDTH))
        self.query = nn.Parameter(torch.zeros(width, KEY_WIDTH))

    def keys(self, parents: Tensor) -> Tensor:
        return (parents + F.gelu(parents @ self.read)) @ self.key

    def keys_of(self, described: Tensor) -> Tensor:
        """From the codes of any number of parents."""
        return torch.cat([self.keys(self.embedding.summed(each)) for each in described.split(4096)])

    def forward(self, states: Tensor, parents: Tensor, batch: Batch, index: int) -> Tensor:
        """[1, rows, rows] logits. A row tells its own parent from other families', which stand for those of a quota."""
        rivals, family = batch.rivals[:, index], (~batch.follows).cumsum(0)
        own = torch.eye(len(batch), dtype=torch.bool, device=states.device)
        compared = own | ((rivals == rivals[:, None]) & (family != family[:, None]))
        return ((states @ self.query) @ self.keys(parents).T).float().masked_fill(~compared, NEVER)


class Output(nn.Module):
    """The heads and pointers of a network.

    States are [slots, rows, width], with a slot for each learned field, head by head, then for each pointer.
    """

    fields: Tensor
    references: Tensor

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout, self.groups = layout, group_fields(layout.fields)
        self.learned = list(itertools.chain(*self.groups))
        self.sizes = [*map(len, self.groups), *[1] * len(layout.pointers)]
        heads = [Head([layout.fields[index] for index in group], width) for group in self.groups]
        pointers = [Pointing(Embedding(each.describe, width), width) for each in layout.pointers]
        self.heads = cast(Sequence[Head], nn.ModuleList(heads))
        self.pointers = cast(Sequence[Pointing], nn.ModuleList(pointers))
        recalling = [index for index, field in enumerate(layout.fields) for _ in range(field.recalls)]
        self.recalls = nn.ModuleDict()
        for at, group in enumerate(self.groups):
            if set(recalling) & set(group):
                self.recalls[str(at)] = Recall(recalling, group, width, heads[at].bias.shape[-1])
        self.linear = LinearPath(layout, self.groups) if layout.has_linear_path and self.groups else None
        self.corrections = Corrections()
        ends = np.cumsum([field.size * field.has_prior for field in layout.fields]).tolist()
        self.priors = {
            at: slice(ends[at] - each.size, ends[at]) for at, each in enumerate(layout.fields) if each.has_prior
        }
        counts = np.array([field.references for field in layout.fields], int)
        places = np.arange(counts.max(initial=0))
        # Where a field has fewer references than others, it reads a column of -1 past the last one.
        references = np.where(places < counts[:, None], (counts.cumsum() - counts)[:, None] + places, counts.sum())
        buffers = {"fields": [*self.learned, *(each.field for each in layout.pointers)], "references": references}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)

    def recall(self, head: int) -> Recall | None:
        return cast(Recall, self.recalls[str(head)]) if str(head) in self.recalls else None

    def parents(self, described: Tensor) -> list[Tensor]:
        """[rows, width] for each pointer."""
        each = described.split([len(pointer.describe) for pointer in self.layout.pointers] or [0], 1)
        return [pointing.embedding.summed(codes) for pointing, codes in zip(self.pointers, each, strict=False)]

    def forward(self, states: Tensor, parents: list[Tensor], batch: Batch) -> list[Tensor]:
        """[fields, rows, choices] logits for each head, and then for each pointer."""
        near = F.pad(batch.references.long(), (0, 1), value=-1).T[self.references[self.fields]].split(self.sizes)
        by_head, found = states.float().split(self.sizes), []
        # In full precision on any device, as bf16 cannot tell neighbouring ranks apart.
        with torch.autocast("cuda" if states.is_cuda else "cpu", enabled=False):
            linear = self.linear(batch) if self.linear else None
            for at, head in enumerate(self.heads):
                logits = head(by_head[at], near[at][:, : head.references].mT)
                logits = logits + linear[at] if linear else logits
                if recall := self.recall(at):
                    logits = logits.index_add(0, recall.places, recall.of_batch(by_head[at], batch.recalled))
                found.append(self._corrected(self._with_priors(logits, at, batch), at, batch))
        pointing = by_head[len(self.heads) :]
        return found + [each(pointing[at], parents[at], batch, at) for at, each in enumerate(self.pointers)]

    def _with_priors(self, logits: Tensor, head: int, batch: Batch) -> Tensor:
        """They are added in place and out of autograd's sight, as a constant leaves the gradient as it is."""
        for place, field in enumerate(self.groups[head]):
            if span := self.priors.get(field):
                logits.data[place, :, : span.stop - span.start].add_(batch.priors[:, span], alpha=1 / STEPS_PER_NAT)
        return logits

    def _corrected(self, logits: Tensor, head: int, batch: Batch) -> Tensor:
        for place, field in enumerate(self.groups[head]):
            if field in self.corrections.spans:
                size, count = self.layout.fields[field].size, self.layout.fields[field].references
                references = batch.references[:, self.references[field, :count]].long()
                logits[place, :, :size] += self.corrections(field, size, batch.context, batch.codes, references)
        return logits

    def losses(self, logits: list[Tensor], batch: Batch, chances: list[Tensor] | None = None) -> Tensor:
        """[fields, rows]. A pointer's is added to its field's. With `chances`, the gradient leads to those."""
        is_learned = batch.learn.T[self.fields] & F.pad(batch.rivals.T >= 0, (0, 0, len(self.learned), 0), value=True)
        own = torch.arange(len(batch), device=is_learned.device).expand(len(self.pointers), -1)
        choices = torch.cat([batch.codes.long().T[self.fields[: len(self.learned)]], own]).split(self.sizes)
        losses = []
        for at, (each, chosen) in enumerate(zip(logits, choices, strict=True)):
            scored = each.detach() if chances else each
            loss = F.cross_entropy(scored.flatten(0, 1), chosen.flatten(), reduction="none").view(chosen.shape)
            losses.append(loss + ((each - scored) * (scored.softmax(-1) - chances[at])).sum(-1) if chances else loss)
        return logits[0].new_zeros(batch.codes.T.shape).index_add(0, self.fields, torch.cat(losses) * is_learned)

    def logits(self, states: Tensor, field: int, references: Tensor) -> Tensor:
        """[rows, width] states -> [rows, codes]. The codes that the field recalls follow its `references`."""
        head = self._singles[field]
        logits = head(states[None], references[None, :, : head.references].expand(1, len(states), -1))[0]
        for recall in cast(Iterable[Recall], self.recalls.values()):
            if field in recall.fields:
                logits += recall.of_field(field, states, references[:, head.references :])[:, : logits.shape[1]]
        return logits

    @cached_property
    def _singles(self) -> dict[int, Head]:
        """For sampling, when the weights no longer change."""
        heads = zip(self.heads, self.groups, strict=True)
        return {field: head.single(place) for head, group in heads for place, field in enumerate(group)}

    @torch.no_grad()
    def start_at_marginals(self, examples: Batch) -> None:
        """Beside a linear path they are smoothed and stay fixed, as a few rows' exact counts give those rows away."""
        for head, group in zip(self.heads, self.groups, strict=True):
            for place, index in enumerate(group):
                seen = examples.codes[examples.learn[:, index], index].long()
                counts, size = torch.bincount(seen, minlength=head.bias.shape[-1]) + 0.2, self.layout.fields[index].size
                if self.linear and self.layout.fields[index].ordered:
                    counts[: size - 1] = _smoothed(counts[: size - 1].numpy())
                against_peak = (head.ranks[place, 0] - 0.5).abs() * head.ranked[place, 0]
                logits = (counts / counts.mean()).log()
                if span := self.priors.get(index):
                    priors = examples.priors[examples.learn[:, index], span] / STEPS_PER_NAT
                    logits[:size] = _beside(priors, counts[:size])
                head.bias[place, 0] = logits + against_peak
            head.bias.requires_grad_(not self.linear)

    @torch.no_grad()
    def fit_linear_path(self, examples: Batch) -> None:
        assert self.linear
        marginals = []
        for at, head in enumerate(self.heads):
            blank = torch.zeros(len(head.fields), 1, head.free.shape[1])
            logits = head(blank, torch.full((len(blank), 1, head.references), -1))
            marginals.append(self._with_priors(logits.repeat(1, len(examples), 1), at, examples))
        self.linear.fit(examples, marginals)


def _beside(priors: Tensor, counts: Tensor) -> Tensor:
    """The logits that give these counts beside the rows' priors, by iterative proportional fitting."""
    weights, chances = torch.ones_like(counts), torch.cat([priors.exp(), torch.ones_like(counts)[None]])
    for _ in range(FITTING_ROUNDS):
        weights = counts / (chances.T @ (chances @ weights).reciprocal())
        weights /= weights.mean()
    return weights.log()


def _smoothed(counts: np.ndarray) -> Tensor:
    """Neighbouring bins share their counts, but for what is far beyond chance: the non-negative garrote."""
    if len(counts) < NEIGHBOURS:
        return torch.from_numpy(counts)
    usual = uniform_filter1d(median_filter(counts, NEIGHBOURS), NEIGHBOURS)
    smoothed = usual + (counts - usual) * (1 - BEYOND_CHANCE**2 * usual / ((counts - usual) ** 2 + 1e-9)).clip(0)
    return torch.from_numpy(smoothed * counts.sum() / smoothed.sum())
