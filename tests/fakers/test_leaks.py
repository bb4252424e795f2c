"""What a stand-in may not repeat of the real values, and whom its values may not reach."""

import ipaddress
import json
import re

import numpy as np
import pyarrow as pa
import pytest
from faker import Faker

from tablekin.columns import fakers

rng = np.random.default_rng(0)
faker = Faker("fi_FI")  # whose names are on none of the lists that tablekin knows
faker.seed_instance(0)
SURNAMES = sorted({name for name in (faker.last_name() for _ in range(200)) if name.isascii() and len(name) > 5})
OWNERS = rng.choice(SURNAMES, 1500, p=(weights := 1 / np.arange(1, len(SURNAMES) + 1)) / weights.sum())


def saved(standin):
    return standin.model_dump_json().replace('","', "").lower()  # a pattern is saved letter by letter


def numbered(layout, count=300):
    return [re.sub("#", lambda _: str(rng.integers(2, 10)), layout) for _ in range(count)]


@pytest.mark.parametrize("kind", ["id", "pii", "text", "categorical"])
@pytest.mark.parametrize("layout", ["{}_passport.pdf", "{}_{:05}.pdf", "/srv/files/{}/scan-{}.pdf", "{1:04}{0}.pdf"])
def test_names_in_file_names_are_not_kept_although_each_row_is_a_subject(fit, kind, layout):
    standin = fit([layout.format(name, row) for row, name in enumerate(OWNERS)], kind, unique=False)
    assert not [name for name in SURNAMES if name.lower()[1:6] in saved(standin)]


def test_what_most_file_names_have_is_kept(made):
    files = made([f"docs/{name}_{row:05}.pdf" for row, name in enumerate(OWNERS)], "text")
    assert all(re.fullmatch(r"docs/[a-z]+\w*\.pdf", file) for file in files)
    assert all(
        re.fullmatch(r"scan_\d{5}\.pdf", file) for file in made([f"scan_{n:05}.pdf" for n in range(900)], "text")
    )


@pytest.mark.parametrize("kind", ["id", "pii", "text"])
@pytest.mark.parametrize(
    "write",
    [
        "Sarah_Quuxington_{}.pdf".format,
        "SarahQuuxington-{0}-{0}".format,
        "/home/quuxington/{0}/{0}.log".format,
        "paid {} to Sarah Quuxington".format,
        lambda row: json.dumps({"Sarah Quuxington": row, "quuxington@corp.io": row, "by": "Sarah Quuxington"}),
    ],
)
def test_a_name_in_every_row_is_not_kept(fit, kind, write):
    assert "uuxing" not in saved(fit([write(row) for row in range(100, 400)], kind, unique=False))


def test_what_a_few_shared_keys_have_in_common_is_not_kept(fit):
    assert "qzxw" not in saved(fit([f"kqzxwvutsrqp{end}" for end in ("a1", "b2")] * 100, "pii", name="api_key"))


@pytest.mark.parametrize("value", [187_345, 187_345.67])
def test_one_subjects_number_leaves_one_digit(made, value):
    assert np.ptp(made([value] * 30, "pii", subjects=[0] * 30)) > 80_000


@pytest.mark.parametrize("kind", ["id", "pii", "text"])
def test_tokens_depend_on_the_real_table(made, kind):
    tokens = [rng.bytes(20).hex() for _ in range(50)]
    assert made(tokens, kind, secret=1) == made(tokens, kind, secret=1)
    assert not set(made(tokens, kind, secret=1)) & {*made(tokens, kind, secret=2), *made(tokens, kind)}


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize(
    ("name", "locale", "layout", "reserved"),
    [
        ("x", "en_US", "+1 212 867 ####", r"\+1 [2-9]\d\d 555 01\d\d"),
        ("x", "en_US", "(212) 867-#### x##", r"\([2-9]\d\d\) 555-01\d\d x\d\d"),
        ("x", "en_US", "1-212-867-####", r"1-[2-9]\d\d-555-01\d\d"),
        ("cell", "en_US", "212867####", r"[2-9]\d\d55501\d\d"),
        ("x", "en_US", "+44 (0)20 7### ####", r"\+44 \(0\)(77 0090 0|20 7946 0|16 3296 0|1\d \d496 0)\d{3}"),
        ("phone", "en_US", "07### ######", r"0(7700 900|2079 460|1632 960|1\d\d4 960)\d{3}"),
        ("tel", "fr_FR", "06 ## ## ## ##", r"0(1 99 00|2 61 91|3 53 01|4 65 71|5 36 49|6 39 98) \d\d \d\d"),
        ("fax", "en_US", "0061 2 #### ####", r"0061 [2378] (5550|7010) \d{4}"),
        ("x", "en_US", "+49 30 ######", r"\+49 30 23125\d{3}"),
        ("x", "en_US", "+420 602 ### ###", r"\+420 \d{3} \d{3} \d{3}"),
    ],
)
def test_phones_are_those_that_their_country_reserves(made, name, locale, layout, reserved, unique):
    phones = made(numbered(layout), "pii", name=name, locale=locale, unique=unique)
    assert all(re.fullmatch(reserved, phone) for phone in phones)
    assert len({phone[:8] for phone in phones if phone.startswith("+420")}) != 1  # no real exchange is kept


def test_unique_phones_go_on_in_exchanges_that_do_not_exist(made):
    phones = made(numbered("###-###-####"), "id", 100_000, name="phone")
    assert len(set(phones)) == len(phones)
    assert all(re.fullmatch(r"[2-9]\d\d-(555-01\d\d|1\d\d-\d{4})", phone) for phone in phones)


def test_phones_as_integers_are_reserved_too(made):
    phones = made(list(map(int, numbered("212867####"))), "pii", name="phone")
    assert {phone // 100 % 10**5 for phone in phones} == {55501}


@pytest.mark.parametrize("length", [None, 16])
@pytest.mark.parametrize("kind", ["id", "pii", "text"])
def test_contacts_among_other_values_reach_nobody(fit, kind, length):
    layouts = "u###@corp.com", "db##.corp.com", "212-867-####", "ftp://corp.com/#", "93.184.216.##", "REF-####"
    values = [text for layout in layouts for text in numbered(layout, 50)]
    standin = fit(values, kind, unique=False, metadata=length and {"tablekin.max_length": str(length)})
    text = " ".join(fakers.render(standin, np.arange(300), pa.string(), 0).to_pylist())
    assert "corp" not in saved(standin)
    assert set(re.findall(r"(\w+)\.(?:com|org|net)\b", text)) <= {"example"}
    assert set(re.findall(r"\d{3}-(\d{3}-\d\d)\d\d", text)) <= {"555-01"}
    assert all(ipaddress.ip_address(found).is_reserved for found in re.findall(r"\d+\.\d+\.\d+\.\d+", text))


def test_a_column_of_several_kinds_of_contact_keeps_their_shares(made):
    contacts = made(numbered("u###@corp.com", 100) + numbered("+1 212 867 ####"), "pii", 2000)
    assert np.mean(["@" in contact for contact in contacts]) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(("name", "first"), [("x", 4_100_000), ("account_number", 1)])
@pytest.mark.parametrize("unique", [False, True])
def test_serial_numbers_of_people_are_none_of_the_real_ones(made, name, first, unique):
    real = first + rng.permutation(500)
    assert not set(made(real, "pii", 500, name=name, unique=unique)) & set(real)
