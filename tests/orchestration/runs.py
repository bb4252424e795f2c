"""Runs hand-made nodes through the runner."""

from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline

from tablekin.orchestration.execution.runner import TRACKER, Runner
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.history import History
from tablekin.orchestration.lineage.inheritance import Given
from tablekin.orchestration.lineage.tracker import Tracker
from tablekin.orchestration.provided import ProvidedDataset
from tablekin.parameters import RunnerSettings, resolve
from tablekin.pipelines import shards
from tablekin.pipelines.naming import SHARDED

TEXT = {"type": "tablekin.orchestration.datasets.TextDataset", "versioned": True}
COSTS = {"type": "tablekin.orchestration.datasets.RecordDataset", "record": "tablekin.orchestration.resources.Usage"}


def run(nodes, given, workspace=None, **settings):
    """In a workspace, the nodes' outputs must be text."""
    pipeline = Pipeline(nodes)
    entries = dict.fromkeys(pipeline.all_outputs(), TEXT) | {"resources": TEXT | COSTS | {"by_name": True}}
    config = {name: entry | {"filepath": str(workspace / name)} for name, entry in entries.items() if workspace}
    catalog = DataCatalog.from_config(config)
    for name in entries.keys() - config.keys():
        catalog[name] = MemoryDataset()
    for name, value in (given | {"params:runner": RunnerSettings(**settings)}).items():
        catalog[name] = ProvidedDataset(value)
    if workspace:
        graph = Graph(pipeline.nodes, {})
        tracker = Tracker(graph, History(workspace, config), catalog, graph.nodes, Given({}), {}, None)
        tracker.begin(resolve, lambda _: None)
        catalog[TRACKER] = ProvidedDataset(tracker)
    Runner().run(pipeline, catalog)
    return catalog


def sharded(function, inputs, output, tags=()):
    """A node whose function is given the `map` for its shards."""
    return Node(lambda *_: function(shards.shard_map.get()), inputs, output, tags=[SHARDED, *tags])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
