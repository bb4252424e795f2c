"""Which thing a column's text names, judged by its words and by its name: products, works, jobs, files and the like."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import gazetteer, grammar
from tablekin.columns.fakers.choices import Choice
from tablekin.columns.fakers.column import FakedColumn, words_of
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.nouns import (
    NAMING,
    NumberedNouns,
    fit_numbered_nouns,
    has_room_for_number,
    noun_of,
    row_noun,
)
from tablekin.columns.fakers.phrases import MOST_DRAWS, Passages, Phrases
from tablekin.columns.fakers.pools import known_names
from tablekin.columns.fakers.prose import Prose, fit_prose, is_title
from tablekin.columns.fakers.recognition import PICTURE
from tablekin.columns.fakers.standin import StandIn, Written
from tablekin.columns.fakers.strings import join
from tablekin.columns.fakers.wording import fit_wording
from tablekin.privacy import ExampleStatistics
from tablekin.tables.name_words import singular

JOBS = set(
    words_of("""
        manager representative rep engineer director assistant analyst owner agent president officer specialist
        coordinator associate administrator supervisor developer technician consultant clerk staff executive vp
    """)
)
ANY_GOODS = set(words_of("accessory product good item other essential gift arrival seller offer misc general unknown"))
SENTENCE = r"(\S+\s+){4}.*"
TERSE = r"(?=(\S+ ){2}).* [a-z]{2}.*"  # three words or more, not all capitalised
ENDING = re.compile(r"(\S.*?) ((?:[A-Z][a-z]+ )?[A-Z][a-z]+\.?)\s*")
MOST_ENDINGS, ENDING_SHARE = 4, 0.05
LEGAL_FORMS = {"inc", "co", "corp", "ltd", "limited", "company", "corporation", "group"}
FUNCTION_WORDS = set(words_of("a an and at by de der du for from in la of on or the to with"))
LINE_SHARE = 0.08  # of the real names, for a line of products to be made
ORGANISATION_SHARE = 0.25  # of the names say that they are an organisation's; many others do not say it
LONGEST_PASSAGE = 1500
FILE = r"(?P<folder>[^:]*[/\\])?(?P<stem>[^/\\@:]+)\.(?P<ending>[A-Za-z]{2,4}\d?)"
KNOWN_ENDINGS = re.compile(
    r"(?i)pdf|docx?|xlsx?|pptx?|od[ts]|rtf|txt|md|csv|eml|msg|zip|jpe?g|png|gif|heic|tiff?|mp[34]"
)
FEWEST_STEM_WORDS = 10  # with fewer, a file's name is a pattern such as `scan_0012`
ROOM_FOR_FILES = 40
MEASURE = r"(?=.{1,40}$)(?!.*[A-Z][a-z]+ [A-Z][a-z])\d{1,4}(?:[a-zA-Z .,/-]+\d{1,4})* [a-zA-Z .,/-]*[a-z][a-zA-Z .,/-]*"
PACK = r".*\d ?(k?g|[mc]?l|oz|lbs?) [a-z].*"
USUAL_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 18, 20, 24, 30, 36, 48, 50, 75, 100, 150, 200, 250, 330, 500, 750, 1000)
MOST_NOTATIONS = 8
DESCRIPTIONS = {"work": "synopsis", "ticket": "note", "headline": "summary"} | dict.fromkeys(
    ("product", "brand"), "description"
)
DEALINGS = set(
    words_of("""
        account appointment call case client contact customer delivery invoice lead mail memo message order payment
        request sale shipment supplier ticket transaction
    """)
)
NO_NAME = r".*\d\W*|[a-z]+(_[a-z]+)+"  # what is numbered, or a program's constant
SERIES = re.compile(r"([A-Z]\D{2,})[ -]\d{1,3}")  # as `Apollo 13` is one of
FEWEST_SERIES = 3
SORTED = ("landmark", "dish", "pet", "food")
INSTITUTIONS = ("school", "hospital", "hotel", "airport", "airline", "bank", "charity", "restaurant")
ORGANISATIONS = (*INSTITUTIONS, "association", "authority", "company")
SORTS = set(
    words_of("type kind status state category class genre group level tier reason method mode role stage unit species")
)
LONGEST_TERM = 12  # words
FEWEST_TERMS, FEWEST_NAMES, MOST_WORDS = 30, 20, 200


def fit_things(column: FakedColumn) -> Phrases | None:
    thing = thing_of(column) if _is_english(column) else None
    if thing is None:
        return None
    template = (_lines(column) if thing == "product" else None) or f"<{thing}>"
    if thing == "landmark":
        template += " " + noun_of(column).split()[-1].title()
    phrases = phrases_of(column, template, is_product=thing == "product")
    if column.max_length and pc.min(pc.utf8_length(phrases.vocabulary)).as_py() > column.max_length:
        return None
    return phrases if thing in ("product", "job") else _enough(phrases, column, column.real.distinct)


def _enough(phrases: Phrases, column: FakedColumn, needed: int) -> Phrases:
    """Where they must differ and would run out, a coined word before them reads better than a number after them."""
    is_short = column.unique and len(phrases.vocabulary) < needed
    return phrases_of(column, f"{{|<coined> |<coined> }}{phrases.template}") if is_short else phrases


def fit_any_text(column: FakedColumn) -> NumberedNouns | Phrases | Passages | Prose:
    """For words about who knows what. Random words are left for long text that English sentences would not suit."""
    is_long = column.texts.mostly(lambda text: re.fullmatch(SENTENCE, text, re.DOTALL) and not is_title(text), 0.5)
    if not has_room_for_number(column) or not column.texts.mostly(r".*[A-Za-z]{2}.*", 0.5):
        return fit_prose(column)
    is_long = is_long or column.texts.mostly(r"(\S+ )+[a-z]{3,}[.!?]", 0.5)
    is_name = column.words[-1:] in (["name"], ["title"])
    if not is_long or (is_name and column.texts.mostly(lambda text: len(text.split()) <= LONGEST_TERM, 0.5)):
        return fit_any_name(column)
    return (_passages(column, "entry") if _is_english(column) else None) or fit_prose(column)


def fit_any_name(column: FakedColumn) -> NumberedNouns | Phrases:
    """By their look, titles or proper names. A few labels, sorts of things and serials get numbered nouns."""
    texts, is_sort = column.texts, singular(noun_of(column).split()[-1]) in map(singular, SORTS)
    is_few = len(texts) < FEWEST_NAMES and NAMING.isdisjoint(column.words)
    series = texts.map(SERIES.fullmatch)
    if not (is_sort or is_few) and 2 * len(series) > len(texts) and series.distinct(itemgetter(1)) >= FEWEST_SERIES:
        return phrases_of(column, "<coined> <sequel>", before_number="-")
    if is_sort or is_few or texts.mostly(NO_NAME, 0.5) or not texts.mostly(r".*[a-zß-ž]{2}.*|[A-Z ]{6,}", 0.6):
        return fit_numbered_nouns(column)
    if texts.mostly(r"\S+") or not _is_english(column):
        return phrases_of(column, "<coined>", before_number="-")
    if texts.mostly(lambda text: noun_of(column).split()[-1] in words_of(text), 0.5):
        return phrases_of(column, "{<place>|<last>|<coined>} " + noun_of(column).split()[-1].title())
    if len(sorts := texts.map(partial(_said, ORGANISATIONS))) >= ORGANISATION_SHARE * len(texts):
        usual = [f"<{sort}>" for sort, alike in sorts.layouts(str).items() if 4 * len(alike) >= len(sorts)]
        return _enough(phrases_of(column, one_of(usual or ["<company>"])), column, column.real.distinct)
    if texts.mostly(lambda text: FUNCTION_WORDS.intersection(text.lower().split()), 0.2):
        return phrases_of(column, "<work>")
    return phrases_of(column, "<coined>" if texts.mostly(r"\S+", 0.6) else "{<coined> <motif>|<quality> <motif>}")


def fit_trade_names(column: FakedColumn, is_vague: bool) -> Phrases | None:
    """For names that often end in the column's own noun, and for vague ones that mostly end alike, as in `Brewery`."""
    names = column.texts.where(lambda text: is_title(text) and not may_be_personal(text))
    splits = names.map(ENDING.fullmatch).where(lambda found: found[1].split()[-1] not in FUNCTION_WORDS)
    endings = splits.map(lambda found: found[2])
    least, persons = ENDING_SHARE * len(column.texts), frozenset.union(*known_names())
    kept: dict[str, int] = {}
    for last, alike in list(endings.frequent(lambda ending: ending.split()[-1]).items())[:MOST_ENDINGS]:
        whole = (
            each
            for each, same in alike.frequent(str).items()
            if 2 * len(same) > len(alike) and same.has_enough_values()
        )
        words = set(words_of(ending := next(whole, last))) - LEGAL_FORMS
        if words and words.isdisjoint(persons) and len(alike) >= least and alike.has_enough_values():
            kept[ending] = len(alike)
    is_own_noun = any(singular(word) in column.subject for ending in kept for word in words_of(ending))
    is_usual = is_vague and sum(kept.values()) >= len(column.texts) / 2
    if not _is_english(column) or not kept or not (is_own_noun or is_usual):
        return None
    comma = "," * splits.mostly(lambda found: found[1].endswith(","), 0.5)  # `Paris, France`
    return phrases_of(column, f"{{<place>|<last>}}{comma} {one_of(list(kept))}")


