"""`python -m tablekin`: a command of `tablekin` if one is named, and otherwise `kedro run`, as in any Kedro package."""

import sys
from collections.abc import Sequence
from typing import Any

from tablekin import cli


def main(args: Sequence[str] | None = None, **options: Any) -> Any:
    """Runs the pipelines with the options of `kedro run`. Called with `args`, it returns the run's outputs."""
    from kedro.framework.project import configure_project

    configure_project("tablekin")
    from tablekin.orchestration.command import run

    return run(args, **{"standalone_mode": args is None and not hasattr(sys, "ps1")} | options)


if __name__ == "__main__":
    first = sys.argv[1] if sys.argv[1:] else "--"
    if first.startswith("-") and first not in ("-h", "--help", "--version"):
        main()
    else:
        cli.start()
