"""Differential privacy: real rows go in, and proxy rows that follow from noisy measurements come out.

Only `gate.py` holds the real rows of protected tables, and it answers through `accountant.py` alone.
`docs/differential-privacy.md` has the argument.
"""
