"""Where nodes run. An executor takes some nodes off the runner's hands; the runner does the others itself."""

import ctypes
import logging
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import rich
from kedro.framework import project
from kedro.framework.hooks.manager import _NullPluginManager
from kedro.io import DataCatalog
from kedro.pipeline import Node
from kedro.runner import Task

from tablekin.orchestration.resources import Usage, measure
from tablekin.pipelines.naming import GPU

Outcome = tuple[Usage, dict[str, Any]]  # with the outputs that only another process's memory holds


class Executor(Protocol):
    def takes(self, node: Node, catalog: DataCatalog) -> bool: ...

    def submit(self, task: Task) -> Future[Outcome]: ...

    def close(self) -> None:
        """Stops whatever still runs, and waits until it has stopped."""


class Threads:
    """Runs `gpu` nodes side by side in this process: they compute outside the interpreter's lock."""

    def __init__(self, workers: int) -> None:
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="tablekin")
        self._busy: set[int] = set()
        self._closed = False

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return GPU in node.tags

    def submit(self, task: Task) -> Future[Outcome]:
        return self._pool.submit(self._run, task)

    def close(self) -> None:
        self._closed = True
        for thread in list(self._busy):
            # Ctrl-C reaches only the main thread. This raises it in the others, whose clean-up then runs too.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
        self._pool.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> Outcome:
        self._busy.add(threading.get_ident())
        try:
            if self._closed:
                raise KeyboardInterrupt
            return measure(task.execute), {}
        finally:
            self._busy.discard(threading.get_ident())


class Processes:
    """Runs nodes in worker processes that last for the whole run, and so import torch once each."""

    def __init__(self, workers: int) -> None:
        self._pool = _process_pool(workers)

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return _can_travel(node, catalog)

    def submit(self, task: Task) -> Future[Outcome]:
        return _send(self._pool, task)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


class Isolated:
    """Runs each `gpu` node in a fresh process, whose end gives all its memory back."""

    def __init__(self, workers: int) -> None:
        self._pools: dict[Future[Outcome], Any] = {}

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return GPU in node.tags and _can_travel(node, catalog)

    def submit(self, task: Task) -> Future[Outcome]:
        for finished in [future for future in self._pools if future.done()]:
            self._pools.pop(finished).shutdown()
        pool = _process_pool(1, idle_seconds=1)
        future = _send(pool, task)
        self._pools[future] = pool
        return future

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


EXECUTORS: dict[str, type[Threads | Processes | Isolated]] = {
    "threads": Threads,
    "processes": Processes,
    "isolated": Isolated,
}


def _can_travel(node: Node, catalog: DataCatalog) -> bool:
    """Open connections and the catalog's validators stay in this process."""
    validated = catalog.validator_specs
    names = (*node.inputs, *node.outputs)
    return not any(name in validated or getattr(catalog[name], "_SINGLE_PROCESS", False) for name in names)


def _process_pool(workers: int, idle_seconds: float | None = None) -> Any:
    # Unlike multiprocessing's, loky's workers neither fork CUDA nor import the caller's script again.
    from loky import ProcessPoolExecutor

    arguments = (project.PACKAGE_NAME, logging.getLogger("tablekin").getEffectiveLevel())
    return ProcessPoolExecutor(workers, timeout=idle_seconds, initializer=_start_worker, initargs=arguments)


def _send(pool: Any, task: Task) -> Future[Outcome]:
    node = task.node
    datasets = {name: task.catalog[name] for name in (*node.inputs, *node.outputs)}
    return pool.submit(_run_in_worker, node, datasets, task.run_id)


def _start_worker(package: str | None, log_level: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the runner ends its workers itself
    if package:
        project.configure_project(package, preserve_logging=True)
    rich.reconfigure(force_terminal=False)  # the bars of several processes would overwrite each other
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tablekin").setLevel(log_level)


def _run_in_worker(node: Node, datasets: dict[str, Any], run_id: str | None) -> Outcome:
    in_project = project.PACKAGE_NAME is not None  # `parallel` makes the task register the project's hooks
    catalog = DataCatalog(datasets)
    task = Task(node, catalog, False, _NullPluginManager(), run_id, parallel=in_project)  # type: ignore[arg-type]
    usage = measure(task.execute)
    return usage, {name: catalog.load(name) for name in node.outputs if datasets[name]._EPHEMERAL}
