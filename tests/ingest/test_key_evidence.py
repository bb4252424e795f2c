"""What counts as evidence for a guessed foreign key."""

import uuid

import numpy as np
import pytest
from ingest.detect import detected, links


def all_links(schema):
    return {(name, *link) for name, table in schema.items() for link in links(table)}


def uuids(rng, count):
    return [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(count)]


def test_a_shop_with_one_language_gets_no_composite_keys():
    def ids(count):
        return list(range(1, count + 1))

    tables = {
        "xy_lang": {"id_lang": [1]},
        "xy_info": {"id_info": [1]},
        "xy_order": {"id_order": ids(5), "id_lang": [1] * 5, "id_product": [1, 2, 2, 3, 9]},
        "xy_order_state": {"id_order_state": ids(12)},
        "xy_order_state_lang": {"id_order_state": ids(12), "id_lang": [1] * 12},
        "xy_product": {"id_product": ids(9)},
        "xy_product_lang": {"id_product": ids(9), "id_lang": [1] * 9},
    }
    keys = {name: {"primary_key": list(tables[name])} for name in ("xy_order_state_lang", "xy_product_lang")}
    schema = detected(tables, from_source=keys | {"xy_lang": {"primary_key": "id_lang"}})
    assert all_links(schema) == {
        ("xy_order", "id_lang", "xy_lang"),
        ("xy_order", "id_product", "xy_product"),
        ("xy_order_state_lang", "id_order_state", "xy_order_state"),
        ("xy_order_state_lang", "id_lang", "xy_lang"),
        ("xy_product_lang", "id_product", "xy_product"),
        ("xy_product_lang", "id_lang", "xy_lang"),
    }


