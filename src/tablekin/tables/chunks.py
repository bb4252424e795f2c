"""Out-of-core tables: Arrow tables that are memory-mapped from a file, and processed a piece at a time.

A pass takes linear time and the memory of one piece. Pages that were read count as the process's memory until they are
released, which loses nothing.
"""

import mmap
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from tablekin.atomic_write import temporary_folder

if TYPE_CHECKING:
    import duckdb

ROWS = 500_000  # the most that is worked on at once, in rows of up to `COLUMNS` columns
COLUMNS = 25
PIECES = 8  # in that many rows
MEMORY_BYTES = 32 * 2**20  # a larger spool moves to a file
DUCKDB_MEGABYTES = 128
RELEASE_SECONDS = 0.02

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock = threading.Lock()


def relative_size(rows: int, columns: int) -> float:
    """A table's size, as a share of what is worked on at once."""
    return rows * max(columns / COLUMNS, 1) / ROWS


def is_large(*tables: pa.Table) -> bool:
    return sum(relative_size(*table.shape) for table in tables) > 1


def piece_rows(columns: int) -> int:
    return max(int(1 / (PIECES * relative_size(1, columns))), 1)


def spans(rows: int, columns: int = 1) -> Iterator[slice]:
    """Consecutive stretches of so many rows: at least one, even of none."""
    size = piece_rows(columns)
    for start in range(0, max(rows, 1), size):
        yield slice(start, min(start + size, rows))
        if rows > size:
            release()


def pieces(table: pa.Table) -> Iterator[pa.Table]:
    return (table[span] for span in spans(*table.shape))


def transform(function: Callable[..., pa.Array | pa.ChunkedArray], *columns: pa.ChunkedArray) -> pa.ChunkedArray:
    """`function(*columns)`, for a function that treats each row by itself and always gives the same type."""
    if len(columns[0]) <= ROWS:
        result = function(*columns)
        return result if isinstance(result, pa.ChunkedArray) else pa.chunked_array([result])
    return spool_column(function(*(column[span] for column in columns)) for span in spans(len(columns[0])))


def gather(function: Callable[[slice], np.ndarray], rows: int) -> np.ndarray:
    """`function(slice(0, rows))`, for a function that treats each row by itself. A long result is spilled."""
    if rows <= ROWS:
        return function(slice(0, rows))
    result = zeros(rows, function(slice(0, 1)).dtype)
    for span in spans(rows):
        result[span] = function(span)
    return result


def keep(table: pa.Table, kept: np.ndarray) -> pa.Table:
    """The rows that a mask marks. A large result is mapped."""
    if kept.all():
        return table
    if not is_large(table):
        return _filtered(table, kept)
    return spool((_filtered(table[span], kept[span]) for span in spans(*table.shape)), table.schema)


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """These rows, in memory. Arrow's own `take` would first copy each whole column."""
    if table.nbytes <= MEMORY_BYTES // PIECES:
        return table.take(rows)
    batches, order = table.to_batches(), np.argsort(rows, kind="stable")
    starts = np.cumsum([0, *map(len, batches)])
    groups = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    with releasing():
        taken = [batches[at].take(group - starts[at]) for at, group in enumerate(groups) if len(group)]
    release()
    return pa.Table.from_batches(taken, table.schema).take(np.argsort(order))


def take_values(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    return take(pa.table([column], ["values"]), rows)[0]


class Spool:
    """A table that is collected piece by piece: in memory while it is small, then in a private file with no name."""

    def __init__(self, schema: pa.Schema | None = None, share: float = 1) -> None:
        """Without a schema, the first piece's is taken. It may hold `share` of `MEMORY_BYTES` in memory."""
        self._most = share * MEMORY_BYTES
        self._schema, self._held, self._bytes = schema, list[pa.RecordBatch](), 0
        self._file: IO[bytes] | None = None

    def add(self, piece: pa.Table | pa.RecordBatch) -> None:
        self._schema = piece.schema if self._schema is None else self._schema
        self._held += piece.to_batches() if isinstance(piece, pa.Table) else [piece]
        self._bytes += piece.nbytes
        if self._bytes > self._most:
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


def spool_column(parts: Iterable[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    """At least one part, all of one type. A table has many columns, so each gets little memory."""
    collected = Spool(share=1 / PIECES)
    for part in parts:
        collected.add(pa.table([part], ["values"]))
    return collected.table()[0]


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


def spill_to_disk(values: np.ndarray) -> np.ndarray:
    """The same array. A long one is moved to a private file with no name, and can still be written to."""
    if values.nbytes <= MEMORY_BYTES // PIECES:
        return values
    with tempfile.TemporaryFile(prefix="tablekin-") as file:
        values.tofile(file)
        file.flush()
        mapping = _map(file, mmap.ACCESS_WRITE)
    release()
    return np.frombuffer(mapping, values.dtype).reshape(values.shape)


def zeros(rows: int, dtype: npt.DTypeLike) -> np.ndarray:
    """A long array is spilled from the start."""
    if (size := rows * np.dtype(dtype).itemsize) <= MEMORY_BYTES // PIECES:
        return np.zeros(rows, dtype)
    with tempfile.TemporaryFile(prefix="tablekin-") as file:
        file.truncate(size)
        return np.frombuffer(_map(file, mmap.ACCESS_WRITE), dtype)


def spool_bytes(blocks: Iterable[bytes | memoryview]) -> memoryview:
    """The blocks end to end, mapped from a private file with no name if they are long."""
    with tempfile.SpooledTemporaryFile(MEMORY_BYTES // PIECES, prefix="tablekin-") as file:
        for block in blocks:
            file.write(block)
        if file.tell() > MEMORY_BYTES // PIECES:
            file.flush()
            return memoryview(_map(file, mmap.ACCESS_READ))
        file.seek(0)
        return memoryview(file.read())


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


@contextmanager
def duckdb_connection(megabytes: int) -> Iterator["duckdb.DuckDBPyConnection"]:
    """DuckDB with bounded memory, for joins and sorts. What it spills is private, and gone afterwards."""
    import duckdb

    with temporary_folder() as scratch:
        config = {"memory_limit": f"{megabytes}MB", "temp_directory": str(scratch), "threads": "2"}
        with (
            duckdb.connect(config={**config, "autoinstall_known_extensions": False}) as connection,
            releasing(),
            interruptible(),
        ):
            yield connection


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into an error of its own."""
    try:
        yield
    except Exception as error:
        if re.search("Query interrupted|INTERRUPT Error", str(error)):
            raise KeyboardInterrupt from None
        raise


def _filtered(table: pa.Table, kept: np.ndarray) -> pa.Table:
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}  # Arrow cannot filter these
    mask = pa.array(kept)
    columns = [
        column.cast(views[column.type]).filter(mask).cast(column.type) if column.type in views else column.filter(mask)
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)


def _map(file: IO[bytes], access: int) -> mmap.mmap:
    _allow_open_files(2 * len(_mappings))
    mapping = mmap.mmap(file.fileno(), 0, access=access)
    with _lock:
        _mappings.add(mapping)
    return mapping


def _allow_open_files(count: int) -> None:
    """Each mapping keeps a file open, and a wide table has more columns than a process may open by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (2 * count if hard < 0 else min(2 * count, hard), hard))


def _mapped(file: IO[bytes]) -> pa.Table:
    with releasing():
        table = pa.ipc.open_stream(pa.py_buffer(_map(file, mmap.ACCESS_READ))).read_all()
    release()
    return table
