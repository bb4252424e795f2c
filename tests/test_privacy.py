"""Records that are planted in a database must be in nothing that tablekin writes."""

import ast
import base64
import json
import logging
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablekin
from tablekin.privacy import Statistics
from tablekin.privacy.thresholds import cap_contributions
from tablekin.tables.float_encoding import FloatEncoding

QUICK = {"training.steps": 20}
PEOPLE, PLANTED = 400, 217
SALARY, JOINED, AMOUNT, COPIES = 9_876_543, pd.Timestamp("1931-07-19"), 41.37, 500
JOB, GRADE, EMAIL, ITEM = "Unicorn Tamer", "Grand Vizier", "zebulon.quux@planted.test", "Moon Rock"
TEXTS = (JOB, GRADE, EMAIL, ITEM, "Zebulon", "Quuxington", "Secret Grotto")
COUNTRIES = ("Chile", "Kenya", "Japan", "Spain")
KINDS = {"city": "categorical", "job": "categorical", "address": "pii", "salary": "numerical"}
SCHEMA = {
    "tables": {
        "people": {"primary_key": ["id"], "columns": KINDS},
        "orders": {"primary_key": ["id"], "foreign_keys": [{"columns": ["person"], "parent": "people"}]},
    }
}


@pytest.fixture(scope="module")
def real():
    random = np.random.default_rng(0)
    ids, cities, jobs = np.arange(1, PEOPLE + 1), random.permutation(PEOPLE) // 4, random.integers(0, 10, PEOPLE)
    people = pd.DataFrame(
        {
            "id": ids,
            "first_name": [f"{first}{last}".title() for first in "bcdfghjklmnprstvwxyz" for last in ["anna"] * 20],
            "last_name": ["".join(random.choice(list("aeklmnor"), 7)).title() for _ in ids],
            "email": [f"real.person{number}@shop.test" for number in ids],
            "address": [f"{number} Real Street" for number in ids],
            "city": [f"City {number}" for number in cities],
            "country": np.array(COUNTRIES)[cities % 4],
            "job": [f"job {letter}" for letter in np.array(list("abcdefghij"))[jobs]],
            "grade": random.choice(["junior", "middle", "senior"], PEOPLE),
            "salary": (30_000 + 5_000 * jobs + random.normal(0, 500, PEOPLE)).astype(int),
            "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 3000, PEOPLE), "D"),
        }
    )
    columns = ["first_name", "last_name", "email", "address", "grade", "salary", "joined"]
    people.loc[PLANTED, columns] = ["Zebulon", "Quuxington", EMAIL, "1 Secret Grotto", GRADE, SALARY, JOINED]
    people.loc[PLANTED + 1, "job"] = JOB
    people["grade"] = pd.Categorical(people["grade"], ["junior", "middle", "senior", GRADE], ordered=True)
    people.attrs["best paid"] = EMAIL
    owners = np.repeat(np.arange(PEOPLE), np.where(ids == PLANTED + 1, COPIES, random.integers(0, 5, PEOPLE)))
    orders = pd.DataFrame(
        {
            "id": np.arange(1, len(owners) + 1),
            "person": ids[owners],
            "item": np.where(owners == PLANTED, ITEM, random.choice(["tea", "jam", "rice"], len(owners))),
            "amount": np.where(owners == PLANTED, AMOUNT, random.uniform(1, 100, len(owners)).round(2)),
            "address": people["address"].to_numpy()[owners],
        }
    )
    return {"people": people, "orders": orders}


@pytest.fixture(scope="module")
def folder(real, tablekin_command, tmp_path_factory):
    """All that the command line writes for the database as Parquet files, with its log."""
    source, written = tmp_path_factory.mktemp("real"), tmp_path_factory.mktemp("written")
    for name, frame in real.items():
        frame.to_parquet(source / f"{name}.parquet")
    (source / "schema.yml").write_text(json.dumps(SCHEMA))
    results = [
        tablekin_command("fit", source, "--model", written / "model", "--params", "training.steps=20"),
        tablekin_command("sample", written / "model", "--output", written / "output"),
        tablekin_command("evaluate", source, written / "output", "--output", written / "report.html"),
        tablekin_command("inspect", source),
    ]
    (written / "log.txt").write_text("".join(result.output for result in results))
    return written


