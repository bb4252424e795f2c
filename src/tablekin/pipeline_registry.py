"""The project's pipelines, for the tables of the source that the parameters name."""

from kedro.pipeline import Pipeline

from tablekin.orchestration.project import current_job


def register_pipelines() -> dict[str, Pipeline]:
    stages = current_job().pipelines
    return {"__default__": Pipeline(stages.values()), **stages}
