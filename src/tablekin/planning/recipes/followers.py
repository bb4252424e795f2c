"""Chooses and fits the maker that follows the row, for each column of a person or a place."""

import re
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, gazetteer, pools, things
from tablekin.columns.fakers.column import name_words
from tablekin.columns.fakers.following import SPOT, AnyFollower, Trait
from tablekin.columns.fakers.following.calls import Phone
from tablekin.columns.fakers.following.persons import Courtesy, Localized, Sexes, organisation_of
from tablekin.columns.fakers.following.places import Continent, Nation, PostalCode, Region, Town
from tablekin.columns.fakers.person_names import are_names
from tablekin.columns.fakers.personas import Detail, owner_of
from tablekin.columns.fakers.phones import ANY_PHONE, PLAINLY_PHONE, Layout, is_named_as_phone, layout_of
from tablekin.columns.fakers.phrases import code_letters
from tablekin.columns.fakers.recognition import MANY, NAMES, WHOLE_ADDRESS, person_role
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.columns.fakers.wording import fit_wording
from tablekin.expressions import ColumnRef
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.planning.recipes.recipe import Recipe
from tablekin.planning.recipes.traits import (
    CATEGORIES,
    POSTAL_CODE,
    TraitColumn,
    find_brand,
    find_traits,
    number_named,
    role_of,
    sexes_of,
)
from tablekin.privacy import ExampleStatistics
from tablekin.storage.value_formats.texts import is_text

PLACE: tuple[Trait, ...] = ("country", "region", "city")
PARTS_OF_NAME: tuple[Detail, ...] = ("first_name", "last_name", "user_name")
NOT_LATIN = r".*[\u0370-\u1dff\u2e80-\ud7ff].*"
SOME_KNOWN, ONE_COUNTRY = 0.3, 0.7  # of the cities or regions, and of those
MANY_KNOWN = 8  # which tell their country among any number of small towns
KEPT_CHARACTERS, FREE_CHARACTERS = 3, 2  # of a postal code: at most, and at least
MOST_LAYOUTS = 12
PRICE, TOTAL, QUANTITY, PAY = "price|msrp", "sales|revenue|amount|total", "quantity|qty", "salary|wage|pay"
SUPERIOR = re.compile("(?i)manager|mgr|report|supervisor|superior|boss|head|lead|parent")
INTERNATIONAL = r"(tel:)?(\+|00).*|[1-9]\d{0,2}[ .-](\D*\d){10,}"
STREETS = {
    "DE": r"stra(ß|ss)e|\wstr\.|\wallee|\wdamm|platz|gasse",
    "FR": r"\brue|\bchemin|\bimpasse|\ballée",
    "ES": r"\bcalle|\bpaseo|\bcamino de",
    "BR": r"\brua|\btravessa|\bpraça",
    "IT": r"^via|\bviale|\bpiazza|\bcorso",
    "NL": r"straat|laan|gracht",
    "PL": r"\bul\.|\bulica",
    "SE": r"gatan|vägen",
}
BETWEEN = "\x1f"

Traits = dict[Trait, TraitColumn]


