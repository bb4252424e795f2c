import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from storage_steps import load, save

import tablekin
from tablekin.errors import TablekinError
from tablekin.storage.value_formats import field_metadata

POOLS = []  # one must outlive every buffer that came from it
WRAPS = {"objects": lambda value: {"a": value}, "arrays": lambda value: [value]}


def nested(levels, wrap):
    value = 1
    for _ in range(levels):
        value = wrap(value)
    return value


def lines(folder, values):
    (folder / "t.jsonl").write_text("".join(json.dumps({"x": value}) + "\n" for value in values))
    return folder / "t.jsonl"


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
@pytest.mark.parametrize("levels", [16, 17, 70, 100])
def test_json_up_to_the_limit_comes_back(tmp_path, wrap, levels):
    source = lines(tmp_path, [nested(levels, wrap), None])
    assert save(load(source), tmp_path / "out.jsonl").read_text() == source.read_text()
    assert len(load(save(load(source), tmp_path / "out.parquet"))["out"]) == 2


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
@pytest.mark.parametrize("levels", [101, 800])
def test_deeper_json_is_refused(tmp_path, wrap, levels):
    values = [None, nested(levels, wrap)]
    documents = pa.table({"x": pa.array(map(json.dumps, values), pa.string()).cast(pa.json_())})
    for source in (lines(tmp_path, values), pd.DataFrame({"x": values}), documents):
        with pytest.raises(TablekinError, match="nests too deeply: the limit is 100"):
            load(source)


def test_brackets_in_text_and_side_by_side_are_no_nesting(tmp_path):
    assert len(load(lines(tmp_path, [{"a": '\\"' + "[" * 300}, [[]] * 300]))["t"]) == 2


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
def test_nested_types_have_a_limit_too(tmp_path, wrap):
    for levels in (31, 120):
        pq.write_table(table := pa.table({"x": [nested(levels, wrap)]}), tmp_path / "t.parquet", store_schema=False)
        for source in (table, tmp_path / "t.parquet"):
            with pytest.raises(TablekinError, match="nests too deeply: the limit is 30"):
                load(source)


def test_the_deepest_values_go_through_a_model():
    real = pa.table({name: [nested(30, wrap)] * 20 for name, wrap in WRAPS.items()})
    frame = pd.DataFrame({name: [nested(100, wrap)] * 20 for name, wrap in WRAPS.items()})
    made = tablekin.fit({"typed": real, "objects": frame}, params={"training.steps": 2}).sample()
    assert [each.shape for each in made.values()] == [(20, 2)] * 2


@pytest.mark.parametrize(
    "values",
    [
        [{f"sku{row}": 1} for row in range(3000)],
        [[{"stock": {f"sku{row}": 1}}] for row in range(3000)],
        [*[None] * 3000, {f"sku{row}": 1 for row in range(3000)}],
    ],
    ids=["own keys", "further in", "one large"],
)
def test_an_object_that_is_a_map_costs_no_cell_for_each_key_and_row(tmp_path, values, monkeypatch):
    monkeypatch.setattr("tablekin.storage.files.json_lines.FIRST_BATCH_ROWS", len(values))
    source, pool, usual = (
        lines(tmp_path, values),
        pa.proxy_memory_pool(pa.default_memory_pool()),
        pa.default_memory_pool(),
    )
    pa.set_memory_pool(pool)
    try:
        assert field_metadata.is_json(load(source)["t"].field("x"))
    finally:
        pa.set_memory_pool(usual)
        POOLS.append(pool)
    assert pool.max_memory() < 100 * source.stat().st_size
    assert save(load(source), tmp_path / "out.jsonl").read_text() == source.read_text()


def test_records_that_are_maps_are_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(f'{{"secret{row}": 1}}\n' for row in range(3000)))
    with pytest.raises(TablekinError, match="names of their own") as error:
        load(tmp_path)
    assert "secret" not in str(error.value)
