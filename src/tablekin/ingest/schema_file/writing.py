"""A complete schema as an editable `schema.yml`, with profiles and reasons in comments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from tablekin.ingest.profile import KEY_LISTS, Profile, TableProfile
from tablekin.ingest.schema_file.reading import READERS
from tablekin.ingest.settings import SELECTING
from tablekin.kinds import Kind
from tablekin.schema import ForeignKey, PolymorphicKey, Schema, TableSchema

HEADER = "# Edit freely. What you leave out is detected again; an empty list switches that detection off."
SELDOM_SET = ("protect", "drop_invalid_rows", "keep_invalid_rows", "keep_common")
COMMENT_COLUMN = 40
LONGEST_PLAIN_KEY = 250  # YAML marks longer keys with `?`


def schema_yaml(
    schema: Schema,
    profile: Profile,
    found_rules: Mapping[str, Sequence[str]] | None = None,
    leaves: Mapping[str, Mapping[str, Kind]] | None = None,
) -> str:
    """YAML that reads back to `schema`. The `found_rules`, and the `leaves` that it does not declare, are comments."""
    lines = [HEADER, "tables:"]
    for name, table in schema.tables.items():
        about = profile.tables.get(name)
        lines.append(_line(1, _key(1, name), f"{about.rows:,} row{'s' * (about.rows != 1)}" if about else ""))
        lines += _table_lines(table, about or TableProfile(rows=0), (found_rules or {}).get(name, ()))
        for leaf, kind in {**(leaves or {}).get(name, {}), **table.leaves}.items():
            said = f"{_quoted(leaf)}: {kind}"
            lines.append(
                _line(3, said) if leaf in table.leaves else _line(3, f"# {said}", "take away the # to change it")
            )
        lines.append("")
    return "\n".join(lines)


def _table_lines(table: TableSchema, about: TableProfile, found_rules: Sequence[str]) -> Iterator[str]:
    # These are printed only if they were declared, as an empty list switches their detection off.
    for key in (key for key in READERS if key not in ("subject_keys", "public") or key in table.model_fields_set):
        value, reasons = getattr(table, key), about.reasons.get(key, ())
        if key == "columns":
            yield from _column_lines(table, about)
        elif key in SELECTING:
            yield from _selection_lines(key, value) if value else ()
        elif key in ("rules", "ignore_rules"):
            value = [rule for rule in value if rule not in table.equations.values()]
            found = found_rules if key == "ignore_rules" else ()
            if value or found:
                yield _line(2, f"{key}:", "found in the data; take away a rule's # to switch it off" if found else "")
            yield from (_line(3, f"- {_quoted(rule)}") for rule in value)
            yield from (_line(3, f"# - {_quoted(rule)}") for rule in found)
        elif key == "generate":
            yield from [_line(2, "generate:")] * bool(value)
            for column, generator in value.items():
                yield _line(3, f"{_key(3, column)} {_mapping(generator.model_dump(exclude_none=True))}")
        elif key in KEY_LISTS and (value or (key == "foreign_keys" and table.polymorphic_keys)):
            yield _line(2, f"{key}:")
            for index, item in enumerate(value):
                yield _line(3, f"- {_flow(item)}", reasons[index] if index < len(reasons) else "")
            yield from map(_polymorphic_line, table.polymorphic_keys if key == "foreign_keys" else ())
        elif key in SELDOM_SET and value == TableSchema.model_fields[key].default:
            continue
        elif value is not None:
            yield _line(2, f"{key}: {_flow(value)}", "; ".join(reasons))


def _column_lines(table: TableSchema, about: TableProfile) -> Iterator[str]:
    yield _line(2, "columns:")
    for column, kind in table.columns.items():
        notes = filter(None, (about.columns.get(column), about.kind_reasons.get(column)))
        yield _line(3, f"{_key(3, column)} {kind}", " | ".join(notes))
    for column, kind in table.dropped_kinds.items():
        yield _line(3, f"{_key(3, column)} {kind}", "dropped")


def _selection_lines(key: str, value: Any) -> Iterator[str]:
    if key == "derive":
        yield _line(2, "derive:")
        yield from (_line(3, f"{_key(3, column)} {_quoted(sql)}") for column, sql in value.items())
    else:
        yield _line(2, f"{key}: {list(value) if key == 'fraction' else _flow(value)}")


def _polymorphic_line(key: PolymorphicKey) -> str:
    return _line(3, f"- {{columns: {_quoted(key.column)}, by: {_quoted(key.by)}, parents: {_mapping(key.parents)}}}")


def _mapping(texts: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{_quoted(name)}: {_quoted(text)}" for name, text in texts.items()) + "}"


def _flow(value: ForeignKey | tuple[str, ...] | str | bool) -> str:
    if isinstance(value, ForeignKey):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value if item is not True) + "}"
    if isinstance(value, tuple):
        return "[" + ", ".join(map(_quoted, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else _quoted(value)


def _key(depth: int, name: str) -> str:
    quoted = _quoted(name)
    return f"{quoted}:" if len(quoted) <= LONGEST_PLAIN_KEY else f"? {quoted}\n{'  ' * depth}:"


def _quoted(text: str) -> str:
    """Quoted wherever any YAML reader could take it for something else."""
    if re.fullmatch(r"[^\W\d]\w{0,99}", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()


def _line(depth: int, text: str, comment: str = "") -> str:
    line = "  " * depth + text
    printable = "".join(character if character.isprintable() else " " for character in comment)
    return f"{line:<{COMMENT_COLUMN}}  # {printable}" if comment else line
