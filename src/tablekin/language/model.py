"""What is stored of a database's texts: the tokens that enough subjects use, and the decoder's weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tablekin.columns.fakers import StandIn
from tablekin.language.context import Condition, Slot
from tablekin.record import Record

END, RARE = 0, 1  # the first tokens. `END` also comes before each text, and `RARE` is read but never written
MARK = "\ue000"  # in a token, before the number of its filler
WINDOW = 256  # tokens that the decoder sees at once
FREQUENT = 768  # tokens, which make up nine tenths of a text
STEPS_PER_OCTAVE, STEPS = 8, 128  # of a text's length so far


class TextColumn(Record):
    """A column that the decoder writes."""

    name: str
    longest: int  # characters


class TextTable(Record):
    """A table's learned texts, in the order in which they are written, and what they are conditioned on."""

    name: str
    columns: tuple[TextColumn, ...]
    conditions: tuple[Condition, ...]
    tokens: tuple[int, ...]  # those that enough of its subjects use


class Lexicon(Record):
    """The decoder's tokens, each with the space before it. A masked one is filled from the row or made up."""

    tokens: tuple[str, ...] = ()  # the commonest first
    fillers: tuple[Slot | StandIn, ...] = ()
    tables: tuple[TextTable, ...] = ()

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(table.name, column.name) for table in self.tables for column in table.columns]

    @property
    def condition_codes(self) -> int:
        return 1 + sum(condition.size for table in self.tables for condition in table.conditions)

    def first_code(self, table: str) -> int:
        """Of a table's conditions. The code 0 is for none."""
        before = self.tables[: [each.name for each in self.tables].index(table)]
        return 1 + sum(condition.size for each in before for condition in each.conditions)

    @property
    def sizes(self) -> np.ndarray:
        """Each token's characters."""
        return np.array([len(token) for token in self.tokens])


class LanguageConfig(Record):
    """All of a language model but its weights."""

    lexicon: Lexicon
    decoder: dict[str, Any] = {}  # as `transformers` configures it
    is_pretrained: bool = False
    losses: dict[int, float] = {}  # by step, in nats a token of the held-out texts


@dataclass(frozen=True)
class LanguageModel:
    """The learned text of a database. It has no weights if no column had enough text."""

    config: LanguageConfig
    weights: dict[str, np.ndarray]


def progress_steps(characters: np.ndarray) -> np.ndarray:
    return np.minimum(STEPS_PER_OCTAVE * np.log2(1 + characters), STEPS - 1).astype(np.int64)
