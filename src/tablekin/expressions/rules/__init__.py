"""What a rule is, and which rows break it. `planning.rules` brings rules into the plan."""

from tablekin.expressions.rules.violations import count_violations

__all__ = ["count_violations"]
