"""Names, titles and places in tables whose columns say little about themselves."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected
from stages import planned

import tablekin
from tablekin.columns.fakers import gazetteer, grammar, pools

rng = np.random.default_rng(0)
STAFF, SHOPS, GOODS = 40, 150, 90


def words(count):
    return ["Q" + "".join(each) for each in rng.choice(list("aeioulmnrst"), (count, 7))]


def pairs(count):
    return [f"{a} {b}" for a, b in zip(words(count), words(count), strict=True)]


def shop(number, town):
    """Berlin is in Germany, but for one typing error."""
    country = ["Germany", "France", "Spain"][number % 3] if number else "Gremany"
    site = {"city": "Berlin" if number % 9 == 0 else town, "country": country, "since": str(1950 + number % 70)}
    return json.dumps({"site": site} if number % 10 < 9 else {})


@pytest.fixture(scope="module")
def model():
    staff = pd.DataFrame({"id": range(1, STAFF + 1), "full_name": pairs(STAFF), "manager_name": pairs(5) * 8})
    staff["region"] = ["Central", "East", "West", "Central", "East"] * 8
    staff["reports_to"] = pd.array([None, 1, 1, 1, *rng.integers(2, 5, STAFF - 4)], "Int64")
    staff["title"] = [f"{word} Manager" for word in words(STAFF)]
    goods = pd.DataFrame({"id": range(GOODS), "colour": rng.choice(["green", "grey", "blue"], GOODS)})
    goods["name"] = rng.choice(["Shirt", "Coat"], GOODS) + " (" + goods.colour.str.title() + ") " + goods.id.astype(str)
    goods["category"], goods["pack"] = "Drinks", [f"{n + 1} - 250 ml bottles" for n in range(GOODS)]
    goods["price"] = rng.uniform(5, 50, GOODS).round(2)
    shops = pd.DataFrame({"id": range(SHOPS), "details": list(map(shop, range(SHOPS), words(SHOPS)))})
    east, north = rng.choice([-122.3, 2.3, 139.7], SHOPS), {-122.3: 47.6, 2.3: 48.9, 139.7: 35.7}
    sites = pd.DataFrame({"id": range(SHOPS), "code": [word[:4].upper() for word in words(SHOPS)], "lon": east})
    sites["lat"], sites["address"] = sites.lon.map(north), [f"7 {word} Road, Unit 2, Qtown" for word in words(SHOPS)]
    trips = pd.DataFrame({"id": range(600), "site_id": rng.integers(40, size=600)})
    trips["origin"] = np.where(trips.id % 30, sites.code[trips.site_id], "OLDE")
    schema = {"staff": {"columns": {"title": "categorical", "manager_name": "pii"}}}
    tables = {"staff": staff, "products": goods, "shops": shops, "sites": sites, "trips": trips}
    return tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 10})


@pytest.fixture(scope="module")
def out(model):
    return model.sample()


def test_a_title_fits_the_place_in_the_hierarchy(out):
    staff = out["staff"]
    is_boss = staff.id.isin(staff.reports_to)
    chiefs, managers = (set(grammar.phrases(f"<job_{tier}>").to_pylist()) for tier in (3, 2))
    assert (staff.title.isin(chiefs | managers) == is_boss).all()
    assert (staff.title.isin(chiefs) == (is_boss & staff.reports_to.isna())).all()


def test_a_repeated_name_keeps_the_label_that_it_fixes(out):
    regions = out["staff"].groupby("manager_name").region.nunique()
    assert (regions == 1).all() and len(regions) < 10


def test_a_point_of_the_compass_names_no_country():
    assert not gazetteer.countries_with_region("Central") and gazetteer.countries_with_region("Texas") == ["US"]


def test_a_template_has_whole_words(out):
    goods = out["products"]
    assert (goods.name.str.extract(r"^(?:Shirt|Coat) \((\w+)\)")[0] == goods.colour.str.title()).all()


def test_a_dear_package_holds_more(out):
    goods = out["products"].sort_values("price")
    counts = goods.pack.str.split().str[0].astype(int)
    assert counts.is_monotonic_increasing and counts.nunique() == 3


def test_a_place_inside_an_optional_object_is_whole(out):
    sites = pd.DataFrame([each["site"] for each in map(json.loads, out["shops"].details) if each])
    assert set(sites.country[sites.city == "Berlin"]) == {"Germany"}
    french = sites.city[sites.country == "France"]
    assert french.map(gazetteer.countries()["FR"].city).notna().mean() > 0.15
    assert sites.since.astype(int).between(1940, 2030).all() and sites.since.nunique() > 30


def test_an_address_lies_at_its_coordinates(out):
    for spot, towns in {(47.6, -122.3): "Seattle", (48.9, 2.3): "Paris", (35.7, 139.7): "Tokyo"}.items():
        there = out["sites"].address[(out["sites"][["lat", "lon"]] == list(spot)).all(axis=1)]
        assert len(there) and there.str.contains(towns).all()


def test_a_label_that_repeats_a_parent_s_code_is_made_up_with_it(out):
    codes = out["sites"].set_index("id").code
    assert codes.str.fullmatch("[A-Z]{4}").all()
    assert (out["trips"].origin == out["trips"].site_id.map(codes)).mean() > 0.9


def test_a_rare_country_is_the_nearest_to_the_coordinates():
    names = [each.names[0] for each in gazetteer.countries().values()][100:160]
    real = pd.DataFrame({"id": range(60), "country": names, "latitude": -33.9, "longitude": [18.4, 151.2] * 30})
    schema = {"tables": {"huts": {"synthesize": True, "columns": {"country": "categorical"}}}}
    huts = tablekin.fit({"huts": real}, schema=schema, params={"training.steps": 2}).sample()["huts"]
    assert (huts.country == huts.longitude.map({18.4: "South Africa", 151.2: "Australia"})).all()


def test_names_that_end_alike_keep_the_ending_unless_it_is_a_person_s(made):
    firms = [f"{word} {end}" for word, end in zip(words(60), ["Brewing Company", "Brewery"] * 30, strict=True)]
    assert {text.split()[-1] for text in made(firms, "text")} == {"Company", "Brewery"}
    assert not any("Miller" in text for text in made([f"{word} Miller" for word in words(60)], "text"))


@pytest.mark.parametrize(
    ("name", "values", "pattern"),
    [
        ("name", [f"{word} No. 3" for word in words(40)], r"[A-Z][a-z]+ \d\d?"),
        ("name", [f"Hull {number} of {number}{number}a7" for number in range(40)], r"Vessel \d+"),
        ("best", [f"J. {name}\xa0({len(name)}.5)" for name in ("Smith", "Jones", "Lee")], r"[A-Z]\. \w+ \(.+\)"),
        ("title", [f"The {word} of {word}" for word in words(40)], r"\D+ \D+"),
        ("name", words(40), "[A-Z][a-z]+"),
        ("docked", [f"'2024-01-{day} 12:00:00'" for day in range(10, 30)], r"'2024-01-[12]\d [\d:]{8}'"),
        ("remark", [f"{word} repainted." for word in words(40)], r"\w+ remark for this vessel.*"),
        ("image", [f"{word}/{word}.jpg" for word in words(3)], r"files/\w+\.jpg"),
        ("built_at", [f"College of {word}" for word in words(40)], ".+ (Academy|College|School|Institute)"),
        ("kept_by", [f"Office of the {word}" for word in words(40)], "(Department|Office|Bureau) .+|.+ (A|C|B)\\w+"),
        ("wharf_name", [f"{word} Wharf" for word in words(2)], ".+ Wharf"),
        ("hull_name", ["PS2", "Wii", "X360", "GB", "3DS", "SNES"], r"Hull-\d+"),
        ("identifier", ["swarm", "last-resort", "pin-missile", "dragon", "ice"], r"vessel-\d+"),
        ("rigging", [f"Tie the {word} to the mast and wait." for word in words(40)], r"\w+ rigging for this vessel.*"),
        ("notes", [f"The {word} was painted again in spring." for word in words(40)], r"\w+ notes for this vessel.*"),
        ("crew", [f"Mary {word}|John {word}" for word in words(40)], r"\w+ \w+\|\w+ \w+"),
    ],
)
def test_text_about_who_knows_what_speaks_of_its_column(made, name, values, pattern):
    assert all(re.fullmatch(pattern, text) for text in made(values, "text", 50, name=name, table="vessels"))


def test_odd_values_make_no_hashes_and_a_stray_case_no_other_letters(made):
    numbers = [f"{each}-1" for each in range(1000, 1200)]
    odd = ["".join(rng.choice(list("aBcD12"), 9)) + "-1" for _ in range(20)]
    assert all(re.fullmatch(r"\d{4}-\d", text) for text in made(numbers + odd))
    colours = [f"{each:06X}" for each in rng.integers(2**24, size=200)]
    assert all(re.fullmatch("[0-9A-F]{6}", text) for text in made([*colours, "fcfcfa"]))


def test_tables_join_by_a_column_of_names():
    agents = pairs(30)
    team = {"sales_agent": agents, "office": ["a", "b"] * 15}
    deals = {"deal_id": range(300), "sales_agent": rng.choice(agents, 300).tolist()}
    assert [key.parent for key in detected({"teams": team, "deals": deals})["deals"].foreign_keys] == ["teams"]


def test_a_common_region_keeps_the_commonest_country():
    homes = pd.DataFrame({"id": range(9), "region": ["WA"] * 5 + [None] * 4, "country": ["USA"] * 5 + ["UK"] * 4})
    assert "region GIVES country" in planned({"homes": homes})[0].discovered_rules["homes"]


@pytest.fixture(scope="module")
def club():
    count, draw = 120, np.random.default_rng(1)
    players = pd.DataFrame({"id": range(count), "first_name": words(count), "last_name": words(count)})
    players["female"], players["country"] = draw.integers(2, size=count), ["Germany", "USA", "Japan"] * (count // 3)
    players["street_name"], players["city"] = [f"{word} Road" for word in words(count)], pairs(count)
    remarks = np.where(players.id % 3, "", "_(footballer)")
    players["wiki_link"] = "https://wiki.test/p/" + players.first_name + "_" + players.last_name + remarks
    players["city_link"] = "https://wiki.test/c/" + players.city.str.replace(" ", "_")
    starts = pd.Timestamp("1990-01-01") + pd.to_timedelta(draw.choice(9000, 16, replace=False), "D")
    cups = pd.DataFrame(
        {"id": range(16), "opened": starts, "closed": starts + pd.to_timedelta(20 + draw.integers(9, size=16), "D")}
    )
    cups["event_name"], cups["homepage"] = pairs(16), [f"https://{word}.test/" for word in words(16)]
    cups["min_age"], cups["max_age"] = np.arange(16) + 10, np.arange(16) * 3 + 11
    players["minit"] = draw.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), count)
    schema = {"tables": {"cups": {"synthesize": True}}}
    return tablekin.fit({"players": players, "cups": cups}, schema=schema, params={"training.steps": 2}).sample()


def test_a_name_fits_a_flag_for_the_sex(club):
    players = club["players"].query("country == 'USA'")
    women = pools.names("en_US", "first_name_female")[0].to_pylist()
    assert players.female.nunique() == 2 and (players.first_name.isin(women) == (players.female == 1)).all()


def test_a_street_without_a_number_gets_none(club):
    assert not club["players"].street_name.str.contains(r"[\d%]").any()


def test_a_link_names_its_own_row(club):
    players = club["players"]
    assert (players.wiki_link == "https://example.com/p/" + players.first_name + "_" + players.last_name).all()
    assert (players.city_link == "https://example.com/c/" + players.city.str.replace(" ", "_")).all()


def test_a_small_table_does_not_end_before_it_starts(club):
    cups = club["cups"]
    assert (cups.opened <= cups.closed).all() and (cups.min_age <= cups.max_age).all()


def test_an_initial_is_a_letter(club):
    assert club["players"].minit.str.fullmatch("[A-Z]").all()


def test_labels_with_underscores_become_words(made):
    invented = made([f"{word.lower()}_cook" for word in words(20)], "categorical", 10)
    assert all(re.fullmatch(r"item_\d+", label) for label in invented)


@pytest.mark.parametrize(
    ("name", "labels", "pattern"),
    [
        ("species", ["dog", "cat"], "(?i)" + grammar.section("lists")["species of pet"]),
        ("breed", ["Beagle", "Pug", "Poodle"], grammar.section("lists")["breeds of dog"]),
        ("vehicle", ["car", "bus", "van"], r"vehicle-\d"),
        ("remark", [f"The {word} was painted again in spring." for word in words(3)], r"[^#]+\."),
    ],
)
def test_labels_of_very_few_subjects_stay_words(made, name, labels, pattern):
    invented = made(labels, "categorical", 3, name=name, invented=3)
    assert len(set(invented)) == 3 and all(re.fullmatch(pattern, label) for label in invented)


@pytest.mark.parametrize(("kind", "words"), [("pii", "ACC-{}"), ("text", "Paid invoice {}")])
def test_long_serial_numbers_in_text_lie_past_the_real_ones(made, kind, words):
    real = list(map(words.format, range(2_024_001, 2_024_400)))
    texts = made(real, kind)
    assert set(real).isdisjoint(texts) and all(re.fullmatch(words.format(r"202\d{4}"), text) for text in texts)


def test_a_catalogue_s_name_is_kept_for_those_who_refer_to_it():
    species = pd.DataFrame({"species_name": ["Axolotl", "Newt", "Zebedee"]})
    pets = pd.DataFrame({"id": range(41), "species_name": ["Axolotl", "Newt"] * 20 + ["Zebedee"]})
    out = tablekin.fit({"species": species, "pets": pets}, params={"training.steps": 2}).sample()
    assert set(out["species"].species_name) & set(species.species_name) == {"Axolotl", "Newt"}


def test_a_date_refers_to_a_table_of_dates_that_has_gaps():
    days = pd.date_range("2020-01-01", periods=60, freq="3D").date
    games = {"game_id": range(200), "date": rng.choice(days, 200).tolist()}
    found = detected({"season_dates": {"date": days.tolist(), "kind": ["a", "b"] * 30}, "games": games})
    assert [key.parent for key in found["games"].foreign_keys] == ["season_dates"]


def test_a_code_is_that_of_the_country_beside_it_under_any_name():
    known = list(gazetteer.countries().values())[:40]
    teams = pd.DataFrame({"team_code": [each.spelt(3) for each in known], "team": [each.names[0] for each in known]})
    schema = {"tables": {"sides": {"synthesize": True}}}
    made = tablekin.fit({"sides": teams}, schema=schema, params={"training.steps": 2}).sample()["sides"]
    assert made.team_code.is_unique
    assert [gazetteer.country_named(name).spelt(3) for name in made.team] == made.team_code.tolist()


@pytest.mark.parametrize("kind", ["id", "text", "categorical"])
def test_days_without_a_year_and_spans_of_years_stay_such(made, kind):
    days = [f"{day}-{month}" for day in range(1, 31, 3) for month in ("Jan", "Feb")]
    assert all(re.fullmatch(r"[12]?\d-(Jan|Feb)", text) for text in made(days, kind, 20))
    spans = [f"{1980 + each % 30}-{1981 + each % 30 + each % 7}" for each in range(60)]
    first, last = np.array([text.split("-") for text in made(spans, kind, 40)], int).T
    assert first.min() >= 1980 and set(last - first) <= set(range(1, 8))


def test_names_keep_their_own_noun_and_countries_stay_countries(made):
    forms = ["{} University", "University of {}", "{} Institute of Technology"] * 20
    schools = made(list(map(str.format, forms, words(60))), "text", name="university_name")
    assert {text.split()[-1] for text in schools} == {"University"}
    nations = [each.names[0] for each in gazetteer.countries().values()][:40]
    assert all(map(gazetteer.country_named, made(nations, "text", 40, name="team_name")))


def test_a_list_of_names_stays_one(made):
    casts = [", ".join(f"Anna {word}" for word in words(2 + n % 3)) for n in range(60)]
    lists = [text.split(", ") for text in made(casts, "text", name="cast")]
    assert set(map(len, lists)) == {2, 3, 4}
    assert all(len(name.split()) == 2 for names in lists for name in names)


def test_an_invented_list_of_labels_has_the_common_items(made):
    items = [["Action", "Comedy", "Drama"], ["Horror", "Musical", "Noir"], ["Romance", "Thriller", "Western"]]
    genres = ["; ".join(rng.choice(each) for each in items[: 2 + n % 2]) for n in range(200)]
    lists = [text.split("; ") for text in made(genres, "categorical", 20, name="genres")]
    assert all(item in each for listed in lists for item, each in zip(listed, items, strict=False))


def test_an_invented_list_in_brackets_closes_them(made):
    items = [["Salsa (Mild)", "Salsa (Hot)", "Pesto"], ["Rice", "Beans", "Corn"], ["Cheese", "Lettuce", "Cream"]]
    picks = [[rng.choice(each) for each in items[: 2 + n % 2]] for n in range(200)]
    choices = [f"[{first}, [{', '.join(rest)}]]" for first, *rest in picks]
    for text in made(choices, "categorical", 20, name="choice"):
        assert text[0] + text[-1] == "[]"
        assert all(item in each for item, each in zip(text[1:-1].split(", "), items, strict=False))


def test_a_web_site_is_named_after_its_thing(club):
    cups = club["cups"]
    assert (cups.homepage == "https://example.com/" + cups.event_name.str.lower().str.replace(" ", "-")).all()


def test_a_name_may_shorten_its_table_s_and_notes_describe_a_work():
    notes = [f"All about {a} and about {b}." for a, b in zip(words(30), words(30), strict=True)]
    tables = {"publishers": {"id": range(30), "pub_name": pairs(30)}, "titles": {"id": range(30), "notes": notes}}
    schema = {"tables": {key: {"synthesize": True} for key in tables}}
    tables = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    out = tablekin.fit(tables, schema=schema, params={"training.steps": 2}).sample()
    assert out["publishers"].pub_name.str.contains("Media|Publish").all()
    assert out["titles"].notes.str.match("An? ").all()


def test_no_visit_is_at_an_hour_that_has_none():
    draw, count = np.random.default_rng(2), 400
    seconds = draw.integers(90, size=count) * 86400 + draw.integers(8 * 3600, 18 * 3600, count)
    visits = pd.DataFrame({"id": range(count), "user_id": np.arange(count) // 10})
    visits["at"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")
    tables = {"users": pd.DataFrame({"id": range(40)}), "visits": visits}
    assert "at IS NEVER BETWEEN 18:00 AND 8:00" in planned(tables)[0].discovered_rules["visits"]
    assert tablekin.fit(tables, params={"training.steps": 2}).sample()["visits"]["at"].dt.hour.between(8, 17).all()


def test_a_table_of_women_gets_no_men():
    women = pools.names("en_US", "first_name_female")[0].to_pylist()
    real = pd.DataFrame({"id": range(40), "first_name": women[:40], "email": [f"{w}.x@a.test" for w in words(40)]})
    tables = {"players": real, "coaches": real.assign(country="USA")}
    for made in tablekin.fit(tables, params={"training.steps": 2}).sample().values():
        assert made.first_name.isin(women).all()
        assert (made.email.str.split(".").str[0].str.lower() == made.first_name.str.lower()).all()


def test_names_that_run_together_are_read():
    agents = pd.DataFrame({"id": range(40), "agtfirstname": words(40), "gender": ["M", "F"] * 20, "agtcity": words(40)})
    agents["agtcountry"], agents["ethnicity"] = ["USA", "USA", "France", "France"] * 10, words(40)
    vendors = pd.DataFrame({"id": range(40), "vendname": pairs(40), "vendwebpage": [f"www.{w}.com" for w in words(40)]})
    acts = pd.DataFrame({"id": range(40), "actstagename": [f"Anna {word}" for word in words(40)]})
    acts["actemail"] = [f"{word}@a.test" for word in words(40)]
    out = tablekin.fit({"agents": agents, "vendors": vendors, "acts": acts}, params={"training.steps": 2}).sample()
    assert all(name.split()[1].lower() in email.lower() for name, email in out["acts"].iloc[:, 1:].to_numpy())
    americans, women = out["agents"].query("agtcountry == 'USA'"), pools.names("en_US", "first_name_female")[0]
    assert americans.agtcity.map(gazetteer.countries()["US"].city).notna().all()
    assert not americans.ethnicity.map(gazetteer.cities_named).map(len).any()
    assert (americans.agtfirstname.isin(women.to_pylist()) == (americans.gender == "F")).all()
    assert all(site.split("/")[1][:3] == name[:3].lower() for name, site in out["vendors"].iloc[:, 1:].to_numpy())


def test_hours_and_rooms_are_no_garbled_codes_and_a_lone_language_is_one(made):
    hours = [f"{day} {at}am-5pm" for day in ("Monday", "Friday") for at in range(4, 10)]
    assert not any(re.search("[a-z]{3} \\dam", text) and "day" not in text for text in made(hours, "categorical", 9))
    rooms = [f"{number} {hall} Office Building" for number in range(100, 300) for hall in ("Hart", "Cannon")]
    assert not set(made(rooms, "text", name="office")) & set(rooms)
    assert all(len(text) == 2 for text in made(["en"], "categorical", 9, name="agency_lang"))


def test_a_full_name_under_any_heading_is_the_row_s_and_a_site_its_thing_s():
    people = pd.DataFrame({"first_name": words(60), "last_name": words(60)})
    people["as_printed"] = people.first_name + np.where(people.index % 3, " ", " J. ") + people.last_name
    boards = pd.DataFrame({"name": words(60), "url": [f"https://b{each}.test/" for each in range(60)]})
    schema = {"tables": {"people": {"columns": {"as_printed": "pii"}}}}
    out = tablekin.fit({"people": people, "boards": boards}, schema=schema, params={"training.steps": 2}).sample()
    assert (out["people"].as_printed == out["people"].first_name + " " + out["people"].last_name).all()
    assert (out["boards"].url == "https://example.com/" + out["boards"].name.str.lower()).all()


def test_initials_and_commas_stay(made):
    assert all(
        re.fullmatch(r"[A-Z] \w+", each) for each in made([f"RJ {word}" for word in words(40)], "pii", name="name")
    )
    athletes = made([f"{word.upper()} Mary" for word in words(40)], "pii", name="name")
    assert all(re.fullmatch(r"[A-Z']+ [A-Z][a-z]\w*", each) for each in athletes)
    places = [f"{word}, {land}" for word in words(30) for land in ("United Kingdom", "Deutschland")]
    assert all(", " in each for each in made(places, "text", name="born_in"))
    teams = pd.DataFrame({"name": [" ".join(each[1:].title() for each in words(3)) for _ in range(30)]})
    teams["code"] = teams.name.str.replace("[^A-Z]", "", regex=True)
    out = tablekin.fit({"teams": teams}, params={"training.steps": 2}).sample()["teams"]
    out = out[out.name.str.replace("[^A-Z]", "", regex=True) != "NA"]  # which readers would take as missing
    assert (out.code.str[0] == out.name.str[0]).all()


def test_a_winner_may_be_a_team():
    games = {"id": range(200), "team_id": rng.integers(1, 9, 200), "toss_winner_id": rng.integers(1, 9, 200)}
    schema = detected({"players": {"id": range(1, 300)}, "teams": {"id": range(1, 9)}, "games": games})
    assert {key.parent for key in schema["games"].foreign_keys} == {"teams"}


def test_titles_keep_an_addition_in_brackets(made):
    films = [f"{word} Story ({1980 + at % 30})" for at, word in enumerate(words(200))]
    titles = made(films, "text", name="movie_title", unique=True)
    assert len(set(titles) - set(films)) == 200 and all(re.fullmatch(r".+ \((19|20)\d\d\)", each) for each in titles)


def test_thousands_of_companies_seldom_share_a_name():
    own = np.random.default_rng(1)
    names = ["Q" + "".join(each) + " Inc." for each in own.choice(list("aeioulmnrst"), (5000, 7))]
    firms = pd.DataFrame({"company_name": names, "country": own.choice(["USA", "Canada"], 5000, p=[0.95, 0.05])})
    drawn = tablekin.fit({"firms": firms}, params={"training.steps": 5}).sample()["firms"]
    assert drawn["company_name"].duplicated().mean() < 0.05
