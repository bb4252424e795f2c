"""Labels that lie in a table of their own, or that have an id beside them."""

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected

import tablekin
from tablekin.columns.fakers import gazetteer

PLATFORMS = ["Wii", "PS2", "X360", "Quuxbox", "Zorblet"]
rng = np.random.default_rng(0)


def shop():
    """Of the last two platforms, one has many sales but one buyer, and the other has none."""
    sales = pd.DataFrame({"id": range(1, 301), "customer_id": rng.integers(1, 61, 300)})
    sales["platform_id"] = np.where(sales.customer_id == 1, 4, rng.integers(1, 4, 300))
    sales.loc[:9, ["customer_id", "platform_id"]] = 1, 4
    return {
        "customers": pd.DataFrame({"id": range(1, 61), "age": rng.integers(20, 70, 60)}),
        "platform": pd.DataFrame({"id": range(1, 6), "platform_name": PLATFORMS}),
        "sales": sales,
    }


def test_a_list_of_things_keeps_the_labels_that_enough_subjects_use(tmp_path):
    model = tablekin.fit(shop(), params={"training.steps": 2})
    assert list(model.sample()["platform"].platform_name) == [*PLATFORMS[:3], "Platform-4", "Platform-5"]
    model.save(tmp_path / "model")
    assert not any(b"Quuxbox" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_its_printed_schema_still_hides_the_rare_labels():
    said = {"platform": {"synthesize": False, "keep_common": ["platform_name"], "columns": {"platform_name": "text"}}}
    assert detected(shop(), said)["platform"].made_up_in_copy == ["platform_name"]


@pytest.mark.parametrize(
    "change",
    [
        {"price": range(5)},
        {"platform_name": [f"{each} Oyelaran" for each in ("Bisi", "Dayo", "Femi", "Kemi", "Tunde")]},
        {"platform_name": ["王伟", "李娜", "张敏", "刘洋", "陈静"]},
    ],
)
def test_a_table_with_measures_or_people_is_no_such_list(change):
    tables = shop()
    assert detected(tables | {"platform": tables["platform"].assign(**change)})["platform"].synthesize


@pytest.mark.parametrize("table", ["vets", "peluqueros", "lekarze"])
@pytest.mark.parametrize("keys", [[1, 2, 3], ["BO", "PW", "RN"]])
def test_people_under_an_unknown_name_are_not_copied(table, keys):
    tables = {
        table: {"id": keys, "name": ["Oyelaran", "Wojtyla", "Nakagawa"]},
        "visits": {"id": range(90), "seen_id": keys * 30},
    }
    keyed = {table: {"primary_key": ["id"]}, "visits": {"foreign_keys": [{"columns": ["seen_id"], "parent": table}]}}
    found = detected(tables, from_source=keyed)[table]
    assert found.synthesize and not found.keep_common


def test_a_catalogue_keeps_the_keys_that_enough_subjects_use(tmp_path):
    keys = [(module, term) for module in ("AAA", "BBB", "CCC", "QUUX") for term in ("2013J", "2014B")]
    courses = pd.DataFrame(keys, columns=["module_code", "term_code"]).assign(days=range(240, 264, 3))
    students = courses.iloc[np.repeat(range(7), [150, 10, 30, 30, 20, 20, 1]), :2].assign(id=range(261), age=20)
    link = {"columns": ["module_code", "term_code"], "parent": "courses"}
    schema = {"tables": {"courses": {"primary_key": link["columns"]}, "students": {"foreign_keys": [link]}}}
    model = tablekin.fit({"courses": courses, "students": students}, schema=schema, params={"training.steps": 2})
    sizes = model.sample()["students"].value_counts(link["columns"])
    assert set(keys[:6]) <= set(sizes.index) and sizes["AAA", "2013J"] > 120
    model.save(tmp_path / "model")
    assert not any(b"QUUX" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_things_keep_the_names_that_are_their_keys_despite_a_misspelling():
    names = ["GTX Basic", "GTX Pro", "MG Special", "MG Advanced", "GTK 500", "GTX Plus"]
    products = pd.DataFrame({"product": [*names, "Quuxbox"], "price": [550, 4821, 55, 3393, 9768, 1096, 12]})
    deals = pd.DataFrame({"id": range(141), "product": [*names, "GTXPro"] * 20 + ["Quuxbox"]})
    made = tablekin.fit({"products": products, "deals": deals}, params={"training.steps": 2}).sample()
    listed = set(made["products"]["product"])
    assert set(names) <= listed and "Quuxbox" not in listed and set(made["deals"]["product"]) - listed == {"GTXPro"}


def test_an_id_goes_with_the_label_that_it_stands_for():
    tables, events = shop(), np.r_[rng.integers(12, size=260), 12 + np.arange(40) // 2]
    tables["sales"] = tables["sales"].assign(
        event_id=[f"E-{7 * each + 100}" for each in events], event_name=[f"Fair {each}" for each in events]
    )
    made = tablekin.fit(tables, params={"training.steps": 2}).sample()["sales"]
    common = made[made.event_name.isin([f"Fair {each}" for each in range(12)])]
    assert (
        len(common) > 150
        and (common.event_id.str[2:].astype(int) == 7 * common.event_name.str[5:].astype(int) + 100).all()
    )


def test_a_few_codes_get_no_invented_ones():
    people = pd.DataFrame({"id": range(30), "marital": list("S" * 12 + "M" * 8 + "DDDDWWWWPP")})
    assert set(tablekin.fit({"people": people}, params={"training.steps": 2}).sample()["people"].marital) == {"S", "M"}


@pytest.mark.parametrize("table", ["vets", "peluqueros"])
@pytest.mark.parametrize(
    "names",
    [
        ["Ann Lee", "Bob Stone", "Carl Young"],
        ["ann lee", "bob stone", "carl young"],
        ["Oyelaran", "Wojtyla", "Stone"],
        ["OYELARAN", "WOJTYLA", "LEE"],
        ["oyelaran", "o'wojtyla", "stone"],
        ["王伟", "李娜", "张敏"],
    ],
)
def test_an_applications_reference_data_is_no_list_of_people(table, names):
    tables = {
        "schema_migrations": {"version": ["20200101", "20200102"]},
        table: {"id": [1, 2, 3], "name": names},
        "visits": {"id": range(90), "seen_id": [1, 2, 3] * 30},
    }
    keyed = {table: {"primary_key": ["id"]}, "visits": {"foreign_keys": [{"columns": ["seen_id"], "parent": table}]}}
    found = detected(tables, from_source=keyed)[table]
    assert not found.keep_common and found.synthesize
    for labels in (["Bug", "Feature", "Support"], ["read_only", "full_access", "guest"], ["USD", "EUR", "CHF"]):
        tables[table]["name"] = labels
        assert not detected(tables, from_source=keyed)[table].synthesize


def test_tags_that_enough_subjects_type_are_kept_among_many_rare_ones():
    shared = ["funny", "dark humor", "atmospheric", "twist ending", "slow", "classic"]
    rare = ["".join(rng.choice(list("abcdefghijkl"), 7)) + " stuff" for _ in range(240)]
    tags = pd.DataFrame({"user_id": np.arange(300) % 49, "tag": shared * 10 + rare})
    made = set(tablekin.fit({"tags": tags}, params={"training.steps": 2}).sample()["tags"].tag)
    assert made >= set(shared) and made.isdisjoint(rare)


def test_a_star_keeps_its_calendar_and_its_classes_but_no_daily_measure():
    days = pd.date_range("2022-05-01", periods=40)
    tables = {
        "dim_date": pd.DataFrame({"date": days, "week no": days.strftime("W %V"), "month_name": days.month_name()}),
        "dim_rooms": pd.DataFrame({"room_id": ["RT1", "RT2"], "room_class": ["Standard", "Elite"]}),
        "stays": pd.DataFrame({"date": days.repeat(5), "room_id": ["RT1", "RT2"] * 100, "nights": range(200)}),
    }
    tables["stays"] = tables["stays"].assign(guest_segment_name="Business", guest_taxon_name="Homo sapiens")
    made = tablekin.fit(tables, params={"training.steps": 2}).sample()
    assert all(made[name].values.tolist() == tables[name].values.tolist() for name in ("dim_date", "dim_rooms"))
    assert made["stays"].date.isin(days).all()
    assert set(made["stays"].guest_segment_name + made["stays"].guest_taxon_name) == {"BusinessHomo sapiens"}
    assert detected(tables | {"dim_date": tables["dim_date"].assign(guests=range(40))})["dim_date"].synthesize


def test_a_table_that_is_keyed_by_a_category_is_a_code_list():
    names = ["bebes", "moveis_sala", "perfumaria", "esporte_lazer"]
    tables = {
        "translation": {"product_category_name": names, "english": ["baby", "furniture", "perfume", "sports"]},
        "products": {"id": range(200), "product_category_name": names * 50},
    }
    assert not detected(tables)["translation"].synthesize


def test_rare_towns_lie_in_the_country_of_the_known_cities():
    known = ["sao paulo", "rio de janeiro", "curitiba", "salvador", "recife", "brasilia", "fortaleza", "manaus"]
    known += ["belo horizonte", "porto alegre"]
    towns = known * 30 + ["vila " + "".join(rng.choice(list("abcdeilmno"), 7)) for _ in range(300)]
    states = rng.choice(["SP", "RJ", "PR", "MA", "PA", "SC", "AL", "MT", "MS", "GO", "RO", "TO"], len(towns))
    real = pd.DataFrame({"id": range(len(towns)), "customer_city": towns, "customer_state": states})
    made = tablekin.fit({"customers": real}, params={"training.steps": 2}).sample()["customers"]
    countries = [{city.country for city in gazetteer.cities_named(name)} for name in set(made["customer_city"])]
    assert all("BR" in each for each in countries if each)


def test_a_recurring_number_that_repeats_a_parents_id_is_an_id():
    tasks = {"id": np.arange(200), "element_key": np.arange(200) // 4 + 700}
    logs = {"task_id": np.arange(2000) % 200, "element_key": np.arange(2000) % 200 // 4 + 700}
    found = detected({"tasks": tasks, "logs": logs})
    assert [found[name].columns["element_key"] for name in ("tasks", "logs")] == ["id", "id"]


def test_a_state_that_is_abbreviated_as_st_holds_its_rare_towns():
    towns = ["".join(rng.choice(list("abcdeilmno"), 7)).title() for _ in range(400)]
    real = pd.DataFrame({"id": range(400), "cand_city": towns, "cand_st": rng.choice(["TX", "CA", "FL", "NY"], 400)})
    made = tablekin.fit({"candidates": real}, params={"training.steps": 2}).sample()["candidates"]
    known = [(gazetteer.cities_named(city), state) for city, state in zip(made.cand_city, made.cand_st, strict=True)]
    fits = [state in {city.region_code for city in cities} for cities, state in known if cities]
    assert fits and all(fits)
