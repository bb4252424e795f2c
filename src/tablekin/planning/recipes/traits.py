"""Finds the columns that tell a row's sex, title, country, region, city and category, by their values and names.

Columns whose names share their further words, as `ship_city` and `ship_country` do, have one *role*.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, gazetteer
from tablekin.columns.fakers.column import PATH, name_words, shortens, words_of
from tablekin.columns.fakers.following import Trait
from tablekin.columns.fakers.following.persons import SEXES, TITLES, organisation_of
from tablekin.columns.fakers.personas import Entry
from tablekin.columns.fakers.recognition import NAMES, OWN_PERSON, WORDY, holds_countries
from tablekin.expressions import ColumnRef
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt, Path
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.name_words import singular

CATEGORIES: tuple[Trait, ...] = ("category", "subcategory")
LONGEST_PATH = 3
CODES = ("code", "abbr", "abbreviation", "iso")
MANY_REGIONS = 10
FEW_REGIONS = 0.15  # of the values; no list of regions is complete
SEX = re.compile(r"\b(sex|gender|geschlecht|sexe|sexo|sesso|geslacht)\b")
NATIONALITY = re.compile("(?i)nationality|citizenship|origin")
NO_PEOPLE = re.compile("lang|cuisine|food|style|subject|course")  # which may be `French` too
INDIVIDUAL = r"(?i)(natural |private )?(individual|person|personal|private)s?"
FLAGS = (("true", "false"), ("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"))
REGION = re.compile(r"state|province|region|district|county|bundesland|canton|prefecture|estado|provincia")
POSTAL_CODE = re.compile(r"zip|post ?(al|code)|\b(plz|cep)\b|postleitzahl|pin ?code")
CATEGORY = re.compile(r"categor|product (line|type|group|family)|department|\baisle")
BRAND = re.compile(r"(.* )?brand( name)?")
CONTINENT = r"(?i)emea|apac|apj|latam|amer|na|(the )?americas|(north|south|latin) america|europe|asia.*|africa|oceania"
PLACE_TABLE = re.compile(
    r"address|cit(y|ies)|town|state|province|region|countr|location|place|geograph|^(store|office|branch|warehouse)e?s?$"
)
PLACES: tuple[Entry, ...] = ("city", "country", "street_address")
# The words of a name that say which detail it is, and not whose.
DETAILS = re.compile(
    "|".join([*(NAMES[each] for each in PLACES), REGION.pattern, POSTAL_CODE.pattern, SEX.pattern])
    + "|phone|telefon|^(tel|fax|mobile|cell|post|code|line|name|number|no|id|iso|abbr|st)$"
    + "|^(place|title|courtesy|salutation|prefix|honorific|is|male|female)$"
    + "|^(geo|gps|coordinates?|deg|lat|latitude|lon|lng|long|longitude)$"
)
AXES: dict[Trait, tuple[str, int]] = {"latitude": ("lat|latitude", 90), "longitude": ("lon|lng|long|longitude", 180)}
NO_ROLE = OWN_PERSON - {"billing", "work"}


class TraitColumn(NamedTuple):
    """A column of the table or of an ancestor that tells a trait."""

    role: str
    trait: Trait
    ref: ColumnRef
    column: FakedColumn


def find_traits(excerpt: Excerpt) -> tuple[dict[str, dict[Trait, TraitColumn]], list[TraitColumn]]:
    """By role; and the table's columns that spell a country or a region once more.

    Of two columns for one trait, the nearer one counts, unless it is the key to a table of countries. Then the better
    known one does, and then a name before a code.
    """
    found = [each for path in _paths(excerpt) for each in _trait_columns(excerpt, path)]
    named = {each.ref.path[0].columns[0] for each in found if each.trait == "country" and len(each.ref.path) == 1}
    found = [each for each in found if each.ref.path or each.ref.column not in named]
    found.sort(key=lambda each: each.column.texts.mostly(".{1,3}"))
    found.sort(key=lambda each: (len(each.ref.path), each.trait == "region" and not _has_regions(each.column, 0.5)))
    roles: dict[str, dict[Trait, TraitColumn]] = {}
    for each in found:
        roles.setdefault(each.role, {}).setdefault(each.trait, each)
    for role, spot in _spots(excerpt).items():
        roles.setdefault(role, {}).update(spot)
    for traits in (each for each in roles.values() if "region" in each):
        column = traits["region"].column  # which may be the state of an order, or "North"
        is_beside_city = "city" in traits and len(column.texts) >= MANY_REGIONS and "county" not in column.words
        if not (is_beside_city or _has_regions(column, FEW_REGIONS)):
            del traits["region"]
    others = [each for each in found if not each.ref.path and roles[each.role].get(each.trait, each) is not each]
    return roles, list(filter(_is_twin, others))


def _is_twin(other: TraitColumn) -> bool:
    is_code = other.ref.column.lower().endswith(CODES)
    return other.trait == "country" or (other.trait == "region" and (is_code or _has_regions(other.column, 0.5)))


def _spots(excerpt: Excerpt) -> dict[str, dict[Trait, TraitColumn]]:
    """By role, the row's latitude and longitude, if it has both in degrees."""
    found: dict[str, dict[Trait, TraitColumn]] = {}
    for trait, (words, most) in AXES.items():
        for ref in _numbers_named(excerpt, words):
            if pc.max(pc.abs(excerpt.values(ref).cast(pa.float64(), safe=False))).as_py() <= most:
                role = role_of(excerpt.table, ref.column)
                found.setdefault(role, {})[trait] = TraitColumn(role, trait, ref, excerpt.faked(ref))
    return {role: spot for role, spot in found.items() if len(spot) == len(AXES)}


