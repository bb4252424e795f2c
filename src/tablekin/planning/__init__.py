"""Decides how each table is learned and drawn. Training and sampling carry the plan out."""

from tablekin.planning.plan import Plan

__all__ = ["Plan"]
