"""Free text, labels, and binary, JSON and nested values."""

import json
import re
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from tablekin.columns import fakers
from tablekin.columns.fakers import gazetteer, grammar
from tablekin.columns.fakers.pools import pool
from tablekin.errors import TablekinError

rng = np.random.default_rng(0)
DOCUMENTS = [
    json.dumps({"email": f"p{n}@corp.io", "size": n / 4, "tags": ["red"], "meta": {"ok": n % 2 == 0}, f"key{n}": 1})
    for n in range(40)
]


def test_text_has_the_sources_lengths(made):
    reviews = [("Very good value. " * 40)[:length] + "." for length in rng.lognormal(4.5, 0.6, 2000).astype(int)]
    for locale, slack in (("en_US", 0.15), ("it_IT", 0.1)):  # whole sentences, and else single words
        texts = made(reviews, "text", 2000, locale=locale)
        assert all(re.fullmatch(r"\w[\w .,'-]*\.", text) and ".." not in text for text in texts)
        real, fake = (np.quantile([len(text) for text in each], [0.1, 0.5, 0.9]) for each in (reviews, texts))
        assert fake == pytest.approx(real, rel=slack)


@pytest.mark.parametrize("unique", [False, True])
def test_single_words_stay_single(made, unique):
    assert not any(" " in text for text in made(["announcements", "showcase", "off-topic"], "text", unique=unique))


@pytest.mark.parametrize("style", [str.title, str.upper, str.lower, str.capitalize])
def test_titles_keep_their_style(made, style):
    assert all(style(text) == text for text in made([style(f"the long road home {c}") for c in "abcdefgh"], "text"))


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("length", [4, 12, 30])
def test_text_fits_its_column(made, unique, length):
    values = [f"{c} long line of a few plain words"[:length] for c in "abcdefghij"]
    texts = made(values, "text", 3000, unique=unique, metadata={"tablekin.max_length": str(length)})
    assert 0 < min(map(len, texts)) <= max(map(len, texts)) <= length
    assert len(set(texts)) == 3000 or not unique


@pytest.mark.parametrize(
    ("name", "labels", "pattern"),
    [
        ("team", ["BOS", "NYA", "CHN", "SEA"], "[A-Z]{3}"),
        ("grade", ["G1", "G2", "G3"], r"G\d+"),
        ("genre", ["Rock", "Jazz", "Blues", "Latin"], r"Genre-\d+"),
        ("state", ["pending", "shipped"], r"state-\d+"),
        ("code", [10, 20, 30], r"\d+"),
        ("rate", [0.99, 2.99, 4.99], r"\d+\.\d\d?"),
        ("day", [date(2020, 1, 1), date(2020, 1, 2)], r"20\d\d-\d\d-\d\d"),
    ],
)
def test_labels_look_like_the_real_ones_and_avoid_them(fit, name, labels, pattern):
    standin, type = fit(labels * 9, "categorical", name=name), pa.array(labels).type
    invented = fakers.render(standin, np.arange(300), type, 0, avoid=labels).to_pylist()
    assert len(set(invented) - set(labels)) == 300
    assert all(re.fullmatch(pattern, str(label)) for label in invented)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("store", list(range(1, 120, 2))),
        ("store", [f"store_{number}" for number in range(60)]),
        ("rate", [number / 4 for number in range(60)]),
        ("day", [date(2020, 1, day) for day in range(1, 31)]),
        ("grade", list("ABCDEFGHIJKL")),
        ("city", pool("en_US", "city").to_pylist()[:60]),
    ],
)
def test_listed_labels_are_no_real_ones_and_further_ones_differ(fit, name, labels):
    values = pa.chunked_array([labels])
    standin = fit(labels, "categorical", name=name, invented=len(labels))
    invented = fakers.render(standin, np.arange(2 * len(labels)), values.type, 0, labels[:1]).to_pylist()
    assert not set(invented[: len(labels)]) & set(labels)
    assert len(set(invented) - {labels[0]}) == 2 * len(labels)
    assert "#" not in str(invented[: len(labels)])


def test_the_gaps_between_listed_labels_do_not_spell_out_the_real_ones(fit):
    labels = list(range(1, 120, 2))
    standin = fit(labels, "categorical", invented=len(labels))
    assert len(set(range(1, 120)) - set(map(int, standin.listed)) - set(labels)) > 20


