"""Warnings from another process. They come back with the result, or with the error, and are logged here."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import rich

from tablekin.gravity import cause_of, gravity_of

logger = logging.getLogger("tablekin")

ON_AN_ERROR = "tablekin_warnings"

Warnings = list[dict[str, Any]]


class Reply(NamedTuple):
    """A function's result, with the warnings that it gave."""

    result: Any
    warnings: Warnings


class Relayed:
    """A function to call in another process, which then logs at this one's level."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._level = function, logger.getEffectiveLevel()

    def __call__(self, *arguments: Any) -> Reply:
        rich.reconfigure(force_terminal=False)  # the bars of several processes would overwrite each other
        logger.setLevel(self._level)
        logger.propagate = False
        logger.addHandler(sorter := _Sorter())
        try:
            return Reply(self._function(*arguments), sorter.warnings)
        except Exception as error:
            setattr(error, ON_AN_ERROR, sorter.warnings)
            raise
        finally:
            logger.removeHandler(sorter)


def received(fetch: Callable[[], Reply]) -> Any:
    """The result of a `Relayed` function."""
    try:
        result, warnings = fetch()
    except Exception as error:
        _log(vars(error).pop(ON_AN_ERROR, []))
        raise
    _log(warnings)
    return result


def _log(warnings: Warnings) -> None:
    for fields in warnings:
        logging.getLogger(fields["name"]).handle(logging.makeLogRecord(fields))


class _Sorter(logging.StreamHandler):
    """Prints progress, and keeps warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: Warnings = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            super().emit(record)
            return
        plain = {name: getattr(record, name) for name in ("name", "levelno", "levelname", "pathname", "lineno")}
        self.warnings.append(
            plain | {"msg": record.getMessage(), "cause": cause_of(record), "gravity": gravity_of(record)}
        )
