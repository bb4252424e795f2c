"""The job of a Kedro session. It goes on from the earlier runs in its workspace, and takes their parameters.

Only a whole run that names its source starts from the defaults, as the command line and the API always do.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tablekin.errors import TablekinError
from tablekin.ingest import demo
from tablekin.orchestration.configuration import CatalogConfig
from tablekin.orchestration.jobs.job import Job
from tablekin.orchestration.jobs.sources import Project, is_at_hand
from tablekin.orchestration.lineage.history import History
from tablekin.orchestration.lineage.inheritance import Given, recorded_parameters
from tablekin.origin import DEMO, Origin
from tablekin.parameters import WITH_REPORT, by_name, resolve

SOURCE = ("source", "entries")
SELECTING = ("ingest.tables", "ingest.exclude")


def session_job(
    asked: Mapping[str, Any], catalog: CatalogConfig, credentials: Mapping, is_whole: bool, pins: Mapping[str, str]
) -> Job:
    """`asked` has the parameters from `conf/` and the command line, with the `workspace`."""
    given, history = by_name(asked), History(Path(asked["workspace"]), catalog)
    given = {name: value for name, value in given.items() if value or name not in SOURCE}
    is_named = any(name in given for name in SOURCE)
    kept = recorded_parameters(history, with_demo=not is_named)
    pinned = max((version for name, version in history.behind(pins.items()) if name == "origin"), default=None)
    recorded = _recorded(history, pinned)
    is_demo = not is_named and not kept.keys() & SOURCE and (not recorded or recorded.location == DEMO)
    if fresh := is_whole and (is_named or is_demo):
        kept, recorded = {}, None
    elif recorded:
        _adapt(given, kept, recorded, history)
    kept = {name: value for name, value in kept.items() if name not in given}
    has_target = is_demo and not (given | kept).keys() & SELECTING
    defaults = WITH_REPORT | ({"evaluation.target": demo.TARGET} if has_target else {})
    try:
        parameters = resolve(asked, kept, defaults=defaults)
    except TablekinError as error:
        resolve(asked)  # which tells of a fault that is not in what was kept
        raise TablekinError(f"{error} Kept from earlier runs: {', '.join(kept)}. Give these anew.") from None
    return Job(parameters, Project(catalog, Given(given, fresh, defaults), credentials, recorded, bool(pinned)))


def _recorded(history: History, version: str | None) -> Origin | None:
    """It has the sources of every ingest, as the networks may be older than the last."""
    origins = {each: history.origin(each) for each in history.versions("origin")}
    chosen = origins.get(version or "") or next(iter(origins.values()), None)
    return chosen and chosen.with_sources(each for origin in origins.values() for each in origin.sources)


def _adapt(given: dict[str, Any], kept: dict[str, Any], recorded: Origin, history: History) -> None:
    """Where the last ingest cannot be repeated from its record alone."""
    made = history.made("origin", history.versions("origin")[0])
    if given.get("source", recorded.location) != recorded.location:
        given.setdefault("update.model", None)  # another source is no part of the last update
    elif not made:
        if not given.keys() & SELECTING and "source" in given and "update.model" not in given:
            kept["ingest.tables"] = list(recorded.tables)
    elif "earlier_model" in made.inputs and "update.model" not in given:
        model = kept.get("update.model")
        if not (model and is_at_hand(model, False) and is_at_hand(kept.get("source"), "source" in given)):
            for name in (*SOURCE, "update.model"):  # the new rows alone would make another model
                kept.pop(name, None)
