"""How each step appears to the network. Training and sampling both encode through here, so they cannot differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tablekin.columns.codecs import Calendar, Codec
from tablekin.planning.features.scopes import matches
from tablekin.planning.interval import Difference, Interval
from tablekin.planning.limits import exceptions
from tablekin.planning.plan import Draw, Point
from tablekin.tables import dates
from tablekin.tables.frames import View, fingerprints
from tablekin.tokenization.layout import Field
from tablekin.tokenization.priors import PriorLogits

NO_REFERENCE = -1


class Encoded(NamedTuple):
    """One field of some rows."""

    codes: np.ndarray
    learn: np.ndarray  # false where the code was not the network's to choose
    references: np.ndarray  # [rows, references] codes


@dataclass
class DrawFields:
    """The fields of a `Draw`: one each for its exception, shortcuts and interval, and one for each telling digit."""

    step: Draw
    codec: Codec
    first: int  # the index of its first field in the row
    partner: int | None

    @cached_property
    def digit_fields(self) -> dict[int, int]:
        telling = [j for j, bins in enumerate(self.codec.digits) if bins.possible.sum() > 1]
        return {digit: self.interval_field + bool(self.step.interval) + place for place, digit in enumerate(telling)}

    @property
    def shortcut_field(self) -> int:
        return self.first + bool(self.step.usual_bounds)

    @property
    def interval_field(self) -> int:
        return self.shortcut_field + bool(self.step.shortcuts)

    @property
    def is_weekly(self) -> bool:
        return isinstance(self.codec, Calendar) and self.codec.weekly

    @property
    def settled_digits(self) -> int:
        """How many an interval always settles: those of a day, or a number's bin."""
        return self.codec.date_digits if isinstance(self.codec, Calendar) else 1

    @cached_property
    def prior(self) -> PriorLogits | None:
        return PriorLogits(self.step.prior, self.step, self.codec) if self.step.prior else None

    @cached_property
    def fields(self) -> list[Field]:
        step, has_prior = self.step, self.prior is not None
        drawn = step.when is not None or step.given is None
        choices = {"exception": step.usual_bounds, "shortcut": step.shortcuts}
        fields = [
            Field(name=f"{step.column} ({name})", size=len(options) + 2, learned=drawn, has_prior=has_prior)
            for name, options in choices.items()
            if options
        ]
        if step.interval:
            size, references = (
                step.interval.bins.missing + 1,
                1 + len(step.references) + self.is_weekly,
            )
            name = f"{step.column} (interval)"
            fields.append(
                Field(
                    name=name, size=size, ordered=True, references=references, has_prior=has_prior, partner=self.partner
                )
            )
        for digit in self.digit_fields:
            bins, learned = self.codec.digits[digit], drawn and self.codec.is_learned(digit)
            landmarks = len(self.codec.landmarks(np.empty((0, digit))))
            fields.append(
                Field(
                    name=f"{step.column} ({digit})" if digit else step.column,
                    size=bins.missing + 1,
                    ordered=bins.ordered,
                    learned=learned,
                    references=(len(step.references) + landmarks) * learned,
                    recalls=len(step.recalls) * (learned and not digit),
                    has_prior=bool(self.prior and self.prior.covers(digit)),
                    partner=self.partner,
                )
            )
        return fields

    def reference_digits(self, view: View) -> np.ndarray:
        """[rows, references, digits] codes"""
        count = len(self.step.references) * any(field.references for field in self.fields)
        shape = (len(view), count, len(self.codec.digits))
        if not count:
            return np.empty(shape, int)
        split = self.codec.split(np.column_stack([term(view) for term in self.step.references]).ravel())
        return np.column_stack([self._as_reference(split[:, at], at) for at in range(shape[2])]).reshape(shape)

    def reference_codes(self, references: np.ndarray, leading: np.ndarray) -> np.ndarray:
        """[rows, references and landmarks] of the digit after the `leading` ones."""
        digit = leading.shape[1]
        landmarks = [self._as_reference(each, digit) for each in self.codec.landmarks(leading)]
        return np.column_stack([references[:, :, digit], *landmarks]) if landmarks else references[:, :, digit]

    def interval_references(self, interval: Interval | Difference, view: View) -> np.ndarray:
        """[rows, references] codes: the last row's interval, and those to the references and to the next Sunday."""
        bases, before = interval.base(view), view.earlier()
        moments = [term(view) for term in self.step.references]
        moments += [bases + (7 - dates.weekday(bases)) * dates.DAY] * self.is_weekly
        intervals = [
            interval.between(interval.base(before), before[self.step.column]),
            *(interval.between(bases, at) for at in moments),
        ]
        return np.where(np.isnan(found := np.column_stack(intervals)), NO_REFERENCE, interval.bins.encode(found))

    def recalled(self, view: View) -> np.ndarray:
        """[rows, recalls * LOOK_BACK] codes of the first digit, or -1."""
        codes, count = view.frame.codes[self.step.column][:, 0], sum(field.recalls for field in self.fields)
        earlier = np.hstack([np.empty((len(view), 0), int), *map(view.recalled, self.step.recalls[:count])])
        return np.where(earlier < 0, np.int16(NO_REFERENCE), codes[earlier])

    def priors(self, view: View) -> dict[int, np.ndarray]:
        """[rows, codes] logits, by the index of each field that has a prior."""
        if not self.prior:
            return {}
        view = self.step.with_exceptions(view)
        found = {self.first: self.prior.exceptions(view)} if self.step.usual_bounds else {}
        found |= {self.shortcut_field: self.prior.shortcuts(view)} if self.step.shortcuts else {}
        found |= {self.interval_field: self.prior.interval(view)} if self.step.interval else {}
        digits, covered = self.codec.split(view[self.step.column]), filter(self.prior.covers, self.digit_fields)
        return found | {self.digit_fields[digit]: self.prior.digit(view, digits[:, :digit]) for digit in covered}

    def _as_reference(self, values: np.ndarray, digit: int) -> np.ndarray:
        return np.where(np.isnan(values), NO_REFERENCE, self.codec.digits[digit].encode(values))

    def encode(self, view: View, references: np.ndarray | None = None) -> list[Encoded]:
        """`references` are the `reference_digits`, if those are at hand."""
        values, is_on_trial = view[self.step.column], self.step.column in view.proposed
        codes = self.codec.encode(values) if is_on_trial else view.frame.codes[self.step.column][view.rows]
        nothing = np.empty((len(view), 0), int)
        free = ~self.step.is_given(view)
        encoded = []
        if bounds := self.step.usual_bounds:
            encoded.append(Encoded(exceptions(bounds, view, values), free, nothing))
        if self.step.shortcuts:
            taken = np.column_stack(
                [np.zeros(len(view), bool), *(term(view) == values for term in self.step.shortcuts)]
            )
            encoded.append(Encoded(taken.argmax(1), free, nothing))
            free = free & ~taken.any(1)
        is_open = [free] * len(self.codec.digits)
        if interval := self.step.interval:
            bases, bins = interval.base(view), interval.bins
            intervals, has_base = interval.between(bases, values), ~np.isnan(bases)
            learn = free & has_base & bins.possible[interval_codes := bins.encode(intervals)]
            encoded.append(Encoded(interval_codes, learn, self.interval_references(interval, view)))
            is_exact = isinstance(interval, Interval) and interval.is_exact(intervals)
            is_open = [free & ~(has_base & (is_exact | (at < self.settled_digits))) for at in range(len(is_open))]
        of_digits = self.fields[len(encoded) :]
        has_landmarks = any(field.references > len(self.step.references) for field in of_digits)
        digits = self.codec.split(values) if has_landmarks else None
        references = self.reference_digits(view) if references is None else references
        for digit, index in self.digit_fields.items():
            if not self.fields[index - self.first].references:
                near = nothing
            else:
                near = (
                    references[:, :, digit] if digits is None else self.reference_codes(references, digits[:, :digit])
                )
            learn = is_open[digit] & self.codec.digits[digit].possible[codes[:, digit]]
            encoded.append(Encoded(codes[:, digit], learn, near))
        return encoded


