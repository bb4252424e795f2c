"""The workspace that the release left serves every later command, from a copy and without its source."""

import json
import shutil

import pandas as pd
import pytest
from kedro_command import kedro, make_project
from released import saved, sources

import tablekin

MODEL = "of_workspace"


@pytest.fixture
def workspace(tmp_path):
    return shutil.copytree(saved.FOLDER / "workspace", make_project(tmp_path) / "data")


def sample(workspace, *options, params="seed=0"):
    output = workspace.with_name("output")
    kedro(workspace.parent, "run", *options, "--params", f"output={output},overwrite=true,{params}")
    tables = {file.stem: pd.read_parquet(file) for file in output.iterdir()}
    saved.check_keys(MODEL, tables)
    return tables


def versions(workspace, dataset):
    return sorted(path.name for path in (workspace / dataset).iterdir())


def test_it_samples_the_rows_of_its_model(workspace):
    tables = sample(workspace, "--pipelines", "sampling")
    for name, rows in tablekin.load(saved.MODELS / MODEL).sample().items():
        pd.testing.assert_frame_equal(tables[name], rows)


def test_its_own_sample_is_evaluated(workspace):
    kedro(workspace.parent, "run", "--pipelines", "evaluation", "--params", "report=report.html")
    assert "payments" in workspace.with_name("report.html").read_text(encoding="utf-8")
    assert len(versions(workspace, "6_evaluation/scores.json")) == 3


def test_its_own_scores_are_rendered(workspace):
    kedro(workspace.parent, "run", "--nodes", "evaluation.render_report")
    *_, report = sorted(workspace.glob("6_evaluation/report.html/*/report.html"))
    assert not report.parent.name.startswith("2020")
    assert "payments" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("first", ["ordering", "tokenization", "training"])
def test_each_stage_runs_on_what_the_earlier_ones_left(workspace, first):
    stages = ["ordering", "tokenization", "training", "sampling"]
    tables = sample(workspace, "--pipelines", ",".join(stages[stages.index(first) :]), params="training.steps=5")
    assert len(tables["accounts"]) == 120
    assert len(versions(workspace, "4_training/network/accounts")) == 2


def test_an_update_replays_its_real_rows(workspace, tablekin_command, tmp_path):
    """A drawn replay would count the accounts that come again twice."""
    sources.write_parquet({"accounts": sources.bank()["accounts"][:50]}, tmp_path / "new")
    options = ("--model", tmp_path / "model", "--workspace", workspace, "--params", "training.steps=5")
    tablekin_command("update", saved.MODELS / MODEL, tmp_path / "new", *options)
    tables = tablekin.load(tmp_path / "model").sample()
    saved.check_keys(MODEL, tables)
    assert len(tables["accounts"]) == 120
    assert not (workspace / "1_ingest" / "replay").exists()


def test_a_whole_run_goes_on_in_it(workspace, tablekin_command, tmp_path):
    source = sources.bank_folder(tmp_path / "bank")
    tablekin_command("run", source, "-o", tmp_path / "output", "--workspace", workspace, "--params", "training.steps=5")
    saved.check_keys(MODEL, {file.stem: pd.read_parquet(file) for file in (tmp_path / "output").iterdir()})


def test_it_still_protects_its_source(workspace, tmp_path):
    source = sources.bank_folder(tmp_path / "bank")
    [origin] = workspace.glob("1_ingest/origin.json/*/origin.json")
    origin.write_text(json.dumps(json.loads(origin.read_text()) | {"location": str(source)}))
    before = (source / "accounts.parquet").read_bytes()
    refusal = kedro(tmp_path, "run", "--pipelines", "sampling", "--params", f"output={source},overwrite=true", status=2)
    assert "source" in refusal.stderr
    assert (source / "accounts.parquet").read_bytes() == before


def test_it_is_pruned_to_what_its_newest_versions_were_made_from_and_still_samples(workspace, tablekin_command):
    tablekin_command("prune", workspace)
    assert len(versions(workspace, "5_sampling/synthetic/accounts.parquet")) == 1
    assert len(versions(workspace, "5_sampling/sampled/kinds.arrow")) == 2  # the second was the same, and not restored
    assert len(sample(workspace, "--pipelines", "sampling")["accounts"]) == 120


def test_its_status_tells_what_is_known(workspace, tablekin_command):
    status = tablekin_command("status", workspace).stdout
    assert "Source: /exports/bank (not compared)" in status
    assert "training: up to date" in status
    assert "parameters are not known" in status


def test_the_demo_is_not_put_over_it_and_another_source_is_not_ignored(workspace, tmp_path):
    assert "Name it as `source`" in kedro(tmp_path, "run", status=2).stderr
    source = sources.bank_folder(tmp_path / "bank")
    refusal = kedro(tmp_path, "run", "--pipelines", "sampling", "--params", f"source={source}", status=2).stderr
    assert "kedro run --pipelines ingest,ordering,tokenization,training,sampling " in refusal
