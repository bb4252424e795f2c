"""A database's unique keys that hold among some of the rows, or that count missing values as equal."""

from collections.abc import Mapping

from tablekin.expressions.ast import Cell, Term, call, needs, substitute
from tablekin.expressions.rules.reporting import reporting
from tablekin.expressions.rules.rule import Declaration
from tablekin.expressions.rules.violations import read_rule
from tablekin.planning.plan import Choice, Part, Unique
from tablekin.planning.rules.constraints import definitions
from tablekin.planning.rules.declared.binding import Binder
from tablekin.planning.rules.declared.domains import Domains
from tablekin.schema import Schema
from tablekin.tables.frames import Frame
from tablekin.tables.keys import Database

MISSING = -(2.0**100)  # no value's number


def with_partial_keys(
    name: str, parts: dict[str, Part], frames: Mapping[str, Frame], schema: Schema, tables: Database
) -> Part:
    """Each becomes a key of terms on the last step that it reads. A term is missing in the rows that do not count."""
    part = parts[name]
    for key in schema.tables[part.table].partial_keys if name == part.table else ():
        rule = Declaration(text=key.text, table=name, is_check=True)
        terms: list[Term] = [Cell(column=column) for column in key.columns]
        terms = [call("coalesce", term, MISSING) for term in terms] if key.nulls_equal else terms
        with reporting(rule, "cannot be kept"):
            if key.where:
                binder = Binder(rule, part, Domains(parts, frames, tables), {})
                terms.append(call("if", binder.bind(read_rule(key.where, name, schema, tables)), 1, None))
            part = _with_key(part, terms, key.text)
    return part


def _with_key(part: Part, terms: list[Term], text: str) -> Part:
    steps, known = list(part.steps), definitions(part.steps)
    terms = [substitute(term, known) for term in terms]
    for place, step in reversed(list(enumerate(steps))):
        if isinstance(step, Choice) and step.column in needs(*terms) and step.column not in known:
            steps[place] = step.model_copy(update={"constraints": (*step.constraints, Unique(key=terms, text=text))})
            break
    return part.model_copy(update={"steps": tuple(steps)})
