"""The models of files and DataFrames that the release saved give what they learned, before and after an update."""

import ipaddress
import json
import re

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from released import saved, sources

import tablekin

BRIEFLY = {"training.steps": 5}
# Each query finds the rows that break a rule.
CLUB_RULES = [
    "FROM members WHERE email NOT LIKE '%@%' OR id <= 0 OR decade <> age // 10 OR retired <> (age >= 65)",
    "FROM members m WHERE spent <> (SELECT coalesce(sum(total), 0) FROM orders WHERE member = m.id)",
    "FROM members m WHERE allowed < (SELECT count(*) FROM orders WHERE member = m.id)",
    "FROM members m WHERE credit < (SELECT sum(amount) FROM subscriptions WHERE member = m.id)",
    "FROM orders JOIN members m ON member = m.id WHERE day < joined",
    "FROM orders JOIN products p ON product = p.id WHERE total <> quantity * price",
    "FROM gifts JOIN orders o ON bought_in = o.id WHERE giver <> member OR amount <= 0",
    "SELECT meter FROM readings GROUP BY meter HAVING count(DISTINCT phases) > 1",
    "SELECT meter FROM readings GROUP BY meter HAVING date_diff('day', min(day), max(day)) <> count(*) - 1",
    "FROM seasons WHERE team IN ('Ants', 'Bees', 'Cats') AND league <> 'East'",
]


def load(name):
    return tablekin.load(saved.MODELS / name)


def updated(name, source, folder):
    """Through the disk, as what an update saves mixes old records with new ones."""
    load(name).update(source, params=BRIEFLY).save(folder)
    return tablekin.load(folder)


def check_club(tables):
    saved.check_keys("club", tables)
    with duckdb.connect() as database:
        for name, rows in tables.items():
            database.register(name, rows)
        assert [rule for rule in CLUB_RULES if database.sql(rule).fetchall()] == []
    for name in ("regions", "rooms"):
        assert tables[name].to_dict("list") == sources.club()[name].to_dict("list")


@pytest.mark.parametrize("scale", [1, 2])
def test_the_club_keeps_its_keys_and_rules_and_what_it_learned(scale):
    tables = load("club").sample(scale=scale)
    check_club(tables)
    members, orders, readings = tables["members"].set_index("id"), tables["orders"], tables["readings"]
    assert len(members) == scale * saved.plan("club")["parts"]["members"]["rows"]
    quantities = orders.groupby(orders.member.map(members.retired)).quantity.mean()
    assert quantities[True] < quantities[False] - 1
    assert readings.groupby("meter").usage.std().mean() < readings.usage.std() / 2  # a level
    assert (readings.tariff == readings.groupby("meter").tariff.transform("first")).mean() > 0.8  # a trait
    assert len(tables["subscriptions"].merge(tables["passes"])) == len(tables["subscriptions"])  # an anchor


def test_the_club_can_be_steered():
    model = load("club")
    tables = model.sample(where="members: tier = 'gold'", rows={"members": 60})
    check_club(tables)
    assert tables["members"].tier.tolist() == ["gold"] * 60
    assert model.fill(pd.DataFrame({"id": [1, 2], "age": [30, 80]})).retired.tolist() == [False, True]


def test_the_club_can_be_updated(tmp_path):
    tables = updated("club", sources.club(1), tmp_path).sample()
    check_club(tables)
    assert len(tables["staff"]) == 120
    assert tables["seasons"].year.max() > 2010


def without_new_fields(new, old):
    if isinstance(old, list):
        return [without_new_fields(*pair) for pair in zip(new, old, strict=True)]
    return {key: without_new_fields(new[key], old[key]) for key in old} if isinstance(old, dict) else new


def test_the_schema_file_means_what_it_meant(tablekin_command, tmp_path):
    source = sources.write_parquet(sources.club(), tmp_path / "club")
    options = ("--schema", saved.FOLDER / "schema.yml", "--params", "training.steps=5,training.width=8")
    tablekin_command("fit", source, "--model", tmp_path / "model", *options)
    check_club(tablekin.load(tmp_path / "model").sample())

    before, now = saved.plan("club"), json.loads((tmp_path / "model" / "plan.json").read_bytes())
    for name, declared in yaml.safe_load((saved.FOLDER / "schema.yml").read_bytes())["tables"].items():
        old, new = (plan["database_schema"]["tables"][name] for plan in (before, now))
        for key in declared:
            assert without_new_fields(new[key], old[key]) == old[key], (name, key)
        assert now["parts"][name]["rows"] == before["parts"][name]["rows"]


@pytest.mark.parametrize("name", ["gpt2_history", "seq2seq", "seq2seq_reusing", "of_workspace"])
def test_each_network_gives_what_it_learned_and_can_be_updated(name, tmp_path):
    for model, accounts in (load(name), 120), (updated(name, sources.bank(1), tmp_path), 240):
        tables = model.sample()
        saved.check_keys(name, tables)
        assert len(tables["accounts"]) == accounts
        payments = tables["payments"].sort_values("day", kind="stable")
        assert (payments.amount <= payments.balance).all()
        assert payments.groupby("account_id").balance.is_monotonic_increasing.all()
        amounts = payments.groupby(payments.account_id.map(tables["accounts"].set_index("id").kind)).amount.mean()
        assert amounts["business"] > amounts["private"] + 200


