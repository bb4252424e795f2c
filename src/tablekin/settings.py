"""Kedro's settings for this project."""

import os

from tablekin.orchestration.configuration import ConfigLoader
from tablekin.orchestration.hooks import ProjectHooks
from tablekin.orchestration.project import ProjectContext, ProjectSession

# Read before Kedro's command-line hooks run. It overrides every other setting, and covers kedro-viz's page too.
os.environ["KEDRO_DISABLE_TELEMETRY"] = "true"
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")  # `orchestration/viz.py` does the work of viz's hooks

CONTEXT_CLASS = ProjectContext
SESSION_CLASS = ProjectSession
HOOKS = (ProjectHooks(),)

CONFIG_LOADER_CLASS = ConfigLoader
CONFIG_LOADER_ARGS = {"merge_strategy": {"parameters": "soft"}}  # so that a local key keeps the rest of its block