class FollowerFitter:
    """The fitting in one table."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, (self.roles, twins) = excerpt, find_traits(excerpt)
        self._twins = {each.ref: each for each in twins}
        self.own = {each.ref: each for traits in self.roles.values() for each in traits.values() if not each.ref.path}
        self.locale = pools.known_locale(excerpt.locale)

    def place(self, role: str) -> Traits:
        """The role's own place, or else the row's."""
        places = (
            {t: each[t] for t in (*PLACE, *SPOT) if t in each}
            for each in (self.roles.get(role, {}), self.roles.get("", {}), *self.roles.values())
        )
        return next(filter(None, places), {})

    def fit(self, ref: ColumnRef) -> Recipe | None:
        recipe = self._fit(ref)
        return recipe and recipe.model_copy(update={"is_ascii": self._is_ascii})

    def _fit(self, ref: ColumnRef) -> Recipe | None:
        if ref in self.own and self.own[ref].trait not in CATEGORIES:
            return self._of_trait(self.own[ref])
        if twin := self._twins.get(ref):
            return self._of_trait(twin)
        kind, type = self.excerpt.kind(ref), self.excerpt.values(ref).type
        if kind == Kind.CATEGORICAL and is_text(type) and things.holds_jobs(self.excerpt.faked(ref)):
            return self._of_thing(ref, "job")
        if kind.is_learned or not (is_text(type) or (kind == Kind.PII and pa.types.is_integer(type))):
            return None
        column = self.excerpt.faked(ref).without_blanks
        place, name = self.place(role_of(self.excerpt.table, ref.column)), " ".join(column.words)
        if column.texts.mostly(ANY_PHONE if is_named_as_phone(column) else PLAINLY_PHONE, 0.8):
            return _recipe(self._phone(ref, column, place), place) if place else None
        if kind == Kind.PII and POSTAL_CODE.search(name):
            return _recipe(self._postal_code(ref, column, place), place) if place else None
        if not is_text(type):
            return None
        is_street = re.search(NAMES["street_address"], name) and not re.search(NAMES["email"], name)
        thing = things.thing_of(column) if kind != Kind.PII else None
        if thing in ("product", "job") or things.holds_packs(column):
            return self._of_thing(ref, thing)
        return self._localized(
            place if is_street else self.place(owner_of(person_role(column))), column, bool(is_street)
        )

    def _of_thing(self, ref: ColumnRef, thing: str | None) -> Recipe | None:
        """A product's name or its package, or a job's title."""
        localized, numbers = Localized(locale=self.locale), partial(number_named, self.excerpt)
        traits = {trait: each.ref for trait, each in _only(self.roles.get("", {}), *CATEGORIES).items()}
        if thing == "job":
            keys = self.excerpt.schema.tables[self.excerpt.table].foreign_keys
            above = [key for key in keys if key.parent == self.excerpt.table and SUPERIOR.search(key.columns[0])]
            traits = {"rank": ColumnRef(column=above[0].parent_columns[0], path=above[:1])} if above else {}
        if thing != "product" and (amount := numbers(PAY if thing == "job" else PRICE)):
            real = self.excerpt.faked(amount, self.excerpt.values(amount).cast(pa.float64(), safe=False)).real
            thirds = real.numbers().quantiles((1 / 3, 2 / 3)).tolist()
            localized, traits = localized.model_copy(update={"borders": tuple(thirds)}), traits | {"price": amount}
        elif thing == "product":
            price, quantity = numbers(PRICE), numbers(QUANTITY)
            found: dict[Trait, ColumnRef | None] = {
                "brand": find_brand(self.excerpt, ref),
                "price": price or (quantity and numbers(TOTAL)),
                "quantity": None if price else quantity,
            }
            traits |= {trait: each for trait, each in found.items() if each}
        return Recipe(follower=localized, traits=traits) if traits else None

    def _of_trait(self, own: TraitColumn) -> Recipe | None:
        column, traits, place = own.column, self.roles[own.role], self.place(own.role)
        case, is_label = fit_wording(column)["case"], self.excerpt.kind(own.ref) == Kind.CATEGORICAL
        if own.trait == "sex" and is_label and is_text(column.type) and (sexes := sexes_of(column)):
            return Recipe(follower=Sexes(sexes=sexes, case=case))
        if own.trait == "title":
            stop = "." if column.texts.mostly(r".*\.", 0.5) else ""
            return _recipe(Courtesy(stop=stop, case=case, sexes=_sexes(traits)), _only(traits, "sex"))
        if own.ref in self._twins and own.trait == "country":
            return _recipe(Nation(letters=code_letters(column), case=case), _only(place, "country"))
        if own.trait == "country" and is_label and (spot := _only(traits, *SPOT)):
            return _recipe(Nation(letters=code_letters(column), case=case), spot)
        if own.trait == "continent" and "country" in place:
            is_market = column.texts.mostly("(?i)emea|apac|apj|latam|amer", 0)
            return _recipe(Continent(is_market=is_market, case="mixed" if is_market else case), _only(place, "country"))
        if own.trait not in ("city", "region") or not self._is_latin:
            return None
        home, above = self._home(place), {trait: each for trait, each in place.items() if each.ref != own.ref}
        if own.trait == "city":
            scopes = (
                self._together(own.ref, *_only(place, "country", "region").values()).real.map(_without_first).distinct
            )
            return _recipe(Town(home=home, case=case, variety=column.real.distinct // max(scopes, 1)), above)
        codes = "all" if column.texts.mostly(".{1,3}") else "usual" if column.texts.mostly(".{1,3}", 0.2) else "none"
        return _recipe(Region(home=home, codes=codes, case="mixed" if codes == "all" else case), above)

    def _localized(self, place: Traits, column: FakedColumn, is_street: bool) -> Recipe | None:
        role = owner_of(person_role(column))
        person = self.roles.get(role) or self.roles.get(role_of(self.excerpt.table, role), {})
        home = self._home(place)
        traits = _only(place, "country") or ({} if home else _only(place, "city"))
        traits |= _only(person, "sex", "title", "nationality") | _only(place, *SPOT)
        if "party" in person and column.words[-1:] == ["name"] and self._has_organisations(column, person["party"]):
            traits |= _only(person, "party")
        if is_street and column.texts.mostly(WHOLE_ADDRESS, MANY):
            traits |= _only(place, "region", "city")
        has_middle = any("middle" in name_words(ref.column) for ref in self.excerpt.columns())  # which needs one sex
        is_plain = home == self.locale[-2:] and self.locale.startswith("en") and not (is_street or has_middle)
        rows = len(self.excerpt.tables[self.excerpt.table])
        localized = Localized(home=home, locale=self.locale, is_latin=self._is_latin, sexes=_sexes(person), rows=rows)
        return None if is_plain and not traits else _recipe(localized, traits)

    def _has_organisations(self, names: FakedColumn, party: TraitColumn) -> bool:
        """Whether the rows of companies have those companies' names, and not their contacts'."""
        pairs = self._together(ColumnRef(column=names.name), party).texts.map(lambda text: text.split(BETWEEN))
        is_whole = not any(re.search(NAMES[part], " ".join(names.words)) for part in PARTS_OF_NAME)
        return is_whole and not are_names(pairs.where(lambda pair: organisation_of(pair[-1])).map(lambda pair: pair[0]))

    def _phone(self, ref: ColumnRef, column: FakedColumn, place: Traits) -> Phone:
        home, phones = self._home(place), column.texts.where(re.compile(ANY_PHONE).fullmatch)

        def with_country(text: str) -> tuple[str, Layout] | None:
            phone, _, name = text.partition(BETWEEN)
            country = gazetteer.country_named(name or home)
            return (country.code, layout_of(phone)) if country and re.fullmatch(ANY_PHONE, phone) else None

        pairs, layouts = self._together(ref, *_only(place, "country").values()).texts.map(with_country), {}
        for code, theirs in pairs.frequent(lambda pair: pair[0]).items():
            layouts[code] = list(theirs.frequent(lambda pair: pair[1]))[:MOST_LAYOUTS]
        is_international, is_compact = phones.mostly(INTERNATIONAL, 0.5), phones.mostly(r"\+?\d+", 0.5)
        return Phone(home=home, layouts=layouts, is_international=is_international, is_compact=is_compact)

    def _postal_code(self, ref: ColumnRef, column: FakedColumn, place: Traits) -> PostalCode:
        home, learned = self._home(place), {}
        for trait, each in _only(place, *PLACE).items():
            pairs = self._together(ref, each).texts.map(lambda text: text.split(BETWEEN))
            by_label = pairs.where(all).frequent(lambda pair: pair[1]) if self.excerpt.kind(each.ref).is_nominal else {}
            layouts = {label: _shared_layout(codes.map(lambda pair: pair[0])) for label, codes in by_label.items()}
            learned[trait] = {label: layout for label, layout in layouts.items() if layout}
        countries = [gazetteer.countries()[home]] if home and "country" not in place else gazetteer.countries().values()
        known = {_mask(city.postal_code).replace(" ", "") for each in countries for city in each.cities}
        return PostalCode(
            home=home,
            learned=learned,
            is_foreign=not column.texts.mostly(lambda code: _mask(code).replace(" ", "") in known, 0.3),
            is_compact=not column.texts.mostly(".* .*", 0),
        )

    def _home(self, place: Traits) -> str:
        """The country that most of the known regions or cities lie in; else that of the locale or of the spot."""
        own = self.locale[-2:] if self.locale[-2:] in gazetteer.countries() else ""
        if "country" in place or self.locale != pools.FALLBACK_LOCALE:
            return own
        is_spread = "latitude" in place
        for trait, each in _only(place, "region", "city").items():
            known = each.column.texts.map(_countries_with_city if trait == "city" else _countries_with_region)
            is_telling = len(known) >= SOME_KNOWN * len(each.column.texts) and known.has_enough_subjects()
            counts = {code: len(places) for code, places in known.flat_map(set).frequent(str).items()}
            enough = [code for code, count in counts.items() if count >= ONE_COUNTRY * len(known)]
            if enough and (is_telling or len(known) >= MANY_KNOWN):
                return own if own in enough else min(enough)
            is_spread |= is_telling
        return "" if is_spread else self._implied_home or own

    @cached_property
    def _implied_home(self) -> str | None:
        """The country of most of the table's phones, or of the words for its streets."""
        for ref in (ref for ref in self.excerpt.columns() if self.excerpt.kind(ref) == Kind.PII):
            if not is_text((column := self.excerpt.faked(ref)).type):
                continue
            is_street = re.search(NAMES["street_address"], " ".join(column.words))
            texts = column.without_blanks.texts
            for code, alike in texts.frequent(_country_of_street if is_street else _country_of_phone).items():
                if code and len(alike) >= (SOME_KNOWN if is_street else ONE_COUNTRY) * len(texts):
                    return code
        return None

    @cached_property
    def _is_latin(self) -> bool:
        """Whether the table writes its names and places in Latin letters, and the user has asked for no others."""
        is_native = any(texts.mostly(NOT_LATIN, 0.2) for texts in self._names_and_places)
        return not is_native and (self.locale.startswith("en") or pools.is_latin(self.locale))

    @cached_property
    def _is_ascii(self) -> bool:
        return self.locale.startswith("en") and all(each.mostly(str.isascii, 1) for each in self._names_and_places)

    @cached_property
    def _names_and_places(self) -> list[ExampleStatistics[str]]:
        refs = (ref for ref in self.excerpt.columns() if self.excerpt.kind(ref) == Kind.PII or ref in self.own)
        return [texts for ref in refs if (texts := self.excerpt.faked(ref).texts)]

    def _together(self, ref: ColumnRef, *others: TraitColumn) -> FakedColumn:
        """The gate to a column's texts, each followed by those of other columns in its row."""
        texts = (
            each for other in others for each in (BETWEEN, self.excerpt.values(other.ref).cast(TEXT).fill_null(""))
        )
        return self.excerpt.faked(ref, join(self.excerpt.values(ref), *texts))


