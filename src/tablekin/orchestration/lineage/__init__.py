"""Lineage: what each saved version was made from, and the check that a run loads nothing stale.

It follows DVC's lock file. `history` keeps the records, `selection` says which of them a run builds on, `inheritance`
gives each node its parameters, `staleness` is the check, and `tracker` joins them for one run.
"""
