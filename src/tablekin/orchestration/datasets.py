"""The catalog's dataset types. Every one in the workspace is versioned, and saves whole or not at all."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from kedro.io import AbstractDataset, AbstractVersionedDataset, DatasetError, Version
from kedro.utils import load_obj
from kedro_datasets._typing import JSONPreview
from pydantic import TypeAdapter

from tablekin import storage
from tablekin.atomic_write import draft_folder, staged
from tablekin.errors import TablekinError
from tablekin.model_folder import read_language, read_network, write_network
from tablekin.planning.column_order import Associations
from tablekin.schema import Schema
from tablekin.storage.files.exact_parquet import open_parquet, read_parquet, write_parquet
from tablekin.storage.read_settings import ReadSettings
from tablekin.tables import chunks
from tablekin.tables.keys import Database

DIGEST = ".sha256"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Kedro wraps whatever a dataset raises, which would hide bad input and a full disk from the caller."""
    try:
        yield
    except DatasetError as error:
        cause: BaseException | None = error
        while isinstance(cause, DatasetError):
            cause = cause.__cause__
        if isinstance(cause, TablekinError | OSError):
            raise cause from None
        raise


class AtomicDataset(AbstractVersionedDataset):
    """A versioned dataset whose save is whole or absent. A stock one that fails leaves a broken newest version."""

    def __init__(self, *, filepath: str, version: Version | None = None, metadata: dict | None = None) -> None:
        super().__init__(PurePosixPath(filepath), version, glob_function=self._find_versions)
        self.metadata = metadata

    @abstractmethod
    def read(self, path: Path) -> Any: ...

    @abstractmethod
    def write(self, data: Any, path: Path) -> None: ...

    def load(self) -> Any:
        return self.read(self.path)

    def save(self, data: Any) -> None:
        """Unlike Kedro, it may save its run's version twice: the task of a lost worker is run again."""
        version = self.resolve_save_version()
        final = Path(self._get_versioned_path(version) if version else self._filepath)
        if version and (newest := max(self.list_versions(full_path=False), default="")) > version:
            raise TablekinError(
                f"{self} has a version later than this run's: {newest}. Check the clock, and run again."
            )
        final.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(final) as draft:
            self.write(data, draft)
            final.with_name(DIGEST).unlink(missing_ok=True)
        if version:
            kept_digest(final)

    def pin(self, version: str | None) -> None:
        """Makes it load this version."""
        self._version = Version(version, self.resolve_save_version())

    def would_save(self, data: Any) -> bool:
        """Whether this data would give the very bytes that `load` reads."""
        with draft_folder(self.path.parent) as folder:
            self.write(data, folder / self.path.name)
            return _digest(folder / self.path.name) == kept_digest(self.path)

    def measure(self, path: Path) -> dict[str, int]:
        """The size of the version at this path."""
        return {"file_size": bytes_at(path)}

    @property
    def path(self) -> Path:
        """The version that `load` reads."""
        return Path(self._get_load_path())

    def _find_versions(self, pattern: str) -> list[str]:
        """Kedro's own glob would misread a `[` in the workspace's path."""
        return [str(version / self._filepath.name) for version in Path(self._filepath).glob("*")]

    def _exists(self) -> bool:
        return self.path.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath, "version": self._version}

    def __str__(self) -> str:
        """Kedro formats this at every load and save, and its own wording is slow."""
        return str(self._filepath)


