"""Fits all that a model remembers of one table's columns: codecs, labels, stand-ins and types."""

import base64
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.columns.codecs import AnyCodec, Category, Number
from tablekin.columns.fakers import FakedColumn, StandIn, fit_generated, with_whole_persons
from tablekin.columns.fakers.nouns import NumberedNouns
from tablekin.columns.fakers.patterns import Patterned
from tablekin.columns.fakers.phrases import Passages
from tablekin.columns.kinds import CodecOptions, fit_codec, fit_standin, has_standin
from tablekin.kinds import Kind
from tablekin.planning.features.family_features import TRAIT
from tablekin.planning.features.lookup_labels import LOOKUP_LABEL
from tablekin.planning.plan import Column, Draw, Part, Plan, links_into
from tablekin.planning.structure.entities import ENTITY_LINK
from tablekin.planning.structure.orphans import ORPHAN
from tablekin.privacy import FEW, Statistics
from tablekin.record import Record
from tablekin.seeds import derive_seed
from tablekin.storage.value_formats.value_types import value_type
from tablekin.tables import chunks
from tablekin.tables.float_encoding import as_text
from tablekin.tables.frames import DEPTH, SUBJECT, find
from tablekin.tables.keys import plain
from tablekin.tables.subsample import subsample_rows
from tablekin.tokenization.constrained_fakes import ConstrainedFaker
from tablekin.tokenization.types import public_schema, rankings

logger = logging.getLogger(__name__)

SOURCE = "source"  # among a table's arranged parts, its typed rows in the order of the part "rows", or their subsample
MANY_ROWS = 0.1
SECRET_ROWS = 1000
CLOSED_SET, CLOSED_VARIETY = 20, 0.6  # labels, and the share of rare rows up to which none is invented


class Labels(Record):
    """The texts of a column's kept labels, beside the floats that stand for them."""

    numbers: tuple[float, ...]
    texts: tuple[str, ...]


class PartCodecs(Record):
    """What is fitted to the columns of one part."""

    codecs: dict[str, AnyCodec] = {}
    labels: dict[str, Labels] = {}
    standins: dict[str, StandIn] = {}  # for a category, what invents its further labels
    type_ranges: dict[str, tuple[float, float]] = {}  # of the numbers and times in keys, which may run out


class TableCodecs(Record):
    """What is fitted to one table: its types, and the codecs of its parts."""

    types: str  # the Arrow schema, serialised
    rankings: dict[str, tuple[str, ...]] = {}
    parts: dict[str, PartCodecs]
    unfolded: dict[str, "TableCodecs"] = {}  # of its lists' tables, until the vocabulary lists those beside it

    @property
    def arrow_schema(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.types)))


def fit_codecs(name: str, plan: Plan, arranged: dict[str, pa.Table]) -> TableCodecs:
    """A very long table's are fitted to a subsample."""
    if not (part := plan.parts[name]).copied:
        arranged = {label: _excerpt(table) for label, table in arranged.items()}
        _warn_of_subjects(name, _statistics(part, arranged["rows"], SUBJECT))
    unfolded = {
        each.table: _fit_table(
            each.table, plan, arranged | {"rows": arranged[each.label], SOURCE: arranged[source_label(each)]}
        )
        for each in map(plan.parts.__getitem__, plan.unfolded_from(name))
    }
    return _fit_table(name, plan, arranged).model_copy(update={"unfolded": unfolded})


def source_label(part: Part) -> str:
    return f"{SOURCE}_{part.label}" if part.host else SOURCE


def by_table(codecs: dict[str, TableCodecs]) -> dict[str, TableCodecs]:
    """The vocabulary: an entry for each rewritten table."""
    own = {name: table.model_copy(update={"unfolded": {}}) for name, table in codecs.items()}
    return own | {name: each for table in codecs.values() for name, each in table.unfolded.items()}


def _fit_table(name: str, plan: Plan, arranged: dict[str, pa.Table]) -> TableCodecs:
    typed = plan.parts[name], arranged[SOURCE], arranged["rows"][SUBJECT].to_numpy().astype(np.int64)
    return TableCodecs(
        types=base64.b64encode(public_schema(*typed).serialize()).decode(),
        rankings=rankings(*typed),
        parts={part.name: _fit_part(part, plan, arranged) for part in plan.parts.values() if part.table == name},
    )


def by_part(codecs: dict[str, TableCodecs]) -> dict[str, PartCodecs]:
    return {name: part for table in codecs.values() for name, part in table.parts.items()}


