"""The Kedro project, in a copy of its configuration."""

import json
import os
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from kedro.framework.project import configure_project, settings
from kedro.runner import SequentialRunner

from tablekin import TablekinError
from tablekin.tables.slugs import slug

ROOT = Path(__file__).parents[1]
FITTING = ["ingest", "ordering", "tokenization", "training"]


def make_project(folder):
    shutil.copytree(ROOT / "conf", folder / "conf", ignore=shutil.ignore_patterns("local"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / "src").mkdir()
    (folder / "conf" / "local").mkdir()
    (folder / "conf" / "local" / "parameters.yml").write_text("training: {effort: draft}\nevaluation: {full: false}")
    return folder


def session(project, **params):
    configure_project("tablekin", preserve_logging=True)
    return settings.SESSION_CLASS.create(project, runtime_params=params)


def run(project, params=None, **options):
    with session(project, **params or {}) as opened:
        opened.run(**options)
        return opened.load_context().catalog


def kedro(project, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "KEDRO_DISABLE_TELEMETRY"}
    command = [sys.executable, "-m", "kedro", *arguments]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def trained(shop_folder, tmp_path_factory):
    """A project whose stages ran one by one, and whose source is gone."""
    project = make_project(tmp_path_factory.mktemp("project"))
    source = shutil.copytree(shop_folder, project / "real")
    run(project, {"source": str(source)}, pipeline_names=["ingest"])
    shutil.rmtree(source)
    for stage in [*FITTING[1:], "sampling", "evaluation"]:
        run(project, pipeline_names=[stage])
    return project


@pytest.fixture
def project(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "project")


def test_stages_alone_give_what_the_command_line_gives(trained, shop_model, tablekin_command, tmp_path):
    tablekin_command("sample", shop_model, "-o", tmp_path / "fake")
    [exported] = trained.glob("data/5_sampling/database/*/database")
    for name in ("customers.parquet", "Order Lines.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(exported / name), pd.read_parquet(tmp_path / "fake" / name))
    assert len(list(trained.glob("data/6_evaluation/report.html/*/report.html"))) == 1


def test_one_table_trains_again_and_a_pin_brings_back_the_earlier_sample(project):
    lines = slug("Order Lines")
    with session(project) as opened:
        catalog = opened.load_context().catalog
    first, version = catalog.load(f"{lines}__synthetic"), catalog[f"{lines}__network"].resolve_load_version()

    usage = run(project, {"seed": 1}, pipeline_names=["training"], tags=[f"table.{lines}"]).load("resources")
    assert list(usage) == [f"training.train_{lines}"]
    assert usage[f"training.train_{lines}"].peak_memory_mb > 50
    assert not run(project, pipeline_names=["sampling"]).load(f"{lines}__synthetic").equals(first)
    pinned = run(project, pipeline_names=["sampling"], load_versions={f"{lines}__network": version})
    assert pinned.load(f"{lines}__synthetic").equals(first)


def test_unchanged_nodes_are_skipped_on_request(project, no_training):
    usage = run(project, {"runner": {"skip_unchanged": True}}, pipeline_names=FITTING[1:]).load("resources")
    assert usage
    assert all(each.skipped for each in usage.values())


@pytest.mark.parametrize("how", ["processes", "stock"])
def test_other_executors_and_kedros_own_runner_agree(project, how):
    params, runner = ({"runner": {"executor": how, "workers": 1}}, None) if how != "stock" else ({}, SequentialRunner())
    catalog = run(project, params, pipeline_names=["sampling"], runner=runner)
    name = f"{slug('Order Lines')}__synthetic"
    new, old = (catalog.load(name, version) for version in catalog[name].list_versions(full_path=False))
    assert new.equals(old)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load_versions": {"custmers__network": "1"}}, "Did you mean 'customers__network'"),
        ({"load_versions": {"customers__network": "1"}}, "Unknown version"),
        ({"load_versions": {"customers__sampled": "1"}}, "writes it anew"),
        ({"tags": ["table.custmers"]}, "Did you mean 'table.customers'"),
        ({"node_names": ["sampling.sampel"]}, "Did you mean 'sampling.sample'"),
        ({"pipeline_names": ["samplng"]}, "Did you mean 'sampling'"),
        ({"pipeline_names": ["ingest"], "tags": ["table.customers"]}, "does not exist"),
    ],
)
def test_a_bad_selection_is_refused(project, options, message):
    with pytest.raises(TablekinError, match=message):
        run(project, **{"pipeline_names": ["sampling"]} | options)


def test_a_stage_needs_the_earlier_ones(tmp_path):
    with pytest.raises(TablekinError, match="kedro run --pipelines ingest,ordering,tokenization,training "):
        run(make_project(tmp_path), pipeline_names=["training"])


def test_a_table_may_be_an_entry_of_the_users_catalog(shop_folder, shop_frames, tmp_path):
    project = make_project(tmp_path)
    shop_frames["customers"].head(7).to_json(project / "staff.json")
    entry = {"crm_staff": {"type": "pandas.JSONDataset", "filepath": "staff.json"}}
    (project / "conf" / "local" / "catalog.yml").write_text(yaml.safe_dump(entry))
    with pytest.raises(TablekinError, match="Did you mean 'crm_staff'"):
        run(project, {"entries": {"staff": "crm_staf"}})
    alone = run(project, {"entries": {"staff": "crm_staff"}}, pipeline_names=["ingest"])
    assert list(alone.load("schema").tables) == ["staff"]
    assert alone.load("staff__typed")["age"].to_pylist() == list(shop_frames["customers"]["age"][:7])
    both = run(project, {"source": str(shop_folder), "entries": {"staff": "crm_staff"}}, pipeline_names=["ingest"])
    assert set(both.load("schema").tables) == {*shop_frames, "staff"}


