"""Makers of text that reads as something: the names of things and countries, and passages of whole sentences."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from tablekin.columns.fakers import gazetteer, grammar
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.personas import with_house_numbers
from tablekin.columns.fakers.scramble import ENDLESS, noise, permute
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.columns.fakers.vocabularies import with_other_codes
from tablekin.columns.fakers.wording import Wording, fit_wording

HOUSE = "%"  # in the template of a street
MOST_DRAWS = 50_000
USUAL_HOUSES = 100
MANY_CITIES = 4
OLYMPIC_SHARE = 0.1  # of the codes; ISO has one of them too
MOST_SENTENCES = 40


class Phrases(Wording):
    """A maker of the phrases of a template."""

    form: Literal["phrases"] = "phrases"
    template: str
    draws: int = Field(grammar.DRAWS, le=MOST_DRAWS)
    is_product: bool = False  # then a row's category may choose another line of products
    is_pack: bool = False  # then it may choose another package
    before_number: str = " #"

    @property
    def mark(self) -> str:
        return self.before_number

    @property
    def vocabulary(self) -> pa.Array:
        return grammar.phrases(self.template, self.locale, self.draws)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        phrases = self.fitting(self.vocabulary)
        if HOUSE in self.template:
            houses = ordinals if self.unique else ordinals % (len(phrases) * USUAL_HOUSES)
            texts, different = with_house_numbers(pc.split_pattern(phrases, HOUSE), houses, seed)
        else:
            texts, different = phrases.take(permute(ordinals, len(phrases), seed)), len(phrases)
        return self.finished(texts, ordinals, different)


class Passages(Wording):
    """A maker of texts of about these lengths, whose sentences come from the templates in turn. Texts may recur."""

    form: Literal["passages"] = "passages"
    templates: tuple[str, ...]
    lengths: Lengths

    @property
    def vocabulary(self) -> pa.Array:
        return pa.concat_arrays([grammar.phrases(template) for template in self.templates])

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        wanted, texts = self.lengths.draw(ordinals, seed), self._sentences(ordinals, seed, 0)
        is_open = np.ones(len(ordinals), bool)
        for place in range(1, MOST_SENTENCES):
            further = self._sentences(ordinals, seed, place)
            have, more = (pc.utf8_length(each).to_numpy() for each in (texts, further))
            is_open &= (have + more / 2 < wanted) & (have + more < (self.max_length or ENDLESS))
            if not is_open.any():
                break
            texts = pc.if_else(is_open, join(texts, " ", further), texts)
        return self.finished(texts, ordinals, len(self.fitting(grammar.phrases(self.templates[0]))))

    def _sentences(self, ordinals: np.ndarray, seed: int, place: int) -> pa.Array:
        sentences = self.fitting(grammar.phrases(self.templates[place % len(self.templates)]))
        if self.unique and not place:  # the first keeps the texts apart, while it lasts
            return sentences.take(permute(ordinals, len(sentences), seed))
        return sentences.take(noise(ordinals, seed, place) % len(sentences))


class Countries(Wording):
    """A maker of countries. Those of which most is known come first."""

    form: Literal["countries"] = "countries"
    letters: gazetteer.Letters
    without: tuple[str, ...] = ()  # the column's common ones, which it may spell otherwise

    @property
    def capacity(self) -> int:
        return len(with_other_codes(self.vocabulary)) if self.letters else super().capacity

    @property
    def vocabulary(self) -> pa.Array:
        return pa.array([each.spelt(self.letters) for each in self._countries], TEXT)

    @property
    def _countries(self) -> list[gazetteer.Country]:
        return [each for code, each in gazetteer.countries().items() if code not in self.without]

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        count, known = len(self._countries), sum(bool(each.calling_code) for each in self._countries)
        knowledge = [min(len(each.cities), MANY_CITIES) + bool(each.calling_code) for each in self._countries]
        texts = self.vocabulary.take(np.lexsort((noise(np.arange(count), seed), -np.array(knowledge))))
        texts = with_other_codes(texts) if self.letters else texts
        places = ordinals % (len(texts) if self.unique else known or count)
        return self.finished(texts.take(places), ordinals, len(texts))


def fit_countries(column: FakedColumn) -> Countries | None:
    """None if all are common, or for names that are not to be English."""
    letters = code_letters(column)
    common = column.texts.map(gazetteer.country_named).frequent(lambda country: country.code) if column.invented else ()
    names = column.among(column.texts.where(lambda text: len(text) > 3))  # `USA` says nothing of their case
    wording = fit_wording(column if letters else names)
    countries = Countries(letters=letters, without=sorted(common), **wording)
    return countries if len(countries.vocabulary) and (letters or column.locale.startswith("en")) else None


def code_letters(column: FakedColumn) -> gazetteer.Letters:
    """Of a column of countries."""
    if not column.texts.mostly("[A-Za-z]{3}"):
        return 2 if column.texts.mostly("[A-Za-z]{2}") else 0
    olympic = column.texts.where(lambda text: text.upper() in gazetteer.OLYMPIC.values())
    return "olympic" if len(olympic) > OLYMPIC_SHARE * len(column.texts) and olympic.has_enough_subjects() else 3
