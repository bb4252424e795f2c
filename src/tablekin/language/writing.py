"""Writes a table's texts and fills their masked tokens. Two threads take the batches, each with a seed of its own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import render
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.language import words
from tablekin.language.context import Rows, Slot
from tablekin.language.decoding import Prompts, batch_rows, draw_tokens
from tablekin.language.model import MARK, LanguageModel, TextTable
from tablekin.language.network import Network
from tablekin.progress import Advance
from tablekin.seeds import derive_seed, generator
from tablekin.storage.value_formats.texts import matches
from tablekin.training.networks.compute import choose_device, one_thread


class Writer:
    """A language model, ready to sample."""

    def __init__(self, model: LanguageModel, device: str) -> None:
        self.lexicon, self.network = model.config.lexicon, Network.load(model).to(choose_device(device))
        self.tokens = pa.array([token.partition(MARK)[0] for token in self.lexicon.tokens], TEXT)
        self.begins_with_letter, self.ends_in_letter = (
            matches(self.tokens, pattern) for pattern in (f"{words.LETTER}.*", f".*{words.LETTER}")
        )
        self.filler_of = np.array([int(token.partition(MARK)[2] or -1) for token in self.lexicon.tokens])

    def write(self, table: TextTable, rows: Rows, wanted: np.ndarray, seed: int, advance: Advance) -> list[pa.Array]:
        """For each column the texts of the cells that are `wanted`, as [rows, columns] says. The others are missing."""
        used = np.unique(self.filler_of[list(table.tokens)])
        values = {
            at: rows.written(slot) for at in used[used >= 0] if isinstance(slot := self.lexicon.fillers[at], Slot)
        }
        slots = np.flatnonzero(np.isin(self.filler_of, list(values)))
        lacking = (
            np.array([np.asarray(values[at].is_null(), bool) for at in self.filler_of[slots]])
            .reshape(-1, len(wanted))
            .T
        )
        prompts = Prompts(rows.codes(table.conditions, self.lexicon.first_code(table.name)), wanted, slots, lacking)
        size = batch_rows(self.network)

        def draw(start: int) -> tuple[np.ndarray, np.ndarray]:
            some = prompts.take(slice(start, start + size))
            with one_thread():
                cells, ids = draw_tokens(self.network, table, some, generator(seed, start))
            advance(len(some.wanted))
            return cells + start * len(table.columns), ids

        with one_thread(), ThreadPoolExecutor(2, "tablekin-text") as pool:
            cells, ids = map(np.concatenate, zip(*pool.map(draw, range(0, len(wanted), size)), strict=True))
        tokens = self._filled(ids, cells // len(table.columns), values, seed)
        texts = words.joined(tokens, np.bincount(cells, minlength=wanted.size))
        places = np.arange(wanted.size).reshape(wanted.shape)
        return [texts.take(pa.array(places[:, at], mask=~wanted[:, at])) for at in range(len(table.columns))]

    def _filled(self, ids: np.ndarray, rows: np.ndarray, values: dict[int, pa.Array], seed: int) -> pa.Array:
        tokens, fillers = self.tokens.take(ids), self.filler_of[ids]
        runs_on = np.append(False, self.ends_in_letter[ids[:-1]] & self.begins_with_letter[ids[1:]])[: len(ids)]
        tokens = pc.if_else(runs_on, join(" ", tokens), tokens)  # a word that has no space follows a sign
        for at in np.unique(fillers[fillers >= 0]):
            places, filler = fillers == at, self.lexicon.fillers[at]
            if isinstance(filler, Slot):
                filling = values[at].take(rows[places])
            else:
                filling = render(filler, np.arange(places.sum()), TEXT, derive_seed(seed, "filler", int(at)))
            tokens = pc.replace_with_mask(tokens, pa.array(places), join(tokens.filter(places), filling))
        return tokens
