"""Renumbers stand-ins, whose ordinals count from 0 in every draw, so that concatenated draws share none."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from tablekin.columns.fakers import capacity
from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.output.values import Origin
from tablekin.tables.frames import Frame, find
from tablekin.tokenization.fitting import PartCodecs


class Ordinals:
    """The ordinals of the stand-ins in these parts. A table's columns stay in step, as they describe one person."""

    def __init__(self, parts: Collection[str], plan: Plan, codecs: Mapping[str, PartCodecs]) -> None:
        self.plan, self.codecs, self.parts = plan, codecs, parts
        self.columns: dict[Origin, list[tuple[str, str]]] = {}
        for name in parts:
            for column, about in plan.parts[name].columns.items():
                if about.origin[0] in parts and is_made_up(plan, about.origin):
                    self.columns.setdefault(about.origin, []).append((name, column))

    def keep_apart(self, part: Part, key: tuple[str, ...]) -> bool:
        """Whether no two draws can give a key the same value. No two draws have the same owners."""
        links = [link for link in part.links if link.parent in self.parts or link.role == "owner"]
        if any(set(link.columns) <= set(key) for link in links if link.role in ("owner", "pointer")):
            return True
        origins = [part.columns[name].origin for name in key if part.columns[name].origin in self.columns]
        return any(self._is_endless(origin) for origin in origins)

    def spans(self, frames: Mapping[str, Frame]) -> list[int]:
        """How many each origin has used."""
        return [
            max(
                0 if self.codecs[origin[0]].standins[origin[1]].repeats else len(frames[origin[0]]),
                *(int(np.nanmax(values, initial=-1)) + 1 for values in self._values(origin, frames)),
            )
            for origin in self.columns
        ]

    def shift(self, part: str, numbers: dict[str, np.ndarray], starts: list[int]) -> dict[str, np.ndarray]:
        """A part's numbers, with each origin's ordinals counted from its start."""
        shifted = dict(numbers)
        for (origin, members), start in zip(self.columns.items(), starts, strict=True):
            for column in (column for name, column in members if name == part):
                shifted[column] = self._moved(origin, numbers[column], numbers[column] + start)
        return shifted

    def compact(self, frames: Mapping[str, Frame]) -> None:
        """Closes the gaps that rejected rows have left."""
        for origin, members in self.columns.items():
            own = frames[origin[0]].numbers[origin[1]]
            distinct, firsts = np.unique(np.concatenate([own, *self._values(origin, frames)]), return_index=True)
            has_others = firsts[~np.isnan(distinct)].max(initial=-1) >= len(own)
            is_dense = self.codecs[origin[0]].standins[origin[1]].repeats or has_others
            fresh = np.append(np.arange(len(firsts)) if is_dense else firsts, np.nan) + self._has_blank(origin)
            for name, column in members:
                values = frames[name].numbers[column]
                frames[name].numbers[column] = self._moved(origin, values, fresh[find(distinct, values)])

    def _moved(self, origin: Origin, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        standin, blank = self.codecs[origin[0]].standins[origin[1]], self._has_blank(origin)
        if standin.repeats and not self._is_key(origin) and (limit := capacity(standin)):
            after = (after - blank) % (limit - blank) + blank
        return np.where(blank & (before == 0), 0, after)

    def _values(self, origin: Origin, frames: Mapping[str, Frame]) -> Iterator[np.ndarray]:
        return (frames[name].numbers[column] for name, column in self.columns[origin])

    def _is_key(self, origin: Origin) -> bool:
        return self.plan.parts[origin[0]].columns[origin[1]].unique

    def _has_blank(self, origin: Origin) -> bool:
        """Ordinal 0 is then the blank value, which every draw may use."""
        standin = self.codecs[origin[0]].standins[origin[1]]
        return standin.unique and standin.blank_share > 0 and not self._is_key(origin)

    def _is_endless(self, origin: Origin) -> bool:
        standin = self.codecs[origin[0]].standins[origin[1]]
        return self._is_key(origin) or (standin.unique and not standin.blank_share and not capacity(standin))
