"""Change detection: a node's stamp is a hash of the code, and of the content of its inputs and outputs."""

import functools
import hashlib
from pathlib import Path

from kedro.io import AbstractVersionedDataset, DataCatalog
from kedro.pipeline import Node

from tablekin.orchestration.provided import CheckpointDataset


class Stamps:
    """One small file per node. It is written after the node's outputs, so an interrupted node is run again."""

    def __init__(self, folder: Path, catalog: DataCatalog) -> None:
        self._folder = folder
        self._catalog = catalog

    def unchanged(self, node: Node) -> bool:
        path = self._folder / node.name
        return path.exists() and path.read_text() == self._stamp(node)

    def record(self, node: Node) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        (self._folder / node.name).write_text(self._stamp(node) or "")

    def discard_checkpoints(self, node: Node) -> None:
        for checkpoint in self._checkpoints(node):
            checkpoint.discard(self._checkpoint_folder(node))

    def open_checkpoints(self, node: Node) -> None:
        for checkpoint in self._checkpoints(node):
            if stamp := self._digest(node.inputs):
                checkpoint.open(self._checkpoint_folder(node), stamp)

    def _checkpoint_folder(self, node: Node) -> Path:
        return self._folder.with_name("checkpoints") / node.name

    def _checkpoints(self, node: Node) -> list[CheckpointDataset]:
        return [dataset for name in node.inputs if isinstance(dataset := self._catalog[name], CheckpointDataset)]

    def _stamp(self, node: Node) -> str | None:
        return self._digest([*node.inputs, *node.outputs]) if node.outputs else None

    def _digest(self, names: list[str]) -> str | None:
        """None where a change could go unseen."""
        states = [(name, self._state(name)) for name in names]
        if any(state is None for _, state in states):
            return None
        return hashlib.sha256(repr((code_version(), states)).encode()).hexdigest()

    def _state(self, name: str) -> str | None:
        dataset = self._catalog[name]
        if hasattr(dataset, "fingerprint"):
            return dataset.fingerprint()
        if isinstance(dataset, AbstractVersionedDataset) and dataset.exists():
            return dataset.resolve_load_version()
        return None


@functools.cache
def code_version() -> str:
    """A hash of the package's files, so that an edit counts as well as a release."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[2].rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()
