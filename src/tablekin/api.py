"""The Python API: the same pipelines as `kedro run`, on a catalog in memory."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tablekin import evaluation, model_folder, parameters, sampling, storage
from tablekin.atomic_write import staged
from tablekin.errors import TablekinError, unknown_name
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.origin import Footprint
from tablekin.sampling.conditional.given import fillable, read_given
from tablekin.storage.report_files import PAGE_SUFFIXES, is_page
from tablekin.storage.source_guard import keep_off
from tablekin.warning_log import grouped_unless_logged

if TYPE_CHECKING:
    from pandas import DataFrame

Location: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Mapping[str, DataFrame] | DataFrame | Location"
Frames: TypeAlias = "Mapping[str, DataFrame] | DataFrame"
SchemaLike: TypeAlias = Mapping[str, Any] | Location | None
Effort: TypeAlias = Literal["draft", "standard", "best"]
Params: TypeAlias = Mapping[str, Any] | None


class Model:
    """A learned database. `fit` and `load` make one."""

    def __init__(self, fitted: model_folder.Fitted) -> None:
        self._fitted = fitted

    @grouped_unless_logged()
    def sample(
        self,
        *,
        scale: float | None = None,
        rows: Mapping[str, int] | int | None = None,
        where: str | Sequence[str] | Mapping[str, str] | None = None,
        given: "Mapping[str, DataFrame | Location] | DataFrame | None" = None,
        add: "Mapping[str, DataFrame | Location] | DataFrame | None" = None,
        until: date | str | None = None,
        weights: Mapping[str, Mapping[str, Any]] | None = None,
        seed: int | None = None,
        params: Params = None,
    ) -> "dict[str, DataFrame]":
        """A synthetic database, with the source's columns and dtypes.

        `scale` is a multiple of the source's size, and `rows` sets the size of named tables. `where` takes SQL
        conditions, as in "people: age >= 60"; `given` has rows to keep, by table; and `weights` rebalances tables, as
        in {"people": {"by": "sex", "shares": {"F": 0.5}}}. A model of one table needs no name for `rows` and `where`,
        nor does a DataFrame whose columns tell its table. The same seed gives the same tables; the default is 0.

        `add` has rows to put among the drawn ones, by table. `until` is the day on which the latest activity ends.
        """
        sizes = self._by_table(rows, "rows")
        arguments = {
            "sampling.scale": scale,
            "sampling.rows": sizes,
            "sampling.where": where,
            "sampling.weights": weights,
            "sampling.until": until,
        }
        job = Job(
            _resolve("sample", params, arguments | {"seed": seed}),
            given=self._by_table(given, "given"),
            add=self._by_table(add, "add"),
        )
        return storage.to_frames(tasks.sample(job, self._fitted).per_table("synthetic"))

    @grouped_unless_logged()
    def fill(
        self, data: "Frames", *, columns: Sequence[str] | None = None, seed: int | None = None, params: Params = None
    ) -> "Frames":
        """The same rows, with their missing cells and lacking columns drawn in the light of all the others.

        `columns` limits which missing cells are filled, each as "column" or "table.column". Missing keys, ids,
        personal data and text stay missing.
        """
        frames = self._by_table(data, "data")
        gaps = self._fillable(frames)
        if columns is not None:
            chosen = [_find_column(name, gaps) for name in ([columns] if isinstance(columns, str) else columns)]
            gaps = {name: [column for table, column in chosen if table == name] for name in gaps}
        request = self._request(frames, seed, params, gaps)
        filled = storage.to_frames(sampling.complete(request, self._fitted.networks, self._fitted.language))
        filled = {name: _like(filled[name], frame) for name, frame in frames.items()}
        return filled if isinstance(data, Mapping) else next(iter(filled.values()))

    @grouped_unless_logged()
    def probabilities(
        self, data: "Frames", column: str, *, seed: int | None = None, params: Params = None
    ) -> "DataFrame":
        """For each row, the probability of each class of a column, given the row's other cells, and its family's.

        `column` is "column" or "table.column". If the rows have it, it is not looked at.
        """
        import pandas as pd

        frames = self._by_table(data, "data")
        table, column = _find_column(column, self._fillable(frames))
        blind = frames | {table: frames[table].drop(columns=[name for name in frames[table] if str(name) == column])}
        request = self._request(blind, seed, params, {})
        classes, chances = sampling.class_chances(request, self._fitted.networks, table, column)
        return pd.DataFrame(chances, frames[table].index, pd.Index(classes.to_pylist(), name=column))

    @grouped_unless_logged()
    def update(
        self,
        source: Data,
        *,
        schema: SchemaLike = None,
        seed: int | None = None,
        effort: Effort | None = None,
        params: Params = None,
    ) -> "Model":
        """A new model that has also learned these rows. This one stays as it is.

        The old rows are replayed from `params={"workspace": ...}` if this model was made there, and otherwise drawn.
        """
        arguments = {"seed": seed, "training.effort": effort}
        source = self._by_table(source, "source") if hasattr(source, "columns") else source
        return Model(tasks.fit(_job("update", source, schema, params, arguments, earlier=self._fitted))[0])

    @property
    def ledger(self) -> dict[str, Any] | None:
        """The guarantee of a differentially private model and what was spent, as in its `ledger.json`."""
        return ledger.model_dump(mode="json") if (ledger := self._fitted.plan.ledger) else None

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Writes a folder that `load` and `tablekin sample` open. It holds no real row, lookup tables aside."""
        keep_off(os.fspath(folder), (), self._fitted.origin.sources)
        model_folder.write_model(self._fitted, Path(folder).expanduser(), overwrite)

    def __repr__(self) -> str:
        return f"<tablekin.Model of {', '.join(self._fitted.origin.tables)}>"

    def _by_table(self, value: Any, argument: str) -> Any:
        tables = self._fitted.origin.tables
        if value is None or isinstance(value, Mapping):
            return value and dict(value)
        if len(tables) > 1 and (table := self._table_of(value)):
            return {table: value}
        if len(tables) > 1:
            raise TablekinError(f"The model has several tables. Name one, as in {argument}={{{tables[0]!r}: ...}}.")
        return {tables[0]: value}

    def _table_of(self, frame: Any) -> str | None:
        """The one table that has the most of a DataFrame's columns."""
        names, known = set(map(str, getattr(frame, "columns", ()))), self._fitted.plan.source_schema.tables
        shared = {table: len(names & known[table].columns.keys()) for table in self._fitted.origin.tables}
        best = [table for table, count in shared.items() if count == max(shared.values())]
        return best[0] if len(best) == 1 else None

    def _fillable(self, tables: Iterable[str]) -> dict[str, list[str]]:
        return {name: fillable(self._fitted.plan, name) for name in tables if name in self._fitted.origin.tables}

    def _request(
        self, frames: dict[str, Any], seed: int | None, params: Params, gaps: Mapping[str, list[str]]
    ) -> sampling.Request:
        """Work on given rows alone is one call that stores nothing, so it needs no pipeline."""
        model, asked = self._fitted, _resolve("sample", params, {"seed": seed})
        if others := asked.sampling.model_dump(exclude_defaults=True).keys() - {"device"}:
            raise TablekinError(f"Parameter 'sampling.{min(others)}' is for `sample`, which draws new rows.")
        source = storage.open_source(frames, asked.read)
        tables = {name: source.read(name) for name in source.table_names()}
        given = read_given(tables, model.plan, model.vocabulary, model.lookup_tables, asked.read, gaps)
        return sampling.Request(model.plan, model.vocabulary, model.lookup_tables, asked.sampling, asked.seed, given)


