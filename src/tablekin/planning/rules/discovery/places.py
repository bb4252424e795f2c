"""The dependencies that the meaning of some columns vouches for, however few rows show them.

A city gives its region and its country, a region its country, and a title the sex. A place that often repeats another
is drawn as a copy of it. Each pair costs a few sorts of the rows.
"""

from collections.abc import Iterator

import numpy as np

from tablekin.columns.fakers.following import Trait
from tablekin.expressions import ColumnRef
from tablekin.expressions.ast import Cell, Table
from tablekin.expressions.rules.rule import Formula
from tablekin.planning.rules.discovery.dependencies import lookup
from tablekin.planning.rules.discovery.survey import Survey, Variable
from tablekin.tables.frames import same_value

GIVEN_BY: dict[str, tuple[Trait, ...]] = {"town": ("region", "country"), "region": ("country",), "courtesy": ("sex",)}


def find_places(survey: Survey) -> Iterator[Formula]:
    own = {each.column: each for each in survey.own if each.is_category}
    targets = survey.targets
    for column, recipe in ((name, each) for name, each in survey.part.recipes.items() if name in own):
        for composition in recipe.compositions if own[column] in targets else ():
            copies = (each for each in survey.inputs_for(own[column]) if _is(survey, each, composition.sources[0]))
            yield from (Formula(text=composition.text, column=column, value=each.term, always=False) for each in copies)
        for trait in GIVEN_BY.get(recipe.follower.form, ()) if recipe.follower else ():
            if (ref := recipe.traits.get(trait)) and not ref.path and own.get(ref.column) in targets:
                yield from _gives(survey, own[column], own[ref.column])


def _is(survey: Survey, variable: Variable, source: ColumnRef) -> bool:
    cell = variable.term
    if not isinstance(cell, Cell) or cell.column != source.column:
        return False
    return [survey.part.link(link).key for link in cell.path[:1]] == list(source.path) and len(cell.path) < 2


def _gives(survey: Survey, cause: Variable, target: Variable) -> Iterator[Formula]:
    """For the labels that enough subjects have, and that always come with one value."""
    values, causes = target.term(survey.whole), cause.term(survey.whole)
    table = lookup([cause.term], survey.whole, values, survey.part)
    [keys], broken = table.keys, causes[~same_value(table(survey.whole), values)]
    sure = np.flatnonzero(~np.isin(keys, broken) & ~np.isnan(np.array(keys, float)))
    if len(sure):
        table = Table(
            arguments=table.arguments, keys=[np.take(keys, sure).tolist()], values=np.take(table.values, sure).tolist()
        )
        listed = table.model_copy(update={"values": (1.0,) * len(sure), "otherwise": 0.0})
        yield Formula(text=f"{cause.name} GIVES {target.name}", column=str(target.column), value=table, when=listed)
