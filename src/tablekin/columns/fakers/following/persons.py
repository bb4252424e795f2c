"""Persons, companies, streets and products that fit their row's sex, country, category and price."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import gazetteer, grammar, pools, things
from tablekin.columns.fakers.following.traits import Follower, Row, Traits
from tablekin.columns.fakers.gazetteer import ABBREVIATE_REGIONS, City, Country, plain
from tablekin.columns.fakers.personas import Listed, Person, Sex
from tablekin.columns.fakers.phrases import Phrases
from tablekin.columns.fakers.scramble import noise
from tablekin.columns.fakers.standin import Maker, Mixture, StandIn, render
from tablekin.columns.fakers.strings import TEXT, by_groups
from tablekin.columns.fakers.wording import Wording
from tablekin.seeds import derive_seed

# The ways to write the sexes, male first. `1` and `2` are those of ISO 5218.
SEXES = tuple(
    tuple(pair.split("/"))
    for pair in """
        m/f male/female man/woman men/women boy/girl m/w männlich/weiblich homme/femme masculin/féminin h/f
        hombre/mujer masculino/femenino masculino/feminino h/m maschio/femmina man/vrouw m/v м/ж 男/女 1/2
    """.split()  # noqa: SIM905
)
TITLES: dict[str, Sex | None] = {
    **dict.fromkeys(("mr", "mister", "master", "sir", "herr", "monsieur", "sr", "senor", "sig", "dhr"), "male"),
    **dict.fromkeys(("ms", "mrs", "miss", "madam", "frau", "mme", "mlle", "madame", "sra", "srta", "senora"), "female"),
    **dict.fromkeys(("dr", "prof", "rev", "mx")),
}
ORGANISATIONS = {
    "foundation|trust|charit|nonprofit|ngo": "<charity>",
    "corporat|compan|business|organi[sz]ation|enterprise|commercial|legal|institution": "<company>",
}
CODE_AFTER_CITY = ("GB", "IE", "IN", "NZ", "ZA", "NG", "PK", "ID", "TH", "SG", "JP", "CN", "KR", "TW")
TOWN = "¤"  # in a whole address, until the row's city takes its place
PRICE_BORDERS = (30, 300)  # in dollars, euros or the like
LOCAL = dict.fromkeys(("street_address", "street_name", "address"), "street")
LOCAL |= {"secondary_address": "unit", "company": "company"}
MOST_COMPANIES = 30_000  # that are drawn for one country
HOUSE_NUMBER = re.compile(r"^\S*%\S* |(\{\|,\}|,)? (No\S )?%$")  # in the template of a street


class Profile(NamedTuple):
    """What a row's traits decide of its made-up value."""

    country: Country | None
    sex: Sex | None
    categories: tuple[str, ...]  # the finest first
    tier: str | None
    organisation: str | None  # the template of its name, for a row that is no person's