@dataclass
class PointFields:
    """The one field of a `Point`: the first scope that the parent matches, no scope, or no parent."""

    step: Point
    first: int

    @property
    def anywhere(self) -> int:
        return len(self.step.scopes)

    @property
    def nowhere(self) -> int:
        return self.anywhere + 1

    @property
    def fields(self) -> list[Field]:
        return [Field(name=self.step.column, size=self.nowhere + 1)]

    def scope_of(self, rows: View, parents: View) -> np.ndarray:
        hits = np.column_stack(
            [*(matches(scope, rows, parents) for scope in self.step.scopes), np.ones(len(rows), bool)]
        )
        return np.where(parents.rows < 0, self.nowhere, hits.argmax(1))

    def encode(self, view: View) -> list[Encoded]:
        codes = self.scope_of(view, view.follow(self.step.column))
        return [Encoded(codes, ~self.step.is_given(view), np.empty((len(view), 0), int))]

    def rivals(self, view: View) -> np.ndarray:
        """Rows with equal numbers could have had each other's parents. -1 where there was no choice."""
        groups = (fingerprints([term(view) for term in self.step.agree.ours], len(view)) >> 33).astype(np.int32)
        return np.where(np.isnan(view[self.step.column]) | self.step.is_given(view), -1, groups)
