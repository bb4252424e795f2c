"""What a job that updates a model adds: its settings, its old rows where the workspace has them, and its datasets."""

import hashlib
import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tablekin.columns.codecs import DigitSettings
from tablekin.errors import TablekinError
from tablekin.model_folder import VOCABULARY, Fitted
from tablekin.orchestration.jobs.sources import Sources, match_tables
from tablekin.orchestration.lineage.fingerprints import digest
from tablekin.orchestration.lineage.history import History
from tablekin.orchestration.provided import SourceDataset, State, ValueDataset
from tablekin.parameters import Parameters
from tablekin.pipelines.naming import each
from tablekin.planning import Plan
from tablekin.schema import Schema
from tablekin.tables import chunks
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings
from tablekin.updating.earlier import Earlier

logger = logging.getLogger(__name__)

OF_THE_NETWORK = ("planning.engine", "planning.digits", "training.width", "training.history", "training.seq2seq")


def warn_of_unused(given: Collection[str]) -> None:
    for name in given:
        if name.startswith(OF_THE_NETWORK):
            logger.warning("`%s` has no effect on an update, which keeps the model's networks.", name)


def with_models_settings(given: Parameters, model: Fitted | None) -> Parameters:
    """The parameters of an update have the model's networks, and its privacy unless another is asked for."""
    if not model:
        return given
    parts, configs = model.plan.parts.values(), [network.config for network in model.networks.values()]
    drawn = [part for part in parts if not part.copied]
    planning: dict[str, Any] = {"engine": "rows", "engines": {part.source_table: part.engine for part in parts}}
    planning["digits"] = next((part.digits for part in drawn if part.engine == "seq2seq"), DigitSettings())
    training = {"seq2seq": next((config.seq2seq for config in configs if config.seq2seq), Seq2SeqSettings())}
    privacy = {"min_subjects": max((part.min_subjects for part in drawn), default=1), "locale": model.plan.locale}
    privacy |= given.privacy.model_dump(exclude_unset=True)
    changes = {"planning": planning, "training": training, "privacy": privacy}
    return given.model_copy(
        update={name: getattr(given, name).model_copy(update=each) for name, each in changes.items()}
    )


class Update:
    """The old model of an update, and the old rows that are replayed beside the new ones."""

    def __init__(self, model: Fitted, sources: Sources, history: History | None) -> None:
        self._model, self._new, self._history = model, sources, history

    @cached_property
    def earlier(self) -> Earlier:
        schema = self._model.plan.source_schema
        if self._fitted_from:
            schema = Schema.model_validate_json(self._path("schema").read_bytes())
        return Earlier(self._model, schema, bool(self._fitted_from), self._sources())

    def datasets(self) -> dict[str, SourceDataset]:
        datasets: dict[str, SourceDataset] = {"earlier_model": ValueDataset(lambda: self.earlier, self._state)}
        if self._fitted_from:
            typed = each(self._model.origin.tables, "typed")
            datasets["replay"] = SourceDataset(
                lambda: {table: chunks.read(self._path(name)) for table, name in typed.items()},
                lambda: State(digest([state.digest for state in self._fitted_from.values()])),
            )
        return datasets

    def _path(self, name: str) -> Path:
        assert self._history
        return self._history.path(name, str(self._fitted_from[name].version))

    def _sources(self) -> dict[str, str]:
        if self._new.is_demo:
            raise TablekinError("An update needs new rows. Name them as `source`.")
        ours, theirs = self._model.origin.tables, self._new.origin.tables
        if not (matches := match_tables(ours, theirs)):
            raise TablekinError(f"The new source has none of the model's tables: {', '.join(map(repr, ours))}.")
        if unknown := [name for name in theirs if name not in matches.values()]:
            logger.warning("The model has no table %s, so it is left out. To add it, fit again.", unknown)
        return matches

    @cached_property
    def _fitted_from(self) -> dict[str, State]:
        """The versions of the schema and the typed tables from which the workspace made the model's plan; or none."""
        if not (history := self._history):
            return {}
        names = ["schema", *each(self._model.origin.tables, "typed").values()]
        for version in history.versions("plan"):
            inputs = made.inputs if (made := history.made("plan", version)) else history.as_of(names, version)
            there = {
                name: inputs[name]
                for name in names
                if name in inputs and inputs[name].version in history.versions(name)
            }
            if len(there) == len(names) and _plan(history.path("plan", version)) == self._model.plan.model_dump_json():
                return there
        logger.warning("The workspace does not hold the model's real rows, so rows drawn from the model stand in.")
        return {}

    def _state(self) -> State:
        model = self._model
        hashed = hashlib.sha256(model.plan.model_dump_json().encode() + VOCABULARY.dump_json(model.vocabulary))
        for network in filter(None, [*model.networks.values(), model.language]):
            for _, weights in sorted(network.weights.items()):
                hashed.update(weights.tobytes())
        for table in model.lookup_tables.values():
            for batch in table.to_batches():
                hashed.update(batch.serialize())
        return State(digest(hashed.hexdigest(), model.origin.model_dump(exclude={"location"})))


def _plan(file: Path) -> str | None:
    try:
        return Plan.model_validate_json(file.read_bytes()).model_dump_json()
    except ValidationError:  # as another release wrote it
        return None
