import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from orchestration.runs import contents

from tablekin import atomic_write
from tablekin.orchestration.jobs import workspace
from tablekin.orchestration.jobs.journal import Journal

OPTIONS = ("--effort", "draft", "--workspace", "work", "--output", "fake")


@pytest.fixture(scope="module")
def unbroken(shop_folder, tablekin_command, tmp_path_factory):
    home = tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        tablekin_command("run", shop_folder, *OPTIONS)
    return home


@pytest.fixture
def home(unbroken, tmp_path, monkeypatch):
    """With a finished run's workspace, but not its output."""
    shutil.copytree(unbroken / "work", tmp_path / "work")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stopped_at_the_end(home, shop_folder, tablekin_command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "close", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        tablekin_command("run", shop_folder, *OPTIONS, status=130)
    return home


@pytest.mark.slow
def test_a_run_killed_before_every_kind_of_write_carries_on_to_the_same_output(unbroken, shop_folder, tmp_path):
    (tmp_path / "fake").mkdir()  # so that the files move in one by one
    command = [sys.executable, Path(__file__).with_name("killer.py"), "run", shop_folder, *OPTIONS]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    for kind in ("ingest/typed", "digest", "checkpoints/training", "training/network", "fake/", "scores.json"):
        assert kind in result.stdout
    assert "resumes at step" in result.stderr
    assert contents(tmp_path / "fake") == contents(unbroken / "fake")
    assert not list(tmp_path.rglob(f"{atomic_write.PREFIX}*"))
    assert not list(tmp_path.glob("work/checkpoints/*"))


def test_workers_end_with_a_killed_run_which_leaves_no_lock(shop_folder, tmp_path):
    script = """
import os, time
from kedro.pipeline import Node
from orchestration.runs import run
from pathlib import Path
from tablekin.orchestration.jobs.workspace import locked
with locked(Path.cwd()):
    run([Node(lambda _: print(os.getpid(), flush=True) or time.sleep(99), "x", "a")], {"x": 0}, executor="processes")
"""
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}){script}"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        worker = psutil.Process(int(process.stdout.readline()))
        process.kill()
    with workspace.locked(tmp_path), pytest.raises(psutil.NoSuchProcess):
        for _ in range(3000):
            if worker.status() == psutil.STATUS_ZOMBIE:  # where nobody reaps orphans
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.01)


def test_a_whole_output_is_left_as_it_is_by_the_same_command(stopped_at_the_end, shop_folder, tablekin_command):
    edited = stopped_at_the_end / "fake" / "regions.parquet"
    edited.write_text("the user's edit")
    tablekin_command("run", shop_folder, *OPTIONS)
    assert edited.read_text() == "the user's edit"
    assert "--overwrite" in tablekin_command("run", shop_folder, *OPTIONS, status=2).stderr  # that run has ended


def test_another_command_does_not_take_an_interrupted_runs_output(stopped_at_the_end, shop_folder, tablekin_command):
    assert "--overwrite" in tablekin_command("run", shop_folder, *OPTIONS, "--seed", 1, status=2).stderr


def test_an_output_that_was_removed_meanwhile_is_written_again(
    stopped_at_the_end, unbroken, shop_folder, tablekin_command
):
    shutil.rmtree(stopped_at_the_end / "fake")
    tablekin_command("run", shop_folder, *OPTIONS)
    assert contents(stopped_at_the_end / "fake") == contents(unbroken / "fake")


def test_a_busy_workspace_is_neither_run_in_nor_pruned(home, shop_folder, tablekin_command):
    before = contents(home)
    with workspace.locked(home / "work"):
        for command in (("run", shop_folder, *OPTIONS, "--seed", 1), ("prune", "work")):
            assert "Another run" in tablekin_command(*command, status=2).stderr
    assert contents(home) == before


def test_a_source_that_was_written_again_alike_trains_nothing(
    home, shop_folder, shop_frames, tablekin_command, no_training
):
    shutil.copytree(shop_folder, "moved", copy_function=shutil.copy)
    tablekin_command("run", "moved", *OPTIONS)
    usage = json.loads(max(home.glob("work/resources.json/*/*.json")).read_text())
    ran = {name for name, each in usage.items() if not each["skipped"] and ".check_" not in name}
    assert "ingest.detect" in ran
    assert {name for name in ran if not name.startswith("ingest.")} == {"sampling.export", "evaluation.score"}


