"""The final values of the columns that have a recipe, which may read their row and its parents.

Parents are found by one join of the sampled keys for each foreign key. A column that a key needs to be unique is made
whole and then rid of its repeats, and the rows that refer to it look their values up.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import StandIn, capacity, render
from tablekin.columns.fakers.following import SPOT, Row, Trait
from tablekin.columns.fakers.forms import in_form
from tablekin.columns.fakers.scramble import permute, uniform
from tablekin.columns.fakers.strings import TEXT, join
from tablekin.expressions import ColumnRef
from tablekin.planning.plan import Derive
from tablekin.planning.recipes.recipe import Borrowing, Composition, Piece, Place, Recipe
from tablekin.planning.structure.origins import is_made_up
from tablekin.sampling.output.fitting import as_email, fitted, without_accents, without_repeats
from tablekin.sampling.output.values import GIVEN, ValueReader
from tablekin.schema import ForeignKey
from tablekin.seeds import derive_seed
from tablekin.storage.value_formats.value_types import max_length
from tablekin.tables import chunks
from tablekin.tables.float_encoding import EXACT, FloatEncoding
from tablekin.tables.frames import same_value
from tablekin.tables.keys import Database, first_rows, follow, parent_rows, plain, plain_type, positions
from tablekin.tokenization.constrained_fakes import ConstrainedFaker

FIXED_ORDINALS = 2**40
MOST_SHIFTS = 6
DEEPEST = 64  # rows that take a value from their parent's, which takes it from its own


class RecipeReader:
    """A function from rows of a sampled table to the values that the output will have. Row -1 has none."""

    def __init__(self, read: ValueReader, sampled: Database, copied: Database) -> None:
        self.read, self.plan, self.sampled, self.copied = read, read.plan, sampled, copied
        self._parents, self._holders, self._lenders = cache(self._join), cache(self._find_holders), cache(self._firsts)
        self._faker, self._ranks = cache(self._constrained), cache(self._find_ranks)
        self._whole: dict[Place, pa.ChunkedArray | None] = {}  # None while it is being made
        self._depth = 0

    def has_recipe(self, table: str, name: str) -> bool:
        return bool(self._recipe(table, name) or self._keyed_origin(table, name))

    def column(self, table: str, name: str, rows: np.ndarray) -> pa.Array:
        """In the column's plain type."""
        distinct, inverse = np.unique(rows[rows >= 0], return_inverse=True)
        places = np.full(len(rows), -1)
        places[rows >= 0] = inverse
        return self._values(table, name, distinct).take(pa.array(places, mask=rows < 0))

    def _values(self, table: str, name: str, rows: np.ndarray) -> pa.Array:
        if table in self.copied:
            return _at(plain(self.copied[table][name]), rows)
        if not len(rows) or table not in self.sampled:
            return pa.nulls(len(rows), self._type(table, name))
        own, is_open = self._own(table, name, rows)
        origin = self._keyed_origin(table, name)
        if origin and (whole := self._unique(*origin)) is not None:
            holders = self._holders(table, name, origin)[rows]
            is_open &= holders >= 0
            return pc.if_else(is_open, _at(whole, holders.clip(0)).cast(own.type), own) if is_open.any() else own
        if not (recipe := self._recipe(table, name)):
            return own
        values = pc.coalesce(self._made(table, name, rows, is_open), own)
        return self._apart(table, name, recipe.rival, rows, values, is_open) if recipe.rival else values

    def _apart(
        self, table: str, name: str, rival: str, rows: np.ndarray, values: pa.Array, is_open: np.ndarray
    ) -> pa.Array:
        """An invented label that happens to be spelt as its rival gives way to the next. Of two, the same one does."""
        theirs, is_theirs_open = self._tried(table, rival, rows, 0)
        for shift in range(1, MOST_SHIFTS):
            is_equal = np.asarray(pc.equal(values, theirs).fill_null(False), bool)
            if not (moves := is_equal & is_open & (~is_theirs_open | (rival < name))).any():
                break
            values = pc.replace_with_mask(values, pa.array(moves), self._tried(table, name, rows[moves], shift)[0])
        return values

    def _tried(self, table: str, name: str, rows: np.ndarray, shift: int) -> tuple[pa.Array, np.ndarray]:
        own, is_open = self._own(table, name, rows, shift)
        made = self._made(table, name, rows, is_open, shift) if self._recipe(table, name) else own
        return pc.coalesce(made, own), is_open

    def _own(self, table: str, name: str, rows: np.ndarray, shift: int = 0) -> tuple[pa.Array, np.ndarray]:
        """The values without any recipe, and which of them are made up: not missing, blank, given or a real label."""
        sampled, about = self.sampled[table], self.plan.parts[table].columns[name]
        numbers = self._ordinals(table, name, rows) - shift
        given = _at(plain(sampled[GIVEN + name]), rows) if GIVEN + name in sampled.column_names else None
        own = self.read.column(numbers, about, self._type(table, name), given)
        is_open = numbers >= 0 if is_made_up(self.plan, about.origin) else numbers <= -EXACT
        if given is not None:
            is_open &= ~np.asarray(given.is_valid(), bool)
        if (standin := self._standin(table, name)) and standin.blank_share and is_open.any():
            is_open &= np.asarray(pc.not_equal(own.cast(TEXT), standin.blank).fill_null(False), bool)
        return own, is_open

    def _ordinals(self, table: str, name: str, rows: np.ndarray) -> np.ndarray:
        """The column's numbers, or those of the column that fixes it."""
        numbers, recipe = self._numbers(table, name, rows), self._recipe(table, name)
        if not recipe or not recipe.fixed_by:
            return numbers
        theirs = np.floor(np.abs(self._numbers(table, recipe.fixed_by, rows))) % FIXED_ORDINALS
        return np.where((numbers >= 0) & ~np.isnan(theirs), theirs, numbers)

    def _made(self, table: str, name: str, rows: np.ndarray, is_open: np.ndarray, shift: int = 0) -> pa.Array:
        """Missing where no way of the recipe gives a value that the column takes."""
        recipe, standin, type = self._recipe(table, name), self._standin(table, name), self._type(table, name)
        assert recipe and standin
        numbers, found = self._ordinals(table, name, rows) - shift, pa.nulls(len(rows), type)
        ordinals = np.nan_to_num(np.where(numbers <= -EXACT, -numbers - EXACT, numbers)).astype(np.int64)
        ways: list[Callable[[np.ndarray, np.ndarray], pa.Array]] = [
            *(partial(self._composed, table, name, each, at) for at, each in enumerate(recipe.compositions)),
            *([partial(self._borrowed, standin, recipe.borrowing)] if recipe.borrowing else ()),
            *(
                [partial(self._followed, table, name, recipe)]
                if recipe.follower and recipe.follower.serves(standin)
                else ()
            ),
        ]
        field = self.read.codecs[table].arrow_schema.field(name)
        self._depth += 1
        for way in ways if self._depth < DEEPEST else ():
            if (left := is_open & np.asarray(found.is_null(), bool)).any():
                values = fitted(way(rows[left], ordinals[left]), field, type, self._faker(table, name).admits)
                found = pc.replace_with_mask(found, pa.array(left), values)
        self._depth -= 1
        return found

    def _composed(
        self, table: str, name: str, composition: Composition, number: int, rows: np.ndarray, ordinals: np.ndarray
    ) -> pa.Array:
        # A value that its rows share, as those of an entity do, is copied in all of them or in none.
        who = ordinals if self._is_shared(table, name) else rows
        is_chosen = uniform(who, self.read.seed, table, composition.group, number) < composition.share
        for ours, theirs in composition.agreeing:
            holder, above = theirs.table_from(table), self._above(table, theirs, rows)
            is_chosen &= same_value(self._numbers(table, ours, rows), self._numbers(holder, theirs.column, above))
        standin, pieces = self._standin(table, name), list[pa.Array | str]()
        for piece in composition.pieces:
            if isinstance(piece, Piece):
                values = self._read(table, piece.source, np.where(is_chosen, rows, -1))
                pieces.append(in_form(values, piece.form))
            elif isinstance(piece, StandIn):
                seed = derive_seed(self.read.seed, standin.salt if standin else 0)
                pieces.append(render(piece, ordinals % (capacity(piece) or EXACT), TEXT, seed))
            else:
                pieces.append(piece)
        if isinstance(pieces[0], str) and "://" in pieces[0]:
            return pc.replace_substring(join(*pieces), " ", "%20")
        return as_email(join(*pieces)) if isinstance(pieces[-1], str) and "@" in pieces[-1] else join(*pieces)

    def _borrowed(self, standin: StandIn, borrowing: Borrowing, rows: np.ndarray, ordinals: np.ndarray) -> pa.Array:
        lenders = self._lenders(borrowing.table, borrowing.column)
        if not len(lenders):
            return pa.nulls(len(rows), TEXT)
        seed = derive_seed(self.read.seed, standin.table, standin.column)
        is_chosen = uniform(ordinals, seed, "borrowed") < borrowing.share
        lent = np.where(is_chosen, lenders[permute(ordinals, len(lenders), seed)], -1)
        return self.column(borrowing.table, borrowing.column, lent).cast(TEXT)

    def _followed(self, table: str, name: str, recipe: Recipe, rows: np.ndarray, ordinals: np.ndarray) -> pa.Array:
        standin, field = self._standin(table, name), self.read.codecs[table].arrow_schema.field(name)
        assert recipe.follower and standin
        traits: dict[Trait, pa.Array] = {}
        if recipe.fixed_by:  # the first row with the same id speaks for all
            firsts = self._holders(table, recipe.fixed_by, (table, recipe.fixed_by))[rows]
            rows = np.where(firsts < 0, rows, firsts)
        for trait, ref in recipe.traits.items():
            if (recipe.follower.form, trait, ref.path) == ("town", "region", ()):  # which follows the town in turn
                own, is_open = self._own(table, ref.column, rows)
                traits[trait] = pc.if_else(is_open, None, own.cast(TEXT))
            elif trait in SPOT:
                traits[trait] = pc.round(self._read(table, ref, rows).cast(pa.float64(), safe=False)).cast(TEXT)
            elif trait == "rank":
                traits[trait] = self._ranks(table, ref.path[0]).take(rows)
            else:
                traits[trait] = self._read(table, ref, rows).cast(TEXT)
        refs = recipe.traits | {trait: ColumnRef(column=name) for trait in recipe.follower.tells}
        kept = {trait: self._kept(ref.table_from(table), ref.column) for trait, ref in refs.items()}
        made = recipe.follower.make(Row(standin, ordinals, self.read.seed, traits, max_length(field) or np.inf, kept))
        return without_accents(made) if recipe.is_ascii else made

    def _unique(self, table: str, name: str) -> pa.ChunkedArray | None:
        """The whole column, in which different numbers have different values."""
        if (table, name) not in self._whole:
            self._whole[table, name] = None

            def pieces(span: slice) -> pa.Table:
                own, is_open = self._own(table, name, positions(span))
                is_first = holders[span] == positions(span)
                made = self._made(table, name, positions(span), is_open & is_first)
                return pa.table({"own": pc.if_else(is_first, own, None), "made": made})

            holders, field = self._holders(table, name, (table, name)), self.read.codecs[table].arrow_schema.field(name)
            both = chunks.spool(map(pieces, chunks.spans(len(self.sampled[table]))))
            fit = partial(fitted, field=field, type=self._type(table, name), admits=self._faker(table, name).admits)
            self._whole[table, name] = without_repeats(both["made"], both["own"], fit)
        return self._whole[table, name]

    def _read(self, table: str, ref: ColumnRef, rows: np.ndarray) -> pa.Array:
        return self.column(ref.table_from(table), ref.column, self._above(table, ref, rows))

    def _above(self, table: str, ref: ColumnRef, rows: np.ndarray) -> np.ndarray:
        for key in ref.path:
            rows, table = follow(rows, self._parents(table, key)), key.parent
        return rows

    def _join(self, table: str, key: ForeignKey) -> np.ndarray:
        """Of two rows that refer to each other, the earlier has no parent here, and neither has its own parent."""
        if key.parent not in self.sampled and key.parent not in self.copied:
            return np.full(len(self.sampled[table]), -1)
        rows = parent_rows(self._keys(table, key.columns), self._keys(key.parent, key.parent_columns), key)
        if key.parent == table:
            own = np.arange(len(rows))
            rows = np.where((follow(rows, rows) == own) & (rows >= own), -1, rows)
        return rows

    def _find_ranks(self, table: str, key: ForeignKey) -> pa.Array:
        """The tier of each row's job in a hierarchy: the only head, a manager, or anybody else."""
        above = self._parents(table, key)
        has_reports = np.bincount(above[above >= 0], minlength=len(above)) > 0
        is_head = has_reports & (above < 0)
        return pa.array(np.select([is_head & (is_head.sum() == 1), has_reports], [3, 2], 1)).cast(TEXT)

    def _find_holders(self, table: str, name: str, origin: Place) -> np.ndarray:
        """For each row, the first row of the origin with the same number."""
        if (table, name) == origin:
            return first_rows(self._keys(table, (name,)).columns)
        key = ForeignKey(columns=(name,), parent=origin[0], parent_columns=origin[1:])
        return parent_rows(self._keys(table, key.columns), self._keys(origin[0], key.parent_columns), key)

    def _firsts(self, table: str, name: str) -> np.ndarray:
        """A row for each different value."""
        firsts = first_rows(self._keys(table, (name,)).columns) if table in self.sampled else np.arange(0)
        return np.flatnonzero(firsts == np.arange(len(firsts)))

    def _keys(self, table: str, names: tuple[str, ...]) -> pa.Table:
        """Numbers that are equal where a child's key and its parent's are, also in given and copied rows."""

        def numbers(name: str, span: slice) -> pa.Array:
            return pa.array(self._numbers(table, name, positions(span)), from_pandas=True)

        spans = list(chunks.spans(len((self.copied if table in self.copied else self.sampled)[table])))
        return pa.table({name: chunks.spool_column(numbers(name, span) for span in spans) for name in names})

    def _numbers(self, table: str, name: str, rows: np.ndarray) -> np.ndarray:
        about, numbers, known = self.plan.parts[table].columns[name], np.full(len(rows), np.nan), rows[rows >= 0]
        if not len(known):
            return numbers
        if table in self.copied:
            numbers[rows >= 0] = about.numbering.numbers(chunks.take_values(self.copied[table][name], known))
            return numbers
        found = _at(self.sampled[table][name], known).to_numpy(zero_copy_only=False)
        if GIVEN + name in self.sampled[table].column_names:
            given = chunks.take_values(self.sampled[table][GIVEN + name], known)
            is_made = is_made_up(self.plan, about.origin)
            theirs = -1 - FloatEncoding(hashed=True).numbers(given) / 2 if is_made else about.numbering.numbers(given)
            found = np.where(np.isnan(theirs), found, theirs)
        numbers[rows >= 0] = found
        return numbers

    def _recipe(self, table: str, name: str) -> Recipe | None:
        recipe, standin = self.plan.parts[table].recipes.get(name), self._standin(table, name)
        if not recipe or not standin:
            return None
        is_followed = recipe.rival or (recipe.follower and recipe.follower.serves(standin))
        return recipe if recipe.compositions or recipe.borrowing or recipe.fixed_by or is_followed else None

    def _keyed_origin(self, table: str, name: str) -> Place | None:
        """The column that makes these values, if it has a recipe and its different numbers need different values."""
        holder, theirs = self.plan.parts[table].columns[name].origin
        part = self.plan.parts[holder]
        if part.table not in self.sampled or not self._recipe(part.table, theirs):
            return None
        is_partial = any(theirs in key.columns for key in self.plan.database_schema.tables[part.table].partial_keys)
        return (part.table, theirs) if part.columns[theirs].unique or is_partial or theirs in part.confined else None

    def _is_shared(self, table: str, name: str) -> bool:
        step = next((step for step in self.plan.parts[table].steps if step.column == name), None)
        is_fixed = self.plan.parts[table].recipes[name].fixed_by
        return isinstance(step, Derive) or bool(is_fixed or (step and step.given))

    def _standin(self, table: str, name: str) -> StandIn | None:
        holder, theirs = self.plan.parts[table].columns[name].origin
        return self.read.fitted[holder].standins.get(theirs)

    def _kept(self, table: str, name: str) -> tuple[str, ...]:
        holder, theirs = self.plan.parts[table].columns[name].origin
        labels = self.read.fitted[holder].labels.get(theirs)
        return labels.texts if labels and not self.plan.parts[holder].copied else ()

    def _constrained(self, table: str, name: str) -> ConstrainedFaker:
        standin, origin = self._standin(table, name), self.plan.parts[table].columns[name].origin
        assert standin
        return ConstrainedFaker(self.plan, origin, standin, self._type(table, name), self.read.seed)

    def _type(self, table: str, name: str) -> pa.DataType:
        return plain_type(self.read.codecs[table].arrow_schema.field(name).type)


def _at(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Neighbouring rows, as most are, cost no search."""
    is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows) and (np.diff(rows) == 1).all()
    return (column[rows[0] : rows[-1] + 1] if is_run else chunks.take_values(column, rows)).combine_chunks()
