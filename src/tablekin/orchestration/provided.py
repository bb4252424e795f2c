"""The datasets that a job adds to the catalog: parameters, the source, the output, and the views between stages."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from kedro.io import AbstractDataset, DatasetError

from tablekin.pipelines.naming import View
from tablekin.schema import Schema
from tablekin.tables.keys import Database


class State(NamedTuple):
    """A dataset at one moment.

    In the workspace, these are a hash of its content and its version. Outside it, `digest` tells what the dataset is,
    and `version` changes whenever it is written, or is None where that cannot be told.
    """

    digest: str
    version: str | None = ""


class ProvidedDataset(AbstractDataset):
    """A value that the job gives to the run, such as a block of parameters."""

    def __init__(self, value: Any, metadata: dict | None = None) -> None:
        self._value, self.metadata = value, metadata

    def load(self) -> Any:
        return self._value

    def save(self, data: Any) -> None:
        raise DatasetError("This dataset is read-only.")

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {}


class SourceDataset(ProvidedDataset):
    """An input from outside the workspace, which is opened only once it is needed."""

    _SINGLE_PROCESS = True

    def __init__(
        self,
        read: Callable[[], Any],
        state: Callable[[], State],
        blocks: tuple[str, ...] = (),
        is_watched: Callable[[], bool] = lambda: True,
    ) -> None:
        """`blocks` are the parameters that describe it. Unless it `is_watched`, only a run that reads it opens it."""
        super().__init__(read, {"kedro-viz": {"layer": "inputs"}})
        self.state, self.blocks, self.is_watched = state, blocks, is_watched

    def load(self) -> Any:
        return self._value()


class ValueDataset(SourceDataset):
    """An input from outside the workspace that is in memory, and so can travel to a worker."""

    _SINGLE_PROCESS = False

    def __reduce__(self) -> tuple:
        return ProvidedDataset, (self.load(),)


class DestinationDataset(ProvidedDataset):
    """The output that the user named. It has no versions, so only a run that carries on may skip its node."""

    _SINGLE_PROCESS = True

    def __init__(self, write: Callable[[Database, Schema], None], is_whole: Callable[[], bool]) -> None:
        super().__init__(write, {"kedro-viz": {"layer": "sampling"}})
        self.is_whole = is_whole

    def load(self) -> Any:
        raise DatasetError("The output is write-only. Load `synthetic` instead.")

    def save(self, data: tuple[Database, Schema]) -> None:
        self._value(*data)

    def _exists(self) -> bool:
        return False


class ViewDataset(AbstractDataset):
    """Another name for one table's dataset, or for every table's by table name. It stores nothing itself."""

    def __init__(self, catalog: Any, members: View, metadata: dict | None = None) -> None:
        self._catalog, self.members, self.metadata = catalog, members, metadata

    def load(self) -> Any:
        if isinstance(self.members, str):
            return self._catalog.load(self.members)
        return {table: self._catalog.load(name) for table, name in self.members.items()}

    def save(self, data: Mapping[str, Any]) -> None:
        assert not isinstance(self.members, str)
        for table, value in data.items():
            self._catalog.save(self.members[table], value)

    def _exists(self) -> bool:
        return all(
            map(self._catalog.exists, [self.members] if isinstance(self.members, str) else self.members.values())
        )

    def _describe(self) -> dict[str, Any]:
        return {}


def views_in(catalog: Any, names: Iterable[str]) -> dict[str, View]:
    return {name: view.members for name in names if isinstance(view := catalog.get(name), ViewDataset)}
