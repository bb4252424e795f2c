"""The planner's two passes: one finds the recipes before a row has its steps, and one fits them to those steps."""

import logging
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow.compute as pc

from tablekin.columns.fakers import pools
from tablekin.columns.fakers.following import Trait
from tablekin.expressions import ColumnRef
from tablekin.expressions.ast import Cell
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part, part_at
from tablekin.planning.recipes.borrowing import find_borrowings
from tablekin.planning.recipes.compositions import CompositionFinder
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.planning.recipes.followers import PLACE, FollowerFitter
from tablekin.planning.recipes.recipe import Composition, Piece, Place, Recipe
from tablekin.planning.recipes.traits import role_of
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.schema import Schema
from tablekin.tables.keys import Database, repeats

logger = logging.getLogger(__name__)

OPEN_KINDS = (Kind.ID, Kind.PII, Kind.TEXT, Kind.CATEGORICAL)

Parts = dict[str, Part]
Recipes = dict[Place, Recipe]
IsWanted = Callable[[str, str], bool]  # of a table and the text of a rule


def with_recipes(parts: Parts, schema: Schema, tables: Database, locale: str, is_wanted: IsWanted) -> Parts:
    if lacking := pools.lacking(pools.known_locale(locale)):
        logger.warning("Faker has no %s in the language of %r, so they are English.", " or ".join(lacking), locale)
    drawn = [name for name in schema.tables if not parts[name].copied and parts[name].rows]
    excerpts = {name: Excerpt(name, schema, tables, parts[name].min_subjects, locale) for name in drawn}
    fitters = {name: FollowerFitter(each) for name, each in excerpts.items()}
    targets = {
        name: [ref for ref in each.columns() if _is_open(ref.column, parts[name], schema)]
        for name, each in excerpts.items()
    }
    recipes = {
        (name, ref.column): found for name in drawn for ref in targets[name] if (found := fitters[name].fit(ref))
    }
    for name in drawn:
        _add_compositions(recipes, fitters[name], targets[name], partial(is_wanted, name))
    for place, borrowing in find_borrowings(excerpts, targets):
        recipe = recipes.get(place, Recipe())
        if not recipe.compositions and not _reads(recipes, (borrowing.table, borrowing.column), place):
            recipes[place] = recipe.model_copy(update={"borrowing": borrowing})
    own = {name: {column: each for (table, column), each in recipes.items() if table == name} for name in drawn}
    return parts | {
        name: _with_implied_keys(parts[name].model_copy(update={"recipes": own[name]}), tables) for name in drawn
    }


def settle_recipes(parts: Parts) -> Parts:
    """A column that takes its values from another column is made as that one is."""
    settled = {}
    for name, part in parts.items():
        recipes = {column: _settled(column, each, part, parts) for column, each in part.recipes.items()}
        recipes |= {
            column: copy for column in part.columns if not part.entity and (copy := _given_copy(column, part, parts))
        }
        recipes = {column: each for column, each in recipes.items() if each and each != Recipe()}
        texts = [each.text for recipe in recipes.values() for each in recipe.compositions if each.text]
        settled[name] = part.model_copy(
            update={"recipes": recipes, "rules": tuple(dict.fromkeys([*part.rules, *texts]))}
        )
    return settled


def _is_open(column: str, part: Part, schema: Schema) -> bool:
    """A label that a key or a rule speaks of must be one text, whatever its row."""
    table = schema.tables[part.table]
    is_prescribed = column in (*table.foreign_key_columns, *table.generate, *table.public)
    if is_prescribed or part.columns[column].kind not in OPEN_KINDS:
        return False
    keyed = {
        name for key in (*table.unique_keys, table.entity, *(key.columns for key in table.partial_keys)) for name in key
    }
    rules = " ".join(rule for each in schema.tables.values() for rule in each.rules)
    is_ruled = re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", rules)
    return not part.columns[column].kind.is_learned or not (column in keyed or is_ruled)


def _add_compositions(
    recipes: Recipes, fitter: FollowerFitter, targets: list[ColumnRef], is_wanted: Callable[[str], bool]
) -> None:
    excerpt, finder, table = fitter.excerpt, CompositionFinder(fitter.excerpt), fitter.excerpt.table

    def may_read(target: ColumnRef, source: ColumnRef) -> bool:
        place = source.table_from(table), source.column
        return (place == (table, target.column) and bool(source.path)) or not _reads(
            recipes, place, (table, target.column)
        )

    # Of two columns that are equal, the later one repeats the earlier. Places come first, as the others go with them.
    labels = [
        ref for ref in targets if ref in fitter.own and fitter.own[ref].trait in PLACE and excerpt.kind(ref).is_learned
    ]
    copied: dict[str, list[tuple[str, ColumnRef]]] = {}
    for ref in sorted(labels, key=lambda each: PLACE.index(fitter.own[each].trait)):
        role, earlier = fitter.own[ref].role, labels[: labels.index(ref)]
        found = finder.find(
            ref.column,
            lambda source, ref=ref, earlier=earlier: bool(source.path or source in earlier) and may_read(ref, source),
        )
        if found and found[0].is_copy and is_wanted(found[0].text):
            pairs = copied[role] = [*copied.get(role, ()), (ref.column, found[0].sources[0])]
            _extend(recipes, (table, ref.column), [found[0].model_copy(update={"share": 1, "agreeing": tuple(pairs)})])
    for ref in reversed([each for each in targets if not excerpt.kind(each).is_learned]):
        role, recipe = role_of(table, ref.column), recipes.get((table, ref.column), Recipe())
        found = [each for each in finder.find(ref.column, partial(may_read, ref)) if is_wanted(each.text)]
        pairs = [pair for pair in copied.get(role, ()) if ColumnRef(column=pair[0]) in recipe.traits.values()]
        _extend(recipes, (table, ref.column), [_with_its_place(each, ref, role, pairs, finder) for each in found])


