"""What a run does with its own scores."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from kedro_command import kedro, make_project

from tablekin import sampling

UNTRAINED = ("--params", "training.steps=5,training.learning_rate=1e-9")


@pytest.fixture
def people(tmp_path, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12)).round(2)).add_prefix("x")
    frame.to_parquet(tmp_path / "people.parquet")
    monkeypatch.chdir(tmp_path)
    return frame


@pytest.mark.parametrize(
    ("fault", "topic"), [(lambda real: real, "privacy"), (lambda real: real.shift(150), "validity")]
)
def test_a_run_that_fails_writes_its_report_and_no_data(people, fault, topic, tablekin_command, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "restore", lambda *_: pa.Table.from_pandas(fault(people)))
    result = tablekin_command("run", "people.parquet", "-o", "out.csv", "--report", "report.html", *UNTRAINED, status=1)
    assert "No data was delivered" in result.stdout and "Wrote" not in result.stdout
    figures = json.loads((tmp_path / "report.json").read_text())
    assert figures["verdicts"][topic] == "fail"
    [attack] = figures["privacy"]["likelihood"]  # on a network that knows only the marginals
    assert attack["auc"]["value"] - 3.5 * attack["auc"]["error"] < 0.5
    assert not (tmp_path / "out.csv").exists()


def test_kedro_run_withholds_a_leak_too(people, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "restore", lambda *_: pa.Table.from_pandas(people))
    given = "source=people.parquet,output=out.csv,model=model,training.steps=5"
    assert "No data was delivered" in kedro(make_project(tmp_path), "run", "--params", given, status=1).stdout
    assert not (tmp_path / "out.csv").exists() and not (tmp_path / "model").exists()


def test_the_likelihood_attack_finds_a_model_that_memorised(people, tablekin_command, tmp_path):
    params = "training.steps=150,training.monitor=null,training.width=128"
    tablekin_command("run", "people.parquet", "-o", "out.csv", "--report", "report.html", "--params", params)
    [attack] = json.loads((tmp_path / "report.json").read_text())["privacy"]["likelihood"]
    assert attack["unseen_subjects"] == 30
    assert attack["auc"]["value"] - 2 * attack["auc"]["error"] > 0.5
    assert "with the model in hand" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tiny_empty_and_coinciding_tables_are_delivered(tablekin_command, tmp_path):
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=120)
    tables = {
        "one": {"size": [1.5], "name": ["x"]},
        "three": {"size": [1, 2, 3], "day": days[:3], "kind": list("abc")},
        "twelve": {"size": range(12), "twice": range(0, 24, 2), "kind": list("ab") * 6},
        "twenty": {"age": random.integers(20, 60, 20), "pay": random.integers(9_000, size=20), "kind": list("ab") * 10},
        "empty": {"size": pd.Series([], dtype=int)},
        "survey": {f"answer_{at}": random.choice(list("abc"), 60) for at in range(4)},
        "calendar": {"day": days, "next": days + pd.Timedelta(days=1), "weekday": days.day_name()},
        "terms": {
            "seat": np.tile(list("abcdefghijklmnopqrst"), 8),
            "from": np.repeat([0, 1, 9, 30, 70, 99, 150, 300], 20),
        },
        "ranking": {"place": range(25)},
        "users": {"id": range(80), "email": [f"user{at}@example.com" for at in range(80)], "age": np.arange(80) % 9},
    }
    (source := tmp_path / "source").mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(source / f"{name}.parquet")
    tablekin_command("run", source, "-o", tmp_path / "out", "--effort", "draft", "--report", tmp_path / "report.html")
    assert len(list((tmp_path / "out").glob("*.parquet"))) == len(tables)
