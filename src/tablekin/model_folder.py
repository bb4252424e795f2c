"""A model on disk: JSON, safetensors, and the lookup tables as Parquet. It holds no other real row and no pickle."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError

from tablekin.atomic_write import PREFIX, draft_folder, remove_abandoned
from tablekin.errors import TablekinError
from tablekin.language.model import LanguageConfig, LanguageModel
from tablekin.origin import Origin
from tablekin.planning import Plan
from tablekin.record import Record
from tablekin.storage.files.exact_parquet import read_parquet
from tablekin.tables.keys import Database
from tablekin.tables.slugs import slug
from tablekin.tokenization import TableCodecs
from tablekin.training import NetworkConfig, TrainedNetwork

FORMAT_VERSION = 2
MANIFEST = "tablekin.json"
LEDGER = "ledger.json"  # for people to read; the plan has it too
CONTENTS = (MANIFEST, LEDGER, "plan.json", "vocabulary.json", "networks", "lookup_tables", "language")
FILES_OF_A_TABLE = re.compile(
    r"(networks/\w+|language)/(config\.json|weights\.safetensors)|lookup_tables/\w+\.parquet|ledger\.json"
)
VOCABULARY = TypeAdapter(dict[str, TableCodecs], config={"ser_json_inf_nan": "constants"})


@dataclass(frozen=True)
class Fitted:
    """A model in memory: all that sampling needs."""

    origin: Origin
    plan: Plan
    vocabulary: dict[str, TableCodecs]
    lookup_tables: Database
    networks: dict[str, TrainedNetwork]
    language: LanguageModel | None = None


class Manifest(Record):
    """The table of contents of a model folder."""

    format_version: int
    origin: Origin
    lookup_tables: tuple[str, ...]
    sha256: dict[str, str]


def check_writable(folder: Path, overwrite: bool, tables: Iterable[str]) -> None:
    """Only an empty folder is written to, or on request that of an earlier model. Other files in it stay."""
    if not folder.exists() or (folder.is_dir() and all(entry.match(f"{PREFIX}*") for entry in folder.iterdir())):
        return
    if (earlier := _own_files(folder)) is None:
        raise TablekinError(f"{folder} exists and is not a tablekin model. Name a new folder.")
    if not overwrite:
        raise TablekinError(f"The model {folder} exists. Replace it with --overwrite (in Python, overwrite=True).")
    for table in tables:
        networks = folder / "networks" / slug(table), folder / "language"
        files = [each / name for each in networks for name in ("config.json", "weights.safetensors")]
        for path in (*files, _lookup_path(folder, table)):
            if path.exists() and path not in earlier:
                raise TablekinError(f"{path} is not a file of the model, and has the name of one. Move it away.")


def write_model(model: Fitted, folder: Path, overwrite: bool) -> None:
    check_writable(folder, overwrite, model.origin.tables)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(folder.parent)
    with draft_folder(folder if folder.exists() else folder.parent) as scratch:
        _write_files(model, scratch / "new")
        if folder.exists():
            _replace_files(folder, scratch)
        else:
            (scratch / "new").rename(folder)


def _write_files(model: Fitted, folder: Path) -> None:
    for name, network in model.networks.items():
        write_network(network, folder / "networks" / slug(name))
    if model.language:
        write_network(model.language, folder / "language")
    (folder / "plan.json").write_text(model.plan.model_dump_json(), encoding="utf-8")
    if model.plan.ledger:
        (folder / LEDGER).write_text(model.plan.ledger.model_dump_json(indent=2), encoding="utf-8")
    (folder / "vocabulary.json").write_bytes(VOCABULARY.dump_json(model.vocabulary))
    for name, table in model.lookup_tables.items():
        _lookup_path(folder, name).parent.mkdir(exist_ok=True)
        pq.write_table(table, _lookup_path(folder, name))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    sources = tuple(each for each in model.origin.sources if each.is_shallow or not model.plan.ledger)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        origin=model.origin.model_copy(update={"location": None, "sources": sources}),
        lookup_tables=tuple(model.lookup_tables),
        sha256={path.relative_to(folder).as_posix(): _digest(path) for path in files},
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def _replace_files(folder: Path, scratch: Path) -> None:
    """The old files go, the manifest changes, and the new files come: so it always lists those that are there."""
    old, new = _own_files(folder) or [], _own_files(scratch / "new") or []
    manifest = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).exists() else None
    moves = [(path, scratch / f"old-{number}") for number, path in enumerate(old)]
    moves += [(path, folder / path.relative_to(scratch / "new")) for path in (scratch / "new" / MANIFEST, *new)]
    try:
        for origin, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            origin.replace(target)
    except BaseException:
        for origin, target in reversed(moves):
            if not origin.exists():
                target.replace(origin)
        if manifest is not None:
            (folder / MANIFEST).write_bytes(manifest)
        raise
    finally:
        emptied = {parent for move in moves for path in move for parent in path.parents if folder in parent.parents}
        for parent in sorted(emptied - {scratch}, reverse=True):
            with suppress(OSError):  # it is in use
                parent.rmdir()


def _own_files(folder: Path) -> list[Path] | None:
    """Those that the manifest lists, if there is one. An edited manifest cannot claim other files."""
    text = (folder / MANIFEST).read_text("utf-8", "replace") if (folder / MANIFEST).is_file() else ""
    if '"format_version"' not in text:
        return None
    # Not parsed, as a damaged model can be replaced too.
    listed = {"plan.json", "vocabulary.json", *filter(FILES_OF_A_TABLE.fullmatch, text.split('"'))}
    return [folder / name for name in sorted(listed) if (folder / name).is_file()]


def read_model(folder: Path) -> Fitted:
    if not (folder / MANIFEST).is_file():
        raise TablekinError(f"{folder} is not a tablekin model: it has no {MANIFEST}. Make one with `tablekin fit`.")
    manifest = _read_manifest(folder)
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    for name, digest in manifest.sha256.items():
        if name not in present or _digest(present[name]) != digest:
            raise _damaged(folder, f"{name} {'has changed' if name in present else 'is missing'}")
    try:
        return Fitted(
            manifest.origin,
            Plan.model_validate_json((folder / "plan.json").read_bytes()),
            VOCABULARY.validate_json((folder / "vocabulary.json").read_bytes()),
            {name: read_parquet(_lookup_path(folder, name)) for name in manifest.lookup_tables},
            {name: read_network(folder / "networks" / slug(name)) for name in manifest.origin.tables},
            read_language(folder / "language") if manifest.origin.learns_text else None,
        )
    except (OSError, ValueError, KeyError, safetensors.SafetensorError):
        raise _damaged(folder, "its files do not fit its format") from None


def write_network(network: TrainedNetwork | LanguageModel, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(network.config.model_dump_json(), encoding="utf-8")
    (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(network.weights))


def read_network(folder: Path) -> TrainedNetwork:
    config = NetworkConfig.model_validate_json((folder / "config.json").read_bytes())
    return TrainedNetwork(config, safetensors.numpy.load_file(folder / "weights.safetensors"))


def read_language(folder: Path) -> LanguageModel:
    config = LanguageConfig.model_validate_json((folder / "config.json").read_bytes())
    return LanguageModel(config, safetensors.numpy.load_file(folder / "weights.safetensors"))


def _read_manifest(folder: Path) -> Manifest:
    try:
        document = json.loads((folder / MANIFEST).read_bytes())
        version = int(document["format_version"])
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None
    if version > FORMAT_VERSION:
        raise TablekinError(
            f"The model {folder} has format version {version}, and this tablekin reads up to {FORMAT_VERSION}. "
            "Upgrade tablekin."
        )
    try:
        return Manifest.model_validate(document)
    except ValidationError:
        raise _damaged(folder, f"{MANIFEST} is incomplete") from None


def _lookup_path(folder: Path, table: str) -> Path:
    return folder / "lookup_tables" / f"{slug(table)}.parquet"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(folder: Path, reason: str) -> TablekinError:
    return TablekinError(f"The model {folder} is damaged: {reason}. Copy it again, or fit it again.")
