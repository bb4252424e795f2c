import json
import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "run.py"


def test_each_database_is_split_run_timed_and_scored_and_a_failure_is_reported(shop_folder, tmp_path):
    shutil.copytree(shop_folder, tmp_path / "databases" / "shop")
    (tmp_path / "databases" / "empty").mkdir()
    command = [sys.executable, SCRIPT, "databases", "--json", "results.json", "--", "--params", "training.steps=20"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    empty, shop = json.loads((tmp_path / "results.json").read_text())
    assert "no tables" in empty["error"]
    assert shop.get("faults") == {}, shop
    assert min(shop["wall_seconds"], shop["cpu_seconds"], shop["peak_memory_mb"]) > 0
    assert "| shop | 0 |" in printed.stdout
    assert printed.returncode == 1
