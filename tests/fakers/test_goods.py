"""Goods, pay and places that a reader of the rows would believe."""

import json

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected

import tablekin
from tablekin.columns.fakers import gazetteer, grammar

rng = np.random.default_rng(0)
STATES = [(city.region, city.region_code) for city in gazetteer.countries()["US"].cities]
STATES = pd.DataFrame(sorted(set(STATES)), columns=["name", "code"])


def words(count):
    return ["Q" + "".join(each) for each in rng.choice(list("aeioulmnrst"), (count, 7))]


@pytest.fixture(scope="module")
def made():
    products = pd.DataFrame({"id": range(90), "name": [f"{a} {b}" for a, b in zip(words(90), words(90), strict=True)]})
    products["category"], products["price"] = ["Drinks", "Technology", "Technology"] * 30, [9.0, 12.0, 900.0] * 30
    products["brand"], products["pack"] = (
        rng.choice(["Zorg", "Blip"], 90),
        [f"{n + 1} - 250 g pkgs." for n in range(90)],
    )
    items = rng.integers(80, size=600)
    sales = pd.DataFrame({"customer_id": rng.integers(100, size=600), "item_id": [f"P{7 * n + 100}" for n in items]})
    sales["aisle"], sales["weight"] = np.array(list("abcd"))[items % 4], (rng.random(80) * 50).round(2)[items]
    staff = pd.DataFrame({"id": range(8), "first_name": words(8), "last_name": words(8), "remote": [1, 1] + [0] * 6})
    staff["photo"], staff["email"] = "http://intranet/ann.bmp", staff.last_name.str.upper()
    staff["country"] = ["Japan", "France", "Peru", "Kenya", "India", "Spain", "Chile", "Fiji"]
    staff["territory"] = ["APAC", "EMEA", "LATAM", "EMEA"] * 2
    tables = {"products": products, "sales": sales, "staff": staff, "states": STATES}
    schema = {"sales": {"entity": "customer_id", "columns": {"item_id": "id"}}, "states": {"synthesize": True}}
    return tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 10}).sample()


def test_a_product_fits_its_price_and_brand_and_a_package_its_goods(made):
    products = made["products"]
    assert (products.name.str.split().str[0] == products.brand).all()
    assert products.pack[products.category == "Drinks"].str.endswith("ml bottles").all()
    devices = products[products.category == "Technology"]
    dear = {name.split(" ", 1)[1].rsplit(" ", 1)[0] for name in grammar.phrases("<electronics_2>").to_pylist()}
    assert (devices.name.str.contains("|".join(dear)) == (devices.price > 300)).all()


def test_an_id_that_crosses_families_keeps_the_columns_that_it_fixes(made):
    items = made["sales"].groupby("item_id").nunique()
    assert 60 < len(items) < 120 and items.customer_id.mean() > 4
    assert (items[["aisle", "weight"]] == 1).all().all()


def test_a_small_table_invents_no_flag_no_photo_and_no_territory_that_is_absurd(made):
    staff = made["staff"]
    assert set(staff.remote) <= {0, 1} and not staff.email.str.contains("@").any()
    assert staff.photo.str.fullmatch(r"http://example.com/[a-z-]+\.bmp").all()
    continents = staff.country.map(lambda name: gazetteer.continent_of(gazetteer.country_named(name)))
    assert ((staff.territory == "EMEA") == continents.isin(["Europe", "Africa"])).all()


def test_known_places_are_copied_or_else_keep_their_codes(made):
    states = STATES.to_dict("list")
    assert not detected({"states": states})["states"].synthesize
    assert detected({"states": states | {"revenue": range(100, 100 + len(STATES))}})["states"].synthesize
    known = made["states"][made["states"].name.isin(STATES.name)]
    assert len(known.merge(STATES)) > 0.9 * len(known) > 20


def test_a_key_that_records_leave_out_is_left_out(tablekin_command, tmp_path):
    records = [{"n": n, "note": None if n % 2 else "a"} | ({"size": n} if n % 3 else {}) for n in range(60)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    tablekin_command("run", tmp_path / "in.jsonl", "--output", tmp_path / "out.jsonl", "--params", "training.steps=2")
    made = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert {tuple(each) for each in made} == {("n", "note"), ("n", "note", "size")}
    assert all(each.get("size", 0) is not None for each in made) and any(each["note"] is None for each in made)