def test_prune_keeps_the_newest_versions_and_what_is_not_its_own(home, shop_folder, tablekin_command, no_training):
    for scale in (2, 3):
        tablekin_command("run", shop_folder, *OPTIONS, "--scale", scale, "--overwrite")
    sampled = home / "work" / "5_sampling" / "sampled" / "customers.arrow"
    versions = sorted(sampled.iterdir())
    (mine := home / "work" / "mine.csv" / versions[0].name).mkdir(parents=True)
    tablekin_command("prune", "work", "--keep", 2)
    assert sorted(sampled.iterdir()) == versions[1:]
    tablekin_command("prune", "work")
    assert sorted(sampled.iterdir()) == versions[2:]
    assert mine.exists()
    tablekin_command("run", shop_folder, *OPTIONS, "--overwrite")
    assert "not a tablekin workspace" in tablekin_command("prune", "fake", status=2).stderr


def test_only_a_draft_that_nobody_holds_is_removed(tmp_path):
    (tmp_path / f"{atomic_write.PREFIX}left").mkdir()
    with atomic_write.draft_folder(tmp_path) as first, atomic_write.draft_folder(tmp_path) as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())


def test_prune_keeps_files_that_were_put_into_a_version(home, tablekin_command):
    def older(dataset):
        [version] = (home / "work" / dataset).iterdir()
        return shutil.copytree(version, version.with_name("2001-01-01T00.00.00.000Z"))

    scores, network, plan = map(
        older, ("6_evaluation/scores.json", "4_training/network/customers", "2_ordering/plan.json")
    )
    (scores / "approval.txt").write_text("signed")
    (network / "customers" / "notes.txt").write_text("good")
    (plan / "plan.json").rename(plan / "approved.json")
    assert "customers is kept" in tablekin_command("prune", "work").stderr
    assert list(contents(scores)) == ["approval.txt"]
    assert list(contents(plan)) == ["approved.json"]
    assert (network / "customers" / "notes.txt").exists()


def test_a_file_with_the_journals_name_is_not_replaced(home, shop_folder, tablekin_command):
    (mine := home / "work" / "unfinished.json").write_text('["my", "tasks"]')
    assert "unfinished.json" in tablekin_command("run", shop_folder, *OPTIONS, status=2).stderr
    assert mine.read_text() == '["my", "tasks"]'


SPILLING = """
import sys, time
from pathlib import Path
from contextlib import nullcontext
from kedro.pipeline import Node
from orchestration.runs import run
from tablekin import console
from tablekin.tables import chunks

def join(_):
    with chunks.duckdb_connection(50) as engine:
        folder = engine.execute("SELECT current_setting('temp_directory')").fetchall()[0][0]
        Path(folder, "spilled").write_text("real")
        print("spilled", flush=True)
        time.sleep(99)

with console.reporting_errors() if sys.argv[1] == "command" else nullcontext():
    run([Node(join, "x", "a")], {"x": 0}, executor=sys.argv[2], workers=1)
"""


@pytest.mark.parametrize(
    ("owner", "executor", "number", "status"),
    [
        ("command", "threads", signal.SIGHUP, 129),
        ("command", "processes", signal.SIGTERM, 143),
        ("library", "threads", signal.SIGTERM, -signal.SIGTERM),
        ("command", "threads", signal.SIGKILL, -signal.SIGKILL),
    ],
)
@pytest.mark.slow
def test_a_signal_during_a_join_leaves_no_real_data(owner, executor, number, status, tmp_path):
    script = (
        f"import signal, sys; signal.signal(1, signal.SIG_DFL); sys.path.append({str(Path(__file__).parents[1])!r})"
    )
    command, environment = [sys.executable, "-c", script + SPILLING, owner, executor], os.environ | {"TMPDIR": tmp_path}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"spilled\n"
        assert list(tmp_path.rglob("spilled"))
        os.killpg(process.pid, number)
    assert process.returncode == status
    for _ in range(3000):
        if list(tmp_path.rglob("spilled")):
            time.sleep(0.01)
    assert not list(tmp_path.rglob("spilled"))


def test_sigterm_while_the_output_is_written_leaves_no_draft(shop_model, tablekin_command, tmp_path, monkeypatch):
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr("tablekin.storage.files.parquet.write", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert "Interrupted" in tablekin_command("sample", shop_model, "-o", tmp_path / "fake", status=143).stderr
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == before


def test_any_later_run_removes_what_a_killed_one_left(shop_folder, tablekin_command, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / f"{atomic_write.PREFIX}left").mkdir()
    (tmp_path / f"{atomic_write.PREFIX}left" / "spilled").write_text("real")
    tablekin_command("inspect", shop_folder)
    assert not list(tmp_path.rglob("spilled"))
