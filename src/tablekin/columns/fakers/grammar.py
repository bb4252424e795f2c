"""Phrases from templates: random derivations of a small context-free grammar, gathered once for each template.

In a template, `{a|b}` is one of its options, and `<name>` is the template of that name in `data/phrases.toml`.
`<name_0>` to `<name_2>` are its tiers. `<first>` and `<last>` are a person's names.
"""

import random
import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import pyarrow as pa

from tablekin.columns.fakers import pools
from tablekin.columns.fakers.folding import distinct
from tablekin.columns.fakers.strings import TEXT

DRAWS = 2000
BAR = "¦"  # in a template, a `|` that parts no options
INNERMOST = re.compile(r"\{([^{}]*)\}")
TWICE = re.compile(r"\b([A-Z][A-Za-z]{2,}) (?:\w+ )?\1\b")  # `Gold and Gold`
REFERENCE = re.compile(r"<(\w+)>")


@cache
def section(name: str) -> dict[str, Any]:
    """Of `data/phrases.toml`."""
    return _read("phrases.toml")[name]


def local_template(country: str, locale: str, what: str) -> str:
    """For a `street`, a `unit`, a `company` or a `town`."""
    sections = _read("localities.toml")
    return next(sections[key][what] for key in (country, locale[:2], "en") if what in sections.get(key, ()))


@lru_cache(maxsize=256)
def phrases(template: str, locale: str = pools.FALLBACK_LOCALE, draws: int = DRAWS) -> pa.Array:
    """The different results of so many draws. The locale is that of the people's names in them."""
    rng = random.Random(0)

    def named(found: re.Match[str]) -> str:
        return expanded(rng.choice(_options(found[1], locale)))

    def expanded(text: str) -> str:
        while "{" in text:
            text, count = INNERMOST.subn(lambda found: rng.choice(found[1].split("|")), text)
            if not count:
                break
        return REFERENCE.sub(named, text) if "<" in text else text

    drawn = sorted({expanded(template).replace(BAR, "|") for _ in range(draws)})
    return distinct(pa.array([text for text in drawn if not TWICE.search(text)] or drawn, TEXT))


def in_tier(template: str, tier: str) -> str:
    """With only the cheap, the middling or the dear of all that has tiers."""
    tiered = {name for name, entry in (section("lines") | section("things")).items() if "tiers" in entry}
    return REFERENCE.sub(lambda found: f"<{found[1]}_{tier}>" if found[1] in tiered else found[0], template)


@cache
def _options(name: str, locale: str) -> list[str]:
    if name in ("first", "last"):
        sexes = ("male", "female") if name == "first" else ("male",)
        return [each for sex in sexes for each in pools.names(locale, f"{name}_name_{sex}")[0].to_pylist()]
    if name in section("words"):
        return ["{" + section("words")[name] + "}"]
    name, _, tier = name.partition("_")
    entry = (section("lines") | section("things"))[name]
    return [entry["tiers"][int(tier)]] if tier else [entry["template"]] if "template" in entry else entry["tiers"]


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "data" / name).read_text("utf-8"))
