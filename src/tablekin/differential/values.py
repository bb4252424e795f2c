"""From drawn cells to the values of a proxy column, in its public type. Ids, personal data and text are made up."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.recognition import NAMES
from tablekin.differential.cells import SECONDS, TEXT
from tablekin.differential.columns import RANDOM_BYTES, is_measurable, is_moment
from tablekin.differential.domains import Domain
from tablekin.kinds import Kind
from tablekin.storage.value_formats import field_metadata
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.name_words import split_words

INVENTED_LABELS = 20
POOL = 5000  # different made-up texts
# Faker's providers, by the first pattern that the words of a column's name match.
PROVIDERS: dict[str, str] = {
    "ipv4": r"\bip\b",
    "phone_number": r"phone|\b(tel|fax|mobile|cell)\b",
    "postcode": r"zip|postal|postcode|\bplz\b",
    "iban": r"iban",
    "ssn": r"\bssn\b",
    "password": r"passw|secret|token|\bkey\b",
    **{str(provider): words for provider, words in NAMES.items()},
}


def numbers_of(domain: Domain, cells: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In units, evenly within each cell. NaN where it is missing."""
    low, high = np.append(np.nan, domain.edges[:-1])[cells], domain.edges[cells]
    return np.floor(low + random.random(len(cells)) * (high - low))


def label_numbers(domain: Domain, cells: np.ndarray, spare: int, random: np.random.Generator) -> np.ndarray:
    """Each row's label, or -1. Those of the last cell get one of `spare` further ones."""
    is_rest = cells == len(domain.shares) - 1
    return np.where(is_rest, cells - 1 + random.integers(spare, size=len(cells)) if spare else -1, cells - 1)


def column_of(
    field: pa.Field, domain: Domain, cells: np.ndarray, is_key: bool, random: np.random.Generator
) -> pa.Array:
    """`is_key` asks for enough different values."""
    if domain.scale:
        return _ordered(field.type, domain, numbers_of(domain, cells, random))
    if not domain.kind.is_learned:
        return made_up(field, domain.kind, len(cells), is_key, random).take(
            pa.array(np.arange(len(cells)), mask=cells == 0)
        )
    known = from_texts(pa.array(domain.labels, TEXT), field.type)
    if domain.kind == Kind.BOOLEAN or pa.types.is_boolean(field.type):
        spare = from_texts(pa.array([] if len(known) else ["0", "1"], TEXT), field.type)
    else:
        spare = _numbered(field.type, max(len(cells) * is_key, INVENTED_LABELS), random, "other ")
    numbers = label_numbers(domain, cells, len(spare), random)
    return pa.concat_arrays([known, spare]).take(pa.array(numbers, mask=numbers < 0))


def made_up(field: pa.Field, kind: Kind, count: int, is_key: bool, random: np.random.Generator) -> pa.Array:
    """They only show the later stages which sort of stand-in the column needs."""
    if field_metadata.is_json(field):
        return pa.array(["{}"] * count).cast(field.type)
    if kind == Kind.ID or not is_text(field.type):
        return _numbered(field.type, count, random)
    from faker import Faker  # slow to import

    name = " ".join(split_words(field.name))
    found = next((provider for provider, words in PROVIDERS.items() if re.search(words, name)), "ean8")
    if kind != Kind.PII and found in ("name", "ean8"):
        found = "catch_phrase" if re.search("name|title", name) else "sentence"
    (faker := Faker(use_weighting=False)).seed_instance(int(random.integers(2**62)))
    make = getattr(faker, found)
    longest = int(field_metadata.get(field, field_metadata.MAX_LENGTH) or 2**20)
    pool = [make()[:longest] for _ in range(min(count, POOL))]
    pool = list(dict.fromkeys(pool)) if is_key else pool
    rounds, places = np.divmod(np.arange(count), max(len(pool), 1))
    marks = pa.array(rounds, mask=(rounds == 0) | (not is_key)).cast(TEXT).fill_null("")
    texts = pc.binary_join_element_wise(marks, pa.array(pool, TEXT).take(places), pa.scalar("", TEXT))
    return pc.utf8_slice_codeunits(texts, 0, longest).cast(field.type)


def from_texts(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """The inverse of `cells.texts`. A database may hold what its column's type cannot, and that becomes missing."""
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        texts = texts.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
        return pa.concat_arrays([from_texts(half, kind) for half in halves]) if len(texts) > 1 else pa.nulls(1, kind)


def _numbered(kind: pa.DataType, count: int, random: np.random.Generator, prefix: str = "") -> pa.Array:
    numbers = np.arange(1, count + 1)
    if is_text(kind):
        return pa.array(np.char.add(prefix, numbers.astype(str))).cast(kind)
    if kind in RANDOM_BYTES:
        return pa.array([random.bytes(16) for _ in numbers], pa.binary(16)).cast(kind)
    if not is_measurable(kind):
        return pa.nulls(count, kind)
    return _moments(kind, numbers * float(SECONDS["day"]), True) if is_moment(kind) else _numbers(kind, numbers * 1.0)


def _ordered(kind: pa.DataType, domain: Domain, units: np.ndarray) -> pa.Array:
    assert domain.scale
    unit = domain.scale.unit
    if domain.scale.is_moment:
        return _moments(kind, units * unit, unit == SECONDS["day"])
    return _numbers(kind, units / round(1 / unit))


def _moments(kind: pa.DataType, seconds: np.ndarray, are_days: bool) -> pa.Array:
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        seconds = seconds.clip(-9e9, 9e9)
    moments = pa.array(seconds, from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s"))
    if pa.types.is_timestamp(kind) and kind.tz:
        moments = pc.assume_timezone(moments, kind.tz, ambiguous="earliest", nonexistent="latest")
    return (moments.cast(pa.date32()) if are_days and is_text(kind) else moments).cast(kind)


def _numbers(kind: pa.DataType, values: np.ndarray) -> pa.Array:
    if pa.types.is_decimal(kind):
        most = 10.0 ** (kind.precision - kind.scale) - 10.0 ** max(-kind.scale, kind.precision - kind.scale - 14)
        return pa.array(values.clip(-most, most), from_pandas=True).cast(kind, safe=False)
    if pa.types.is_floating(kind) or (is_text(kind) and (values % 1 > 0).any()):
        return pa.array(values, from_pandas=True).cast(kind, safe=False)
    whole = kind if pa.types.is_integer(kind) else pa.int32() if pa.types.is_time32(kind) else pa.int64()
    limits = np.iinfo(whole.to_pandas_dtype())
    values = values.clip(max(limits.min, -(2**62)), min(limits.max, 2**62))
    if pa.types.is_time(kind):
        values = values.clip(0, np.timedelta64(1, "D") / np.timedelta64(1, kind.unit) - 1)
    return pa.array(values, from_pandas=True).cast(whole, safe=False).cast(kind)
