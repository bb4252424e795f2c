"""tablekin learns a relational database and writes a synthetic one."""

from typing import TYPE_CHECKING, Any

from tablekin.errors import TablekinError

if TYPE_CHECKING:
    from tablekin.api import Evaluation, Model, evaluate, fit, load

__all__ = ["Evaluation", "Model", "TablekinError", "evaluate", "fit", "load"]


def __getattr__(name: str) -> Any:
    """The API is imported at its first use, so that the command line starts without it."""
    if name not in __all__:
        raise AttributeError(f"module 'tablekin' has no attribute {name!r}")
    from tablekin import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
