import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_no_credentials_and_runs_in_any_folder(shop_folder, tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    for folder in ("src", "conf/base"):
        shutil.copytree(ROOT / folder, project / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, project)
    (project / "conf" / "local").mkdir()
    (project / "conf" / "local" / "credentials.yml").write_text("source: {password: hunter2}")
    [wheel] = WheelBuilder(str(project)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if "credentials" in name]
        archive.extractall(site)
    shutil.rmtree(project)

    script = "import tablekin.cli as cli; print(cli.__file__); cli.start()"
    command = [
        sys.executable,
        "-c",
        script,
        "fit",
        shop_folder,
        "--tables",
        "regions",
        "--model",
        "m",
        "--workspace",
        "w",
    ]
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(str(site))
    assert (tmp_path / "m" / "tablekin.json").exists()

    command = [sys.executable, "-m", "tablekin", "--nodes", "ordering.make_plan", "--params", "workspace=w"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob("w/2_ordering/plan.json/*"))) == 2


def requirements():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [declared["build-system"]["requires"], declared["project"]["dependencies"]]
    groups += declared["project"]["optional-dependencies"].values()
    return [each for group in groups for each in map(Requirement, group) if each.name != "tablekin"]


@pytest.mark.parametrize("required", requirements(), ids=lambda required: required.name)
def test_a_range_starts_at_the_tested_version_and_ends_before_a_breaking_one(required):
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#")
    name, bounds = canonicalize_name(required.name), {each.operator: each.version for each in required.specifier}
    assert set(bounds) == {">=", "<"}
    tested = Version(bounds[">="] if name.startswith("cupy") else pins[name])  # CuPy needs a GPU
    assert Version(bounds[">="]) == tested
    assert f"{tested}+cpu" in required.specifier
    assert f"{tested.major + 1}" not in required.specifier
    if not tested.major or name in ("kedro", "kedro-datasets", "ray"):
        assert f"{tested.major}.{tested.minor + 1}" not in required.specifier
