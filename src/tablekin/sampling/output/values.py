"""Sampled numbers as values: labels, ids, stand-ins and the source's types."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.kinds import Kind
from tablekin.planning.plan import Column, Part, Plan
from tablekin.planning.structure.origins import is_made_up
from tablekin.rewriting.stored import as_type
from tablekin.tables.float_encoding import EXACT, from_text
from tablekin.tables.frames import find
from tablekin.tables.keys import plain_type
from tablekin.tokenization.constrained_fakes import ConstrainedFaker
from tablekin.tokenization.fitting import TableCodecs, by_part

Origin = tuple[str, str]
GIVEN = "tablekin:given:"  # in a sampled table, before the name of a column of ready values


class ValueReader:
    """A function from a column's numbers to the values that the output will have."""

    def __init__(self, plan: Plan, codecs: Mapping[str, TableCodecs], seed: int) -> None:
        self.plan, self.codecs, self.fitted, self.seed = plan, codecs, by_part(dict(codecs)), seed
        # A label has the same number everywhere, and a column may have been handed one by any other.
        labels = [labels for part in self.fitted.values() for labels in part.labels.values()]
        self.numbers, firsts = np.unique([number for each in labels for number in each.numbers], return_index=True)
        self.texts = np.array([text for each in labels for text in each.texts], object)[firsts]
        # The ids and labels in given rows, which no model knows: sorted numbers (negative for ids), and their values.
        self.given: dict[Origin, tuple[np.ndarray, pa.Array]] = {}

    def __call__(self, numbers: np.ndarray, part: Part, column: str) -> pa.Array:
        type = self.codecs[part.table].arrow_schema.field(column).type
        return self.column(numbers, part.columns[column], type, self.given_values(numbers, part, column))

    def given_values(self, numbers: np.ndarray, part: Part, column: str) -> pa.Array | None:
        """Missing where a number does not come from given rows, and None for a column that has no such numbers."""
        about, type = part.columns[column], plain_type(self.codecs[part.table].arrow_schema.field(column).type)
        found = []
        for origin, (known, values) in self.given.items():
            is_made = is_made_up(self.plan, origin) or is_made_up(self.plan, about.origin)
            if origin == about.origin or (about.numbering.hashed and not is_made and values.type == type):
                at = find(known, numbers)
                found.append(values.take(pa.array(at, mask=at < 0)).cast(type))
        return None if not found else found[0] if len(found) == 1 else pc.coalesce(*found)

    def column(self, numbers: np.ndarray, about: Column, type: pa.DataType, given: pa.Array | None = None) -> pa.Array:
        """The `given` values take the place of the numbers, wherever they are not missing."""
        if given is not None:
            numbers = np.where(given.is_valid(), np.nan, numbers)
            if not np.isnan(numbers).all():
                given = pc.coalesce(given, self.column(numbers, about, given.type))
            return as_type(given, type)
        if np.isnan(numbers).all():
            return pa.nulls(len(numbers), type)
        origin, known = self.plan.parts[about.origin[0]].columns[about.origin[1]], ~np.isnan(numbers)
        is_made = is_made_up(self.plan, about.origin)
        if not (is_made or origin.numbering.hashed or origin.kind == Kind.CATEGORICAL):
            stored = plain_type(type) if origin.numbering == about.numbering else self.stored(origin)
            return as_type(origin.numbering.values(numbers, stored), type)
        distinct, inverse = np.unique(numbers[known], return_inverse=True)
        values = self._made(distinct, origin) if is_made else self._labels(distinct, origin)
        places = np.zeros(len(numbers), np.int64)
        places[known] = inverse
        return as_type(values.take(pa.array(places, mask=~known)), type)

    def stored(self, about: Column) -> pa.DataType:
        """The plain type of the column's origin."""
        return plain_type(self.codecs[self.plan.parts[about.origin[0]].table].arrow_schema.field(about.origin[1]).type)

    def _made(self, ordinals: np.ndarray, origin: Column, kept: pa.Array | tuple[()] = ()) -> pa.Array:
        standin = self.fitted[origin.origin[0]].standins[origin.origin[1]]
        maker = ConstrainedFaker(self.plan, origin.origin, standin, self.stored(origin), self.seed, kept)
        return maker.render(ordinals.astype(np.int64))

    def _labels(self, distinct: np.ndarray, origin: Column) -> pa.Array:
        """The numbers are sorted, so those of invented labels come first."""
        invented = distinct <= -EXACT
        real = self._real_labels(distinct[~invented], origin)
        if not invented.any():
            return real
        part, name = self.fitted[origin.origin[0]], origin.origin[1]
        kept = self._real_labels(np.array(getattr(part.codecs.get(name), "kept", ())), origin)
        return pa.concat_arrays([self._made(-distinct[invented] - EXACT, origin, kept), real])

    def _real_labels(self, numbers: np.ndarray, origin: Column) -> pa.Array:
        if not origin.numbering.hashed:
            return origin.numbering.values(numbers, self.stored(origin))
        return from_text(self.texts[find(self.numbers, numbers)].tolist(), self.stored(origin))
