"""The `tablekin` command. Each command imports the rest of the package when it runs, so `--help` is instant."""

import functools
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablekin.allocator import tune_allocator
from tablekin.console import FAILED_VERDICT, plain_log, reporting_errors, write_utf8
from tablekin.errors import TablekinError
from tablekin.warning_log import grouped_warnings

if TYPE_CHECKING:
    from tablekin.orchestration.jobs.job import Job
    from tablekin.orchestration.jobs.tasks import Finished


class KedroCommands(click.Group):
    """The commands that Kedro takes from this module in place of its own."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["run"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from tablekin.orchestration.command import run

        return run if cmd_name == "run" else None


cli = KedroCommands("tablekin")

OPTIONS: dict[str, dict[str, Any]] = {
    "schema": {"metavar": "FILE", "help": "Keys, kinds and rules, as YAML. Default: the source's schema.yml."},
    "tables": {"metavar": "A,B", "help": "Use only these tables."},
    "exclude": {"metavar": "A,B", "help": "Leave these tables out."},
    "effort": {"type": click.Choice(["draft", "standard", "best"]), "help": "How long to train. Default: standard."},
    "learn-text": {"is_flag": True, "default": None, "help": "Learn free text. Default: it is made up."},
    "text-model": {"metavar": "NAME", "help": "A pretrained decoder to learn text with. Default: a small new one."},
    "epsilon": {"type": float, "metavar": "E", "help": "Differential privacy for each subject. Default: none."},
    "delta": {"type": float, "metavar": "D", "help": "The chance that the bound of --epsilon fails. Default: 1e-5."},
    "scale": {"type": float, "metavar": "X", "help": "The output's size, as a multiple of the source's."},
    "rows": {"multiple": True, "metavar": "TABLE=N", "help": "One table's number of rows. Repeatable."},
    "where": {
        "multiple": True,
        "metavar": "'TABLE: CONDITION'",
        "help": "An SQL condition for the output. Repeatable.",
    },
    "given": {"multiple": True, "metavar": "TABLE=FILE", "help": "Keep these rows, and draw the rest. Repeatable."},
    "add": {"multiple": True, "metavar": "TABLE=FILE", "help": "Have these rows among the drawn ones. Repeatable."},
    "until": {"metavar": "DATE|today", "help": "Move all dates by whole weeks, so that the latest activity ends then."},
    "engine": {"type": click.Choice(["rows", "seq2seq"]), "help": "The kind of network. Default: rows."},
    "format": {"metavar": "NAME", "help": "The output's format. Default: as DEST suggests, or else the source's."},
    "functions-from": {"metavar": "SOURCE", "help": "The database whose functions and triggers the output gets."},
    "report": {"metavar": "FILE.html", "help": "Also write the full report, and its figures as FILE.json."},
    "strict": {"is_flag": True, "help": "Evaluate in full, and exit with status 1 on any failure."},
    "overwrite": {"is_flag": True, "default": None, "help": "Replace existing output. The source is never replaced."},
    "workspace": {"metavar": "DIR", "help": "Keep every stage's results here, and skip what has not changed."},
    "seed": {"type": int, "metavar": "N", "help": "The same seed gives the same output. Default: 0."},
    "device": {"type": click.Choice(["auto", "cpu", "cuda"]), "help": "Where to compute. Default: auto."},
    "params": {"multiple": True, "metavar": "KEY=VALUE", "help": "Any other parameter, or a YAML file of them."},
}
PARAMETER_OF = {
    "tables": "ingest.tables",
    "exclude": "ingest.exclude",
    "effort": "training.effort",
    "learn_text": "ingest.learn_text",
    "text_model": "training.text_model",
    "engine": "planning.engine",
    "epsilon": "privacy.epsilon",
    "delta": "privacy.delta",
    "scale": "sampling.scale",
    "until": "sampling.until",
    "earlier": "update.model",
    "trials": "tuning.trials",
}
READING = ("schema", "tables", "exclude")
TEXT = ("learn-text", "text-model")
PRIVACY = ("epsilon", "delta")
SIZING = ("scale", "rows", "where", "given", "add", "until", "format", "functions-from")
COMMON = ("overwrite", "seed", "device", "params")

output_option = click.option(
    "--output", "-o", required=True, metavar="DEST", help="A folder, a file, a dump (FILE.sql) or a database URL."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tablekin")
def main() -> None:
    """Learn a relational database, and write a synthetic one with the same schema and statistics.

    A SOURCE is a file, a folder of files, or a database URL.
    """


def command(*options: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command with these shared options, a quiet log, and no traceback for bad input."""

    def register(body: Callable[..., None]) -> click.Command:
        @functools.wraps(body)
        def guarded(**arguments: Any) -> None:
            with reporting_errors(), plain_log(), grouped_warnings() as log:
                click.get_current_context().obj = log
                body(**arguments)

        registered = main.command()(guarded)
        registered.params += [click.Option([f"--{name}"], **OPTIONS[name]) for name in options]
        return registered

    return register


