"""Character patterns whose texts match a regular expression, for a column whose usual stand-ins do not."""

import re
import string
from collections.abc import Iterator
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers.patterns import Pattern
from tablekin.columns.fakers.shapes import MAX_POSITIONS

TOKEN = re.compile(
    r"\(\?[a-z]+\)|\((?:\?P?<\w+>|\?[a-z]*:)?|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\[pP]\{\w+\}|\\x\w\w|\\.|"
    r"(?:[*+?]|\{\d+(?:,\d*)?\})\??|.",
    re.DOTALL,
)
QUANTIFIER = re.compile(r"([*+?]|\{(\d+)(,(\d*))?\})\??")
NO_CHARACTER = re.compile(r"[$^]|\\[AZzbB]|\(\?[a-z]+\)")
ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation + " ")
FEW_LETTERS = 6  # as in hexadecimal, which takes the digits too


def matching(regex: str, repeats: int) -> Pattern:
    """Of each choice the first. A character that may repeat does so about `repeats` times, and a group least often."""
    tokens = TOKEN.findall(regex if re.search(r"\$\)*$", regex) else f"(?:{regex}).*")
    return tuple(_sequence(iter(tokens), repeats))


def like_regex(pattern: str) -> str:
    wildcards = {"%": ".*", "_": "."}
    return "".join(wildcards.get(each) or re.escape(each[-1]) for each in re.findall(r"(?s)\\?.", pattern)) + "$"


def _sequence(tokens: Iterator[str], repeats: int) -> list[str]:
    """Up to the end of the group that it is in."""
    atoms: list[list[str]] = []
    for token in tokens:
        if token in ("|", ")"):
            if token == "|":
                _sequence(tokens, repeats)
            break
        if (quantifier := QUANTIFIER.fullmatch(token)) and atoms:
            least, most = _counts(quantifier, repeats)
            is_free = len(atoms[-1]) == 1 and len(atoms[-1][0]) > 1
            atoms[-1] *= min(max(least, min(repeats, most) * is_free), MAX_POSITIONS)
        elif not NO_CHARACTER.fullmatch(token):
            atoms.append(_sequence(tokens, repeats) if token[0] == "(" else [_position(token)])
    return [position for atom in atoms for position in atom][:MAX_POSITIONS]


def _counts(quantifier: re.Match[str], unlimited: int) -> tuple[int, int]:
    sign, least, comma, most = quantifier.groups()
    if least is None:
        return int(sign == "+"), 1 if sign == "?" else unlimited
    return int(least), int(most or unlimited) if comma else int(least)


@cache
def _position(token: str) -> str:
    """The letters or digits that one token matches, or else one character."""
    try:
        found = ["".join(_matches(token, alphabet)) for alphabet in ALPHABETS]
    except pa.ArrowInvalid:
        return token[-1]
    letters, digits = found[0] or found[1], found[2]
    return letters + digits * (len(letters) <= FEW_LETTERS) or found[3][:1] or token[-1]


def _matches(token: str, alphabet: str) -> list[str]:
    characters = pa.array(list(alphabet))
    return characters.filter(pc.match_substring_regex(characters, f"^{token}$")).to_pylist()
