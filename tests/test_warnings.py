import logging
import re
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kedro.pipeline import Node
from orchestration.runs import run, sharded
from rich.cells import cell_len

from tablekin import TablekinError
from tablekin.gravity import Gravity, gravity_of
from tablekin.warning_log import WarningLog, grouped_warnings

logger = logging.getLogger("tablekin.anywhere")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def rows(lines):
    return sum(max(-(-cell_len(line) // 120), 1) for line in lines)


def whole_list(lines):
    return Path(re.fullmatch(r"The whole list of .* is in (.*)", lines[-1])[1])


def record(template, *arguments, name="tablekin.anywhere", **extra):
    return logging.makeLogRecord({"name": name, "msg": template, "args": arguments, "levelno": 30, **extra})


def test_a_few_warnings_are_shown_whole_the_gravest_first_and_leave_no_file(temporary, capsys):
    with grouped_warnings():
        logger.warning("`%s` has no effect.", "x")
        logger.warning("Table %r: new rows may break the unique index.", "a")
        logger.warning("Table %r is copied, though it looks like personal data.", "b")
        logger.warning("Table %r: new rows may break the unique index.", "c")
    assert re.findall(r"['`](\w)['`]", capsys.readouterr().err) == ["b", "a", "c", "x"]
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("said", "gravity"),
    [
        (record("These tables are copied, so the output has their real rows: %s.", "a"), Gravity.LEAK),
        (record("The sheet %r is left out, because it %s.", "a", "is hidden"), Gravity.LOSS),
        (record("Table %r: the foreign key %s is dropped, as table %r is left out.", 1, 2, 3), Gravity.CONSTRAINT),
        (record("%s", "Table 'personal data' got 5 rows too few.", name="tablekin.sampling.x"), Gravity.FIDELITY),
        (record("Table %r is odd.", "personal data"), Gravity.NOTICE),
        (record("Table %r is odd.", "a", gravity=Gravity.LEAK), Gravity.LEAK),
    ],
)
def test_gravity_comes_from_the_template_and_never_from_a_name(said, gravity):
    assert gravity_of(said) == gravity


def test_messages_that_were_put_together_beforehand_group_too(capsys):
    with grouped_warnings():
        for number in range(100):
            logger.warning("%s", f"Table 't{number}' lacks {number * 99:,} of its parent's rows.")
            logger.warning(f"Column {['a'] * number} of 't{number}' is odd.")
    *causes, _ = capsys.readouterr().err.splitlines()
    assert [line.endswith("(99 more like it)") for line in causes] == [True, True]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 50), st.integers(1, 400), st.sampled_from("a名")), max_size=40))
def test_any_warnings_fit_and_the_log_has_them_all(causes):
    log, said = WarningLog(), [record("Table %r holds personal data.", "grave")]
    for cause, (count, length, letter) in enumerate(causes):
        said += [record(f"Cause {cause} in %r: %s", table, letter * length) for table in range(count)]
    for each in reversed(said):
        log.emit(each)
    lines = log.screen()
    assert rows(lines) < 24
    assert "grave" in lines[0]
    if lines[-1].startswith("The whole list"):
        assert stat.S_IMODE(whole_list(lines).stat().st_mode) == 0o600
        lines = whole_list(lines).read_text("utf-8").splitlines()
    assert set(filter(None, lines)) == {f"Warning: {each.getMessage()}" for each in said}


def test_warnings_of_workers_and_their_shards_group_even_when_the_run_fails(capsys):
    def warn(table):
        logging.getLogger("tablekin.x").warning("Table %s is odd.", table)

    def refuse(_):
        logging.getLogger("tablekin.x").warning("Table %s is odd.", "last")
        raise TablekinError("no")

    nodes = [
        sharded(lambda spread: list(spread(warn, "abcdefghijklmnopqrstuvwxyz")), None, "a"),
        Node(refuse, "a", "b"),
    ]
    with pytest.raises(TablekinError), grouped_warnings():
        run(nodes, {}, executor="processes", workers=1)
    assert capsys.readouterr().err.startswith("Warning: Table a is odd. (26 more like it)\n")


@pytest.fixture(scope="module")
def many_tables(tmp_path_factory):
    """Each is copied, and gets a warning for it."""
    folder = tmp_path_factory.mktemp("many")
    names = [f"mailing_list_{number}" for number in range(26)]
    for name in names:
        owners = ["ann@secret.example", "bo@secret.example"]
        pd.DataFrame({"id": [1, 2], "owner": owners}).to_parquet(folder / f"{name}.parquet")
    about = {name: {"synthesize": False, "primary_key": ["id"], "unique": []} for name in names}
    (folder / "schema.yml").write_text(yaml.safe_dump({"tables": about}))
    return folder


def test_the_warnings_and_the_summary_of_many_tables_fit(many_tables, tablekin_command, tmp_path):
    result = tablekin_command("run", many_tables, "-o", tmp_path / "fake", "--workspace", tmp_path / "work")
    assert rows(result.stdout.splitlines()) < 24 > rows(result.stderr.splitlines())
    log = whole_list(result.stderr.splitlines())
    assert log.parent == tmp_path / "work" / "logs"
    assert all(f"'{table.stem}'" in log.read_text() for table in many_tables.glob("*.parquet"))
    assert "@secret" not in log.read_text()


def test_a_failed_command_shows_its_warnings_before_the_error(many_tables, tablekin_command, tmp_path):
    result = tablekin_command("run", many_tables, "-o", tmp_path / "fake", "--rows", "mailing_list_1=9", status=2)
    *before, error = result.stderr.splitlines()
    assert error.startswith("Error: ")
    assert whole_list(before).read_text().count("personal or secret") == 26


def test_a_script_without_logging_gets_one_screen(many_tables):
    script = f"import tablekin; tablekin.evaluate({str(many_tables)!r}, {str(many_tables)!r})"
    lines = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stderr.splitlines()
    assert rows(lines) < 24
    assert whole_list(lines).read_text().count("personal or secret") == 26
