"""Makes the plan. Keys and rules order the steps first; importance decides the rest."""

import numpy as np

from tablekin.errors import unknown_name
from tablekin.expressions.ast import Cell
from tablekin.planning import reuse_plan
from tablekin.planning.column_order import Associations, OrderingSettings, importance_order
from tablekin.planning.features.context import choose_context, describe
from tablekin.planning.features.labels import with_facts
from tablekin.planning.features.levels import add_levels, level_column
from tablekin.planning.features.references import clock_of, find_references
from tablekin.planning.features.residual_bounds import within_reach
from tablekin.planning.features.scopes import with_scopes
from tablekin.planning.features.traits import add_traits, trait_column
from tablekin.planning.plan import Draw, Part, Plan, Point, Step, learned_part, links_into
from tablekin.planning.rules.apply_rules import RuleChoice, with_rules
from tablekin.planning.rules.declared import declared_rules
from tablekin.planning.rules.declared.partial_keys import with_partial_keys
from tablekin.planning.rules.discovery import Survey
from tablekin.planning.rules.room import with_room_for
from tablekin.planning.settings import PlanningSettings
from tablekin.planning.structure.arrangement import arrange_frames
from tablekin.planning.structure.origins import with_key_columns, with_origins
from tablekin.planning.structure.steps import key_steps
from tablekin.planning.structure.table_graph import outline
from tablekin.privacy import PrivacySettings, cap_contributions
from tablekin.schema import LEARNED_KINDS, Schema
from tablekin.seeds import generator
from tablekin.tables import chunks
from tablekin.tables.frames import SUBJECT, Frame, View
from tablekin.tables.keys import Database
from tablekin.tables.subsample import excerpt

SAMPLE_ROWS = 5000
NEIGHBOURS = 6  # the most associated earlier columns are tried as references


@chunks.releasing()
@np.errstate(over="ignore", invalid="ignore")  # a candidate that overflows on huge numbers is simply not chosen
def make_plan(
    schema: Schema,
    tables: Database,
    associations: dict[str, Associations],
    ordering: OrderingSettings,
    settings: PlanningSettings,
    privacy: PrivacySettings,
    seed: int,
    earlier: Plan | None = None,
) -> Plan:
    """With the `earlier` plan of a model that is updated, its choices stand wherever they still can."""
    before = earlier.parts if earlier else {}
    parts = _with_engines(outline(schema, tables, privacy), schema, settings)
    parts = _with_first_columns(parts, ordering.first)
    frames = arrange_frames(parts, schema, tables, seed).frames
    drawn = [name for name, part in parts.items() if not part.copied]
    for name in drawn:
        order = importance_order(associations[parts[name].table], ordering)
        steps = key_steps(parts[name], parts, frames, reuse_plan.order(order, before.get(name)))
        parts[name] = with_key_columns(parts[name], steps).model_copy(update={"steps": tuple(steps)})
    declared = declared_rules(parts, frames, schema, tables)
    choice = RuleChoice(schema, settings.discover_rules)
    for name in drawn:
        survey = Survey(parts[name], parts, _sample(frames, parts[name], seed))
        parts[name] = with_rules(survey, declared, choice)
        parts[name] = with_partial_keys(name, parts, frames, schema, tables)
    choice.report_unknown()
    for name in reversed(drawn):
        parts |= with_room_for(parts[name], parts, frames)
    for name in drawn:
        parts |= _with_family_summaries(parts[name], parts, frames, before.get(name))
    for name in drawn:
        sample = _sample(frames, parts[name], seed)
        part = parts[name].model_copy(
            update={"context": choose_context(parts[name], parts, sample, settings.context_columns)}
        )
        hinted = _with_hints(part, parts, sample, associations[part.table], before.get(name))
        bounded = tuple(within_reach(step, part, excerpt(frames, name)) for step in hinted)
        parts[name] = with_facts(part.model_copy(update={"steps": bounded}), frames)
    return Plan(database_schema=schema.public(), locale=privacy.locale, parts=with_origins(parts))


