"""Which columns are learned as language: those that are declared so, and on request all that hold free text."""

import logging

from tablekin.errors import TablekinError
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind

logger = logging.getLogger(__name__)

# Two words, or some characters of a script that has no spaces.
WORDS = r"(?s).*(\pL[\pP\pS]*\s+[\pP\pS]*\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}).*"


def is_prose(column: SourceColumn) -> bool:
    return column.form == "text" and not column.notation and column.share(WORDS) > 0.5


def find_languages(state: DetectionState, learn_text: bool) -> None:
    """A schema file that names `language` columns has chosen them, so its `text` columns stay."""
    has_chosen = state.from_file.has_language
    for table, schema in state.tables.items():
        for column in state.pick(table, schema.columns):
            if state.kind(column) == Kind.LANGUAGE and (column.form not in ("text", "empty") or column.notation):
                raise TablekinError(
                    f"Table {table!r}, column {column.header!r} is declared language but holds no plain text. "
                    "Declare another kind."
                )
            is_free = state.kind(column) == Kind.TEXT and column.header not in {*state.linked(table), *schema.generate}
            is_open = not (has_chosen and state.declared_kind(column))
            if learn_text and schema.synthesize and is_free and is_open and is_prose(column):
                if state.declared_kind(column):
                    logger.warning(
                        "Column %r of table %r is declared text, and is learned because of --learn-text. To choose the "
                        "columns, declare them as language.",
                        *(column.header, table),
                    )
                state.set_kind(column, Kind.LANGUAGE, "free text, which is to be learned")
        if learn_text:
            state.update(table, learn_text=True)
