"""Makes up the secrets within the cells of copied tables, in their format, and leaves the rest of each cell as it is.

Such tables are small, and each different text is searched once by a few regular expressions.
"""

import hashlib
import logging
import random
import re
import string

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.formats import SCHEME
from tablekin.columns.fakers.pools import known_names
from tablekin.frameworks import MIGRATIONS
from tablekin.ingest.detection.reference_data import (
    VALUES,
    framework_reason,
    is_application,
    is_host,
    is_named_as_reference,
    setting_names,
)
from tablekin.ingest.detection.secrets import UNMISTAKABLE, is_named_as_secret
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.tables.keys import Database
from tablekin.tables.name_words import split_words

logger = logging.getLogger(__name__)

SEED_ROWS = 100
SHORTEST_SECRET = 6
_SECRET = r"secret|token|passw|passphrase|credential|salt|pepper|nonce|(?:api|access|private|signing|license|auth)_?key"
SECRET_NAME = re.compile(rf"{_SECRET}|(^|_)(key|keys|pass|pwd|pw|pin|dsn|auth|sid|signature|cert|hash|otp)(_|$)")
PERSONAL_NAME = re.compile(
    r"(^|_)(phone|tel|fax|iban|ssn|login|username|user|owner|author|contact|street|address)(_name)?$"
)
HARMLESS = re.compile(r"(?i)\W*(\d{1,3}|[tfyn]|true|false|yes|no|on|off|null|none|nil)?\W*")
TOKEN = re.compile(r"""[^\s"',;<>\\{}\[\]]+""")
# A value within JSON, YAML, PHP's serialisation or a connection string, after a name that says what it is.
NAMED_VALUE = re.compile(
    rf"""(?i)((?:{_SECRET}|\bpass|\bpwd)\w*\\?["']?\s*(?:=>|[:=]|;s:\d+:)[ \t]*)"""
    r"""(\\?"(?:[^"\\]|\\[^"])*|'[^']*|[^\s"'{\[,;}][^\n,;}]*)"""
)
PRIVATE_KEY = re.compile(r"(?s)(PRIVATE KEY-----)(.*?)(?=-----END|\Z)")
EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}")
PHONE = re.compile(r"\+\d[\d ()./-]{7,18}\d|\(?\b\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b|\b\d{3}-\d\d-\d{4}\b")
RANDOM = re.compile(r"[0-9a-fA-F-]{24}|^(?=.*\d[A-Za-z].*\d)(?=.*[A-Za-z]\d)[\w+/=.-]{16,}$|\d{13}")
# A word with the digits or signs that a password is given, as in `Sunshine2024` or `p@ssw0rd!`.
PASSWORD = re.compile(r"(?=.{8})[A-Za-z]{5,}\d{2,}|(?=.{6})[A-Za-z][A-Za-z\d]*(?:[!@#$%&*?]+[A-Za-z\d]*)+")
WORD = re.compile(r"[^\W\d_]\w{5,}")
TWO_WORDS = re.compile(r"\b([A-Z]\w+) ([A-Z][\w-]+)")
START = re.compile(rf"[a-z+]{{2,16}}://|{SCHEME.pattern}")
SECRET_TEXT = re.compile(UNMISTAKABLE)


def scrubbed(state: DetectionState) -> Database:
    """The data, with the cells of copied tables fit to be published."""
    tables, in_application = dict(state.data), is_application(state)
    copied = [name for name, schema in state.tables.items() if not schema.synthesize]
    scrubber = _Scrubber(_seed(tables), _known_secrets(state)) if copied else None
    for name in copied:
        schema, names = state.tables[name], setting_names(state, name)
        is_reference = (
            is_named_as_reference(state, name, in_application) and framework_reason(state, name) != MIGRATIONS
        )
        keys, changed = state.schema.identifying_columns(name) | state.linked(name), []
        for header, column in state.columns[name].items():
            is_text = pa.types.is_string(column.stored.type) or pa.types.is_large_string(column.stored.type)
            if not scrubber or not is_text or header in keys or column is names or schema.columns[header] == Kind.PII:
                continue
            is_wary = is_reference and header not in schema.public and not is_host(column)
            if is_reference or column.holds(UNMISTAKABLE):
                old, titles = column.values.to_pylist(), names.values.to_pylist() if names else [""] * state.rows(name)
                new = [
                    text and scrubber.cell(text, title or "", is_wary) for text, title in zip(old, titles, strict=True)
                ]
                if names and is_wary and column.name.has(VALUES) and not framework_reason(state, name):
                    _warn_of_words(
                        name, [title for title, a, b in zip(titles, old, new, strict=True) if _is_word(a, b)]
                    )
                if new != old:
                    tables[name] = tables[name].set_column(
                        column.position, column.field, pa.array(new, column.stored.type)
                    )
                    changed.append(header)
        if changed:
            logger.warning("Table %r is copied, but the secret and personal values in %s are made up.", name, changed)
    return tables


def _is_word(real: str | None, copy: str | None) -> bool:
    return real == copy and bool(WORD.fullmatch(real or ""))


