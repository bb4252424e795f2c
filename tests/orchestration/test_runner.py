import os
import shutil
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from kedro.pipeline import Node
from orchestration.runs import run, sharded

from tablekin import TablekinError
from tablekin.orchestration.lineage import tracker


def test_only_what_changed_runs_again(tmp_path, monkeypatch):
    nodes = [
        Node(lambda text: text.upper(), "params:a", "upper", name="first"),
        Node(lambda text, more: text + more, ["upper", "params:b"], "joined", name="second"),
    ]

    def ran(a, b, skip=True):
        catalog = run(nodes, {"params:a": a, "params:b": b}, tmp_path, skip_unchanged=skip)
        assert catalog.load("joined") == a.upper() + b
        return [name for name, usage in catalog.load("resources").items() if not usage.skipped]

    assert ran("x", "y") == ["first", "second"]
    assert ran("x", "y") == []
    assert ran("x", "z") == ["second"]
    assert ran("w", "z") == ["first", "second"]
    assert ran("W", "z") == ["first"]  # which makes the same content again
    assert ran("w", "z", skip=False) == ["first", "second"]
    shutil.rmtree(tmp_path / "joined")
    assert ran("w", "z") == ["second"]
    monkeypatch.setattr(tracker, "code_version", lambda: "edited")
    assert ran("w", "z") == ["first", "second"]


def test_gpu_nodes_run_side_by_side():
    both = threading.Barrier(2, timeout=30)
    catalog = run([Node(lambda _: both.wait(), "x", name, name=name, tags="gpu") for name in "ab"], {"x": 0}, workers=2)
    assert {catalog.load("a"), catalog.load("b")} == {0, 1}


def test_checks_come_first_and_then_the_largest_work():
    started = []

    def note(layout):
        started.append(layout.work)
        return True

    work = {"a": 2, "b": 9, "c": 5, "z": 0}
    nodes = [Node(note, f"{name}__layout", name, name=name, tags="gpu") for name in "abc"]
    nodes.append(Node(lambda layout: note(layout) and None, "z__layout", None, name="z"))
    run(nodes, {f"{name}__layout": SimpleNamespace(work=size) for name, size in work.items()}, workers=1)
    assert started == [0, 9, 5, 2]


def test_a_failure_stops_the_other_threads():
    running, ended = threading.Event(), []

    def endless(_):
        try:
            running.set()
            for _ in range(3000):
                time.sleep(0.01)
        except KeyboardInterrupt:
            ended.append("stopped")
            raise

    def failing(_):
        running.wait()
        raise TablekinError("no")

    with pytest.raises(TablekinError):
        run([Node(endless, "x", "a", tags="gpu"), Node(failing, "x", "b", tags="gpu")], {"x": 0}, workers=2)
    assert ended == ["stopped"]


@pytest.mark.parametrize(("executor", "gpu_processes"), [("processes", 1), ("isolated", 2)])
def test_workers_last_for_the_run_or_for_one_node(executor, gpu_processes):
    nodes = [Node(lambda _: os.getpid(), "x", name, name=name, tags="gpu") for name in "ab"]
    catalog = run(nodes, {"x": 0}, executor=executor, workers=1)
    used = {catalog.load("a"), catalog.load("b")}
    assert len(used - {os.getpid()}) == gpu_processes
    for process in used:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_each_nodes_peak_memory_is_its_own():
    def hold(_):
        block = np.ones(300 * 2**20, np.uint8)
        time.sleep(0.3)
        return len(block)

    usage = run([Node(hold, "x", "a", name="large"), Node(lambda size: size, "a", "b", name="small")], {"x": 0}).load(
        "resources"
    )
    assert usage["large"].peak_memory_mb > usage["small"].peak_memory_mb + 200


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_spread_work_keeps_its_order_and_is_taken_only_as_needed(executor):
    def node(spread):
        taken, results = [], []
        items = (taken.append(number) or number for number in range(12))
        for result in spread(lambda number: time.sleep(0.05 * (number % 2 == 0)) or (number, os.getpid()), items):
            results.append(result)
            assert len(results) <= len(taken) <= len(results) + 2
        return results

    results = run([sharded(node, None, "a", ["gpu"])], {}, executor=executor, workers=2).load("a")
    assert [number for number, _ in results] == list(range(12))
    assert {process == os.getpid() for _, process in results} == {executor == "threads"}


def test_a_failing_shard_stops_the_others_at_once():
    running, ended = threading.Event(), []

    def shard(number):
        if not number:
            running.wait()
            raise TablekinError("no")
        running.set()
        for _ in range(3000):
            time.sleep(0.01)
        ended.append(number)

    with pytest.raises(TablekinError):
        run([sharded(lambda spread: list(spread(shard, range(9))), None, "a", ["gpu"])], {}, workers=2)
    assert not ended


def test_a_killed_worker_is_reported_plainly():
    with pytest.raises(TablekinError, match="worker process was killed"):
        run([Node(lambda _: os.kill(os.getpid(), 9), "x", "a")], {"x": 0}, executor="processes", workers=1)


@pytest.mark.parametrize(("device", "is_isolated"), [("auto", True), ("cpu", False)])
def test_a_node_on_a_gpu_gets_its_own_process_by_default(device, is_isolated, monkeypatch):
    monkeypatch.setattr("tablekin.training.networks.compute._gpu_problem", lambda: None)
    node = Node(lambda _: os.getpid(), "params:training", "process", tags="gpu")
    process = run([node], {"params:training": SimpleNamespace(device=device)}).load("process")
    assert (process != os.getpid()) == is_isolated
