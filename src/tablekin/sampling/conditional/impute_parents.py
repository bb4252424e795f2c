"""Fills the gaps of a given parent in the light of its given children.

Each family is tried many times side by side. One trial is taken, by the chance of all the family's cells.
"""

from collections.abc import Mapping

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.planning.plan import Draw, Part, Plan, Unique
from tablekin.planning.rules.constraints import constraints_of
from tablekin.sampling.conditional.impute_rows import LOG_WEIGHT
from tablekin.sampling.conditional.seed_frames import KEPT, OFFERED, observed_mask
from tablekin.sampling.conditional.splicing import shallow, stacked
from tablekin.sampling.decoding.categorical import best_by_chance
from tablekin.sampling.decoding.rows import Steer
from tablekin.sampling.state import SamplingState
from tablekin.seeds import generator
from tablekin.tables.frames import Frame, as_rows

ROWS_IN_ALL, FEWEST_TRIALS, MOST_TRIALS = 80_000, 8, 200


def with_hindsight(draft: SamplingState, part: Part, placed: Mapping[str, Frame], steers: Mapping[str, Steer]) -> Frame:
    """The part's placed frame, with values on offer for its gaps."""
    plan, frame = draft.plan, shallow(placed[part.name])
    draws = [step.column for step in part.steps if isinstance(step, Draw) and not step.given]
    gaps = [name for name in draws if _is_open(frame, name) and (name in part.parents or _is_learned(part, name))]
    names = _family(plan, part, placed, draft.frames) if gaps else []
    if not any((owner := plan.parts[name].owner) and owner.parent == part.name for name in names):
        return frame
    trials = int(np.clip(ROWS_IN_ALL // sum(len(placed[name]) for name in names), FEWEST_TRIALS, MOST_TRIALS))
    trial, copies = (
        draft.fork(draft.sizes, part.name, "hindsight"),
        stacked(plan, [{name: placed[name] for name in names}] * trials),
    )
    for name in names:
        trial.fill(plan.parts[name], copies[name], Steer(guides=steers[name].guides, weighs=True))
    for name in reversed(names):
        if (owner := plan.parts[name].owner) and owner.parent in names:
            rows, totals = trial.frames[name].numbers, trial.frames[owner.parent].numbers[LOG_WEIGHT]
            totals += np.bincount(as_rows(rows[owner.name]) + 1, rows[LOG_WEIGHT], len(totals) + 1)[1:]
    tried, rng = trial.frames[part.name].numbers, generator(draft.seed, part.name, "hindsight")
    chosen = best_by_chance(tried[LOG_WEIGHT].reshape(trials, -1).T, rng) * len(frame) + np.arange(len(frame))
    for name in gaps:
        firm = np.maximum(frame.numbers.get(observed_mask(name), np.zeros(len(frame))), OFFERED)
        frame.numbers |= {name: tried[name][chosen], observed_mask(name): firm}
    return frame


def _family(plan: Plan, part: Part, placed: Mapping[str, Frame], frames: Mapping[str, Frame]) -> list[str]:
    """The given parts, from this one on, that can be drawn many times over: their keys and parents are known."""
    names: list[str] = []
    for other in (plan.parts[name] for name in list(placed)[list(placed).index(part.name) :]):
        frame = placed[other.name]
        keyed = needs(*(term for each in constraints_of(other) if isinstance(each, Unique) for term in each.key))
        links = other.links_as("owner", "pointer")
        has_parents = all(link.parent in names or len(frames[link.parent]) for link in links)
        if has_parents and not any(_is_open(frame, name) for name in (*keyed, *(link.name for link in links))):
            names.append(other.name)
    return names if part.name in names else []


def _is_open(frame: Frame, column: str) -> bool:
    return observed_mask(column) not in frame.numbers or bool((frame.numbers[observed_mask(column)] < KEPT).any())


def _is_learned(part: Part, column: str) -> bool:
    return column in part.columns and part.columns[column].kind.is_learned
