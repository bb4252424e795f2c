"""Finds the made-up columns that repeat other columns, or are put together from them.

A copy is found by comparing columns. A template is found greedily: the forms of other columns that occur in the text
are placed in it, the longest first, and what lies between them is literal text or a made-up part. Each column costs one
pass over 300 rows for each form of at most 60 other columns.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.fakers import FakedColumn, StandIn, fit_free_text
from tablekin.columns.fakers.column import UNKNOWN
from tablekin.columns.fakers.contacts import EMAIL, PLAINLY_HOST, URL
from tablekin.columns.fakers.fixed_text import may_be_personal
from tablekin.columns.fakers.forms import forms_of, in_all_forms, in_form
from tablekin.columns.fakers.personas import DOMAINS, Person
from tablekin.columns.fakers.phones import PLAINLY_PHONE, is_named_as_phone
from tablekin.columns.fakers.recognition import (
    NAMES,
    PICTURE,
    fit_by_look,
    fit_by_name,
    fit_named_url,
    person_role,
    site_of,
)
from tablekin.columns.fakers.strings import TEXT
from tablekin.columns.fakers.things import thing_of
from tablekin.columns.fakers.wording import Wording
from tablekin.expressions import ColumnRef
from tablekin.ingest.detection.secrets import UNMISTAKABLE
from tablekin.kinds import Kind
from tablekin.planning.recipes.excerpt import Excerpt
from tablekin.planning.recipes.recipe import Composition, Piece
from tablekin.storage.value_formats.texts import MISSING, is_text, matches
from tablekin.tables.name_words import quoted

MOST_SOURCES, MOST_COMPOSITIONS, MOST_CANDIDATES, MOST_MADE_PARTS = 60, 3, 24, 2
PARSED_ROWS, GLANCE = 300, 20
FEWEST_ROWS = 4
FEWEST_EQUAL, OFTEN = 20, 0.2  # rows, and their share; labels agree by chance far more than other texts
SOME, HALF, MOST, NEARLY_ALL = 0.05, 0.5, 0.8, 0.95
LONGEST_TEXT = 300
SHORT = 4  # characters; a shorter value must stand apart from its like
MADE_PART = re.compile(r"\S{1,64}")
SITE = re.compile(r"^(\w+://|www\.)[^/]*(?=/)")
TELLING = re.compile(rf"(\d\D?){{6}}|[^\W_]{{20}}|{UNMISTAKABLE}")  # a number, a hash or a secret

Texts = list[str | None]


class _Found(NamedTuple):
    """A composition, and the rows of the excerpt that bear it out."""

    composition: Composition
    rows: np.ndarray


class _Parse(NamedTuple):
    """The commonest order of some pieces, and for each row that has it the text around them."""

    order: tuple[Piece, ...]
    gaps: dict[int, list[str]]
    share: float  # of the rows that have all the pieces


class CompositionFinder:
    """The search in one table."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self._texts = cache(lambda ref: in_form(self._values(ref), ""))

    def find(self, column: str, may_read: Callable[[ColumnRef], bool] = lambda ref: True) -> list[Composition]:
        target = ColumnRef(column=column)
        type = self.excerpt.values(target).type if target in self.excerpt.columns() else pa.null()
        if not (is_text(type) or (pa.types.is_integer(type) and self.excerpt.kind(target) == Kind.PII)):
            return []
        sources, texts = [ref for ref in self._sources if ref != target and may_read(ref)], self._texts(target)
        left, found = np.asarray(texts.is_valid(), bool), list[Composition]()
        while len(found) < MOST_COMPOSITIONS and left.sum() >= FEWEST_ROWS:
            options = [*self._copies(target, sources, left), *self._templates(target, sources, left)]
            if not options:
                break
            best = max(options, key=lambda each: each.rows[:PARSED_ROWS].sum() + each.rows.mean())
            found.append(best.composition)
            left = left & ~best.rows
            # A template is borne out by the first rows alone, so only those are left to tell.
            left[PARSED_ROWS:] &= len(best.composition.pieces) == 1
            sources = [ref for ref in sources if best.composition.pieces != (Piece(source=ref),)]
        return found

    def copies(self, target: ColumnRef, sources: list[ColumnRef]) -> list[Composition]:
        """Of each source that it often equals."""
        is_filled = np.asarray(self._texts(target).is_valid(), bool)
        found = (each for each in self._copies(target, sources, is_filled) if each.rows.sum() >= FEWEST_EQUAL)
        return [each.composition for each in found if each.composition.share >= OFTEN]

    def site(self, column: str, may_read: Callable[[ColumnRef], bool]) -> list[Composition]:
        """For the web site of a company or a thing, and for its email if the row names no person to have that."""
        links = self.excerpt.faked(ColumnRef(column=column)).without_blanks
        is_named = re.search(NAMES["url"], " ".join(links.words)) or "link" in links.words
        is_site = is_named and (links.texts.mostly(URL) or fit_named_url(links))
        if not is_site and (not links.texts.mostly(EMAIL) or any(map(self._names_person, self.excerpt.columns()))):
            return []
        if (is_site and person_role(links)) or links.texts.mostly(PICTURE, HALF):
            return []
        for ref in filter(may_read, self.excerpt.columns()):
            if (kind := self.excerpt.kind(ref)) in (Kind.TEXT, Kind.PII) and _names_its_row(
                self.excerpt.faked(ref), kind
            ):
                slug = Piece(source=ref, form="slug")
                return [Composition(text="", pieces=(site_of(links), slug) if is_site else (slug, f"@{DOMAINS[0]}"))]
        return []

    def _names_person(self, ref: ColumnRef) -> bool:
        if self.excerpt.kind(ref) != Kind.PII or not is_text(self.excerpt.values(ref).type):
            return False
        maker = fit_by_name(column := self.excerpt.faked(ref).without_blanks) or fit_by_look(column)
        return isinstance(maker, Person) and maker.is_name

    def share_of_copies(self, column: str, source: ColumnRef, among: np.ndarray) -> float:
        equal = pc.equal(self._texts(ColumnRef(column=column)), self._texts(source)).filter(among)
        return round(pc.mean(equal).as_py() or 0, 3)

    def _values(self, ref: ColumnRef) -> pa.Array:
        """Without the words for nothing, which two columns may well have in the same rows."""
        values = self.excerpt.values(ref)
        return pc.if_else(matches(values, f"{MISSING}|{UNKNOWN}"), None, values) if is_text(values.type) else values

    @cached_property
    def _sources(self) -> list[ColumnRef]:
        paths = [(), *((key,) for key in self.excerpt.schema.tables[self.excerpt.table].foreign_keys)]
        refs = (ref for path in paths for ref in self.excerpt.columns(path))
        # The row holds its parents' keys itself.
        refs = (ref for ref in refs if not ref.path or ref.column not in ref.path[0].parent_columns)
        by_kind = sorted(refs, key=lambda ref: self.excerpt.kind(ref) == Kind.NUMERICAL)
        return [ref for ref in by_kind[:MOST_SOURCES] if forms_of(self.excerpt.values(ref).type)]

    @cached_property
    def _pieces(self) -> dict[Piece, Texts]:
        """Each source in each of its forms, but for a form that changes nothing of an earlier one."""
        pieces: dict[Piece, Texts] = {}
        for ref in self._sources:
            values, seen = self._values(ref)[:PARSED_ROWS], list[Texts]()
            for form, written in in_all_forms(values).items():
                if (texts := written.to_pylist()) not in seen and len(set(texts) - {None}) > 1:
                    seen.append(pieces.setdefault(Piece(source=ref, form=form), texts))
        return pieces

    def _copies(self, target: ColumnRef, sources: list[ColumnRef], left: np.ndarray) -> Iterator[_Found]:
        ours = self._texts(target)
        for source in (ref for ref in sources if self.excerpt.kind(ref) != Kind.DATETIME):
            theirs = self._texts(source)
            both = left & np.asarray(theirs.is_valid(), bool)
            equal = both & np.asarray(pc.equal(ours, theirs).fill_null(False), bool)
            if equal.sum() >= max(FEWEST_ROWS, SOME * both.sum()) and _goes_beyond_one(
                theirs.filter(both).to_pylist(), equal[both]
            ):
                rows = np.flatnonzero(both)
                by_chance = pc.mean(pc.equal(ours.take(rows), theirs.take(np.roll(rows, 1)))).as_py()
                if (share := equal.sum() / len(rows)) > 2 * by_chance:
                    yield _Found(self._composition(target, (Piece(source=source),), share), equal)

    def _templates(self, target: ColumnRef, sources: list[ColumnRef], left: np.ndarray) -> Iterator[_Found]:
        column, whole = self.excerpt.faked(target), self._texts(target)[:PARSED_ROWS].to_pylist()
        texts = {
            row: whole[row] for row in np.flatnonzero(left[:PARSED_ROWS]).tolist() if len(whole[row]) <= LONGEST_TEXT
        }
        is_host = column.texts.mostly(PLAINLY_HOST, HALF) and not column.texts.mostly(URL, HALF)
        if not is_text(column.type) or is_host or is_named_as_phone(column) or column.texts.mostly(PLAINLY_PHONE, HALF):
            return
        if is_email := column.texts.mostly(EMAIL, HALF):
            texts = {row: text.partition("@")[0] for row, text in texts.items()}
        parse = self._best_parse(texts, set(sources))
        if not parse or not (filled := self._between(target, parse)):
            return
        gaps, rows = filled
        pieces = [each for pair in zip(gaps, (*parse.order, None), strict=True) for each in (*pair[0], pair[1]) if each]
        if is_url := column.texts.mostly(URL, HALF):
            if not isinstance(pieces[0], str) or not SITE.match(pieces[0]):
                return
            pieces[0] = SITE.sub(rf"\1{DOMAINS[0]}", pieces[0])
        share, matched = parse.share * len(rows) / len(parse.gaps), np.isin(np.arange(len(left)), rows)
        if (
            share >= HALF
            and self._may_keep(target, pieces, matched)
            and (is_email or pieces != [Piece(source=parse.order[0].source)])  # or else it is a copy
        ):
            held = (np.mean([(self._pieces[each][row] or "") in texts[row] for row in texts]) for each in parse.order)
            is_own_name = self.excerpt.kind(target) == Kind.PII and not is_email and max(held) >= NEARLY_ALL
            share = 1 if is_url or is_own_name else share  # the others would be named after a stranger
            yield _Found(self._composition(target, (*pieces, *[f"@{DOMAINS[0]}"] * is_email), share), matched)

    def _best_parse(self, texts: dict[int, str], sources: set[ColumnRef]) -> _Parse | None:
        """With each further piece that most rows have a place for."""
        weights = {piece: weight for piece, values in self._pieces.items() if (weight := _weight(texts, values))}
        pieces = [piece for piece in weights if piece.source in sources]
        chosen, best = list[Piece](), None
        for piece in sorted(pieces, key=lambda each: -weights[each])[:MOST_CANDIDATES]:
            if any(piece.source == each.source and not piece.form.startswith("%") for each in chosen):
                continue
            parse = _parse(texts, {each: self._pieces[each] for each in (*chosen, piece)})
            if len(parse.gaps) >= FEWEST_ROWS and parse.share >= max(HALF, MOST * best.share if best else 0):
                chosen, best = [*chosen, piece], parse
        return best

    def _between(self, target: ColumnRef, parse: _Parse) -> tuple[list[list[str | StandIn]], list[int]] | None:
        """What stands before each piece and after the last, and the rows in which it does."""
        rows, found, made = list(parse.gaps), list[list[str | StandIn]](), 0
        for place in range(len(parse.order) + 1):
            gaps = {row: parse.gaps[row][place] for row in rows}
            [(literal, count)] = Counter(gaps.values()).most_common(1)
            # What only some values have, as `_(actor)` after a name or an initial within it, is no made-up part.
            if count >= (MOST if literal.strip() else HALF) * len(gaps):
                rows = [row for row in rows if gaps[row] == literal]
                found.append([literal])
                continue
            start, end = _shared_ends(list(gaps.values()))
            parts = {row: gap[len(start) : len(gap) - len(end)] for row, gap in gaps.items()}
            rows, made = [row for row in rows if MADE_PART.fullmatch(parts[row])], made + 1
            is_slight = np.mean([len(self._pieces[each][row] or "") for each in parse.order for row in gaps]) < 2.5
            is_apart = (start + end).strip() and (start or not place) and (end or place == len(parse.order))
            if place == len(parse.order) and not is_apart:  # a number needs nothing to part it from a code before it
                codes = self._pieces[parse.order[0]]
                is_apart = all(gaps[row].isdigit() and not (codes[row] or "")[0].isdigit() for row in rows)
            if len(rows) < NEARLY_ALL * len(gaps) or made > MOST_MADE_PARTS or is_slight or not is_apart:
                return None
            values = pa.array(map(parts.get, range(len(self.excerpt.values(target)))), TEXT)
            part = replace(self.excerpt.faked(target, values).part(str(place)), max_length=None)
            standin = fit_free_text(part)
            if isinstance(standin.maker, Wording) and thing_of(self.excerpt.faked(target)):
                return None  # a whole made-up name reads better than one with any word in it
            found.append([start, standin, end])
        return found, rows

    def _may_keep(self, target: ColumnRef, pieces: list[str | Piece | StandIn], rows: np.ndarray) -> bool:
        """Punctuation is a format. Words must be a habit of many subjects' values, and tell of nobody."""
        literals = [piece for piece in pieces if isinstance(piece, str)]
        texts = self.excerpt.faked(target, pc.if_else(rows, self._texts(target), None)).texts
        if not re.search(r"[^\W_]", "".join(literals)):
            return len(texts) >= FEWEST_ROWS
        if self.excerpt.kind(target) == Kind.PII and not texts.mostly(URL, HALF):
            return False  # `real.person17@` would be a real contact but for its domain
        is_telling = any(
            may_be_personal(f"{each}x") or may_be_personal(each) or TELLING.search(each) for each in literals
        )
        is_contact = any(re.search(PLAINLY_HOST, each.replace(DOMAINS[0], "")) for each in literals)
        return texts.has_enough_subjects() and texts.has_enough_values() and not (is_telling or is_contact)

    def _composition(self, target: ColumnRef, pieces: tuple[str | Piece | StandIn, ...], share: float) -> Composition:
        sources = ", ".join(describe(piece.source) for piece in pieces if isinstance(piece, Piece))
        is_copy = len(pieces) == 1 and isinstance(pieces[0], Piece) and not pieces[0].form
        text = f"{quoted(target.column)} {'REPEATS' if is_copy else 'IS MADE OF'} {sources}"
        # The odd exception to a template is mostly a number that keeps two values apart.
        return Composition(text=text, pieces=pieces, share=round(share, 3) if is_copy or share < NEARLY_ALL else 1)


