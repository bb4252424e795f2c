"""A model of a database with JSON columns, through every way of using it."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import tablekin

pytestmark = pytest.mark.usefixtures("without_teachers")
SECRET = "zebulon"


def events(rng, users, products, first_id, count):
    def payload(kind, user):
        if kind == "click":
            return {"x": int(rng.integers(800)), "page": f"/{SECRET}" if user == 1 else str(rng.choice(["/a", "/b"]))}
        chosen = rng.choice(products, rng.integers(1, 4), replace=False)
        items = [{"product_id": int(each), "qty": int(rng.integers(1, 4))} for each in chosen]
        return {"items": items, "gift": {"to": f"{SECRET}{user}@real.test"} if rng.random() < 0.3 else None}

    owners, kinds = rng.choice(users, count), rng.choice(["click", "purchase"], count)
    payloads = [json.dumps(payload(*each)) for each in zip(kinds, owners, strict=True)]
    return pd.DataFrame({"id": np.arange(count) + first_id, "user_id": owners, "kind": kinds, "payload": payloads})


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": range(1, 101), "age": rng.integers(18, 80, 100)})
    products = pd.DataFrame({"product_id": range(501, 561), "price": rng.gamma(2, 9, 60).round(2)})
    return {"users": users, "products": products, "events": events(rng, users.user_id, products.product_id, 1, 600)}


@pytest.fixture(scope="module")
def run(real, tablekin_command, tmp_path_factory):
    """The folder of a whole run on SQLite, with its model, output, report and workspace."""
    folder = tmp_path_factory.mktemp("documents")
    with closing(sqlite3.connect(folder / "real.sqlite")) as database:
        for name, frame in real.items():
            frame.to_sql(name, database, index=False, dtype={"payload": "JSON NOT NULL"})
    places = {"output": "out.sqlite", "report": "report.html", "workspace": "workspace"}
    options = [each for option, name in places.items() for each in (f"--{option}", folder / name)]
    tablekin_command("run", folder / "real.sqlite", *options, "--params", f"training.steps=60,model={folder / 'model'}")
    return folder


@pytest.fixture(scope="module")
def model(run):
    return tablekin.load(run / "model")


def check(tables):
    assert list(tables) == ["users", "products", "events"]
    assert list(tables["events"]) == ["id", "user_id", "kind", "payload"]
    documents = tables["events"].payload.map(json.loads)
    shapes = {"click": ["x", "page"], "purchase": ["items", "gift"]}
    assert (documents.map(list) == tables["events"].kind.map(shapes)).mean() > 0.99
    lists = [[item["product_id"] for item in each["items"]] for each in documents if "items" in each]
    assert all(0 < len(each) == len(set(each)) for each in lists)
    assert {product for each in lists for product in each} <= set(tables["products"].product_id)
    return documents


def test_shapes_follow_their_rows_and_ids_resolve(run):
    with closing(sqlite3.connect(run / "out.sqlite")) as database:
        documents = check(
            {name: pd.read_sql(f"SELECT * FROM {name}", database) for name in ("users", "products", "events")}
        )
    assert np.mean([len(each["items"]) for each in documents if "items" in each]) == pytest.approx(2, abs=0.25)
    gifts = [each["gift"] for each in documents if "gift" in each]
    assert 0.15 < np.mean([each is not None for each in gifts]) < 0.45
    assert all("@" in each["to"] for each in gifts if each is not None)


def test_no_rare_or_personal_leaf_gets_out(run):
    files = [run / "out.sqlite", run / "report.html", run / "report.json", *(run / "model").rglob("*.*")]
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


def test_the_report_scores_the_leaves_and_the_lists(run):
    scores = json.loads((run / "report.json").read_text())
    columns = {table["name"]: [column["name"] for column in table["columns"]] for table in scores["tables"]}
    assert "payload.x" in columns["events"] and "payload.items[].qty" in columns["events.payload.items[]"]
    assert "events.payload.items[]" in [each["table"] for each in scores["child_counts"]]
    assert scores["verdicts"]["validity"] == "pass"


def test_shards(model):
    check(model.sample(scale=3, params={"sampling.shard_rows": 1000}))


def test_a_condition_on_a_leaf(model):
    documents = model.sample(where='events: "payload.x" < 200')["events"].payload.map(json.loads)
    assert len(documents) and documents.map(lambda each: each["x"] < 200).all()


def test_given_documents_come_back_and_decide_the_rest(model):
    given = pd.DataFrame({"payload": ['{"x":  5, "page": "/a", "own": [1]}'] * 30})
    made = model.sample(given={"events": given})["events"]
    assert made.payload.tolist() == given.payload.tolist() and (made.kind == "click").mean() > 0.8


def test_rows_without_documents_are_filled(model):
    filled = model.fill({"events": pd.DataFrame({"kind": ["purchase"] * 20})})["events"]
    assert filled.payload.map(lambda text: len(json.loads(text).get("items", ())) > 0).all()


def test_an_update_without_the_old_rows(model, real):
    users = real["users"].assign(user_id=range(1001, 1101))
    new = events(np.random.default_rng(1), users.user_id, real["products"].product_id, 5000, 200)
    tables = {"users": users, "products": real["products"], "events": new}
    check(model.update(tables, params={"training.steps": 20}).sample())
