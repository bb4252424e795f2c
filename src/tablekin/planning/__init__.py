"""Decides how each table is learned and drawn. Training and sampling carry the plan out and decide nothing."""

from tablekin.planning.plan import Plan

__all__ = ["Plan"]
