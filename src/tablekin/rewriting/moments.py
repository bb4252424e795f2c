"""Moments with a tag, as a plain moment and a label: the row's offset from UTC, or how much of its date it gives."""

from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.kinds import Kind
from tablekin.rewriting.rewrite import SAME, Offer, Rewrite, as_parts
from tablekin.storage.value_formats import tags
from tablekin.storage.value_formats.spelling import tagged_style
from tablekin.storage.value_formats.tags import FINER, PRECISIONS, TAGS
from tablekin.tables import chunks
from tablekin.tables.dates import DAY, PER_SECOND
from tablekin.tables.keys import plain

WRITTEN = " (written)"
LOCAL = b"tablekin.local"  # on a part that holds the time of each row's own clock
HOUR = 3600
SHARPER = 0.1  # nats that local hours must save
NEARLY_ALWAYS = 0.95
NEAR = 0.5  # a partner's dates leave at most this share of a column's spread
MOST_PARTNERS = 8
IS_PARTIAL = np.isin(TAGS, PRECISIONS)
OFFSETS = np.array([0 if tag in ("usual", *PRECISIONS) else tags.offset(tag) for tag in TAGS])


class Moments(Rewrite):
    """A partial date is learned as a day within its period: the likeliest beside a `partner`'s, so that order holds."""

    form: Literal["moments"] = "moments"
    unit: Literal["s", "ms", "us"]
    zone: str | None
    offset: int  # the usual one, in seconds
    is_date: bool
    is_local: bool = False  # then the moment is learned by the row's own clock
    keeps_partial: bool = True  # a key could not tell two of them apart
    partner: str | None = None
    gap: int = 0  # seconds after the partner

    @classmethod
    def fit(cls, offer: Offer) -> Self | None:
        if not (style := tagged_style(offer.field)) or offer.is_linked or not len(offer.sample):
            return None
        type = offer.field.type
        unit = next(coarse for coarse, fine in FINER.items() if fine == type.unit)
        usual = cls(unit=unit, zone=type.tz, offset=tags.offset(style.zone), is_date=not style.clock)
        partner = _partner(offer) if IS_PARTIAL[tags.split(offer.sample)[1]].any() else {}
        return usual.model_copy(update={"is_local": _is_local(offer), "keeps_partial": not offer.is_keyed, **partner})

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.partner,) if self.partner else ()

    @property
    def kinds(self) -> dict[str, Kind]:
        return {SAME: Kind.DATETIME, WRITTEN: Kind.CATEGORICAL}

    def forward(self, values: pa.Array, rows: pa.Table) -> pa.Table:
        (ticks, numbers), missing = tags.split(values), np.asarray(values.is_null(), bool)
        ticks = self._completed(ticks, numbers, rows) + self._shifts(numbers)
        numbers = np.where(IS_PARTIAL[numbers] & (not self.keeps_partial), 0, numbers)
        moments = pa.array(ticks, mask=missing).view(pa.timestamp(self.unit, self.zone))
        moments = moments.cast(pa.date32(), safe=False) if self.is_date else moments
        labels = pa.array(TAGS).take(pa.array(numbers, mask=missing))
        field = pa.field(SAME, moments.type, metadata={LOCAL: b"true"} if self.is_local else None)
        return as_parts([(field, moments), (pa.field(WRITTEN, labels.type), labels)])

    def inverse(self, parts: pa.Table, field: pa.Field, rows: pa.Table) -> pa.Array:
        moments = parts[SAME].combine_chunks().cast(pa.timestamp(self.unit, self.zone))
        numbers = pc.index_in(parts[WRITTEN].combine_chunks(), pa.array(TAGS)).fill_null(0).to_numpy()
        ticks = moments.view(pa.int64()).fill_null(0).to_numpy() - self._shifts(numbers)
        return tags.tagged(ticks, numbers, field.type, np.asarray(moments.is_null(), bool))

    def _shifts(self, numbers: np.ndarray) -> np.ndarray:
        has_offset = (numbers > 0) & ~IS_PARTIAL[numbers] & self.is_local
        return np.where(has_offset, OFFSETS[numbers] - self.offset, 0) * PER_SECOND[self.unit]

    def _completed(self, ticks: np.ndarray, numbers: np.ndarray, rows: pa.Table) -> np.ndarray:
        seconds, step = ticks // PER_SECOND[self.unit] + self.offset, DAY if self.is_date else 60
        likely = _seconds(rows[self.partner]) + self.gap + self.offset if self.partner else np.full(len(ticks), np.nan)
        spread = np.random.default_rng(0).random(len(ticks))
        for precision in PRECISIONS:
            if (is_it := numbers == TAGS.index(precision)).any():
                first, end = tags.period(seconds, precision)
                inside = np.where(np.isnan(likely), first + spread * (end - first), likely).clip(first, end - 1)
                completed = (inside // step * step).astype(np.int64) - self.offset
                ticks = np.where(is_it, completed * PER_SECOND[self.unit], ticks)
        return ticks


def _seconds(moments: pa.ChunkedArray) -> np.ndarray:
    """NaN for all of a column that holds no moments."""
    moments = plain(moments)
    if not (pa.types.is_date(moments.type) or pa.types.is_timestamp(moments.type)):
        return np.full(len(moments), np.nan)
    whole = moments.cast(pa.timestamp("s", getattr(moments.type, "tz", None)), safe=False)
    return whole.cast(pa.int64()).to_numpy().astype(float)


def _others(offer: Offer) -> pa.Table:
    """The table's other dates, in the rows of the sample."""
    kinds = offer.schema.tables[offer.table].columns
    names = [name for name, kind in kinds.items() if kind == Kind.DATETIME and name != offer.column]
    return chunks.take(offer.tables[offer.table].select(names[:MOST_PARTNERS]), offer.rows) if names else pa.table({})


def _partner(offer: Offer) -> dict:
    """The date that this one stays nearest to, and their usual distance in whole days."""
    others, ours = _others(offer), _seconds(pa.chunked_array([offer.sample]))
    is_whole, found = tags.split(offer.sample)[1] <= TAGS.index("day"), []
    for name in others.column_names:
        rows = np.flatnonzero(is_whole & ~np.isnan(gaps := ours - _seconds(others[name])))
        if len(rows) and offer.is_common(0 * rows, 1, rows)[0]:
            gap = np.median(gaps[rows])
            spread, alone = (np.median(np.abs(each - np.median(each))) for each in (gaps[rows], ours[rows]))
            found += [(spread, name, round(gap / DAY) * DAY)] if spread <= NEAR * alone else []
    return dict(zip(("partner", "gap"), min(found)[1:], strict=True)) if found else {}


def _is_local(offer: Offer) -> bool:
    """Whether the hours follow each row's clock, and no key, rule or other moment of the row needs the instant."""
    if offer.is_keyed or offer.schema.rules_mention(offer.column):
        return False
    others, numbers = _others(offer), tags.split(offer.sample)[1]
    for field in (field for field in others.schema if pa.types.is_timestamp(field.type)):
        if not tagged_style(field):  # one that is rewritten already has decided for the table
            return LOCAL in (field.metadata or {})
        theirs = others[field.name].combine_chunks()
        is_near = np.abs(OFFSETS[tags.split(theirs)[1]] - OFFSETS[numbers]) <= HOUR
        if np.mean(is_near | np.asarray(theirs.is_null(), bool)) < NEARLY_ALWAYS:
            return False
    seconds = _seconds(pa.chunked_array([offer.sample])).astype(np.int64)
    return bool(_entropy(seconds) - _entropy(seconds + OFFSETS[numbers]) > SHARPER)


def _entropy(seconds: np.ndarray) -> float:
    """Of the hour of the day."""
    shares = np.unique(seconds % DAY // HOUR, return_counts=True)[1] / len(seconds)
    return float(-(shares * np.log(shares)).sum())
