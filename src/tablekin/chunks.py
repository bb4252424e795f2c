"""Tables larger than memory. They are Arrow tables like any other, mapped from a file and read a piece at a time.

Pages that were read count as the process's memory until they are released, which loses nothing.
"""

import itertools
import mmap
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    import duckdb

ROWS = 500_000  # the most that is worked on at once, in rows of up to `COLUMNS` columns
COLUMNS = 25
PIECES = 8  # in that many rows
MEMORY_BYTES = 32 * 2**20  # a larger spool moves to a file
ENGINE_MEMORY = "300MB"
RELEASE_SECONDS = 0.02

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock = threading.Lock()


def weight(rows: int, columns: int) -> float:
    """A table's size, as a share of what is worked on at once."""
    return rows * max(columns / COLUMNS, 1) / ROWS


def is_large(*tables: pa.Table) -> bool:
    return sum(weight(*table.shape) for table in tables) > 1


def piece_rows(columns: int) -> int:
    return max(int(1 / (PIECES * weight(1, columns))), 1)


def pieces(table: pa.Table) -> Iterator[pa.Table]:
    """Consecutive slices: at least one, even of an empty table."""
    rows = piece_rows(table.num_columns)
    for start in range(0, max(len(table), 1), rows):
        yield table.slice(start, rows)
        if len(table) > rows:
            release()


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """These rows, in memory. Arrow's own `take` would first copy each whole column."""
    if not is_large(table):
        return table.take(rows)
    order, size = np.argsort(rows, kind="stable"), piece_rows(table.num_columns)
    groups = np.split(rows[order] % size, np.searchsorted(rows[order], np.arange(size, len(table), size)))
    taken = pa.concat_tables(piece.take(group) for piece, group in zip(pieces(table), groups, strict=True))
    return taken.take(np.argsort(order))


class Spool:
    """Collects a table piece by piece: in memory while it is small, and then in a private file with no name."""

    def __init__(self, schema: pa.Schema | None = None) -> None:
        """Without a schema, the first piece's is taken."""
        self._schema, self._held, self._bytes = schema, list[pa.RecordBatch](), 0
        self._file: IO[bytes] | None = None

    def add(self, piece: pa.Table | pa.RecordBatch) -> None:
        self._schema = piece.schema if self._schema is None else self._schema
        self._held += piece.to_batches() if isinstance(piece, pa.Table) else [piece]
        self._bytes += piece.nbytes
        if self._bytes > MEMORY_BYTES:
            if not self._file:
                self._file = tempfile.TemporaryFile(prefix="tablekin-")  # noqa: SIM115 - `table` closes it
                self._writer = pa.ipc.new_stream(self._file, self._schema)
            for batch in self._held:
                self._writer.write_batch(batch)
            self._held = []

    def table(self) -> pa.Table:
        """Ends the spool."""
        if not self._file:
            return pa.Table.from_batches(self._held, self._schema)
        with self._file:
            self._writer.close()
            self._file.flush()
            return _mapped(self._file)


def spool(parts: Iterable[pa.Table | pa.RecordBatch], schema: pa.Schema | None = None) -> pa.Table:
    collected = Spool(schema)
    for part in parts:
        collected.add(part)
    return collected.table()


def write(table: pa.Table, path: Path) -> None:
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        for piece in pieces(table):
            writer.write_table(piece)


def read(path: Path) -> pa.Table:
    """A large file is mapped. A small one is read, as each mapping keeps a file open."""
    if path.stat().st_size <= MEMORY_BYTES // PIECES:
        return pa.ipc.open_stream(path.read_bytes()).read_all()
    with path.open("rb") as file:
        return _mapped(file)


def park(values: np.ndarray) -> np.ndarray:
    """The same array. A long one is moved to a private file with no name, and can still be written to."""
    if values.nbytes <= MEMORY_BYTES // PIECES:
        return values
    with tempfile.TemporaryFile(prefix="tablekin-") as file:
        values.tofile(file)
        file.flush()
        mapping = _map(file, mmap.ACCESS_WRITE)
    release()
    return np.frombuffer(mapping, values.dtype).reshape(values.shape)


def release() -> None:
    with _lock:
        mappings = list(_mappings) if hasattr(mmap, "MADV_DONTNEED") else []
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)


@contextmanager
def releasing() -> Iterator[None]:
    """For a library that walks through a mapped table by itself."""
    over = threading.Event()

    def keep_releasing() -> None:
        while not over.wait(RELEASE_SECONDS):
            release()

    threading.Thread(target=keep_releasing, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def reader(table: pa.Table) -> pa.RecordBatchReader:
    batches = itertools.chain.from_iterable(piece.to_batches() for piece in pieces(table))
    return pa.RecordBatchReader.from_batches(table.schema, batches)


@contextmanager
def engine() -> Iterator["duckdb.DuckDBPyConnection"]:
    """DuckDB with bounded memory, for joins and sorts. What it spills is private, and gone afterwards."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="tablekin-") as scratch:
        config = {"memory_limit": ENGINE_MEMORY, "temp_directory": scratch, "threads": "2"}
        with duckdb.connect(config={**config, "autoinstall_known_extensions": False}) as connection, releasing():
            yield connection


def _map(file: IO[bytes], access: int) -> mmap.mmap:
    mapping = mmap.mmap(file.fileno(), 0, access=access)
    with _lock:
        _mappings.add(mapping)
    return mapping


def _mapped(file: IO[bytes]) -> pa.Table:
    with releasing():
        table = pa.ipc.open_stream(pa.py_buffer(_map(file, mmap.ACCESS_READ))).read_all()
    release()
    return table
