"""A partial run gives the new result, or is refused with the command that will."""

import contextlib
import shutil

import pandas as pd
import pytest
import yaml
from orchestration.shops import catch_up_command, shop_tables, write_shop

import tablekin
from tablekin.orchestration.lineage import tracker

SAMPLING = {"sampling.sample", "sampling.restore_customers", "sampling.restore_orders", "sampling.export"}
NETWORK = "4_training/network/orders"


@pytest.fixture
def status(shop, tablekin_command):
    def lines(*arguments):
        with contextlib.chdir(shop.folder):
            return tablekin_command("status", *arguments).stdout

    return lines


def test_what_is_up_to_date_is_not_refused(shop, status, monkeypatch):
    write_shop(shop.folder / "shop")  # the same rows again
    monkeypatch.setattr(tracker, "code_version", lambda: "a newer release")
    shop.run("--tags table.orders")
    shop.run("--pipelines sampling,evaluation", "seed=1,training.steps=1,training.effort=standard")
    assert status().endswith("evaluation: up to date\nNothing is stale.\n")


def test_a_changed_file_is_refused_and_only_what_it_changes_is_made_again(shop, status):
    orders = shop_tables()["orders"]
    write_shop(shop.folder / "shop", {"orders": orders.assign(channel=orders.channel.replace("web", "post"))})
    assert "ingest: stale\n  ingest.read_" in status()
    message = shop.refused("--pipelines sampling")
    assert "the source has changed" in message
    ran = shop.catch_up(message)
    assert "training.train_orders" in ran
    assert not ran & {"ordering.associate_customers", "evaluation.score"}
    assert set(shop.synthetic("orders").channel) == {"post", "phone"}
    assert "evaluation: stale" in (told := status())
    assert catch_up_command(told)[1:3] == ["--pipelines", "evaluation"]


def test_a_parameter_of_an_earlier_stage_is_not_ignored_and_is_then_remembered(shop):
    message = shop.refused("--pipelines sampling", "ingest.drop.customers=age")
    assert "ingest.detect: was made with another `ingest.drop`" in message
    assert "--from-nodes ingest.detect " in message
    assert "ingest.read_orders" not in shop.catch_up(message)
    shop.run()  # neither the demo, nor the dropped column
    assert list(shop.synthetic("customers")) == ["customer_id", "region"]
    shop.run("", "source=shop,training.steps=1,evaluation.full=false")  # which starts from the defaults
    assert "age" in shop.synthetic("customers")


def test_a_parameter_in_conf_counts_as_given(shop, status):
    (shop.folder / "conf/local/parameters.yml").write_text("training: {steps: 2}")
    assert "training.train_customers and 1 more: `training.steps` was 1, and is now 2" in status()
    shop.run("--pipelines ingest")  # it is not lost, as the next run has it too
    assert catch_up_command(shop.refused("--pipelines sampling"))[1:3] == ["--pipelines", "training,sampling"]


@pytest.mark.parametrize(("params", "stages"), [("sampling.scale=2", "sampling"), ("report=r.html", "evaluation")])
def test_a_parameter_for_a_later_stage_is_not_ignored(shop, params, stages):
    assert stages in " ".join(catch_up_command(shop.refused("--pipelines ordering", params))[:3])


def test_each_network_keeps_its_own_settings(shop):
    shop.run("--nodes training.train_orders", "training.steps=2,seed=1")
    networks = [
        (shop.newest(f"4_training/network/{table}") / "weights.safetensors") for table in ("customers", "orders")
    ]
    shop.run("--pipelines training,sampling", "runner.skip_unchanged=true")
    assert [name for name, usage in shop.usage().items() if not usage["skipped"] and "train" in name] == []
    shop.run("--pipelines training --runner SequentialRunner")
    for table, old in zip(("customers", "orders"), networks, strict=True):
        assert (shop.newest(f"4_training/network/{table}") / "weights.safetensors").read_bytes() == old.read_bytes()


def test_one_table_is_not_restored_with_another_seed_than_its_parent(shop):
    assert "sampling.sample: `seed` was 0, and is now 1" in shop.refused("--nodes sampling.restore_orders", "seed=1")


@pytest.mark.parametrize("runner", ["", "--runner ThreadRunner", "--only-missing-outputs"])
def test_every_runner_records_and_refuses(shop, runner):
    shop.run(f"--pipelines ordering {runner.replace('--only-missing-outputs', '')}", "privacy.min_subjects=2")
    assert "was made from another version of `plan`" in shop.refused(f"--pipelines sampling {runner}")


def test_a_stock_runner_is_not_left_to_sample_before_it_trains(shop):
    assert "training.collect" in shop.refused("--nodes training.train_orders,sampling.sample --runner ThreadRunner")


def test_a_node_that_makes_something_else_than_expected_stops_the_run(shop, monkeypatch):
    from tablekin.ingest import prepare

    monkeypatch.setattr(
        "tablekin.ingest.prepare", lambda raw, *rest: prepare(raw | {"orders": raw["orders"][:50]}, *rest)
    )
    message = shop.run("--nodes ingest.detect,tokenization.arrange", status=2).stderr
    assert "ordering.make_plan" in shop.catch_up(message)


