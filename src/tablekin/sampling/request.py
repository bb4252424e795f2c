"""All that is asked of a sample, checked against the plan before any network is needed."""

from dataclasses import dataclass, field

import numpy as np

from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.table_graph import link_rows
from tablekin.sampling.cardinality.sizes import Sizes, check_sizes
from tablekin.sampling.conditional.adapting import adapted
from tablekin.sampling.conditional.added import check_room
from tablekin.sampling.conditional.given import Given
from tablekin.sampling.conditional.given_frames import lay_out_given
from tablekin.sampling.conditional.rejection_groups import RejectionGroup, find_rejection_groups
from tablekin.sampling.conditional.splicing import Frames, blank_frame
from tablekin.sampling.output.inverse import check_capacity
from tablekin.sampling.output.moving import check_dates
from tablekin.sampling.output.values import ValueReader
from tablekin.sampling.settings import SamplingSettings
from tablekin.tables.frames import ROW, Frame, as_link
from tablekin.tables.keys import Database
from tablekin.tokenization.fitting import PartCodecs, TableCodecs


@dataclass(frozen=True)
class Request:
    """A model without its networks, and what is asked of it."""

    plan: Plan
    codecs: dict[str, TableCodecs]
    copied: Database
    settings: SamplingSettings
    seed: int
    given: Given = field(default_factory=Given)
    added: Database = field(default_factory=dict)


@dataclass(frozen=True)
class ValidatedRequest:
    """A request that can be met, with its sizes and its plan worked out."""

    plan: Plan  # adapted to the conditions and given rows
    settings: SamplingSettings
    sizes: Sizes
    rejection_groups: list[RejectionGroup]
    read: ValueReader

    @property
    def codecs(self) -> dict[str, PartCodecs]:
        return self.read.fitted

    @property
    def seed(self) -> int:
        return self.read.seed


def validate_request(request: Request) -> tuple[ValidatedRequest, Frames, Frames]:
    """Also gives the frames to start from, and those of the given rows."""
    plan, codecs, copied, given = request.plan, request.codecs, request.copied, request.given
    settings, read = request.settings, ValueReader(plan, codecs, request.seed)
    frames = {name: blank_frame(part, read.fitted[name]) for name, part in plan.parts.items()}
    frames |= {name: _copied_frame(plan.parts[name], copied) for name in copied}
    observed = lay_out_given(given, plan, read, copied)
    rejection_groups = find_rejection_groups(plan, codecs, settings, frames, given.rows, read)
    selected = {name for group in rejection_groups for name in group.parts}
    plan = adapted(plan, observed, selected)
    sizes = check_sizes(plan, settings, given.rows, selected)
    check_room(request.added, sizes.rows, given.rows)
    if settings.until:
        check_dates(read)
    check_capacity(plan, read.fitted, {name: rows for name, rows in sizes.rows.items() if name not in observed})
    return ValidatedRequest(sizes.fitted(plan), settings, sizes, rejection_groups, read), frames, observed


def _copied_frame(part: Part, copied: Database) -> Frame:
    numbers = {name: column.numbering.numbers(copied[part.name][name]) for name, column in part.columns.items()}
    links = {link.name: as_link(link_rows(part, link, copied)) for link in part.links}
    return Frame(part.parents, numbers | links | {ROW: np.arange(part.rows, dtype=float)})
