"""Names for places that limit their length or letters, or that take `a` and `A` for the same."""

import logging
import re
from collections.abc import Iterable

logger = logging.getLogger(__name__)


def fit_names(names: Iterable[str], *, longest: int, folds_case: bool, barred: str = "\0") -> dict[str, str]:
    """Each name as it will be written. `longest` counts bytes."""
    fold = str.lower if folds_case else str
    wanted = {name: _cut(re.sub(barred, "_", name), longest) or "_" for name in names}
    taken: set[str] = set()
    fitted = {}
    for name in sorted(wanted, key=lambda name: (wanted[name] != name, name)):
        candidate, number = wanted[name], 1
        while fold(candidate) in taken:
            number += 1
            candidate = f"{_cut(wanted[name], longest - len(str(number)) - 1)}_{number}"
        taken.add(fold(candidate))
        fitted[name] = candidate
    return {name: fitted[name] for name in wanted}


def report_changes(fitted: dict[str, str], place: str) -> None:
    for name, written in fitted.items():
        if name != written:
            logger.warning("%s cannot hold the name %r, which is written as %r.", place, name, written)


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")