def test_countries_are_replaced_by_countries(made):
    assert {"France", "Peru"} < set(made(["Brazil", "Norway"] * 9, "categorical", 300, name="BillingCountry"))


def test_avoiding_uses_all_the_labels_that_are_left(fit):
    standin = fit(list("ABCDE") * 9, "categorical", metadata={"tablekin.max_length": "1"})
    avoid, left = list("ABCDEFGHIJ"), fakers.capacity(standin) - 10
    invented = fakers.render(standin, np.arange(left), pa.string(), 0, avoid).to_pylist()
    assert sorted(invented) == list("0123456789KLMNOPQRSTUVWXYZ")
    assert [fakers.render(standin, np.array([n]), pa.string(), 0, avoid)[0].as_py() for n in range(left)] == invented


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("type", [pa.string(), pa.json_()])
def test_json_keeps_its_common_structure(made, caplog, type, unique):
    texts = made(DOCUMENTS, "text", type=type, unique=unique)
    for document in map(json.loads, texts):
        assert list(document) == ["email", "size", "tags", "meta"]
        assert "@example." in document["email"] and 0 <= document["size"] <= 10
        assert isinstance(document["tags"][0], str) and isinstance(document["meta"]["ok"], bool)
    assert "Column 'c' of table 't' holds JSON" in caplog.text


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("length", [5, 40, 200])
@pytest.mark.parametrize("values", [DOCUMENTS, ["1", "2.5"], ['"a\\"b"', "null"], ["not json"], ["[NaN, 1e999]"], []])
def test_json_is_valid_and_fits(made, values, length, unique):
    metadata = {"tablekin.json": "1", "tablekin.max_length": str(length)}
    texts = made(values, "text", type=pa.string(), unique=unique, metadata=metadata)
    for text in texts:
        json.loads(text, parse_constant=pytest.fail)
    assert max(map(len, texts)) <= length
    assert len(set(texts)) == len(texts) or not unique


def test_binary_and_lists_keep_their_lengths(made, caplog):
    assert {len(each) for each in made([bytes(20 + n % 3) for n in range(60)], "text")} == {20, 21, 22}
    assert {len(each) for each in made([[1.5] * (n % 3) for n in range(60)], "text")} == {0, 1, 2}
    assert "binary data" in caplog.text and "nested values" in caplog.text


def test_a_map_has_no_key_twice(made):
    maps = made([[("a", 1), ("b", 2), ("c", 3)]] * 9, "text", type=pa.map_(pa.string(), pa.int8()))
    assert {len(dict(each)) for each in maps} == {3}


def test_more_labels_than_a_dictionary_can_index_are_refused(made):
    with pytest.raises(TablekinError, match="Column 'c' of table 't'"):
        made(pa.array(["AB", "CD"], pa.dictionary(pa.int8(), pa.string())), "categorical", 200)


def test_numbers_keep_their_notation(made):
    points = made([f"POINT({-120 + i / 8:.3f} {30 + i / 16:.3f})" for i in range(200)], "text")
    found = np.array([re.fullmatch(r"POINT\((\S+) (\S+)\)", point).groups() for point in points], float)
    assert (found >= [-121, 29]).all() and (found <= [-94, 43]).all()
    assert len(set(points)) > 190


@pytest.mark.parametrize(
    ("real", "kind", "width"),
    [
        ([f"[{i},{i + 5})" for i in range(99)], "int64", 5),
        ([f"[2024-03-{i:02},2024-03-{i + 3:02})" for i in range(1, 28)], "datetime64[D]", 3),
        ([f'["2024-03-01 08:{i:02}:00+00","2024-03-01 10:{i:02}:00+00")' for i in range(60)], "datetime64[m]", 120),
    ],
)
def test_ranges_end_after_they_start(made, real, kind, width):
    ends = np.array(
        [text.strip("[)").replace('"', "").replace("+00", "").split(",") for text in made(real, "text")]
    ).astype(kind)
    assert set(np.diff(ends).astype(int).ravel()) == {width}
    assert len(np.unique(ends[:, 0])) > 10


def test_common_labels_inside_lists_and_documents_are_kept_but_no_secret_or_rare_one(made):
    roles = [["user", "admin"] if i % 4 else ["user"] for i in range(99)] + [["founder"]]
    assert {role for each in made(roles, "text") for role in each} == {"user", "admin"}
    assert not {role for each in made(roles, "pii") for role in each} & {"admin", "founder"}
    real = [json.dumps({"plan": "pro" if i % 4 else "free", "password": "changeme", "n": i}) for i in range(99)]
    documents = list(map(json.loads, made(real, "text")))
    assert np.mean([each["plan"] == "pro" for each in documents]) == pytest.approx(0.75, abs=0.1)
    assert "changeme" not in {each["password"] for each in documents}


