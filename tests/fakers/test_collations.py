"""Unique made-up text stays unique where case, accents and trailing spaces do not count."""

import string
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from tablekin.columns import fakers
from tablekin.storage.value_formats import field_metadata


def collated(texts):
    bare = ("".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)) for text in texts)
    return {text.casefold().rstrip() for text in bare}


def codes(length, count):
    letters = np.random.default_rng(0).choice(list(string.ascii_letters), (count, length))
    return list(dict.fromkeys(map("".join, letters)))


@pytest.mark.parametrize("metadata", [None, {field_metadata.MAX_LENGTH: b"4"}])
def test_codes_of_both_cases(made, metadata):
    values = made(codes(4, 3000), "pii", 20_000, unique=True, metadata=metadata)
    assert len(collated(values)) == 20_000
    assert 0.4 < np.mean([value[0].isupper() for value in values]) < 0.6


def test_patterns_that_differ_only_in_case_or_padding(made):
    real = [("AB{}", "ab{}", "AB{} ")[number % 3].format(number) for number in range(100, 1000)]
    assert len(collated(made(real, count=3000))) == 3000


def test_case_counts_where_the_source_needs_it_for_room(made):
    values = made(real := codes(2, 5000), "pii", len(real), unique=True, metadata={field_metadata.MAX_LENGTH: b"2"})
    assert len(set(values)) == len(real) > 36**2


@pytest.mark.parametrize("locale", ["fr_FR", "es_ES", "cs_CZ"])
@pytest.mark.parametrize(("name", "kind"), [("tag", "text"), ("first_name", "pii"), ("city", "pii")])
def test_words_and_names_with_accents(made, locale, name, kind):
    real = [word.title() for word in codes(7, 50)]
    assert len(collated(made(real, kind, 4000, name=name, unique=True, locale=locale))) == 4000


def test_invented_labels_differ_from_kept_ones_in_more_than_case(fit):
    labels = sorted({code.upper() for code in codes(2, 100)})
    kept = pa.array([first + second for first in "abcdefgh" for second in string.ascii_lowercase])
    for each in (fit(labels, "categorical"), fit(kept, "categorical", invented=100)):
        invented = fakers.render(each, np.arange(300), pa.string(), 0, kept).to_pylist()
        assert len(collated(invented) - collated(kept.to_pylist())) == 300
