"""Every Arrow type goes in and comes out of a whole run as itself."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tablekin
from tablekin.tables.float_encoding import FloatEncoding

ROWS = 200
rng = np.random.default_rng(0)
gaps = rng.random(ROWS) < 0.15


def ticks(low, high, type, step=1):
    return pa.array((rng.integers(low, high, ROWS) * step).astype(f"int{type.bit_width}"), mask=gaps).view(type)


local_midnights = pc.assume_timezone(ticks(19_000, 19_700, pa.timestamp("ms"), 86_400_000), "Europe/Berlin")
QUANTITIES = {
    "int8": pa.array(rng.integers(-128, 128, ROWS), pa.int8(), mask=gaps),
    "beyond 2^53": pa.array(2**62 + rng.integers(0, 10**6, ROWS), mask=gaps),
    "far below": pa.array(-(2**63) + rng.integers(0, 10**6, ROWS), mask=gaps),
    "uint64": pa.array(np.uint64(2**64 - 1) - rng.integers(0, 10**6, ROWS).astype(np.uint64), mask=gaps),
    "float32": pa.array(rng.random(ROWS).round(2), pa.float32(), mask=gaps),
    "tiny": pa.array(rng.random(ROWS) * 1e-30, mask=gaps),
    "decimal": pa.array(
        [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(0, 10**6, ROWS)], pa.decimal128(6, 2), mask=gaps
    ),
    "date": ticks(-151_000, 2_932_000, pa.date32()),
    "nanoseconds": ticks(16 * 10**14, 17 * 10**14, pa.timestamp("ns"), 1000),
    "zoned": ticks(16 * 10**11, 17 * 10**11, pa.timestamp("ms", "Asia/Tokyo")),
    "local midnights": local_midnights,
    "time": ticks(0, 86_400, pa.time32("ms"), 1000),
    "duration": ticks(-(10**9), 10**9, pa.duration("us")),
}
OTHERS = {
    "flag": pa.array(rng.random(ROWS) < 0.3, mask=gaps),
    "label": pa.array(rng.choice(["NA", "", "007"], ROWS), mask=gaps),
    "dictionary": pa.array(rng.choice(["a", "b"], ROWS), mask=gaps).dictionary_encode(),
    "constant": pa.array([datetime.date(1555, 1, 1)] * ROWS),
    "all missing": pa.nulls(ROWS, pa.float64()),
    "no type": pa.nulls(ROWS),
    "bytes": pa.array([rng.bytes(8) for _ in range(ROWS)], mask=gaps),
    "list": pa.array([[1, 2]] * ROWS, pa.list_(pa.field("element", pa.int64())), mask=gaps),
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_numbering_is_reversible(name):
    column = pa.chunked_array([QUANTITIES[name]])
    numbering = FloatEncoding.fit(column, "numerical")
    assert numbering.values(numbering.numbers(column), column.type).equals(QUANTITIES[name])


@pytest.fixture(scope="module")
def tables(tablekin_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    pq.write_table(pa.table(QUANTITIES | OTHERS), folder / "real.parquet")
    kinds = ", ".join(f'"{name}": numerical' for name in ("beyond 2^53", "far below", "uint64"))
    (folder / "kinds.yml").write_text(f"tables: {{real: {{primary_key: [], columns: {{{kinds}}}}}}}")
    arguments = ("--output", folder / "fake.parquet", "--schema", folder / "kinds.yml", "--params", "training.steps=5")
    tablekin_command("run", folder / "real.parquet", *arguments)
    return pq.read_table(folder / "real.parquet"), pq.read_table(folder / "fake.parquet")


def test_columns_order_and_types_are_the_sources(tables):
    real, fake = tables
    assert fake.schema.equals(real.schema)
    assert len(fake) == ROWS


@pytest.mark.parametrize("name", QUANTITIES)
def test_quantities_stay_in_range_varied_and_with_gaps(tables, name):
    real, fake = (table[name].drop_null().to_pylist() for table in tables)
    assert min(real) <= min(fake) < max(fake) <= max(real)
    assert len(set(fake)) > len(set(real)) / 2
    assert len(fake) < ROWS


def test_labels_constants_and_empty_columns_are_kept(tables):
    real, fake = tables
    for name in ("flag", "label", "dictionary", "constant", "all missing", "no type"):
        assert set(fake[name].to_pylist()) == set(real[name].to_pylist())


def test_local_midnights_stay_midnights(tables):
    assert set(pc.hour(tables[1]["local midnights"]).drop_null().to_pylist()) == {0}


def test_the_ends_of_a_type_recur_as_they_are():
    rng = np.random.default_rng(0)
    ends = {"until": pd.Timestamp.max, "since": pd.Timestamp.min, "ratio": np.inf, "limit": 2**63 - 1}
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 200), "D")).as_unit("ns")
    real = pd.DataFrame(
        {"until": days, "since": days[::-1], "ratio": rng.random(200), "limit": rng.integers(99, size=200)}
    )
    for column, end in ends.items():
        real.loc[rng.random(200) < 0.3, column] = end
    made = tablekin.fit(real, params={"training.steps": 3}).sample()["table"]
    for column, end in ends.items():
        usual = real[column][real[column] != end]
        assert (made[column] == end).mean() == pytest.approx((real[column] == end).mean(), abs=0.05)
        assert made[column][made[column] != end].between(usual.min(), usual.max()).mean() > 0.95
