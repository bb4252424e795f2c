"""The `kedro` command in this process, in a copy of the project's configuration."""

import contextlib
import shutil
from pathlib import Path

from click.testing import CliRunner
from kedro.framework.cli.project import project_group
from kedro.framework.project import configure_project

ROOT = Path(__file__).parents[1]


def make_project(folder):
    shutil.copytree(ROOT / "conf", folder / "conf", ignore=shutil.ignore_patterns("local"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / "src").mkdir()
    (folder / "conf" / "local").mkdir()
    return folder


def kedro(project, *arguments, status=0):
    configure_project("tablekin", preserve_logging=True)
    with contextlib.chdir(project):
        result = CliRunner().invoke(project_group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
