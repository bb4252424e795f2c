"""Stand-ins for SQL's types are plausible and hide single subjects. The servers judge their validity elsewhere."""

import re

import numpy as np
import pyarrow as pa
import pytest

import tablekin
from tablekin.storage.value_formats.value_types import VALUE_TYPE, ValueType


def typed(**kind):
    return {VALUE_TYPE: ValueType(**kind).model_dump_json()}


def test_points_lie_where_many_real_ones_do(made):
    rng = np.random.default_rng(0)
    towns = np.array([[8.5, 47.4], [-74.0, 40.7]])
    real = [*towns[rng.integers(2, size=600)] + rng.normal(0, 0.05, (600, 2)), (151.2, -33.9)]
    texts = [f"SRID=4326;POINT({x:.6f} {y:.6f})" for x, y in real]
    values = made(texts, "text", 2000, metadata=typed(notation="geometry"))
    points = np.array([re.fullmatch(r"SRID=4326;POINT\((\S+) (\S+)\)", value).groups() for value in values], float)
    distances = np.abs(points[:, None] - towns).max(2)
    assert distances.min(1).max() < 0.5
    assert 0.4 < distances.argmin(1).mean() < 0.6
    assert not set(values) & set(texts)


def test_ranges_keep_their_widths_and_open_ends(made):
    real = [f"[{n},{n + 1 + n % 9})" if n % 4 else f"[{n},)" for n in range(1000, 1400)]
    kind = typed(notation="range", parts=[ValueType(notation="number")])
    ends = [value[1:-1].split(",") for value in made(real, "text", 1000, metadata=kind)]
    widths = [int(high) - int(low) for low, high in ends if high]
    assert 0.7 < len(widths) / 1000 < 0.8
    assert 1 <= min(widths) < 3 < 7 < max(widths) <= 9


@pytest.mark.parametrize(
    ("notation", "form"), [("hstore", '"plan"=>"x{0}", "{1}"=>"{1}"'), ("xml", '<plan n="{0}"><{1} {1}="{1}"/></plan>')]
)
def test_a_name_inside_a_value_is_kept_only_if_enough_subjects_have_it(fit, notation, form):
    real = [form.format(number, f"secret{number // 4}") for number in range(40)]
    saved = fit(real, "text", metadata=typed(notation=notation)).model_dump_json()
    assert "plan" in saved
    assert "secret" not in saved


@pytest.mark.parametrize(("locale", "encoding"), [("ru_RU", "cp1252"), ("de_DE", "ascii"), ("ja_JP", "utf-8")])
def test_text_fits_its_character_set_and_bytes(made, locale, encoding):
    real = [f"{'some words ' * 22}{number}" for number in range(30)]
    values = made(real, "text", locale=locale, metadata=typed(encoding=encoding, most_bytes=255))
    assert 100 < max(len(value.encode(encoding)) for value in values) <= 255


def test_a_locale_loses_only_the_accents_that_the_character_set_lacks(made):
    options = {"name": "last_name", "locale": "cs_CZ", "unique": True, "metadata": typed(encoding="cp1252")}
    values = made(["Ann", "Bob"], "pii", 2000, **options)
    assert len(set(values)) == 2000
    assert "á".encode("cp1252") in "".join(values).encode("cp1252")


@pytest.mark.parametrize(
    ("form", "rule", "regex"),
    [
        ("{0}-{1}", "regexp_matches(value, '^[a-z0-9]+(-[a-z0-9]+)*$')", r"[a-z0-9]+(-[a-z0-9]+)*"),
        ("{0}{1}@corp.example", "value LIKE '%@corp.example'", r".+@corp\.example"),
        ("@{0}{1}", "regexp_matches(value, '^(@|#)[[:alpha:]]{4,9}$')", r"[@#][a-z]{4,9}"),
        ("https://a.example/{0}/{1}", "starts_with(value, 'https://a.example/')", r"https://a\.example/.+"),
    ],
)
def test_made_up_keys_match_the_pattern_of_a_rule(form, rule, regex):
    words = [first + second + "ra" for first in "bdklmnps" for second in "aeiou"]
    real = pa.table({"value": [form.format(first, second) for first in words for second in words]})
    schema = {"tables": {"t": {"primary_key": ["value"], "columns": {"value": "pii"}, "rules": [rule]}}}
    values = tablekin.fit({"t": real}, schema=schema, params={"training.steps": 1}).sample()["t"]["value"]
    assert len(set(map(str, values))) == len(real)
    assert all(re.fullmatch(regex, str(value)) for value in values)


def test_a_range_in_a_list_is_kept_where_many_subjects_have_it(made):
    kind = typed(parts=[ValueType(notation="range", parts=[ValueType(notation="number")])])
    assert made([["[1,4095)"]] * 20 + [["[7,9)"]], "text", metadata=kind) == [["[1,4095)"]] * 200
