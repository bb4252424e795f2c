"""Where tables come from and go to: files, databases and DataFrames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tablekin.storage.dataframes import to_frames
    from tablekin.storage.destination import Destination
    from tablekin.storage.locations import open_destination, open_source
    from tablekin.storage.source import Source

__all__ = ["Destination", "Source", "open_destination", "open_source", "to_frames"]


def __getattr__(name: str) -> Any:
    # On first use, so that a module such as `formats` loads without every reader and writer.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'dataframes' if name == 'to_frames' else 'locations'}"), name)
