"""All that is asked of a sample, checked against the plan before any network is needed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.table_graph import link_rows
from tablekin.sampling.cardinality.sizes import Sizes, check_sizes
from tablekin.sampling.conditional.adapting import adapted
from tablekin.sampling.conditional.given import Given
from tablekin.sampling.conditional.rejection_groups import Selection, find_selections
from tablekin.sampling.conditional.seed_frames import place
from tablekin.sampling.conditional.splicing import Frames, blank_frame
from tablekin.sampling.output.inverse import check_capacity
from tablekin.sampling.output.values import Lexicon, Values
from tablekin.sampling.settings import SamplingSettings
from tablekin.tables.frames import ROW, Frame, as_link
from tablekin.tables.keys import Database
from tablekin.tokenization.fitting import TableCodecs


@dataclass(frozen=True)
class Request:
    """A model without its networks, and what is asked of it."""

    plan: Plan
    codecs: dict[str, TableCodecs]
    copied: Database
    settings: SamplingSettings
    seed: int
    given: Given = field(default_factory=Given)


@dataclass(frozen=True)
class Reading:
    """Numbers as the values that the output will have."""

    plan: Plan
    codecs: dict[str, TableCodecs]
    lexicon: Lexicon
    seed: int

    @cached_property
    def values(self) -> Values:
        return Values(self.plan, self.codecs, self.seed)

    def __call__(self, numbers: np.ndarray, part: Part, column: str) -> pa.Array:
        about, type = part.columns[column], self.codecs[part.table].arrow_schema.field(column).type
        return self.values.column(numbers, about, type, self.lexicon.look_up(numbers, about, type, self.plan))


@dataclass(frozen=True)
class ValidatedRequest:
    """A request that has been checked."""

    plan: Plan  # adapted to the steering
    settings: SamplingSettings
    sizes: Sizes
    selections: list[Selection]
    read: Reading

    @property
    def seed(self) -> int:
        return self.read.seed


def validate_request(request: Request) -> tuple[ValidatedRequest, Frames, Frames]:
    """Also gives the frames to start from, and those of the given rows."""
    plan, codecs, copied, given = request.plan, request.codecs, request.copied, request.given
    settings, values = request.settings, Values(plan, codecs, request.seed)
    frames = {name: blank_frame(part, values.fitted[name]) for name, part in plan.parts.items()}
    frames |= {name: _copied_frame(plan.parts[name], copied) for name in copied}
    placed, lexicon = place(given, plan, values, copied)
    read = Reading(plan, codecs, lexicon, request.seed)
    selections = find_selections(plan, codecs, settings, frames, given.rows, read)
    selected = {name for selection in selections for name in selection.parts}
    plan = adapted(plan, placed, selected)
    sizes = check_sizes(plan, settings, given.rows, selected)
    check_capacity(plan, values.fitted, {name: rows for name, rows in sizes.rows.items() if name not in placed})
    return ValidatedRequest(sizes.fitted(plan), settings, sizes, selections, read), frames, placed


def _copied_frame(part: Part, copied: Database) -> Frame:
    numbers = {name: column.numbering.numbers(copied[part.name][name]) for name, column in part.columns.items()}
    links = {link.name: as_link(link_rows(part, link, copied)) for link in part.links}
    return Frame(part.parents, numbers | links | {ROW: np.arange(part.rows, dtype=float)})
