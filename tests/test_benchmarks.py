import importlib
import json
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from tickets import help_desk

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "run.py"


@pytest.mark.slow
def test_each_database_is_split_run_timed_and_scored_and_a_failure_is_reported(tmp_path):
    (folder := tmp_path / "databases" / "shop").mkdir(parents=True)
    tables = help_desk()
    tables["customers"].to_parquet(folder / "customers.parquet")
    tables["tickets"].drop(columns="body").to_parquet(folder / "tickets.parquet")
    (tmp_path / "databases" / "empty").mkdir()
    command = [sys.executable, SCRIPT, "databases", "--json", "results.json", "--attack"]
    command += ["--", "--params", "training.steps=20"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    empty, shop = json.loads((tmp_path / "results.json").read_text())
    assert "no tables" in empty["error"]
    assert shop.get("faults") == {}, shop
    assert min(shop["wall_seconds"], shop["cpu_seconds"], shop["peak_memory_mb"]) > 0
    assert 0 < shop["attack"] < 1
    assert "| shop | 0 |" in printed.stdout
    assert printed.returncode == 1


def test_a_run_over_its_memory_is_ended_and_other_runs_stay_in_the_file(shop_folder, tmp_path):
    shutil.copytree(shop_folder, tmp_path / "databases" / "shop")
    (tmp_path / "judge.py").write_text("")
    (tmp_path / "results.json").write_text(json.dumps([{"database": "shop", "seed": 0, "tool": "sdv"}]))
    options = ["--json", "results.json", "--judge", "judge.py", "--memory-mb", "30"]
    subprocess.run([sys.executable, SCRIPT, "databases", *options], cwd=tmp_path, capture_output=True, check=False)
    kept, ended = json.loads((tmp_path / "results.json").read_text())
    assert (kept["tool"], ended["error"]) == ("sdv", "over 30 MB of memory")


def test_reproducing_writes_a_packaged_database_marks_it_as_tuned_on_and_names_what_it_lacks(tmp_path):
    figures = {"seed": 0, "tool": "standard", "wall_seconds": 9, "scores": {"detection": 0.6}}
    (tmp_path / "results.json").write_text(json.dumps([figures | {"database": name} for name in ("careers", "mine")]))
    command = [sys.executable, SCRIPT.with_name("reproduce.py"), tmp_path, "--only", "careers"]
    printed = subprocess.run([*command, "--sections", "chart,scale"], capture_output=True, text=True, check=True)
    assert "scale: leaves out what needs the database rossmann" in printed.stdout
    assert (tmp_path / "databases" / "careers" / "batting.parquet").exists()
    assert (tmp_path / "benchmark.png").exists()
    assert re.findall(r"\| (.*?) \| tablekin", (tmp_path / "chart.txt").read_text("utf-8")) == ["mine", "careers †"]


def test_texts_that_are_copied_into_other_rows_show_as_copies_without_tone(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    scorer, source, halves, made = importlib.import_module("scorer"), *(tmp_path / name for name in "abc")
    source.mkdir()
    made.mkdir()
    help_desk()["tickets"][["rating", "body"]].to_parquet(source / "tickets.parquet")
    scorer.split(source, halves)
    rows = pd.read_parquet(halves / "train" / "tickets.parquet")
    rows.assign(body=rows.body.to_numpy()[::-1]).to_parquet(made / "tickets.parquet")
    scorer.score(halves, made)
    figures = {figure: values for _, figure, *values in json.loads(capsys.readouterr().out)["texts"]}
    assert figures["Copied"][0] > 0.9 > figures["Copied"][1]
    assert figures["Tone: rating"] == pytest.approx([0.5, 1], abs=0.1)


@pytest.mark.slow
def test_the_loss_is_printed_for_each_strength_of_weights(shop_folder, monkeypatch, capsys):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    importlib.import_module("focus").main(str(shop_folder), "Order Lines", "amount", "draft")
    assert re.findall(r"^\| (\w+) \| \d", capsys.readouterr().out, re.MULTILINE) == ["none", "sqrt", "inverse"]


def test_every_switch_replaces_a_name_that_the_product_has(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    ablation = importlib.import_module("ablation")
    for mechanism, replacements in ablation.MECHANISMS.items():
        with ablation.without(mechanism):
            assert all(pkgutil.resolve_name(f"tablekin.{name}") is each for name, each in replacements.items())


def test_a_mechanism_that_is_switched_off_changes_the_rows(shop_folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    ablation, trained = importlib.import_module("ablation"), {}
    whole, again, without = (
        ablation.synthesize(shop_folder, tmp_path / str(at), mechanism, 0, trained, {})
        for at, mechanism in enumerate(["full", "full", "count-matching"])
    )
    assert whole == again != without
