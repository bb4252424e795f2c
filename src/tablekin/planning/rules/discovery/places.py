"""The dependencies that the meaning of some columns vouches for, however few rows show them.

A city gives its region and its country, a region its country, and a title the sex. A place that often repeats another
is drawn as a copy of it, and one that never does differs from it. Each pair costs a few sorts of the rows.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.columns.fakers.following import Trait
from tablekin.expressions import ColumnRef
from tablekin.expressions.ast import Cell, Table, Term, call
from tablekin.expressions.rules.rule import Condition, Formula, Rule
from tablekin.planning.plan import paths_up
from tablekin.planning.recipes.recipe import rivalry
from tablekin.planning.rules.discovery.dependencies import lookup
from tablekin.planning.rules.discovery.survey import Survey, Variable
from tablekin.planning.structure.link_paths import link_path
from tablekin.tables.frames import same_value
from tablekin.tables.name_words import quoted
from tablekin.tables.subsample import subsample

GIVEN_BY: dict[str, tuple[Trait, ...]] = {
    "town": ("region", "country"),
    "region": ("region", "country"),
    "nation": ("country",),
    "courtesy": ("sex",),
}


def find_places(survey: Survey) -> Iterator[Rule]:
    own, targets = {each.column: each for each in survey.own if each.is_category}, survey.targets
    for column, recipe in ((name, each) for name, each in survey.part.recipes.items() if name in own):
        for composition in recipe.compositions if own[column] in targets else ():
            source = _cell(survey, composition.sources[0])
            if any(each.term == source for each in survey.inputs_for(own[column])) and source:
                yield Formula(text=composition.text, column=column, value=source, always=False)
        if (
            (rival := recipe.rival or "") in own
            and rival < column
            and survey.always(differ := call("<>", rival, column))
        ):
            yield Condition(text=rivalry(column, rival), holds=differ)
        for trait in GIVEN_BY.get(recipe.follower.form, ()) if recipe.follower else ():
            if (ref := recipe.traits.get(trait)) and ref.path:
                yield from _lies_in(survey, own[column], ref)
            elif ref and own.get(ref.column) in targets:
                yield from _gives(survey, own[column], own[ref.column])


def _cell(survey: Survey, ref: ColumnRef) -> Cell | None:
    """None behind a link that is not there yet when the row is drawn."""
    path = link_path(survey.parts, survey.part, ref.path)
    return Cell(column=ref.column, path=path) if path in paths_up(survey.part, survey.parts) else None


def _gives(survey: Survey, cause: Variable, target: Variable) -> Iterator[Formula]:
    if table := _certain(survey, cause, target.term):
        listed = table.model_copy(update={"values": (1.0,) * len(table.values), "otherwise": 0.0})
        yield Formula(text=f"{cause.name} GIVES {target.name}", column=str(target.column), value=table, when=listed)


def _lies_in(survey: Survey, place: Variable, ref: ColumnRef) -> Iterator[Condition]:
    """For a region or a country that the row has from a parent. One that the output will lack binds no city."""
    holder, cell = survey.parts[ref.path[-1].parent], _cell(survey, ref)
    if not cell:
        return
    rows = subsample(survey.whole.frames, holder.name)
    values = rows[ref.column]
    if not (holder.copied or any(ref.column in link.columns for link in holder.links_as("lookup"))):
        if not holder.columns[ref.column].kind.is_learned:
            return
        values = holder.statistics(rows, values).frequent().values
    if table := _certain(survey, place, cell, among=values):
        text = f"{place.name} GIVES {quoted(holder.table)}.{quoted(ref.column)}"
        yield Condition(text=text, holds=call("=", table, cell))


def _certain(survey: Survey, cause: Variable, target: Term, among: np.ndarray | None = None) -> Table | None:
    """For the labels that enough subjects have, and that come with one value but for too few of them."""
    values, causes = target(survey.whole), cause.term(survey.whole)
    table = lookup([cause.term], survey.whole, values, survey.part)
    exceptions = np.where(same_value(table(survey.whole), values), np.nan, causes)
    [keys], broken = table.keys, survey.part.statistics(survey.whole, exceptions).present().frequent().values
    is_there = among is None or np.isin(np.array(table.values, float), among)
    sure = np.flatnonzero(~np.isin(keys, broken) & ~np.isnan(np.array(keys, float)) & is_there)
    kept = {"keys": [np.take(keys, sure).tolist()], "values": np.take(table.values, sure).tolist()}
    return Table(arguments=table.arguments, **kept) if len(sure) else None
