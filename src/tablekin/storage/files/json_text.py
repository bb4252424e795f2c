"""Streaming JSON: the standard decoder, fed a block at a time.

ijson refuses the NaN that Python and pandas write, and json-stream is five times slower.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tablekin.errors import TablekinError
from tablekin.storage.files.text_files import block_bytes, blocks
from tablekin.storage.table_checks import too_deep

GAP = re.compile(r"[\s\x1e\ufeff]*")
LONGEST_TOKEN = 16  # other than a string: a fault this near the end of a block may be no more than the cut


class JsonText:
    """A position in a JSON text, from which its documents, or the elements of its one array, are read."""

    def __init__(self, path: Path, data: memoryview) -> None:
        self._name, self._blocks = path.name, codecs.iterdecode(blocks(data), "utf-8")
        self._text, self._position, self._lines_before = "", 0, 0
        self._decoder = json.JSONDecoder(object_pairs_hook=self._record)

    def documents(self) -> Iterator[Any]:
        while self._next_character():
            yield self._document()

    def elements(self) -> Iterator[Any]:
        """Of an array whose bracket was skipped, and which is all of the text."""
        if not self.skip("]"):
            yield self._document()
            while self.skip(","):
                yield self._document()
            if not self.skip("]"):
                raise self._invalid("Expecting ',' delimiter", self._position)
        if self._next_character():
            raise TablekinError(f"{self._name}: record 1 is not a JSON object. Give one object for each row.")

    def skip(self, character: str) -> bool:
        found = self._next_character() == character
        self._position += found
        return found

    def _next_character(self) -> str:
        while True:
            self._position = GAP.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_on():
                return self._text[self._position : self._position + 1]

    def _document(self) -> Any:
        self._next_character()
        while True:
            try:
                document, self._position = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - LONGEST_TOKEN
                if not (cut and self._read_on()):
                    raise self._invalid(error.msg, error.pos) from None
            except TablekinError:
                raise
            except RecursionError:
                raise too_deep(self._name) from None
            except ValueError:
                raise TablekinError(f"{self._name} holds a number of thousands of digits. Put it in quotes.") from None
            else:
                return document

    def _record(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise self._invalid("A name is repeated within one object", self._position)
        return found

    def _read_on(self) -> bool:
        """As much again as is held, or a long document would be decoded anew for each of its blocks."""
        more = list(islice(self._blocks, 1 + (len(self._text) - self._position) // block_bytes()))
        if not more:
            return False
        self._lines_before += self._text.count("\n", 0, self._position)
        self._text, self._position = self._text[self._position :] + "".join(more), 0
        return True

    def _invalid(self, fault: str, position: int) -> TablekinError:
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        return TablekinError(f"{self._name}, line {line}: not valid JSON ({fault}). The file may be cut short.")
