"""Tables larger than memory: every piecewise step gives what the whole one does."""

import datetime as dt
import mmap
import signal
import threading
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from in_pieces import both_ways, in_pieces

from tablekin.errors import TablekinError
from tablekin.schema import ForeignKey
from tablekin.tables import chunks, joins, keys
from tablekin.tables.float_encoding import FloatEncoding

ROWS = 300
KINDS = {
    "text": lambda numbers: pa.array([f"k{number}" for number in numbers]),
    "view": lambda numbers: pa.array([f"k{number}" for number in numbers], pa.string_view()),
    "labels": lambda numbers: pa.array([f"k{number}" for number in numbers]).dictionary_encode(),
    "huge": lambda numbers: pa.array(numbers.astype(np.uint64) + np.uint64(2**63)),
    "float": lambda numbers: pa.array(numbers / 4),
    "nanoseconds": lambda numbers: pa.array(numbers, pa.timestamp("ns", "Europe/Paris")),
    "span": lambda numbers: pa.array(numbers, pa.duration("ns")),
    "date": lambda numbers: pa.array([dt.date(2000, 1, 1) + dt.timedelta(int(number)) for number in numbers]),
    "decimal": lambda numbers: pa.array([Decimal(int(number)) for number in numbers], pa.decimal256(50, 2)),
    "uuid": lambda numbers: pa.array([int(number).to_bytes(16) for number in numbers], pa.uuid()),
    "nothing": lambda numbers: pa.nulls(len(numbers)),
}


def column(kind, values, seed=0, rows=ROWS):
    """With a run of missing values."""
    made = KINDS[kind](np.random.default_rng(seed).integers(0, values, rows - 9))
    return pa.chunked_array([made[:50], pa.nulls(9, made.type), made[50:]])


@pytest.fixture
def table():
    return pa.table({kind: column(kind, 40) for kind in KINDS}, metadata={"note": "kept"})


def is_mapped(values):
    return isinstance(getattr(values.base, "obj", None), mmap.mmap)


def test_a_large_table_leaves_memory_and_stays_the_same(table, tmp_path):
    with in_pieces():
        assert chunks.is_large(table)
        assert max(map(len, chunks.pieces(table))) < ROWS / 4
        before = pa.total_allocated_bytes()
        spooled = chunks.spool(chunks.pieces(table))
        assert pa.total_allocated_bytes() - before < table.nbytes / 4
        chunks.write(spooled, tmp_path / "table.arrow")
        chunks.release()
        assert chunks.read(tmp_path / "table.arrow").equals(table, check_metadata=True)


def test_an_empty_table_has_one_piece(table):
    with in_pieces():
        assert chunks.spool(chunks.pieces(table[:0])).schema == table.schema


def test_rows_are_taken_and_kept_in_order(table):
    random = np.random.default_rng(0)
    rows, kept = random.integers(0, ROWS, 70), random.random(ROWS) < 0.5
    listed = table.drop_columns("nanoseconds").drop_columns("span")
    with in_pieces():
        taken, left = chunks.take(listed.drop_columns("view"), rows), chunks.keep(listed, kept)
    assert taken.to_pylist() == listed.drop_columns("view").take(rows).to_pylist()
    assert left.to_pylist() == [row for row, stays in zip(listed.to_pylist(), kept, strict=True) if stays]


def test_long_arrays_are_mapped_and_survive_a_release():
    with in_pieces():
        squares = chunks.gather(lambda span: keys.positions(span) ** 2, ROWS)
        spilled = chunks.spill_to_disk(np.arange(ROWS))
        spilled[7] = -1
        chunks.release()
        text = chunks.spool_bytes([b"ab"] * ROWS)
        lengths = chunks.transform(pc.utf8_length, column("text", 40))
    assert is_mapped(squares)
    assert isinstance(text.obj, mmap.mmap)
    assert (squares == np.arange(ROWS) ** 2).all()
    assert spilled[6:9].tolist() == [6, -1, 8]
    assert text == b"ab" * ROWS
    assert lengths.equals(pc.utf8_length(column("text", 40)))


@pytest.mark.parametrize("kind", KINDS)
def test_keys_are_numbered_and_joined_alike(kind):
    child = pa.table({"a": column(kind, 2000), "b": column("text", 2, seed=1)})
    parent = pa.table({"a": column(kind, 2000, seed=2), "b": column("text", 2, seed=3)})
    key = ForeignKey(columns=("a", "b"), parent="parent", parent_columns=("a", "b"))
    for work in (
        lambda: keys.key_numbers(child.columns),
        lambda: keys.parent_rows(child, parent, key),
        lambda: FloatEncoding.fit(child["a"], "id").numbers(child["a"]),
    ):
        np.testing.assert_array_equal(*both_ways(work))


def test_keys_against_plain_python():
    table = pa.table({"a": column("text", 12), "b": column("float", 5, seed=1)})
    rows = [None if None in row.values() else tuple(row.values()) for row in table.to_pylist()]
    order = [row for row in dict.fromkeys(rows) if row]
    for numbers in both_ways(lambda: keys.key_numbers(table.columns)):
        assert numbers.tolist() == [order.index(row) if row else -1 for row in rows]
    for repeats in both_ways(lambda: keys.repeats(table.columns)):
        assert repeats.tolist() == [bool(row) and row in rows[:at] for at, row in enumerate(rows)]


def test_a_foreign_key_may_have_another_type():
    child, parent = pa.table({"to": pa.array(["7", "x", None] * 50)}), pa.table({"id": np.arange(ROWS)})
    key = ForeignKey(columns=("to",), parent="parent", parent_columns=("id",))
    for rows in both_ways(lambda: keys.parent_rows(child, parent, key)):
        assert rows.tolist() == [7, -1, -1] * 50
    for orphans in both_ways(lambda: keys.orphans(child, parent, key)):
        assert orphans.tolist() == [False, True, False] * 50


def test_predecessors_follow_the_order_within_each_group():
    order = pa.chunked_array([[3, 1, None, 1, 5, 2]])
    assert joins.predecessors(np.array([0, 0, 0, 0, -1, 1]), [order]).tolist() == [3, -1, 0, 1, -1, -1]


def test_ctrl_c_in_the_engine_stays_ctrl_c(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt), chunks.duckdb_connection(50) as engine:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        sum(len(rows) for rows in engine.sql("SELECT hash(range) FROM range(10000000000)").to_arrow_reader(100_000))


def test_a_join_gets_more_memory_where_it_must(monkeypatch):
    monkeypatch.setattr(chunks, "DUCKDB_MEGABYTES", 4)
    long = pa.chunked_array([[f"{number % 10}{'x' * 100_000}" for number in range(40)]])
    assert joins.first_matches([long], [long]).tolist() == [*range(10)] * 4
    monkeypatch.setattr(joins, "MORE_MEMORY", [1])
    with pytest.raises(TablekinError, match="ran out of memory"):
        joins.first_matches([long], [long])
