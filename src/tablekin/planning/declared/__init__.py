"""Turns the rules of the schema file and a database's CHECKs into rules that sampling can keep."""

from collections.abc import Mapping

from tablekin.frames import Frame
from tablekin.keys import Database
from tablekin.planning.declared.keeper import Keeper
from tablekin.planning.declared.verification import verified_rules
from tablekin.planning.plan import Part
from tablekin.rules.rule import Rule
from tablekin.schema import Schema


def declared_rules(
    parts: dict[str, Part], frames: Mapping[str, Frame], schema: Schema, tables: Database
) -> dict[str, list[Rule]]:
    """By the part whose steps can decide them. A rule that fails is an error, and a CHECK that fails is a warning."""
    if not any(table.rules for table in schema.tables.values()):
        return {name: [] for name in parts}
    return Keeper(dict(parts), frames, tables).keep(verified_rules(schema, tables))