def _with_engines(parts: dict[str, Part], schema: Schema, settings: PlanningSettings) -> dict[str, Part]:
    for name in settings.engines:
        if name not in schema.tables:
            raise unknown_name("table", name, schema.tables)
    return {
        name: part
        if (engine := settings.engines.get(part.table, settings.engine)) == part.engine
        else part.model_copy(update={"engine": engine, "digits": settings.digits})
        for name, part in parts.items()
    }


def _with_first_columns(parts: dict[str, Part], first: dict[str, tuple[str, ...]]) -> dict[str, Part]:
    for table, names in first.items():
        columns = learned_part(parts, table).columns
        for name in set(names) - set(columns):
            raise unknown_name(f"column of table {table!r}", name, columns)
    return {
        name: part.model_copy(
            update={"first": tuple(each for each in first.get(part.table, ()) if each in part.columns)}
        )
        for name, part in parts.items()
    }


def _with_family_summaries(
    part: Part, parts: dict[str, Part], frames: dict[str, Frame], earlier: Part | None
) -> dict[str, Part]:
    """The part and its owner, which draws the family's traits before its counts of children, and its levels last."""
    if not part.owner:
        return {}
    levels, traits = reuse_plan.levels(part, earlier, frames), reuse_plan.traits(part, earlier, parts, frames)
    owner, part = parts[part.owner.parent], part.model_copy(update={"levels": levels, "traits": traits})
    add_levels(part, frames)
    add_traits(part, frames)
    steps, counts = list(owner.steps), {link.count for _, link in links_into(parts, owner.name)}
    at = next((place for place, step in enumerate(steps) if step.column in counts), len(steps))
    steps[at:at] = [Draw(column=trait_column(part, each)) for each in traits]
    steps += [Draw(column=level_column(part, each)) for each in levels]
    return {part.name: part, owner.name: owner.model_copy(update={"steps": tuple(steps)})}


def _sample(frames: dict[str, Frame], part: Part, seed: int) -> View:
    view = excerpt(frames, part.name)
    rows = view.rows[cap_contributions(view[SUBJECT], part.min_subjects)]
    return View(frames, part.name, generator(seed, part.name, "planning").permutation(rows)[:SAMPLE_ROWS])


def _with_hints(
    part: Part, parts: dict[str, Part], sample: View, associations: Associations, earlier: Part | None
) -> tuple[Step, ...]:
    """Tells the network where to look for each step: at which values, columns and groups of parents."""
    index = {name: place for place, name in enumerate(associations.columns)}
    outside = [cell for cell in part.context if isinstance(cell, Cell)]
    steps: list[Step] = []
    measured: list[str] = []
    for step in part.steps:
        if isinstance(step, Point):
            link = part.link(step.column)
            cells = describe(parts[link.parent], parts, link.count)
            step = with_scopes(step, steps, part, parts, sample).model_copy(update={"describe": cells})
            outside += [
                cell.model_copy(update={"path": (link.name, *cell.path)}) for cell in cells if link.role == "pointer"
            ]
        elif isinstance(step, Draw) and (step.when or not step.given):
            if step.column in index:
                strengths = associations.matrix[index[step.column], [index[name] for name in measured]]
                neighbours = [measured[place] for place in np.argsort(-strengths, kind="stable")[:NEIGHBOURS]]
            else:
                unmeasured = [
                    each.column for each in steps if isinstance(each, Draw) and each.column not in part.columns
                ]
                neighbours = [*unmeasured[::-1][:NEIGHBOURS], *measured[:NEIGHBOURS]]
            is_made = step.column in part.columns and part.columns[step.column].kind not in LEARNED_KINDS
            candidates = [] if is_made else [*(Cell(column=name) for name in neighbours), *outside]
            candidates, neighbours = reuse_plan.hints(step, steps, candidates, neighbours, earlier)
            clock = clock_of(part, parts, [each.column for each in steps])
            references = find_references(step.column, candidates, clock, part, parts, sample)
            step = step.model_copy(update={"references": references, "partner": next(iter(neighbours), None)})
        steps.append(step)
        measured += [step.column] if isinstance(step, Draw) and step.column in index else []
    return tuple(steps)
