"""After any changes and any partial runs, what is delivered equals a fresh whole run with the same inputs.

`TABLEKIN_SEQUENCES=200` runs more sequences, and `TABLEKIN_FIRST_SEQUENCE` starts at another.
"""

import os
import random
import shutil

import pandas as pd
import pytest
import yaml
from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Pipeline
from kedro_command import kedro
from orchestration.shops import QUICKLY, catch_up_command, shop_tables, spelt, write_shop

from tablekin import parameters
from tablekin.orchestration.jobs.job import Job
from tablekin.orchestration.lineage.graph import Graph
from tablekin.pipelines import STAGES
from tablekin.pipelines.naming import views

FIRST = int(os.environ.get("TABLEKIN_FIRST_SEQUENCE", 0))
SEQUENCES = int(os.environ.get("TABLEKIN_SEQUENCES", 2))
STEPS = 5
TABLES = ("customers", "orders")
CHOICES = {
    "ingest.drop": [{}, {"customers": ["age"]}],
    "read.missing_values": [[], ["phone"]],
    "ordering.order": ["importance", "file"],
    "privacy.min_subjects": [5, 2],
    "training.steps": [1, 2],
    "training.weights": [{}, {"orders": {"by": "channel", "shares": {"web": 0.8}}}],
    "sampling.scale": [1, 2],
    "seed": [0, 1, 2],
}
SCHEMAS = [
    {},
    {"tables": {"customers": {"columns": {"age": "categorical"}}}},
    {"tables": {"orders": {"where": ["order_id > 9"]}}},
]


class Sequence:
    """A user who changes things and runs parts of the graph. It knows the inputs, and nothing of lineage."""

    def __init__(self, shop, seed):
        self.shop, self.random = shop, random.Random(seed)
        self.source = shop.folder / "shop"
        self.params = QUICKLY | {"source": str(self.source)}
        self.unsaid = set()  # the parameters that changed since they were last given to a delivery
        self.job = Job(parameters.resolve(self.params))
        self.nodes = [node.name for node in Pipeline(self.job.pipelines.values()).nodes]
        self.seeds = dict.fromkeys(self.nodes, 0)  # a seed is that of the nodes that run

    def change(self):
        kind = self.random.choice(["file", "same file", "source", "schema", *["parameter"] * 4, "nothing"])
        table = self.random.choice(TABLES)
        if kind == "file":
            write_shop(self.source, {table: shop_tables(("east", "west"), self.random.randrange(3))[table]})
        elif kind == "same file":
            (self.source / f"{table}.csv").write_bytes((self.source / f"{table}.csv").read_bytes())
        elif kind == "source":
            self.source = write_shop(self.shop.folder / self.random.choice("ab"), shop_tables(("paris", "lyon")))
            self.params["source"] = str(self.source)
            self.unsaid.add("source")
        elif kind == "schema":
            (self.source / "schema.yml").write_text(yaml.safe_dump(self.random.choice(SCHEMAS)))
        elif kind == "parameter":
            name = self.random.choice(list(CHOICES))
            self.params[name] = self.random.choice(CHOICES[name])
            self.unsaid.add(name)

    def slice(self):
        pick, tag = self.random, f"--tags table.{self.random.choice(TABLES)}"
        selection = pick.choice(
            [
                f"--pipelines {','.join(pick.sample(STAGES, pick.randint(1, 3)))}",
                "--pipelines sampling",
                tag,
                f"--pipelines {pick.choice(STAGES[:-1])} {tag}",
                f"--nodes {','.join(pick.sample(self.nodes, pick.randint(1, 4)))}",
                f"--nodes sampling.export,{pick.choice(self.nodes[: self.nodes.index('sampling.sample')])}",
                f"--from-nodes {pick.choice(self.nodes)}",
                f"--to-nodes {pick.choice(self.nodes)}",
                "--only-missing-outputs",
            ]
        )
        return selection + pick.choice(["", "", "", " --runner SequentialRunner", " --runner ThreadRunner"])

    def run(self, selection, delivers):
        """Gives what has changed, and always the seed. The workspace has to remember the rest."""
        output = self.shop.folder / "output"
        shutil.rmtree(output, ignore_errors=True)
        given = {name: value for name, value in self.params.items() if name in self.unsaid or name == "seed"}
        given |= {"output": str(output), "format": "parquet"} if delivers else {}
        arguments = ["run", *selection.split(), "--params", spelt(given)] if given else ["run", *selection.split()]
        before = set(self.shop.workspace.glob("lineage/*"))
        if (result := kedro(self.shop.folder, *arguments, status=None)).exit_code:
            assert not output.exists()
            assert set(self.shop.workspace.glob("lineage/*")) == before, "it was refused after it had begun"
            kedro(self.shop.folder, *catch_up_command(result.stderr))
        self.seeds |= dict.fromkeys(self.ran(before), self.params.get("seed", 0))
        if delivers:
            self.unsaid.clear()
            for table, rows in self.fresh().items():
                pd.testing.assert_frame_equal(pd.read_parquet(output / f"{table}.parquet"), rows.to_pandas())

    def ran(self, before):
        """A node that is skipped would have made the same with this seed."""
        [file] = set(self.shop.workspace.glob("lineage/*")) - before
        if self.shop.version("resources.json") == file.stem:
            return list(self.shop.usage())
        return [name for name in self.nodes if f'"node":"{name}"' in file.read_text()]  # Kedro's runners skip nothing

    def fresh(self):
        """Every node in turn, in memory."""
        job = Job(parameters.resolve(self.params))
        nodes = Pipeline(job.pipelines[stage] for stage in STAGES[:-1]).nodes
        catalog = DataCatalog(
            {name: MemoryDataset(copy_mode="assign") for name in Graph(nodes, views(TABLES)).producer}
        )
        for name, dataset in job.provided(catalog).items():
            catalog[name] = dataset
        for node in nodes:
            inputs = {
                name: self.seeds[node.name] if name == "params:seed" else catalog.load(name) for name in node.inputs
            }
            for name, value in node.run(inputs).items():
                catalog.save(name, value)
        return catalog.load("synthetic")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + SEQUENCES))
def test_what_is_delivered_equals_a_fresh_whole_run(shop, seed):
    sequence = Sequence(shop, seed)
    for step in range(STEPS):
        sequence.change()
        selection = sequence.slice()
        print(step, selection, sequence.params)
        sequence.run(selection, delivers=step == STEPS - 1 or sequence.random.random() < 0.3)