def test_a_constant_may_be_part_of_the_only_key_to_a_parent():
    tables = {
        "headers": {"tenant_id": [1] * 30, "voucher_no": np.arange(30)},
        "postings": {"tenant_id": [1] * 90, "voucher_no": np.arange(90) // 3},
    }
    schema = detected(tables, from_source={"headers": {"primary_key": ["tenant_id", "voucher_no"]}})
    assert links(schema["postings"]) == [("tenant_id", "voucher_no", "headers")]


@pytest.mark.parametrize(("suppliers_per_part", "is_composite"), [(2, True), (10, False)])
def test_pairs_are_a_key_only_if_the_parent_lacks_many_others(rng, suppliers_per_part, is_composite):
    pairs = np.array([(part, (part + step) % 10) for part in range(20) for step in range(suppliers_per_part)])
    sold = rng.choice(pairs, 300)
    tables = {
        "parts": {"id": np.arange(20)},
        "suppliers": {"id": np.arange(10)},
        "offers": {"part_id": pairs[:, 0], "supplier_id": pairs[:, 1]},
        "sales": {"id": np.arange(300), "part_id": sold[:, 0], "supplier_id": sold[:, 1]},
    }
    singles = [("part_id", "parts"), ("supplier_id", "suppliers")]
    assert links(detected(tables)["sales"]) == ([("part_id", "supplier_id", "offers")] if is_composite else singles)


def test_a_column_that_names_one_table_refers_to_no_other():
    tables = {
        "device_types": {"id": [101, 102]},
        "content_types": {"id": np.arange(1, 50)},
        "devices": {"id": np.arange(30), "device_type_id": [1, 2, 3] * 10},
    }
    assert all_links(detected(tables)) == set()


@pytest.mark.parametrize("name", ["meta_id", "rowid"])
def test_ids_of_the_same_name_are_each_their_tables_own(name):
    tables = {"postmeta": {name: np.arange(1, 200)}, "termmeta": {name: np.arange(1, 30)}}
    assert all_links(detected(tables)) == set()


def test_a_number_within_a_group_is_no_reference_to_the_row_id():
    stages = {"key_id": np.arange(1, 61), "stage_number": [1, 2, 3] * 20}
    groups = {"key_id": np.arange(1, 41), "stage_number": [1, 2] * 20}
    assert all_links(detected({"tournament_stages": stages, "groups": groups})) == set()


@pytest.mark.parametrize(("name", "closes"), [("last_order_id", True), ("batch_id", False)])
def test_only_a_fitting_name_closes_a_cycle(rng, name, closes):
    tables = {
        "customers": {"id": np.arange(100), name: np.arange(100) % 50},
        "orders": {"id": np.arange(50), "customer_id": rng.integers(0, 100, 50)},
    }
    assert links(detected(tables)["customers"]) == [(name, "orders")] * closes
    del tables["orders"]["customer_id"]
    assert links(detected(tables)["customers"]) == [(name, "orders")]


@pytest.mark.parametrize("has_stray", [False, True])
def test_uuids_that_all_match_are_a_key_beside_declared_ones(rng, has_stray):
    flows, realms = uuids(rng, 8), uuids(rng, 2)
    tables = {
        "flow": {"id": flows, "realm_id": realms * 4},
        "sizes": {"id": [1, 2, 3]},
        "realm": {"id": realms, "browser": [flows[0], *(uuids(rng, 1) if has_stray else flows[1:2])], "size": [1, 3]},
    }
    source = {"flow": {"foreign_keys": [{"columns": "realm_id", "parent": "realm", "parent_columns": "id"}]}}
    assert links(detected(tables, from_source=source)["realm"]) == ([] if has_stray else [("browser", "flow")])


def test_a_key_leads_to_the_table_that_owns_the_values(rng):
    people = uuids(rng, 12)
    tables = {
        "user_entity": {"id": people},
        "credentials": {"id": uuids(rng, 12), "user_id": people},
        "logins": {"user_id": people[:6] * 3},
    }
    assert links(detected(tables)["logins"]) == [("user_id", "user_entity")]


def test_a_key_that_is_left_out_displaces_no_other():
    images = {"id": np.arange(40), "product_id": np.arange(40) // 2, "side_code": ["front", "back"] * 20}
    thumbnails = {"image_id": images["id"], "product_id": images["product_id"], "side_code": images["side_code"]}
    tables = {"products": {"id": np.arange(20)}, "images": images, "thumbnails": thumbnails}
    schema = detected(tables, from_source={"images": {"unique": [["product_id", "side_code"]]}})
    assert set(links(schema["thumbnails"])) == {("image_id", "images"), ("product_id", "products")}


def test_a_key_to_the_id_in_a_longer_key_yields_to_a_whole_key_and_can_be_declared():
    tables = {
        "statuses": {"id": [5, 5, 6, 6, 7], "language_id": [1, 2, 1, 2, 1]},
        "products": {"status_id": [5, 6, 7, 5]},
        "orders": {"status_id": [5, 6, 7, 5], "language_id": [1, 2, 1, 2]},
        "strays": {"status_id": [1, 2, 3, 5]},
    }
    source = {"statuses": {"primary_key": ["id", "language_id"]}}
    schema = detected(tables, from_source=source)
    assert all_links(schema) == {
        ("products", "status_id", "statuses"),
        ("orders", "status_id", "language_id", "statuses"),
    }
    declared = {"products": {"foreign_keys": [{"columns": "status_id", "parent": "statuses", "parent_columns": "id"}]}}
    assert detected(tables, declared, source)["products"].foreign_keys == schema["products"].foreign_keys


@pytest.mark.parametrize("with_numbers", [True, False])
def test_a_parents_name_in_the_row_shows_a_key_under_any_name(with_numbers):
    names, (start, end, bike) = (
        np.array([f"Quay {each}" for each in "ABCDEFGHIJ"]),
        np.random.default_rng(0).integers(10, size=(3, 99)),
    )
    trips = {"Start Station": names[start], "End Station": names[end], "Bike": bike + 1}
    trips |= {"Start Terminal": start + 1, "End Terminal": end + 1} if with_numbers else {}
    found = detected({"stations": {"station_id": range(1, 11), "name": names}, "trips": trips})["trips"]
    noun = "Terminal" if with_numbers else "Station"
    assert sorted(links(found)) == [(f"End {noun}", "stations"), (f"Start {noun}", "stations")]
    assert found.columns["End Station"] != "categorical"


def test_a_pedigree_refers_to_itself_though_some_parents_are_elsewhere():
    mothers = [f"{at // 3:04}" if at % 5 else f"zoo_{at}" for at in range(3, 153)]
    animals = {"animal_id": [f"{at:04}" for at in range(3, 153)], "mother_id": mothers, "birth_year": [1990] * 150}
    weights = {"animal_id": animals["animal_id"] * 2, "infant_birth_year": [2001] + [None] * 299}
    found = detected({"animals": animals, "weights": weights})
    assert links(found["animals"]) == [("mother_id", "animals")] and found["weights"].subject == "animals"
