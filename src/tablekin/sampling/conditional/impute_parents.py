"""Imputes the gaps of a given parent from its given children, by sampling-importance-resampling.

Each family is drawn as 8 to 200 particles side by side. One is kept, in proportion to the likelihood of all its cells.
"""

from collections.abc import Mapping

import numpy as np

from tablekin.expressions.ast import needs
from tablekin.planning.plan import Draw, Part, Plan, Unique
from tablekin.planning.rules.constraints import constraints_of
from tablekin.sampling.conditional.given_frames import KEPT, OFFERED, observed_mask
from tablekin.sampling.conditional.guides import Conditioning
from tablekin.sampling.conditional.importance import LOG_WEIGHT, resample
from tablekin.sampling.conditional.splicing import shallow, stacked
from tablekin.sampling.state import SamplingState
from tablekin.seeds import generator
from tablekin.tables.frames import Frame, as_rows

ROWS_IN_ALL, PARTICLES_EACH = 80_000, (8, 200)


def impute_from_children(
    state: SamplingState, part: Part, observed: Mapping[str, Frame], conditionings: Mapping[str, Conditioning]
) -> Frame:
    """The part's given frame, with the chosen particle's values offered for its gaps."""
    plan, frame = state.plan, shallow(observed[part.name])
    draws = [step.column for step in part.steps if isinstance(step, Draw) and not step.given]
    gaps = [name for name in draws if _is_open(frame, name) and (name in part.parents or _is_learned(part, name))]
    names = _family(plan, part, observed, state.frames) if gaps else []
    if not any((owner := plan.parts[name].owner) and owner.parent == part.name for name in names):
        return frame
    trials = int(np.clip(ROWS_IN_ALL // sum(len(observed[name]) for name in names), *PARTICLES_EACH))
    trial = state.fork(state.sizes, part.name, "hindsight")
    copies = stacked(plan, [{name: observed[name] for name in names}] * trials)
    for name in names:
        trial.impute(plan.parts[name], copies[name], Conditioning(guides=conditionings[name].guides, weighs=True))
    for name in reversed(names):
        if (owner := plan.parts[name].owner) and owner.parent in names:
            rows, totals = trial.frames[name].numbers, trial.frames[owner.parent].numbers[LOG_WEIGHT]
            totals += np.bincount(as_rows(rows[owner.name]) + 1, rows[LOG_WEIGHT], len(totals) + 1)[1:]
    tried, rng = trial.frames[part.name].numbers, generator(state.seed, part.name, "hindsight")
    chosen = resample(np.arange(trials * len(frame)).reshape(trials, -1).T, tried[LOG_WEIGHT], rng)
    for name in gaps:
        mask = np.maximum(frame.numbers.get(observed_mask(name), np.zeros(len(frame))), OFFERED)
        frame.numbers |= {name: tried[name][chosen], observed_mask(name): mask}
    return frame


def _family(plan: Plan, part: Part, observed: Mapping[str, Frame], frames: Mapping[str, Frame]) -> list[str]:
    """The given parts, from this one on, that can be drawn many times over: their keys and parents are known."""
    names: list[str] = []
    for other in (plan.parts[name] for name in list(observed)[list(observed).index(part.name) :]):
        frame = observed[other.name]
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
