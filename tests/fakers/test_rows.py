"""Made-up values that agree with their row and its parents."""

import re

import numpy as np
import pandas as pd
import pytest
from faker.decode import unidecode
from stages import planned

import tablekin
from tablekin.columns.fakers import gazetteer, grammar, pools
from tablekin.columns.fakers.things import products_of

PEOPLE, ORDERS = 400, 900
HOMES = {"Germany": ("Berlin", "101##", "+49"), "USA": ("Austin", "733##", "+1"), "Japan": ("Tokyo", "100-####", "+81")}
rng = np.random.default_rng(0)


def words(count):
    return ["Q" + "".join(each) for each in rng.choice(list("aeioulmnrst"), (count, 7))]


def digits(layout):
    return re.sub("#", lambda _: str(rng.integers(10)), layout)


def customers():
    """Half of them live in towns of their own."""
    real = pd.DataFrame({"id": range(1, PEOPLE + 1), "first_name": words(PEOPLE), "last_name": words(PEOPLE)})
    real["email"] = (real.first_name + "." + real.last_name + "@corp.test").str.lower()
    real["billing_email"] = real.email.where(real.id % 4 > 0, "accounts." + real.email)
    real["sex"], real["country"] = rng.choice(["F", "M"], PEOPLE), rng.choice(list(HOMES), PEOPLE)
    real["salutation"] = real.sex.map({"F": "Ms.", "M": "Mr."})
    real["label"] = real.last_name.str.upper() + ", " + real.first_name + " (" + real.id.astype(str) + ")"
    real["street"] = [f"{rng.integers(1, 99)} {word} Road" for word in words(PEOPLE)]
    real["city"] = np.where(real.id % 2, [HOMES[each][0] for each in real.country], words(PEOPLE))
    real["zip"] = [digits(HOMES[each][1]) for each in real.country]
    real["phone"] = [digits(HOMES[each][2] + " 2## ### ####") for each in real.country]
    return real