def number_named(excerpt: Excerpt, words: str) -> ColumnRef | None:
    """The row's last number with one of these words in its name, such as the top of a range."""
    return next(_numbers_named(excerpt, words), None)


def _numbers_named(excerpt: Excerpt, words: str) -> Iterator[ColumnRef]:
    columns = excerpt.schema.tables[excerpt.table].columns
    refs = (ColumnRef(column=name) for name, kind in reversed(columns.items()) if kind == Kind.NUMERICAL)
    named = (ref for ref in refs if any(re.fullmatch(words, word) for word in name_words(ref.column)))
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    filled = (ref for ref in named if excerpt.values(ref).null_count < len(excerpt.values(ref)))
    return (ref for ref in filled if any(test(excerpt.values(ref).type) for test in tests))


def find_brand(excerpt: Excerpt, product: ColumnRef) -> ColumnRef | None:
    """In the row, or in a table of brands."""
    keys = [key for key in excerpt.schema.tables[excerpt.table].foreign_keys if "brand" in key.parent.lower()]
    for ref in (ref for path in [*((key,) for key in keys), ()] for ref in excerpt.columns(path) if ref != product):
        is_name = is_text(excerpt.values(ref).type) and excerpt.kind(ref) != Kind.ID
        if is_name and BRAND.fullmatch(" ".join(excerpt.faked(ref).subject)):
            return ref
    return None


def role_of(table: str, name: str) -> str:
    """`ship` for `ship_city`, and for the `city` in a document's `ship`."""
    own = NO_ROLE | {singular(word) for word in words_of(table)}
    words = name_words(re.sub("(?i)birth", " birth ", name.replace(PATH, " ")))
    return " ".join(word for word in words if not (word in own or shortens(word, table) or DETAILS.search(word)))


