"""Tags: how one row writes its moment, in a column whose rows differ in their offsets from UTC or in their precision.

Such a column is read in a unit a thousand times finer than its texts need, and the last three digits of each value are
its tag. So it stays a column of moments, which sort and compare, and each row keeps its spelling. Tag 0 is the column's
usual one. The numbers of the tags are in saved workspaces.
"""

import re

import numpy as np
import pyarrow as pa

SIZE = 1000
FINER = {"s": "ms", "ms": "us", "us": "ns"}
# Hours ahead of UTC. CST, IST and BST are left out, as each names several zones.
NAMED_ZONES = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
PRECISIONS = ("day", "month", "year")
_QUARTERS = [f"{'-' if each < 0 else '+'}{abs(each) // 4:02}:{abs(each) % 4 * 15:02}" for each in range(-56, 57)]
TAGS = ("usual", *PRECISIONS, "Z", "UTC", "GMT", *NAMED_ZONES, *_QUARTERS)


def offset(zone: str) -> int:
    """Seconds ahead of UTC."""
    if zone.strip() in NAMED_ZONES:
        return NAMED_ZONES[zone.strip()] * 3600
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if "-" in zone else 1)


def numeric_zone(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def tag_of(zone: str) -> int:
    name = numeric_zone(offset(zone)) if re.search(r"\d", zone) else zone.strip()
    return TAGS.index(name) if name in TAGS else 0


def tagged(ticks: np.ndarray, tags: np.ndarray, type: pa.TimestampType, missing: np.ndarray | None = None) -> pa.Array:
    return pa.array(ticks * SIZE + tags, mask=missing).view(type)


def split(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The ticks in the coarser unit, and the tags. A missing value has 0 for both."""
    ticks, tags = np.divmod(values.view(pa.int64()).fill_null(0).to_numpy(), SIZE)
    return ticks, np.where(tags < len(TAGS), tags, 0)


def untagged(values: pa.Array) -> pa.Array:
    """In the same type."""
    ticks, tags = split(values)
    return tagged(ticks, 0 * tags, values.type, np.asarray(values.is_null(), bool))


def period(seconds: np.ndarray, precision: str) -> tuple[np.ndarray, np.ndarray]:
    """The first second of the day, the month or the year that each moment lies in, and that of the next."""
    starts = seconds.astype("datetime64[s]").astype(f"datetime64[{'DMY'[PRECISIONS.index(precision)]}]")
    first, end = ((starts + step).astype("datetime64[s]").astype(np.int64) for step in (0, 1))
    return first, end
