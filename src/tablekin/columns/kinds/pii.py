"""Personal data: invented persons, places and numbers."""

from tablekin.columns.fakers import fit_personal as fit_standin

__all__ = ["fit_standin"]
