"""What the scores ask of the schema."""

from tablekin.schema import ForeignKey, TableSchema


def learned_columns(table: TableSchema) -> list[str]:
    return [column for column, kind in table.columns.items() if kind.is_learned]


def private_columns(table: TableSchema) -> list[str]:
    """Those by which a row may be a copy. A catalogue's keys are kept on purpose, as many subjects refer to them."""
    return [column for column in learned_columns(table) if column not in table.keep_common]


def is_sequence(table: TableSchema) -> bool:
    return bool(table.entity or (table.sort_by and table.foreign_keys))


def link_label(end: str, key: ForeignKey, child: TableSchema) -> str:
    """The name of a link's far end, with the columns that tell the key from others to the same parent."""
    rivals = [set(other.columns) for other in child.foreign_keys if other.parent == key.parent and other != key]
    own = [column for column in key.columns if not all(column in rival for rival in rivals)] or key.columns
    return f"{end} ({', '.join(own)})" if rivals else end