def fit_cities(column: FakedColumn) -> Phrases | None:
    """For real cities under a name such as `origin`: others, of their country if they share one."""
    known = column.texts.map(lambda text: {each.country for each in gazetteer.cities_named(text)} or None)
    if not known.has_enough_subjects() or len(known) < 0.6 * len(column.texts):
        return None
    homes = [code for code, alike in known.flat_map(set).frequent(str).items() if len(alike) >= 0.8 * len(known)]
    world = (each.cities[0] for each in gazetteer.countries().values() if len(each.cities) > 2)
    cities = [city.names[0] for city in (gazetteer.countries()[homes[0]].cities if homes else world)]
    return phrases_of(column, one_of(cities + ["<place>"] * (len(cities) < column.variety + column.invented)))


def phrases_of(column: FakedColumn, template: str, **fields: Any) -> Phrases:
    return Phrases(template=template, draws=_draws(column), **fit_wording(column) | fields)


def products_of(category: str) -> str | None:
    """A template: the line that the category names, or else its own noun, as in `Oakgate Brake 300` for `Brakes`."""
    if line := _line_of(category, "words"):
        return f"<{line}>"
    *others, last = words_of(category) or [""]
    if singular(last) != last and singular(last) not in ANY_GOODS and len(others) < 3:
        return "{<brand>|<grade>} " + " ".join([*others, singular(last)]).title() + " <series>"
    if not others and len(last) > 2 and singular(last) not in ANY_GOODS:
        return "{<brand>|<grade>} " + last.title() + " {Set|Kit|Pack} <series>"
    return (line := _line_of(category, "words", "items")) and f"<{line}>"


