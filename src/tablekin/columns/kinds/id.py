"""Ids: new ones of the same look."""

from tablekin.columns.fakers import fit_ids as fit_standin

__all__ = ["fit_standin"]