def sexes_of(column: FakedColumn) -> tuple[str, str] | None:
    """How the column writes male and female, if it does."""
    is_named, texts = SEX.search(" ".join(column.words)), column.texts.map(gazetteer.plain)
    if column.words[-1:] in (["male"], ["female"]):
        flags = (pair for pair in FLAGS if column.type == pa.bool_() or texts.mostly("|".join(pair)))
        if flag := next(flags, None):
            return flag if column.words[-1] == "male" else (flag[1], flag[0])
    for male, female in SEXES:
        has_both = all(texts.mostly(re.escape(gazetteer.plain(each)), 0) for each in (male, female))
        if has_both and (is_named or (texts.distinct(str) <= 3 and (len(male) > 1 or (male, female) == SEXES[0]))):
            return (male, female) if male != "1" or not texts.mostly("0", 0) or len(texts) > 2 else None
    alone = ((male, female) for male, female in SEXES[:2] if texts.mostly(f"{male}|{female}", 0.5))
    return next(alone, None) if is_named else None


def _paths(excerpt: Excerpt) -> list[Path]:
    """To the table itself, to the places that it refers to, and to its categories."""
    paths: list[Path] = [()]
    for path in paths:
        table = path[-1].parent if path else excerpt.table
        for key in excerpt.schema.tables[table].foreign_keys if len(path) < LONGEST_PATH else ():
            name = " ".join(words_of(key.parent.rpartition(".")[2]))
            is_wanted = PLACE_TABLE.search(name) or SEX.search(name) or (CATEGORY.search(name) and not path)
            paths += [(*path, key)] if is_wanted and key.parent != table else []
    return paths


def _trait_columns(excerpt: Excerpt, path: Path) -> Iterator[TraitColumn]:
    for ref in excerpt.columns(path):
        name, kind = " ".join(name_words(ref.column)), excerpt.kind(ref)
        is_flag = kind.is_nominal and (SEX.search(name) or name.endswith("male"))
        if (is_flag or is_text(excerpt.values(ref).type)) and (trait := _trait(column := excerpt.faked(ref), kind)):
            named = [path[0].columns[-1]] if path else [ref.column]
            named = [NATIONALITY.sub("", each) for each in named] if trait == "nationality" else named
            role = "" if trait in (*CATEGORIES, "continent", "party") else role_of(excerpt.table, " ".join(named))
            yield TraitColumn(role, trait, ref, column)


def _trait(column: FakedColumn, kind: Kind) -> Trait | None:
    name = " ".join(column.subject)
    if kind.is_nominal and len(column.texts) <= 20:
        if sexes_of(column):
            return "sex"
        if column.texts.mostly(lambda text: gazetteer.plain(text) in TITLES, 0.6):
            return "title"
        if column.texts.mostly(INDIVIDUAL, 0) and column.texts.mostly(organisation_of, 0):
            return "party"
    is_code = REGION.search(name) and name.endswith(CODES) and not re.search(NAMES["country"], name)
    if is_code and is_text(column.type) and column.texts.mostly(r"\w{1,3} *"):
        return "region"
    if not is_text(column.type) or not column.texts.mostly(r"(?!.*(://|@))\D{1,60}", 0.8):
        return None
    if kind.is_nominal and column.texts.mostly(CONTINENT, 0.6):
        return "continent"
    if re.search(NAMES["city"], name) and not name.endswith(("code", "id")) and column.texts.mostly(WORDY, 0.6):
        return "city"
    if (kind != Kind.PII or re.search(NAMES["country"], name)) and holds_countries(column):
        return "country"
    if kind.is_nominal and not NO_PEOPLE.search(name) and column.texts.mostly(gazetteer.country_of_people, 0.6):
        return "nationality"
    if REGION.search(" ".join(column.subject[-2:])) or (column.words[-1:] == ["st"] and _has_regions(column, 0.5)):
        return "region"
    if not CATEGORY.search(name) or "description" in name:
        return None
    return "subcategory" if "sub" in name else "category"


def _has_regions(column: FakedColumn, share: float) -> bool:
    return column.texts.mostly(lambda text: len(text) > 1 and gazetteer.countries_with_region(text), share)
