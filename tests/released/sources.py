"""The made-up data that the models in `format_1` learned. Batch 0 is what they learned, and batch 1 has new rows."""

import json
import uuid
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from faker import Faker

START = pd.Timestamp("2021-01-01")


def days(numbers):
    return START + pd.to_timedelta(numbers, "D")


def ids(batch, count):
    return np.arange(1, count + 1) + 1000 * batch


def write_parquet(tables, folder):
    folder.mkdir(parents=True)
    for name, frame in tables.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    return folder


def club(batch=0):
    """Every shape of link and of rule. Its schema is `format_1/schema.yml`."""
    random = np.random.default_rng(batch)
    tables = _staff(batch, random) | _members(batch, random) | _seasons(batch, random)
    tables["regions"] = pd.DataFrame({"code": ["N", "S", "W"], "label": ["North", "South", "West"]})
    meters = np.repeat(np.arange(30), 20)
    tables["readings"] = pd.DataFrame(
        {
            "meter": [f"M-{number:05}" for number in ids(batch, 30)[meters]],
            "day": days(np.tile(np.arange(20), 30)),
            "phases": np.where(meters % 2, "one", "three"),
            "tariff": np.array(["day", "night", "flat"])[(meters + (np.arange(600) % 200 == 199)) % 3],
            "usage": (random.uniform(10, 90, 30)[meters] + random.normal(0, 2, 600)).round(1),
        }
    )
    return tables


