import importlib.util

import numpy as np
import pyarrow as pa
import pytest

from tablekin.planning.column_order import Associations, OrderingSettings, importance_order, measure_associations
from tablekin.schema import TableSchema

ROWS = 3000
DEFAULTS = OrderingSettings()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def measure(columns, seed=0, **settings):
    table = pa.table(columns)
    kinds = {field.name: "categorical" if field.type == pa.string() else "numerical" for field in table.schema}
    return measure_associations(table, TableSchema(columns=kinds), OrderingSettings(**settings), seed)


def test_all_three_measures_agree_with_dython(rng):
    nominal = pytest.importorskip("dython.nominal")
    hidden = rng.normal(size=ROWS)
    columns = {f"number {noise}": sign * hidden + noise * rng.normal(size=ROWS) for sign, noise in ((1, 1), (-1, 0.4))}
    for levels in (2, 4, 9):
        blurred = hidden + rng.normal(size=ROWS)
        columns[f"label {levels}"] = np.digitize(blurred, np.linspace(-1, 2, levels - 1)).astype(str)
    reference = nominal.associations(pa.table(columns).to_pandas(), compute_only=True)["corr"].to_numpy(float)
    np.testing.assert_allclose(measure(columns).matrix, abs(reference), atol=0.003)  # dython's eta is not adjusted


def test_missing_numbers_are_left_out_pair_by_pair(rng):
    first, labels = rng.normal(size=ROWS), rng.integers(0, 3, ROWS)
    second = np.where(rng.random(ROWS) < 0.4, np.nan, first + labels)
    columns = {"first": first, "second": pa.array(second, from_pandas=True), "label": labels.astype(str)}
    complete = measure(pa.table(columns).drop_null()).matrix
    np.testing.assert_allclose(measure(columns).matrix[1], complete[1], atol=1e-4)


def test_a_missing_label_is_a_label():
    assert measure({"a": ["x", None] * 50, "b": ["p", "q"] * 50}).matrix[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("levels", [300, 10**9])
def test_many_levels_do_not_look_associated(rng, levels):
    columns = {
        name: rng.integers(0, count, ROWS).astype(str) for name, count in (("a", levels), ("b", levels), ("c", 3))
    }
    measured = measure(columns | {"number": rng.normal(size=ROWS)})
    assert (measured.matrix - np.eye(4)).max() < 0.2
    assert (measured.explained - np.eye(4)).max() < 0.05


def test_dates_count_as_numbers_and_made_up_columns_are_left_out():
    days = np.arange(100)
    table = pa.table({"id": days, "day": days.astype("datetime64[D]"), "note": ["x"] * 100, "tiny": days * 1e-200})
    schema = TableSchema(columns={"id": "id", "day": "datetime", "note": "text", "tiny": "numerical"})
    measured = measure_associations(table, schema, DEFAULTS, 0)
    assert measured.columns == ("day", "tiny")
    np.testing.assert_allclose(measured.matrix, 1, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 3, 50])
def test_constant_and_empty_columns_go_with_nothing(rows):
    table = pa.table({"a": [0.1] * 50, "b": ["x"] * 50, "c": pa.nulls(50, pa.float64()), "d": np.arange(50)})
    np.testing.assert_allclose(measure(table.slice(0, rows)).matrix, np.eye(4), atol=1e-6)


def test_a_column_comes_before_those_that_it_determines_with_its_near_duplicates(rng):
    city = rng.integers(0, 40, ROWS)
    metres = rng.normal(size=ROWS)
    columns = {
        "noise": rng.normal(size=ROWS),
        "metres": metres,
        "rent": rng.normal(size=40)[city] + rng.normal(size=ROWS),
        "country": (city // 10).astype(str),
        "city": city.astype(str),
        "feet": metres * 3.28,
    }
    measured = measure(columns)
    assert importance_order(measured, DEFAULTS) == ["city", "country", "metres", "feet", "rent", "noise"]
    assert importance_order(measured, OrderingSettings(order="file")) == list(columns)


def test_the_seed_chooses_the_sample(rng):
    columns = {"a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS)}
    first, again, other = (measure(columns, seed, sample_rows=100).matrix[0, 1] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("columns", [{}, {"a": [1, 2, 3, 5], "b": ["x", "x", "x", "y"]}])
def test_associations_survive_saving(columns):
    measured = measure(columns)
    loaded = Associations.from_arrow(measured.to_arrow())
    assert loaded.columns == measured.columns
    np.testing.assert_array_equal([loaded.matrix, loaded.explained], [measured.matrix, measured.explained])


def test_cuda_agrees_with_the_cpu_and_says_if_it_is_not_used(rng, caplog):
    columns = {"a": rng.normal(size=99), "b": rng.integers(0, 3, 99).astype(str), "c": ["x", "y", "z"] * 33}
    np.testing.assert_allclose(measure(columns, device="cuda").matrix, measure(columns).matrix, atol=1e-4)
    has_gpu = importlib.util.find_spec("cupy") and importlib.import_module("cupy").is_available()
    assert ("tablekin[gpu]" in caplog.text) == (not has_gpu)


@pytest.mark.gpu
def test_cupy_agrees_with_numpy_on_a_wide_table(rng, caplog):
    if not pytest.importorskip("cupy").is_available():
        pytest.skip("needs a CUDA GPU")
    values = rng.normal(size=ROWS) + rng.normal(size=(300, ROWS))
    columns = {f"c{at}": each if at % 2 else each.round().astype(str) for at, each in enumerate(values)}
    on_gpu, on_cpu = (measure(columns, device=device) for device in ("cuda", "cpu"))
    np.testing.assert_allclose([on_gpu.matrix, on_gpu.explained], [on_cpu.matrix, on_cpu.explained], atol=1e-4)
    assert "tablekin[gpu]" not in caplog.text
