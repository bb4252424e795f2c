"""YAML as lists, mappings and text alone, so that `no`, `on`, `2020` and `null` stay names."""

from pathlib import Path
from typing import Any

import yaml

from tablekin.errors import TablekinError

MOST_BYTES = 16 * 2**20
MOST_VALUES = 1_000_000  # counted with aliases expanded


def load_yaml(path: Path) -> Any:
    """The file's one document. A value that is left empty is None."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise TablekinError(f"it is larger than the limit of {MOST_BYTES // 2**20} MiB")
        return yaml.load(content, _Loader)
    except OSError as error:
        problem = str(error.strerror).lower()
    except yaml.MarkedYAMLError as error:
        problem = f"line {error.problem_mark.line + 1 if error.problem_mark else 1} is not valid YAML ({error.problem})"
    except yaml.YAMLError:
        problem = "it is not text in UTF-8 or UTF-16"
    except RecursionError:
        problem = "it is nested too deeply"
    except TablekinError as error:
        problem = str(error)
    raise TablekinError(f"Cannot read the schema file {str(path)!r}: {problem}.")


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """PyYAML's loader of plain text, with `<<`, a limit on aliases and an error for a repeated key.

    The parser is the one in C. The composer is the one in Python, as only that can be made to count.
    """

    def __init__(self, content: bytes) -> None:
        yaml.CBaseLoader.__init__(self, content)
        self.anchors, self._sizes, self._values = {}, dict[Any, int](), 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        before, node = self._values, super().compose_node(parent, index)
        self._values = before + self._sizes.setdefault(node, self._values - before + 1)  # an alias has its size already
        if self._values > MOST_VALUES:
            raise TablekinError(f"with its aliases expanded it holds more than the limit of {MOST_VALUES:,} values")
        return node

    def construct_scalar(self, node: Any) -> Any:
        return node.value if node.value or node.style else None

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise TablekinError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            seen.add(key.value)
        parts: list[Any] = merged if isinstance(merged := mapping.get("<<"), list) else [merged]
        is_merge = any(key.value == "<<" and not key.style for key, _ in node.value)
        if is_merge and all(isinstance(part, dict) for part in parts):
            del mapping["<<"]
            return {name: value for part in [*reversed(parts), mapping] for name, value in part.items()}
        return mapping
