"""Kedro's settings for this project."""

import os
import warnings

from tablekin.orchestration.jobs.workspace import BUNDLED_CONF
from tablekin.orchestration.project import ProjectContext, ProjectHooks, ProjectSession, current_context

# Read before Kedro's command-line hooks run. It overrides every other setting, and covers kedro-viz's page too.
os.environ["KEDRO_DISABLE_TELEMETRY"] = "true"
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")  # viz's hooks would write row counts and tracebacks

warnings.filterwarnings("ignore", message=".*register_new_resolver")  # Kedro's call, deprecated in omegaconf 2.4

CONTEXT_CLASS = ProjectContext
SESSION_CLASS = ProjectSession
HOOKS = (ProjectHooks(),)

CONF_SOURCE = str(BUNDLED_CONF) if BUNDLED_CONF.is_dir() else "conf"
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "base" if BUNDLED_CONF.is_dir() else "local",
    "merge_strategy": {"parameters": "soft"},
    "custom_resolvers": {"workspace": lambda *_: current_context().workspace.as_posix()},
}
