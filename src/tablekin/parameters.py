"""Every parameter of a run, whether it comes from `conf/`, the command line or Python."""

import difflib
import functools
import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from operator import getitem
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, Field, PositiveInt, PrivateAttr, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from tablekin.errors import TablekinError, unknown_name
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.ingest.settings import IngestSettings
from tablekin.planning.column_order.settings import OrderingSettings
from tablekin.planning.settings import PlanningSettings
from tablekin.planning.weighting.settings import Weighting
from tablekin.privacy import PrivacySettings
from tablekin.record import Record
from tablekin.sampling.settings import SamplingSettings
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.urls import public
from tablekin.training.settings import TrainingSettings
from tablekin.training.tuning.settings import TuningSettings
from tablekin.updating.settings import UpdateSettings

logger = logging.getLogger(__name__)

WITH_REPORT = {"evaluation.full": True}
SKIPPING = {"runner.skip_unchanged": True}
LOCATIONS = ("source", "holdout", "output", "functions_from", "schema", "workspace", "model", "report", "update.model")
FILES_BY_TABLE = ("sampling.given", "sampling.add")
OF_NODES = ("seed", "read", "ingest", "ordering", "planning", "privacy", "training", "sampling", "evaluation")
_READING = {"schema", "read", "ingest", "runner"}
_PLANNING = _READING | {"seed", "ordering", "planning", "privacy"}
_FITTING = _PLANNING | {"overwrite", "workspace", "training", "model"}
USED_BY = {
    "inspect": _PLANNING,
    "fit": _FITTING,
    "update": _FITTING,
    "tune": _FITTING - {"model"} | {"tuning"},
    "sample": {"seed", "overwrite", "runner", "read", "sampling", "format", "functions_from"},
    "evaluate": _READING | {"seed", "overwrite", "holdout", "evaluation"},
    "run": _FITTING | {"sampling", "format", "functions_from", "holdout", "evaluation", "report", "update"},
}


def _has_values(entry: dict[str, Any]) -> bool:
    return not all(isinstance(value, dict) for value in entry.values())


def _is_weighting(entry: dict[str, Any]) -> bool:
    return _has_values(entry) or entry.keys() <= Weighting.model_fields.keys()


# The parameters that are set by table, each with a test of whether a mapping is one table's setting.
_BY_TABLE: dict[str, Callable[[dict[str, Any]], bool]] = {
    **dict.fromkeys(("ingest.where", "ingest.fraction", "ingest.drop", "ordering.first"), lambda _: False),
    **dict.fromkeys(("planning.engines", "sampling.rows", *FILES_BY_TABLE, "read.header_row"), lambda _: False),
    "privacy.owners": lambda _: False,
    **dict.fromkeys(("ingest.derive", "training.validation"), _has_values),
    **dict.fromkeys(("sampling.weights", "training.weights"), _is_weighting),
}


class RunnerSettings(Record):
    """The settings of how nodes are run. None of these changes the output."""

    executor: Literal["auto", "threads", "processes", "isolated", "ray"] = "auto"
    workers: PositiveInt | None = None  # one per available core, or per core of the cluster
    address: str | None = None  # of a Ray cluster; by default RAY_ADDRESS, or else a private one on this machine
    skip_unchanged: bool = False

    @model_validator(mode="before")
    @classmethod
    def _an_address_means_ray(cls, given: object) -> object:
        return {"executor": "ray"} | given if isinstance(given, dict) and given.get("address") else given

    @model_validator(mode="after")
    def _only_ray_has_an_address(self) -> Self:
        if self.address and self.executor != "ray":
            raise ValueError("`address` is that of a Ray cluster, so `executor` must be ray")
        return self


class EvaluationParameters(EvaluationSettings):
    """The settings of the evaluation, before the model has filled them in."""

    min_subjects: int | None = Field(None, ge=1)  # type: ignore[assignment]


