"""A part's rows as the network sees them: the fields of its steps, its context, and its pointers' parents."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from tablekin.expressions.ast import Cell
from tablekin.planning.plan import Draw, Part, Plan, Point, Summary, part_at
from tablekin.tables import chunks
from tablekin.tables.frames import FAMILY_SIZE, POSITION, Frame, View, as_rows
from tablekin.tokenization.fields import DrawFields, PointFields
from tablekin.tokenization.fitting import PartCodecs
from tablekin.tokenization.layout import Field, Layout, Pointer

COUNT_EDGES = np.unique(np.r_[np.arange(1, 24), np.geomspace(24, 50_000, 40).round()])
PROGRESS_BINS = 32
FAMILY_FIELDS = (
    *(
        Field(name=name, size=len(COUNT_EDGES) + 2, ordered=True)
        for name in ("position", "family size", "rows to come")
    ),
    Field(name="progress", size=PROGRESS_BINS + 1, ordered=True),
)

Summaries = dict[Summary, np.ndarray]  # a code for each owner


class RowEncoder:
    """The translation of one part's frame into the codes that its network reads."""

    def __init__(self, part: Part, plan: Plan, codecs: Mapping[str, PartCodecs]) -> None:
        self.part, self.plan, self.codecs = part, plan, codecs
        self.steps: dict[str, DrawFields | PointFields] = {}
        first = 0
        for step in part.steps:
            if isinstance(step, Draw):
                partner = self.steps.get(step.partner or "")
                partner_field = (
                    min(partner.digit_fields.values(), default=None) if isinstance(partner, DrawFields) else None
                )
                self.steps[step.column] = DrawFields(step, codecs[part.name].codecs[step.column], first, partner_field)
            elif isinstance(step, Point):
                self.steps[step.column] = PointFields(step, first)
            first += len(self.steps[step.column].fields) if step.column in self.steps else 0

    @property
    def pointers(self) -> list[PointFields]:
        return [each for each in self.steps.values() if isinstance(each, PointFields)]

    @cached_property
    def layout(self) -> Layout:
        pointers = []
        for each in self.pointers:
            link = self.part.link(each.step.column)
            describe = self._fields(self.plan.parts[link.parent], each.step.describe)
            pointers.append(Pointer(field=each.first, describe=describe, deferred=link.role == "deferred"))
        owner = self.part.owner
        return Layout(
            fields=[field for each in self.steps.values() for field in each.fields],
            context=[*(FAMILY_FIELDS if owner else ()), *self._context_fields()],
            pointers=pointers,
            history=owner is not None and owner.high != 1 and self.part.has_history,
            rows=self.part.rows,
            engine=self.part.engine,
            is_small=self.part.is_small,
            owner=owner and (self.plan.parts[owner.parent].source_table, self.plan.parts[owner.parent].label),
        )

    @property
    def vocabulary(self) -> bytes:
        """Changes whenever a code that this part's network reads or writes changes its meaning."""
        seen = [(self.part, self.part.context)]
        seen += [(self.plan.parts[self.part.parents[each.step.column]], each.step.describe) for each in self.pointers]
        codecs = [
            self.codecs[self.holder(part, source)].codecs[source.column] for part, sources in seen for source in sources
        ]
        records = [self.part, *self.codecs[self.part.name].codecs.values(), *codecs]
        # Without defaults, so that a field which a later release adds leaves the hash of a saved model as it is.
        return hashlib.sha256(
            "".join(each.model_dump_json(exclude_defaults=True) for each in records).encode()
        ).digest()

    def context(self, view: View, summaries: Summaries | None = None) -> np.ndarray:
        """[rows, context fields] codes. `summaries` saves work where a frame is read in pieces."""
        if not self.part.owner:
            return np.empty((len(view), 0), np.int16)
        position, size = view[POSITION], view[FAMILY_SIZE]
        family = np.searchsorted(COUNT_EDGES, np.column_stack([position, size, size - position - 1]), side="right")
        family = np.column_stack([family, position * PROGRESS_BINS // size]).astype(np.int16)
        return np.hstack([family, self._codes(view, self.part.context, summaries or self.summaries(view.frames))])

    def summaries(self, frames: Mapping[str, Frame]) -> Summaries:
        return {
            source: self._summarise(source, digit, field, frames)
            for source in self.part.context
            if isinstance(source, Summary)
            for digit, field in self.digits_seen(self.part, source).items()
        }

    def describe(self, step: Point, parents: View) -> np.ndarray:
        return self._codes(parents, step.describe, {})

    def holder(self, part: Part, source: Cell | Summary) -> str:
        return source.part if isinstance(source, Summary) else part_at(self.plan.parts, part, source.path).name

    def digits_seen(self, part: Part, source: Cell | Summary) -> dict[int, Field]:
        """Other tables show the coarse digits of a column, which are enough to tell its rows apart."""
        digits = self.codecs[self.holder(part, source)].codecs[source.column].digits
        telling = [
            digit for digit, bins in enumerate(digits) if bins.possible.sum() > 1 and (bins.ordered or not digit)
        ]
        shown = telling[: 1 if isinstance(source, Summary) else 3]
        return {
            digit: Field(name=source.column, size=digits[digit].missing + 1, ordered=digits[digit].ordered)
            for digit in shown
        }

    def _fields(self, part: Part, sources: Sequence[Cell | Summary]) -> list[Field]:
        return [field for source in sources for field in self.digits_seen(part, source).values()]

    def _context_fields(self) -> list[Field]:
        if not (link := self.part.owner):
            return []
        steps = RowEncoder(self.plan.parts[link.parent], self.plan, self.codecs).steps
        owners = {
            Cell(column=column, path=(link.name,)): each.digit_fields
            for column, each in steps.items()
            if isinstance(each, DrawFields)
        }
        return [
            field.model_copy(update={"inherits": owners[source][digit]}) if source in owners else field
            for source in self.part.context
            for digit, field in self.digits_seen(self.part, source).items()
        ]

    def _codes(self, view: View, sources: Sequence[Cell | Summary], summaries: Summaries) -> np.ndarray:
        columns = []
        for source in sources:
            for digit, field in self.digits_seen(self.plan.parts[view.name], source).items():
                if isinstance(source, Summary):
                    assert self.part.owner
                    rows, codes = view.follow(self.part.owner.name).rows, summaries[source]
                else:
                    holder = view.follow(*source.path)
                    rows, codes = holder.rows, holder.frame.codes[source.column][:, digit]
                columns.append(np.where(rows < 0, np.int16(field.size - 1), codes[rows] if len(codes) else np.int16(0)))
        return np.column_stack([np.empty((len(view), 0), np.int16), *columns])

    def _summarise(self, summary: Summary, digit: int, field: Field, frames: Mapping[str, Frame]) -> np.ndarray:
        """For each owner, the mean of an ordered field over the sibling's rows, or else the last row's code."""
        link = self.plan.parts[summary.part].owner
        assert link
        sibling, parents = frames[summary.part], len(frames[link.parent])
        summarised, (sums, sizes) = np.full(parents, field.size - 1, np.int16), np.zeros((2, parents))
        for span in chunks.spans(len(sibling)):
            owners, codes = as_rows(sibling.numbers[link.name][span]), sibling.codes[summary.column][span, digit]
            known = (owners >= 0) & (codes < field.size - 1)
            owners, codes = owners[known], codes[known]
            np.add.at(sums, owners, codes.astype(float))
            np.add.at(sizes, owners, 1.0)
            summarised[owners] = np.rint(sums[owners] / sizes[owners]) if field.ordered else codes
        return summarised


def table_vocabulary(encoders: Sequence[RowEncoder]) -> str:
    return hashlib.sha256(b"".join(encoder.vocabulary for encoder in encoders)).hexdigest()[:16]
