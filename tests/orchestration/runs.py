"""Runs hand-made nodes through the runner."""

import time

from kedro.io import DataCatalog, MemoryDataset, Version
from kedro.pipeline import Pipeline

from tablekin.orchestration.datasets import TextDataset
from tablekin.orchestration.execution.runner import Runner
from tablekin.orchestration.provided import ProvidedDataset, SpreadDataset
from tablekin.parameters import RunnerSettings
from tablekin.pipelines.naming import SPREAD


def run(nodes, given, workspace=None, **settings):
    pipeline = Pipeline(nodes)
    given = given | {"params:runner": RunnerSettings(**settings), "params:workspace": workspace}
    catalog = DataCatalog({name: ProvidedDataset(value) for name, value in given.items()})
    catalog["resources"], catalog[SPREAD] = MemoryDataset(), SpreadDataset(map)
    version = Version(None, str(time.time_ns()))
    for name in pipeline.all_outputs():
        catalog[name] = TextDataset(filepath=str(workspace / name), version=version) if workspace else MemoryDataset()
    Runner().run(pipeline, catalog)
    return catalog


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
