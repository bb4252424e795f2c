import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from orchestration.runs import contents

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


@pytest.fixture(scope="module")
def other_model():
    return tablekin.fit({"pets": pd.DataFrame({"age": [*range(20)] * 5})}, params={"training.steps": 5})


def test_replacing_a_model_removes_its_own_files_and_no_others(folder, other_model, tmp_path):
    theirs = ["approval.txt", ".git/HEAD", "networks/notes.md", "networks/customers/a.png", "lookup_tables/my.parquet"]
    for name in theirs:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    other_model.save(folder, overwrite=True)
    other_model.save(tmp_path / "fresh")
    assert contents(folder) == contents(tmp_path / "fresh") | dict.fromkeys(theirs, b"mine")
    assert not (folder / "networks" / "regions").exists()
    assert list(tablekin.load(folder).sample()) == ["pets"]


def test_an_edited_manifest_cannot_have_other_files_removed(folder, other_model, tmp_path):
    manifest = json.loads((folder / "tablekin.json").read_text())
    for name in ("approval.txt", "../outside.txt", str(tmp_path / "absolute.txt")):
        (folder / name).write_text("mine")
        manifest["sha256"][name] = "0"
    (folder / "tablekin.json").write_text(json.dumps(manifest))
    other_model.save(folder, overwrite=True)
    assert {path.stem for path in tmp_path.rglob("*.txt")} == {"approval", "outside", "absolute"}


def test_a_file_with_the_name_of_one_of_the_models_is_not_replaced(folder, other_model):
    (folder / "networks" / "pets").mkdir()
    (folder / "networks" / "pets" / "config.json").write_text("mine")
    with pytest.raises(tablekin.TablekinError, match=r"config\.json is not a file of the model"):
        other_model.save(folder, overwrite=True)
    (folder / "tablekin.json").write_text('{"my": "settings"}')
    with pytest.raises(tablekin.TablekinError, match="not a tablekin model"):
        other_model.save(folder, overwrite=True)


@pytest.mark.parametrize("moves", range(0, 14, 2))
def test_a_replacement_that_fails_leaves_the_old_model(folder, other_model, monkeypatch, moves):
    before, replace, count = contents(folder), Path.replace, iter(range(99))

    def failing(origin, target):
        if next(count) == moves:
            raise OSError("no space")
        return replace(origin, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OSError, match="no space"):
        other_model.save(folder, overwrite=True)
    assert contents(folder) == before