def _with_its_place(
    composition: Composition,
    target: ColumnRef,
    role: str,
    pairs: list[tuple[str, ColumnRef]],
    finder: CompositionFinder,
) -> Composition:
    """A street or a postal code is copied only where its city is."""
    source, values = composition.sources[0], finder.excerpt.values
    pairs = [pair for pair in pairs if composition.is_copy and pair[1].path == source.path]
    if not pairs:
        return composition.model_copy(update={"group": role})
    equal = [
        pc.equal(*(values(each).cast("string").fill_null("") for each in (ColumnRef(column=ours), theirs)))
        for ours, theirs in pairs
    ]
    share = finder.share_of_copies(target.column, source, np.all(equal, axis=0))
    return composition.model_copy(update={"group": role, "agreeing": tuple(pairs), "share": share})


def _extend(recipes: Recipes, place: Place, compositions: list[Composition]) -> None:
    if compositions:
        recipes[place] = recipes.get(place, Recipe()).model_copy(update={"compositions": tuple(compositions)})


def _reads(recipes: Recipes, start: Place, wanted: Place) -> bool:
    """Whether one column's value depends on another's, by however many recipes."""
    seen = {start}
    for place in (queue := [start]):
        further = set(recipes[place].sources(place[0])) - seen if place in recipes else set()
        queue += further
        seen |= further
    return wanted in seen


def _with_implied_keys(part: Part, tables: Database) -> Part:
    """Where a key is always made of some columns of its row and nothing else, those are a key too. Names may repeat."""
    keys = list(part.unique_keys)
    for column, recipe in part.recipes.items():
        if (column,) not in part.unique_keys or len(recipe.compositions) != 1 or ENTITY_LINK in part.parents:
            continue
        [only] = recipe.compositions
        own = tuple(dict.fromkeys(ref.column for ref in only.sources if not ref.path))
        is_whole = only.share == 1 and only.is_determined and all(part.columns[each].kind != Kind.PII for each in own)
        is_new = not any(ref.path for ref in only.sources) and not any(set(key) <= set(own) for key in keys)
        if is_whole and is_new and not repeats([tables[part.table][name] for name in own]).any():
            keys.append(own)
    return part.model_copy(update={"unique_keys": tuple(keys)})


def _settled(column: str, recipe: Recipe, part: Part, parts: Parts) -> Recipe | None:
    holder, name = part.columns[column].origin
    origin = parts[holder]
    if (origin.table, name) != (part.table, column):
        return None
    is_keyed = any(column in key for key in (*part.unique_keys, *origin.unique_keys))
    if is_keyed and not origin.columns[column].unique:  # it has to stay what its number says
        return None
    if not origin.entity or part.columns[column].kind.is_learned:
        return recipe

    def is_constant(ref: ColumnRef) -> bool:
        return {*(ref.path[0].columns if ref.path else [ref.column])} <= origin.columns.keys()

    traits: dict[Trait, ColumnRef] = {trait: ref for trait, ref in recipe.traits.items() if is_constant(ref)}
    compositions = tuple(each for each in recipe.compositions if all(map(is_constant, each.sources)))
    return recipe.model_copy(update={"traits": traits, "compositions": compositions})


def _given_copy(column: str, part: Part, parts: Parts) -> Recipe | None:
    """For a column that a rule copies from one that has a recipe."""
    holder, name = part.columns[column].origin
    if (parts[holder].table, name) == (part.table, column) or name not in parts[parts[holder].table].recipes:
        return None
    for drawing in (each for each in parts.values() if each.table == part.table):
        for step in drawing.steps:
            if isinstance(step, Draw) and step.column == column and isinstance(cell := step.given, Cell):
                links = (part_at(parts, drawing, cell.path[:at]).link(link) for at, link in enumerate(cell.path))
                source = ColumnRef(column=cell.column, path=[link.key for link in links if link.name != ENTITY_LINK])
                return Recipe(
                    compositions=[Composition(text="", pieces=[Piece(source=source)], agreeing=[(column, source)])]
                )
    return None
