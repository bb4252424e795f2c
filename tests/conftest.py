"""Fixtures for tests of the whole product, on a small shop database."""

import os

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import tablekin.orchestration  # noqa: F401 - before a test imports Kedro, which would then log to standard output

os.environ["KEDRO_DISABLE_TELEMETRY"] = "true"

SHOP_SCHEMA = {
    "tables": {
        "regions": {"primary_key": ["code"], "synthesize": False},
        "customers": {
            "primary_key": ["id"],
            "foreign_keys": [{"columns": ["region"], "parent": "regions", "parent_columns": ["code"]}],
            "columns": {"id": "id", "age": "numerical", "email": "pii"},
        },
        "Order Lines": {
            "primary_key": ["id"],
            "foreign_keys": [{"columns": ["customer"], "parent": "customers", "parent_columns": ["id"]}],
            "columns": {"id": "id", "customer": "id", "amount": "numerical"},
        },
    }
}


@pytest.fixture(scope="module")
def without_teachers():
    """Halves the training in modules that test keys, rules and types, which hold whatever a network has learned."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tablekin.tokenization.examples.MIN_DISTILLED_SUBJECTS", 10**9)
        yield


@pytest.fixture(scope="session")
def shop_schema():
    return SHOP_SCHEMA


@pytest.fixture(scope="session")
def shop_frames():
    random = np.random.default_rng(0)
    ids = np.arange(1, 81)
    owners = np.repeat(ids, random.integers(0, 5, len(ids)))
    customers = {
        "id": ids,
        "region": random.choice(["N", "S"], len(ids)),
        "age": random.integers(18, 80, len(ids)),
        "email": [f"real.person{number}@shop.example" for number in ids],
    }
    lines = {
        "id": np.arange(1, len(owners) + 1),
        "customer": owners,
        "amount": random.gamma(2, 20, len(owners)).round(2),
        "gift": random.random(len(owners)) < 0.3,
    }
    return {
        "regions": pd.DataFrame({"code": ["N", "S"], "label": ["North", "South"]}),
        "customers": pd.DataFrame(customers),
        "Order Lines": pd.DataFrame(lines),
    }


@pytest.fixture(scope="session")
def shop_folder(shop_frames, tmp_path_factory):
    """The shop as Parquet files with a schema.yml. Tests must not change it."""
    folder = tmp_path_factory.mktemp("shop")
    for name, frame in shop_frames.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "schema.yml").write_text(yaml.safe_dump(SHOP_SCHEMA))
    return folder


@pytest.fixture(scope="session")
def tablekin_command():
    """Runs the command line in this process, and checks its exit status."""
    from tablekin.cli import main

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def shop_model(shop_folder, tablekin_command, tmp_path_factory):
    """A saved model of the shop. Tests must not change it."""
    folder = tmp_path_factory.mktemp("fitted") / "model"
    tablekin_command("fit", shop_folder, "--model", folder, "--effort", "draft")
    return folder


@pytest.fixture
def no_training(monkeypatch):
    """Fails the test if a network is trained."""
    monkeypatch.setattr("tablekin.training.train", lambda *_: pytest.fail("training was reached"))
