"""What a warning is about, and how grave it is.

Both are read from a plain `logger.warning(template, *args)`. Where the template's words mislead, a call says
`extra={"gravity": Gravity.LOSS}`.
"""

import logging
import re
from enum import IntEnum


class Gravity(IntEnum):
    """The rank of a warning, the gravest first."""

    LEAK = 0  # real data may get out
    LOSS = 1  # a part of the source is not read or not learned, or may be misread
    CONSTRAINT = 2  # a key, a rule or a definition may not hold in the output
    FIDELITY = 3  # the output is less like the source, or less as it was asked for
    NOTICE = 4


# The first that matches decides.
_WORDS = {
    Gravity.LEAK: r"(their|its|the) real (rows|values)|real records|personal data|rare labels|may hold them too",
    Gravity.NOTICE: (
        r"no effect|not apply|out of memory|more slowly|on the CPU|utility score|encoder of its own|keeps its own"
        r"|is written as"
    ),
    Gravity.CONSTRAINT: (
        r"\b(CHECK|rules?|foreign keys?|constraints?|index|unique|may (not hold|not match|break)|written .*without)\b"
    ),
    Gravity.LOSS: r"(?i)\b(left out|dropped|skipped|not read|rows are selected|replace old rows)\b",
    Gravity.FIDELITY: r"\b(learned|made up|invented|stand in)\b",
}
# Where no word does, the package that warns.
_PACKAGES = {
    Gravity.LOSS: r"tablekin\.storage\b",
    Gravity.FIDELITY: r"tablekin\.(ingest|planning|tokenization|training|sampling|columns|updating)\b",
}
_PARTICULARS = re.compile(r"""(?<!\w)('[^']*'|"[^"]*")(?!\w)|`[^`]*`|\[[^\]]*\]|(?<![\w%.])\d[\d,.]*""")


def cause_of(record: logging.LogRecord) -> str:
    """The template. For a message that was put together beforehand, its text without the names and the numbers."""
    if cause := getattr(record, "cause", None):
        return cause
    if record.args and re.search(r"[a-z]{2}", str(record.msg)):
        return str(record.msg)
    return re.sub(r"_(, _)+", "_", _PARTICULARS.sub("_", record.getMessage()))


def gravity_of(record: logging.LogRecord) -> Gravity:
    if (gravity := getattr(record, "gravity", None)) is not None:
        return Gravity(gravity)
    cause = cause_of(record)
    by_words = (gravity for gravity, words in _WORDS.items() if re.search(words, cause))
    by_package = (gravity for gravity, package in _PACKAGES.items() if re.match(package, record.name))
    return next(by_words, next(by_package, Gravity.NOTICE))
