"""A name as its words, however they are joined."""

import re
import unicodedata

# An acronym, a word or a number. "teamIDwinner" is team, ID, winner; other scripts part at spaces and signs.
_WORD = re.compile(r"(?<=[a-z])ID(?=[a-z]{2})|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
_PLURAL_ENDINGS = (("ies", "y"), ("sses", "ss"), ("tuses", "tus"), ("xes", "x"), ("ches", "ch"), ("s", ""))
_IRREGULAR = {"people": "person", "children": "child", "movies": "movie", "analyses": "analysis"}


def singular(word: str) -> str:
    if word in _IRREGULAR or len(word) < 4 or word.endswith(("ss", "us", "is", "series", "species")):
        return _IRREGULAR.get(word, word)
    return next((word.removesuffix(old) + new for old, new in _PLURAL_ENDINGS if word.endswith(old)), word)


def split_words(name: str) -> tuple[str, ...]:
    """Lower-case words without accents."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.replace("ß", "ss").replace("ł", "l")))
    return tuple(word.lower() for word in _WORD.findall(unicodedata.normalize("NFC", bare)))


def quoted(name: str) -> str:
    """As a discovered rule spells it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else '"' + name.replace('"', '""') + '"'
