"""Which subject each row is about. It takes one join for each foreign key on the way there."""

import numpy as np

from tablekin.errors import TablekinError
from tablekin.ingest.integrity.orphans import OrphanRows
from tablekin.schema import ForeignKey, Schema, TableSchema
from tablekin.tables import chunks
from tablekin.tables.keys import Database, first_rows, follow, parent_rows, positions


def subject_rows(schema: Schema, tables: Database, name: str) -> np.ndarray:
    """Each row's subject as an integer; equal integers are one individual, in every table with that subject.

    They are positions in the subject table. A row that no link leads up from is a subject of its own, with a
    number beyond those positions, which its children share. So do the rows that have lost the same parent.
    """
    subject = schema.tables[name].subject or name
    path = subject_path(schema, name)
    rows = _own_subjects(schema, tables, subject)
    children = [name, *(key.parent for key in path)]
    for child, key in reversed(list(zip(children, path, strict=False))):
        rows = follow(parent_rows(tables[child], tables[key.parent], key), rows)
        if rows.min(initial=0) < 0:
            beyond = len(tables[subject]) + sum(len(table) for other, table in tables.items() if other < child)
            own = _own_subjects(schema, tables, child)
            lost = OrphanRows.find(tables[child], tables[key.parent], key)
            own[lost.rows[lost.dangling]] = own[lost.rows[lost.groups[lost.dangling]]]
            for span in chunks.spans(len(rows)):
                rows[span] = np.where(rows[span] < 0, beyond + own[span], rows[span])
    chunks.release()
    return rows


def subject_path(schema: Schema, name: str) -> tuple[ForeignKey, ...]:
    """The foreign keys that lead from a table to its subject."""
    subject = schema.tables[name].subject or name

    def is_about_subject(_: str, key: ForeignKey) -> bool:
        return subject in (key.parent, schema.tables[key.parent].subject)

    for paths in (schema.ancestors(name, is_about_subject), schema.ancestors(name)):
        if subject in paths:
            return paths[subject]
    raise TablekinError(
        f"Table {name!r} has the subject {subject!r}, but no foreign keys lead there. "
        "Declare the missing key, or name the table itself or one that it refers to."
    )


def subject_entity(table: TableSchema) -> tuple[str, ...]:
    """The entity, if it identifies someone. One of plain labels, such as teams or departments, does not."""
    own = [column for column in table.entity if column not in table.foreign_key_columns] or table.entity
    return table.entity if any(column in table.columns and table.columns[column].identifies for column in own) else ()


def _own_subjects(schema: Schema, tables: Database, name: str) -> np.ndarray:
    """The position of the first row of each row's entity, or its own."""
    if not (entity := subject_entity(schema.tables[name])):
        return chunks.gather(positions, len(tables[name]))
    firsts = first_rows([tables[name][column] for column in entity])
    return chunks.gather(lambda span: np.where(firsts[span] < 0, positions(span), firsts[span]), len(firsts))
