import json
import os
import shutil
import signal
import stat
import subprocess
import sys

import pandas as pd
import pytest
import yaml

DRAFT = ("--effort", "draft")


def read(folder):
    return {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}


def same(first, second):
    first, second = read(first), read(second)
    return len(first) == len(second) == 3 and all(first[name].equals(second[name]) for name in first)


def nodes_run(workspace):
    usage = json.loads(max(workspace.glob("resources.json/*/resources.json")).read_text())
    return {name for name, each in usage.items() if not each["skipped"] and ".check_" not in name}


@pytest.fixture(scope="module")
def first_run(shop_folder, tablekin_command, tmp_path_factory):
    home = tmp_path_factory.mktemp("run")
    shutil.copytree(shop_folder, home / "real")
    result = tablekin_command("run", home / "real", "-o", home / "fake", "--workspace", home / "work", *DRAFT)
    return home, result


def test_run_writes_a_valid_database_and_says_so_briefly(first_run, shop_frames):
    home, result = first_run
    fake = read(home / "fake")
    assert {name: list(frame) for name, frame in fake.items()} == {
        name: list(frame) for name, frame in shop_frames.items()
    }
    assert fake["Order Lines"]["customer"].isin(fake["customers"]["id"]).all()
    assert not fake["customers"]["email"].isin(shop_frames["customers"]["email"]).any()
    assert f"Wrote {sum(map(len, fake.values()))} rows in 3 tables" in result.stdout
    assert "real rows: regions" in result.stdout
    assert str(home / "fake") in result.stdout
    assert len(result.output.splitlines()) < 30
    assert stat.S_IMODE((home / "work").stat().st_mode) == 0o700


def test_fit_and_sample_give_what_run_gives_and_another_seed_does_not(
    first_run, shop_model, tablekin_command, tmp_path
):
    tablekin_command("sample", shop_model, "-o", tmp_path / "same")
    tablekin_command("sample", shop_model, "-o", tmp_path / "other", "--seed", 1)
    assert same(tmp_path / "same", first_run[0] / "fake")
    assert not same(tmp_path / "other", first_run[0] / "fake")


def test_a_workspace_repeats_only_what_changed(first_run, tablekin_command, tmp_path, no_training):
    home, _ = first_run
    work = shutil.copytree(home / "work", tmp_path / "work")
    command = ("run", home / "real", "-o", tmp_path / "fake", "--workspace", work, *DRAFT, "--overwrite")
    tablekin_command(*command)
    assert nodes_run(work) == {"sampling.export"}
    assert same(tmp_path / "fake", home / "fake")

    tablekin_command(*command, "--rows", "customers=30", "--report", tmp_path / "report.html")
    assert {name.partition(".")[0] for name in nodes_run(work)} == {"sampling", "evaluation"}
    assert len(read(tmp_path / "fake")["customers"]) == 30
    assert json.loads((tmp_path / "report.json").read_text())["full"]
    assert "<html" in (tmp_path / "report.html").read_text()


def test_a_changed_source_is_read_again(shop_frames, tablekin_command, tmp_path):
    for rows in (2, 1):
        shop_frames["regions"].head(rows).to_parquet(tmp_path / "regions.parquet")
        (tmp_path / "s.yml").write_text("tables: {regions: {synthesize: false}}")
        options = ("--schema", tmp_path / "s.yml", "--workspace", tmp_path / "work", "--overwrite")
        tablekin_command("run", tmp_path / "regions.parquet", "-o", tmp_path / "fake.csv", *options)
        assert len(pd.read_csv(tmp_path / "fake.csv")) == rows


def test_sample_takes_a_scale_and_a_format(shop_model, tablekin_command, tmp_path):
    options = ("--scale", 2, "--format", "csv", "--params", "privacy.min_subjects=9")
    result = tablekin_command("sample", shop_model, "-o", tmp_path / "fake", *options)
    assert "no effect on `sample`: privacy.min_subjects" in result.stderr
    assert len(pd.read_csv(tmp_path / "fake" / "customers.csv")) == 160


def test_inspect_prints_only_a_schema(shop_folder, tablekin_command):
    tables = yaml.safe_load(tablekin_command("inspect", shop_folder, "--exclude", "regions").stdout)["tables"]
    assert set(tables) == {"customers", "Order Lines"}
    assert tables["Order Lines"]["columns"]["gift"] == "boolean"


