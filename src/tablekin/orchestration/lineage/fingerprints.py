"""The states of what lies outside the workspace: the code, and the datasets that tablekin does not version."""

import functools
import hashlib
from pathlib import Path

from kedro.io import AbstractVersionedDataset, DataCatalog

from tablekin.orchestration.configuration import PACKAGE, entry_places
from tablekin.orchestration.provided import SourceDataset, State
from tablekin.storage.source import fingerprint_files
from tablekin.storage.urls import local_path, public


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()


@functools.cache
def code_version() -> str:
    """A hash of the package's files, so that an edit counts as well as a release."""
    files = sorted(path for path in PACKAGE.rglob("*") if "__pycache__" not in path.parts and path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def outside_state(name: str, catalog: DataCatalog) -> State | None:
    """None for a dataset that does not outlast its run."""
    if isinstance(dataset := catalog.get(name), SourceDataset):
        return dataset.state()
    if dataset is not None and name.partition(":")[0] in ("params", "parameters"):
        return State(digest(dataset.load()))
    if dataset is None or dataset._EPHEMERAL:
        return None
    # An entry of the user's is its configuration, and its files tell when it is written. A query tells nothing.
    config = catalog.config_resolver.resolve_pattern(name)
    places = list(entry_places(config))
    files = [path for path in map(local_path, places) if path]
    version = fingerprint_files(files) if files else None
    if isinstance(dataset, AbstractVersionedDataset) and config.get("versioned") and dataset.exists():
        version = dataset.resolve_load_version()
    described = {key: value for key, value in config.items() if key not in ("credentials", "metadata")}
    return State(digest(described, list(map(public, places))), version)
