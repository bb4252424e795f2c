"""The `map` for a node's own parallel work. Whoever runs the node sets it, and it has no bearing on any result."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

shard_map: ContextVar[Map] = ContextVar("shard_map", default=map)
