"""Names for places that limit their length or letters, or that take `a` and `A` for the same."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from tablekin.errors import LISTED_NAMES

logger = logging.getLogger(__name__)

Unit = Literal["bytes", "characters", "utf-16"]
# Excel counts UTF-16 units, of which an emoji takes two.
CODES = {"bytes": ("utf-8", 1), "characters": ("utf-32-le", 4), "utf-16": ("utf-16-le", 2)}


def fit_names(
    names: Iterable[str],
    *,
    longest: int,
    folds_case: bool,
    barred: str = "\0",
    unit: Unit = "bytes",
    reserved: Collection[str] = (),
) -> dict[str, str]:
    """Each name as it will be written. `longest` counts in `unit`, and `barred` matches what becomes an underscore."""
    fold = str.lower if folds_case else str

    def shortened(name: str, size: int) -> str:
        encoding, width = CODES[unit]
        # Barred last, as a cut can leave a character at the end that may only stand inside.
        return re.sub(barred, "_", name.encode(encoding)[: size * width].decode(encoding, errors="ignore"))

    wanted = {name: shortened(name, longest) or "_" for name in names}
    taken = set(map(fold, reserved))
    fitted = {}
    for name in sorted(wanted, key=lambda name: (wanted[name] != name, name)):
        candidate, number = wanted[name], 1
        while fold(candidate) in taken:
            number += 1
            candidate = f"{shortened(wanted[name], longest - len(str(number)) - 1)}_{number}"
        taken.add(fold(candidate))
        fitted[name] = candidate
    return {name: fitted[name] for name in wanted}


def own_spelling(name: str, names: Collection[str]) -> str | None:
    """The one of the `names` that SQL means by `name`: the very same, or else one that differs only in case."""
    return name if name in names else next((each for each in names if each.lower() == name.lower()), None)


def report_changes(changes: Iterable[tuple[str, str]], place: str) -> None:
    for name, written in changes:
        if name != written:
            logger.warning("%s cannot hold the name %r, which is written as %r.", place, name, written)


def listed(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = len(names) - LISTED_NAMES
    return ", ".join(names[:LISTED_NAMES]) + f" and {more:,} more" * (more > 0)
