"""Where a saved model's sample may not go."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tablekin import model_folder, storage
from tablekin.errors import TablekinError
from tablekin.model_folder import Fitted
from tablekin.orchestration.jobs.sources import match_tables
from tablekin.parameters import Parameters
from tablekin.storage.source_guard import keep_apart, replaced_files
from tablekin.storage.urls import local_path


def check_output(model: Fitted, folder: Path, parameters: Parameters) -> None:
    """A model with no footprint of its source must tell it by its looks."""
    output = str(parameters.output)
    keep_apart(output, str(folder), "the model", model_folder.CONTENTS)
    path, origin = local_path(output), model.origin
    if origin.sources or origin.format == "frames" or not parameters.overwrite or not path:
        return
    # The model's own output is younger than the model, and other data has other sizes.
    made, files = (folder / model_folder.MANIFEST).stat().st_mtime_ns, replaced_files(path, origin.tables)
    is_older = any(file.exists() and file.stat().st_mtime_ns <= made for file in files)
    if is_older and _has_the_learned_sizes(path, model, parameters):
        raise TablekinError(
            f"Writing to {path} could replace the source: it is older than the model, and has exactly as many rows as "
            "the model learned. Name another place, or remove it yourself if it is not the source."
        )


def _has_the_learned_sizes(path: Path, model: Fitted, parameters: Parameters) -> bool:
    try:
        with _unlogged():
            source = storage.open_source(path, parameters.read)
            theirs = match_tables(model.origin.tables, source.table_names())
            return all(
                name in theirs and len(source.read(theirs[name])) == model.plan.parts[name].rows
                for name in model.origin.tables
            )
    except TablekinError:
        return False


@contextmanager
def _unlogged() -> Iterator[None]:
    """How the output would be read as a source is of no interest."""
    logger = logging.getLogger("tablekin.storage")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
