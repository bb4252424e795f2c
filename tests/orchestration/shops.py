"""A tiny shop in a Kedro project, and runs of `kedro run` on it."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
from kedro_command import kedro, make_project

QUICKLY = {"training.steps": 1, "training.width": 8, "evaluation.full": False, "planning.discover_rules": False}


def shop_tables(regions=("north", "south"), seed=0):
    random = np.random.default_rng(seed)
    customers = {"customer_id": range(1, 31), "region": np.resize(regions, 30), "age": random.integers(20, 90, 30)}
    orders = {
        "order_id": range(1, 61),
        "customer_id": random.integers(1, 31, 60),
        "channel": np.resize(["web", "phone"], 60),
    }
    return {"customers": pd.DataFrame(customers), "orders": pd.DataFrame(orders)}


def write_shop(folder, tables=None):
    folder.mkdir(exist_ok=True)
    for name, rows in (tables or shop_tables()).items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return folder


def spelt(params):
    return ",".join(f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in params.items())


def catch_up_command(text):
    found = re.search(r"^kedro (run .*)$", text, re.MULTILINE)
    assert found, text
    return shlex.split(found[1])


class Shop:
    """A project with the source `shop/` and the workspace `data/`."""

    def __init__(self, folder):
        self.folder, self.workspace = folder, folder / "data"

    @classmethod
    def finished(cls, folder):
        shop = cls(make_project(folder))
        shop.run("", f"source={write_shop(folder / 'shop')},{spelt(QUICKLY)}")
        return shop

    def run(self, selection="", params="", status=0):
        return kedro(self.folder, "run", *shlex.split(selection), *["--params", params] * bool(params), status=status)

    def refused(self, selection, params=""):
        """The message. Nothing may have been saved."""
        before = sorted(self.workspace.rglob("*"))
        message = self.run(selection, params, status=2).stderr
        assert sorted(self.workspace.rglob("*")) == before
        return message

    def catch_up(self, message):
        """The nodes that the command in the message ran, and did not skip."""
        kedro(self.folder, *catch_up_command(message))
        return {name for name, usage in self.usage().items() if not usage["skipped"] and ".check_" not in name}

    def usage(self):
        return json.loads(self.newest("resources.json").read_text())

    def newest(self, dataset):
        return max((self.workspace / dataset).glob("*/[!.]*"))

    def version(self, dataset):
        return self.newest(dataset).parent.name

    def synthetic(self, table):
        return pd.read_parquet(self.newest(f"5_sampling/synthetic/{table}.parquet"))

    def scores(self):
        return json.loads(self.newest("6_evaluation/scores.json").read_text())

    def save(self, copy):
        """With the files' times, so that the source looks untouched once it is put back."""
        shutil.copytree(self.folder, copy)

    def restore(self, copy):
        shutil.rmtree(self.folder)
        shutil.copytree(copy, self.folder)
