"""Where nodes run. An executor takes some nodes off the runner's hands; the runner does the others itself."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol, cast

import psutil
from kedro.io import CatalogProtocol, DataCatalog
from kedro.pipeline import Node

from tablekin.orchestration.execution.relay import Relayed, Reply, received
from tablekin.orchestration.execution.workers import NodeTask, Outcome, Parcel, can_travel
from tablekin.orchestration.resources import available_cores, measure
from tablekin.parallel_map import ThreadPool, in_order, over_threads
from tablekin.parameters import RunnerSettings
from tablekin.pipelines.naming import GPU, SHARDED
from tablekin.pipelines.shards import Map

SECONDS_BETWEEN_CHECKS = 0.1
OUT_OF_MEMORY = "If memory ran out, lower `runner.workers`. With a workspace, the same command carries on."


class Executor(Protocol):
    """A place where nodes run side by side."""

    workers: int  # how many nodes it is given at a time
    shard_map: Map  # for the nodes that are `SHARDED`

    def takes(self, node: Node, catalog: DataCatalog) -> bool: ...

    def submit(self, task: NodeTask) -> Future[Reply]:
        """The reply holds the node's `Outcome`."""

    def close(self) -> None:
        """Stops whatever still runs, and waits until it has stopped."""


def open_executor(settings: RunnerSettings, workspace: Path | None) -> Executor:
    if settings.executor == "ray":
        from tablekin.orchestration.execution.ray_executor import Ray

        return Ray(settings, workspace)
    kinds: dict[str, Callable[[int], Executor]] = {
        "auto": Auto,
        "threads": Threads,
        "processes": Processes,
        "isolated": Isolated,
    }
    return kinds[settings.executor](settings.workers or available_cores())


def wants_gpu(node: Node, catalog: CatalogProtocol) -> bool:
    settings = [catalog.load(name) for name in node.inputs if name.startswith("params:")]
    devices = {each if isinstance(each, str) else getattr(each, "device", None) for each in settings}
    return "cuda" in devices or (GPU in node.tags and "cpu" not in devices)


class Threads:
    """The executor that runs `gpu` nodes side by side in this process: they compute outside the interpreter's lock."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.shard_map: Map = partial(over_threads, workers)
        self._pool = ThreadPool(workers)

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return GPU in node.tags

    def submit(self, task: NodeTask) -> Future[Reply]:
        return self._pool.submit(lambda: Reply(Outcome(measure(task.execute)), []))

    def close(self) -> None:
        self._pool.close()


class Processes:
    """The executor whose worker processes last for the whole run, and so import torch once each."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.shard_map: Map = self._over_workers
        self._pool = _process_pool(workers)

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        """A node with shards stays here, from where it reaches all the workers."""
        return SHARDED not in node.tags and can_travel(node, catalog)

    def submit(self, task: NodeTask) -> Future[Reply]:
        return self._pool.submit(Relayed(Parcel.of(task)))

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _over_workers(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        submit = partial(self._pool.submit, Relayed(function))
        return in_order(submit, lambda future: received(future.result), items, self.workers)


class Isolated:
    """The executor that runs each `gpu` node in a fresh process, whose end gives all its memory back."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.shard_map: Map = partial(over_threads, workers)
        self._pools: dict[Future[Reply], Any] = {}

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return GPU in node.tags and can_travel(node, catalog)

    def submit(self, task: NodeTask) -> Future[Reply]:
        for finished in [future for future in self._pools if future.done()]:
            self._pools.pop(finished).shutdown()
        pool = _process_pool(1, idle_seconds=1)
        future = pool.submit(Relayed(Parcel.of(task)))
        self._pools[future] = pool
        return future

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


class Auto(Threads):
    """The executor that isolates the nodes on a GPU, where a fault ends the CUDA context of the whole process."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._isolated = Isolated(workers)

    def submit(self, task: NodeTask) -> Future[Reply]:
        from tablekin.training.networks.compute import choose_device  # torch is slow to import

        is_on_gpu = wants_gpu(task.node, task.catalog) and choose_device("auto").type == "cuda"
        is_isolated = is_on_gpu and self._isolated.takes(task.node, cast(DataCatalog, task.catalog))
        return self._isolated.submit(task) if is_isolated else super().submit(task)

    def close(self) -> None:
        self._isolated.close()
        super().close()


def _process_pool(workers: int, idle_seconds: float | None = None) -> Any:
    # Unlike multiprocessing's, loky's workers neither fork CUDA nor import the caller's script again.
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(workers, timeout=idle_seconds, initializer=_start_worker, initargs=(os.getpid(),))


def _start_worker(runner: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the runner ends its workers itself
    threading.Thread(target=_end_with, args=(runner,), daemon=True).start()


def _end_with(runner: int) -> None:
    """The worker of a killed run would go on writing to a workspace that the next run has taken."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(runner)  # on Windows, `os.getppid` goes on naming a parent that is dead
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_CHECKS)
    os._exit(1)
