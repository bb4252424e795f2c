"""The `kedro` command in this process, in a copy of the project's configuration."""

import contextlib
import shutil
from pathlib import Path

from click.testing import CliRunner
from kedro.framework.project import configure_project

from tablekin.cli import cli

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
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result
