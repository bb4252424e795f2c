"""Kedro's `run` command, with `--params` read as the `tablekin` command reads it.

Kedro's own reading takes a path such as `2024.10` for a number, and splits a list or a password at each comma.
"""

import copy
from typing import Any

import click
from kedro.framework.cli.project import run as kedros

from tablekin import parameters
from tablekin.console import reporting_errors

HELP = "KEY=VALUE pairs between commas, or a YAML file of parameters."


def _read(context: click.Context, option: click.Parameter, given: str | dict) -> dict[str, Any]:
    with reporting_errors():
        return parameters.nested(
            given if isinstance(given, dict) else parameters.parse_assignments(given) if given else {}
        )


run = copy.copy(kedros)
run.params = [option for option in kedros.params if option.name != "params"]
run.params.append(click.Option(["--params"], type=click.UNPROCESSED, default="", help=HELP, callback=_read))
