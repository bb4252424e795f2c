"""No command writes over the source that its model came from."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from orchestration.runs import contents

import tablekin

QUICK = ("--params", "training.steps=5")
PEOPLE = pd.DataFrame({"age": [*range(20, 40)] * 3})


@pytest.fixture
def command(tablekin_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/real").mkdir(parents=True)
    PEOPLE.to_csv("data/real/people.csv", index=False)
    with closing(sqlite3.connect("data/real.sqlite")) as connection:
        PEOPLE.to_sql("people", connection, index=False)
    return tablekin_command


def refused(command, model, target, *options, what="the source"):
    before = contents(Path.cwd())
    result = command("sample", model, "-o", target, "--overwrite", *options, status=2)
    assert f"could replace {what}" in result.stderr
    assert contents(Path.cwd()) == before


def test_a_folder_is_known_by_every_way_to_it(command):
    Path("data/real/pets.json").write_text('[{"kind": "cat"}]')
    command("fit", "data/real", "--model", "model", "--exclude", "pets", *QUICK)
    Path("link").symlink_to("data/real")
    Path("links").mkdir()
    Path("links/people.csv").hardlink_to("data/real/people.csv")
    for target in ("data/real", "link/", "links", "link/people.csv", "link/pets.json", "data/real/People.parquet"):
        refused(command, "model", target)
    refused(command, "model", "data/../data/real", "--format", "parquet")
    for target in 2 * ["data/real/synthetic", "data", "data/real/fake.sqlite"]:
        command("sample", "model", "-o", target, "--overwrite")


def test_a_file_is_known_in_its_folder_and_when_it_is_exported_again(command):
    command("fit", "data/real/people.csv", "--model", "model", *QUICK)
    refused(command, "model", "data/real")
    PEOPLE.head(9).to_csv("new.csv", index=False)
    Path("new.csv").replace("data/real/people.csv")
    refused(command, "model", "data/real/people.csv")


def test_a_source_and_a_model_that_moved_are_known_and_a_copy_is_not_the_source(command):
    command("fit", "data/real.sqlite", "--model", "model", *QUICK)
    shutil.copy2("data/real.sqlite", "staging.sqlite")
    shutil.move("data/real.sqlite", "moved.db")
    tablekin.load("model").save("saved_again")
    for target in ("moved.db", "sqlite:///moved.db"):
        refused(command, "saved_again", target)
    for target in ("staging.sqlite", "data/real.sqlite"):
        command("sample", "model", "-o", target, "--overwrite")


def test_a_file_that_takes_the_inode_of_a_deleted_source_is_not_the_source(command):
    command("fit", "data/real/people.csv", "--model", "model", *QUICK)
    Path("data/real/people.csv").unlink()
    Path("data/real/other.csv").write_text("age\n1\n")
    command("sample", "model", "-o", "data/real/other.csv", "--overwrite")


def test_files_that_the_source_links_to_and_its_partitions_are_known(command):
    Path("view").mkdir()
    Path("view/people.csv").symlink_to(Path("data/real/people.csv").resolve())
    PEOPLE.assign(year=2020).to_parquet("view/visits", partition_cols=["year"])
    command("fit", "view", "--model", "model", *QUICK)
    for target in ("data/real", "view/visits", "view/visits/year=2020"):
        refused(command, "model", target)


def test_an_update_adds_its_source_and_a_run_its_holdout(command):
    for name in ("new.csv", "unseen.csv"):
        PEOPLE.to_csv(name, index=False)
    command("run", "data/real.sqlite", "-o", "fake", "--params", "model=old,holdout=unseen.csv", *QUICK)
    command("update", "old", "new.csv", "--model", "model", *QUICK)
    for target in ("data/real.sqlite", "new.csv"):
        refused(command, "model", target)
    refused(command, "model", "unseen.csv", what="the holdout")
    assert not [
        word for word in (b"new.csv", b"unseen", b"real.sqlite") if word in Path("model/tablekin.json").read_bytes()
    ]


def test_a_report_or_a_model_does_not_replace_a_source(command):
    shutil.copy("data/real.sqlite", "real.html")
    with pytest.raises(tablekin.TablekinError, match="could replace the source"):
        tablekin.evaluate("real.html", PEOPLE).save("real.html", overwrite=True)
    PEOPLE.to_json("people.json", orient="records", lines=True)
    result = command("run", "people.json", "-o", "fake", "--report", "people.html", "--overwrite", status=2)
    assert "could replace the source" in result.stderr


def test_tune_does_not_replace_the_schema_file(command):
    pytest.importorskip("ray")
    Path("s.yml").write_text("tables: {}")
    result = command("tune", "data/real", "--schema", "s.yml", "-o", "s.yml", "--overwrite", status=2)
    assert "could replace the schema file" in result.stderr


def test_a_model_with_no_footprint_tells_its_source_by_age_and_size(command):
    PEOPLE.head(9).to_csv("other.csv", index=False)
    command("fit", "data/real.sqlite", "--model", "model", *QUICK)
    manifest = json.loads(Path("model/tablekin.json").read_text())
    del manifest["origin"]["sources"]
    Path("model/tablekin.json").write_text(json.dumps(manifest))
    refused(command, "model", "data/real.sqlite")
    for target in ("other.csv", "fake.sqlite", "fake.sqlite"):
        command("sample", "model", "-o", target, "--overwrite")