@pytest.fixture(scope="module")
def fake(folder):
    return {name: pd.read_parquet(folder / "output" / f"{name}.parquet") for name in SCHEMA["tables"]}


def leaves(document):
    if isinstance(document, dict | list):
        parts = [*document, *document.values()] if isinstance(document, dict) else document
        return [leaf for part in parts for leaf in leaves(part)]
    return [document]


def contents(folder):
    """Every text and every number in the files, with Parquet and the serialised Arrow schemas unpacked."""
    found = []
    for path in sorted(folder.rglob("*.*")):
        if path.suffix == ".json":
            found += leaves(document := json.loads(path.read_text()))
            tables = document.values() if path.name == "vocabulary.json" else ()
            found += [base64.b64decode(table["types"]).decode("latin-1") for table in tables]
        elif path.suffix == ".parquet":
            table = pq.read_table(path)
            labels = [chunk.dictionary for each in table.columns for chunk in each.chunks if hasattr(chunk, "indices")]
            found += [*leaves(table.to_pydict()), *leaves([each.to_pylist() for each in labels])]
            found += [table.schema.serialize().to_pybytes().decode("latin-1")]
        else:
            found.append(path.read_text("latin-1"))
    return "\n".join(leaf for leaf in found if isinstance(leaf, str)), {x for x in found if isinstance(x, int | float)}


def hashes(texts):
    return set(FloatEncoding(hashed=True).numbers(pa.chunked_array([list(texts)])))


def test_planted_values_are_in_none_of_the_output_model_report_and_log(folder):
    text, numbers = contents(folder)
    assert "junior" in text and hashes(["tea"]) <= numbers  # the search does find what is kept
    assert [each for each in (*TEXTS, "9876543", "9,876,543", "1931-07", "real.person") if each in text] == []
    assert not numbers & {SALARY, JOINED.timestamp(), *hashes(TEXTS)}
    assert AMOUNT not in contents(folder / "model")[1]


def test_no_average_in_the_plan_gives_an_extreme_value_away(folder):
    assert not [number for number in contents(folder / "model")[1] if 100_000 < number < 10 * SALARY and number % 1]


def test_extreme_numbers_dates_and_family_sizes_are_cut_off(real, fake):
    assert fake["people"]["salary"].max() < real["people"]["salary"].nlargest(4).min()
    assert fake["people"]["joined"].min() > real["people"]["joined"].nsmallest(3).max()
    assert fake["orders"]["person"].value_counts().max() < 20


def test_one_subjects_many_rows_shape_nothing(fake, folder):
    assert set(fake["orders"]["item"]) == {"tea", "jam", "rice"}
    assert fake["orders"]["amount"].between(AMOUNT - 2, AMOUNT + 2).mean() < 0.1
    assert "'orders' has a few subjects with far more rows" in (folder / "log.txt").read_text()


def test_only_outsize_subjects_lose_rows():
    sizes = np.r_[np.arange(1, 41), 500]
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    assert np.bincount(subjects[cap_contributions(subjects, 5)]).tolist() == [*sizes[:-1], 73]
    assert cap_contributions(subjects, 1).all()


def test_tables_stay_near_their_real_size(real, fake):
    assert {name: len(frame) for name, frame in fake.items()} == pytest.approx(
        {name: len(frame) for name, frame in real.items()}, rel=0.05
    )


def test_no_id_comes_with_its_real_record(real, fake):
    both = real["people"].merge(fake["people"], on="id")
    assert len(both) == PEOPLE
    assert (both["job_x"] == both["job_y"]).mean() < 0.2
    assert not (both["last_name_x"] == both["last_name_y"]).any()


def test_personal_details_fit_together(fake):
    people, orders = fake["people"], fake["orders"]
    assert (
        people["email"].str.split("@").str[0] == (people["first_name"] + "." + people["last_name"]).str.lower()
    ).all()
    assert orders["address"].tolist() == people.set_index("id")["address"][orders["person"]].tolist()


