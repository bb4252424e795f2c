"""Text that an application parses, and fails on if it is not valid: secrets of a scheme, time zones and coordinates.

Of the real values, only the scheme and the lengths are kept, so it takes no number of subjects.
"""

import re
import zoneinfo

from tablekin.columns.fakers.choices import Choice
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.patterns import Patterned

# What says which kind of secret it is: a hash's algorithm and cost, or a vendor's prefix.
SCHEME = re.compile(
    r"(?:\{[A-Za-z0-9-]{3,12}\}|argon2|bcrypt(?:_sha256)?\$)?\$(?:2[abxy]\$\d\d|argon2\w{1,2}\$v=\d+\$[mtp=,\d]+|[156yPH])\$"
    r"|(?:pbkdf2|scrypt)(?:[_:]sha\d+)?(?:[$:]\d{1,7})*\$|eyJ"
    r"|[srp]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|shpat_|npm_|hf_|SG\.|AIza|sk-|AKIA|ASIA"
)
SHORTEST_SECRET, LONGEST_SECRET = 16, 1000  # characters after the scheme
AREAS = "Africa|America|Asia|Atlantic|Australia|Europe|Pacific"
ZONE = rf"({AREAS}|Etc|US)/[A-Z][\w/+-]+|UTC"
POINT = r"-?\d{1,2}\.\d{3,}, ?-?\d{1,3}\.\d{3,}"


def fit_format(column: FakedColumn) -> Patterned | Choice | None:
    texts = column.texts
    if texts.mostly(lambda text: (found := SCHEME.match(text)) and len(text) >= found.end() + SHORTEST_SECRET, 0.5):
        return Patterned(patterns=(texts.map(_pattern).commonest(lambda each: each, tuple("?")),), closed=True)
    if texts.mostly(ZONE) and texts.mostly(".*/.*", 0):
        zones = sorted(name for name in zoneinfo.available_timezones() if re.match(f"({AREAS})/", name))
        zones = [name for name in zones if len(name) <= (column.max_length or len(name))]
        return Choice(labels=zones, shares=[1 / len(zones)] * len(zones), unique=column.unique) if zones else None
    if texts.mostly(POINT):
        comma, places = texts.commonest(lambda text: ", " if ", " in text else ",", ","), ("0-9",) * 3
        degrees = ("1-5", "0-9", ".", *places, *places * ((column.max_length or 20) >= 20))
        return Patterned(patterns=((*degrees, *comma, *degrees),), closed=True)
    return None


def _pattern(secret: str) -> tuple[str, ...] | None:
    if not (found := SCHEME.match(secret)):
        return None
    rest, marks = secret[found.end() :][:LONGEST_SECRET], "$:=" + "." * found[0].endswith(("J", "."))
    letters = "0-9a-f" if re.fullmatch(r"[0-9a-f$:]+", rest) else "0-9A-Z" if rest.isupper() else "0-9A-Za-z"
    return (*found[0], *(each if each in marks else letters for each in rest))
