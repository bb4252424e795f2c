import re

import pytest
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin import parameters
from tablekin.orchestration.configuration import shipped_catalog
from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.lineage.graph import Graph
from tablekin.pipelines import create_pipelines
from tablekin.pipelines.naming import views
from tablekin.tables.slugs import slug

AWKWARD = ["plan", "Plan", "a b", "a_b", "a__raw", "../up", "{x}", "顧客", "", "x" * 300, "2024"]


def test_slugs_are_plain_and_distinct():
    slugs = [slug(name) for name in AWKWARD]
    assert all(re.fullmatch(r"[a-z0-9_]{1,70}", each) for each in slugs)
    assert len(set(slugs)) == len(AWKWARD)
    assert slug("order_lines") == "order_lines"


@pytest.mark.filterwarnings("error", "ignore:register_new_resolver")
def test_every_output_is_saved_atomically_in_a_place_of_its_own(tmp_path):
    pipeline = Pipeline(create_pipelines(AWKWARD, {}).values())
    catalog = DataCatalog.from_config(shipped_catalog(tmp_path))
    datasets = [catalog[name] for name in Graph(pipeline.nodes, views(AWKWARD)).producer]
    assert all(isinstance(dataset, AtomicDataset) and dataset.resolve_save_version() for dataset in datasets)
    assert len({str(dataset) for dataset in datasets}) == len(datasets)


def test_as_few_datasets_pass_between_the_stages_for_many_tables_as_for_one():
    def between(tables):
        inputs = {name for stage in create_pipelines(tables, {}).values() for name in stage.inputs()}
        return {name.partition("@")[0] for name in inputs}

    assert between(AWKWARD) == between(["t"])


def test_every_parameter_in_the_graph_is_one_that_a_user_can_set():
    inputs = Pipeline(create_pipelines(["t"], {}).values()).inputs()
    assert {name.removeprefix("params:") for name in inputs if ":" in name} <= set(parameters.names())


def test_a_tag_selects_one_table():
    training = create_pipelines(["a", "b"], {})["training"]
    assert [node.name for node in training.filter(tags=["table.b"]).nodes] == ["training.train_b"]
