"""Where each token of a row stands in what the decoder reads."""

import itertools
from dataclasses import dataclass

from tablekin.tokenization.layout import Layout
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings


@dataclass(frozen=True)
class Sequence:
    """The order of a row's tokens. They are numbered: the fields, each pointer's parent, and the groups' marker."""

    tokens: tuple[int, ...]
    groups: tuple[slice, ...]  # a row that is too wide for one GPT-2 has several
    window: int  # how many rows of a family are read together

    @classmethod
    def of(cls, layout: Layout, settings: Seq2SeqSettings) -> "Sequence":
        fields = len(layout.fields)
        parents = {each.field: fields + index for index, each in enumerate(layout.pointers) if not each.deferred}
        row = [token for field in range(fields) for token in (field, parents.get(field)) if token is not None]
        count = max(-(-len(row) // (settings.tokens - 1)), 1)
        cuts = [len(row) * group // count for group in range(count + 1)]
        marker = fields + len(layout.pointers)
        tokens = tuple(token for start, end in itertools.pairwise(cuts) for token in (marker, *row[start:end]))
        starts = [cut + group for group, cut in enumerate(cuts)]
        fitting = max(settings.tokens // len(tokens), 1)
        return cls(
            tokens=tokens,
            groups=tuple(itertools.starmap(slice, itertools.pairwise(starts))),
            window=min(settings.window, fitting) if layout.history else 1,
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def place(self, token: int) -> int:
        """The state just before this place chooses the token."""
        return self.tokens.index(token)
