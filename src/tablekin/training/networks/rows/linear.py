"""The linear path of a small table: a sparse multinomial logistic regression of each field on all before it.

An ordered code enters by its normal score, so among such fields this is a Gaussian copula. Its few parameters learn
what a few hundred rows can teach and next to nothing of any one row, and the deep network only adds a residual. It is
fitted once, by L-BFGS with a sparse penalty, at a cost of `ITERATIONS` * rows * (features² + codes).
"""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tablekin.tokenization.layout import BUMPS, LABELS, Field, Layout
from tablekin.training.networks.rows.batch import Batch

ITERATIONS = 50
LASSO, RIDGE = 2.0, 0.05  # the first is in standard errors
SPLINE_PRICE = 2.0  # splines are many, so chance would give some of them a weight
NEGLIGIBLE = 0.015  # the smoothed penalty leaves such weights, which hold nothing but the training rows' noise
KNEE = 0.2  # beyond this, a weight costs its logarithm, so that a sharp dependence stays sharp
RARE, LEAST_SPREAD = 0.07, 0.3  # standard deviations of a feature: it is dropped, or not scaled up any further


class LinearPath(nn.Module):
    """The regression's features and weights. Its inputs are the context, the fields and their ordered references."""

    features: Tensor  # [all inputs' codes, LABELS]; each input begins with a row of zeros, for code -1
    weights: Tensor  # [all inputs' features and a constant, all fields' features]
    starts: Tensor
    ordered_references: Tensor
    used: Tensor  # the features that are no padding
    columns: Tensor  # each learned field's, among those of the weights
    codes: Tensor  # each learned field's, among the rows of the features

    def __init__(self, layout: Layout, groups: list[list[int]]) -> None:
        super().__init__()
        self.layout, self.groups = layout, groups
        referring = [at for at, field in enumerate(layout.fields) for _ in range(field.references)]
        kept = [place for place, at in enumerate(referring) if layout.fields[at].ordered]
        self.referring = [referring[place] for place in kept]
        self.inputs = [*layout.context, *layout.fields, *(layout.fields[at] for at in self.referring)]
        self.counts = [field.features for field in self.inputs]
        self.own = slice(len(layout.context), len(layout.context) + len(layout.fields))
        self.spans = np.cumsum([0, *self.counts[self.own]])
        starts = np.cumsum([1, *(field.size + 1 for field in self.inputs)])
        learned = [at for group in groups for at in group]
        sizes = np.array([layout.fields[at].size for at in learned])[:, None]
        codes = np.arange(sizes.max())
        buffers = {
            "starts": starts[:-1],
            "ordered_references": kept,
            "used": np.flatnonzero(np.arange(LABELS) < np.array(self.counts)[:, None]),
            "columns": np.minimum(self.spans[learned, None] + np.arange(LABELS), self.spans[-1] - 1),
            "codes": (starts[self.own][learned, None] + codes) * (codes < sizes),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)
        self.register_buffer("features", torch.zeros(starts[-1] - 1, LABELS))
        self.register_buffer("weights", torch.zeros(sum(self.counts) + 1, self.spans[-1]))

    def forward(self, batch: Batch) -> list[Tensor]:
        """[fields, rows, codes] for each group of fields, to add to its head's logits."""
        return self._logits(self._design(batch) @ self.weights)

    def logits(self, field: int, context: Tensor, codes: Tensor, references: Tensor) -> Tensor:
        """The same for one field, from the [rows, fields] codes so far and its own references."""
        starts, table, constant, features = self._singles[field]
        count = len(starts) - self.own.start - field
        inputs = torch.cat([context, codes[:, :field], references[:, :count].expand(len(codes), -1)], 1)
        if not len(starts):
            return constant.expand(len(codes), -1)
        return torch.addmm(constant, F.embedding_bag(inputs.add_(starts), table, mode="sum"), features)

    def fit(self, examples: Batch, marginals: Sequence[Tensor]) -> None:
        """`marginals` are the logits of each group that the path adds to, [fields, rows, codes]."""
        from scipy.optimize import minimize  # slow to import

        for at, (field, codes) in enumerate(zip(self.inputs, self._codes(examples).T, strict=True)):
            source = self.own.start + self.referring[at - self.own.stop] if at >= self.own.stop else None
            self._features_of(at).copy_(_features(field, codes) if source is None else self._features_of(source))
        design, penalties = self._design(examples), self._penalties(examples)
        varies = design.any(0)
        free = penalties.isfinite() & varies[:, None] & varies[sum(self.counts[: self.own.start]) :][: self.spans[-1]]
        if not free.any():
            return
        inputs = free.any(1)
        design, places, lasso = design[:, inputs], free[inputs].T.flatten().nonzero()[:, 0], penalties.T[free.T]
        blank = torch.zeros(len(free.T), design.shape[1])
        targets = [
            self._target(field, examples, marginal[place])
            for group, marginal in zip(self.groups, marginals, strict=True)
            for place, field in enumerate(group)
        ]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.from_numpy(flat).float()
            sizes = (weights * weights + 1e-5).sqrt_()
            loss = KNEE * lasso @ (sizes / KNEE).log1p_() + RIDGE / 2 * weights @ weights
            scores = blank.put_(places, weights) @ design.T
            errors = torch.zeros_like(scores)
            loss += sum(each.cross_entropy(scores, errors) for each in targets)
            gradient = (errors @ design).take(places) + weights * (KNEE * lasso / (sizes * (sizes + KNEE)) + RIDGE)
            return loss.item() / len(design), gradient.double().numpy() / len(design)

        options = {"maxiter": ITERATIONS, "maxcor": 6, "ftol": 1e-6}
        found = minimize(objective, np.zeros(len(lasso)), jac=True, method="L-BFGS-B", options=options)
        self.weights.T[free.T] = F.hardshrink(torch.tensor(found.x, dtype=torch.float), NEGLIGIBLE)

    def _target(self, field: int, examples: Batch, marginal: Tensor) -> "_Target":
        rows, features = examples.learn[:, field].nonzero()[:, 0], self._features_of(self.own.start + field)
        codes = examples.codes[None, rows, field].long()
        span = slice(*self.spans[field : field + 2])
        return _Target(
            span, rows, codes, features.contiguous(), marginal[rows, : len(features)].T, features[codes[0]].T
        )

    def _penalties(self, examples: Batch) -> Tensor:
        """For each weight. Infinite where the input is not known yet. Rows of one family are weaker evidence."""
        fields, context = torch.arange(len(self.layout.fields)), len(self.layout.context)
        family_rows = len(examples) / max(int((~examples.follows).sum()), 1)
        known = torch.cat(
            [
                fields.new_ones(context, len(fields), dtype=torch.bool),
                fields[:, None] < fields,
                torch.tensor(self.referring)[:, None] == fields,
            ]
        )
        known &= torch.tensor([field.learned for field in self.layout.fields])
        clustering = torch.where(torch.arange(len(known)) < context, family_rows, family_rows**0.5)[:, None]
        by_field = torch.where(known, LASSO * (examples.learn.sum(0) * clustering).sqrt(), torch.inf)
        counts = torch.tensor(self.counts)
        penalties = by_field.repeat_interleave(counts, 0).repeat_interleave(counts[self.own], 1)
        is_spline = torch.tensor(
            [field.ordered and 2 <= at < 2 + BUMPS for field in self.inputs for at in range(field.features)]
        )
        outputs = is_spline[sum(self.counts[: self.own.start]) :][: self.spans[-1]]
        penalties = penalties * torch.where(is_spline[:, None] | outputs, SPLINE_PRICE, 1)
        return torch.cat([penalties, outputs[None] * LASSO * len(examples) ** 0.5])  # the constant's

    def _codes(self, batch: Batch) -> Tensor:
        return torch.cat([batch.context, batch.codes, batch.references[:, self.ordered_references]], 1).long()

    def _design(self, batch: Batch) -> Tensor:
        features = F.embedding(self._codes(batch) + self.starts, self.features).flatten(1)
        return F.pad(features.index_select(1, self.used), (0, 1), value=1)

    def _logits(self, scores: Tensor) -> list[Tensor]:
        logits, sizes = [], [len(group) for group in self.groups]
        for group, columns, codes in zip(self.groups, self.columns.split(sizes), self.codes.split(sizes), strict=True):
            fields = [self.layout.fields[at] for at in group]
            count, size = max(field.features for field in fields), max(field.size for field in fields)
            features = F.embedding(codes[:, :size], self.features)[..., :count]
            logits.append(scores[:, columns[:, :count]].transpose(0, 1) @ features.mT)
        return logits

    def _features_of(self, at: int) -> Tensor:
        return self.features[(start := int(self.starts[at])) : start + self.inputs[at].size, : self.counts[at]]

    @cached_property
    def _singles(self) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each field: where its inputs' codes start, their scores, its constant logits, and its features."""
        by_input = zip(
            map(self._features_of, range(len(self.inputs))), self.weights[:-1].split(self.counts), strict=True
        )
        table = torch.cat([F.pad(features @ weights, (0, 0, 1, 0)) for features, weights in by_input])
        singles = []
        for field, span in enumerate(itertools.starmap(slice, itertools.pairwise(self.spans))):
            mine = [self.own.stop + place for place, at in enumerate(self.referring) if at == field]
            starts, features = (
                self.starts[[*range(self.own.start + field), *mine]],
                self._features_of(self.own.start + field).T,
            )
            singles.append(
                (starts, table[:, span].contiguous(), self.weights[-1, span] @ features, features.contiguous())
            )
        return singles


