"""Which column the utility score predicts."""

from tablekin.errors import TablekinError, unknown_name
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.kinds import Kind
from tablekin.schema import Schema


def check_target(settings: EvaluationSettings, schema: Schema) -> tuple[str, str] | None:
    """The target's table and column. A column's name alone will do where only one table has it."""
    if (target := settings.target) is None:
        return None
    columns = {f"{name}.{column}": (name, column) for name, table in schema.tables.items() for column in table.columns}
    matches = [target] if target in columns else [label for label, (_, column) in columns.items() if column == target]
    if not matches:
        raise unknown_name("target", target, columns)
    if len(matches) > 1:
        raise TablekinError(f"Several tables have the target {target!r}. Choose from: {', '.join(map(repr, matches))}.")
    name, column = columns[matches[0]]
    if not (kind := schema.tables[name].columns[column]).is_learned:
        raise TablekinError(
            f"Column {column!r} of table {name!r} is of kind {kind}, which cannot be predicted. "
            f"Choose a target of one of these kinds: {', '.join(each for each in Kind if each.is_learned)}."
        )
    return name, column