def pack_of(category: str) -> str | None:
    """A template of the packages that such goods are sold in."""
    return grammar.section("lines").get(_line_of(category, "words", "items") or "", {}).get("pack")


def with_brands(names: pa.Array, brands: pa.Array) -> pa.Array:
    """Each name begins with its row's brand, and no longer with one of its own."""
    made = "|".join(grammar.phrases("<brand>").to_pylist())
    return pc.coalesce(join(brands, " ", pc.replace_substring_regex(names, f"^(?i:{made}) ", "")), names)


def _line_of(text: str, *lists: str) -> str | None:
    """By the text's last telling word."""
    return next(filter(None, (_lines_by_word(*lists).get(singular(word)) for word in reversed(words_of(text)))), None)


@cache
def _lines_by_word(*lists: str) -> dict[str, str]:
    lines = reversed(grammar.section("lines").items())
    return {word: name for name, line in lines for each in lists for word in line.get(each, "").split()}


def fit_passages(column: FakedColumn) -> Passages | None:
    """For notes, reviews and descriptions."""
    words = {singular(word) for word in column.words}
    if words <= {"text", "body", "content"}:
        words |= {singular(word) for word in words_of(column.table)}
    kind = next((name for name, each in grammar.section("passages").items() if words & {*each["words"].split()}), None)
    is_terse = kind in ("note", "review") and column.texts.mostly(TERSE, 0.5)
    if not kind or not _is_english(column) or not (is_terse or column.texts.mostly(SENTENCE, 0.5)):
        return None
    subject = _subject(words_of(column.table)) or ("product" if "product" in column.table.lower() else "")
    is_about_thing = words == {"note"} and subject in ("product", "work", "headline")
    if is_about_thing or (kind == "description" and "product" not in words):
        kind = DESCRIPTIONS.get(subject, "entry")
    elif kind == "note" and DEALINGS.isdisjoint([*words, *map(singular, words_of(column.table))]):
        kind = "entry"
    if column.words[-1:] == ["notes"] and column.table.lower().rstrip("s").endswith(("employee", "author", "speaker")):
        kind = "biography"
    return _passages(column, kind)


