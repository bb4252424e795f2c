"""Turns a declared rule's fault into an error, and a CHECK's into a warning."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tablekin.errors import TablekinError, shortened
from tablekin.expressions.rules.rule import Declaration

logger = logging.getLogger(__name__)


@contextmanager
def reporting(rule: Declaration, fault: str) -> Iterator[None]:
    """Names the rule in any error. Nobody asked for a database's CHECK, so its failure is only a warning."""
    try:
        yield
    except TablekinError as error:
        if not rule.is_check:
            raise TablekinError(f"The rule `{shortened(rule.text)}` of table {rule.table!r} {fault}. {error}") from None
        logger.warning(
            "The CHECK `%s` of table %r %s, so new rows may break it. %s",
            shortened(rule.text),
            rule.table,
            fault,
            error,
        )