def _excerpt(table: pa.Table) -> pa.Table:
    return chunks.take(table, subsample_rows(len(table))) if len(table) > chunks.ROWS else table


def _statistics(part: Part, rows: pa.Table, column: str) -> Statistics:
    return part.statistics({SUBJECT: rows[SUBJECT].to_numpy()}, rows[column].to_numpy())


def _warn_of_subjects(table: str, statistics: Statistics) -> None:
    if statistics.rows and not statistics.has_enough_subjects(FEW):
        logger.warning(
            "Table %r has too few subjects to hide among (%d): most of its labels are invented and its ranges "
            "are rough. If it is about nobody, set `protect: false` or `synthesize: false` for it.",
            table,
            statistics.subjects,
        )
    if statistics.rows - statistics.capped().rows > MANY_ROWS * statistics.rows:
        logger.warning(
            "Table %r has a few subjects with far more rows than the others. To hide them, only some of their rows are "
            "learned from, and the table's rows are shared out more evenly. If it is about nobody, set "
            "`protect: false` for it.",
            table,
        )


def _fit_part(part: Part, plan: Plan, arranged: dict[str, pa.Table]) -> PartCodecs:
    source, rows = arranged[SOURCE], arranged["rows"]
    codecs = {
        step.column: _fit_codec(step.column, part, plan, arranged) for step in part.steps if isinstance(step, Draw)
    }
    labels, standins, secret = {}, {}, _secret(plan.parts[part.table], rows)
    for name, column in part.columns.items():
        codec = codecs.get(name)
        if column.numbering.hashed and (isinstance(codec, Category) or _needs_all_labels(name, part, plan)):
            labels[name] = _labels(source[name], rows[name].to_numpy(), getattr(codec, "kept", None))
        if has_standin(column.kind) and not part.copied and (codec or column.origin == (part.name, name)):
            standins[name] = _fit_standin(name, codec, part, plan, arranged, secret)
    for name, standin in standins.items():
        if _is_closed_set(name, standin, codecs.get(name), part):
            codecs[name] = Category.fit(_statistics(part, rows, name), variety=CLOSED_VARIETY)
        _check_demands(name, standin, codecs.get(name), part, plan, arranged)
    keyed = {name for key in part.unique_keys for name in key if name in codecs}
    ranges = {name: _type_range(source.schema.field(name), part.columns[name]) for name in sorted(keyed)}
    return PartCodecs(
        codecs=codecs,
        labels=labels,
        standins=with_whole_persons(standins),
        type_ranges={name: ends for name, ends in ranges.items() if ends},
    )


def _is_closed_set(name: str, standin: StandIn, codec: AnyCodec | None, part: Part) -> bool:
    """Whether the labels are a few codes or sorts, such as marital statuses. Any other would be a wrong one."""
    is_free = name not in (
        *part.invented,
        *part.common,
        *part.entity,
        *(each for key in part.unique_keys for each in key),
    )
    is_few = isinstance(codec, Category) and codec.invented > 0 and len(codec.kept) + codec.invented <= CLOSED_SET
    return is_free and is_few and isinstance(standin.maker, Patterned | NumberedNouns | Passages)


def _secret(part: Part, rows: pa.Table) -> int:
    """From whole rows: a secret of one column could be used to test guesses at its one rare value."""
    return derive_seed(0, *(_statistics(part, rows[:SECRET_ROWS], name).secret() for name in part.columns))


def _needs_all_labels(name: str, part: Part, plan: Plan) -> bool:
    """Whether the column is a copied table's key or label, which other tables' rows may repeat."""
    is_referenced = any(name in link.parent_columns for _, link in links_into(plan.parts, part.name))
    return part.copied and (is_referenced or part.columns[name].kind == Kind.CATEGORICAL)


def _fit_standin(
    name: str, codec: AnyCodec | None, part: Part, plan: Plan, arranged: dict[str, pa.Table], secret: int
) -> StandIn:
    column, values, rows = part.columns[name], arranged[SOURCE][name], arranged["rows"]
    subjects = rows[SUBJECT].to_numpy()
    if part.entity and not column.kind.is_learned:  # a made-up value counts once for each entity
        entities, firsts = np.unique(rows[ENTITY_LINK].to_numpy(), return_index=True)
        values, subjects = values.take(firsts[~np.isnan(entities)]), subjects[firsts[~np.isnan(entities)]]
    field, real = arranged[SOURCE].schema.field(name), part.value_statistics(values, subjects)
    faked = FakedColumn.of(part.table, field, real, column.unique, plan.locale)
    schema = plan.database_schema.tables[part.table]
    if name in schema.generate:
        is_key = column.unique or any(name in key for key in schema.unique_keys)
        return fit_generated(replace(faked, unique=is_key, secret=secret), schema.generate[name])
    standin = fit_standin(column.kind, replace(faked, invented=getattr(codec, "invented", 0), secret=secret))
    return standin.model_copy(update={"repeats": {}}) if name in part.confined else standin