def _warn_of_words(table: str, names: list[str]) -> None:
    if names:
        logger.warning(
            "Table %r is copied with the real values of the settings %s, which are single words. If one is a password, "
            "leave its row out with `where`.",
            *(table, names),
        )


def _known_secrets(state: DetectionState) -> set[str]:
    """The values under names that say that they are secret. A password is often used twice."""
    found = set[str]()
    for table, columns in state.columns.items():
        names = setting_names(state, table) if not state.tables[table].synthesize else None
        for column in (column for column in columns.values() if column.form == "text"):
            if is_named_as_secret(column):
                found.update(column.sample)
            elif names and column.name.has(VALUES):
                pairs = zip(names.values.to_pylist(), column.values.to_pylist(), strict=True)
                found.update(text for name, text in pairs if text and SECRET_NAME.search(_in_words(name or "")))
    return {text for text in found if len(text) >= SHORTEST_SECRET}


def _in_words(name: str) -> str:
    return "_".join(split_words(name))


def _seed(tables: Database) -> bytes:
    """From all tables, so that neither a guess at one secret nor the run's seed gives the values."""
    digest = hashlib.sha256()
    for table in tables.values():
        for column in table[:SEED_ROWS].columns:
            if pa.types.is_string(column.type) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
                digest.update(repr(pc.cast(column, pa.string()).to_pylist()).encode(errors="replace"))
    return digest.digest()


class _Scrubber:
    """A source of made-up characters."""

    def __init__(self, seed: bytes, known: set[str]) -> None:
        self._random, self._known = random.Random(seed), known

    def cell(self, text: str, name: str, is_wary: bool) -> str:
        """Secrets never stay. If it `is_wary`, neither does what may be one, or may be personal."""
        name = _in_words(name)
        if HARMLESS.fullmatch(text):
            return text
        if PRIVATE_KEY.search(text):
            text = PRIVATE_KEY.sub(lambda found: found[1] + self._like(found[2]), text)
        elif SECRET_NAME.search(name) or (is_wary and PERSONAL_NAME.search(name) and not EMAIL.search(text)):
            return self._whole(text)
        elif is_wary and name and (PASSWORD.fullmatch(text) or text in self._known):
            return self._secret(text)
        text = NAMED_VALUE.sub(lambda found: found[1] + self._unless_harmless(found[2]), text)
        text = re.sub(r"(?<=Bearer )\S{16,}", lambda found: self._like(found[0]), text)
        text = TOKEN.sub(lambda found: self._token(found[0], is_wary), text)
        if not is_wary:
            return text
        text = EMAIL.sub(lambda found: f"{self._like('a' * max(len(found[0]) - 12, 4))}@example.com", text)
        return TWO_WORDS.sub(self._unless_no_name, PHONE.sub(lambda found: self._like(found[0]), text))

    def _whole(self, text: str) -> str:
        """Of JSON, only the values."""
        if not re.match(r'\s*[\[{"]', text):
            return self._secret(text)
        scalars = r'"(?:[^"\\]|\\.)*"(\s*:)?|(?<=[1-9])\d{3,}'
        return re.sub(scalars, lambda found: found[0] if found[1] else self._secret(found[0]), text)

    def _token(self, token: str, is_wary: bool) -> str:
        may_be = token in self._known or RANDOM.search(token)
        return self._secret(token) if SECRET_TEXT.search(token) or (is_wary and may_be) else token

    def _unless_harmless(self, text: str) -> str:
        return text if HARMLESS.fullmatch(text) else self._secret(text)

    def _unless_no_name(self, found: re.Match[str]) -> str:
        first, last = known_names()
        is_name = found[1].casefold() in first and (found[2].casefold() in last or len(found.string) > len(found[0]))
        return self._like(found[0].lower()).title() if is_name else found[0]

    def _secret(self, text: str) -> str:
        start = len(text) - len(text.lstrip("\\\"'"))
        end = found.end() if (found := START.match(text, start)) else start
        made = self._like(text[end:])
        if text[:end].endswith("://"):  # a made-up host might be somebody's
            made = re.sub(r"^((?:[^/@]*@)?)[\w.-]+(:\d+)?", r"\1example.com", made)
        return text[:end] + made

    def _like(self, text: str) -> str:
        """Each run of letters and digits becomes as long a one, of the same alphabets. Escapes stay."""

        def run(found: re.Match[str]) -> str:
            if found[0].startswith("\\"):
                return "x" * len(found[0]) if found[0][1] == "u" else found[0]
            is_hexadecimal = (
                len(found[0]) > 3 and re.fullmatch(r"[\da-f]*\d[\da-f]*", found[0]) and not found[0].isdigit()
            )
            tests = (
                (str.isdigit, string.digits),
                (str.isupper, string.ascii_uppercase),
                (str.islower, string.ascii_lowercase),
            )
            alphabet = "".join(letters for test, letters in tests if any(map(test, found[0]))) or string.ascii_lowercase
            return "".join(self._random.choices("0123456789abcdef" if is_hexadecimal else alphabet, k=len(found[0])))

        return re.sub(r'\\u[\da-fA-F]{4}|\\["\\/nrt]|[^\W_]+', run, text)