class Parameters(Record):
    """All parameters of a job. Locations may be URLs with passwords, so they stay out of `repr` and of dumps."""

    _given: dict[str, Any] = PrivateAttr({})

    source: str | None = Field(None, repr=False, exclude=True)
    holdout: str | None = Field(None, repr=False, exclude=True)
    output: str | None = Field(None, repr=False, exclude=True)
    functions_from: str | None = Field(None, repr=False, exclude=True)  # by default the source, if the run names it
    entries: dict[str, str] = {}  # table name to the name of an entry in the user's own catalog
    schema_file: str | None = Field(None, alias="schema")
    workspace: str | None = None
    model: str | None = None
    report: str | None = None
    format: str | None = None
    overwrite: bool = False
    seed: int = 0

    read: ReadSettings = ReadSettings()
    ingest: IngestSettings = IngestSettings()
    ordering: OrderingSettings = OrderingSettings()
    planning: PlanningSettings = PlanningSettings()
    privacy: PrivacySettings = PrivacySettings()
    training: TrainingSettings = TrainingSettings()
    sampling: SamplingSettings = SamplingSettings()
    evaluation: EvaluationParameters = EvaluationParameters()
    tuning: TuningSettings = TuningSettings()
    update: UpdateSettings = UpdateSettings()
    runner: RunnerSettings = RunnerSettings()

    @property
    def given(self) -> dict[str, Any]:
        """Those that were set, as `by_name` gives them."""
        return self._given


def names(record: type[BaseModel] = Parameters, prefix: str = "") -> Iterator[str]:
    """The dotted name of every parameter, and of every block of them."""
    for name, field in record.model_fields.items():
        yield prefix + (field.alias or name)
        if isinstance(field.default, BaseModel):
            yield from names(type(field.default), f"{prefix}{name}.")


BLOCKS = tuple(name for name in names() if "." not in name)
SINGLE = tuple(name for name in names() if name not in {other.rpartition(".")[0] for other in names()})
# Those that decide a result. A device says only where it is computed.
RECORDED = tuple(
    name
    for name in SINGLE
    if name.partition(".")[0] in (*OF_NODES, "source", "entries", "schema", "holdout", "update")
    and not name.endswith(".device")
)