class _Target(NamedTuple):
    """One field in the rows that learn it."""

    span: slice  # of its features, among those of all fields
    rows: Tensor
    codes: Tensor  # [1, rows]
    features: Tensor  # [codes, features]
    marginal: Tensor  # [codes, rows] logits
    seen: Tensor  # [features, rows] of the rows' codes

    def cross_entropy(self, scores: Tensor, errors: Tensor) -> Tensor:
        """The sum over its rows, from all fields' [features, rows] scores. Its gradient is written to `errors`."""
        chances = torch.addmm(self.marginal, self.features, scores[self.span].index_select(1, self.rows)).softmax(0)
        errors[self.span].index_copy_(1, self.rows, torch.addmm(self.seen, self.features.T, chances, beta=-1))
        return -chances.gather(0, self.codes).clamp_(min=1e-30).log_().sum()


def _features(field: Field, codes: Tensor) -> Tensor:
    """[codes, features], standardised: as `Field.features` lists them."""
    shares = torch.bincount(codes, minlength=field.size) + 0.2
    shares, indicators = shares / shares.sum(), torch.eye(field.size)
    if field.ordered:
        known = shares[:-1] / shares[:-1].sum()
        ranks = known.cumsum(0) - known / 2
        scores = torch.special.ndtri(ranks.clamp(1e-3, 1 - 1e-3))[:, None]
        bumps = (1 - (ranks[:, None] * BUMPS - torch.arange(BUMPS) - 0.5).abs()).clamp(min=0)
        smooth = torch.cat([scores, scores**2, bumps], 1)
        features = torch.column_stack([F.pad(smooth - known @ smooth, (0, 0, 0, 1)), indicators[-1]])
    else:
        features = indicators[:, [*range(field.features - 1), -1]]
    features = features - shares @ features
    spreads = (shares @ features**2).sqrt()
    return features * (spreads > RARE) / spreads.clamp(min=LEAST_SPREAD)