def _passages(column: FakedColumn, kind: str) -> Passages | None:
    lengths = Lengths.fit(column.real.numbers(pc.utf8_length), default=20)
    if lengths.quantiles[len(lengths.quantiles) // 2] > LONGEST_PASSAGE:
        return None
    row, noun = row_noun(column), noun_of(column)
    row = "record" if noun.endswith(f" {row}") else row
    templates = grammar.section("passages")[kind]["templates"]
    filled = [each.replace("$row", row).replace("$noun", "description" if noun == row else noun) for each in templates]
    return Passages(templates=filled, lengths=lengths, **fit_wording(column))


def fit_files(column: FakedColumn) -> Written | None:
    """For the names of files that are made of words, with the real ones' common endings."""
    files = column.texts.map(re.compile(FILE).fullmatch)
    stems = files.flat_map(lambda file: re.findall(r"(?i)[a-z]*[g-z][a-z]{2,}", file["stem"]))
    if len(files) < 0.6 * len(column.texts) or stems.distinct(str.lower) < min(FEWEST_STEM_WORDS, len(files)):
        return None
    known = files.where(lambda file: KNOWN_ENDINGS.fullmatch(file["ending"]))  # which is a format, however few have it
    by_ending = files.frequent(itemgetter("ending")) or known.layouts(itemgetter("ending"))
    endings = {each: len(alike) for each, alike in by_ending.items()}
    if (column.max_length or ROOM_FOR_FILES) < ROOM_FOR_FILES or sum(endings.values()) < len(files) / 2:
        return None
    if not endings or len(known) < len(files) / 2:
        return None
    folder = files.constant(lambda file: file["folder"] or "")
    if folder is None or may_be_personal(folder) or 2 * len(folder) > (column.max_length or 2 * len(folder)):
        folder = files.commonest(lambda file: re.sub(r"([^/\\]+([/\\]))+", r"files\2", file["folder"] or ""), "")
    stem = replace(
        column.part("stem"), max_length=column.max_length and column.max_length - len(folder) - len(".jpeg2")
    )
    names = phrases_of(
        stem, "<picture>" if column.texts.mostly(PICTURE, 0.5) else "<file>", before_number="-", case="lower"
    )
    ending = Choice(labels=list(endings), shares=[float(f"{count / len(files):.2g}") for count in endings.values()])
    return Written(pieces=(folder, StandIn.of(stem, names), ".", StandIn.of(replace(column, unique=False), ending)))


def fit_terms(column: FakedColumn) -> Phrases | None:
    """For labels of several words: new ones from the words that enough subjects have first, last or in between."""
    terms = column.texts.where(lambda text: not may_be_personal(text)).map(
        lambda text: re.findall(r"[^\W_][\w'-]*", text)
    )
    terms = terms.where(lambda words: 1 < len(words) <= LONGEST_TERM)
    places = (slice(1), slice(1, -1), slice(-1, None))
    first, middle, last = (_common_words(terms.map(itemgetter(at)).flat_map(set)) for at in places)
    if len(terms) < len(column.texts) / 2 or min(len(first), len(last)) < 2:
        return None
    if len(first) * (len(middle) + 1) * len(last) < max(column.invented, FEWEST_TERMS):
        return None
    has_pairs = terms.mostly(lambda words: len(words) == 2, 0.2) or not middle
    between = one_of([""] * has_pairs + [one_of(middle) + " "] * bool(middle))
    phrases = phrases_of(column, f"{one_of(first)} {between}{one_of(last)}")
    return _enough(phrases, column, column.real.distinct + column.invented)


def fit_measures(column: FakedColumn) -> Phrases | None:
    """For numbers with their units, such as `24 - 12 oz bottles`, in the notations that enough subjects share."""
    if not column.texts.mostly(MEASURE, 0.6):
        return None
    splits = column.texts.where(lambda text: re.fullmatch(MEASURE, text) and not may_be_personal(text))
    notations = splits.map(re.compile(r"(\d+)").split).frequent(lambda split: tuple(split[::2]))
    options = []
    for literals, alike in list(notations.items())[:MOST_NOTATIONS]:
        ranges = (alike.map(itemgetter(at)).numbers(int).whole_range() for at in range(1, 2 * len(literals) - 1, 2))
        numbers = [
            one_of([str(each) for each in USUAL_SIZES if low / 2 <= each <= 2 * high] or ["1"]) for low, high in ranges
        ]
        options += ["".join(map("".join, zip(literals, [*numbers, ""], strict=True)))] * alike.has_enough_values()
    return phrases_of(column, one_of(options), is_pack=holds_packs(column)) if options else None


def holds_packs(column: FakedColumn) -> bool:
    return column.texts.mostly(MEASURE, 0.6) and column.texts.mostly(PACK, 0.5)


def _common_words(words: ExampleStatistics[str]) -> list[str]:
    """A word of one label alone may be somebody's name."""
    unfit = known_names()[0] | FUNCTION_WORDS
    common = [word for word, labels in words.frequent(str).items() if len(labels) > 1]
    return sorted(word for word in common[:MOST_WORDS] if word.casefold() not in unfit and word[0].isalpha())


def one_of(options: list[str]) -> str:
    return "{" + "|".join(options) + "}"


def holds_jobs(column: FakedColumn) -> bool:
    return column.texts.mostly(lambda text: JOBS.intersection(words_of(text)), 0.6)


def thing_of(column: FakedColumn) -> str | None:
    if holds_jobs(column):
        return "job"
    words = [word for word in column.subject if word not in NAMING]
    if column.words == ["description"] and column.texts.mostly(r"(\S+\s+){0,6}\S*[^\s.]\s*"):
        words = words_of(column.table)
    if column.words[-1:] == ["subject"] and row_noun(column) != "subject":
        return "ticket"
    if _subject(words) in SORTED and not (NAMING.intersection(column.words) or column.unique):
        return None  # `beach`, `meal` and `pet` may say what sort it is
    named = _subject(words) or (_subject(words_of(column.table)) if column.words[-1:] == ["title"] else None)
    return named or next((each for each in INSTITUTIONS if column.texts.mostly(partial(_said, [each]), 0.5)), None)


def _said(things: Iterable[str], text: str) -> str | None:
    """Which of these a name says itself that it is, as that of a university does."""
    words = words_of(text) if 1 < len(text.split()) <= LONGEST_TERM else ()
    return next((thing for thing in things if not _telling_words(thing).isdisjoint(words)), None)


@cache
def _telling_words(thing: str) -> frozenset[str]:
    entry = grammar.section("things")[thing]
    return frozenset(f"{entry['words']} {entry.get('says', '')}".split())


def _subject(words: list[str]) -> str | None:
    """The thing that the last word stands for."""
    last = singular("".join(words[-1:]))
    return next((name for name, each in grammar.section("things").items() if last in each["words"].split()), None)


def _lines(column: FakedColumn) -> str | None:
    """A template of the lines that the real names point to, or else the table's name."""
    named = column.texts.map(lambda name: _line_of(name, "words", "items")).frequent(str)
    turns = {line: int(len(names) / (LINE_SHARE * len(column.texts))) for line, names in named.items()}
    options = [f"<{line}>" for line, count in turns.items() for _ in range(count)]
    return one_of(options) if options else (line := _line_of(column.table, "words", "items")) and f"<{line}>"


def _draws(column: FakedColumn) -> int:
    """Enough for as many different phrases as the column has, where the template gives them."""
    return min(max(10 ** len(str(column.real.rows)), grammar.DRAWS), MOST_DRAWS)


def _is_english(column: FakedColumn) -> bool:
    return column.locale.startswith("en")
