"""Turns the rules of the schema file and a database's CHECKs into rules that sampling can keep."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tablekin.frames import Frame
from tablekin.keys import Database
from tablekin.rules.rule import Rule
from tablekin.schema import Schema

if TYPE_CHECKING:
    from tablekin.planning.plan import Part


def declared_rules(
    parts: "dict[str, Part]", frames: Mapping[str, Frame], schema: Schema, tables: Database
) -> dict[str, list[Rule]]:
    """By the part whose steps can decide them. A rule that fails is an error, and a CHECK that fails is a warning."""
    if not any(table.rules for table in schema.tables.values()):
        return {name: [] for name in parts}
    from tablekin.rules.declared.keeper import Keeper
    from tablekin.rules.declared.verification import verified_rules

    return Keeper(dict(parts), frames, tables).keep(verified_rules(schema, tables))
