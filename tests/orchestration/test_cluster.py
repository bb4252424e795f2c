"""A real Ray cluster of two nodes on loopback. One claims a GPU, which Ray schedules without looking for it."""

import ipaddress
import logging
import os
import socket
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
import yaml
from kedro.pipeline import Node
from orchestration.runs import contents, run, sharded

from tablekin import TablekinError, parameters
from tablekin.orchestration.execution import cluster, ray_executor
from tablekin.orchestration.jobs import workspace
from tablekin.parameters import RunnerSettings
from tablekin.training import TrainingMetrics

ray = pytest.importorskip("ray")
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def spill_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(folder := tmp_path_factory.mktemp("temporary")))
        yield folder


@pytest.fixture(scope="module")
def address(spill_folder):
    """One connection serves every test, as each new one would start new workers. It is as if under `uv run`."""
    small = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    hook = "ray._private.runtime_env.uv_runtime_env_hook._get_uv_run_cmdline"
    with (
        mock.patch(hook, lambda: pytest.fail("Ray would upload the working folder")),
        cluster.local_cluster([small | {"num_gpus": 0}, small | {"num_gpus": 1}]) as address,
        cluster.connected(RunnerSettings(address=address)),
    ):
        yield address


@pytest.mark.slow
def test_nodes_and_their_shards_reach_both_machines(address, tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        for _ in range(3000):
            if len(list(tmp_path.glob(f"{name[0]}?"))) == 2:
                break
            time.sleep(0.02)
        return name, ray.get_runtime_context().get_node_id()

    nodes = [Node(meet, f"params:{name}", name, name=name) for name in ("n1", "n2")]
    nodes.append(sharded(lambda spread: list(spread(meet, ["s1", "s2"])), ["n1", "n2"], "shards"))
    nodes.append(Node(lambda *both: both, ["n1", "n2"], "nodes"))
    catalog = run(nodes, {"params:n1": "n1", "params:n2": "n2"}, address=address)
    for kind in ("nodes", "shards"):
        names, machines = zip(*catalog.load(kind), strict=True)
        assert names == (f"{kind[0]}1", f"{kind[0]}2")
        assert len(set(machines)) == 2


def test_the_cluster_listens_on_loopback_alone_and_runs_nothing_that_reports(address):
    processes = psutil.Process().children(recursive=True)
    ends = [end for each in processes for link in each.net_connections() for end in (link.laddr, link.raddr) if end]
    assert int(address.rpartition(":")[2]) in {end.port for end in ends}
    assert all(ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback for end in ends)
    assert not [each for each in processes if "dashboard.py" in " ".join(each.cmdline())]
    told = ray.get(ray.remote(lambda: (dict(os.environ), ray._private.ray_constants.ENABLE_RAY_CLUSTER)).remote())
    assert (told[0]["RAY_USAGE_STATS_ENABLED"], told[0]["RAY_AUTH_MODE"], told[1]) == ("0", "token", False)


def test_the_cluster_is_not_told_the_command_line_and_gives_up_when_memory_runs_out(address):
    assert [job["Entrypoint"] for job in ray._private.state.jobs()] == ["tablekin"]
    assert "working_dir" not in ray.get_runtime_context().runtime_env
    assert ray.get(ray.remote(lambda: dict(os.environ)).remote())["RAY_task_oom_retries"] == "3"

    def killed():
        raise ray.exceptions.OutOfMemoryError("killed")

    with pytest.raises(TablekinError, match=r"lower `runner\.workers`"):
        ray_executor._unpacked(killed)


def test_the_cluster_spills_where_tmpdir_says(address, spill_folder):
    blocks = [ray.put(bytes(30 * 2**20)) for _ in range(5)]  # more than a node holds
    assert [path for path in spill_folder.rglob("*") if path.is_file() and path.stat().st_size > 2**20]
    assert len(ray.get(blocks[0])) == 30 * 2**20


@pytest.mark.slow
def test_only_nodes_that_would_use_a_gpu_ask_for_one(address):
    asks = {"auto": ("gpu", True), "cpu": ("gpu", False), "cuda": ((), True), "none": ((), False)}
    nodes = [
        Node(lambda _: bool(ray.get_gpu_ids()), f"params:{device}", device, name=device, tags=tags)
        for device, (tags, _) in asks.items()
    ]
    catalog = run(nodes, {f"params:{device}": SimpleNamespace(device=device) for device in asks}, address=address)
    assert {device: catalog.load(device) for device in asks} == {device: gets for device, (_, gets) in asks.items()}


@pytest.mark.slow
def test_a_lost_workers_node_is_run_again_though_it_had_saved_a_part(address, tmp_path):
    def fragile(_):
        if not (tmp_path / "died").exists():
            saved = tmp_path / "a" / Path(max((tmp_path / "first").iterdir())).name / "a"
            saved.parent.mkdir(parents=True)
            saved.write_text("from the lost worker")
            (tmp_path / "died").touch()
            os.kill(os.getpid(), 9)
        return "whole"

    nodes = [Node(lambda text: text, "x", "first"), Node(fragile, "first", "a")]
    with workspace.locked(tmp_path):
        assert run(nodes, {"x": "x"}, tmp_path, address=address).load("a") == "whole"
    assert (tmp_path / "died").exists()


def test_warnings_and_errors_come_back_as_they_are(address, tmp_path, caplog):
    def refuse(_):
        raise TablekinError("plain words")

    nodes = [Node(lambda _: logging.getLogger("tablekin.x").warning("mind") or 1, "x", "a"), Node(refuse, "a", "b")]
    with pytest.raises(TablekinError, match=r"^plain words$"):
        run(nodes, {"x": 0}, address=address)
    assert "mind" in caplog.text
    with pytest.raises(TablekinError, match="cannot see the workspace"):
        run([Node(lambda text: text, "x", "a")], {"x": "x"}, tmp_path, address=address)


@pytest.mark.slow
def test_the_output_equals_that_of_one_process(address, shop_folder, tablekin_command, tmp_path):
    command = ("run", shop_folder, "--effort", "draft", "--device", "cpu", "--workspace")
    tablekin_command(*command, tmp_path / "w1", "-o", tmp_path / "alone", "--params", "runner.workers=1")
    tablekin_command(*command, tmp_path / "w2", "-o", tmp_path / "spread", "--params", f"runner.address={address}")
    assert len(contents(tmp_path / "alone")) >= 3
    assert contents(tmp_path / "spread") == contents(tmp_path / "alone")


@pytest.mark.slow
def test_tune_stops_a_weak_trial_and_writes_what_a_run_accepts(address, shop_folder, tablekin_command, tmp_path):
    """The given rate is too low to learn, and so is the last trial's."""
    given = "training.steps=30,training.learning_rate=0.00001,tuning.tables=[Order Lines]"
    space = "tuning.space.learning_rate=[0.02, 0.000001]"
    options = ("--device", "cpu", "--params", given, "--params", space, "--params", f"runner.address={address}")
    lines = tablekin_command("tune", shop_folder, "-o", tmp_path / "best.yml", *options).stdout.splitlines()
    found = parameters.resolve(yaml.safe_load((tmp_path / "best.yml").read_text()))
    [best] = [line for line in lines if "(best)" in line]
    assert f"learning_rate={found.training.learning_rate} " in best
    assert "stopped in epoch 3" in lines[-2]

    options = ("--params", given, "--params", tmp_path / "best.yml", "--workspace", tmp_path / "work")
    tablekin_command("run", shop_folder, "-o", tmp_path / "fake", *options)
    [file] = tmp_path.glob("work/4_training/metrics/order*/*/*.json")
    curve = TrainingMetrics.model_validate_json(file.read_bytes()).parts["rows"].curve("validation")
    assert f"{curve[max(curve)]:.4f} (best)" in best


def test_a_cluster_that_is_not_there_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        with pytest.raises(TablekinError, match="Cannot join"):
            run([Node(lambda text: text, "x", "a")], {"x": "x"}, address=f"127.0.0.1:{ours.getsockname()[1]}")
