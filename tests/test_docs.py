"""Every example in the user docs runs, on small made-up data.

Only the servers, the length of training and the size of the demo are changed.
An example that names a new file or variable needs it in `manual/reader.py`, and a new table in `manual/data.py`.
A block in the language `text` is no example.
"""

import functools
import re

import pytest
from kedro_command import make_project
from manual import data
from manual.examples import PAGES, examples
from manual.reader import BRIEFLY, DEMO, Reader
from storage.conftest import mysql_server, new_database, postgresql_server  # noqa: F401

import tablekin
from tablekin.orchestration.execution import cluster
from tablekin.parameters import RunnerSettings

CANNOT_RUN = {
    r"-m venv |/activate$|pip install ": "It installs, from a package index",
    r"^make ": "It installs, and runs these tests",
    r"python benchmarks/": "It takes hours, on databases that the repository lacks",
    r"runner\.address=HEAD": "It needs a cluster of several machines with a shared folder",
}
# They repeat what the tests of the command line, Kedro, the cluster and updates try.
SLOW_PAGES = ("usage.md", "pipelines.md", "cluster.md", "updates.md")


def to_run(page):
    """The demo takes longest, so only the first page that has it runs it."""
    earlier = {example.text for other in PAGES[: PAGES.index(page)] for example in examples(other)}
    left_out = [*CANNOT_RUN, *([f"^{DEMO}$"] if DEMO in earlier else [])]
    return [example for example in examples(page) if not re.search("|".join(left_out), example.text)]


@pytest.fixture(scope="module")
def model_of(tmp_path_factory):
    @functools.cache
    def fitted(names):
        tablekin.fit(data.tables(names), params=BRIEFLY).save(folder := tmp_path_factory.mktemp("model"))
        return folder

    return fitted


@pytest.fixture(scope="module")
def private_cluster():
    """One serves every example, as each new one would start new workers."""
    pytest.importorskip("ray")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        with cluster.connected(RunnerSettings(workers=1)):
            yield


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES)) for page in filter(to_run, PAGES)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, request, tablekin_command, model_of, subtests, monkeypatch, tmp_path):
    monkeypatch.chdir(make_project(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    reader = Reader(to_run(page), tablekin_command, request.getfixturevalue("new_database"), model_of, monkeypatch)
    for example in to_run(page):
        with subtests.test(f"line {example.line}: {example.text.splitlines()[0]}"):
            if re.search(r"executor=ray|tablekin tune", example.text):
                request.getfixturevalue("private_cluster")
            reader.run(example)


@pytest.mark.parametrize("pattern", CANNOT_RUN)
def test_every_exception_is_still_needed(pattern):
    assert any(re.search(pattern, example.text) for page in PAGES for example in examples(page))


def test_every_kind_of_example_is_found():
    found = {example.language for page in PAGES for example in examples(page)}
    assert found >= {"sh", "option", "python", "yaml"}