@command(*READING, *TEXT, *PRIVACY, "effort", "engine", *SIZING, "report", "strict", "workspace", *COMMON)
@click.argument("source")
@output_option
def run(strict: bool, **options: Any) -> None:
    """Learn SOURCE and write a synthetic database."""
    job = _job(options, in_full=strict)
    from tablekin.orchestration.jobs import tasks

    _conclude(tasks.run(job), strict)


@command(*READING, "learn-text", "params")
@click.argument("source")
def inspect(**options: Any) -> None:
    """Print the schema of SOURCE as YAML, ready to edit."""
    job = _job(options)
    from tablekin.orchestration.jobs import tasks

    click.echo(tasks.inspect(job))


@command(*READING, *TEXT, *PRIVACY, "effort", "engine", "workspace", *COMMON)
@click.argument("source")
@click.option("--model", required=True, metavar="DIR", help="The folder to save the model in.")
def fit(**options: Any) -> None:
    """Learn SOURCE and save the model."""
    job = _job(options)
    from tablekin.orchestration.jobs import tasks

    click.echo(tasks.fit(job)[1].summary())


@command(*READING, "text-model", "effort", "workspace", *COMMON)
@click.argument("earlier", metavar="MODEL")
@click.argument("source", metavar="NEW_SOURCE")
@click.option("--model", required=True, metavar="DIR", help="The folder to save the new model in.")
def update(**options: Any) -> None:
    """Train MODEL on with the rows of NEW_SOURCE, and save the result as a new model.

    The new rows are mixed with the real old ones if --workspace is where MODEL was made, and otherwise with rows
    drawn from MODEL.
    """
    job = _job(options)
    from tablekin.orchestration.jobs import tasks

    click.echo(tasks.fit(job)[1].summary())


@command(*SIZING, *COMMON)
@click.argument("model")
@output_option
def sample(model: str, **options: Any) -> None:
    """Write a synthetic database from a saved MODEL."""
    job = _job(options)
    from tablekin import model_folder
    from tablekin.orchestration.jobs import saved_model, tasks

    folder = Path(model).expanduser()
    fitted = model_folder.read_model(folder)
    saved_model.check_output(fitted, folder, job.parameters)
    _conclude(tasks.sample(job, fitted))


@command(*READING, "strict", "overwrite", "seed", "params")
@click.argument("source", metavar="REAL")
@click.argument("synthetic")
@click.option("--holdout", metavar="SOURCE", help="Real rows that the generator never saw, for the privacy scores.")
@click.option("--output", "-o", "report", required=True, metavar="FILE.html", help="The report; also FILE.json.")
def evaluate(synthetic: str, strict: bool, **options: Any) -> None:
    """Compare SYNTHETIC, from any tool, with REAL."""
    job = _job(options)
    from tablekin.orchestration.jobs import tasks

    _conclude(tasks.evaluate(job, synthetic), strict)


