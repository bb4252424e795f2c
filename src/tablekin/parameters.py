"""Every parameter of a run, whether it comes from `conf/`, the command line or Python."""

import difflib
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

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
from tablekin.training.settings import TrainingSettings
from tablekin.training.tuning.settings import TuningSettings
from tablekin.updating.settings import UpdateSettings

logger = logging.getLogger(__name__)

WITH_REPORT = {"evaluation.full": True}
SKIPPING = {"runner.skip_unchanged": True}
_READING = {"schema", "read", "ingest", "runner"}
_PLANNING = _READING | {"seed", "ordering", "planning", "privacy"}
_FITTING = _PLANNING | {"overwrite", "workspace", "training", "model"}
USED_BY = {
    "inspect": _PLANNING,
    "fit": _FITTING,
    "update": _FITTING,
    "tune": _FITTING - {"model"} | {"tuning"},
    "sample": {"seed", "overwrite", "runner", "read", "sampling", "format"},
    "evaluate": _READING | {"seed", "overwrite", "holdout", "evaluation"},
    "run": _FITTING | {"sampling", "format", "holdout", "evaluation", "report", "update"},
}


def _has_values(entry: dict[str, Any]) -> bool:
    return not all(isinstance(value, dict) for value in entry.values())


def _is_weighting(entry: dict[str, Any]) -> bool:
    return _has_values(entry) or entry.keys() <= Weighting.model_fields.keys()


# The parameters that are set by table, each with a test of whether a mapping is one table's setting.
_BY_TABLE: dict[str, Callable[[dict[str, Any]], bool]] = {
    **dict.fromkeys(("ingest.where", "ingest.fraction", "ingest.drop", "ordering.first"), lambda _: False),
    **dict.fromkeys(("planning.engines", "sampling.rows", "sampling.given", "read.header_row"), lambda _: False),
    **dict.fromkeys(("ingest.derive", "training.validation"), _has_values),
    **dict.fromkeys(("sampling.weights", "training.weights"), _is_weighting),
}


class RunnerSettings(Record):
    """How nodes are run. None of these changes the output."""

    executor: Literal["threads", "processes", "isolated", "ray"] = "threads"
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


class Parameters(Record):
    """Locations may be URLs with passwords, so they stay out of `repr` and of dumps."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str | None = Field(None, repr=False, exclude=True)
    holdout: str | None = Field(None, repr=False, exclude=True)
    output: str | None = Field(None, repr=False, exclude=True)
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
    evaluation: EvaluationSettings = EvaluationSettings()
    tuning: TuningSettings = TuningSettings()
    update: UpdateSettings = UpdateSettings()
    runner: RunnerSettings = RunnerSettings()


def resolve(*layers: Mapping[str, Any]) -> Parameters:
    """Validated parameters, where later layers win. A layer's keys may be dotted: `training.effort`."""
    try:
        parameters = Parameters.model_validate(_merged(*layers))
    except ValidationError as error:
        raise _explained(error.errors()[0]) from None
    if "min_subjects" in parameters.evaluation.model_fields_set:
        return parameters
    # The report calls rare what the model protected.
    evaluation = parameters.evaluation.model_copy(update={"min_subjects": parameters.privacy.min_subjects})
    return parameters.model_copy(update={"evaluation": evaluation})


def usable(command: str, layer: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a user's parameters that this command acts on. One file may serve every command."""
    try:
        Parameters.model_validate(_merged(layer))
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
    pairs = (pair.partition("=") for pair in re.split(r",(?=\s*[\w.]+=)", text))
    return {key.strip(): _value(value) for key, _, value in pairs}


def on_device(device: str | None) -> dict[str, str]:
    """The layer that sends every stage with a `device` setting to this one."""
    return {name: device for name in names() if name.endswith(".device")} if device else {}


def names(record: type[BaseModel] = Parameters, prefix: str = "") -> Iterator[str]:
    """Every parameter's dotted name."""
    for name, field in record.model_fields.items():
        yield prefix + (field.alias or name)
        if isinstance(field.default, BaseModel):
            yield from names(type(field.default), f"{prefix}{name}.")


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            _assign(merged, str(key).split("."), value)
    for name, is_entry in _BY_TABLE.items():
        block, _, key = name.partition(".")
        if isinstance(merged.get(block), dict) and isinstance(merged[block].get(key), dict):
            merged[block][key] = _by_table(merged[block][key], is_entry)
    return merged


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


def _value(text: str) -> Any:
    """Numbers, booleans, lists and mappings as YAML reads them. Other text stays as it is, so `NO` is no boolean."""
    if text.startswith(("[", "{")) or re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false|null", text):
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
    known = list(names())
    block = name.rpartition(".")[0]
    last_parts = {candidate.rpartition(".")[2]: candidate for candidate in known}
    last_parts |= {
        candidate.rpartition(".")[2]: candidate for candidate in known if candidate.rpartition(".")[0] == block
    }
    # The last part tells more than the whole: `effort` is nearest to `training.effort`.
    if nearest := difflib.get_close_matches(str(fault["loc"][-1]), last_parts, n=1, cutoff=0.75):
        return TablekinError(f"Unknown parameter {name!r}. Did you mean {last_parts[nearest[0]]!r}?")
    return unknown_name("parameter", name, [candidate for candidate in known if candidate.rpartition(".")[0] == block])