def test_a_password_reaches_neither_the_catalog_nor_the_workspace(shop_folder, tmp_path, monkeypatch, capsys, caplog):
    from tablekin import storage

    opened, open_source = [], storage.open_source
    monkeypatch.setattr(storage, "open_source", lambda url, read: opened.append(url) or open_source(shop_folder, read))
    monkeypatch.setattr("tablekin.storage.source_guard._on_server", lambda url: opened.append(url) or {"a table"})
    project = make_project(tmp_path)
    for logger in ("kedro", "tablekin"):
        caplog.set_level("DEBUG", logger)
    catalog = run(project, {"source": "postgresql://ann:hunter2@localhost/shop"}, pipeline_names=["ingest"])
    shown = repr(catalog) + json.dumps(catalog.load("parameters")) + capsys.readouterr().out
    assert "before_pipeline_run" in caplog.text
    assert "hunter2" not in shown + caplog.text
    assert not any(b"hunter2" in path.read_bytes() for path in project.rglob("*") if path.is_file())

    (project / "conf" / "local" / "credentials.yml").write_text("source: {password: hunter2}")
    run(project, {"source": "postgresql://ann@localhost/shop"}, pipeline_names=["ingest"])
    assert set(opened) == {"postgresql://ann:hunter2@localhost/shop"}


def test_kedro_run_reads_the_demo_and_reports_bad_input_plainly(tmp_path):
    project = make_project(tmp_path)
    before = (project / "pyproject.toml").read_text()
    result = kedro(project, "run", "--pipelines", "ingest")
    assert result.returncode == 0, result.stderr
    assert "ingest.read_batting" in result.stdout
    assert "Sean Lahman" in result.stdout
    assert (project / "pyproject.toml").read_text() == before  # telemetry would have added a project id

    result = kedro(project, "run", "--params", "sed=1")
    assert (result.returncode, result.stderr) == (2, "Error: Unknown parameter 'sed'. Did you mean 'seed'?\n")


def test_a_model_is_saved_and_updated_by_parameters(project, shop_frames):
    run(project, {"model": str(project / "old")}, pipeline_names=["sampling"])
    (project / "new").mkdir()
    later = shop_frames["customers"].assign(id=lambda rows: rows["id"] + 100, email=lambda rows: "x" + rows["email"])
    later.to_parquet(project / "new" / "customers.parquet")
    catalog = run(project, {"source": str(project / "new"), "update": {"model": str(project / "old")}})
    assert catalog.load("customers__typed")["age"].to_pylist() == 2 * list(later["age"])
    assert len(catalog.load("customers__synthetic")) == 160


def test_an_interrupted_run_carries_on_unasked(project, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tablekin.sampling.restore", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        run(project, {"seed": 1}, pipeline_names=["sampling"])
    for skipped in (True, False):
        usage = run(project, {"seed": 1}, pipeline_names=["sampling"]).load("resources")
        assert usage["sampling.sample"].skipped == skipped


def test_kedro_viz_gets_the_loss_curves(trained):
    with session(trained) as opened:
        dataset = opened.load_context().catalog["customers__metrics"]
    curves = {line["name"]: dict(zip(line["x"], line["y"], strict=True)) for line in dataset.preview()["data"]}
    assert curves["validation loss"] == dataset.load().parts["rows"].curve("validation") != {}


def test_kedro_run_groups_its_warnings_and_ends_cleanly_on_sigterm(shop_frames, tmp_path):
    project = make_project(tmp_path)
    (project / "real").mkdir()
    shop_frames["customers"].to_parquet(project / "real" / "customers.parquet")
    shop_frames["customers"].head(3).to_parquet(project / "real" / "staff.parquet")
    (project / "real" / "schema.yml").write_text("tables: {staff: {synthesize: false, protect: false}}")
    command = [sys.executable, "-m", "kedro", "run", "--params", "source=real,training.effort=best"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        log = "".join(takewhile(lambda line: "train_customers" not in line, process.stdout))
        process.terminate()
        errors = process.communicate()[1]
    assert "personal" not in log
    assert process.returncode == 143
    assert errors.startswith("Warning: Table 'staff' is copied")
    assert errors.endswith("Interrupted.\n")
    assert not list(project.rglob(".tablekin-draft-*"))


def test_later_stages_keep_off_every_source_of_the_workspace(shop_folder, tmp_path):
    project = make_project(tmp_path)
    first, unseen, second = (str(shutil.copytree(shop_folder, project / name)) for name in ("a", "b", "c"))
    run(project, {"source": first, "holdout": unseen}, pipeline_names=["ingest"])
    run(project, {"source": second}, pipeline_names=["ingest"])
    for target, what in (shutil.move(first, project / "moved"), "source"), (unseen, "holdout"), (second, "source"):
        with pytest.raises(TablekinError, match=f"could replace the {what}"):
            run(project, {"output": str(target), "overwrite": True}, pipeline_names=["sampling"])


def test_the_file_of_a_catalog_entry_is_a_source(shop_frames, tmp_path):
    project = make_project(tmp_path)
    shop_frames["customers"].to_csv(project / "staff.csv", index=False)
    entry = {"crm_staff": {"type": "pandas.CSVDataset", "filepath": "staff.csv"}}
    (project / "conf" / "local" / "catalog.yml").write_text(yaml.safe_dump(entry))
    with pytest.raises(TablekinError, match="could replace the source"):
        run(project, {"entries": {"staff": "crm_staff"}, "output": str(project / "staff.csv"), "overwrite": True})
