"""Reversible rewrites: columns that cannot be learned as they are become columns and child tables that can.

`find_rewrites` runs before planning, and its steps are stored in the plan. All stages from planning to sampling see
only the rewritten database, and `restore` undoes the steps.
"""

from tablekin.rewriting.search import Rewritten, find_rewrites
from tablekin.rewriting.steps import Rewrites

__all__ = ["Rewrites", "Rewritten", "find_rewrites"]