class Localized(Follower):
    """The column's own makers, in the locale of the row's country and for its sex, its category and its price."""

    form: Literal["localized"] = "localized"
    locale: str  # the user's, for its own country
    is_latin: bool = True  # then every country's names are in Latin letters
    sexes: tuple[str, str] = ("", "")  # how the table writes them
    borders: tuple[float, ...] = PRICE_BORDERS  # between the tiers
    rows: int = 0  # of the table, as many rows need more companies to choose from

    def serves(self, standin: StandIn) -> bool:
        maker = standin.maker
        if isinstance(maker, Mixture):
            return any(map(self.serves, maker.parts))
        is_local = isinstance(maker, Person) or (isinstance(maker, Listed) and maker.entry in LOCAL)
        is_goods = isinstance(maker, Phrases) and (maker.is_product or maker.is_pack)
        return _is_job(maker) or (not standin.listed and (is_local or is_goods))

    def make(self, row: Row) -> pa.Array:
        parts = row.standin.maker.parts if isinstance(row.standin.maker, Mixture) else [row.standin]
        persons, traits = [part.maker for part in parts if isinstance(part.maker, Person)], dict(row.traits)
        brands, quantities = traits.pop("brand", None), traits.pop("quantity", None)
        if "price" in traits:
            prices = _numbers(traits["price"]) / (1 if quantities is None else np.fmax(_numbers(quantities), 1))
            traits["price"] = pa.array(np.searchsorted(self.borders, prices), mask=~(prices > 0)).cast(TEXT)

        def choose(traits: Traits) -> Profile:
            categories = tuple(filter(None, (traits.get("subcategory"), traits.get("category"))))
            tier = traits.get("rank") or traits.get("price")
            country = gazetteer.country_of_people(traits.get("nationality")) if persons else None
            country = country or self.country(traits)
            if country and not _is_address(row.standin.maker):  # which alone needs to know the nearest city
                country = gazetteer.countries()[country.code]
            elif country and traits.get("city"):
                cities = tuple(each._replace(names=(TOWN,)) for each in self.nearest_cities(traits))
                country = country._replace(cities=cities)
            sex = sex_of(traits, self.sexes) or (persons[0].sex if persons else None)
            return Profile(country, sex, categories, tier, organisation_of(traits.get("party")))

        def make(profile: Profile, ordinals: np.ndarray) -> pa.Array:
            if profile.sex or not persons:
                return render(self._adapted(row.standin, profile), ordinals, TEXT, row.seed)
            sexes = noise(ordinals, derive_seed(row.seed, row.standin.table, persons[0].whose)) % 2
            return by_groups(sexes, ordinals, lambda at, some: make(profile._replace(sex=get_args(Sex)[at]), some))

        made = replace(row, traits=traits).made(choose, make)
        if _is_address(row.standin.maker) and "city" in traits:
            made = pc.binary_join(pc.split_pattern(made.cast(TEXT), TOWN), traits["city"].fill_null(""))
        return made if brands is None else things.with_brands(made, brands)

    def _adapted(self, standin: StandIn, profile: Profile) -> StandIn:
        maker: Maker = standin.maker
        country, sex, categories, tier, organisation = profile
        if standin.listed:  # a tier has too few titles to keep the labels apart
            standin, maker = standin.model_copy(update={"listed": ()}), maker.model_copy(update={"unique": False})
        if isinstance(maker, Mixture):
            maker = maker.model_copy(update={"parts": [self._adapted(each, profile) for each in maker.parts]})
        elif isinstance(maker, Person) and organisation:
            maker = Phrases(template=organisation, **{name: getattr(maker, name) for name in Wording.model_fields})
        elif isinstance(maker, Person) and sex:
            maker = maker.model_copy(update={"sex": sex, "locale": self._locale(country) if country else maker.locale})
        elif isinstance(maker, Listed) and maker.entry in LOCAL and country:
            maker = self._local(maker, country)
        elif isinstance(maker, Phrases):
            template = next(filter(None, map(things.pack_of if maker.is_pack else things.products_of, categories)), "")
            if template and (maker.is_product or maker.is_pack):
                maker = maker.model_copy(update={"template": template, "draws": grammar.DRAWS})
            maker = maker.model_copy(update={"template": grammar.in_tier(maker.template, tier)}) if tier else maker
        return standin.model_copy(update={"maker": maker})

    def _locale(self, country: Country) -> str:
        return self.locale if self.locale.endswith(country.code) else country.locale + pools.LATIN * self.is_latin

    def _local(self, maker: Listed, country: Country) -> Listed | Phrases:
        locale = self._locale(country)
        if not self.is_latin and not pools.is_latin(locale):
            return maker.model_copy(update={"locale": locale})
        template = grammar.local_template(country.code, locale, LOCAL[maker.entry])
        if maker.entry == "address":
            template += ", {" + "|".join(map(_last_line, country.cities)) + "}"
        elif maker.entry == "street_name":
            template = HOUSE_NUMBER.sub("", template)
        wording = {name: getattr(maker, name) for name in Wording.model_fields} | {"locale": locale}
        draws = int(np.clip(3 * self.rows * (maker.entry == "company"), grammar.DRAWS, MOST_COMPANIES))
        return Phrases(template=template, draws=draws if country.code == self.home else draws // 5, **wording)


class Courtesy(Follower):
    """A maker of titles such as `Ms.`, for labels that too few subjects have."""

    tells = ("title",)

    form: Literal["courtesy"] = "courtesy"
    stop: Literal["", "."]
    sexes: tuple[str, str] = ("", "")

    def make(self, row: Row) -> pa.Array:
        kept = set(map(plain, row.kept.get("title", ())))

        def choose(traits: Traits) -> tuple[str, ...] | None:
            usual = {"male": ("Mr",), "female": ("Ms", "Mrs"), None: ("Mr", "Ms")}[sex_of(traits, self.sexes)]
            return tuple(each for each in usual if plain(each) not in kept) or usual

        def make(titles: tuple[str, ...], ordinals: np.ndarray) -> pa.Array:
            return pa.array([each + self.stop for each in titles], TEXT).take(ordinals % len(titles))

        return self.cased(row.made(choose, make))


class Sexes(Follower):
    """A maker of the two sexes, where too few subjects have one of them."""

    tells = ("sex",)

    form: Literal["sexes"] = "sexes"
    sexes: tuple[str, str]

    def make(self, row: Row) -> pa.Array:
        kept = set(map(plain, row.kept.get("sex", ())))
        left = [each.capitalize() for each in self.sexes if plain(each) not in kept]
        return self.cased(pa.array(left, TEXT).take(row.ordinals % len(left))) if left else pa.nulls(len(row.ordinals))


def sex_of(traits: Traits, sexes: tuple[str, str]) -> Sex | None:
    said: dict[str, Sex] = {plain(sexes[0]): "male", plain(sexes[1]): "female"}
    sex = said.get(plain(traits["sex"])) if traits.get("sex") else None
    return sex or TITLES.get(plain(traits.get("title")))


def organisation_of(party: str | None) -> str | None:
    """The template for the name of a customer or a donor of this type, unless it is a person."""
    return next((template for words, template in ORGANISATIONS.items() if re.search(words, plain(party))), None)


def _is_address(maker: Maker) -> bool:
    return isinstance(maker, Listed) and maker.entry == "address"


def _is_job(maker: Maker) -> bool:
    return isinstance(maker, Phrases) and maker.template == "<job>"


def _numbers(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _last_line(city: City) -> str:
    """A template of the city with its postal code."""
    code = city.postal_code.replace("#", "{1|2|3|4|5|6|7|8|9}").replace("@", "{" + "|".join(gazetteer.LETTERS) + "}")
    if city.country in ABBREVIATE_REGIONS:
        return f"{city.names[0]}, {city.region_code} {code}"
    return (f"{city.names[0]} {code}" if city.country in CODE_AFTER_CITY else f"{code} {city.names[0]}").strip()
