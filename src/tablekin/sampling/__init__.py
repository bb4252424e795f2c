"""Draws a synthetic database from a plan, codecs and networks. Torch is imported only when that begins."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tablekin.sampling.cardinality.sizes import check_sizes
from tablekin.sampling.output.inverse import Sampled, restore
from tablekin.sampling.output.moving import moved_back
from tablekin.sampling.output.texts import write_texts
from tablekin.sampling.request import Request, validate_request
from tablekin.sampling.settings import SamplingSettings
from tablekin.tokenization import TableCodecs

if TYPE_CHECKING:
    from tablekin.sampling.conditional.completing import class_chances, complete
    from tablekin.sampling.database import sample

__all__ = [
    "Request",
    "Sampled",
    "SamplingSettings",
    "check_sizes",
    "class_chances",
    "complete",
    "moved_back",
    "restore",
    "sample",
    "validate_request",
    "write_texts",
]

Vocabulary = dict[str, TableCodecs]
_NEED_TORCH = {"sample": "database", "complete": "conditional.completing", "class_chances": "conditional.completing"}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
