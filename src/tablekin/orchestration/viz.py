"""What kedro-viz is given: a catalog that previews no real row, the datasets' sizes and the last run's status.

Its own hooks follow only Kedro's `SequentialRunner` and pandas, and would write tracebacks, which may quote a value.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kedro.framework.context.catalog_mixins import CatalogCommandsMixin
from kedro.io import AbstractDataset, DataCatalog

from tablekin.atomic_write import staged
from tablekin.errors import TablekinError
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.jobs.job import Job
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.orchestration.previews import SyntheticDataset
from tablekin.pipelines.naming import dataset_of

FOLDER, SIZES, EVENTS = ".viz", "stats.json", "kedro_pipeline_events.json"


class Catalog(DataCatalog, CatalogCommandsMixin):
    """The catalog outside a run. An entry of the user's is previewed only if it asks for it, and is no source."""

    job: Job | None = None

    def get(self, key: str, *args: Any, **kwargs: Any) -> AbstractDataset | None:
        dataset: Any = super().get(key, *args, **kwargs)
        is_source = bool(self.job and key in self.job.parameters.entries.values())
        if hasattr(dataset, "preview") and (is_source or not isinstance(dataset, AtomicDataset)):
            metadata = getattr(dataset, "metadata", None) or {}
            options = metadata.get("kedro-viz") or {}
            dataset.metadata = metadata | {
                "kedro-viz": options | {"preview": not is_source and options.get("preview", False)}
            }
        elif isinstance(dataset, SyntheticDataset) and self.job:
            dataset.is_made_up = partial(self._is_made_up, key)
        return dataset

    def _is_made_up(self, name: str, version: str) -> bool:
        """A copied table's rows are real, and given rows may be. Without a record, neither can be ruled out."""
        history = self.job.history() if self.job else None
        if not history or not (made := history.made(name, version)):
            return False
        plan = self.load("plan", made.inputs["plan"].version)
        sampled = next(each for each in made.inputs if each.endswith("__sampled"))
        sample = history.made(sampled, str(made.inputs[sampled].version))
        is_copied = any(part.copied for part in plan.parts.values() if dataset_of(part.table, "synthetic") == name)
        return bool(
            sample and not any(map(sample.parameters.get, ("sampling.given", "sampling.add"))) and not is_copied
        )


@contextmanager
def publishing(project: Path, tracker: Tracker) -> Iterator[None]:
    """Writes kedro-viz's two files when the run ends, however that is."""
    if not find_spec("kedro_viz") or not (project / "pyproject.toml").exists():
        yield
        return
    events = [{"event": "before_pipeline_run", "timestamp": _now()}]
    try:
        yield
        events.append({"event": "after_pipeline_run", "timestamp": _now()})
    except BaseException as error:
        told = str(error) if isinstance(error, TablekinError) else type(error).__name__
        for node in tracker.started.keys() - tracker.seconds.keys():
            events.append({"event": "on_node_error", "node_id": _id(str(tracker.graph.nodes[node])), "error": told})
        events.append({"event": "on_pipeline_error", "timestamp": _now(), "error": told})
        raise
    finally:
        with suppress(OSError):  # the project's folder may be read-only
            sizes = _sizes(project / FOLDER / SIZES, tracker)
            for name, document in (SIZES, sizes), (EVENTS, [*events, *_finished(tracker, sizes)]):
                with staged(project / FOLDER / name) as draft:
                    draft.write_text(json.dumps(document), encoding="utf-8")


def _finished(tracker: Tracker, sizes: dict[str, dict]) -> Iterator[dict[str, Any]]:
    datasets: set[str] = set()
    for name, seconds in tracker.seconds.items():
        node = tracker.graph.nodes[name]
        datasets.update(each.partition("@")[0] for each in (*node.inputs, *node.outputs))
        yield {"event": "after_node_run", "node_id": _id(str(node)), "duration": seconds, "status": "success"}
    for name in sorted(datasets):
        size = sizes.get(name, {}).get("file_size", 0)
        yield {"event": "after_dataset_saved", "node_id": _id(name), "dataset": name, "size": size}


def _sizes(file: Path, tracker: Tracker) -> dict[str, dict]:
    """Only versions that the file does not know yet are measured. A view has the sum of its datasets."""
    known: dict[str, dict] = {}
    with suppress(OSError, ValueError):
        known = json.loads(file.read_bytes())
    sizes = {}
    for name in filter(tracker.is_stored, tracker.graph.producer):
        if versions := tracker.history.versions(name):
            if known.get(name, {}).get("version") == versions[0]:
                sizes[name] = known[name]
            elif isinstance(dataset := tracker.catalog[name], AtomicDataset):
                sizes[name] = dataset.measure(tracker.history.path(name, versions[0])) | {"version": versions[0]}
    for name, members in tracker.graph.views.items():
        if not isinstance(members, str) and (parts := [sizes[each] for each in members.values() if each in sizes]):
            keys = parts[0].keys() - {"version"}
            sizes[name.partition("@")[0]] = {key: sum(part.get(key, 0) for part in parts) for key in keys}
    return sizes


def _id(text: str) -> str:
    """As kedro-viz names a box."""
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]


def _now() -> str:
    return datetime.now(UTC).isoformat()