def describe(ref: ColumnRef) -> str:
    return ".".join(map(quoted, [*(key.parent for key in ref.path[-1:]), ref.column]))


def _names_its_row(column: FakedColumn, kind: Kind) -> bool:
    if not is_text(column.type) or column.words[-1:] not in (["name"], ["title"], ["company"]):
        return False
    is_company, thing = re.search(NAMES["company"], " ".join(column.subject)), thing_of(column)
    return bool(is_company) or (thing != "job" if thing else kind == Kind.TEXT and column.words == ["name"])


def _weight(texts: dict[int, str], values: Texts) -> float:
    """The mean length of the values that occur in their row's text, if they do so far more often than in another's."""
    pairs = ((value, text) for row, text in texts.items() if (value := values[row]))
    glance = list(islice(pairs, GLANCE))
    if len(glance) < FEWEST_ROWS or sum(value in text for value, text in glance) < len(glance) / 4:
        return 0
    own, whole = zip(*glance, *pairs, strict=True)
    hits = [value in text for value, text in zip(own, whole, strict=True)]
    by_chance = [value in text for value, text in zip(own, whole[1:] + whole[:1], strict=True)]
    is_evident = np.mean(hits) >= HALF and np.mean(hits) - np.mean(by_chance) >= (0.1 if all(hits) else 0.3)
    if not is_evident or not _goes_beyond_one(own, hits):
        return 0
    return float(np.mean(np.array(hits) * list(map(len, own))))