def test_a_pinned_network_or_sample_brings_what_it_was_made_from(shop):
    old, first = shop.version(NETWORK), shop.synthetic("customers")
    other = write_shop(shop.folder / "other", shop_tables(("paris", "lyon")) | {"staff": shop_tables()["customers"]})
    shop.run("", f"source={other},training.steps=2,privacy.min_subjects=3,evaluation.full=false")
    new = shop.version("4_training/network/customers")
    (shop.folder / "conf/local/parameters.yml").write_text(yaml.safe_dump({"source": str(other)}))

    told = shop.run(f"--pipelines sampling --load-versions orders__network:{old}")
    pd.testing.assert_frame_equal(shop.synthetic("customers"), first)
    assert "Source: shop\n" in told.stdout
    assert "another `source`" in told.stderr
    shop.run(f"--pipelines evaluation --load-versions customers__synthetic:{old}")
    assert (shop.scores()["source"], shop.scores()["min_subjects"]) == ("shop", 5)

    message = shop.refused(f"--pipelines sampling --load-versions orders__network:{old},customers__network:{new}")
    assert "--load-versions" not in catch_up_command(message)
    assert "sampling.sample" in shop.refused("--pipelines evaluation")


def test_the_report_has_the_facts_of_the_sample_and_the_model(shop):
    shop.catch_up(shop.refused("--pipelines sampling", "privacy.min_subjects=3,sampling.where=customers: age > 30"))
    shop.run("--pipelines evaluation")
    assert (shop.scores()["steered"], shop.scores()["min_subjects"]) == (True, 3)
    assert "real rows of shop" in shop.newest("6_evaluation/report.html").read_text(encoding="utf-8")


def test_later_stages_need_neither_the_source_nor_the_real_rows(shop):
    for folder in ("shop", "data/1_ingest/raw", "data/1_ingest/typed", "data/3_tokenization/examples"):
        shutil.rmtree(shop.folder / folder)
    shop.run("--pipelines sampling", "seed=1")
    assert "`customers__typed` is missing" in shop.refused("--pipelines evaluation")


def test_a_version_without_its_record_is_not_trusted(shop):
    shop.run("--nodes sampling.sample", "seed=1")
    max(shop.workspace.glob("lineage/*")).write_text('{"node":"sampling.sam')
    message = shop.refused("--nodes sampling.export")
    assert "sampling.sample: was interrupted" in message
    assert "sampling.sample" in shop.catch_up(message)


def test_prune_keeps_what_a_kept_version_was_made_from(shop, tablekin_command):
    old = shop.version(NETWORK)
    shop.run("--pipelines ingest,ordering,tokenization", "privacy.min_subjects=2")
    tablekin_command("prune", shop.workspace)
    shop.run(f"--pipelines sampling --load-versions orders__network:{old}")
    shop.run("--pipelines training,sampling,evaluation")
    tablekin_command("prune", shop.workspace)
    assert not list(shop.workspace.rglob(f"{old}*"))


@pytest.mark.parametrize("versioned", [False, True])
def test_an_entry_whose_configuration_changed_is_read_again(shop, versioned):
    file = shop.folder / ("crm.csv/2020-01-01T00.00.00.000Z/crm.csv" if versioned else "crm.csv")
    file.parent.mkdir(parents=True, exist_ok=True)
    shop_tables()["customers"].to_csv(file, index=False)
    entry = {"type": "pandas.CSVDataset", "filepath": "crm.csv", "versioned": versioned}
    (catalog := shop.folder / "conf/local/catalog.yml").write_text(yaml.safe_dump({"crm": entry}))
    shop.run("--pipelines ingest", "entries.customers=crm")
    shop.run("--pipelines ordering")
    catalog.write_text(yaml.safe_dump({"crm": entry | {"load_args": {"usecols": ["customer_id", "region"]}}}))
    assert "ingest.read_customers" in shop.catch_up(shop.refused("--pipelines ordering"))
    assert "age" not in shop.newest("1_ingest/schema.json").read_text()


def test_a_workspace_of_dataframes_samples_and_keeps_the_demo_off(shop):
    shutil.rmtree(shop.workspace)
    tablekin.fit(shop_tables(), params={"training.steps": 1, "workspace": shop.workspace})
    shop.run("--pipelines sampling")
    assert "Name it as `source`" in shop.run(status=2).stderr


def test_an_updated_workspace_samples_with_or_without_the_old_model(shop, status):
    shop.run("--pipelines sampling", "model=old")
    later = shop_tables()["customers"].assign(customer_id=range(31, 61))
    write_shop(shop.folder / "new", {"customers": later})
    shop.run("", "source=new,update.model=old,training.steps=1,evaluation.full=false")
    for _ in ("with", "without"):
        assert status().endswith("Nothing is stale.\n")
        shop.run("--pipelines sampling,evaluation", "seed=1")
        assert len(shop.synthetic("customers")) == 60
        shutil.rmtree(shop.folder / "old", ignore_errors=True)
    assert "Name it as `source`" in shop.run(status=2).stderr


def test_status_needs_a_workspace_and_no_project(shop, tablekin_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "not a tablekin workspace" in tablekin_command("status", "nowhere", status=2).stderr
    told = tablekin_command("status", shop.workspace, "--params", "sampling.scale=2").stdout
    assert "python -m tablekin" in told
    assert shop.catch_up(told) == SAMPLING | {"evaluation.score", "evaluation.render_report"}
    assert not list(tmp_path.iterdir())