class Evaluation:
    """The scores of a synthetic database against a real one. It prints as a short summary."""

    def __init__(self, scores: evaluation.Scores, sources: Sequence[Footprint] = ()) -> None:
        self._scores, self._sources = scores, sources

    @property
    def passed(self) -> bool:
        """The verdict, as `--strict` takes it."""
        return self._scores.passed

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as in the report's JSON file."""
        return json.loads(self._scores.model_dump_json())

    def save(self, file: Location, *, overwrite: bool = False) -> None:
        """Writes the report, one self-contained HTML page. It replaces an earlier report; other files on request."""
        page = Path(file).expanduser()
        if page.suffix.lower() not in PAGE_SUFFIXES:
            raise TablekinError("The report is a web page, so its name must end in .html.")
        keep_off(str(page), (), self._sources)
        if page.is_dir() or (page.exists() and not overwrite and not is_page(page)):
            raise TablekinError(f"{page} exists and is no report. Name another, or replace a file with overwrite=True.")
        with staged(page) as draft:
            draft.write_text(evaluation.render_report(self._scores), encoding="utf-8")

    def __repr__(self) -> str:
        return evaluation.summary(self._scores)


@grouped_unless_logged()
def fit(
    source: Data,
    *,
    schema: SchemaLike = None,
    seed: int | None = None,
    effort: Effort | None = None,
    learn_text: bool | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    params: Params = None,
) -> Model:
    """Learns a database: DataFrames by table name, one DataFrame, a path or a URL.

    `schema` is a YAML file or the same as a mapping; what it leaves out is detected. `params` takes any other
    parameter, as in `{"privacy.min_subjects": 10}`. The defaults are seed 0 and standard effort. With `learn_text`,
    free text is learned and not made up. With `epsilon`, the model is differentially private.
    """
    arguments: dict[str, Any] = {"seed": seed, "training.effort": effort, "ingest.learn_text": learn_text}
    arguments |= {"privacy.epsilon": epsilon, "privacy.delta": delta}
    fitted, _ = tasks.fit(_job("fit", source, schema, params, arguments))
    return Model(fitted)


