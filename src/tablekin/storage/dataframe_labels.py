"""The labels of a DataFrame's columns and categories, which may be of any type, as JSON and back."""

import datetime as dt
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa


def pack(label: Any) -> Any:
    match label:
        case tuple():
            return list(map(pack, label))
        case pd.Interval():
            return {"interval": pack((label.left, label.right, label.closed))}
        case pd.Period():
            return {"period": label.ordinal, "freq": label.freqstr}
        case _ if label is pd.NaT:
            return {"timestamp": "NaT"}
        case dt.datetime() | np.datetime64():
            moment = pd.Timestamp(label)
            if moment is pd.NaT:
                return pack(moment)
            return {"timestamp": moment.isoformat(), "unit": moment.unit, "zone": pa.scalar(moment).type.tz}
        case dt.timedelta() | np.timedelta64():
            span = pd.Timedelta(label)
            return pack(span) if span is pd.NaT else {"duration": int(span.asm8.view(np.int64)), "unit": span.unit}
        case dt.date() | dt.time():
            return {"date" if isinstance(label, dt.date) else "time": label.isoformat()}
        case Decimal() | UUID():
            return {"decimal" if isinstance(label, Decimal) else "uuid": str(label)}
        case bytes():
            return {"bytes": label.hex()}
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float | None) else str(label)


def unpack(packed: Any) -> Any:
    match packed:
        case list():
            return tuple(map(unpack, packed))
        case {"interval": bounds}:
            return pd.Interval(*unpack(bounds))
        case {"period": ordinal, "freq": freq}:
            return pd.Period(ordinal=ordinal, freq=freq)
        case {"timestamp": text, "unit": unit, "zone": zone}:
            moment = pd.Timestamp(text).as_unit(unit)
            return moment.tz_convert(zone) if zone else moment
        case {"timestamp": text}:
            return pd.Timestamp(text)
        case {"duration": ticks, "unit": unit}:
            return pd.Timedelta(np.timedelta64(ticks, unit))
        case {"date": text}:
            return dt.date.fromisoformat(text)
        case {"time": text}:
            return dt.time.fromisoformat(text)
        case {"decimal": text}:
            return Decimal(text)
        case {"uuid": text}:
            return UUID(text)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
    return packed


def restore(values: list[Any], dtype: str) -> list[Any]:
    """Periods from the moments at which they start, and intervals from their text. Other values stay as they are."""
    if not dtype.startswith(("period", "interval")):
        return values
    kind = pd.api.types.pandas_dtype(dtype)
    restored = {
        value: pd.Period(value, kind.freq) if isinstance(kind, pd.PeriodDtype) else _interval(value, kind)
        for value in set(values) - {None}
    }
    return [restored.get(value) for value in values]


def _interval(text: str, kind: pd.IntervalDtype) -> Any:
    try:
        left, right = (pd.Index([end], dtype=object).astype(kind.subtype)[0] for end in text[1:-1].split(", "))
        return pd.Interval(left, right, kind.closed)
    except (TypeError, ValueError):  # a label that was made up in the place of a rare one
        return text
