"""Turns the rules of the schema file and a database's CHECKs into rules that sampling can keep."""

from collections.abc import Mapping

from tablekin.expressions.rules.rule import Rule
from tablekin.planning.plan import Part
from tablekin.planning.rules.declared.compiler import RuleCompiler
from tablekin.planning.rules.declared.verification import verified_rules
from tablekin.schema import Schema
from tablekin.tables.frames import Frame
from tablekin.tables.keys import Database


def declared_rules(
    parts: dict[str, Part], frames: Mapping[str, Frame], schema: Schema, tables: Database
) -> dict[str, list[Rule]]:
    """By the part whose steps can decide them. A rule that fails is an error, and a CHECK that fails is a warning."""
    if not any(table.rules for table in schema.tables.values()):
        return {name: [] for name in parts}
    return RuleCompiler(dict(parts), frames, tables).keep(verified_rules(schema, tables))