def shop():
    people, names = customers(), [f"{a} {b}" for a, b in zip(words(120), words(120), strict=True)]
    products = pd.DataFrame({"id": range(1, 121), "name": names, "category": rng.choice(["Drinks", "Brake Pads"], 120)})
    products["slug"] = products.name.str.lower().str.replace(" ", "-")
    products["url"] = "https://shop.corp.test/p/" + products.slug + "?ref=" + [digits("######") for _ in names]
    buyers = people.iloc[rng.integers(PEOPLE, size=ORDERS)].reset_index(drop=True)
    orders = pd.DataFrame({"id": range(1, ORDERS + 1), "customer_id": buyers.id})
    orders["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=ORDERS), "D")
    orders["reference"] = orders.day.dt.strftime("INV-%Y-") + orders.id.map("{:05}".format)
    orders["contact"] = buyers.email.where(rng.random(ORDERS) < 0.8, orders.id.map("gift{}@else.test".format))
    orders["remark"] = orders.id.map("Order {} was placed online.".format)
    calls = pd.DataFrame({"phone": [*people.phone[:30], *(digits("+1 3## ### ####") for _ in range(70))]})
    logins = pd.DataFrame({"email": rng.choice(people.email, 300), "seconds": rng.integers(99, size=300)})
    return {"customers": people, "products": products, "orders": orders, "calls": calls, "logins": logins}


@pytest.fixture(scope="module")
def real():
    return shop()


@pytest.fixture(scope="module")
def model(real, tmp_path_factory):
    keys = {"products": {"unique": [["slug"]]}, "orders": {"unique": [["reference"]]}}
    folder = tmp_path_factory.mktemp("rows") / "model"
    tablekin.fit(real, schema={"tables": keys}, params={"training.steps": 10}).save(folder)
    assert not re.search(r"corp\.test|Q[aeioulmnrst]{7}", "".join(map(type(folder).read_text, folder.glob("*.json"))))
    return tablekin.load(folder)


@pytest.fixture(scope="module")
def made_shop(model):
    return model.sample()


def test_a_person_is_whole(made_shop):
    for person in made_shop["customers"].itertuples():
        locale = {"Germany": "de_DE@latin", "USA": "en_US", "Japan": "ja_JP@latin"}[person.country]
        sex = {"F": "female", "M": "male"}[person.sex]
        assert person.first_name in map(unidecode, pools.names(locale, f"first_name_{sex}")[0].to_pylist())
        assert person.salutation == {"F": "Ms.", "M": "Mr."}[person.sex]
        local = re.sub(r"[^a-z.]", "", f"{person.first_name}.{person.last_name}".lower())
        assert re.fullmatch(rf"{local}\d*@example\.\w+", person.email)


def test_a_place_is_whole(made_shop):
    people = made_shop["customers"]
    for person in people.itertuples():
        country, (home, layout, calling_code) = gazetteer.country_named(person.country), HOMES[person.country]
        assert person.phone.startswith(calling_code + " ")
        assert person.city == home or person.city not in [each[0] for each in HOMES.values()]
        if city := country.city(person.city):
            assert re.fullmatch((layout if person.city == home else city.postal_code).replace("#", r"\d"), person.zip)
    assert people.street[people.country == "Germany"].str.fullmatch(r"\D+ \d+").all()
    assert people.phone[people.city == "Austin"].str.fullmatch(r"\+1 512 555 01\d\d").all()
    assert people.city[people.country == "Germany"].isin(["Hamburg", "Bremen", "Leipzig", "Bonn", "Kiel"]).any()


def test_values_are_made_of_the_synthetic_ones(made_shop):
    people, products, orders = (made_shop[name] for name in ("customers", "products", "orders"))
    assert (
        people.label == people.last_name.str.upper() + ", " + people.first_name + " (" + people.id.astype(str) + ")"
    ).all()
    assert (products.slug == products.name.str.lower().str.replace(" ", "-")).mean() > 0.95
    assert (
        products.url.str.replace(r"\d{6}$", "", regex=True) == "https://example.com/p/" + products.slug + "?ref="
    ).all()
    assert (orders.reference == orders.day.dt.strftime("INV-%Y-") + orders.id.map("{:05}".format)).all()


def test_a_product_fits_its_category(made_shop):
    for category, names in made_shop["products"].groupby("category").name:
        known = set(grammar.phrases(products_of(category)).to_pylist())
        assert names.str.contains("Brake Pad").all() == (category == "Brake Pads")
        assert names.isin(known).mean() > 0.95


def test_contacts_agree_and_join_as_in_the_source(made_shop):
    people, orders = made_shop["customers"], made_shop["orders"]
    assert (people.email == people.billing_email).mean() == pytest.approx(0.75, abs=0.07)
    theirs = orders.customer_id.map(people.set_index("id").email)
    assert (orders.contact == theirs).mean() == pytest.approx(0.8, abs=0.05)
    assert made_shop["logins"].email.isin(people.email).all()
    assert made_shop["calls"].phone.isin(people.phone).mean() == pytest.approx(0.3, abs=0.15)


def test_keys_hold_in_shards(model):
    made = model.sample(scale=6, params={"sampling.shard_rows": 4000})
    assert made["products"].slug.is_unique and made["customers"].email.str.lower().is_unique
    assert made["logins"].email.isin(made["customers"].email).all()
    theirs = made["orders"].customer_id.map(made["customers"].set_index("id").email)
    assert (made["orders"].contact == theirs).mean() == pytest.approx(0.8, abs=0.03)


def test_given_rows_lead_what_is_made_up(model):
    given = pd.DataFrame({"id": [7, 8], "last_name": ["Zed", "Yon"], "country": ["France", "Italy"], "sex": ["F", "M"]})
    made = model.sample(given={"customers": given})
    people = made["customers"]
    assert people.phone.str[:3].tolist() == ["+33", "+39"]
    assert people.label.tolist() == [f"ZED, {people.first_name[0]} (7)", f"YON, {people.first_name[1]} (8)"]
    assert made["logins"].email.isin(people.email).all()


def test_a_text_that_follows_from_an_id_is_no_leak(real, made_shop):
    tables = ("customers", "orders")
    report = tablekin.evaluate(*({name: each[name] for name in tables} for each in (real, made_shop)))
    assert set(made_shop["orders"].remark) & set(real["orders"].remark)
    assert not [each for each in report.to_dict()["privacy"]["reuse"] if "remark" in each["columns"]]


@pytest.mark.parametrize(
    ("write", "is_kept"),
    [
        ("item-{}".format, True),
        ("paid {} to Sarah Quuxington".format, False),
        ("/home/quuxington/{}.log".format, False),
        ("{} call 030 5551 2345".format, False),
        ("quuxington.com/{}".format, False),
    ],
)
def test_a_template_keeps_nothing_personal(write, is_kept):
    frame = pd.DataFrame({"id": range(100, 160), "note": list(map(write, range(100, 160)))})
    plan, _ = planned({"t": frame}, {"t": {"columns": {"note": "text"}}})
    assert bool(plan.discovered_rules["t"]) == is_kept
    assert not re.search("uuxing|5551", plan.model_dump_json())


def test_a_path_goes_on_from_its_parents():
    parents = [None, None, *(int(rng.integers(1, row + 1)) for row in range(2, 90))]
    names, paths = words(90), []
    for name, parent in zip(names, parents, strict=True):
        paths.append((paths[parent - 1] if parent else "") + "/" + name.lower())
    real = pd.DataFrame({"id": range(1, 91), "parent_id": pd.array(parents, "Int64"), "name": names, "url": paths})
    made = tablekin.fit({"folders": real}, params={"training.steps": 5}).sample()["folders"].dropna()
    above = made.parent_id.map(made.set_index("id").url)
    assert len(above.dropna()) > 40 and (made.url == above + "/" + made.name.str.lower())[above.notna()].all()


def test_a_composition_can_be_ignored():
    frame = pd.DataFrame({"id": range(100, 160), "code": [f"item-{each}" for each in range(100, 160)]})
    assert planned({"t": frame})[0].discovered_rules["t"] == ["code IS MADE OF id"]
    assert not planned({"t": frame}, {"t": {"ignore_rules": ["code IS MADE OF id"]}})[0].parts["t"].recipes


def test_a_code_fits_its_country_and_a_common_city_its_parents():
    countries = list(gazetteer.countries().values())[:40]
    homes = [countries[each] for each in rng.integers(40, size=120)]
    offices = {"country": [each.names[0] for each in homes], "country_code": [each.code for each in homes]}
    lands = pd.DataFrame({"id": [1, 2, 3], "name": ["France", "Italy", "Spain"]})
    sites = pd.DataFrame({"id": range(24), "country_id": [1, 2, 3] * 8, "city": ["Paris", "Rome", "Madrid"] * 8})
    states = pd.DataFrame({"id": range(30), "country_id": [1, 2, 3] * 10, "area": rng.random(30)})
    shops = sites.rename(columns={"country_id": "state_id"}).assign(state_id=range(24))
    real = {"offices": pd.DataFrame(offices), "countries": lands, "sites": sites, "states": states, "shops": shops}
    keys = {"offices": {"foreign_keys": [], "columns": dict.fromkeys(offices, "categorical")}}
    made = tablekin.fit(real, schema={"tables": keys}, params={"training.steps": 2}).sample()
    names, codes = (made["offices"][each].map(gazetteer.country_named) for each in offices)
    assert names.notna().all() and (names == codes).all()
    made["shops"]["country_id"] = made["shops"].state_id.map(made["states"].set_index("id").country_id)
    for rows in (made["sites"], made["shops"]):
        assert rows.country_id.eq(rows.city.map({"Paris": 1, "Rome": 2, "Madrid": 3})).all()


def test_ids_without_a_table_keep_to_their_family_and_fix_their_columns():
    baskets = pd.DataFrame({"customer_id": rng.integers(80, size=300), "basket_id": np.arange(5000, 5300)})
    baskets["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(40, size=300), "D")
    baskets["channel"], baskets["note"] = rng.choice(["web", "app", "shop"], 300), words(300)
    lines = baskets.loc[baskets.index.repeat(rng.integers(1, 5, 300))].reset_index(drop=True)
    lines["basket_id"] = lines.basket_id.astype("Int64").where(lines.customer_id % 10 > 0)
    lines["item_id"] = rng.integers(200, size=len(lines)) * 7
    lines["item_name"] = np.array(words(1400))[lines.item_id]
    kinds = {"lines": {"columns": {"item_name": "text", "note": "text", "item_id": "id"}}}
    made = tablekin.fit({"lines": lines}, schema={"tables": kinds}, params={"training.steps": 60}).sample()["lines"]
    assert made.basket_id.nunique() < 0.8 * made.basket_id.count()
    assert (made.groupby("basket_id")[["customer_id", "day", "channel", "note"]].nunique() == 1).all(axis=None)
    assert (made.groupby("item_id").item_name.nunique() == 1).all() and made.item_name.nunique() > 100


def test_an_entity_fixes_a_date_that_is_part_of_a_key():
    visits = np.arange(90).repeat(2)
    days = np.datetime64("2022-01-01") + visits * 4
    findings = pd.DataFrame({"patient_id": visits // 3, "visit_id": visits + 700, "day": days, "code": ["a", "b"] * 90})
    tables = {"patients": pd.DataFrame({"patient_id": range(30)}), "findings": findings}
    plan, _ = planned(tables, {"findings": {"primary_key": ["day", "code"]}})
    assert "day" in next(part for part in plan.parts.values() if part.entity).columns


def test_an_email_may_be_a_parent_s_login():
    users = pd.DataFrame({"id": range(1, 41), "login": [word.lower() for word in words(40)]})
    emails = pd.DataFrame({"id": range(1, 41), "user_id": users.id, "address": users.login + "@corp.test"})
    assert "address IS MADE OF users.login" in planned({"users": users, "emails": emails})[0].parts["emails"].rules


def drawn(tables, **options):
    return tablekin.fit(tables, params={"training.steps": 2}, **options).sample()


def test_a_repeated_email_is_its_rows_persons_and_a_contact_number_reaches_nobody():
    real = pd.DataFrame({"patient_id": range(60), "first_name": words(60), "last_name": words(60)})
    real["email"] = [f"{word}.x@corp.test".lower() for word in words(60)]
    real.loc[50:, "email"] = real.email[:10].to_numpy()
    real["sex"], real["contact_number"] = rng.choice(["F", "M"], 60), rng.integers(6 * 10**9, 10**10, 60)
    made = drawn({"patients": real}, schema={"tables": {"patients": {"entity": ["email"]}}})["patients"]
    firsts = made.drop_duplicates("email")
    assert len(firsts) < len(made)
    assert (firsts.email.str.partition("@")[0] == (firsts.first_name + "." + firsts.last_name).str.lower()).all()
    assert made.contact_number.astype(str).str.fullmatch(r"\d{3}55501\d\d").all()


@pytest.mark.parametrize("shared", ["NA", "Unclimbed"])
def test_a_placeholder_in_two_columns_is_no_evidence_of_a_copy(shared):
    real = pd.DataFrame({"id": range(200), "country": rng.choice(["Japan", "France", "Nepal"], 200)})
    real["permit_code"] = [digits("QX#####") for _ in range(200)]
    real.loc[real.id % 3 == 0, ["country", "permit_code"]] = shared
    assert not drawn({"ascents": real})["ascents"].permit_code.str.contains("Japan|France|Nepal").any()


def test_an_id_begins_with_its_parents_code():
    peaks = pd.DataFrame({"peak_id": [word[1:6].upper() for word in words(30)], "height": range(30)})
    climbs = pd.DataFrame({"peak_id": rng.choice(peaks.peak_id, 150)})
    climbs["climb_id"] = climbs.peak_id + rng.permutation(np.arange(10000, 99999))[:150].astype(str)
    made = drawn({"peaks": peaks, "climbs": climbs})["climbs"]
    assert made.climb_id.is_unique and (made.climb_id.str[:-5] == made.peak_id).all()


def test_two_parents_differ_although_both_may_be_unknown():
    real = pd.DataFrame({"id": range(1, 301), "mother_id": rng.integers(1, 7, 300)})
    real["father_id"] = (real.mother_id + rng.integers(5, size=300)) % 6 + 1
    real.loc[:59, ["mother_id", "father_id"]] = -1
    keys = [{"columns": [name], "parent": "breeders", "enforced": False} for name in ("mother_id", "father_id")]
    tables = {"pups": real, "breeders": pd.DataFrame({"id": range(1, 7), "weight": range(30, 36)})}
    made = drawn(tables, schema={"tables": {"pups": {"foreign_keys": keys}}})["pups"]
    assert set(made.mother_id[made.mother_id == made.father_id]) <= {-1}
    assert set(made.father_id) == set(real.father_id)


def test_rare_names_and_labels_read_as_what_they_are():
    teams = ["Japan", "Japan, Nepal", "France, Nepal", "Spain, Italy", "France, Italy", "Spain, Chile", "Japan, Chile"]
    real = pd.DataFrame({"id": range(120), "peak_name": words(120)})
    real["team"] = teams * 15 + [f"Japan, {word}" for word in words(15)]
    real["base"] = ["Denver", "Seattle", "Boston"] * 36 + ["Austin", "Miami", "Chicago"] * 4
    real["doctor_field"] = ["Pediatrics"] * 112 + ["Oncology", "Dermatology"] * 4
    made = drawn({"peaks": real})["peaks"]
    assert made.peak_name.str.fullmatch(r"\D+ Peak").all() and made.base.map(gazetteer.cities_named).all()
    assert not made.team.str.contains(r"\d").any() and not made.doctor_field.str.contains(r"\d").any()


def test_a_table_without_a_country_is_placed_by_its_streets_phones_or_cities():
    houses = pd.DataFrame({"id": range(40), "address": [f"{word}straße {digits('1#')}" for word in words(40)]})
    tenants = pd.DataFrame({"id": range(40), "last_name": words(40)})
    tenants["phone"] = [digits("+33 6 ## ## ## ##") for _ in range(40)]
    shops = pd.DataFrame({"id": range(40), "city": words(40)})
    shops["address"] = [f"1 {word} Road, Salem, OR 97301" for word in words(40)]
    made = drawn({"houses": houses, "tenants": tenants, "shops": shops})
    assert all(
        f", {city}, " in address for city, address in zip(made["shops"].city, made["shops"].address, strict=True)
    )
    assert made["houses"].address.str.fullmatch(r"\D+ \d+\w?").all()
    french = pools.names("fr_FR", "last_name_male")[0].to_pylist()
    assert made["tenants"].last_name.isin(list(map(unidecode, french))).mean() > 0.6


def names_of(locale, what):
    return set(map(unidecode, pools.names(locale, what)[0].to_pylist()))


def test_names_fit_the_nationality_and_middle_names_the_first():
    real = pd.DataFrame({"id": range(90), "first_name": words(90), "middle_names": words(90), "last_name": words(90)})
    made = drawn({"artists": real.assign(nationality=["French", "Italian"] * 45), "heirs": real})
    french = made["artists"].query("nationality == 'French'")
    assert len(french) and french.last_name.isin(names_of("fr_FR", "last_name_male")).mean() > 0.6
    for table, locale in ((french, "fr_FR"), (made["heirs"], "en_US")):
        is_male = table[["first_name", "middle_names"]].isin(names_of(locale, "first_name_male"))
        assert 0 < is_male.first_name.mean() < 1 and is_male.first_name.equals(is_male.middle_names)


def test_persons_and_organisations_are_told_by_the_values():
    known = ["Mary", "John", "Susan", "Peter"] * 3
    real = pd.DataFrame({"id": range(40), "name": [f"{word} Inc." for word in words(40)]})
    real["primary_poc"] = [f"{first} {last}" for first, last in zip(known + words(28), words(40), strict=True)]
    shops = real[["id", "name"]].assign(email=[f"info@{word}.test" for word in words(40)])
    donors = pd.DataFrame({"id": range(40), "donor_type": ["Individual", "Foundation"] * 20})
    donors["donor_name"] = [name for word in words(20) for name in (f"Mary {word}", f"{word} Fund")]
    airports = pd.DataFrame({"id": range(40), "full_name": [f"{word} International Airport" for word in words(40)]})
    made = drawn({"accounts": real, "suppliers": shops, "donors": donors, "airports": airports})
    assert made["accounts"].primary_poc.str.split().str[0].str.lower().isin(pools.known_names()[0]).all()
    assert (made["suppliers"].email.str[:3] == made["suppliers"].name.str[:3].str.lower()).mean() > 0.9
    is_fund = made["donors"].donor_name.str.contains("Foundation$|Trust$|Fund$|Society$")
    assert is_fund.equals(made["donors"].donor_type == "Foundation")
    assert made["airports"].full_name.str.contains("Air").all()


def test_rare_cities_are_no_noise_and_no_flight_ends_where_it_starts():
    cities = ["Denver"] * 12 + ["Boston"] * 12 + ["Austin", "Miami", "Chicago", "Seattle", "Dallas", "Phoenix"] * 4
    real = pd.DataFrame({"id": range(48), "origin": cities, "destination": np.roll(cities, 23)})
    real = real[real.origin != real.destination]
    model = tablekin.fit({"flights": real}, params={"training.steps": 2})
    made = model.sample(scale=20)["flights"]
    assert (made.origin != made.destination).all() and made.origin.nunique() > 4
    others = real.replace({"Austin": "Omaha", "Miami": "Tampa", "Chicago": "Detroit", "Seattle": "Portland"})
    others = others.replace({"Dallas": "Houston", "Phoenix": "Tucson"})
    found = tablekin.evaluate({"flights": real}, {"flights": others}).to_dict()["findings"]
    assert {each["level"] for each in found if "none of" in each["problem"]} == {"remark"}


def test_seasons_row_numbers_and_a_key_with_orphans():
    teams = pd.DataFrame({"team_id": range(30), "country": ["Japan", "Spain", "Chile"] * 10})
    years = rng.integers(1990, 2020, 200)
    real = pd.DataFrame({"index": range(200), "game_id": range(500, 700), "team_id": rng.integers(0, 32, 200)})
    real["season"] = [f"{year}/{(year + 1) % 100:02}" for year in years]
    real["country"] = real.team_id.map(teams.country).where(real.index % 10 > 0, "Peru")
    real["medal_code"] = pd.Series(["G1", "S2", "B3"] * 66 + ["G1", None])
    real["medal"] = ["Gold", "Silver", "Bronze"] * 66 + ["Gold"] * 2
    keys = [{"columns": ["team_id"], "parent": "teams", "enforced": False}]
    schema = {"tables": {"games": {"foreign_keys": keys, "columns": {"season": "datetime"}}}}
    made = tablekin.fit({"teams": teams, "games": real}, schema=schema, params={"training.steps": 2}).sample(scale=5)
    games = made["games"]
    assert games["index"].is_unique and games.medal.notna().all()
    assert ((games.season.str[:4].astype(int) + 1) % 100 == games.season.str[5:].astype(int)).all()


def test_an_invented_winner_is_one_of_the_two_sides():
    draw = np.random.default_rng(0)
    names = np.array([f"Q{a}{b}o Town" for a in "aeioulmnrstkbd" for b in "aeioulmnrstkbd"])
    sides = draw.integers(len(names), size=500)
    games = pd.DataFrame({"home": names[sides], "away": names[sides - draw.integers(1, len(names), 500)]})
    games["winner"] = games.home.where(draw.random(500) < 0.5, games.away)
    schema = {"tables": {"games": {"columns": dict.fromkeys(games, "categorical")}}}
    made = tablekin.fit({"games": games}, schema=schema, params={"training.steps": 30}).sample()["games"]
    assert ((made.winner == made.home) | (made.winner == made.away)).mean() > 0.9
    assert 0.3 < (made.winner == made.home).mean() < 0.7 and not made.winner.isin(names).all()