def resolve(*layers: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Parameters:
    """Validated parameters, where later layers win. A layer's keys may be dotted: `training.effort`."""
    given = by_name(*layers)
    try:
        parameters = Parameters.model_validate(nested(defaults or {}, *layers))
    except ValidationError as error:
        raise _explained(error.errors()[0]) from None
    parameters._given = given
    return parameters


def by_name(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Each parameter that the layers set, fit to be stored: as JSON, with full paths and without passwords."""
    found = _picked(nested(*layers), SINGLE)
    for name in (name for name in LOCATIONS if found.get(name) is not None):
        if not isinstance(found[name], str):  # YAML has made 2024.1 of 2024.10, or 8 of 010
            raise TablekinError(f"Parameter {name!r} takes a path or a URL. Write one of digits as in ./2024.10.")
        found[name] = found[name] and public(found[name])
    for name in (name for name in FILES_BY_TABLE if isinstance(found.get(name), dict)):
        found[name] = {table: public(str(file)) for table, file in found[name].items()}
    if found.get("sampling.until") == "today":  # a record says which day that was
        found["sampling.until"] = date.today()
    return to_jsonable_python(found, fallback=str)


def values_of(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> Mapping[str, Any]:
    """The value of every `RECORDED` parameter, in one spelling."""
    return _values_of(json.dumps([given, defaults]))


@functools.lru_cache
def _values_of(text: str) -> Mapping[str, Any]:
    given, defaults = json.loads(text)
    dump = resolve({name: given[name] for name in RECORDED if name in given}, defaults=defaults).model_dump(
        mode="json", by_alias=True
    )
    return {name: given.get(name) for name in RECORDED} | _picked(dump, RECORDED)  # the dump has no URL


def usable(command: str, layer: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a user's parameters that this command acts on. One file may serve every command."""
    try:
        Parameters.model_validate(nested(layer))
    except ValidationError as error:  # values are judged with all the layers, as another may complete this one
        for fault in (fault for fault in error.errors() if fault["type"] == "extra_forbidden"):
            raise _explained(fault) from None
    kept = {key: value for key, value in layer.items() if key.partition(".")[0] in USED_BY[command]}
    if unused := [key for key in layer if key not in kept]:
        logger.warning("These parameters have no effect on `%s`: %s.", command, ", ".join(unused))
    return kept


def parse_assignments(text: str) -> dict[str, Any]:
    """One `--params`: `KEY=VALUE` pairs between commas, with YAML values, or else the path of a parameters file."""
    if "=" not in text:
        if not Path(text).is_file():
            raise TablekinError("--params takes KEY=VALUE, such as privacy.min_subjects=10, or a YAML file.")
        try:
            document = yaml.safe_load(Path(text).read_bytes())
        except yaml.YAMLError:  # its message quotes the line, which may hold a password
            document = None
        if not isinstance(document, dict):
            raise TablekinError(f"The parameters file {text} must be a YAML mapping, as in `seed: 1`.")
        return document
    pairs = (pair.partition("=") for pair in re.split(rf",(?=\s*(?:[\w.-]+|(?:{'|'.join(BLOCKS)})\.[^,=]+)=)", text))
    return {key.strip(): _value(key.strip(), value) for key, _, value in pairs}


def assignments(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values, which `parse_assignments` would read as `given`."""
    for key, value in given.items():
        if isinstance(value, Mapping) and value and prefix + key not in SINGLE:
            yield from assignments(value, f"{prefix}{key}.")
        else:
            yield prefix + key, to_jsonable_python(value, fallback=str)


def on_device(device: str | None) -> dict[str, str]:
    """The layer that sends every stage with a `device` setting to this one."""
    return {name: device for name in names() if name.endswith(".device")} if device else {}


def nearest(name: str) -> str | None:
    """The parameter of which this may be a misspelling. The last part tells most: `effort` is `training.effort`."""
    block, _, last = name.rpartition(".")
    near_first = sorted(names(), key=lambda candidate: candidate.rpartition(".")[0] == block)
    last_parts = {candidate.rpartition(".")[2]: candidate for candidate in near_first}
    return next((last_parts[match] for match in difflib.get_close_matches(last, last_parts, n=1, cutoff=0.75)), None)


def nested(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The layers as one mapping of blocks."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            _assign(merged, str(key).split("."), value)
    for name, is_entry in _BY_TABLE.items():
        block, _, key = name.partition(".")
        if isinstance(merged.get(block), dict) and isinstance(merged[block].get(key), dict):
            merged[block][key] = _by_table(merged[block][key], is_entry)
    return merged


def _picked(blocks: dict[str, Any], wanted: tuple[str, ...]) -> dict[str, Any]:
    found = {}
    for name in wanted:
        with suppress(KeyError, TypeError):
            found[name] = functools.reduce(getitem, name.split("."), blocks)
    return found


def _by_table(given: dict[str, Any], is_entry: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    """Puts the name together again of a table such as `sales.orders`, which a dotted key takes apart."""
    tables: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, dict) and value and not is_entry(value):
            tables |= {f"{name}.{rest}": entry for rest, entry in _by_table(value, is_entry).items()}
        else:
            tables[name] = value
    return tables


def _assign(into: dict[str, Any], path: list[str], value: Any) -> None:
    key, *deeper = path
    if not deeper and not isinstance(value, Mapping):
        into[key] = str(value) if isinstance(value, Path) else value
        return
    if not isinstance(into.get(key), dict):
        into[key] = {}
    if deeper:
        _assign(into[key], deeper, value)
    else:
        for inner, item in value.items():
            _assign(into[key], [str(inner)], item)


def _value(key: str, text: str) -> Any:
    """Numbers, booleans, lists and mappings as YAML reads them. Other text stays as it is, so `NO` is no boolean."""
    if key in LOCATIONS or key.startswith(tuple(f"{name}." for name in FILES_BY_TABLE)):
        return None if text == "null" else text
    if (
        key.partition(".")[0] not in BLOCKS
        or text.startswith(("[", "{"))
        or re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false|null", text)
    ):
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            pass
    return text


def _explained(fault: Any) -> TablekinError:
    """Never shows the value, which may hold a password."""
    name = ".".join(filter(None, map(str, fault["loc"])))
    if fault["type"] != "extra_forbidden":
        return TablekinError(f"Parameter {name!r}: {fault['msg'].removeprefix('Value error, ')}.".replace("..", "."))
    if match := nearest(name):
        return TablekinError(f"Unknown parameter {name!r}. Did you mean {match!r}?")
    block = name.rpartition(".")[0]
    return unknown_name("parameter", name, [other for other in names() if other.rpartition(".")[0] == block])
