"""What a rule is, and which rows break it. `planning.declared` and `planning.discovery` bring rules into the plan."""

from tablekin.rules.judging import count_violations

__all__ = ["count_violations"]
