"""Runs nodes, and their shards, as tasks of a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from kedro.io import DataCatalog
from kedro.pipeline import Node

from tablekin.errors import TablekinError
from tablekin.orchestration.execution import cluster
from tablekin.orchestration.execution.executors import OUT_OF_MEMORY, wants_gpu
from tablekin.orchestration.execution.relay import Relayed, Reply, received
from tablekin.orchestration.execution.workers import NodeTask, Outcome, Parcel, can_travel
from tablekin.orchestration.jobs.workspace import LOCK
from tablekin.orchestration.lineage.fingerprints import code_version
from tablekin.parallel_map import in_order
from tablekin.parameters import RunnerSettings
from tablekin.pipelines.naming import SHARDED
from tablekin.pipelines.shards import Map


class Ray:
    """The executor whose workers are those of a Ray cluster."""

    def __init__(self, settings: RunnerSettings, workspace: Path | None) -> None:
        self._connection, self._workspace = ExitStack(), workspace
        self._connection.enter_context(cluster.connected(settings))
        import ray

        resources = ray.cluster_resources()
        self.workers = settings.workers or max(int(resources.get("CPU", 0)), 2)
        self.shard_map: Map = partial(_over_cluster, self.workers, 0)
        self._gpus = int(resources.get("GPU", 0))
        self._tasks: list[Any] = []

    def takes(self, node: Node, catalog: DataCatalog) -> bool:
        return can_travel(node, catalog)

    def submit(self, task: NodeTask) -> Future[Reply]:
        parcel, gpus = Parcel.of(task), int(self._gpus > 0 and wants_gpu(task.node, task.catalog))
        if gpus and SHARDED in task.node.tags:  # the node keeps its own GPU while it waits for the others
            others = self._gpus - 1
            parcel.shard_map = partial(_over_cluster, others, 1) if others else map
        work = partial(_checked, parcel, self._workspace, code_version())
        self._tasks.append(_remote(gpus, task.node.name).remote(_packed(Relayed(work))))
        future: Future[Reply] = Future()
        self._tasks[-1].future().add_done_callback(partial(_settle, future))
        return future

    def close(self) -> None:
        with self._connection:
            _cancel(self._tasks)


def _checked(parcel: Parcel, workspace: Path | None, version: str) -> Outcome:
    if version != code_version():
        raise TablekinError("A machine of the cluster has another version of tablekin. Install the same one on all.")
    if workspace and not (workspace / LOCK).exists():
        raise TablekinError(f"A machine of the cluster cannot see the workspace. Mount it as {workspace} on all.")
    return parcel()


def _over_cluster(ahead: int, gpus: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    import ray

    shared, remote, flying = ray.put(_packed(Relayed(function))), _remote(gpus, "shard"), []

    def submit(item: Any) -> Any:
        flying.append(remote.remote(shared, _packed(item)))
        return flying[-1]

    def result(task: Any) -> Any:
        flying.remove(task)
        return received(partial(_unpacked, partial(ray.get, task)))

    try:
        yield from in_order(submit, result, items, ahead)
    finally:
        _cancel(flying)


def _remote(gpus: int, name: str) -> Any:
    import ray

    # A worker that is used again would keep its first GPU, and the memory that torch has cached there.
    remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=cluster.RETRIES, max_calls=1 if gpus else 0)(_call)
    return remote.options(name=name, scheduling_strategy="SPREAD")


def _call(function: bytes, *arguments: bytes) -> bytes:
    from ray import cloudpickle

    return _packed(cloudpickle.loads(function)(*map(cloudpickle.loads, arguments)))


def _packed(value: Any) -> bytes:
    """Left to itself, Ray would hand over read-only arrays, which no other executor does."""
    from ray import cloudpickle

    return cloudpickle.dumps(value)


def _unpacked(fetch: Callable[[], Any]) -> Any:
    from ray import cloudpickle, exceptions

    try:
        return cloudpickle.loads(fetch())
    except exceptions.RayTaskError as error:
        raise error.cause from (None if isinstance(error.cause, TablekinError) else error)
    except exceptions.OutOfMemoryError:
        raise TablekinError(f"Ray stopped a task that used too much memory. {OUT_OF_MEMORY}") from None
    except exceptions.RayError as error:
        reason = type(error).__name__
        raise TablekinError(f"The cluster lost a task for good ({reason}). Run the command again to go on.") from error


def _settle(future: Future, finished: Future) -> None:
    try:
        future.set_result(_unpacked(finished.result))
    except BaseException as error:
        future.set_exception(error)


def _cancel(tasks: list[Any]) -> None:
    import ray

    if tasks and ray.is_initialized():
        for task in ray.wait(tasks, num_returns=len(tasks), timeout=0, fetch_local=False)[1]:
            ray.cancel(task, force=True)
        ray.wait(tasks, num_returns=len(tasks), timeout=cluster.SECONDS_TO_ANSWER, fetch_local=False)
