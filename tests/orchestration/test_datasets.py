import datasets
import numpy as np
import pyarrow as pa
import pytest
from kedro.io import DatasetError, Version

from tablekin.orchestration.datasets import ArrowDataset, ArrowFolderDataset, TokensDataset


def test_a_failed_save_leaves_the_earlier_version_as_the_newest(tmp_path):
    path = str(tmp_path / "odd [name]" / "tables")
    table = pa.table({"a": [1, 2]}, metadata={"kept": "yes"})
    ArrowFolderDataset(filepath=path, version=Version(None, "1")).save({"../x": table})
    with pytest.raises(DatasetError):
        ArrowFolderDataset(filepath=path, version=Version(None, "2")).save({"good": table, "bad": None})
    [(name, loaded)] = ArrowFolderDataset(filepath=path, version=Version(None, "3")).load().items()
    assert name == "../x"
    assert loaded.equals(table, check_metadata=True)


@pytest.mark.parametrize("kind", [ArrowDataset, TokensDataset])
def test_tables_are_memory_mapped(kind, tmp_path):
    table = pa.table({"a": np.arange(500_000)})
    dataset = kind(filepath=str(tmp_path / "t"), version=Version(None, "1"))
    dataset.save(table if kind is ArrowDataset else {"rows": table})
    before = pa.total_allocated_bytes()
    loaded = dataset.load()
    assert pa.total_allocated_bytes() - before < table.nbytes / 10
    assert table.equals(loaded if kind is ArrowDataset else loaded["rows"])


def test_tokens_are_a_hugging_face_dataset_that_keeps_types_and_empty_parts(tmp_path):
    codes = pa.FixedSizeListArray.from_arrays(np.arange(6, dtype=np.int16), 3)
    table = pa.table({"odd name.1": np.array([1, 2], np.int8), "codes": codes})
    parts = {"rows": table, "none": table.slice(0, 0)}
    dataset = TokensDataset(filepath=str(tmp_path / "odd [name]" / "tokens"), version=Version(None, "1"))
    dataset.save(parts)
    assert dataset.load() == parts
    assert datasets.load_from_disk(dataset.path)["rows"][1] == {"odd name.1": 2, "codes": [3, 4, 5]}
