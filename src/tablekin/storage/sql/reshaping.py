"""A source's definition, for a table that has since lost columns or gained some."""

import re
from collections.abc import Sequence

from tablekin.storage.sql.definition import Column, Definition


def narrowed(source: Definition, names: Sequence[str]) -> Definition:
    """With these columns only, and without the keys, CHECKs, formulas and indexes that need another."""
    if not (gone := set(source.column_names) - set(names)):
        return source
    word = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, gone))})(?!\w)", re.IGNORECASE)

    def stays(columns: Sequence[str], sql: str | None = None) -> bool:
        return gone.isdisjoint(columns) and not word.search(re.sub(r"'[^']*'", "", sql or ""))

    ordinary = {"computed": False, "clause": "", "formula": None}
    columns = [c if stays((), c.formula) else c.model_copy(update=ordinary) for c in source.columns if stays([c.name])]
    return rewritten(
        source,
        columns,
        primary_key=source.primary_key if source.primary_key and stays(source.primary_key.columns) else None,
        unique=tuple(key for key in source.unique if stays(key.columns)),
        links=tuple(link for link in source.links if stays(link.columns)),
        checks=tuple(check for check in source.checks if stays((), check.condition)),
        indexes=tuple(i for i in source.indexes if stays(i.columns, None if i.columns else i.statement)),
    )


def rewritten(source: Definition, columns: Sequence[Column], **changes: object) -> Definition:
    """Its statement no longer fits. Without that, a computed column whose formula only it held is an ordinary one."""
    columns = tuple(each.model_copy(update={"computed": each.computed and bool(each.clause)}) for each in columns)
    return source.model_copy(update={**changes, "statement": None, "columns": columns})