def _staff(batch, random):
    staff, branches = ids(batch, 60), ids(batch, 12)
    managers = pd.array([None] * 6 + [random.choice(staff[: place // 2]) for place in range(6, 60)], "Int64")
    heads, rooms = pd.array([*staff[:10], None, None], "Int64"), [f"R{number}" for number in range(30)]
    return {
        "rooms": pd.DataFrame({"code": rooms}),
        "branches": pd.DataFrame({"id": branches, "head": heads, "room": rooms[12 * batch :][:12]}),
        "staff": pd.DataFrame(
            {"id": staff, "branch": np.tile(branches, 5), "manager": managers, "hours": random.integers(10, 41, 60)}
        ),
    }


def _members(batch, random):
    members, age, joined = ids(batch, 200), random.integers(16, 90, 200), random.integers(0, 300, 200)
    allowed, price = random.integers(1, 7, 200), random.integers(5, 60, 30)
    buyer = np.repeat(np.arange(200), random.integers(0, allowed + 1))
    product = random.integers(0, 30, len(buyer))
    quantity = np.where(age[buyer] >= 65, 1, 4) + random.integers(0, 2, len(buyer))
    orders = {
        "id": ids(batch, len(buyer)),
        "member": members[buyer],
        "product": ids(batch, 30)[product],
        "day": days(joined[buyer] + random.integers(0, 200, len(buyer))),
        "quantity": quantity,
        "total": quantity * price[product],
    }
    bought_in = random.integers(0, len(buyer), 150)
    giver = buyer[bought_in]
    gifts = {"id": ids(batch, 150), "giver": members[giver], "bought_in": orders["id"][bought_in]}
    gifts["amount"] = random.integers(1, 50, 150)
    people = {
        "id": members,
        "region": random.choice(["N", "S", "W"], 200),
        "email": [f"real.member{number}@club.example" for number in members],
        "motto": _faker(batch).sentences(200),
        "age": age,
        "retired": age >= 65,
        "joined": days(joined),
        "tier": random.choice(["basic", "silver", "gold"], 200),
        "shoe_size": random.integers(35, 47, 200),
        "allowed": allowed,
        "credit": random.integers(120, 200, 200),
        "spent": np.bincount(buyer, orders["total"], 200).astype(int),
    }
    return {
        "members": pd.DataFrame(people),
        "products": pd.DataFrame({"id": ids(batch, 30), "price": price, "cost": price - random.integers(1, 5, 30)}),
        "orders": pd.DataFrame(orders),
        "gifts": pd.DataFrame(gifts | {"taker": members[(giver + random.integers(1, 200, 150)) % 200]}),
    }


def _seasons(batch, random):
    teams, years = np.array(["Ants", "Bees", "Cats", "Dogs", "Eels", "Foxes"]), np.arange(2001, 2011) + 10 * batch
    seasons = {"year": np.tile(years, 6), "team": np.repeat(teams, 10), "league": np.repeat(["East", "West"], 30)}
    lengths = random.integers(0, 4, 200)
    year = np.concatenate([np.arange(length) + random.choice(years[:8]) for length in lengths])
    passes = pd.DataFrame({"member": np.repeat(ids(batch, 200), lengths), "year": year})
    paid = passes.sample(frac=0.8, random_state=batch).sort_index()
    return {
        "seasons": pd.DataFrame(seasons | {"wins": random.integers(0, 30, 60)}),
        "passes": passes.assign(team=random.choice(teams, len(passes))),
        "subscriptions": paid.assign(amount=random.integers(10, 41, len(paid))),
    }


def bank(batch=0):
    """Two tables with numbers of several digits, and of many powers of ten."""
    random = np.random.default_rng(batch)
    accounts, large = ids(batch, 120), random.random(120) < 0.5
    owner = np.repeat(np.arange(120), random.integers(1, 6, 120))
    amount = np.where(large[owner], 700, 100) + random.integers(0, 200, len(owner))
    payments = pd.DataFrame({"id": ids(batch, len(owner)), "account_id": accounts[owner], "amount": amount})
    return {
        "accounts": pd.DataFrame(
            {
                "id": accounts,
                "kind": np.where(large, "business", "private"),
                "risk": [float(f"{number:.2e}") for number in 10 ** random.uniform(-12, 9, 120)],
            }
        ),
        "payments": payments.assign(
            balance=payments.groupby("account_id").amount.cumsum(),
            day=days(payments.groupby("account_id").cumcount() * 30 + random.integers(0, 30, len(owner))),
        ),
    }


def bank_folder(folder, batch=0):
    """The bank as files, with a copied table and an entity."""
    kinds = pd.DataFrame({"code": ["business", "private"], "label": ["A firm", "A person"]})
    write_parquet(bank(batch) | {"kinds": kinds, "readings": club(batch)["readings"][:200]}, folder)
    (folder / "schema.yml").write_text(
        "tables: {kinds: {synthesize: false}, accounts: {foreign_keys: {columns: kind, parent: kinds}}}"
    )
    return folder


def _faker(batch):
    fake = Faker("en_US")
    fake.seed_instance(batch)
    return fake


def _each(make, count=120):
    return [make() for _ in range(count)]


def people(batch=0):
    """A column for each kind of stand-in, as Arrow."""
    fake, random = _faker(batch), np.random.default_rng(batch)
    made = {
        "uuid": fake.uuid4,
        "first_name": fake.first_name,
        "last_name": fake.last_name,
        "spouse_name": fake.name,
        "doctor_name": lambda: f"{fake.last_name()}, {fake.first_name()}",
        "email": fake.unique.email,
        "login": fake.user_name,
        "website": fake.url,
        "street": fake.street_address,
        "address": lambda: f"{fake.street_address()}, {fake.city()}, {fake.state_abbr()} {fake.postcode()}",
        "apartment": fake.secondary_address,
        "company": fake.company,
        "city": fake.city,
        "state": fake.state,
        "country": fake.country,
        "job": fake.job,
        "phone": lambda: fake.numerify("(###) ###-####"),
        "card": lambda: fake.credit_card_number("visa16"),
        "iban": fake.iban,
        "ip": fake.ipv4,
        "ip6": fake.ipv6,
        "born": lambda: days(-random.integers(7000, 20000)).date(),
        "born_text": lambda: f"{days(-random.integers(7000, 20000)):%Y-%m-%d}",
        "tax_number": lambda: int(random.integers(10**8, 10**9)),
        "bio": lambda: fake.paragraph(2),
        "remark": lambda: fake.sentence() if random.random() < 0.7 else "",
        "parcel": lambda: "{} x {} cm".format(*random.integers(10, 99, 2)),
        "stay": lambda: f"[{(low := random.integers(1, 500))},{low + 7})",
        "settings": lambda: json.dumps({"theme": fake.random_element(["dark", "light"]), "size": fake.random_int()}),
        "photo": lambda: random.bytes(12),
        "tags": lambda: fake.random_elements(["red", "green", "blue"], fake.random_int(1, 3)),
        "place": lambda: {"x": int(random.integers(100)), "note": fake.word()},
        "token": lambda: uuid.UUID(fake.uuid4()).bytes,
    }
    columns = {"id": [f"P-{number:05}" for number in ids(batch, 120)]} | {name: _each(made[name]) for name in made}
    columns["scores"] = pa.array(_each(lambda: {"a": fake.random_int()}), pa.map_(pa.string(), pa.int64()))
    columns["club"] = [*_each(lambda: fake.random_element(["Chess", "Rowing"]), 50), *_each(fake.unique.color_name, 70)]
    columns["until"] = [date(9999, 12, 31) if day < 200 else days(day).date() for day in random.integers(0, 900, 120)]
    columns["grade"] = pa.DictionaryArray.from_arrays(random.integers(0, 3, 120), ["low", "mid", "high"], ordered=True)
    columns["deposit"] = _each(lambda: Decimal(fake.random_int()) / 100)
    columns["seen"] = pd.Series(days(random.uniform(0, 900, 120)).round("s").tz_localize("UTC")).dt.tz_convert("CET")
    return pa.table(columns)


PEOPLE_KINDS = {
    **dict.fromkeys(["id", "uuid", "token"], "id"),
    **dict.fromkeys(["first_name", "last_name", "spouse_name", "doctor_name", "email", "login", "website"], "pii"),
    **dict.fromkeys(["street", "address", "apartment", "company", "city", "state", "country", "job"], "pii"),
    **dict.fromkeys(["phone", "card", "iban", "ip", "ip6", "born", "born_text", "tax_number"], "pii"),
    **dict.fromkeys(["bio", "remark", "parcel", "stay", "settings", "photo", "tags", "place", "scores"], "text"),
    "club": "categorical",
}
EXPORTS_SCHEMA = {
    "tables": {
        "people": {"primary_key": "id", "unique": "email", "columns": PEOPLE_KINDS},
        "sales": {"columns": {"logged": "datetime", "serial": "datetime", "dose": "numerical"}},
    }
}


def exports(folder, batch=0):
    """A folder of a Parquet file, a partitioned table, and a CSV file with each way to spell a value."""
    random = np.random.default_rng(batch)
    moments = days(random.uniform(0, 900, 120)).round("min")
    sales = {
        "id": ids(batch, 120),
        "person_id": random.choice(people(batch)["id"].to_pylist(), 120),
        "price": [f"{euros // 1000}.{euros % 1000:03},50 €" for euros in random.integers(1000, 9000, 120)],
        "tip": random.choice([10, 20, 50, 100], 120) * random.integers(1, 30, 120) + (random.random(120) < 0.2) * 3,
        "share": [f"{number}%" if number > 20 else "n/a" for number in random.integers(0, 100, 120)],
        "dose": [str(number) if number >= 5 else "<5" for number in random.integers(0, 30, 120)],
        "paid": random.choice(["yes", "no"], 120),
        "day": moments.strftime("%d.%m.%Y"),
        "due": random.permutation(moments.strftime("%b %d, %Y %I:%M %p")),
        "opens": random.permutation(moments.strftime("%H:%M")),
        "logged": random.integers(1_600_000_000, 1_700_000_000, 120),
        "serial": random.integers(44_000, 45_000, 120),
        "town": random.choice(["Köln", "Zürich"], 120),
    }
    folder.mkdir(parents=True)
    pq.write_table(people(batch), folder / "people.parquet")
    pd.DataFrame(sales).to_csv(folder / "sales.csv", sep=";", index=False, encoding="cp1252", lineterminator="\r\n")
    stock(batch).to_parquet(folder / "stock", partition_cols=["zone"])
    return folder


def stock(batch=0):
    random = np.random.default_rng(batch)
    columns = {"id": ids(batch, 60), "size": random.integers(1, 9, 60), "day": days(random.integers(0, 90, 60))}
    return pd.DataFrame(columns | {"zone": random.choice(["a", "b"], 60)})


def workbook(file, batch=0):
    stock(batch).to_excel(file, sheet_name="stock", index=False)
    return file


def json_array(file, batch=0):
    stock(batch).to_json(file, orient="records", date_format="iso")
    return file


def frame(batch=0):
    """One DataFrame with an index, and dtypes that only pandas has."""
    random = np.random.default_rng(batch)
    columns = {
        "grade": pd.Categorical(random.choice(["low", "mid", "high"], 120), ["low", "mid", "high"], ordered=True),
        "count": pd.array([None if number < 2 else number for number in random.integers(0, 20, 120)], "Int16"),
        "name": pd.array(random.choice(["ash", "elm"], 120), "string"),
        "wait": pd.to_timedelta(random.integers(1, 500, 120), "min"),
        "weight": random.normal(70, 10, 120).astype("float32"),
    }
    return pd.DataFrame(columns, pd.Index(ids(batch, 120), name="id"))
