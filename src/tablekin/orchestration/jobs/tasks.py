"""What the command line and the Python API ask of a job: each is a choice of pipelines and of what they are given."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin import ingest
from tablekin.errors import TablekinError
from tablekin.model_folder import Fitted
from tablekin.orchestration.jobs import summary
from tablekin.orchestration.jobs.job import MODEL, Job
from tablekin.pipelines.naming import each, whole
from tablekin.storage import value_formats

FITTING = ("ingest", "ordering", "tokenization", "training")


class Finished(NamedTuple):
    """A job that has run, with its results in `catalog`."""

    job: Job
    pipeline: Pipeline
    catalog: DataCatalog

    def per_table(self, kind: str) -> dict[str, Any]:
        return {table: self.catalog.load(name) for table, name in each(self.job.origin.tables, kind).items()}

    def summary(self) -> str:
        return summary.summarize(*self)


def run(job: Job) -> Finished:
    """Every stage, but the report only where one is asked for."""
    asked = job.parameters
    compares = asked.evaluation.full or asked.evaluation.target or asked.report
    return _run(job, job.pipelines, without=["render_report"] * (not asked.report) + ["compare"] * (not compares))


def read(job: Job) -> Finished:
    return _run(job, ["ingest"])


def inspect(job: Job) -> str:
    """The schema as YAML. The rules in it are found by planning."""
    if job.parameters.privacy.epsilon:
        raise TablekinError(
            "`inspect` prints what it finds in the real rows, with no guarantee. Leave out the epsilon."
        )
    load = _run(job, ["ingest", "ordering"], keep=["schema", "plan"]).catalog.load
    plan = load("plan")
    return ingest.schema_yaml(load("schema"), load("profile"), plan.discovered_rules, plan.rewrites.leaves)


def encode(job: Job) -> Finished:
    """Every stage before training."""
    return _run(job, FITTING[:-1], keep=[whole("layout"), whole("examples")])


def fit(job: Job) -> tuple[Fitted, Finished]:
    finished = _run(job, FITTING, keep=MODEL)
    return job.fitted(finished.catalog), finished


def sample(job: Job, model: Fitted) -> Finished:
    job.origin = model.origin
    inputs = {name: getattr(model, name) for name in MODEL}
    return _run(job, ["sampling"], inputs=inputs, without=["export"] * (not job.parameters.output))


def evaluate(job: Job, synthetic: Any, holdout: Any = None) -> Finished:
    """Scores any tool's output. Nothing is known of the rows that it was not trained on, save for `holdout`."""
    ingested = read(job)
    real, schema = ingested.per_table("typed"), ingested.catalog.load("schema")
    raw, reading = job.sources.read_other(synthetic, "synthetic"), job.parameters.read
    typed = {name: value_formats.parse_like(name, table, real[name].schema, reading) for name, table in raw.items()}
    inputs: dict[str, Any] = {"origin": job.origin, "schema": schema, whole("typed"): real, "synthetic": typed}
    inputs |= {"plan": None, "held_out": {}, "metrics": {}, "networks": {}}
    inputs |= {whole(kind): {} for kind in ("layout", "arranged", "examples", "sampled")}
    if holdout is not None:
        inputs["holdout"] = job.sources.read_other(holdout, "holdout")
    return _run(job, ["evaluation"], inputs=inputs, without=["render_report"] * (not job.parameters.report))


def _run(
    job: Job,
    stages: Iterable[str],
    *,
    inputs: dict[str, Any] | None = None,
    keep: Iterable[str] = (),
    without: Collection[str] = (),
) -> Finished:
    """`without` names the functions of nodes to leave out."""
    nodes = (node for stage in stages for node in job.pipelines[stage].nodes)
    pipeline = Pipeline(node for node in nodes if node.func.__name__ not in without)
    return Finished(job, pipeline, job.run(pipeline, inputs=inputs, keep=[*keep, *summary.NEEDED]))