def load(folder: Location) -> Model:
    """Opens a model that `Model.save` or `tablekin fit` wrote."""
    return Model(model_folder.read_model(Path(folder).expanduser()))


@grouped_unless_logged()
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
    return Evaluation(tasks.evaluate(job, synthetic, holdout).catalog.load("scores"), job.origin.sources)


def _job(
    command: str,
    source: Data,
    schema: SchemaLike,
    params: Params,
    arguments: dict[str, Any],
    earlier: model_folder.Fitted | None = None,
) -> Job:
    if source is None:
        raise TablekinError("Give DataFrames by table name, one DataFrame, a path or a URL, not None.")
    if isinstance(source, str | os.PathLike):
        return Job(_resolve(command, params, arguments | {"source": os.fspath(source)}), schema=schema, earlier=earlier)
    return Job(_resolve(command, params, arguments), frames=source, schema=schema, earlier=earlier)


def _resolve(command: str, params: Params, arguments: dict[str, Any]) -> parameters.Parameters:
    given = {name: value for name, value in arguments.items() if value is not None}
    return parameters.resolve(parameters.SKIPPING, parameters.usable(command, params or {}), given)


def _find_column(name: str, columns: Mapping[str, list[str]]) -> tuple[str, str]:
    known = {f"{table}.{column}": (table, column) for table, names in columns.items() for column in names}
    matches = [name] if name in known else [label for label, (_, column) in known.items() if column == name]
    if len(matches) > 1:
        raise TablekinError(f"Several tables have the column {name!r}. Choose from: {', '.join(map(repr, matches))}.")
    if not matches:
        raise unknown_name("learned column", name, known)
    return known[matches[0]]


def _like(filled: "DataFrame", original: "DataFrame") -> "DataFrame":
    """With the original's kind of text columns. An index that only counts the rows is no column, so it is put back."""
    import pandas as pd

    texts = {name: type for name, type in original.dtypes.items() if isinstance(type, pd.StringDtype)}
    filled = filled.astype(
        {name: type for name, type in texts.items() if name in filled and filled[name].dtype.kind == "O"}
    )
    only_counts = original.index.names == [None] and original.index.dtype.kind in "iu"
    return filled.set_axis(original.index) if only_counts and filled.index.names == [None] else filled
