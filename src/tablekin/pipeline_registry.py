"""The project's pipelines: the six stages for the tables of the source, and those of the user's own."""

import importlib
import pkgutil

from kedro.pipeline import Pipeline

from tablekin import pipelines
from tablekin.orchestration.project import current_context


def register_pipelines() -> dict[str, Pipeline]:
    found = current_context().job.pipelines | _own_pipelines()
    return {"__default__": Pipeline(found.values()), **found}


def _own_pipelines() -> dict[str, Pipeline]:
    """Those that `kedro pipeline create` made. Kedro's `find_pipelines` would also call the stages, with no tables."""
    names = [each.name for each in pkgutil.iter_modules(pipelines.__path__) if each.ispkg]
    own = [name for name in names if name not in (*pipelines.STAGES, "updating")]
    return {name: importlib.import_module(f"{pipelines.__name__}.{name}").create_pipeline() for name in own}
