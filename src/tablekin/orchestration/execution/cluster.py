"""Reaching Ray: a cluster that the user names, or a private one that listens on loopback and contacts nobody."""

import importlib.util
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tablekin.atomic_write import temporary_folder
from tablekin.errors import TablekinError
from tablekin.orchestration.resources import available_cores
from tablekin.parameters import RunnerSettings
from tablekin.signals import handlers_restored

LOOPBACK = "127.0.0.1"
SECONDS_TO_ANSWER = 10
RETRIES = 3  # of a task whose worker or machine is lost, or runs out of memory
QUIET = {
    "RAY_task_oom_retries": str(RETRIES),  # by default they never end
    "RAY_USAGE_STATS_ENABLED": "0",
    # On Linux too, this makes Ray take loopback for its address. It would otherwise ask the route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise TablekinError("This needs Ray. Install it with: pip install 'tablekin[ray]'")


@contextmanager
def connected(settings: RunnerSettings) -> Iterator[None]:
    """A connection that the caller has made already is used as it is."""
    require_ray()
    with _quietly(), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            address = settings.address or os.environ.get("RAY_ADDRESS")
            if not address:
                address = stack.enter_context(local_cluster([{"num_cpus": settings.workers or available_cores()}]))
            stack.callback(ray.shutdown)
            _connect(address)
        yield


@contextmanager
def local_cluster(nodes: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yields the address of a cluster with these nodes. It ends with this process, and only its token opens it."""
    with _quietly(), _new_token(), temporary_folder(_short_temporary_folder()) as folder, ExitStack() as stack:
        spilled = stack.enter_context(temporary_folder())  # real rows go where `TMPDIR` says
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        class Unobserved(Node):
            def start_api_server(self, **_: Any) -> None:
                """Even with the dashboard and statistics off, this process asks three clouds' metadata servers."""

        address = None
        for resources in nodes:
            options: dict[str, Any] = dict(
                node_ip_address=LOOPBACK,
                gcs_address=address,
                temp_dir=str(folder),
                object_spilling_directory=str(spilled),
                no_monitor=True,
                include_dashboard=False,
                include_log_monitor=address is None,
                resources={"TPU": 0},  # to name a TPU, Ray would ask Google's metadata server
                **dict.fromkeys(("node_manager_port", "min_worker_port", "max_worker_port"), 0),  # any free ones
                **resources,
            )
            node = Unobserved(RayParams(**options), head=address is None, shutdown_at_exit=False)
            stack.callback(node.kill_all_processes, check_alive=False, allow_graceful=False, wait=True)
            address = node.gcs_address
        assert address
        yield address


def _connect(address: str) -> None:
    import ray

    host, _, port = address.rpartition(":")
    if address != "auto" and ("://" in address or not port.isdecimal()):
        raise TablekinError("`runner.address` is the head node's HOST:PORT, or auto. Run on a machine of the cluster.")
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_ANSWER).close()
        # Ray takes SIGTERM for itself. It would also show the command line, with any password, to the cluster's users.
        with handlers_restored(), patch("ray._private.utils.get_entrypoint_name", lambda: "tablekin"):
            ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, OverflowError, ray.exceptions.AuthenticationError) as error:
        raise TablekinError(f"Cannot join the Ray cluster at {address}: {error}") from None


@contextmanager
def _quietly() -> Iterator[None]:
    with environment(QUIET):
        from ray._private import ray_constants

        # Ray reads its variables when it is imported, which may have been earlier. Under `uv run` it would upload the
        # working folder, real data and all.
        with patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False):
            yield


@contextmanager
def _new_token() -> Iterator[None]:
    """Without one, any user of this machine could run code in the cluster."""
    from ray._private.authentication_test_utils import reset_auth_token_state

    try:
        with environment({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}):
            reset_auth_token_state()
            yield
    finally:
        reset_auth_token_state()


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _short_temporary_folder() -> Path:
    """Ray's sockets lie deep inside it, and a socket's path has about a hundred bytes."""
    usual = tempfile.gettempdir()
    return Path(usual if len(usual) <= len("/var/tmp") or os.name != "posix" else "/tmp")
