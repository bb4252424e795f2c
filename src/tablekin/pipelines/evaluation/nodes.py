import pyarrow as pa

from tablekin import evaluation, spelling
from tablekin.errors import TablekinError
from tablekin.evaluation import Scores
from tablekin.keys import Database
from tablekin.parameters import EvaluationSettings, ReadSettings
from tablekin.pipelines.naming import by_table
from tablekin.schema import Schema


def check_target(schema: Schema, settings: EvaluationSettings) -> None:
    """Refuses a misspelt target. It needs the schema alone, so it runs before training."""
    evaluation.check_target(settings, schema)


def score(
    schema: Schema,
    holdout: Database,
    held_out: Database,
    settings: EvaluationSettings,
    reading: ReadSettings,
    seed: int,
    names: list[str],
    *per_table: pa.Table,
) -> Scores:
    """Compares the synthetic tables with the real ones, and with real rows that training never saw."""
    real, synthetic = by_table(names, *per_table)
    masks = {name: table["held_out"].to_numpy() for name, table in held_out.items()}
    unseen = typed_like(holdout, real, schema, reading) if holdout else None
    return evaluation.score(real, synthetic, schema, settings, seed, unseen, masks or None)


def typed_like(raw: Database, real: Database, schema: Schema, reading: ReadSettings) -> Database:
    """Another database's tables, read as the kinds that the real ones have."""
    typed = {}
    for name in real:
        if name not in raw:
            raise TablekinError(f"The data to compare has no table {name!r}. Add it, or leave it out with --exclude.")
        kinds = {
            column: kind for column, kind in schema.tables[name].columns.items() if column in raw[name].column_names
        }
        typed[name] = spelling.parse(name, raw[name], kinds, reading)
    return typed


def render_report(scores: Scores) -> str:
    """The scores as one self-contained page."""
    return evaluation.render_report(scores)