def _country_of_street(text: str) -> str:
    return next((code for code, words in STREETS.items() if re.search(rf"(?i)(?:{words})(?!\w)", text)), "")


def _country_of_phone(text: str) -> str:
    """North America's code is that of many countries."""
    code = layout_of(text).country if text.startswith("+") and re.fullmatch(ANY_PHONE, text) else "1"
    return next((each.code for each in gazetteer.countries().values() if each.calling_code == code != "1"), "")


def _countries_with_city(name: str) -> list[str] | None:
    return [each.country for each in gazetteer.cities_named(name)] or None


def _countries_with_region(name: str) -> list[str] | None:
    return gazetteer.countries_with_region(name) or None


def _recipe(follower: AnyFollower, traits: Traits) -> Recipe:
    return Recipe(follower=follower, traits={trait: each.ref for trait, each in traits.items()})


def _only(traits: Traits, *wanted: Trait) -> Traits:
    return {trait: traits[trait] for trait in wanted if trait in traits}


def _sexes(traits: Traits) -> tuple[str, str]:
    return ("sex" in traits and sexes_of(traits["sex"].column)) or ("", "")


def _without_first(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"^[^{BETWEEN}]*", "")


def _mask(code: str) -> str:
    return re.sub(r"[^\W\d]", "@", re.sub(r"\d", "#", code))


def _shared_layout(codes: ExampleStatistics[str]) -> str | None:
    """With the longest beginning that most of the codes, and enough subjects, share."""
    codes = codes.where(re.compile(r"[A-Z0-9 -]{3,10}").fullmatch)
    for kept in range(KEPT_CHARACTERS, -1, -1):

        def layout(code: str, kept: int = kept) -> str:
            return code[: (end := min(kept, len(code) - FREE_CHARACTERS))] + _mask(code[end:])

        for found, alike in codes.frequent(layout).items():
            if len(alike) > len(codes) / 2:
                return found
    return None
