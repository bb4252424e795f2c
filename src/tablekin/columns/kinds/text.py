"""Free text and nested values: made-up text in the same structure."""

from tablekin.columns.fakers import fit_free_text as fit_standin

__all__ = ["fit_standin"]
