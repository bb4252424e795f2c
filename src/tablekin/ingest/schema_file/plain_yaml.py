"""YAML as lists, mappings and text alone, so that `no`, `on`, `2020` and `null` stay names."""

from pathlib import Path
from typing import Any

import yaml

from tablekin.errors import TablekinError

MOST_BYTES = 16 * 2**20
MOST_DEPTH = 16
MOST_VALUES = 1_000_000  # counted with aliases expanded

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(path: Path) -> Any:
    """The file's one document. A value that is left empty is None."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise TablekinError(f"it is larger than the limit of {MOST_BYTES // 2**20} MiB")
        _check_limits(content)
        return _value(yaml.compose(content, _Loader))
    except OSError as error:
        problem = str(error.strerror).lower()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"line {line} is not valid YAML ({error.problem})"
    except yaml.YAMLError:
        problem = "it is not text in UTF-8 or UTF-16"
    except TablekinError as error:
        problem = str(error)
    raise TablekinError(f"Cannot read the schema file {str(path)!r}: {problem}.")


def _check_limits(content: bytes) -> None:
    """Measure the document from the parser's events, before anything is built or expanded."""
    anchored: dict[str | None, tuple[int, int]] = {}  # anchor: (values, depth)
    opened: list[tuple[str | None, int]] = []  # anchor and the values counted before it
    deepest = [0]
    values = 0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(0)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), depth = opened.pop(), deepest.pop() + 1
            anchored[anchor] = (values - before, depth)
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise TablekinError(f"the alias {event.anchor!r} contains itself")
            size, depth = anchored.get(event.anchor, (1, 0))
            values, deepest[-1] = values + size, max(deepest[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if len(opened) + deepest[-1] > MOST_DEPTH:
            raise TablekinError(f"it nests deeper than the limit of {MOST_DEPTH} levels")
        if values > MOST_VALUES:
            raise TablekinError(f"with its aliases expanded it holds more than the limit of {MOST_VALUES:,} values")


def _value(node: yaml.Node | None) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node)
    return node.value if isinstance(node, yaml.ScalarNode) and (node.value or node.style) else None


def _mapping(node: yaml.MappingNode) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, item in node.value:
        line, value = key.start_mark.line + 1, _value(item)
        if not isinstance(key, yaml.ScalarNode):
            raise TablekinError(f"line {line} has a list or a mapping where a name belongs")
        if key.value in own:
            raise TablekinError(f"line {line} repeats the key {key.value!r}")
        parts = value if isinstance(value, list) else [value]
        if key.value == "<<" and not key.style and all(isinstance(part, dict) for part in parts):
            merged = {name: inner for part in reversed(parts) for name, inner in part.items()} | merged
        else:
            own[key.value] = value
    return merged | own
