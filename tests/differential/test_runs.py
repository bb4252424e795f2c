"""Private runs as users start them."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from differential.clinic import PLANTED, SCHEMA, SECRET, released, write_clinic
from kedro_command import kedro, make_project

import tablekin
from tablekin.errors import TablekinError

BRIEFLY = "training.steps=3,runner.executor=threads"


@pytest.fixture(scope="module")
def run(tmp_path_factory, tablekin_command):
    folder = tmp_path_factory.mktemp("private")
    (folder / "schema.yml").write_text(yaml.safe_dump(SCHEMA))
    source, output, model = write_clinic(folder / "real.sqlite", planted=True), folder / "out.sqlite", folder / "model"
    options = [
        "--schema",
        folder / "schema.yml",
        "--params",
        f"training.steps=60,runner.executor=threads,model={model}",
    ]
    result = tablekin_command("run", source, "-o", output, "--epsilon", 30, *options)
    return SimpleNamespace(source=source, output=output, model=model, text=result.output)


def test_keys_and_rules_hold_and_the_data_is_learned(run):
    with closing(sqlite3.connect(run.output)) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        rows = pd.read_sql("SELECT * FROM visits JOIN patients ON patients.id = patient_id", database)
    assert 600 < len(rows) < 1000 and np.allclose(rows.total, rows.fee + 10) and (rows.day >= rows.born).all()
    assert ((rows.plan == "basic") == (rows.smokes == 1)).mean() > 0.8
    assert ((rows.ward == "b") == (rows.smokes == 1)).mean() > 0.8


def test_an_amount_follows_another_at_its_familys_rate():
    random, owners = np.random.default_rng(0), np.repeat(np.arange(500), 6)
    bought = np.exp(random.uniform(2, 6, len(owners))).astype(int)
    orders = {"customer_id": owners, "bought": bought, "paid": bought * random.choice([1, 9], 500)[owners]}
    source = {"customers": pd.DataFrame({"id": range(500)}), "orders": pd.DataFrame(orders)}
    link = {"columns": "customer_id", "parent": "customers"}
    schema = {"tables": {"customers": {"primary_key": "id"}, "orders": {"foreign_keys": [link]}}}
    drawn = released(source, schema, 100.0)[0]["orders"].to_pandas()
    assert np.log(drawn.paid / drawn.bought).groupby(drawn.customer_id).diff().abs().median() < 0.25


def test_many_weak_pulls_are_learned_together():
    random, owners = np.random.default_rng(0), np.repeat(np.arange(1500), 4)
    traits = pd.DataFrame(random.integers(2, size=(1500, 16)).astype(bool)).add_prefix("t")
    paid = (50 + 3 * traits.sum(axis=1).to_numpy()[owners] + random.normal(0, 12, len(owners))).astype(int)
    source = {"customers": traits.assign(id=range(1500)), "orders": pd.DataFrame({"customer_id": owners, "paid": paid})}
    link = {"columns": "customer_id", "parent": "customers"}
    schema = {"tables": {"customers": {"primary_key": "id"}, "orders": {"foreign_keys": [link]}}}
    tables = {name: each.to_pandas() for name, each in released(source, schema, 8.0)[0].items()}
    drawn = tables["orders"].merge(tables["customers"], left_on="customer_id", right_on="id")
    slope = np.polyfit(drawn[traits.columns].sum(axis=1).astype(float), drawn.paid, 1)[0]
    assert 1.3 < slope < 4.5  # marginals alone give 0.3


def test_nothing_of_one_subject_is_kept(run):
    for file in (run.output, *filter(lambda path: path.is_file(), run.model.rglob("*"))):
        assert not any(each.encode() in file.read_bytes() for each in (SECRET, f'"{PLANTED}', "real.test")), file
    assert SECRET not in run.text


def test_the_terms_come_before_training_and_stay_with_the_model(run, tablekin_command, tmp_path):
    ledger = json.loads((run.model / "ledger.json").read_text())
    assert ledger == tablekin.load(run.model).ledger and (ledger["epsilon"], ledger["delta"]) == (30, 1e-5)
    assert all(term in run.text.partition("Training...")[0] for term in ledger["terms"])
    assert "Fidelity" not in run.text
    again = tablekin_command("sample", run.model, "-o", tmp_path / "more", "--scale", 0.1)
    assert all("epsilon 30 and delta 1e-05" in text for text in (run.text, again.output))
    assert "could replace" in tablekin_command("sample", run.model, "-o", run.source, "--overwrite", status=2).output


def test_what_would_read_rows_again_is_refused(run, shop_model, shop_folder, tablekin_command, tmp_path):
    private, new = ("--params", "privacy.epsilon=1"), ("--model", tmp_path / "new")
    for arguments, message in [
        (("update", run.model, run.source, *new), "An update is not covered"),
        (("update", shop_model, shop_folder, *new, *private), "An update is not covered"),
        (("tune", run.source, "-o", tmp_path / "best.yml", *private), "Tuning is not covered"),
        (("inspect", run.source, *private), "no guarantee"),
        (("fit", run.source, *new, "--epsilon", 1, "--learn-text"), "Learned text"),
        (("fit", run.source, *new, "--delta", 1e-7), "give `epsilon` too"),
    ]:
        assert message in tablekin_command(*arguments, status=2).output


def test_too_few_subjects_are_refused_before_training(no_training):
    with pytest.raises(TablekinError, match=r"Too few subjects for this epsilon in 'people'.*needs about"):
        tablekin.fit({"people": pd.DataFrame({"age": range(30)})}, epsilon=0.5)


def test_a_refused_measurement_is_counted(tmp_path):
    project = make_project(tmp_path)
    (project / "real").mkdir(exist_ok=True)
    pd.DataFrame({"age": [30] * 100}).to_parquet(project / "real/t.parquet")
    ingest = ("run", "--pipelines", "ingest", "--params")
    settings = "source=real/t.parquet,runner.executor=threads,privacy.epsilon="
    assert "Too few subjects" in kedro(project, *ingest, f"{settings}0.1", status=2).output
    assert "has 2 measurements" in kedro(project, *ingest, f"{settings}30").output


def test_a_workspace_spends_once_and_never_mixes_the_two_modes(tmp_path):
    project, random = make_project(tmp_path), np.random.default_rng(0)
    (project / "real" / "t" / f"ward={SECRET}").mkdir(parents=True)
    (project / "real" / "t" / "ward=a").mkdir()
    for ward, count in ((SECRET, 1), ("a", 300)):
        pd.DataFrame({"age": random.integers(30, 34, count)}).to_parquet(project / f"real/t/ward={ward}/0.parquet")
    plain, measurements = f"source=real/t,{BRIEFLY}", project / "data/1_ingest/proxies"

    kedro(project, "run", "--params", f"{plain},privacy.epsilon=20,report=report.html")
    assert "Not for release" in (project / "report.html").read_text()
    assert json.loads((project / "report.json").read_text())["tables"][0]["real_rows"] == 301
    kedro(project, "run", "--pipelines", "ingest,ordering,tokenization,training", "--params", "seed=1,model=model")
    assert len(list(measurements.iterdir())) == 1
    [footprint] = json.loads((project / "model/tablekin.json").read_text())["origin"]["sources"]
    assert len(footprint["digests"]) == 2  # of the folder, and not of the partitions that are named for values

    for stages, budget in (("sampling", "privacy.epsilon=1"), ("ordering", "privacy.delta=1e-9")):
        refusal = kedro(project, "run", "--pipelines", stages, "--params", f"{budget},output=out", status=2)
        assert "stale" in refusal.output and not (project / "out").exists()

    # A pinned plan is never stale, so only the check at delivery stands in its way.
    def pinned(budget, status):
        pin = "plan:" + max(path.name for path in next((project / "data").glob("*/plan*")).iterdir())
        options = "--load-versions", pin, "--params", f"{budget},output=out,model=shared"
        result = kedro(project, "run", "--pipelines", "sampling", *options, status=status)
        assert [(project / name).exists() for name in ("out", "shared")] == [not status] * 2
        return result.output

    for budget in ("privacy.epsilon=19", "privacy.epsilon=20,privacy.delta=1e-6"):
        assert "made with a larger epsilon or delta" in pinned(budget, 2)
    assert "epsilon 20 and delta 1e-05" in pinned("privacy.epsilon=21,privacy.delta=1e-4", 0)
    for name in ("out", "shared"):
        shutil.rmtree(project / name)

    kedro(project, "run", "--params", plain)
    for stages in ("sampling", "ordering,tokenization,training,sampling"):
        kedro(project, "run", "--pipelines", stages, "--params", "privacy.epsilon=20,output=out", status=2)
    assert not (project / "out").exists()
    assert "has 2 measurements" in kedro(project, "run", "--params", f"{plain},privacy.epsilon=21").output
