import json
import shutil

import pytest

import tablekin


@pytest.fixture
def folder(shop_model, tmp_path):
    return shutil.copytree(shop_model, tmp_path / "model")


def test_a_model_is_json_safetensors_and_lookup_tables(shop_model, shop_folder):
    files = [path for path in shop_model.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".parquet"}
    assert [path.name for path in files if path.suffix == ".parquet"] == ["regions.parquet"]
    content = b"".join(path.read_bytes() for path in files)
    assert b"real.person" not in content
    assert str(shop_folder).encode() not in content


@pytest.mark.parametrize("file", ["tablekin.json", "plan.json", "networks/customers/weights.safetensors"])
def test_a_cut_file_is_named(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:-9])
    with pytest.raises(tablekin.TablekinError, match=f"is damaged: {file}"):
        tablekin.load(folder)


def test_a_missing_file_is_named(folder):
    (folder / "vocabulary.json").unlink()
    with pytest.raises(tablekin.TablekinError, match=r"vocabulary\.json is missing"):
        tablekin.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "tablekin.json").write_text(json.dumps({"format_version": 99, "unheard_of": 1}))
    with pytest.raises(tablekin.TablekinError, match=r"format version 99.*Upgrade"):
        tablekin.load(folder)


def test_only_a_model_is_replaced_and_only_on_request(folder, tmp_path):
    model = tablekin.load(folder)
    with pytest.raises(tablekin.TablekinError, match="overwrite"):
        model.save(folder)
    (folder / "plan.json").unlink()
    model.save(folder, overwrite=True)
    assert (folder / "plan.json").exists()
    with pytest.raises(tablekin.TablekinError, match="not a tablekin model"):
        model.save(tmp_path, overwrite=True)