def bytes_at(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def is_as_saved(path: Path) -> bool:
    return kept_digest(path) == _digest(path)


def kept_digest(path: Path) -> str:
    """A hash of a version's content, which is kept beside it."""
    kept = path.with_name(DIGEST)
    if not kept.exists():
        with staged(kept) as draft:
            draft.write_text(_digest(path))
    return kept.read_text()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(each for each in (path, *path.rglob("*")) if each.is_file()):
        with file.open("rb") as opened:
            digest.update(bytes(file.relative_to(path)) + hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()


class TextDataset(AtomicDataset):
    """Text in UTF-8."""

    def read(self, path: Path) -> Any:
        return self._stock(path).load()

    def write(self, data: Any, path: Path) -> None:
        self._stock(path).save(data)

    def _stock(self, path: Path) -> AbstractDataset:
        from kedro_datasets import text

        modes = {"open_args_load": {"encoding": "utf-8"}, "open_args_save": {"encoding": "utf-8"}}
        return text.TextDataset(filepath=path.as_posix(), fs_args=modes)


class RecordDataset(TextDataset):
    """A record as JSON, or with `by_name` a mapping of records. They are immutable, so a version is parsed once."""

    def __init__(self, *, record: str, by_name: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._type: Any = dict[str, load_obj(record)] if by_name else load_obj(record)  # type: ignore[misc]
        self._config: Any = {"ser_json_inf_nan": "constants"} if by_name else None
        self._parsed: dict[Path, Any] = {}

    def read(self, path: Path) -> Any:
        if path not in self._parsed:
            self._parsed = {path: TypeAdapter(self._type).validate_json(super().read(path))}
        return self._parsed[path]

    def write(self, data: Any, path: Path) -> None:
        super().write(TypeAdapter(self._type, config=self._config).dump_json(data, indent=1).decode(), path)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_parsed": {}}


class PublicRecordDataset(RecordDataset):
    """A record that holds no cell value, and so may be previewed in kedro-viz."""

    def preview(self) -> JSONPreview:
        return JSONPreview(json.dumps(json.loads(self.path.read_bytes(), parse_constant=str)))


class ArrowDataset(AtomicDataset):
    """A table as a memory-mapped Arrow file, which keeps every type and all metadata."""

    def read(self, path: Path) -> Any:
        return chunks.read(path)

    def write(self, data: Any, path: Path) -> None:
        chunks.write(data, path)

    def measure(self, path: Path) -> dict[str, int]:
        shape = dict(zip(("rows", "columns"), self.read(path).shape, strict=True)) if path.is_file() else {}
        return super().measure(path) | shape


class ArrowFolderDataset(ArrowDataset):
    """Tables by name. The files are numbered, as names may be anything."""

    def read(self, path: Path) -> Database:
        names = json.loads((path / "names.json").read_bytes())
        return {name: ArrowDataset.read(self, path / f"{number}.arrow") for number, name in enumerate(names)}

    def write(self, data: Database, path: Path) -> None:
        path.mkdir()
        (path / "names.json").write_text(json.dumps(list(data)))
        for number, table in enumerate(data.values()):
            super().write(table, path / f"{number}.arrow")


class SampledDataset(ArrowFolderDataset):
    """One table as a file, or as a folder with the tables that were unfolded from it."""

    def read(self, path: Path) -> Any:
        return super().read(path) if path.is_dir() else chunks.read(path)

    def write(self, data: Any, path: Path) -> None:
        super().write(data, path) if isinstance(data, dict) else chunks.write(data, path)


class ParquetDataset(AtomicDataset):
    """An Arrow table as Parquet. The stock dataset goes through pandas, which changes types and drops metadata."""

    def read(self, path: Path) -> Any:
        return read_parquet(path)

    def write(self, data: Any, path: Path) -> None:
        write_parquet(data, path)

    def measure(self, path: Path) -> dict[str, int]:
        with open_parquet(path) as file:
            return super().measure(path) | {"rows": file.metadata.num_rows, "columns": len(file.schema_arrow)}


class AssociationsDataset(ParquetDataset):
    """A table's associations as Parquet."""

    def read(self, path: Path) -> Associations:
        return Associations.from_arrow(super().read(path))

    def write(self, data: Associations, path: Path) -> None:
        super().write(data.to_arrow(), path)


class TokensDataset(AtomicDataset):
    """A table's parts as a memory-mapped Hugging Face `DatasetDict`.

    The stock `huggingface.ArrowDataset` opens the same folder, but importing it costs seconds: it loads transformers.
    """

    def read(self, path: Path) -> Database:
        """Maps the dataset's Arrow files itself, so that the pages which were read can be released."""
        names = json.loads((path / "dataset_dict.json").read_bytes())["splits"]
        return {name: chunks.read(next((path / name).glob("*.arrow"))).replace_schema_metadata() for name in names}

    def write(self, data: Database, path: Path) -> None:
        import datasets

        # A given fingerprint saves hashing the whole table.
        parts = {name: datasets.Dataset(table, fingerprint="tablekin") for name, table in data.items()}
        bars = datasets.is_progress_bar_enabled()
        datasets.disable_progress_bars()
        try:
            with chunks.releasing():
                datasets.DatasetDict(parts).save_to_disk(path, num_shards=dict.fromkeys(parts, 1))
        finally:
            if bars:
                datasets.enable_progress_bars()


class NetworkDataset(AtomicDataset):
    """Weights as safetensors, beside their configuration as JSON."""

    def read(self, path: Path) -> Any:
        return read_network(path)

    def write(self, data: Any, path: Path) -> None:
        write_network(data, path)


class LanguageDataset(NetworkDataset):
    """The same for the decoder of learned text."""

    def read(self, path: Path) -> Any:
        return read_language(path)


class DatabaseDataset(AtomicDataset):
    """The exported database as a folder of Parquet files, for runs that name no output."""

    def read(self, path: Path) -> Database:
        source = storage.open_source(path, ReadSettings())
        return {name: source.read(name) for name in source.table_names()}

    def write(self, data: tuple[Database, Schema], path: Path) -> None:
        storage.open_destination(path, "parquet", "parquet", overwrite=False).write(*data)
