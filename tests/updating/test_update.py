import json
import shutil

import numpy as np
import pandas as pd
import pytest
from orchestration.runs import contents

import tablekin
from tablekin import TablekinError, parameters
from tablekin.model_folder import read_model
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job

LINES = "Order Lines"
QUICK = ("--params", "training.steps=3")


def write(folder, frames):
    folder.mkdir()
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def fitted(shop_folder, tablekin_command, tmp_path_factory):
    home = tmp_path_factory.mktemp("update")
    options = ("--workspace", home / "work", "--params", "privacy.min_subjects=7", *QUICK)
    tablekin_command("fit", shop_folder, "--model", home / "old", *options)
    return home


@pytest.fixture
def home(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "home")


@pytest.fixture
def newcomers():
    """Their ids start at 1 again, their ages are beyond the old ones, and their region is new."""
    ids = np.arange(1, 41)
    return {
        "regions": pd.DataFrame({"code": ["W", "S"], "label": ["West", "South"]}),
        "customers": pd.DataFrame(
            {"id": ids, "region": "W", "age": 100 + ids % 4, "email": [f"{n}@b.example" for n in ids]}
        ),
        LINES: pd.DataFrame({"id": ids, "customer": ids, "amount": 5.5, "gift": True}),
    }


def union(home, frames, real=False, schema=None, **given):
    settings = parameters.resolve({"update.model": home / "old", "workspace": home / "work" if real else None}, given)
    joined = tasks.read(Job(settings, frames=frames, schema=schema)).per_table("typed")
    return {name: table.to_pandas() for name, table in joined.items()}


def test_the_new_model_has_both_sizes_and_the_new_values_and_the_old_one_stays(home, newcomers, tablekin_command):
    before = contents(home / "old")
    tablekin_command("update", home / "old", write(home / "new", newcomers), "--model", home / "next", *QUICK)
    assert contents(home / "old") == before
    fake = tablekin.load(home / "next").sample()
    assert len(fake["customers"]) == 80 + 40
    assert list(fake["regions"]["code"]) == ["N", "S", "W"]
    assert set(fake["customers"]["region"]) == {"N", "S", "W"}
    assert fake["customers"]["age"].min() < 40 < 99 < fake["customers"]["age"].max()
    assert fake[LINES]["customer"].isin(fake["customers"]["id"]).all()
    model = read_model(home / "next")
    assert (model.origin.format, model.plan.parts["customers"].min_subjects) == ("parquet", 7)
    assert not any(b"b.example" in content and b"17@" in content for content in contents(home / "next").values())


def test_updates_follow_each_other_in_a_workspace_and_train_for_less(home, newcomers, shop_frames, tablekin_command):
    for step, (model, offset) in enumerate([("old", 1000), ("next0", 2000), ("old", 3000)]):
        later = {"customers": newcomers["customers"].assign(id=lambda rows, by=offset: rows["id"] + by)}
        later["customers"] = later["customers"].assign(
            region="N", email=lambda rows: rows["id"].astype(str) + "@c.example"
        )
        options = ("--model", home / f"next{step}", "--workspace", home / "work", "--effort", "draft")
        result = tablekin_command("update", home / model, write(home / f"new{step}", later), *options)
        assert "Warning" not in result.stderr
    assert [read_model(home / f"next{step}").plan.parts["customers"].rows for step in range(3)] == [120, 160, 120]
    metrics = json.loads(max(home.glob("work/4_training/metrics/customers.json/*/*.json")).read_text())
    assert metrics["parts"]["rows"]["planned_steps"] < 10  # a fit has 30


def test_real_rows_are_replayed_and_a_new_row_replaces_its_namesake(home, newcomers, shop_frames, caplog):
    customers = union(home, newcomers, real=True)["customers"]
    assert list(customers["age"]) == [*newcomers["customers"]["age"], *shop_frames["customers"]["age"][40:]]
    assert "40 new rows replace old rows" in caplog.text


def test_drawn_rows_give_up_the_ids_that_new_rows_have(home, newcomers):
    tables = union(home, newcomers)
    assert tables["customers"]["id"].is_unique
    assert tables[LINES]["id"].is_unique
    of_newcomers = tables[LINES][tables[LINES]["customer"] <= 40]
    pd.testing.assert_frame_equal(of_newcomers.reset_index(drop=True), newcomers[LINES])


@pytest.mark.parametrize("real", [True, False])
def test_new_children_of_old_parents_keep_their_families(home, real, caplog):
    lines = pd.DataFrame({"id": range(900, 930), "customer": [7, 8, 79] * 10, "amount": 1.5, "gift": False})
    tables = union(home, {LINES: lines}, real)
    assert len(tables["customers"]) == 80
    pd.testing.assert_frame_equal(tables[LINES].tail(30).reset_index(drop=True), lines)
    assert tables[LINES]["customer"].isin(tables["customers"]["id"]).all()
    assert ("stand in for them" in caplog.text) != real


def test_a_wider_type_and_missing_values_are_taken_in(home):
    rows = pd.DataFrame({"id": [500, 501], "region": "N", "age": [30.5, None], "email": None, "further": 1})
    customers = union(home, {"customers": rows}, real=True)["customers"]
    assert list(customers) == ["id", "region", "age", "email"]
    assert customers["age"].iloc[-2] == 30.5


def test_a_filter_and_a_derived_column_apply_to_the_new_rows(shop_frames, shop_schema, tmp_path):
    selection = {"ingest.where.customers": "age >= 30", "ingest.derive.customers": {"senior": "age >= 65"}}
    given = selection | {"workspace": tmp_path / "work", "training.steps": 1}
    tablekin.fit(shop_frames, schema=shop_schema, params=given).save(tmp_path / "old")
    rows = pd.DataFrame({"id": [500, 501], "region": "N", "age": [20, 70], "email": ["a@b.example", "c@d.example"]})
    added = union(tmp_path, {"customers": rows}, real=True)["customers"].query("id >= 500")
    assert added[["id", "senior"]].to_numpy().tolist() == [[501, True]]


@pytest.mark.parametrize(
    ("real", "frames", "message"),
    [
        (
            True,
            {LINES: {"id": [900], "customer": [999], "amount": [1.0], "gift": [True]}},
            r"matches no row.*\(row 1\)",
        ),
        (False, {"customers": {"id": [1, 1], "region": "N", "age": 1, "email": None}}, r"repeat.*\(row 2\)"),
        (True, {"customers": {"id": [900], "region": ["N"]}}, "of the new source lacks column 'age'"),
        (True, {"customers": {"id": [900], "region": "N", "age": "old", "email": None}}, "column 'age'"),
        (True, {"a": {"id": [1]}, "b": {"id": [1]}}, "none of the model's tables"),
        (True, {"regions": {"code": [], "label": []}}, "no rows"),
    ],
)
def test_bad_new_rows_are_refused(home, real, frames, message):
    with pytest.raises(TablekinError, match=message):
        union(home, {name: pd.DataFrame(columns) for name, columns in frames.items()}, real)


def test_the_old_model_cannot_be_the_target(home, shop_folder, tablekin_command, no_training):
    for target in (home / "old", home / "old" / "networks" / "x", home):
        result = tablekin_command("update", home / "old", shop_folder, "--model", target, "--overwrite", status=2)
        assert "could replace the old model" in result.stderr


def test_what_an_update_cannot_change_is_said(home, newcomers, caplog):
    schema = {"tables": {"customers": {"columns": {"age": "categorical"}}}}
    union(home, newcomers, schema=schema, **{"training.width": 32})
    assert "keeps the model's columns" in caplog.text
    assert "`training.width` has no effect" in caplog.text
