"""Everything that runs the pipelines: the job, the catalog's datasets, the runner and the Kedro project's classes."""

import importlib
import os
import sys
from pathlib import Path


def _import_kedro_quietly() -> None:
    """Kedro's first import replaces the process's log handlers and exception hook, unless it is configured."""
    variable = "KEDRO_LOGGING_CONFIG"
    if "kedro.framework.project" in sys.modules or variable in os.environ:
        return
    os.environ[variable] = str(Path(__file__).with_name("quiet_logging.yml"))
    try:
        importlib.import_module("kedro.framework.project")
    finally:
        del os.environ[variable]


_import_kedro_quietly()
