"""The planner's two passes: one finds the recipes before a row has its steps, and one fits them to those steps."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, pools
from tablekin.columns.fakers.following.places import Nation
from tablekin.expressions import ColumnRef
from tablekin.expressions.ast import Cell
from tablekin.kinds import Kind
from tablekin.planning.plan import Draw, Part, part_at
from tablekin.planning.recipes.borrowing import find_borrowings
from tablekin.planning.recipes.compositions import CompositionFinder
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.planning.recipes.fixers import find_fixer
from tablekin.planning.recipes.followers import PLACE, FollowerFitter
from tablekin.planning.recipes.recipe import Composition, Piece, Place, Recipe, rivalry
from tablekin.planning.recipes.rivals import find_rivals
from tablekin.planning.recipes.traits import role_of
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.schema import Schema
from tablekin.storage.value_formats.texts import is_text
from tablekin.tables.keys import Database, repeats

logger = logging.getLogger(__name__)

OPEN_KINDS = (Kind.ID, Kind.PII, Kind.TEXT, Kind.CATEGORICAL)

Parts = dict[str, Part]
Recipes = dict[Place, Recipe]
IsWanted = Callable[[str, str], bool]  # of a table and the text of a rule


def with_recipes(parts: Parts, schema: Schema, tables: Database, locale: str, is_wanted: IsWanted) -> Parts:
    if lacking := pools.lacking(pools.known_locale(locale)):
        logger.warning("Faker has no %s in the language of %r, so they are English.", " or ".join(lacking), locale)
    recipes: Recipes = {}
    searches = [
        _Search(Excerpt(name, schema, tables, part.value_statistics, locale), part, recipes, partial(is_wanted, name))
        for name, part in parts.items()
        if part.rows and not (part.copied or part.entity)
    ]
    steps = (_Search.add_followers, _Search.add_compositions, _Search.add_equal_labels)
    for step, search in product((*steps, _Search.add_fixers, _Search.add_rivals), searches):
        step(search)
    for place, borrowing in find_borrowings([(each.excerpt, ref) for each in searches for ref in each.targets]):
        recipe = recipes.get(place, Recipe())
        if not recipe.compositions and not _reads(recipes, (borrowing.table, borrowing.column), place):
            recipes[place] = recipe.model_copy(update={"borrowing": borrowing})
    for part in (each.part for each in searches):
        own = {column: recipes[part.name, column] for column in part.columns if (part.name, column) in recipes}
        parts = parts | {part.name: _with_implied_keys(part.model_copy(update={"recipes": own}), tables)}
    return parts


def settle_recipes(parts: Parts) -> Parts:
    """A column that takes its values from another column is made as that one is."""
    settled = dict(parts)
    for part in (part for part in parts.values() if not part.entity):
        found = {name: _settled(name, part, parts) or _given_copy(name, part, parts) for name in part.columns}
        recipes = {name: each for name, each in found.items() if each and each != Recipe()}
        texts = [text for name, each in recipes.items() for text in each.texts(name)]
        rules = tuple(dict.fromkeys([*part.rules, *texts]))
        settled[part.name] = part.model_copy(update={"recipes": recipes, "rules": rules})
    return settled


class _Search:
    """One table's share in the search. It adds to the recipes of all tables, and lets none of them go in a circle."""

    def __init__(self, excerpt: Excerpt, part: Part, recipes: Recipes, is_wanted: Callable[[str], bool]) -> None:
        self.excerpt, self.part, self.recipes, self.is_wanted = excerpt, part, recipes, is_wanted
        self.fitter, self.finder = FollowerFitter(excerpt), CompositionFinder(excerpt)
        self.targets = [ref for ref in excerpt.columns() if _is_open(ref.column, part, excerpt.schema)]
        self.made_up = [ref for ref in self.targets if not excerpt.kind(ref).is_learned]

    def add_followers(self) -> None:
        for ref in self.targets:
            if recipe := self.fitter.fit(ref):
                self.recipes[self.part.name, ref.column] = recipe

    def add_compositions(self) -> None:
        """Of two columns that are equal, the later one repeats the earlier."""
        places = self._copied_places()
        for ref in reversed(self.made_up):
            role, traits = role_of(self.part.name, ref.column), self._recipe(ref).traits.values()
            pairs = [pair for pair in places.get(role, ()) if ColumnRef(column=pair[0]) in traits]
            found = self.finder.find(ref.column, partial(self._may_read, ref))
            if isinstance(self._recipe(ref).follower, Nation):  # whose code is often, but not always, its first letters
                found = [each for each in found if each.is_copy]
            wanted = [
                _with_its_place(each, ref, role, pairs, self.finder) for each in found if self.is_wanted(each.text)
            ]
            self._update(ref, compositions=tuple(wanted or self.finder.site(ref.column, partial(self._may_read, ref))))

    def add_equal_labels(self) -> None:
        """An invented label that was drawn equal to an earlier one, as a winner is to either team, is spelt alike."""
        labels = [ref for ref in self.targets if ref not in self.made_up and _has_rare_texts(self.excerpt.faked(ref))]
        for at, ref in enumerate(labels):
            known = self._recipe(ref).compositions
            taken = {source for each in known for source in each.sources}
            sources = [each for each in labels[:at] if each not in taken and self._may_read(ref, each)]
            added = (
                each.model_copy(update={"share": 1, "agreeing": ((ref.column, each.sources[0]),)})
                for each in self.finder.copies(ref, sources)
                if self.is_wanted(each.text)
            )
            self._update(ref, compositions=(*known, *added))

    def add_fixers(self) -> None:
        for ref in (ref for ref in self.made_up if self.excerpt.kind(ref) != Kind.ID):
            recipe = Recipe(fixed_by=find_fixer(self.excerpt, ref))
            if recipe.fixed_by and all(map(self.is_wanted, recipe.texts(ref.column))):
                self._update(ref, fixed_by=recipe.fixed_by)

    def add_rivals(self) -> None:
        for first, second in find_rivals(self.excerpt, self.targets):
            if self.is_wanted(rivalry(first.column, second.column)):
                self._update(first, rival=second.column)
                self._update(second, rival=first.column)

    def _copied_places(self) -> dict[str, list[tuple[str, ColumnRef]]]:
        """By role, the countries, regions and cities that often repeat others, each with that other."""
        own, copied = self.fitter.own, dict[str, list[tuple[str, ColumnRef]]]()
        labels = [ref for ref in self.targets if ref in own and own[ref].trait in PLACE and ref not in self.made_up]
        for ref in sorted(labels, key=lambda each: PLACE.index(own[each].trait)):
            found = self.finder.find(ref.column, partial(self._may_read, ref, among=labels[: labels.index(ref)]))
            if found and found[0].is_copy and self.is_wanted(found[0].text):
                pairs = copied[own[ref].role] = [*copied.get(own[ref].role, ()), (ref.column, found[0].sources[0])]
                self._update(ref, compositions=(found[0].model_copy(update={"share": 1, "agreeing": tuple(pairs)}),))
        return copied

    def _may_read(self, target: ColumnRef, source: ColumnRef, among: list[ColumnRef] | None = None) -> bool:
        """`among` are the only columns of its own row that it may. A parent's value of the same column is no circle."""
        ours, theirs = (self.part.name, target.column), (source.table_from(self.part.name), source.column)
        is_allowed = among is None or bool(source.path) or source in among
        return is_allowed and (ours == theirs or not _reads(self.recipes, theirs, ours))

    def _recipe(self, ref: ColumnRef) -> Recipe:
        return self.recipes.get((self.part.name, ref.column), Recipe())

    def _update(self, ref: ColumnRef, **fields: object) -> None:
        if any(fields.values()):
            self.recipes[self.part.name, ref.column] = self._recipe(ref).model_copy(update=fields)