@command(*READING, "effort", "engine", "workspace", *COMMON)
@click.argument("source")
@click.option("--output", "-o", "file", required=True, metavar="FILE.yml", help="The parameters file to write.")
@click.option("--trials", type=int, metavar="N", help="How many settings to try. Default: 12.")
def tune(file: str, **options: Any) -> None:
    """Search the training settings for SOURCE with Ray Tune."""
    job = _job(options)
    from tablekin.orchestration.jobs.tune import tune

    click.echo(f"\n{tune(job, Path(file).expanduser())}")


@command()
@click.argument("workspace")
@click.option("--keep", type=click.IntRange(1), default=1, metavar="N", help="Versions of each dataset. Default: 1.")
def prune(workspace: str, keep: int) -> None:
    """Remove the old versions in a WORKSPACE that no kept one was made from."""
    from tablekin.orchestration.jobs.workspace import locate, prune

    versions, size = prune(locate(workspace), keep)
    click.echo(f"Removed {versions:,} old version{'' if versions == 1 else 's'}, {size / 2**20:,.1f} MB")


@command("params")
@click.argument("workspace", required=False)
def status(workspace: str | None, params: tuple[str, ...]) -> None:
    """Show which results in a WORKSPACE are stale, and why. Default: the project's."""
    from tablekin import parameters
    from tablekin.orchestration.status import status

    layers = [*map(parameters.parse_assignments, params), {"workspace": workspace} if workspace else {}]
    click.echo("\n".join(status(parameters.nested(*layers))))


def _job(options: dict[str, Any], in_full: bool = False) -> "Job":
    """Flags win over `--params`, and a later `--params` over an earlier one."""
    from tablekin import parameters
    from tablekin.orchestration.jobs.job import Job

    flags = {PARAMETER_OF.get(name, name): value for name, value in options.items() if value is not None}
    name = click.get_current_context().info_name or "run"
    given = [parameters.usable(name, parameters.parse_assignments(text)) for text in flags.pop("params")]
    given.append(parameters.on_device(flags.pop("device", None)))
    flags["sampling.rows"] = dict(map(_row_count, flags.pop("rows", ())))
    for option in ("given", "add"):
        flags[f"sampling.{option}"] = dict(_table_file(option, text) for text in flags.pop(option, ()))
    if conditions := flags.pop("where", ()):
        flags["sampling.where"] = conditions
    implied = parameters.WITH_REPORT if in_full or any("report" in layer for layer in (flags, *given)) else {}
    job = Job(parameters.resolve(parameters.SKIPPING, implied, *given, flags))
    click.get_current_context().obj.workspace = job.workspace
    return job


def _conclude(finished: "Finished", strict: bool = False) -> None:
    click.echo(f"\n{finished.summary()}")
    job, pipeline, catalog = finished
    if job.withholds(pipeline, catalog) or (strict and not job.scores(pipeline, catalog).passed):
        sys.exit(FAILED_VERDICT)


def _row_count(text: str) -> tuple[str, int]:
    table, _, count = text.rpartition("=")
    if not table or not count.strip().isdecimal():
        raise TablekinError(f"--rows takes a table and a whole number, as in people=500, not {text!r}.")
    return table, int(count)


def _table_file(option: str, text: str) -> tuple[str, str]:
    table, _, file = text.partition("=")
    if not table or not file:
        raise TablekinError(f"--{option} takes a table and a file, as in people=mine.csv.")
    return table, file


def start() -> None:
    """The console script: `main`, with the settings that only the owner of a process may make."""
    import rich

    write_utf8()
    rich.reconfigure(stderr=True)  # progress bars stay out of piped output
    gc.set_threshold(100_000)  # importing torch makes a million objects, and none of them is garbage
    tune_allocator()
    try:
        main(prog_name="tablekin", windows_expand_args=False)  # a URL or a condition may hold *, ? or %
    finally:
        gc.freeze()  # nor need they be traced at exit
