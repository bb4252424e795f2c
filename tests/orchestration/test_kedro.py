"""What Kedro's own docs promise of a project, and what kedro-viz is given."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from kedro.framework.session import KedroSession
from kedro_command import kedro
from orchestration.shops import shop_tables, write_shop

from tablekin import TablekinError, pipelines
from tablekin.__main__ import main

MANUAL = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text(encoding="utf-8")


def session(shop, **params):
    return KedroSession.create(shop.folder, runtime_params=params)


def test_kedros_own_session_goes_on_from_the_workspace_or_starts_afresh(shop):
    with session(shop, ingest={"drop": {"customers": "age"}}) as opened, pytest.raises(TablekinError, match="catch up"):
        opened.run(pipeline_names=["sampling"])
    with session(shop, sampling={"scale": 2}) as opened:
        opened.run(pipeline_names=["sampling"])
    assert len(shop.synthetic("customers")) == 60
    with session(shop, source=str(shop.folder / "shop"), training={"steps": 1}, evaluation={"full": False}) as opened:
        assert "<html" in opened.run()["report"].load()
    assert len(shop.synthetic("customers")) == 30


def test_a_sessions_catalog_is_that_of_its_own_workspace(shop, tmp_path):
    assert session(shop).load_context().catalog.exists("plan")
    assert not session(shop, workspace=str(tmp_path)).load_context().catalog.exists("plan")


def test_the_package_runs_as_kedro_run_does(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    assert list(main(["--nodes", "evaluation.render_report"])) == ["report"]


def test_the_parallel_runner_is_told_what_to_use(shop):
    assert "runner.executor=processes" in shop.refused("--runner ParallelRunner")


@pytest.mark.parametrize("password", ['"Xy${z9}q"', '"Xy${z9q"', '"Xy z9q'])
def test_a_password_that_cannot_be_read_is_not_shown(shop, password):
    (shop.folder / "conf/local/credentials.yml").write_text(f"source: {{password: {password}}}")
    message = shop.refused("--pipelines sampling")
    assert "credentials" in message
    assert "z9" not in message


def test_a_password_with_a_comma_is_neither_split_nor_in_the_command_that_catches_up(shop):
    message = shop.refused("--pipelines ordering", "output=postgresql://me:Xy,${z9}q@127.0.0.1/x")
    assert "output=postgresql://me@127.0.0.1/x" in message
    assert "z9" not in message


@pytest.fixture
def own_pipeline(shop, monkeypatch):
    """The manual's, where `kedro pipeline create` puts it."""
    for name, text in re.findall(r"```text\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL):
        (shop.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shop.folder / name).write_text(text)
    package = shop.folder / "src/tablekin/pipelines"
    (package / "revenue/__init__.py").write_text("from .pipeline import create_pipeline\n")
    monkeypatch.setattr(pipelines, "__path__", [*pipelines.__path__, str(package)])
    yield
    for name in [name for name in sys.modules if name.startswith("tablekin.pipelines.revenue")]:
        del sys.modules[name]


def test_a_pipeline_of_the_users_has_parameters_and_lineage(shop, own_pipeline, tablekin_command, monkeypatch):
    shop.run("--pipelines revenue", "revenue.top=3")
    assert len(pd.read_csv(shop.workspace / "best_customers.csv")) == 3
    assert "Did you mean 'sampling'" in shop.refused("--pipelines revenue", "samplng.scale=2")
    assert "Unknown parameter 'profit'" in shop.refused("--pipelines revenue", "profit=2")
    monkeypatch.chdir(shop.folder)
    told = tablekin_command("status").stdout
    assert "`params:revenue.top` has changed" in told
    assert len(shop.catch_up(told)) == 1
    shop.run("--nodes sampling.sample", "seed=1")
    assert len(shop.catch_up(shop.refused("--pipelines revenue"))) == 2
    assert len(pd.read_csv(shop.workspace / "best_customers.csv")) == 10


def test_a_node_of_the_users_must_read_a_view(shop, own_pipeline):
    file = shop.folder / "src/tablekin/pipelines/revenue/pipeline.py"
    file.write_text(file.read_text().replace("orders__synthetic", "orders__typed"))
    assert "read the view 'typed@orders'" in shop.refused("--pipelines revenue")


def previews(shop):
    """As kedro-viz serves them, by dataset."""
    pytest.importorskip("kedro_viz")
    from kedro_viz.api.rest.responses.nodes import get_node_metadata_response
    from kedro_viz.data_access import data_access_manager
    from kedro_viz.server import load_and_populate_data

    data_access_manager.reset_fields()
    load_and_populate_data(shop.folder, package_name="tablekin")
    boxes = [box for box in data_access_manager.nodes.as_list() if box.type in ("data", "task")]
    return {box.name: get_node_metadata_response(box.id).model_dump() | {"id": box.id} for box in boxes}


def test_viz_previews_results_and_no_real_row(shop):
    tables = shop_tables()
    tables["customers"].assign(email=[f"real{n}@secret.example" for n in range(30)]).to_csv(shop.folder / "crm.csv")
    write_shop(shop.folder / "shop", {"codes": pd.DataFrame({"code": ["secret1", "secret2"]})})
    schema = {"codes": {"synthesize": False}, "orders": {"where": ["channel <> 'secret'"]}}
    (shop.folder / "shop/schema.yml").write_text(yaml.safe_dump({"tables": schema}))
    entry = {"type": "pandas.CSVDataset", "filepath": "crm.csv", "load_args": {"index_col": 0}}
    (shop.folder / "conf/local/catalog.yml").write_text(yaml.safe_dump({"crm": entry}))
    shop.run("", "source=shop,entries.customers=crm,training.steps=1,evaluation.full=false")
    boxes = previews(shop)
    assert "secret" not in json.dumps({name: box.get("preview") for name, box in boxes.items()})
    for name in ("schema", "plan", "orders__associations", "orders__metrics", "scores"):
        assert boxes[name]["preview"], name
    assert boxes["orders__synthetic"]["preview"]["columns"] == list(tables["orders"])
    assert (boxes["orders__synthetic"]["stats"]["rows"], boxes["typed"]["stats"]["rows"]) == (
        len(shop.synthetic("orders")),
        92,
    )

    tables["customers"].to_csv(shop.folder / "mine.csv", index=False)
    shop.run("--pipelines sampling", "sampling.given.customers=mine.csv")
    assert previews(shop)["customers__synthetic"]["preview"]["columns"] == ["no preview"]


def test_viz_has_the_last_runs_status_and_its_commands_work(shop, monkeypatch):
    boxes = previews(shop)
    from kedro_viz.api.rest.responses.run_events import get_run_status_response

    monkeypatch.chdir(shop.folder)
    for box in ("encode_orders", "typed"):
        kedro(shop.folder, *boxes[box]["run_command"].replace("'", "").split()[1:])
    status = get_run_status_response()
    assert (status.pipeline.status, status.nodes[boxes["detect"]["id"]].status) == ("success", "success")
    assert status.datasets[boxes["schema"]["id"]].size > 0

    monkeypatch.setattr("tablekin.sampling.sample", lambda *_: int("secret"))
    with pytest.raises(ValueError, match="secret"):
        shop.run("--pipelines sampling")
    status = get_run_status_response()
    assert (status.pipeline.status, status.nodes[boxes["sample"]["id"]].status) == ("failed", "failed")
    assert "secret" not in status.model_dump_json()