def test_invented_labels_are_none_of_the_real_ones_and_keep_dependencies(real, fake, folder):
    cities = fake["people"].groupby("city")["country"].nunique()
    assert (len(cities), cities.max()) == (real["people"]["city"].nunique(), 1)
    assert cities.index.str.fullmatch(r"City \d+").all()
    assert not set(real["people"]["city"]) & {*cities.index, *contents(folder)[0].splitlines()}


def test_ordered_categories_keep_their_order_in_parquet(fake):
    assert fake["people"]["grade"].dtype == pd.CategoricalDtype(["junior", "middle", "senior"], ordered=True)


def test_a_dataframes_ordered_categories_lose_their_rare_labels(real, tmp_path):
    people = real["people"][["grade", "salary", "email"]].astype({"email": pd.CategoricalDtype(ordered=True)})
    model = tablekin.fit(people, params=QUICK)
    model.save(tmp_path / "model")
    sampled = model.sample()["table"]
    assert sampled["grade"].dtype == pd.CategoricalDtype(["junior", "middle", "senior"], ordered=True)
    assert EMAIL not in sampled["email"].cat.categories
    assert [each for each in TEXTS if each in contents(tmp_path)[0]] == []


def test_an_enum_with_a_rare_label_gives_a_warning(real, tmp_path, caplog):
    with duckdb.connect(tmp_path / "staff.duckdb") as connection:
        connection.register("grades", real["people"][["grade", "salary"]])
        connection.execute("CREATE TABLE staff AS FROM grades")
    sampled = tablekin.fit(tmp_path / "staff.duckdb", params=QUICK).sample()["staff"]
    assert "Column 'grade' of table 'staff' is an enum with rare labels" in caplog.text
    assert GRADE not in set(sampled["grade"])


@pytest.mark.parametrize(
    ("protect", "params", "kept"),
    [
        (True, {}, "ab"),
        (False, {}, "abc"),
        (True, {"privacy.min_subjects": 1}, "abc"),
        (True, {"privacy.min_subjects": 9}, "a"),
    ],
)
def test_protection_can_be_lifted_or_raised(protect, params, kept):
    frame = pd.DataFrame({"label": list("a" * 88 + "b" * 8 + "c" * 4)})
    model = tablekin.fit(frame, schema={"tables": {"table": {"protect": protect}}}, params=QUICK | params)
    assert set(model.sample(scale=10)["table"]["label"]) == set(kept)


@pytest.mark.parametrize("protect", [True, False])
def test_very_few_subjects_give_a_warning(protect, caplog):
    caplog.set_level(logging.WARNING)
    frame = pd.DataFrame({"height": [151.2, 160.4, 166.1, 171.9, 180.3, 213.7]})
    tablekin.fit({"team": frame}, schema={"tables": {"team": {"protect": protect}}}, params=QUICK)
    assert ("'team' has too few subjects to hide among (6)" in caplog.text) == protect


def test_outside_the_gate_the_threshold_is_only_handed_on():
    """From the parameters to the plan and the report, and from there to a gate. Nothing computes with it."""
    source, readers = Path(tablekin.__file__).parent, set()
    for path in source.rglob("*.py"):
        if path.parent != source / "privacy":
            for node in ast.walk(ast.parse(path.read_text())):
                if getattr(node, "attr", getattr(node, "id", "")).endswith("min_subjects"):
                    readers.add(path.relative_to(source).as_posix())
    settings = {"parameters.py", "orchestration/jobs/update.py", "pipelines/evaluation/nodes.py"}
    records = {
        "planning/planner.py",
        "planning/structure/table_graph.py",
        "rewriting/search.py",
        "evaluation/settings.py",
        "evaluation/scoring.py",
        "evaluation/scores.py",
    }
    gates = {"planning/plan.py", "rewriting/rewrite.py", "evaluation/comparison.py", "evaluation/scales.py"}
    assert readers <= settings | records | gates


def test_no_quantile_is_a_value_that_one_subject_repeats():
    subjects = np.r_[np.arange(500), np.full(100, 500)]
    values = np.r_[np.linspace(0, 1000, 500), np.full(100, 417.123)]
    assert np.abs(Statistics(values, subjects, 5).quantile_means(50) - 417.123).min() > 1e-6
