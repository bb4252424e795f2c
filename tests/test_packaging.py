import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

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
