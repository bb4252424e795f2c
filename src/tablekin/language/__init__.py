"""Learned text: one small decoder for all `language` columns, conditioned on the row. Torch is imported when needed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tablekin.language.corpus import gather_corpus
from tablekin.language.model import LanguageModel, Lexicon

if TYPE_CHECKING:
    from tablekin.language.training import train
    from tablekin.language.writing import Writer

__all__ = ["LanguageModel", "Lexicon", "Writer", "gather_corpus", "train"]

_NEED_TORCH = {"train": "training", "Writer": "writing"}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
