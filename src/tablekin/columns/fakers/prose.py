"""Free text: random words, as long as the source's texts and in their style."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import pools
from tablekin.columns.fakers.column import FakedColumn
from tablekin.columns.fakers.lengths import Lengths
from tablekin.columns.fakers.scramble import noise, permute, positions_within
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.columns.fakers.wording import Wording, fit_wording

STREAM = 2**16  # texts are cut from a stream of this many words
SHORTEST_SENTENCE = 6  # words
LONGEST_TITLE = 60
BATCH_WORDS = 2**22
ONE_WORD = r"[!-~À-ž]{1,24}"  # in a script that puts spaces between its words


class Prose(Wording):
    """A maker of free text. The opening words count through a shuffle, which keeps texts apart."""

    form: Literal["prose"] = "prose"
    lengths: Lengths
    opening: int
    style: Literal["title", "phrase", "sentences"]

    @property
    def mark(self) -> str:
        return " "

    @property
    def vocabulary(self) -> pa.Array:
        return pools.words(self.locale)

    def make(self, ordinals: np.ndarray, seed: int, type: pa.DataType) -> pa.Array:
        words = pools.words(self.locale)
        openings = len(words) ** self.opening
        chosen = np.unravel_index(permute(ordinals, openings, seed), (len(words),) * self.opening)
        texts = join(*[piece for index in chosen for piece in (" ", words.take(index))][1:])
        missing = self.lengths.draw(ordinals, seed) - pc.utf8_length(texts).to_numpy()
        texts = join(pc.utf8_capitalize(texts), self._filling(ordinals, missing, seed))
        if self.style == "title":
            texts = pc.utf8_title(texts)
        elif self.style == "sentences":
            texts = join(pc.utf8_rtrim(texts, "."), ".")
        return self.finished(texts, ordinals, openings)

    def _filling(self, ordinals: np.ndarray, lengths: np.ndarray, seed: int) -> pa.Array:
        """Whole words, each after a space, of about these lengths."""
        words, places = pools.words(self.locale), np.arange(STREAM + max(self.lengths.quantiles))
        stream = words.take(noise(places, seed, "stream") % len(words))
        sentence_ends = np.cumsum(SHORTEST_SENTENCE + noise(places, seed, "stops") % (2 * SHORTEST_SENTENCE))
        stops = np.isin(places, sentence_ends) & (self.style == "sentences")
        stream = pc.if_else(stops, join(". ", pc.utf8_capitalize(stream)), join(" ", stream))
        sizes = pc.utf8_length(stream).to_numpy()
        ends = np.cumsum(sizes)
        starts = noise(ordinals, seed, "start") % STREAM
        slack = 0 if self.max_length and self.max_length < max(self.lengths.quantiles) + 5 else sizes.mean() // 2
        counts = (np.searchsorted(ends, ends[starts] - sizes[starts] + lengths + slack, "right") - starts).clip(0)
        batches = np.array_split(np.arange(len(counts)), counts.sum() // BATCH_WORDS + 1)
        return pa.concat_arrays([_cuts(stream, starts[rows], counts[rows]) for rows in batches])


def _cuts(stream: pa.Array, starts: np.ndarray, counts: np.ndarray) -> pa.Array:
    words = stream.take(np.repeat(starts, counts) + positions_within(counts))
    return pc.binary_join(pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), words), pa.scalar("", TEXT))


def is_title(text: str) -> bool:
    initials = [word[0].isupper() for word in text.split() if word[0].isalpha()]
    return sum(initials) > len(initials) / 2 and len(text) <= LONGEST_TITLE


def fit_prose(column: FakedColumn) -> Prose:
    is_sentences = column.texts.mostly(r".*[.!?。]\W*", 0.5)
    style = "sentences" if is_sentences else "title" if column.texts.mostly(is_title, 0.5) else "phrase"
    is_one_word = column.texts.mostly(ONE_WORD)
    lengths = Lengths.of(0) if is_one_word else Lengths.fit(column.real.numbers(pc.utf8_length), default=20)
    return Prose(
        lengths=lengths,
        opening=2 if column.unique and not column.texts.mostly(r"\S+", 0.6) else 1,
        style=style,
        **fit_wording(column),
    )