def _goes_beyond_one(values: Sequence[str], hits: Iterable[bool]) -> bool:
    """Whether some values match that are not the commonest match: one constant in both columns is no evidence."""
    matched = Counter(compress(values, hits))
    [(constant, count)] = matched.most_common(1)
    return matched.total() - count > SOME * (len(values) - values.count(constant))


def _parse(texts: dict[int, str], pieces: dict[Piece, Texts]) -> _Parse:
    orders: dict[tuple[int, ...], dict[int, list[str]]] = {}
    rows = [row for row in texts if all(values[row] for values in pieces.values())]
    for row in rows:
        gaps, order = [texts[row]], list[int]()
        for number, values in enumerate(pieces.values()):
            if not (split := _split(gaps, values[row] or "")):
                break
            at, before, after = split
            gaps[at : at + 1] = before, after
            order.insert(at, number)
        else:
            orders.setdefault(tuple(order), {})[row] = gaps
    commonest, found = max(orders.items(), key=lambda item: len(item[1]), default=((), {}))
    return _Parse(tuple(list(pieces)[number] for number in commonest), found, len(found) / max(len(rows), 1))


def _split(gaps: list[str], value: str) -> tuple[int, str, str] | None:
    """The gap that holds the value, and what is left of it on each side. A place that is set apart is preferred."""
    options = []
    for at, gap in enumerate(gaps):
        start = gap.find(value)
        while start >= 0:
            before, after = gap[:start], gap[start + len(value) :]
            options.append((_run_on(before[-1:], value[0]) + _run_on(after[:1], value[-1]), at, before, after))
            start = gap.find(value, start + 1)
    touching, at, before, after = min(options, key=lambda each: each[0], default=(3, 0, "", ""))
    return (at, before, after) if touching <= (2 if len(value) >= SHORT else 1) else None


def _run_on(one: str, other: str) -> bool:
    return (one.isdigit() and other.isdigit()) or (one.isalpha() and other.isalpha())


def _shared_ends(gaps: list[str]) -> tuple[str, str]:
    """What all start with up to a sign, and what all end with from a sign on."""
    start = re.sub(r"[^\W_]+$", "", os.path.commonprefix(gaps))  # noqa: RUF071
    end = os.path.commonprefix([gap[len(start) :][::-1] for gap in gaps])[::-1]  # noqa: RUF071
    return start, re.sub(r"^[^\W_]+", "", end)