def _type_range(field: pa.Field, column: Column) -> tuple[float, float] | None:
    """The lowest and highest number that the column's type holds, if it has such ends."""
    if not column.kind.is_ordered or column.numbering.hashed:
        return None
    least, most = value_type(field).least, value_type(field).most
    if least is None or most is None:
        if pa.types.is_integer(field.type):
            ends = np.iinfo(field.type.to_pandas_dtype())
            least, most = ends.min, ends.max
        elif pa.types.is_decimal(field.type):
            most = (10**field.type.precision - 1) / 10**field.type.scale
            least = -most
        else:
            return None
    return float(least - column.numbering.origin), float(most - column.numbering.origin)


def _check_demands(
    name: str, standin: StandIn, codec: AnyCodec | None, part: Part, plan: Plan, arranged: dict[str, pa.Table]
) -> None:
    """Says before training if the column's made-up values cannot obey its declared rules."""
    if any(each.demands for each in plan.parts.values()) and (not isinstance(codec, Category) or codec.invented):
        values = plain(arranged[SOURCE][name])
        is_kept = np.isin(arranged["rows"][name].to_numpy(), getattr(codec, "kept", ()))
        kept = pc.unique(values.filter(is_kept)) if is_kept.any() else ()
        ConstrainedFaker(plan, (part.name, name), standin, values.type, 0, kept).report(checks_too=True)


def _fit_codec(name: str, part: Part, plan: Plan, arranged: dict[str, pa.Table]) -> AnyCodec:
    kind = part.columns[name].kind if name in part.columns else Kind.NUMERICAL
    # An entity's label is held by the subjects of all its rows.
    statistics = _statistics(part, arranged["rows" if kind == Kind.CATEGORICAL else part.label], name)
    if (released := part.released(statistics, name)) is not statistics and not part.is_listed(name, part.public):
        logger.warning(
            "Column %r of table %r keeps its rare labels, which look like the application's constants. To hide them, "
            "give the table `public: []`.",
            *(part.link(name).columns[0] if name in part.parents else name, part.table),
        )
    statistics = released
    if name in part.parents:
        return Category.fit(statistics, choices=plan.parts[part.parents[name]].rows)
    if kind == Kind.CATEGORICAL and _is_flag(arranged[SOURCE][name]):
        return Category.fit(statistics, choices=2)
    if name in part.invented or name in part.common or name.startswith((TRAIT, LOOKUP_LABEL)):
        return Category.fit(statistics, invents=name in part.invented, released=part.common.get(name, ()))
    if name.startswith(ORPHAN):  # the plan has chosen the kinds that may be kept
        return Category.fit(statistics.public())
    # Child counts, depths and levels keep one digit, whose bins the sampler reads as their distribution.
    if name not in part.columns:
        return Number.fit(statistics.capped().public() if name in (DEPTH, *part.facts) else statistics.capped())
    options = CodecOptions(arranged[SOURCE].schema.field(name).type, part.digits if part.engine == "seq2seq" else None)
    is_public = name in part.facts and kind == Kind.NUMERICAL and not options.digits
    codec = fit_codec(kind, statistics.capped().public() if is_public else statistics, options)
    if kind.is_ordered and statistics.present().rows and not codec.digits[0].low:
        logger.warning("Column %r of table %r is left empty: too few subjects have a value in it.", name, part.table)
    return codec


def _is_flag(column: pa.ChunkedArray) -> bool:
    """Whether it holds 0 and 1, for which no other number may be invented."""
    return pa.types.is_integer(column.type) and pc.min_max(column).as_py() == {"min": 0, "max": 1}


def _labels(column: pa.ChunkedArray, numbers: np.ndarray, kept: Sequence[float] | None) -> Labels:
    """The texts of the kept labels, or else of all."""
    distinct, firsts = np.unique(numbers, return_index=True)
    wanted = distinct[~np.isnan(distinct)] if kept is None else np.array(kept)
    return Labels(numbers=wanted.tolist(), texts=as_text(plain(column).take(firsts[find(distinct, wanted)])))