def test_inspect_lists_found_rules_and_its_output_reads_back(tablekin_command, tmp_path):
    tries = pd.Series(range(600)) * 37 % 211
    pd.DataFrame({"tries": tries, "hits": tries * (tries.index * 13 % 11) // 10}).to_csv(
        tmp_path / "t.csv", index=False
    )
    printed = tablekin_command("inspect", tmp_path).stdout
    assert '# - "hits <= tries"' in printed
    (tmp_path / "schema.yml").write_text(printed)
    assert yaml.safe_load(tablekin_command("inspect", tmp_path).stdout) == yaml.safe_load(printed)
    (tmp_path / "schema.yml").write_text(printed.replace("# - ", "- "))
    assert '# - "hits <= tries"' not in tablekin_command("inspect", tmp_path).stdout


def test_a_tilde_is_the_home_folder(shop_folder, shop_model, tablekin_command, tmp_path, monkeypatch):
    home = tmp_path / "home"
    shutil.copytree(shop_model, home / "model")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    tablekin_command("sample", "~/model", "-o", "~/fake")
    tablekin_command("evaluate", shop_folder, "~/fake", "-o", "~/report.html")
    assert (home / "report.html").exists()
    assert not (tmp_path / "~").exists()


def test_strict_fails_a_copy_of_the_real_data(shop_folder, tablekin_command, tmp_path):
    tablekin_command("evaluate", shop_folder, shop_folder, "-o", tmp_path / "report.html", "--strict", status=1)
    assert not json.loads((tmp_path / "report.json").read_text())["passed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tables", "custmers"], "Did you mean 'customers'"),
        (["--rows", "custmers=5"], "Did you mean 'customers'"),
        (["--rows", "customers"], "whole number"),
        (["--rows", "regions=50"], "regions"),
        (["--scale", "-1"], "sampling.scale"),
        (["--params", "privacy.min_subject=3"], "Did you mean 'privacy.min_subjects'"),
        (["--params", "evaluation.target=customers.ag"], "Did you mean"),
        (["--format", "parket"], "parquet"),
        (["--schema", "absent.yml"], "absent.yml"),
        (["--report", "report.pdf"], "report.html"),
        (["--output", "taken"], "--overwrite"),
        (["--output", "real", "--overwrite"], "could replace the source"),
        (["--output", ".", "--overwrite"], "could replace the source"),
        (["--workspace", "fake/work"], "could replace the workspace"),
        (["--workspace", "taken/customers.parquet"], "is a file"),
    ],
)
def test_bad_input_is_refused_before_training(
    options, message, shop_folder, tablekin_command, tmp_path, monkeypatch, no_training
):
    monkeypatch.chdir(tmp_path)
    for copy in ("real", "taken"):
        shutil.copytree(shop_folder, copy)
    result = tablekin_command("run", "real", "--output", "fake", *options, status=2)
    assert message in result.stderr.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["real", "taken"]
    assert same(tmp_path / "real", shop_folder)


def test_help_and_errors_do_not_import_torch(shop_folder, tmp_path):
    script = f"""
import sys
from tablekin.cli import main
refused = ["run", {str(shop_folder)!r}, "-o", "x", "--rows", "regions=9"]
for arguments, heavy in (["--help"], "pyarrow"), (refused, "torch"):
    try:
        main(arguments)
    except SystemExit as end:
        print("status", end.code, heavy in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines()[-2:] == ["status 0 False", "status 2 False"]


def test_ctrl_c_ends_cleanly(shop_folder, tmp_path):
    command = [sys.executable, "-m", "tablekin", "run", shop_folder, "-o", "fake", "--effort", "best"]
    default_signals = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **default_signals) as process:
        assert any(line.startswith("Training") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert not list(tmp_path.iterdir())


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    pd.DataFrame({"città": range(50), "名前": ["a", "b"] * 25}).to_csv(tmp_path / "t.csv", index=False)
    script = """
from tablekin.cli import start, sys
for sys.argv[1:] in ["inspect", "t.csv"], ["inspect", "名前"]:
    try:
        start()
    except SystemExit:
        pass
"""
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=windows, capture_output=True, check=True)
    assert list(yaml.safe_load(done.stdout.decode())["tables"]["t"]["columns"]) == ["città", "名前"]
    assert "'名前' does not exist" in done.stderr.decode()


def test_a_report_replaces_its_own_figures_and_no_other_json(shop_folder, tablekin_command, tmp_path):
    command = ("evaluate", shop_folder, shop_folder, "--tables", "regions", "-o", tmp_path / "x.html", "--overwrite")
    tablekin_command(*command)
    tablekin_command(*command)
    (tmp_path / "x.json").write_text('{"passed": "my exams"}')
    assert "x.json, which tablekin did not write" in tablekin_command(*command, status=2).stderr
    assert "my exams" in (tmp_path / "x.json").read_text()