def junk(count, words=2):
    return [" ".join("Q" + "".join(rng.choice(list("aeiklmnr"), 6)) for _ in range(words)) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "values", "template"),
    [
        ("product_name", [f"{word} Cheese" for word in junk(40)], "{" + "|".join(["<dairy>"] * 12) + "}"),
        ("album_title", junk(40), "<work>"),
        ("artist", junk(40), "<band>"),
        ("x", [f"{word} Manager" for word in junk(40)], "<job>"),
    ],
)
def test_names_of_things_read_as_such_and_fit(made, name, values, template):
    texts = made(values, "text", 50, name=name, unique=True, metadata={"tablekin.max_length": "22"})
    assert set(texts) <= set(grammar.phrases(template).to_pylist())
    assert len(set(texts)) == 50 and max(map(len, texts)) <= 22


def test_notes_are_whole_sentences_of_about_the_real_lengths(made):
    notes = made([text + "." for text in junk(200, words=25)], "text", name="notes")
    assert all(re.fullmatch(r"([A-Z][^.]+\. ?)+", note) for note in notes)
    assert np.mean(list(map(len, notes))) == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize("name", ["note", "customer_comment", "feedback"])
def test_short_notes_are_sentences_and_not_titles(made, name):
    notes = [text.format(n) for text in ("Late by {} days", "Sent to dock {}", "Paid {} twice") for n in range(60)]
    assert all(re.fullmatch(r"([A-Z][^.!]+[.!] ?)+", note) for note in made(notes, "text", name=name))


def test_invented_terms_are_made_of_the_common_words(fit):
    sides, parts, ills = ("LEFT", "RIGHT", "UPPER"), ("ARM", "LEG", "EYE", "EAR"), ("PAIN", "RASH", "ITCH", "ULCER")
    terms = [" ".join(map(rng.choice, (sides, parts, ills))) for _ in range(20)] * 3 + ["KURU OF QUUXINGTON"]
    standin = fit(terms, "categorical", invented=10)
    assert set(" ".join(standin.listed).split()) <= {*sides, *parts, *ills} and not set(standin.listed) & set(terms)
    assert "QUUX" not in standin.model_dump_json()


def test_numbers_keep_their_common_units(made):
    real = [f"{n} - {n + 3} oz bottles" for n in range(9, 20)] + [f"{n} g {word}" for n, word in enumerate(junk(20, 1))]
    assert all(re.fullmatch(r"\d+ - \d+ oz bottles", text) for text in made(real, "text"))


@pytest.mark.parametrize("codes", [["DE", "FR", "UK"], ["DEU", "FRA", "GBR"], ["Deutschland", "France", "UK"]])
def test_invented_countries_are_written_as_the_real_ones_and_are_others(fit, codes):
    invented = fit(codes * 9, "categorical", name="country", invented=40).listed
    assert {gazetteer.country_named(each).code for each in invented}.isdisjoint(["DE", "FR", "GB"])
    assert {min(len(each), 4) for each in invented} == {min(len(codes[0]), 4)}


@pytest.mark.parametrize("count", [80, 170])
def test_many_invented_countries_are_plain_countries(fit, count):
    names = [each.names[0] for each in gazetteer.countries().values()]
    standin = fit(names[:count], "categorical", name="country", invented=count)
    assert set(fakers.render(standin, np.arange(count), pa.string(), 0).to_pylist()) <= set(names)
    assert "Côte d'Ivoire" in names


def test_a_placeholder_among_links_keeps_its_share(made):
    links = made([f"https://wiki.test/{word}" for word in junk(90, 1)] + ["not available"] * 30, "text", 2000)
    assert links.count("not available") == pytest.approx(500, abs=80)
    assert all(link.startswith("https://example.com/") for link in set(links) - {"not available"})


def test_long_titles_that_mention_a_bar_are_not_the_names_of_bars(made):
    title = "Liquor; licences; hours in which a {} may open on a holiday; extend to {} hours for all of the counties."
    titles = [title.format(place, n) for place in ("bar", "brewery") for n in range(60)]
    assert min(len(text.split()) for text in made(titles, "text", name="title")) > 5
