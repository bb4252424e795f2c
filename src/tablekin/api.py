"""The Python API: the same pipelines as `kedro run`, on a catalog in memory."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tablekin import evaluation, model_folder, parameters, storage
from tablekin.errors import TablekinError
from tablekin.files import staged
from tablekin.orchestration import tasks
from tablekin.orchestration.job import Job

if TYPE_CHECKING:
    from pandas import DataFrame

Location: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Mapping[str, DataFrame] | DataFrame | Location"
SchemaLike: TypeAlias = Mapping[str, Any] | Location | None
Params: TypeAlias = Mapping[str, Any] | None


class Model:
    """A learned database. `fit` and `load` make one."""

    def __init__(self, fitted: model_folder.Fitted) -> None:
        self._fitted = fitted

    def sample(
        self,
        *,
        scale: float | None = None,
        rows: Mapping[str, int] | int | None = None,
        seed: int | None = None,
        params: Params = None,
    ) -> "dict[str, DataFrame]":
        """A synthetic database, with the source's columns and dtypes.

        `scale` is a multiple of the source's size, and `rows` sets the size of named tables (a plain number, where
        there is only one). The same seed gives the same tables; the default is 0.
        """
        tables = self._fitted.origin.tables
        if isinstance(rows, int):
            if len(tables) > 1:
                raise TablekinError(f"The model has several tables. Name one, as in rows={{{tables[0]!r}: {rows}}}.")
            rows = {tables[0]: rows}
        job = Job(_resolve("sample", params, {"sampling.scale": scale, "sampling.rows": rows, "seed": seed}))
        return storage.to_frames(tasks.sample(job, self._fitted).per_table("synthetic"))

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Writes a folder that `load` and `tablekin sample` open. It holds no real row, lookup tables aside."""
        model_folder.write_model(self._fitted, Path(folder).expanduser(), overwrite)

    def __repr__(self) -> str:
        return f"<tablekin.Model of {', '.join(self._fitted.origin.tables)}>"


class Evaluation:
    """How a synthetic database compares with a real one. It prints as a short summary."""

    def __init__(self, scores: evaluation.Scores) -> None:
        self._scores = scores

    @property
    def passed(self) -> bool:
        """The verdict, as `--strict` takes it."""
        return self._scores.passed

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as in the report's JSON file."""
        return json.loads(self._scores.model_dump_json())

    def save(self, file: Location) -> None:
        """Writes the report, one self-contained HTML page."""
        if Path(file).suffix.lower() not in (".html", ".htm"):
            raise TablekinError("The report is a web page, so its name must end in .html.")
        with staged(Path(file).expanduser()) as draft:
            draft.write_text(evaluation.render_report(self._scores), encoding="utf-8")

    def __repr__(self) -> str:
        return evaluation.summary(self._scores)


def fit(
    source: Data,
    *,
    schema: SchemaLike = None,
    seed: int | None = None,
    effort: Literal["draft", "standard", "best"] | None = None,
    params: Params = None,
) -> Model:
    """Learns a database: DataFrames by table name, one DataFrame, a path or a URL.

    `schema` is a YAML file or the same as a mapping; what it leaves out is detected. `params` takes any other
    parameter, as in `{"privacy.min_subjects": 10}`. The defaults are seed 0 and standard effort.
    """
    fitted, _ = tasks.fit(_job("fit", source, schema, params, {"seed": seed, "training.effort": effort}))
    return Model(fitted)


def load(folder: Location) -> Model:
    """Opens a model that `Model.save` or `tablekin fit` wrote."""
    return Model(model_folder.read_model(Path(folder).expanduser()))


def evaluate(
    real: Data,
    synthetic: Data,
    *,
    holdout: "Data | None" = None,
    schema: SchemaLike = None,
    seed: int | None = None,
    params: Params = None,
) -> Evaluation:
    """Scores any tool's output. The privacy scores need `holdout`: real rows that the generator never saw."""
    job = _job("evaluate", real, schema, {**parameters.WITH_REPORT, **(params or {})}, {"seed": seed})
    return Evaluation(tasks.evaluate(job, synthetic, holdout).catalog.load("scores"))


def _job(command: str, source: Data, schema: SchemaLike, params: Params, arguments: dict[str, Any]) -> Job:
    if source is None:
        raise TablekinError("Give DataFrames by table name, one DataFrame, a path or a URL, not None.")
    if isinstance(source, str | os.PathLike):
        return Job(_resolve(command, params, arguments | {"source": os.fspath(source)}), schema=schema)
    return Job(_resolve(command, params, arguments), frames=source, schema=schema)


def _resolve(command: str, params: Params, arguments: dict[str, Any]) -> parameters.Parameters:
    given = {name: value for name, value in arguments.items() if value is not None}
    return parameters.resolve(parameters.SKIPPING, parameters.usable(command, params or {}), given)