def _has_rare_texts(column: FakedColumn) -> bool:
    return is_text(column.type) and len(column.texts.frequent(str)) < len(column.texts)


def _is_open(column: str, part: Part, schema: Schema) -> bool:
    """A label that a key or a rule speaks of must be one text, whatever its row."""
    table, kind = schema.tables[part.table], part.columns[column].kind
    is_prescribed = column in (*table.foreign_key_columns, *table.generate, *table.public)
    if is_prescribed or kind not in OPEN_KINDS:
        return False
    keys = (*table.unique_keys, table.entity, *(key.columns for key in table.partial_keys))
    is_bound = any(column in key for key in keys) or schema.rules_mention(column, but_as_missing=True)
    return not (kind.is_learned and is_bound)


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


def _settled(column: str, part: Part, parts: Parts) -> Recipe | None:
    """None for a column whose values are another's, or that has to stay what its number says."""
    recipe, place = part.recipes.get(column), part.columns[column].origin
    origin = parts[place[0]]
    is_keyed = any(column in key for key in (*part.unique_keys, *origin.unique_keys))
    if (
        not recipe
        or (origin.table, place[1]) != (part.table, column)
        or (is_keyed and not origin.columns[column].unique)
    ):
        return None
    is_held = bool(origin.entity) and not part.columns[column].kind.is_learned

    def is_its_copy(ref: ColumnRef) -> bool:
        return not ref.path and part.columns[ref.column].origin == place

    def may_read(ref: ColumnRef) -> bool:
        """Not what is copied from this column, and for an entity's column nothing that changes from row to row."""
        if is_its_copy(ref):
            return False
        return not is_held or {*(ref.path[0].columns if ref.path else [ref.column])} <= origin.columns.keys()

    has_demands = any(each.columns[one.column].origin == place for each in parts.values() for one in each.demands)
    is_free = not (is_held or origin.columns[column].unique or has_demands)
    traits = {trait: ref for trait, ref in recipe.traits.items() if not is_its_copy(ref)}
    by_first_row = None if all(map(may_read, traits.values())) else column  # which then speaks for its entity
    return recipe.model_copy(
        update={
            "traits": traits,
            "compositions": tuple(each for each in recipe.compositions if all(map(may_read, each.sources))),
            "rival": None if origin.entity else recipe.rival,
            "fixed_by": recipe.fixed_by if is_free else by_first_row,
        }
    )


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
