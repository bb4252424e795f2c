import re

import pytest
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from tablekin.orchestration.datasets import AtomicDataset
from tablekin.orchestration.jobs.workspace import catalog_config
from tablekin.pipelines import create_pipelines
from tablekin.tables.slugs import slug

AWKWARD = ["plan", "Plan", "a b", "a_b", "a__raw", "../up", "{x}", "顧客", "", "x" * 300, "2024"]


def test_slugs_are_plain_and_distinct():
    slugs = [slug(name) for name in AWKWARD]
    assert all(re.fullmatch(r"[a-z0-9_]{1,70}", each) for each in slugs)
    assert len(set(slugs)) == len(AWKWARD)
    assert slug("order_lines") == "order_lines"


@pytest.mark.filterwarnings("error")
def test_every_output_is_saved_atomically_in_a_place_of_its_own(tmp_path):
    pipeline = Pipeline(create_pipelines(AWKWARD, {}).values())
    catalog = DataCatalog.from_config(catalog_config(tmp_path))
    datasets = [catalog[name] for name in pipeline.all_outputs()]
    assert all(isinstance(dataset, AtomicDataset) and dataset.resolve_save_version() for dataset in datasets)
    assert len({str(dataset) for dataset in datasets}) == len(datasets)


def test_only_costs_and_losses_are_previewed(tmp_path):
    pipeline = Pipeline(create_pipelines(["t"], {}).values())
    catalog = DataCatalog.from_config(catalog_config(tmp_path))
    assert [name for name in pipeline.all_outputs() if hasattr(catalog[name], "preview")] == ["t__metrics"]


def test_a_tag_selects_one_table():
    training = create_pipelines(["a", "b"], {})["training"]
    assert [node.name for node in training.filter(tags=["table.b"]).nodes] == ["training.train_b"]
