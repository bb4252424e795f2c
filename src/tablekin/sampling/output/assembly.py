"""Frames become sampled tables, and shards are put end to end. A finished shard can be kept in a folder."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tablekin.atomic_write import staged
from tablekin.planning.plan import Part, Plan
from tablekin.planning.structure.orphans import kind_steps
from tablekin.record import Record
from tablekin.sampling.conditional.given import Given
from tablekin.sampling.conditional.given_frames import GIVEN_ROW
from tablekin.sampling.conditional.splicing import Frames
from tablekin.sampling.output.inverse import EXTRA, FAMILY
from tablekin.sampling.output.ordinals import Ordinals
from tablekin.sampling.output.values import GIVEN, ValueReader
from tablekin.tables import chunks
from tablekin.tables.frames import View
from tablekin.tables.keys import Database

Numbers = dict[str, np.ndarray]
FAMILIES_APART = 2**32


class ShardInfo(Record):
    """The part of a shard that is no table: its tables' names, the ordinals that it used, and its warnings."""

    tables: list[str]
    spans: list[int]  # of its ordinals
    warnings: list[str]


class Shard(NamedTuple):
    """A finished fraction of the database, as numbers."""

    tables: dict[str, Numbers]
    info: ShardInfo

    def save(self, folder: Path) -> None:
        with staged(folder) as staging:
            staging.mkdir()
            for number, numbers in enumerate(self.tables.values()):
                chunks.write(pa.table(numbers), staging / f"{number}.arrow")
            (staging / "notes.json").write_text(self.info.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Shard":
        info = ShardInfo.model_validate_json((folder / "notes.json").read_bytes())
        tables = {}
        for number, name in enumerate(info.tables):
            table = chunks.read(folder / f"{number}.arrow")
            tables[name] = {column: table[column].to_numpy() for column in table.column_names}
        return cls(tables, info)


def numbers_of(part: Part, plan: Plan, frames: Frames, cut: Collection[str] = (), shard: int = 0) -> Numbers:
    """A table's columns, and its families. Those of parts that are `cut` differ from shard to shard."""
    view, owner = View.whole(frames, part.name), part.owner
    # Entities are the plan's doing: the source's families are those of the entities' owner, if they have one.
    above = plan.parts[owner.parent].owner if owner and plan.parts[owner.parent].entity else None
    family = np.zeros(len(view), np.int64)
    if owner:
        owners = view.follow(owner.name, *([above.name] if above else []))
        family = np.where(owners.rows < 0, -1, owners.rows + FAMILIES_APART * shard * (owners.name in cut))
    kinds = [step.column for link in part.links for step in kind_steps(link)]
    return {name: view.frame.numbers[name] for name in (*part.columns, *kinds)} | {FAMILY: family}


def as_table(part: Part, numbers: Numbers, read: ValueReader) -> pa.Table:
    """With the ids and labels that it has from given rows."""
    found = {GIVEN + name: read.given_values(numbers[name], part, name) for name in part.columns}
    return pa.table(numbers | {name: values for name, values in found.items() if values is not None})


def as_given_table(part: Part, frames: Frames, read: ValueReader, given: Given) -> pa.Table:
    """A user's rows come back in their order, with the values that they had and their further columns."""
    numbers, rows = numbers_of(part, read.plan, frames), frames[part.name].numbers[GIVEN_ROW].astype(np.int64)
    for name in given.columns[part.name].keys() - given.gaps[part.name]:
        numbers[name] = np.full(len(rows), np.nan)
    table = as_table(part, numbers, read)
    for name, values in given.columns[part.name].items():
        values = values.take(rows)
        if GIVEN + name in table.column_names:
            values = pc.coalesce(values, table[GIVEN + name]) if name in given.gaps[part.name] else values
            table = table.drop_columns(GIVEN + name)
        table = table.append_column(GIVEN + name, values)
    if part.name not in given.extras:
        return table
    table, extras = table.drop_columns(FAMILY).take(np.argsort(rows)), given.extras[part.name]
    for field in extras.schema:
        table = table.append_column(field.with_name(EXTRA + field.name), extras[field.name])
    return table


class Assembly:
    """The concatenation of shards, which it takes in order."""

    def __init__(self, ordinals: Ordinals, read: ValueReader) -> None:
        self.ordinals, self.read, self.starts = ordinals, read, [0] * len(ordinals.columns)
        self.spools: dict[str, chunks.Spool] = {}
        self.warnings: list[str] = []

    def add(self, shard: Shard) -> None:
        for name, numbers in shard.tables.items():
            table = as_table(self.read.plan.parts[name], self.ordinals.shift(name, numbers, self.starts), self.read)
            self.spools.setdefault(name, chunks.Spool(share=1 / len(shard.tables))).add(table)
        self.starts = [start + span for start, span in zip(self.starts, shard.info.spans, strict=True)]
        self.warnings += shard.info.warnings

    def tables(self) -> Database:
        return {name: spool.table() for name, spool in self.spools.items()}

    def summary(self) -> Iterator[str]:
        """Each kind of warning once."""
        kinds = [re.sub(r"\d[\d,]*", "", warning) for warning in self.warnings]
        for kind, count in Counter(kinds).items():
            yield f"In {count} of the shards, such as one: {self.warnings[kinds.index(kind)]}"
