"""Runs a command of tablekin or Kedro again and again, with a SIGKILL before each kind of write, until it succeeds.

Every file takes its place by a rename, and what is outdated goes by `rmtree`. Prints the kinds. It forks, which
spares each attempt the imports.
"""

import os
import re
import signal
import sys
import tempfile

import datasets  # noqa: F401
import sklearn.ensemble  # noqa: F401
import torch  # noqa: F401

import tablekin.orchestration.jobs.tasks  # noqa: F401
from tablekin.cli import main

ALIKE = r"\d{4}-[^/]*Z|customers|regions|[oO]rder.[lL]ines(_[0-9a-f]{6})?|\d+"


def attempt(arguments, record):
    record.seek(0)
    seen = record.read().splitlines()

    def strike(event, details):
        if event in ("os.rename", "shutil.rmtree"):
            path = os.path.relpath(details[event == "os.rename"])
            kind = f"{event} {'digest' if path.endswith('.sha256') else re.sub(ALIKE, '*', path)}"
            if kind not in seen and "draft-" not in path and not path.startswith(".."):
                print(kind, file=record, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(strike)
    if arguments[0] == "kedro":
        from kedro.framework.cli import main as kedro

        sys.argv = arguments
        kedro()
    main(arguments)


with tempfile.TemporaryFile("a+") as record:
    status = -signal.SIGKILL
    while status == -signal.SIGKILL:
        if not (child := os.fork()):
            attempt(sys.argv[1:], record)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    record.seek(0)
    print(record.read())
sys.exit(status)