@pytest.fixture(scope="module", params=["as saved", pytest.param("updated", marks=pytest.mark.slow)])
def exports(request, tablekin_command, tmp_path_factory):
    """The output of the model `exports`, in the source's formats."""
    folder, model = tmp_path_factory.mktemp("exports"), saved.MODELS / "exports"
    if request.param == "updated":
        updated("exports", sources.exports(folder / "new", 1), model := folder / "model")
    saved.check_keys("exports", tablekin.load(model).sample())
    tablekin_command("sample", model, "--output", folder / "parquet")
    tablekin_command("sample", model, "--output", folder / "csv", "--format", "csv")
    return folder


def passes_luhn(number):
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(number[::-1])) % 10 == 0


def passes_iban(number):
    return int("".join(str(int(sign, 36)) for sign in number[4:] + number[:4])) % 97 == 1


STAND_INS = {
    "id": r"P-\d{5}",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    **dict.fromkeys(["first_name", "last_name", "company", "city", "state", "country", "job", "club"], r"[A-Z].*"),
    "spouse_name": r"[A-Z]\D+ [A-Z]\D+",
    "doctor_name": r"[A-Z]\D+, [A-Z]\D+",
    "email": r"\S+@\S+\.\w+",
    "login": r"[a-z][\w.-]+",
    "website": r"https://\S+",
    "street": r"\d+ \w.+",
    "address": r"(?s).+ \d{5}",
    "apartment": r"(Apt\.|Suite) \d+",
    "phone": r"\(\d{3}\) \d{3}-\d{4}",
    "born_text": r"(19|20)\d\d-\d\d-\d\d",
    "bio": r"[A-Z].+ .+\.",
    "remark": r"|[A-Z].+\.",
    "parcel": r"\d+ x \d+ cm",
    "stay": r"\[\d+,\d+\)",
    "card": passes_luhn,
    "iban": passes_iban,
    "ip": ipaddress.IPv4Address,
    "ip6": ipaddress.IPv6Address,
    "born": lambda day: 1960 < day.year < 2005,
    "tax_number": lambda number: 10**8 <= number < 10**9,
    "settings": lambda text: json.loads(text)["theme"] in ("dark", "light"),
    "photo": lambda content: len(content) == 12,
    "token": lambda content: len(content) == 16,
    "tags": lambda tags: tags and set(tags) <= {"red", "green", "blue"},
    "place": lambda place: 0 <= place["x"] < 100 and place["note"],
    "scores": lambda pairs: len(pairs) == 1,
    "until": lambda day: day.year in (2021, 2022, 2023, 9999),
}
SPELLINGS = {
    "price": r"\d\.\d{3},\d\d €",
    "share": r"\d+%|n/a",
    "dose": r"\d+|<5",
    "paid": "yes|no",
    "day": r"\d\d\.\d\d\.202\d",
    "due": r"[A-Z][a-z]{2} \d\d, 202\d \d\d:\d\d [AP]M",
    "opens": r"\d\d:\d\d",
    "logged": r"16\d{8}",
    "serial": r"44\d{3}",
    "town": "Köln|Zürich",
}


def misfits(columns, tests):
    """For each column, the first value that fails its function or does not match its pattern."""
    passes = {name: test if callable(test) else re.compile(test).fullmatch for name, test in tests.items()}
    return {name: value for name in tests for value in columns[name][::-1] if not passes[name](value)}


def test_every_stand_in_has_its_type_and_form(exports, request):
    people = pq.read_table(exports / "parquet" / "people.parquet")
    assert people.schema.types == saved.arrow_schemas("exports")["people"].types
    columns = people.to_pydict()
    # An update fits these anew, and they then follow each row's country.
    local = ("street", "address", "apartment", "phone", "company", "state") if "updated" in request.node.name else ()
    assert misfits(columns, {name: test for name, test in STAND_INS.items() if name not in local}) == {}
    assert [name for name in STAND_INS if len(set(map(str, columns[name]))) < 5] == []
    assert people["grade"].chunk(0).dictionary.to_pylist() == ["low", "mid", "high"]


def test_every_value_is_spelt_as_in_the_source(exports):
    file = exports / "csv" / "sales.csv"
    sales = pd.read_csv(file, sep=";", encoding="cp1252", dtype=str, keep_default_na=False)
    assert misfits(sales.to_dict("list"), SPELLINGS) == {}
    assert "n/a" in set(sales.share)
    assert "<5" in set(sales.dose)
    assert file.read_bytes().count(b"\r\n") == len(sales) + 1
    assert sorted(path.name for path in (exports / "parquet" / "stock").glob("*=*")) == ["zone=a", "zone=b"]


@pytest.mark.parametrize(
    ("name", "file", "write", "read"),
    [
        ("workbook", "stock.xlsx", sources.workbook, pd.read_excel),
        ("json_array", "stock.json", sources.json_array, pd.read_json),
    ],
)
def test_a_single_file_comes_back_in_its_format(name, file, write, read, tablekin_command, tmp_path):
    new = write(tmp_path / file, 1)
    updated(name, new, tmp_path / "updated")
    for model, rows in (saved.MODELS / name, 60), (tmp_path / "updated", 120):
        tablekin_command("sample", model, "--output", output := tmp_path / f"{rows}_{file}")
        stock = read(output)
        saved.check_keys(name, {"stock": stock})
        assert (len(stock), stock.dtypes.to_dict()) == (rows, read(new).dtypes.to_dict())


def test_a_dataframe_comes_back_with_its_index_and_dtypes(tmp_path):
    for model, rows in (load("frame"), 120), (updated("frame", sources.frame(1), tmp_path), 240):
        frame = model.sample()["table"]
        pd.testing.assert_frame_equal(frame[:0], sources.frame()[:0])
        assert frame.index.nunique() == rows
