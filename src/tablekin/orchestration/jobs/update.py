"""What a job that updates a model adds: its settings, its old rows where the workspace has them, and its datasets."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from kedro.io import AbstractDataset, DataCatalog, DatasetError

from tablekin.columns.codecs import DigitSettings
from tablekin.errors import TablekinError
from tablekin.model_folder import VOCABULARY, Fitted
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.sources import Inlet, match_tables
from tablekin.orchestration.provided import ProvidedDataset, SourceDataset
from tablekin.origin import Footprint
from tablekin.parameters import Parameters
from tablekin.pipelines.naming import EARLIER_PLAN, dataset_of
from tablekin.pipelines.updating.pipeline import EARLIER, REPLAY, REPLAY_SETTINGS
from tablekin.sampling.settings import SamplingSettings
from tablekin.training.networks.seq2seq.settings import Seq2SeqSettings
from tablekin.updating.earlier import Earlier

logger = logging.getLogger(__name__)

OF_THE_NETWORK = {"planning": ("engine", "engines", "digits"), "training": ("width", "history", "seq2seq")}


def inheriting(given: Parameters, model: Fitted) -> Parameters:
    """The parameters with the model's networks, and with its privacy unless another is asked for."""
    parts, configs = model.plan.parts.values(), [network.config for network in model.networks.values()]
    drawn = [part for part in parts if not part.copied]
    for block, names in OF_THE_NETWORK.items():
        for name in set(names) & getattr(given, block).model_fields_set:
            logger.warning("`%s.%s` has no effect on an update, which keeps the model's networks.", block, name)
    planning: dict[str, Any] = {"engine": "rows", "engines": {part.table: part.engine for part in parts}}
    planning["digits"] = next((part.digits for part in drawn if part.engine == "seq2seq"), DigitSettings())
    training = {"seq2seq": next((config.seq2seq for config in configs if config.seq2seq), Seq2SeqSettings())}
    privacy = {"min_subjects": max((part.min_subjects for part in drawn), default=1), "locale": model.plan.locale}
    privacy |= given.privacy.model_dump(exclude_unset=True)
    follows_privacy = given.evaluation.min_subjects == given.privacy.min_subjects
    evaluation = {"min_subjects": privacy["min_subjects"]} if follows_privacy else {}
    changes = {"planning": planning, "training": training, "privacy": privacy, "evaluation": evaluation}
    return given.model_copy(
        update={name: getattr(given, name).model_copy(update=each) for name, each in changes.items()}
    )


class Update:
    def __init__(
        self, model: Fitted, inlet: Inlet, folder: Path | None, footprints: Callable[[], Iterable[Footprint]]
    ) -> None:
        self._model, self._inlet, self._workspace, self._footprints = model, inlet, folder, footprints

    @cached_property
    def earlier(self) -> Earlier:
        schema = self._fitted_from["schema"].load() if self._fitted_from else self._model.plan.database_schema
        sources = self._sources()
        model = replace(self._model, origin=self._model.origin.with_sources(self._footprints()))
        return Earlier(model, schema, bool(self._fitted_from), sources)

    def datasets(self, device: str) -> dict[str, AbstractDataset]:
        datasets: dict[str, AbstractDataset] = {
            EARLIER: ProvidedDataset(self.earlier, {"kedro-viz": {"layer": "source"}}, self._fingerprint()),
            EARLIER_PLAN: ProvidedDataset(self._model.plan),
            REPLAY_SETTINGS: ProvidedDataset(SamplingSettings.model_validate({"device": device})),
        }
        if self._fitted_from:
            typed = {name: self._fitted_from[dataset_of(name, "typed")] for name in self._model.origin.tables}
            datasets[REPLAY] = SourceDataset(
                lambda: {name: dataset.load() for name, dataset in typed.items()},
                lambda: repr([dataset.fingerprint() for dataset in typed.values()]),
            )
        return datasets

    def _sources(self) -> dict[str, str]:
        if self._inlet.is_demo:
            raise TablekinError("An update needs new rows. Name them as `source`.")
        ours, theirs = self._model.origin.tables, self._inlet.origin.tables
        if not (matches := match_tables(ours, theirs)):
            raise TablekinError(f"The new source has none of the model's tables: {', '.join(map(repr, ours))}.")
        if unknown := [name for name in theirs if name not in matches.values()]:
            logger.warning("The model has no table %s, so it is left out. To add it, fit again.", unknown)
        return matches

    @cached_property
    def _fitted_from(self) -> dict[str, AtomicDataset]:
        """The schema and the typed tables, as they were when the workspace made the model's plan; or nothing."""
        if not self._workspace:
            return {}
        config, plan = workspace.catalog_config(self._workspace), self._model.plan
        catalog, wanted = DataCatalog.from_config(config), plan.model_dump_json()
        names = ["schema", *(dataset_of(table, "typed") for table in self._model.origin.tables)]
        for made in _versions(catalog, "plan"):
            pins = {name: [each for each in _versions(catalog, name) if each <= made][:1] for name in names}
            if all(pins.values()) and _plan(catalog, made) == wanted:
                pinned = DataCatalog.from_config(config, load_versions={name: pins[name][0] for name in names})
                return {name: cast(AtomicDataset, pinned[name]) for name in names}
        logger.warning("The workspace does not hold the model's real rows, so rows drawn from the model stand in.")
        return {}

    def _fingerprint(self) -> str:
        model, *rest = self.earlier
        described = model.origin.model_dump(exclude={"location"}), model.plan.model_dump_json(), rest
        digest = hashlib.sha256(repr(described).encode() + VOCABULARY.dump_json(model.vocabulary))
        for network in model.networks.values():
            for _, weights in sorted(network.weights.items()):
                digest.update(weights.tobytes())
        for table in model.lookup_tables.values():
            for batch in table.to_batches():
                digest.update(batch.serialize())
        return digest.hexdigest()


def _versions(catalog: DataCatalog, name: str) -> list[str]:
    """The newest first."""
    return cast(AtomicDataset, catalog[name]).list_versions(full_path=False)


def _plan(catalog: DataCatalog, version: str) -> str | None:
    try:
        return catalog.load("plan", version).model_dump_json()
    except DatasetError:  # as another release wrote it
        return None
