"""Makes a table of a hundred rows count as too large for memory."""

from contextlib import contextmanager
from unittest.mock import patch

from tablekin.tables import chunks


@contextmanager
def in_pieces(rows=96):
    with patch.multiple(chunks, ROWS=rows, MEMORY_BYTES=8 * rows):
        yield


def both_ways(work, rows=96):
    whole = work()
    with in_pieces(rows):
        return whole, work()
